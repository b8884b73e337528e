//! Runs cargo, and turns the modules that it builds into components.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use wit_component::ComponentEncoder;

use crate::toolchain::guests_dir;
use crate::workspace::Workspace;

/// What one run of cargo produced.
pub struct Build {
    /// One for each package, in the order asked for.
    pub components: Vec<Vec<u8>>,
    /// The local files that they were built from.
    pub inputs: BTreeSet<PathBuf>,
}

/// Cargo's `compiler-artifact` message.
#[derive(Deserialize)]
struct Artifact {
    package_id: String,
    manifest_path: PathBuf,
    filenames: Vec<PathBuf>,
}

pub fn compile(
    mut cargo: Command,
    workspace: &Workspace,
    target_dir: &Path,
    packages: &[&str],
) -> Result<Build> {
    ensure!(!packages.is_empty(), "no package to build");
    // Cargo's own lock ends when it exits, and another build could then replace a module under us.
    let _lock = lock(&guests_dir(target_dir).join(".components.lock"))?;
    let output = cargo
        .current_dir(workspace.root())
        .args(["build", "--lib", "--message-format=json-render-diagnostics"])
        .args(["--profile", workspace.profile()?])
        .args(packages.iter().flat_map(|package| ["--package", package]))
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(output.status.success(), "cannot build {} for WebAssembly", packages.join(", "));

    let local: Vec<Artifact> = String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|message| serde_json::from_str::<Artifact>(message).ok())
        .filter(|artifact| artifact.package_id.starts_with("path+"))
        .collect();
    let mut inputs: BTreeSet<_> = local.iter().map(|built| built.manifest_path.clone()).collect();
    let mut components = Vec::new();
    for package in packages {
        let module = module_of(workspace.manifest_of(package)?, &local).with_context(|| {
            format!("{package} built no module: set `crate-type = [\"cdylib\"]` under [lib]")
        })?;
        components.push(encode(module).with_context(|| format!("{package} is not a component"))?);
        let dep_info = fs::read_to_string(module.with_extension("d"))?;
        inputs.extend(prerequisites(&dep_info).iter().map(|source| workspace.root().join(source)));
    }
    Ok(Build { components, inputs })
}

/// Waits for a lock on the file at `path`, which lasts until the result is dropped.
pub fn lock(path: &Path) -> Result<File> {
    let lock = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let file = File::create(path)?;
        file.lock().map(|()| file)
    };
    lock().with_context(|| format!("cannot lock {}", path.display()))
}

fn module_of<'a>(manifest: &Path, artifacts: &'a [Artifact]) -> Option<&'a PathBuf> {
    artifacts
        .iter()
        .filter(|artifact| artifact.manifest_path == manifest)
        .flat_map(|artifact| &artifact.filenames)
        .find(|file| file.extension().is_some_and(|extension| extension == "wasm"))
}

fn encode(module: &Path) -> Result<Vec<u8>> {
    ComponentEncoder::default().validate(true).module(&fs::read(module)?)?.encode()
}

/// The files after the colon in the Makefile rule that cargo writes beside an artifact.
fn prerequisites(dep_info: &str) -> Vec<String> {
    let files = dep_info.split_once(": ").map_or("", |(_, files)| files).replace("\\ ", "\0");
    files.split_whitespace().map(|file| file.replace('\0', " ")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prerequisites_keep_escaped_spaces() {
        let files = prerequisites("/t/a.wasm: /my\\ code/lib.rs /wit/a.wit\n");
        assert_eq!(files, ["/my code/lib.rs", "/wit/a.wit"]);
    }
}
