//! The outside programs that make components, each at the one version that the SDKs are tested with.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::compile::lock;

/// Programs that are installed together.
pub struct Tools {
    /// Each program's name and version.
    pub programs: &'static [(&'static str, &'static str)],
    /// Installs them into an empty folder.
    pub fetch: fn(&Path) -> Result<()>,
    /// Runs one of them from that folder.
    pub fetched: fn(&Path, &str) -> Command,
    /// The command by which a user can put them on the `PATH`.
    pub install_command: String,
}

impl Tools {
    /// One of the programs: from the cache, else from the `PATH`, else fetched into the cache.
    pub fn command(&self, program: &str) -> Result<Command> {
        let pins = self.programs.iter().map(|(name, version)| format!("{name}-{version}"));
        let pins: Vec<_> = pins.collect();
        let dir = user_cache().map(|cache| cache.join("tools").join(pins.join("_")));
        let is_fetched = dir.as_deref().is_some_and(is_complete);
        if !is_fetched && self.programs.iter().all(|&(name, version)| is_on_path(name, version)) {
            return Ok(Command::new(program));
        }
        let fetch = || {
            let dir = dir.context("there is no cache folder, as HOME is not set")?;
            self.fetch_once(&dir).map(|()| dir)
        };
        match fetch() {
            Ok(dir) => Ok((self.fetched)(&dir, program)),
            Err(error) => bail!(
                "cannot fetch {}: {error:#}\nTo install it yourself, run: {}",
                pins.join(" and "),
                self.install_command
            ),
        }
    }

    fn fetch_once(&self, dir: &Path) -> Result<()> {
        if is_complete(dir) {
            return Ok(());
        }
        let _lock = lock(&dir.with_added_extension("lock"))?;
        // Whoever held the lock may have done the work.
        if is_complete(dir) {
            return Ok(());
        }
        if dir.exists() {
            fs::remove_dir_all(dir)?;
        }
        fs::create_dir(dir)?;
        eprintln!("Fetching the build tools into {}", dir.display());
        (self.fetch)(dir)?;
        Ok(File::create(dir.join(MARKER)).map(drop)?)
    }
}

/// Written last, so that an interrupted fetch never passes for a complete one.
const MARKER: &str = ".haulout-complete";

fn is_complete(dir: &Path) -> bool {
    dir.join(MARKER).exists()
}

fn is_on_path(program: &str, version: &str) -> bool {
    printed_by(Command::new(program).arg("--version"))
        .is_some_and(|text| text.split_whitespace().any(|word| word == version))
}

/// Where Haulout keeps what it can fetch or make again.
pub fn user_cache() -> Option<PathBuf> {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let shared = || set("XDG_CACHE_HOME").or_else(|| Some(set("HOME")?.join(".cache")));
    std::path::absolute(set("HAULOUT_CACHE").or_else(|| Some(shared()?.join("haulout")))?).ok()
}

/// The standard output of a command that succeeds.
pub fn printed_by(command: &mut Command) -> Option<String> {
    let output = command.stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

/// Runs a command to its end. Its complaints reach the user, and its reports of success do not.
pub fn run(what: &str, command: &mut Command) -> Result<()> {
    let status = command.stdin(Stdio::null()).stdout(Stdio::null()).status();
    let status = status.with_context(|| format!("cannot run {what}"))?;
    ensure!(status.success(), "{what} failed; see its messages above");
    Ok(())
}
