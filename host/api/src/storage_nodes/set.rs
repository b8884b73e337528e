//! The StorageNodeSet resource.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{status::Time, worker_drain::Phase};

/// Which workers belong to the set.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "storage.simplyblock.io",
    version = "v1alpha1",
    kind = "StorageNodeSet",
    namespaced,
    doc = "Some of a StorageCluster's workers: their storage nodes, and their drains.",
    status = "StorageNodeSetStatus",
    derive = "PartialEq",
    printcolumn = r#"{"name":"Total","type":"integer","jsonPath":".status.totalNodes"}"#,
    printcolumn = r#"{"name":"Online","type":"integer","jsonPath":".status.onlineNodes"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Offline","type":"integer","jsonPath":".status.offlineNodes","priority":1}"#,
    printcolumn = r#"{"name":"Suspended","type":"integer","jsonPath":".status.suspendedNodes","priority":1}"#,
    printcolumn = r#"{"name":"Creating","type":"integer","jsonPath":".status.creatingNodes","priority":1}"#,
    printcolumn = r#"{"name":"Removed","type":"integer","jsonPath":".status.removedNodes","priority":1}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct StorageNodeSetSpec {
    /// The StorageCluster, in the same namespace.
    pub cluster_name: String,
    /// The names of the workers. If it is empty, the set has all that no other set lists.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub worker_nodes: Vec<String>,
}

/// The set's storage nodes, and the drains of its workers.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct StorageNodeSetStatus {
    /// How many storage nodes it has, other than removed ones.
    pub total_nodes: i32,
    /// Those that are online.
    pub online_nodes: i32,
    /// Those that are offline.
    pub offline_nodes: i32,
    /// Those that take no new volumes.
    pub suspended_nodes: i32,
    /// Those that are being set up.
    pub creating_nodes: i32,
    /// Those that have been removed.
    pub removed_nodes: i32,
    /// Each storage node.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<NodeEntry>,
    /// Each worker that is being drained, or has just been.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drain_coordination: Vec<DrainEntry>,
}

/// One storage node.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct NodeEntry {
    /// The backend's id for it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uuid: String,
    /// Its worker.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub hostname: String,
    /// Its state, in the backend's own words.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub status: String,
    /// Whether it passes the backend's health check.
    pub health: bool,
    /// How many volumes it has.
    pub volumes: i32,
    /// Its management address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mgmt_ip: Option<String>,
    /// Its cores.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<i32>,
    /// Its memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<String>,
    /// How many of its devices are online, of how many.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub devices: Option<String>,
    /// Its RPC port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rpc_port: Option<i32>,
    /// Its volumes' port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lvol_port: Option<i32>,
    /// Its NVMe-oF port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nvmf_port: Option<i32>,
    /// Its failure domain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_domain: Option<i32>,
}

/// One worker's drain. The WorkerDrain of the same name has the details.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DrainEntry {
    /// The worker.
    pub hostname: String,
    /// The stage that the drain has reached.
    pub phase: Phase,
    /// When it was detected.
    pub started_at: Time,
    /// What it waits for, or why it failed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The storage node that is being stopped or started.
    #[serde(default, rename = "activeNodeUUID", skip_serializing_if = "Option::is_none")]
    pub active_node_uuid: Option<String>,
}
