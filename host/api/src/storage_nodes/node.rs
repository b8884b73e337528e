//! The StorageNode resource.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a storage node runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "storage.simplyblock.io",
    version = "v1alpha1",
    kind = "StorageNode",
    shortname = "sn",
    namespaced,
    doc = "One storage node of a backend. The operator makes these as it finds them.",
    status = "StorageNodeStatus",
    derive = "PartialEq",
    printcolumn = r#"{"name":"Worker","type":"string","jsonPath":".spec.workerNode"}"#,
    printcolumn = r#"{"name":"UUID","type":"string","jsonPath":".status.uuid"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.status"}"#,
    printcolumn = r#"{"name":"Health","type":"boolean","jsonPath":".status.health"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"FD","type":"integer","jsonPath":".status.failureDomain","priority":1}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct StorageNodeSpec {
    /// Its StorageNodeSet, in the same namespace.
    pub storage_node_set_ref: String,
    /// Its worker.
    pub worker_node: String,
}

/// What the backend last said of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct StorageNodeStatus {
    /// The backend's id for it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uuid: String,
    /// Its state, in the backend's own words, or `removed`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub status: String,
    /// Whether it passes the backend's health check.
    pub health: bool,
    /// The name by which the backend knows its host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hostname: Option<String>,
    /// Its failure domain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_domain: Option<i32>,
    /// The StorageNodeOps that is running on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_ops_ref: Option<String>,
    /// What it has.
    pub resources: Resources,
    /// Where it listens.
    pub ports: Ports,
}

/// What a storage node has.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Resources {
    /// Its cores.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<i32>,
    /// Its memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<String>,
    /// How many of its devices are online, of how many.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub devices: Option<String>,
    /// How many volumes it has.
    pub volumes: i32,
}

/// Where a storage node listens.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Ports {
    /// Its management address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub management: Option<String>,
    /// Its RPC port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rpc: Option<i32>,
    /// Its volumes' port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lvol: Option<i32>,
    /// Its NVMe-oF port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nvmeof: Option<i32>,
}
