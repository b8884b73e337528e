//! The fields of Longhorn's objects that the driver reads. Its lists and maps may be null.

use std::collections::BTreeMap;

use haulout_sdk::kubernetes::{Condition, Metadata, Resource};
use serde::{Deserialize, Deserializer};

pub const NODES: Resource = Resource::new("longhorn.io/v1beta2", "nodes");
pub const REPLICAS: Resource = Resource::new("longhorn.io/v1beta2", "replicas");
pub const VOLUMES: Resource = Resource::new("longhorn.io/v1beta2", "volumes");

fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

#[derive(Default, Deserialize)]
pub struct Conditions(Option<Vec<Condition>>);

impl Conditions {
    fn find(&self, kind: &str, status: &str) -> Option<&Condition> {
        self.0.iter().flatten().find(|it| it.r#type == kind && it.status == status)
    }

    pub fn hold(&self, kind: &str) -> bool {
        self.find(kind, "True").is_some()
    }

    /// Longhorn's words for why a condition is false, if it is.
    pub fn objection(&self, kind: &str) -> Option<&str> {
        let Condition { reason, message, .. } = self.find(kind, "False")?;
        Some(if message.is_empty() { reason } else { message })
    }
}

/// It has the name of its Kubernetes node.
#[derive(Deserialize)]
pub struct Node {
    pub metadata: NodeMetadata,
    pub spec: NodeSpec,
    #[serde(default)]
    pub status: NodeStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeMetadata {
    pub name: String,
    #[serde(default)]
    pub resource_version: String,
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSpec {
    pub allow_scheduling: bool,
    pub eviction_requested: bool,
    #[serde(deserialize_with = "or_empty")]
    pub disks: BTreeMap<String, DiskSpec>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DiskSpec {
    pub allow_scheduling: bool,
    pub eviction_requested: bool,
    pub storage_reserved: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeStatus {
    pub conditions: Conditions,
    #[serde(deserialize_with = "or_empty")]
    pub disk_status: BTreeMap<String, Disk>,
    pub zone: String,
    /// Whether `node-drain-policy` is having replicas evicted.
    pub auto_evicting: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Disk {
    #[serde(rename = "diskUUID")]
    pub uuid: String,
    pub conditions: Conditions,
    pub storage_maximum: i64,
    pub storage_available: i64,
    #[serde(deserialize_with = "or_empty")]
    pub scheduled_replica: BTreeMap<String, i64>,
    #[serde(deserialize_with = "or_empty")]
    pub scheduled_backing_image: BTreeMap<String, i64>,
}

impl Node {
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn is_ready(&self) -> bool {
        self.status.conditions.hold("Ready")
    }

    /// It is not under a cordon, unless Longhorn is set to ignore those.
    pub fn is_schedulable(&self) -> bool {
        self.status.conditions.hold("Schedulable")
    }

    pub fn disks(&self) -> impl Iterator<Item = &Disk> {
        self.status.disk_status.values()
    }
}

#[derive(Default, Deserialize)]
pub struct Volume {
    pub metadata: Metadata,
    pub spec: VolumeSpec,
    #[serde(default)]
    pub status: VolumeStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeSpec {
    pub number_of_replicas: usize,
    pub data_locality: String,
    pub data_layout: DataLayout,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DataLayout {
    pub r#type: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeStatus {
    pub state: String,
    pub actual_size: i64,
    #[serde(rename = "currentNodeID")]
    pub current_node: String,
    pub conditions: Conditions,
    pub kubernetes_status: Binding,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Binding {
    pub namespace: String,
    pub pvc_name: String,
    pub pv_name: String,
    /// Set once the claim is gone. Its name stays.
    #[serde(rename = "lastPVCRefAt")]
    pub claim_gone_at: String,
}

#[derive(Deserialize)]
pub struct Replica {
    pub metadata: Metadata,
    pub spec: ReplicaSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReplicaSpec {
    pub volume_name: String,
    /// Empty until Longhorn has found it a place.
    #[serde(rename = "nodeID")]
    pub node: String,
    #[serde(rename = "diskID")]
    pub disk: String,
    pub active: bool,
    pub healthy_at: String,
    pub failed_at: String,
    pub eviction_requested: bool,
}

impl Replica {
    pub fn has_failed(&self) -> bool {
        !self.spec.failed_at.is_empty()
    }

    fn is_live(&self) -> bool {
        self.spec.active && !self.has_failed() && self.metadata.deletion_timestamp.is_none()
    }

    pub fn is_complete(&self) -> bool {
        self.is_live() && !self.spec.healthy_at.is_empty()
    }

    /// It is being filled, or will be once its volume is attached.
    pub fn is_unfinished(&self) -> bool {
        self.is_live() && self.spec.healthy_at.is_empty()
    }
}

#[derive(Deserialize)]
pub struct Pod {
    pub metadata: Metadata,
    pub spec: PodSpec,
    #[serde(default)]
    pub status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub node_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PodStatus {
    pub conditions: Conditions,
}
