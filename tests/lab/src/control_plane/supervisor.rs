//! Owns a lab's processes and files, and sees to it that neither outlives the owner.
//!
//! Destructors do not run on SIGKILL, nor on Ctrl-C in a test binary, but pipes always close. So two
//! shells each wait for the end of a pipe. The *reaper* leads the process group that every component
//! joins, and kills that group once the owner is gone. The *sweeper* removes the folder once the
//! owner and every component are gone, when nothing can write there any more.

use std::{
    fs::{self, File, Permissions},
    io::{self, PipeWriter},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};

use super::binaries::Binaries;
use crate::wait::{PATIENCE, POLL_INTERVAL};

const LOG_TAIL_LINES: usize = 20;

pub(super) struct Supervisor {
    dir: PathBuf,
    components: Mutex<Vec<(&'static str, Child)>>,
    reaper: Child,
    sweeper: Sweeper,
}

impl Supervisor {
    pub(super) fn new() -> Result<Self> {
        let dir = tempfile::Builder::new()
            .prefix("haulout-lab-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .context("cannot create the lab's folder")?;
        let sweeper = Sweeper::start(dir.path())?;
        let reaper = when_input_ends("kill -s KILL 0").stdin(Stdio::piped()).spawn()?;
        Ok(Self { dir: dir.keep(), components: Mutex::default(), reaper, sweeper })
    }

    pub(super) fn dir(&self) -> &Path {
        &self.dir
    }

    /// The process group whose members die with the lab.
    pub(super) fn group(&self) -> i32 {
        self.reaper.id().cast_signed()
    }

    /// Runs a program in this folder, logging to `NAME.log` there.
    pub(super) fn spawn(&self, from: &Binaries, name: &'static str, args: &[&str]) -> Result<()> {
        let log = File::create(self.log_path(name))?;
        let child = Command::new(from.path(name)?)
            .args(args)
            // An inherited ETCD_* or proxy variable would reconfigure the component.
            .env_clear()
            // Trades memory for the CPU time that collecting garbage takes at start.
            .env("GOGC", "400")
            .current_dir(&self.dir)
            .process_group(self.group())
            .stdin(self.sweeper.postponement()?)
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .with_context(|| format!("cannot start {name}"))?;
        self.components.lock().push((name, child));
        Ok(())
    }

    pub(super) fn kill(&self, name: &str) -> Result<()> {
        for (_, mut child) in self.components.lock().extract_if(.., |(other, _)| *other == name) {
            child.kill()?;
            child.wait()?;
        }
        Ok(())
    }

    pub(super) async fn wait_for<F>(&self, name: &str, ready: impl Fn() -> F) -> Result<()>
    where
        F: Future<Output = bool>,
    {
        let deadline = Instant::now() + *PATIENCE;
        // Whoever took the API server's port may never answer.
        while tokio::time::timeout(*PATIENCE / 10, ready()).await != Ok(true) {
            self.check()?;
            if Instant::now() > deadline {
                let log = self.log_tail(name);
                bail!("{name} is not ready after {:?}. Its log ends:\n{log}", *PATIENCE);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }

    /// Fails if a component has exited, quoting its log.
    fn check(&self) -> Result<()> {
        for (name, child) in &mut *self.components.lock() {
            if let Some(status) = child.try_wait()? {
                bail!("{name} stopped ({status}). Its log ends:\n{}", self.log_tail(name));
            }
        }
        Ok(())
    }

    fn log_tail(&self, name: &str) -> String {
        let log = fs::read(self.log_path(name)).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(LOG_TAIL_LINES)..].join("\n")
    }

    fn log_path(&self, name: &str) -> PathBuf {
        self.dir.join(format!("{name}.log"))
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.reaper), Signal::KILL);
        for (_, component) in self.components.get_mut() {
            let _ = component.wait();
        }
        let _ = self.reaper.wait();
    }
}

struct Sweeper {
    shell: Child,
    pipe: Option<PipeWriter>,
}

impl Sweeper {
    fn start(dir: &Path) -> io::Result<Self> {
        let (input, pipe) = io::pipe()?;
        let shell = when_input_ends(r#"rm -rf "$1""#).arg(dir).stdin(input).spawn()?;
        Ok(Self { shell, pipe: Some(pipe) })
    }

    /// A descriptor that keeps the folder in place for as long as it is open.
    fn postponement(&self) -> io::Result<Stdio> {
        self.pipe.as_ref().map_or(Ok(Stdio::null()), |pipe| pipe.try_clone().map(Stdio::from))
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        self.pipe = None;
        let _ = self.shell.wait();
    }
}

/// A shell in a process group of its own, out of reach of the terminal's Ctrl-C.
fn when_input_ends(action: &str) -> Command {
    let script = format!("trap '' HUP INT TERM; read -r _; {action}");
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &script, "haulout-lab"]);
    shell.process_group(0).stdout(Stdio::null()).stderr(Stdio::null());
    shell
}
