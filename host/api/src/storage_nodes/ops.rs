//! The StorageNodeOps resource.

use std::{fmt, ops::Not};

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    status::{Blocker, Effort, MicroTime, PreflightStatus, Time, kept_extension},
    stored::{Unreadable, Version},
};

/// What to do to which storage node. It is read once: later edits count only while it is Pending.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "storage.simplyblock.io",
    version = "v1alpha1",
    kind = "StorageNodeOps",
    plural = "storagenodeops",
    shortname = "snops",
    category = "haulout",
    namespaced,
    doc = "Removes, stops, starts, suspends or resumes one storage node.",
    status = "StorageNodeOpsStatus",
    derive = "PartialEq",
    printcolumn = r#"{"name":"Node","type":"string","jsonPath":".spec.storageNodeRef"}"#,
    printcolumn = r#"{"name":"Action","type":"string","jsonPath":".spec.action"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"SubPhase","type":"string","jsonPath":".status.subPhase"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.message"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct StorageNodeOpsSpec {
    /// The StorageNode, in the same namespace.
    #[schemars(length(min = 1, max = 253))]
    pub storage_node_ref: String,
    /// What to do. `migrate` is refused.
    pub action: Action,
    /// With `restart`, whether to stop a node that is running first. It overrides no check.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub force: bool,
    /// Not supported: an operation that sets it is refused.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub reattach_volume: bool,
    /// The terms of a removal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drain: Option<Drain>,
}

/// The terms of a removal.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Drain {
    /// Volumes whose names match are deleted, not moved. It may match none that has a PersistentVolume.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub system_volume_filter_regex: Option<String>,
}

/// What can be done to a storage node.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "a comment here would turn the CRD's enum into a oneOf")]
pub enum Action {
    Shutdown,
    Restart,
    Suspend,
    #[default]
    Resume,
    Remove,
    Migrate,
}

/// Where an operation stands. With the slots, this is all the state there is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct StorageNodeOpsStatus {
    /// The stage that it has reached.
    pub phase: Phase,
    /// The step of a removal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sub_phase: Option<SubPhase>,
    /// What it waits for, or how it ended.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Whether the backend may have been asked to change.
    #[serde(skip_serializing_if = "Not::not")]
    pub triggered: bool,
    /// How many volumes a removal has moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volumes_migrated: Option<u32>,
    /// How many it has yet to move.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volumes_pending: Option<u32>,
    /// When it began to run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// When it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Time>,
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
    /// Why it fails, as a stable word for programs. It is set when the rollback begins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What it waits for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Blocker>,
    /// The latest answers of the preflight checks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preflight: Option<PreflightStatus>,
    /// What the operator needs in order to resume. It is not for people to rely on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Checkpoint>,
}

/// What an operation stores so that any operator can carry on where another stopped.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Checkpoint {
    /// The UID of the operation that it belongs to.
    pub uid: String,
    /// Orders requests that were created within the same second.
    pub arrival: i64,
    /// The action, as it was when the operation began to run.
    pub action: Action,
    /// How far it has come.
    pub stage: Stage,
    /// When the stage began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<MicroTime>,
    /// When the stage fails if it has not finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<MicroTime>,
    /// The entry under `backends`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub backend: String,
    /// The backend's id for the storage node.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub member: String,
    /// Its worker.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub node: String,
    /// That Node's UID.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub node_uid: String,
    /// The regular expression for system volumes, as it was then.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub filter: String,
    /// Whether the storage node took new volumes before.
    #[serde(skip_serializing_if = "Not::not")]
    pub was_open: bool,
    /// Whether it was running before.
    #[serde(skip_serializing_if = "Not::not")]
    pub was_running: bool,
    /// Whether a restart is to stop it first.
    #[serde(skip_serializing_if = "Not::not")]
    pub bounces: bool,
    /// How often a removal has gone back for a volume that came late.
    pub returns: u32,
    /// Whether the rollback is out of time or retries. It goes on trying, and keeps the slot.
    #[serde(skip_serializing_if = "Not::not")]
    pub is_stuck: bool,
    /// Why it fails.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub failure: String,
    /// How the calls to the driver stand.
    #[serde(skip_serializing_if = "Effort::is_empty")]
    pub effort: Effort,
}

/// The stage that an operation has reached.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a comment here would turn the CRD's enum into a oneOf")]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
}

/// The steps of a removal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a comment here would turn the CRD's enum into a oneOf")]
pub enum SubPhase {
    Validating,
    Suspending,
    Migrating,
    Verifying,
    Removing,
    Preparing,
    Restarting,
    Promoting,
}

/// The steps that the actions and their rollbacks are made of.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a comment here would turn the CRD's enum into a oneOf")]
pub enum Stage {
    #[default]
    Admitting,
    Closing,
    Moving,
    Verifying,
    Removing,
    Stopping,
    Cancelling,
    Starting,
    Opening,
    Settling,
    Ended,
}

impl Phase {
    /// Every phase.
    pub const ALL: [Self; 4] = [Self::Pending, Self::Running, Self::Succeeded, Self::Failed];
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl StorageNodeOps {
    /// Puts back what the vendor's CRD drops from a status that we wrote.
    pub fn restore_status(&mut self) -> Result<(), Unreadable> {
        let was_dropped = self.status.is_some() && self.checkpoint().is_none();
        if let Some(kept) = kept_extension(&self.metadata, was_dropped)? {
            self.status.get_or_insert_default().extension = kept;
        }
        Ok(())
    }

    /// What it has stored, if it has been seen.
    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        self.status.as_ref()?.extension.checkpoint.as_ref()
    }
}
