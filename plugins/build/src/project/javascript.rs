//! JavaScript: esbuild makes one module of the plugin, and jco adds an engine to it.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::Project;
use super::tool::{Tools, printed_by, run};

const PACKAGE_JSON: &str = include_str!("../../js-tools/package.json");
const PACKAGE_LOCK: &str = include_str!("../../js-tools/package-lock.json");
const JCO_VERSION: &str = "1.42.0";
const ESBUILD_VERSION: &str = "0.28.2";
const OLDEST_NODE: [u32; 2] = [20, 19];

pub fn build(project: &Project) -> Result<Vec<u8>> {
    let (wit, sdk) = (project.wit_dir()?, project.sdk_dir()?);
    require_node()?;
    let tools = Tools {
        programs: &[("jco", JCO_VERSION), ("esbuild", ESBUILD_VERSION)],
        fetch,
        fetched: |dir, program| Command::new(dir.join("node_modules/.bin").join(program)),
        install_command: format!(
            "npm install --global @bytecodealliance/jco@{JCO_VERSION} esbuild@{ESBUILD_VERSION}"
        ),
    };
    // The bundle is not kept in the project, as jco splits its path at spaces.
    let scratch = tempfile::tempdir()?;
    let [bundle, component] = ["bundle.js", "component.wasm"].map(|name| scratch.path().join(name));

    let mut esbuild = tools.command("esbuild")?;
    esbuild.current_dir(project.dir()).arg(sdk.join("component.js"));
    esbuild.args(["--bundle", "--format=esm", "--platform=browser", "--log-level=warning"]);
    esbuild.args(["--external:haulout:plugin/*", "--alias:haulout-project=./"]);
    esbuild.arg(joined("--alias:haulout-sdk=", &sdk)).arg(joined("--outfile=", &bundle));
    run("esbuild", &mut esbuild)?;

    let mut jco = tools.command("jco")?;
    jco.current_dir(scratch.path()).arg("componentize").arg(bundle).arg("--out").arg(&component);
    jco.arg("--wit").arg(wit).args(["--world-name", &project.world()]);
    // The host offers no wasi:http.
    run("jco", jco.args(["--disable", "http", "fetch-event"]))?;
    Ok(fs::read(component)?)
}

fn joined(flag: &str, path: &Path) -> OsString {
    [flag.as_ref(), path.as_os_str()].into_iter().collect()
}

fn require_node() -> Result<()> {
    let version = printed_by(Command::new("node").arg("--version"));
    let numbers = version.iter().flat_map(|version| version.trim_start_matches('v').split('.'));
    let [major, minor] = OLDEST_NODE;
    ensure!(
        numbers.map_while(|number| number.parse::<u32>().ok()).ge(OLDEST_NODE),
        "Node.js {major}.{minor} or later is needed, and the PATH has {}; run \
         `sudo apt-get install nodejs npm` or `brew install node`, or where that is too old, \
         `nvm install 22`",
        version.as_deref().unwrap_or("none")
    );
    Ok(())
}

fn fetch(dir: &Path) -> Result<()> {
    ensure!(
        printed_by(Command::new("npm").arg("--version")).is_some(),
        "npm is missing; run `sudo apt-get install npm` or `brew install node`"
    );
    fs::write(dir.join("package.json"), PACKAGE_JSON)?;
    fs::write(dir.join("package-lock.json"), PACKAGE_LOCK)?;
    let mut npm = Command::new("npm");
    npm.args(["ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]);
    run("npm", npm.current_dir(dir))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn the_lock_file_pins_the_versions_that_users_are_told_and_names_no_host() {
        let lock: Value = serde_json::from_str(PACKAGE_LOCK).unwrap();
        let version = |name| &lock["packages"][format!("node_modules/{name}")]["version"];
        assert_eq!(version("@bytecodealliance/jco"), JCO_VERSION);
        assert_eq!(version("esbuild"), ESBUILD_VERSION);
        assert!(!PACKAGE_LOCK.contains("\"resolved\""));
    }
}
