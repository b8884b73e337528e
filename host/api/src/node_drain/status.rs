//! What a NodeDrain reports.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Checkpoint, NodeDrain, Phase, Source, Stage};
use crate::{
    status::{Blocker, PreflightStatus, Time, kept_extension},
    stored::{Unreadable, Version},
};

/// Where a drain stands. With its nodes' holds and the slots, this is all the state there is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeDrainStatus {
    /// The current phase.
    pub phase: Phase,
    /// The job behind the current phase, if it has one.
    #[serde(rename = "jobID", skip_serializing_if = "String::is_empty")]
    pub job_id: String,
    /// The phase that is planned next. There is none after a terminal one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub next_state: String,
    /// The volumes that run on two replicas until the node is back. Listed once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repl3_volume_ids: Option<Vec<String>>,
    /// One for each stage that has begun, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// How often each stage has been retried since the last restart.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, u32>")]
    pub retries: BTreeMap<Stage, u32>,
    /// When each stage began, from which its timeout runs.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Time>")]
    pub step_timers: BTreeMap<Stage, Time>,
    /// Why the drain failed. An accepted restart clears it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<LastError>,
    /// When the phase last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_phase_change_at: Option<Time>,
    /// The latest restart that was accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_restart: Option<LastRestart>,
    /// The latest answers of the preflight checks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preflight: Option<PreflightStatus>,
    /// What Haulout adds to the vendor's fields.
    #[serde(flatten)]
    pub extension: Extension,
}

/// The fields of a status that the vendor's CRD does not have.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Extension {
    /// The format of this status. A release that knows only earlier ones leaves the request alone.
    pub format_version: Version<1>,
    /// One line on what is happening.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// What the drain waits for, those that need a person first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Blocker>,
    /// The entry under `backends` that has the source nodes.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub backend: String,
    /// The source nodes, once they have been found.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Source>,
    /// How much data there is to move.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<DataProgress>,
    /// What the operator needs in order to resume. It is not for people to rely on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Checkpoint>,
}

/// How one stage stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// The stage.
    #[serde(rename = "type")]
    pub type_: Stage,
    /// True once it has succeeded, for `kubectl wait`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub status: String,
    /// How it stands.
    pub reason: Reason,
    /// What it waits for, or why it failed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When its reason last changed.
    pub last_transition_time: Time,
}

/// How a stage stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a comment here would turn the CRD's enum into a oneOf")]
pub enum Reason {
    InProgress,
    Succeeded,
    Failed,
    Paused,
}

impl Reason {
    /// The `status` of a condition that has this reason.
    pub fn status(self) -> String {
        if self == Self::Succeeded { "True" } else { "False" }.into()
    }
}

/// The failure that ended a drain.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LastError {
    /// The stage that failed.
    pub step: Stage,
    /// Why, as a stable word for programs.
    pub reason: String,
    /// The cause and the fix.
    pub message: String,
    /// Whether a restart can succeed with the spec as it is.
    #[serde(default)]
    pub retryable: bool,
    /// How often the stage had been retried.
    #[serde(default)]
    pub retries: u32,
    /// When it failed.
    pub last_observed: Time,
}

/// A restart that was accepted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LastRestart {
    /// Its `attempt`.
    pub attempt: i64,
    /// Its `reason`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// When it was accepted.
    pub accepted_at: Time,
}

/// How much of the source nodes' data has moved.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DataProgress {
    /// The bytes that had to leave.
    pub bytes_total: u64,
    /// Those still there.
    pub bytes_remaining: u64,
    /// The replicas that had to leave.
    pub volumes_total: u64,
    /// Those still there.
    pub volumes_remaining: u64,
}

impl NodeDrainStatus {
    /// The condition of a stage, if it has begun.
    pub fn condition(&self, stage: Stage) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == stage)
    }

    /// The stage that has failed, or else the one that is under way.
    pub fn step(&self) -> Option<Stage> {
        let is_open = |it: &&Condition| matches!(it.reason, Reason::InProgress | Reason::Paused);
        let open = || self.conditions.iter().find(is_open).filter(|_| !self.phase.is_terminal());
        self.last_error.as_ref().map(|error| error.step).or_else(|| Some(open()?.type_))
    }

    /// Whether a stage has succeeded.
    pub fn has_passed(&self, stage: Stage) -> bool {
        self.condition(stage).is_some_and(|condition| condition.reason == Reason::Succeeded)
    }

    /// Whether a rollback has run to its end. The conditions tell, as no CRD drops them.
    pub fn is_rolled_back(&self) -> bool {
        self.has_passed(Stage::NodeUncordoned) && !self.has_passed(Stage::PXStopped)
    }
}

impl NodeDrain {
    /// Puts back what the vendor's CRD drops from a status that we wrote.
    pub fn restore_status(&mut self) -> Result<(), Unreadable> {
        let was_dropped = self.status.as_ref().is_some_and(|it| it.extension.checkpoint.is_none());
        let kept = kept_extension(&self.metadata, was_dropped)?;
        let Some(status) = &mut self.status else { return Ok(()) };
        for condition in &mut status.conditions {
            condition.status = condition.reason.status();
        }
        if let Some(kept) = kept {
            status.extension = kept;
        }
        Ok(())
    }
}
