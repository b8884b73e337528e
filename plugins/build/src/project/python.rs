//! Python: componentize-py imports the plugin, and saves the interpreter as a component.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::Project;
use super::tool::{Tools, printed_by, run};

const PROGRAM: &str = "componentize-py";
const VERSION: &str = "0.25.1";
const APP_MODULE: &str = "haulout_app";
/// The SDK's module imports `plugin.py`, and must leave no `__pycache__` beside the sources.
const APP: &str = "import sys; sys.dont_write_bytecode = True; from haulout_component import *";

pub fn build(project: &Project) -> Result<Vec<u8>> {
    let (wit, sdk) = (project.wit_dir()?, project.sdk_dir()?);
    let source = project.dir().join("plugin.py");
    ensure!(source.is_file(), "{} is missing; the plugin's class belongs there", source.display());
    let tools = Tools {
        programs: &[(PROGRAM, VERSION)],
        fetch,
        fetched,
        install_command: format!("pipx install {PROGRAM}=={VERSION}"),
    };
    let scratch = tempfile::tempdir()?;
    let component = scratch.path().join("component.wasm");
    fs::write(scratch.path().join(APP_MODULE).with_extension("py"), APP)?;

    let mut componentize = tools.command(PROGRAM)?;
    componentize.current_dir(scratch.path()).arg("--quiet");
    componentize.arg("--wit-path").arg(wit).args(["--world", &project.world()]);
    componentize.args(["componentize", APP_MODULE, "--output"]).arg(&component);
    for dir in [project.dir(), &sdk, scratch.path()] {
        componentize.arg("--python-path").arg(dir);
    }
    // It takes other packages from this environment, which need not be activated.
    let environment = project.dir().join(".venv");
    if environment.is_dir() {
        componentize.env("VIRTUAL_ENV", environment);
    }
    // Its own backtrace would bury the plugin's.
    componentize.env_remove("RUST_BACKTRACE");
    run(PROGRAM, &mut componentize)?;
    Ok(fs::read(component)?)
}

fn fetch(dir: &Path) -> Result<()> {
    let pip = || {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip"]);
        pip
    };
    ensure!(
        printed_by(pip().arg("--version")).is_some(),
        "Python 3 with pip is missing; run `sudo apt-get install python3-pip` or \
         `brew install python`"
    );
    let mut install = pip();
    install.args(["install", "--quiet", "--only-binary=:all:", "--target"]).arg(dir);
    // The warning is about packages installed for the whole system.
    install.env("PIP_ROOT_USER_ACTION", "ignore");
    run("pip", install.arg(format!("{PROGRAM}=={VERSION}")))
}

fn fetched(dir: &Path, program: &str) -> Command {
    // The script's first line names the interpreter that installed it, which may be gone.
    let mut python = Command::new("python3");
    python.arg(dir.join("bin").join(program)).env("PYTHONPATH", dir);
    python
}
