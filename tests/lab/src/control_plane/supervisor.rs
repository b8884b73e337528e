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
};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process_group};

const LOG_TAIL_LINES: usize = 20;

pub(super) struct Supervisor {
    dir: PathBuf,
    components: Vec<(&'static str, Child)>,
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
        Ok(Self { dir: dir.keep(), components: Vec::new(), reaper, sweeper })
    }

    pub(super) fn dir(&self) -> &Path {
        &self.dir
    }

    /// The process group whose members die with the lab.
    pub(super) fn group(&self) -> i32 {
        self.reaper.id().cast_signed()
    }

    /// Runs `command` in the lab's folder, logging to `NAME.log` there.
    pub(super) fn spawn(&mut self, name: &'static str, mut command: Command) -> Result<()> {
        let log = File::create(self.log_path(name))?;
        let child = command
            .current_dir(&self.dir)
            .process_group(self.group())
            .stdin(self.sweeper.postponement()?)
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .with_context(|| format!("cannot start {name}"))?;
        self.components.push((name, child));
        Ok(())
    }

    /// Fails if a component has exited, quoting its log.
    pub(super) fn check(&mut self) -> Result<()> {
        for index in 0..self.components.len() {
            if let Some(status) = self.components[index].1.try_wait()? {
                let (name, _) = self.components.remove(index);
                bail!("{name} stopped ({status}). Its log ends:\n{}", self.log_tail(name));
            }
        }
        Ok(())
    }

    pub(super) fn log_tail(&self, name: &str) -> String {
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
        for (_, component) in &mut self.components {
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
