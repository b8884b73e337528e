//! The last shutdown or restart that was sent to a storage node.
//!
//! The API shows no trace of a request between its 202 and its effect, if that ever comes. So each
//! is entered beforehand in a label of the worker, where it outlasts a lost reply or cursor, and
//! where `start` can learn of a `stop`.

use std::time::Duration;

use haulout_sdk::driver::{Subject, Task};
use haulout_sdk::kubernetes::{Metadata, NODES, NotFound};
use serde::Deserialize;
use serde_json::json;

use crate::Result;

#[derive(Clone, Copy)]
pub enum Action {
    Shutdown,
    Restart,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Shutdown => "shutdown",
            Self::Restart => "restart",
        }
    }
}

pub struct Sent<'a> {
    worker: &'a str,
    key: String,
    /// `ACTION-MILLISECONDS`.
    value: Option<String>,
    now: u64,
    wait: Duration,
}

impl<'a> Sent<'a> {
    pub fn read(task: &Task, subject: &'a Subject, wait: Duration) -> Result<Self> {
        let (worker, key) = (&subject.node, format!("haulout-sb/{}", subject.member));
        let value = label(worker, &key)?;
        Ok(Self { worker, key, value, now: task.now, wait })
    }

    /// How long ago it was sent, if it was the last.
    pub fn age(&self, action: Action) -> Option<Duration> {
        let time = self.value.as_ref()?.strip_prefix(action.name())?.strip_prefix('-')?;
        // Another replica's clock may have been ahead.
        Some(Duration::from_millis(self.now.abs_diff(time.parse().ok()?)))
    }

    pub fn may_land(&self, action: Action) -> bool {
        self.age(action).is_some_and(|age| age < self.wait)
    }

    pub fn enter(&self, action: Action) -> Result<()> {
        self.write(Some(&format!("{}-{}", action.name(), self.now)))
    }

    pub fn clear(&self) -> Result<()> {
        if self.value.is_some() { self.write(None) } else { Ok(()) }
    }

    fn write(&self, value: Option<&str>) -> Result<()> {
        let patch = json!({"metadata": {"labels": {&self.key: value}}});
        match NODES.in_cluster().patch(self.worker, &patch) {
            // A worker that is gone keeps no label, and one whose reply was lost may have it.
            Err(error)
                if !error.is::<NotFound>()
                    && label(self.worker, &self.key)?.as_deref() != value =>
            {
                Err(error.into())
            }
            _ => Ok(()),
        }
    }
}

fn label(worker: &str, key: &str) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct Worker {
        metadata: Metadata,
    }

    let worker = NODES.in_cluster().get::<Worker>(worker)?;
    Ok(worker.and_then(|mut worker| worker.metadata.labels.remove(key)))
}
