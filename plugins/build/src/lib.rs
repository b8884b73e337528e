//! Builds plugins into WebAssembly components: a [`Project`] in any language, or Rust crates.
//!
//! Rust guests are compiled for `wasm32-unknown-unknown` by a second cargo, into the `guests`
//! folder of the target directory. The active toolchain is used if it has that target. Otherwise
//! one is installed from conda-forge into a per-user cache.

mod compile;
mod project;
mod toolchain;
mod workspace;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::compile::compile;
pub use crate::project::{KINDS, Language, Project, user_cache};
use crate::workspace::Workspace;

/// For build scripts: builds packages of the caller's workspace into `$OUT_DIR/<package>.wasm`.
///
/// The script runs again only when a guest's sources, its WIT or its dependencies change.
pub fn embed(packages: &[&str]) -> Result<()> {
    let variable = |name| env::var_os(name).with_context(|| format!("{name} is not set"));
    let out_dir = PathBuf::from(variable("OUT_DIR")?);
    let workspace = Workspace::around(Path::new(&variable("CARGO_MANIFEST_DIR")?))?;
    let target_dir = outer_target_dir(&out_dir, &variable("TARGET")?).unwrap_or(&out_dir);

    let mut cargo = toolchain::cargo(target_dir)?;
    // Flags in a cargo configuration file are meant for the host, and only this outranks them.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "");
    let build = compile(cargo, &workspace, target_dir, packages)?;

    for (package, component) in packages.iter().zip(&build.components) {
        let path = out_dir.join(format!("{package}.wasm"));
        fs::write(&path, component).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let mut inputs = build.inputs;
    inputs.extend([workspace.manifest(), workspace.lock_file()]);
    for input in inputs {
        println!("cargo::rerun-if-changed={}", input.display());
    }
    Ok(())
}

/// Builds the crate at `path`, its folder or its `Cargo.toml`, and returns the component.
///
/// Uses the workspace's `guest` profile if it has one, and `release` otherwise.
fn build(path: &Path) -> Result<Vec<u8>> {
    let workspace = Workspace::around(path)?;
    let cargo = toolchain::cargo(workspace.target_dir())?;
    let mut build = compile(cargo, &workspace, workspace.target_dir(), &[workspace.package()?])?;
    build.components.pop().context("cargo built no component")
}

/// Puts a file at `path` whole, as that may be in a running operator's plugin folder.
fn install(bytes: &[u8], path: &Path) -> Result<()> {
    if fs::read(path).is_ok_and(|there| there == bytes) {
        return Ok(());
    }
    let write = || -> io::Result<()> {
        let dir = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(dir)?;
        // Its name is a hidden one, and unlike a temporary file's, its permissions are the usual.
        let mut partial =
            tempfile::Builder::new().make_in(dir, |path| fs::File::create_new(path))?;
        partial.write_all(bytes)?;
        Ok(partial.persist(path).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// A cargo for the current folder's workspace that builds for WebAssembly, ready for arguments.
pub fn cargo() -> Result<Command> {
    toolchain::cargo(Workspace::around(Path::new("."))?.target_dir())
}

/// Finds `TARGET_DIR` in `TARGET_DIR/[TRIPLE/]PROFILE/build/…/out`.
///
/// Cargo does not tell a build script, and `cargo metadata` cannot know of a `--target-dir` or of
/// the temporary one that `cargo install` makes.
fn outer_target_dir<'a>(out_dir: &'a Path, triple: &OsStr) -> Option<&'a Path> {
    let above_profile =
        out_dir.ancestors().find(|dir| dir.ends_with("build"))?.parent()?.parent()?;
    if above_profile.ends_with(triple) { above_profile.parent() } else { Some(above_profile) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_profile_and_triple_shares_one_target_dir() {
        for out_dir in [
            "/build/target/debug/build/cli-1f/out",
            "/build/target/release/build/cli/1f/out",
            "/build/target/x86_64-unknown-linux-gnu/release/build/cli-1f/out",
        ] {
            let found = outer_target_dir(Path::new(out_dir), "x86_64-unknown-linux-gnu".as_ref());
            assert_eq!(found, Some(Path::new("/build/target")), "{out_dir}");
        }
    }
}
