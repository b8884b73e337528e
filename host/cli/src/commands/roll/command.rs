//! A local command as a roll's action.

use std::{
    env,
    ffi::{OsStr, OsString},
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::process::CommandExt,
    },
    path::{Path, PathBuf},
    pin::pin,
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, ensure};
use indicatif::ProgressBar;
use rustix::fs::{Access, access};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, BufReader},
    process::Command,
    time::timeout,
};

use crate::output;

#[derive(Clone)]
pub(super) struct LocalCommand {
    pub program: OsString,
    pub args: Vec<OsString>,
}

impl LocalCommand {
    pub fn as_written(&self) -> Value {
        let words = [&self.program].into_iter().chain(&self.args);
        json!(words.map(|it| it.to_string_lossy()).collect::<Vec<_>>())
    }

    pub fn vet(&self) -> anyhow::Result<()> {
        let (path, program) = (env::var_os("PATH").unwrap_or_default(), Path::new(&self.program));
        let mut files: Vec<PathBuf> = if program.components().count() > 1 {
            vec![program.into()]
        } else {
            env::split_paths(&path).map(|folder| folder.join(program)).collect()
        };
        files.retain(|file| file.is_file());
        let first = files.first().with_context(|| {
            format!("there is no program {}; check its name and PATH", program.display())
        })?;
        ensure!(
            files.iter().any(|file| access(file, Access::EXEC_OK).is_ok()),
            "{} is not executable; use `chmod +x` on it, or name its interpreter",
            first.display()
        );
        Ok(())
    }

    /// Its output makes way for the live `table`. If this is dropped, the command runs on.
    pub async fn run(&self, node: &str, table: &ProgressBar) -> anyhow::Result<()> {
        let mut command = Command::new(&self.program);
        command.args(self.args.iter().map(|arg| if arg == "{}" { OsStr::new(node) } else { arg }));
        command.env("HAULOUT_NODE", node);
        // With no terminal, Ctrl-C does not stop it halfway, and a prompt fails instead of hanging.
        #[expect(unsafe_code, reason = "setsid is async-signal-safe, and nothing is allocated")]
        unsafe {
            command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?));
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().context("the command cannot be started")?;
        let (out, err) = (child.stdout.take(), child.stderr.take());
        let mut relays =
            pin!(futures::future::join(relay(node, out, table), relay(node, err, table)));
        let status = tokio::select! {
            _ = &mut relays => child.wait().await,
            status = child.wait() => {
                // Something that it has left running may keep the pipes open.
                let _ = timeout(Duration::from_millis(200), relays).await;
                status
            }
        }?;
        ensure!(status.success(), "the command ended with {status}");
        Ok(())
    }
}

async fn relay(node: &str, pipe: Option<impl AsyncRead + AsFd + Unpin>, table: &ProgressBar) {
    let Some(pipe) = pipe else { return };
    let mut unread = Unread(pipe.as_fd().try_clone_to_owned().ok());
    let mut lines = BufReader::new(pipe).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        let _ = table.suspend(|| output::untrusted(0, format_args!("{node} | {line}")));
    }
    unread.0.take();
}

/// A pipe that has not ended. With no reader, the next write would kill the command halfway.
struct Unread(Option<OwnedFd>);

impl Drop for Unread {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.take().map(discard) {
            output::warning(format_args!("a command may be killed when it next prints: {error}"));
        }
    }
}

/// Leaves a pipe to a reader that outlives this process.
fn discard(pipe: OwnedFd) -> io::Result<()> {
    rustix::io::ioctl_fionbio(&pipe, false)?;
    let mut cat = std::process::Command::new("cat");
    cat.stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn().map(drop)
}
