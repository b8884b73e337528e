//! Finds a cargo that can build for WebAssembly, and shields it from the cargo that started us.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, iter};

use anyhow::{Context, Result, ensure};

const TARGET: &str = "wasm32-unknown-unknown";
const FALLBACK_VERSION: &str = "1.96.0";
pub const NO_CARGO: &str = "cannot run cargo; install Rust with `curl --proto '=https' -sSf \
    https://sh.rustup.rs | sh -s -- --target wasm32-unknown-unknown`";
/// Embedded, so that an installed binary works without the repository.
const CONDA_ENV_SCRIPT: &str = include_str!("../../../scripts/conda-env.sh");

/// Where guests are built. Cargo locks a target directory, so they cannot share the outer one.
pub fn guests_dir(target_dir: &Path) -> PathBuf {
    target_dir.join("guests")
}

/// A cargo that builds for WebAssembly below `target_dir`.
pub fn cargo(target_dir: &Path) -> Result<Command> {
    let mut cargo = if active_toolchain_has_target() { active_cargo() } else { fallback_cargo()? };
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(belongs_to_outer_build) {
            cargo.env_remove(name);
        }
    }
    cargo.env("CARGO_BUILD_TARGET", TARGET);
    cargo.env("CARGO_TARGET_DIR", guests_dir(target_dir));
    cargo.env("CARGO_BUILD_BUILD_DIR", guests_dir(target_dir));
    Ok(cargo)
}

/// The cargo that started us, or else the one on the `PATH`.
pub fn active_cargo() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

fn active_toolchain_has_target() -> bool {
    let mut rustc = Command::new("rustc");
    rustc.args(["--print", "target-libdir", "--target", TARGET]);
    rustc.output().is_ok_and(|output| Path::new(text(&output.stdout).as_str()).is_dir())
}

fn fallback_cargo() -> Result<Command> {
    let bin = install_fallback()
        .with_context(|| {
            format!("Rust lacks the WebAssembly target: run `rustup target add {TARGET}`")
        })?
        .join("bin");
    let mut cargo = Command::new(bin.join("cargo"));
    let path = env::var_os("PATH").unwrap_or_default();
    cargo.env("PATH", env::join_paths(iter::once(bin).chain(env::split_paths(&path)))?);
    cargo.env_remove("RUSTUP_TOOLCHAIN");
    Ok(cargo)
}

fn install_fallback() -> Result<PathBuf> {
    let output = Command::new("bash")
        .args(["-c", CONDA_ENV_SCRIPT, "conda-env.sh"])
        .arg(format!("guest-rust-{FALLBACK_VERSION}"))
        .arg(format!("rust={FALLBACK_VERSION}"))
        .arg(format!("rust-std-{TARGET}={FALLBACK_VERSION}"))
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run bash")?;
    ensure!(output.status.success(), "installing a toolchain from conda-forge failed");
    Ok(text(&output.stdout).into())
}

fn text(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end().to_owned()
}

/// Whether a variable says how to compile the host, as opposed to where crates come from or how
/// many jobs may run.
fn belongs_to_outer_build(name: &str) -> bool {
    const OUTER: &[&str] = &["CARGO", "CLIPPY_", "RUSTC", "RUSTDOC", "RUSTFLAGS"];
    const SHARED: &[&str] = &[
        "CARGO_BUILD_JOBS",
        "CARGO_HOME",
        "CARGO_HTTP_",
        "CARGO_MAKEFLAGS",
        "CARGO_NET_",
        "CARGO_REGISTR",
        "CARGO_TERM_",
    ];
    let starts_with_any =
        |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    starts_with_any(OUTER) && !starts_with_any(SHARED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compiler_settings_are_dropped_and_network_settings_kept() {
        for name in ["RUSTC", "RUSTC_WORKSPACE_WRAPPER", "CLIPPY_ARGS", "CARGO_ENCODED_RUSTFLAGS"] {
            assert!(belongs_to_outer_build(name), "{name}");
        }
        for name in ["CARGO_HOME", "CARGO_NET_OFFLINE", "RUSTUP_TOOLCHAIN", "PATH"] {
            assert!(!belongs_to_outer_build(name), "{name}");
        }
    }
}
