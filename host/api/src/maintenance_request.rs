//! The MaintenanceRequest resource.

use std::ops::Not;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    health::HealthEvent,
    quarantine_drain::QuarantineDrainStatus,
    status::{Blocker, Condition, Time, kept_extension},
    stored::{Unreadable, Version},
};

/// Keeps a request in place until its event has been cleared.
pub const FINALIZER: &str = "nvsentinel.dgxc.nvidia.com/maintenance-request-cleanup";
/// The condition that says whether the event has been published.
pub const EMITTED: &str = "HealthEventEmitted";

/// The event to publish.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "nvsentinel.dgxc.nvidia.com",
    version = "v1",
    kind = "MaintenanceRequest",
    shortname = "mr",
    category = "nvsentinel",
    category = "haulout",
    doc = "Publishes a health event that takes its node out of service. Deleting it clears the event.",
    status = "MaintenanceRequestStatus",
    derive = "PartialEq",
    printcolumn = r#"{"name":"Node","type":"string","jsonPath":".spec.healthEvent.nodeName"}"#,
    printcolumn = r#"{"name":"StartTime","type":"string","jsonPath":".spec.startTime"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.state"}"#,
    printcolumn = r#"{"name":"Waiting for","type":"string","jsonPath":".status.blockers[0].name"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct MaintenanceRequestSpec {
    /// The event. It cannot change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    pub health_event: Option<HealthEvent>,
    /// When the maintenance begins, for people. The node is prepared at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Time>,
}

/// Where a request stands.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MaintenanceRequestStatus {
    /// Whether the event was emitted, and whether the node is cordoned and drained.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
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
    /// The reason of the first condition that is not true, or else of the last.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub state: String,
    /// What it waits for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Blocker>,
    /// How far the node has been taken out of service.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain: Option<QuarantineDrainStatus>,
    /// What the operator needs in order to resume. It is not for people to rely on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Checkpoint>,
}

/// What a request stores so that any operator can carry on where another stopped.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Checkpoint {
    /// The request's UID.
    pub uid: String,
    /// Orders requests that were created within the same second.
    pub arrival: i64,
    /// The event as it is published. Later edits of the spec do not reach it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<HealthEvent>,
    /// Whether it goes to an NVSentinel installation, and not to the operator's own rules.
    #[serde(skip_serializing_if = "Not::not")]
    pub is_external: bool,
    /// Whether it may have the node's janitor lock.
    #[serde(skip_serializing_if = "Not::not")]
    pub may_have_lock: bool,
    /// Whether it may have been published, and has not been cleared.
    #[serde(skip_serializing_if = "Not::not")]
    pub owes_clear: bool,
    /// The rules that matched it, as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matches: Option<String>,
}

impl MaintenanceRequest {
    /// Puts back what the vendor's CRD drops from a status that we wrote.
    pub fn restore_status(&mut self) -> Result<(), Unreadable> {
        if let Some(kept) = kept_extension(&self.metadata, self.checkpoint().is_none())? {
            self.status.get_or_insert_default().extension = kept;
        }
        Ok(())
    }

    /// What it has stored, if it has been seen.
    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        self.status.as_ref()?.extension.checkpoint.as_ref()
    }

    /// The name of its node, if it gives one that a node can have.
    pub fn node_name(&self) -> Option<&str> {
        let stored = self.checkpoint().and_then(|it| it.event.as_ref());
        let name = &stored.or(self.spec.health_event.as_ref())?.node_name;
        crate::labels::is_object_name(name).then_some(name)
    }
}

impl MaintenanceRequestStatus {
    /// The condition of this type, if it has been reported.
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == type_)
    }
}
