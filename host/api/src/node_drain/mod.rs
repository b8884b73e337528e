//! The NodeDrain resource. Its group, fields and values are those that its vendor documents.

mod checkpoint;
mod stage;
mod status;

pub use checkpoint::{Checkpoint, Source, Undo, UndoCause, UndoStep};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use stage::{Phase, Settings, Stage};
pub use status::{
    Condition, DataProgress, Extension, LastError, LastRestart, NodeDrainStatus, Reason,
};

use crate::status::Time;

/// The one `spec.type` that there is.
pub const STORE_MIGRATION: &str = "PXStoreMigration";
/// An annotation: while it is `true`, the drain does not begin, or starts no further move.
pub const PAUSE_ANNOTATION: &str = "haulout.dev/pause";
/// An annotation: the `status.jobID` of an evacuation to cancel. A restart makes another job.
pub const CANCEL_ANNOTATION: &str = "haulout.dev/cancel";
/// An annotation: `true` agrees to the loss of the snapshots on the source nodes.
pub const DELETE_SNAPSHOTS_ANNOTATION: &str = "haulout.dev/delete-snapshots";
/// An annotation: with `true`, deletion lets the nodes go as they are, neither undone nor finished.
pub const ABANDON_ANNOTATION: &str = "haulout.dev/abandon";

/// Which storage nodes to empty, wipe and rebuild.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "storagenode.io",
    version = "v1",
    kind = "NodeDrain",
    namespaced,
    category = "haulout",
    doc = "Moves the data off a storage node, wipes its drives, and brings it back with a new store.",
    status = "NodeDrainStatus",
    derive = "PartialEq",
    printcolumn = r#"{"name":"Node","type":"string","jsonPath":".status.sources[0].node"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Volumes left","type":"integer","jsonPath":".status.progress.volumesRemaining"}"#,
    printcolumn = r#"{"name":"Waiting for","type":"string","jsonPath":".status.blockers[0].name"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Job","type":"string","jsonPath":".status.jobID","priority":1}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.message","priority":1}"#
)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct NodeDrainSpec {
    /// The workflow. It must be `PXStoreMigration`.
    #[serde(rename = "type", skip_serializing_if = "String::is_empty")]
    pub type_: String,
    /// The backend's ids of the nodes to drain. An edit counts only until they are cordoned.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub source_nodes: Vec<String>,
    /// The backend's ids of the nodes that may receive the data. If it is empty, any may.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 5000))]
    pub target_nodes: Vec<String>,
    /// Whether the sources only mount volumes. One that stores data is then refused.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_storageless_node: bool,
    /// Asks for the unfinished steps to be replayed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart: Option<Restart>,
}

/// A request to replay a drain from its first condition that has not succeeded.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Restart {
    /// It is acted on only if this is higher than `status.lastRestart.attempt`.
    pub attempt: i64,
    /// Why.
    #[serde(skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 1024))]
    pub reason: String,
    /// When it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<Time>,
}
