//! Builds a plugin crate into a component, or runs cargo with the WebAssembly toolchain.

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result};

const USAGE: &str = "\
Usage: haulout-guest-build CRATE OUT.wasm   Build a crate (its folder or Cargo.toml) into a component
       haulout-guest-build cargo -- ARGS    Run cargo with WebAssembly as its target";

fn main() -> ExitCode {
    let args: Vec<_> = env::args_os().skip(1).collect();
    let outcome = match args.as_slice() {
        [cargo, dashes, args @ ..] if cargo == "cargo" && dashes == "--" => {
            haulout_guest_build::cargo().and_then(|mut cargo| {
                let status = cargo.args(args).status().context("cannot run cargo")?;
                Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
            })
        }
        [source, out] => build(source.as_ref(), out.as_ref()).map(|()| ExitCode::SUCCESS),
        [flag] if flag == "--help" || flag == "-h" => {
            println!("{USAGE}");
            Ok(ExitCode::SUCCESS)
        }
        _ => {
            eprintln!("{USAGE}");
            Ok(ExitCode::from(2))
        }
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn build(source: &Path, out: &Path) -> Result<()> {
    let component = haulout_guest_build::build(source)?;
    // `out` may be in a running operator's plugin folder, which must never see half a file.
    let partial = out.with_added_extension("partial");
    out.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(&partial, component))
        .and_then(|()| fs::rename(&partial, out))
        .with_context(|| format!("cannot write {}", out.display()))
}
