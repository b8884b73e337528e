//! The QuarantineDrain resource: the operator's record of emptying a node that has a fault.

use std::ops::Not;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::maintenance::NodeMaintenanceStatus;

/// Which node it is about. What is wanted of it is in that node's faults.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "haulout.dev",
    version = "v1alpha1",
    kind = "QuarantineDrain",
    shortname = "qd",
    category = "haulout",
    doc = "Drains a quarantined node. The operator makes these; deleting one starts it afresh.",
    status = "QuarantineDrainStatus",
    derive = "PartialEq",
    selectable = ".spec.nodeName",
    printcolumn = r#"{"name":"Node","type":"string","jsonPath":".spec.nodeName"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Action","type":"string","jsonPath":".status.recommendedAction"}"#,
    printcolumn = r#"{"name":"Waiting for","type":"string","jsonPath":".status.blockers[0].name"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.message","priority":1}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self == oldSelf",
    "message": "the spec cannot change: delete the QuarantineDrain, and the operator makes another",
}]))]
pub struct QuarantineDrainSpec {
    /// The node.
    #[schemars(length(min = 1, max = 253))]
    pub node_name: String,
    /// The fault that began it.
    #[serde(default)]
    #[schemars(length(max = 1024))]
    pub reason: String,
}

/// Where the drain for a health event stands.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct QuarantineDrainStatus {
    /// What it shares with a NodeMaintenance.
    #[serde(flatten)]
    pub drain: NodeMaintenanceStatus,
    /// The repair that the latest fault calls for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recommended_action: Option<String>,
    /// Whether the node has been drained at any time, and so may have been repaired.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub was_drained: bool,
    /// The repair resources, each of which is created once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repairs: Vec<RepairStatus>,
    /// The tests that the rules ask for once the faults have cleared.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<String>,
}

/// One repair resource.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RepairStatus {
    /// Its entry under quarantine.repairs.
    pub repair: String,
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Whether the API server has accepted it.
    pub is_created: bool,
    /// Why it has not, while that is being retried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}
