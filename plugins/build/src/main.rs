//! Runs cargo with the WebAssembly toolchain, as `make lint` does for clippy.

use std::env;
use std::process::ExitCode;

use anyhow::Context;

const USAGE: &str = "\
Usage: haulout-guest-build cargo -- ARGS    Run cargo with WebAssembly as its target";

fn main() -> ExitCode {
    let args: Vec<_> = env::args_os().skip(1).collect();
    let outcome = match args.as_slice() {
        [cargo, dashes, args @ ..] if cargo == "cargo" && dashes == "--" => {
            haulout_guest_build::cargo().and_then(|mut cargo| {
                let status = cargo.args(args).status().context("cannot run cargo")?;
                Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
            })
        }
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
