//! Programs from conda-forge, fetched into the user's cache on first use.

use std::{
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

const FETCH_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/conda-env.sh");

/// The path of a program from these packages, each written `NAME=VERSION`.
pub async fn tool(packages: &'static [&'static str], program: &str) -> PathBuf {
    let fetched = tokio::task::spawn_blocking(|| fetch(packages)).await.expect("no panic");
    fetched.expect("the tool is fetched").join(program)
}

/// Returns the folder of the packages' programs. The environment is named after the first.
pub(crate) fn fetch(packages: &[&str]) -> Result<PathBuf> {
    let name = packages.first().context("no package is named")?.replace('=', "-");
    let output = (Command::new(FETCH_SCRIPT).arg(name).args(packages).stderr(Stdio::inherit()))
        .output()
        .with_context(|| format!("cannot run {FETCH_SCRIPT}"))?;
    ensure!(output.status.success(), "cannot fetch {}", packages.join(", "));
    Ok(PathBuf::from(String::from_utf8(output.stdout)?.trim()).join("bin"))
}
