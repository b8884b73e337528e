//! Writing a plugin as a vendor would, in a folder outside the checkout.
//!
//! A Python or JavaScript component takes most of a minute to build and compile, so each test gets
//! all that it can out of one, and every command shares the compile cache with the operator.

mod examples;
mod mistakes;
mod scaffolds;

use std::{
    env, fs,
    path::{Path, PathBuf},
    time::Duration,
};

use haulout_lab::until;
use tempfile::TempDir;
use tokio::process::Command;

use crate::support::{
    Site,
    shell::{Ended, haulout, offline, run, run_within},
};

/// `haulout plugin new`, in `parent`.
async fn new(parent: &Path, args: &[&str]) -> Ended {
    run(offline(&["plugin", "new"]).args(args).current_dir(parent)).await
}

/// A new plugin's folder, below a temporary one whose name has a space in it.
async fn scaffold(name: &str, kind: &str, lang: &str) -> (TempDir, PathBuf) {
    let parent = TempDir::with_prefix("my plugins ").unwrap();
    new(parent.path(), &[name, "--kind", kind, "--lang", lang]).await.exits(0);
    let dir = parent.path().join(name);
    (parent, dir)
}

/// `haulout plugin VERB` in `dir`, with the user's own tools and the workspace's built crates.
fn plugin_command(dir: &Path, verb: &str) -> Command {
    let compiled = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let mut command = offline(&["plugin", verb, "--cache-dir"]);
    command.arg(compiled).current_dir(dir).env("CARGO_TARGET_DIR", compiled.parent().unwrap());
    match env::var_os("HAULOUT_CACHE") {
        Some(cache) => command.env("HAULOUT_CACHE", cache),
        None => command.env_remove("HAULOUT_CACHE"),
    };
    command
}

/// Allows for fetching the tools first.
async fn plugin(dir: &Path, verb: &str) -> Ended {
    run_within(Duration::from_mins(15), &mut plugin_command(dir, verb)).await
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn replace_in(file: &Path, from: &str, to: &str) {
    let text = fs::read_to_string(file).unwrap();
    assert!(text.contains(from), "{text}");
    fs::write(file, text.replace(from, to)).unwrap();
}

/// Waits until the operator runs a plugin.
async fn loaded(site: &Site, name: &str) {
    let is_ready = |line: &str| line.starts_with(name) && line.contains("Ready");
    let list = async || haulout(site, "plugin list").await.out;
    until(&format!("{name} to load"), list, |list| list.lines().any(is_ready)).await;
}
