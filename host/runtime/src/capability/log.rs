//! The `log` interface, and the budget that it shares with standard output and error.

use std::{
    mem,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use super::{Access, Host};
use crate::{
    Fault,
    text::{excerpt, one_line},
    wit::imports::log::{self, Level},
};

/// The tracing target of plugins' lines.
const TARGET: &str = "haulout::plugin";

/// The least that a line counts as. Even an empty one costs the operator's log a time and a name.
const MIN_LINE_BYTES: usize = 64;

/// Whether a plugin's lines reach the operator's log.
pub(super) enum Grant {
    Granted,
    Withheld {
        warned: AtomicBool,
    },
    /// There is no entry yet, so a warning would have nothing to advise.
    Ungrantable,
}

impl Grant {
    pub fn withheld() -> Self {
        Self::Withheld { warned: AtomicBool::new(false) }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    fn level(self) -> Level {
        match self {
            Self::Stdout => Level::Info,
            Self::Stderr => Level::Warn,
        }
    }
}

/// The log of one instance.
pub(super) struct Log {
    access: Arc<Access>,
    call: Mutex<CallLog>,
}

#[derive(Default)]
struct CallLog {
    spent: usize,
    /// For each [`Stream`], what followed its last line break.
    unfinished: [Vec<u8>; 2],
    last_error: Option<String>,
}

impl Log {
    pub fn new(access: Arc<Access>) -> Self {
        Self { access, call: Mutex::default() }
    }

    fn write_line(&self, level: Level, line: &str) -> Result<(), Fault> {
        let mut call = self.call();
        self.spend(&mut call, line.len().max(MIN_LINE_BYTES))?;
        if level == Level::Error {
            call.last_error = Some(excerpt(line));
        }
        self.emit(level, line);
        Ok(())
    }

    /// Takes bytes that need not be whole lines, or even whole characters.
    pub fn write_stream(&self, stream: Stream, bytes: &[u8]) -> Result<(), Fault> {
        let mut call = self.call();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.spend(&mut call, piece.len())?;
            call.unfinished[stream as usize].extend(piece);
            if piece.ends_with(b"\n") {
                let line = mem::take(&mut call.unfinished[stream as usize]);
                self.spend(&mut call, MIN_LINE_BYTES.saturating_sub(line.len()))?;
                self.emit(stream.level(), &String::from_utf8_lossy(line.trim_ascii_end()));
            }
        }
        Ok(())
    }

    /// Writes out unfinished lines and renews the budget. Returns the call's last logged error.
    pub fn end_call(&self) -> Option<String> {
        let call = mem::take(&mut *self.call());
        for (stream, rest) in [Stream::Stdout, Stream::Stderr].into_iter().zip(call.unfinished) {
            if !rest.is_empty() {
                self.emit(stream.level(), &String::from_utf8_lossy(&rest));
            }
        }
        call.last_error
    }

    fn spend(&self, call: &mut CallLog, bytes: usize) -> Result<(), Fault> {
        let limit = self.access.limits.log;
        call.spent = call.spent.saturating_add(bytes);
        if call.spent > limit.get() { Err(Fault::Log(limit)) } else { Ok(()) }
    }

    fn emit(&self, level: Level, line: &str) {
        if let Some(script) = self.access.script() {
            return script.log(level, one_line(line));
        }
        let plugin = self.access.name.as_str();
        match &self.access.log {
            Grant::Granted => match level {
                Level::Debug => tracing::debug!(target: TARGET, plugin, "{}", one_line(line)),
                Level::Info => tracing::info!(target: TARGET, plugin, "{}", one_line(line)),
                Level::Warn => tracing::warn!(target: TARGET, plugin, "{}", one_line(line)),
                Level::Error => tracing::error!(target: TARGET, plugin, "{}", one_line(line)),
            },
            Grant::Withheld { warned } if !warned.swap(true, Ordering::Relaxed) => tracing::warn!(
                plugin,
                "discarding the plugin's log; to see it, add `grants: {{log: true}}` to its entry",
            ),
            Grant::Withheld { .. } | Grant::Ungrantable => {}
        }
    }

    fn call(&self) -> MutexGuard<'_, CallLog> {
        self.call.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl log::Host for Host {
    fn write(&mut self, level: Level, message: String) -> wasmtime::Result<()> {
        Ok(self.log.write_line(level, &message)?)
    }
}
