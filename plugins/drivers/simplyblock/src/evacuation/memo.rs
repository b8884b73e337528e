//! An evacuation's cursor. Losing it starts the counts again, and at worst a move.

use std::collections::BTreeSet;

use haulout_sdk::driver::Task;
use haulout_sdk::text;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::api::Migration;
use crate::note::Note;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Memo {
    task: String,
    /// The most volumes that there have been to move.
    pub total: usize,
    /// The subsystem in hand, which the rest is about.
    pub nqn: Option<String>,
    /// Its migration, for as long as that is meant to succeed.
    pub migration: Option<String>,
    /// The target of each attempt that failed.
    failed: Vec<String>,
    /// Why the last one did.
    pub reason: String,
    /// The migration that we continued, and the workers that had its paths by then, unless they
    /// are too many to keep. Their Jobs may be gone before a long copy ends.
    checked: Option<(String, Option<Vec<String>>)>,
}

/// How much of a cursor the names of those workers may take, in bytes.
const NAMES_BUDGET: usize = 2000;

impl Memo {
    /// Work that is restarted gets its attempts afresh.
    pub fn recall(task: &Task) -> Result<Self> {
        Ok(match task.recall()? {
            Some(Note::Evacuation(memo)) if memo.task == task.id => memo,
            _ => Self { task: task.id.clone(), ..Self::default() },
        })
    }

    pub fn is_about(&self, nqn: &str) -> bool {
        self.nqn.as_deref() == Some(nqn)
    }

    pub fn turn_to(&mut self, nqn: &str) {
        if !self.is_about(nqn) {
            let (task, nqn) = (std::mem::take(&mut self.task), Some(nqn.into()));
            *self = Self { task, total: self.total, nqn, ..Self::default() };
        }
    }

    pub fn failed_targets(&self, nqn: &str) -> &[String] {
        if self.is_about(nqn) { &self.failed } else { &[] }
    }

    pub fn note_checked(&mut self, migration: &Migration, workers: &BTreeSet<&str>) {
        let does_fit = workers.iter().map(|name| name.len() + 3).sum::<usize>() <= NAMES_BUDGET;
        let workers = workers.iter().map(|&name| name.into());
        self.checked = Some((migration.id.clone(), does_fit.then(|| workers.collect())));
    }

    /// Whether a worker is taken to have a migration's paths, if that was noted.
    pub fn has_checked(&self, migration: &Migration, worker: &str) -> Option<bool> {
        let (_, workers) = self.checked.as_ref().filter(|(id, _)| *id == migration.id)?;
        Some(workers.as_ref().is_none_or(|all| all.iter().any(|it| it == worker)))
    }

    pub fn note_failure(&mut self, target: &str, reason: &str) {
        self.failed.push(target.into());
        (self.migration, self.reason) = (None, text::clip(reason).into());
    }

    /// An error's text can outlive a retry that worked, so the status decides.
    pub fn note_end(&mut self, ended: &Migration) {
        let Migration { id, status, error_message, target_node_id, .. } = ended;
        if self.migration.take_if(|ours| ours == id).is_some() && status != "done" {
            let separator = if error_message.is_empty() { "" } else { ": " };
            let reason = format!("its migration ended as {status}{separator}{error_message}");
            self.note_failure(target_node_id, &reason);
        }
    }
}
