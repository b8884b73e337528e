//! Kubernetes nodes, the labels that steer Portworx on them, and its pods.

use haulout_sdk::driver::{Failure, Subject};
use haulout_sdk::kubernetes::{Condition, Metadata, NODES, PODS, is_ready};
use serde::Deserialize;
use serde_json::json;

use crate::storage_cluster::{Fields, StorageCluster};
use crate::{Portworx, Result};

/// Portworx's: `stop` or `start` acts on the host's systemd unit.
pub const SERVICE: &str = "px/service";
/// Portworx's: `false` keeps its pod off the node.
pub const ENABLED: &str = "px/enabled";
/// Portworx's: whether the node may run a KVDB member.
pub const METADATA_NODE: &str = "px/metadata-node";
/// Portworx's: `true` exempts the node from a conversion.
pub const SKIP: &str = "portworx.io/skip-pxStorev2-migration";
/// Portworx's: marks the nodes that a conversion has reached.
pub const MIGRATED: &str = "portworx.io/pxStorev2-migrated-node";
/// The node's format, if its administrator has looked it up.
pub const FORMAT: &str = "haulout-px/store";
/// What [`ENABLED`] was before a wipe. Empty if the node did not have it.
pub const ENABLED_BEFORE: &str = "haulout-px/enabled-before";
/// The removed member whose drives have been wiped.
pub const WIPED: &str = "haulout-px/wiped";

/// Selects the pods that run Portworx.
pub const PORTWORX_PODS: &str = "name=portworx";

#[derive(Deserialize)]
pub struct Machine {
    pub metadata: Metadata,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    unschedulable: bool,
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    addresses: Vec<Address>,
}

#[derive(Deserialize)]
struct Address {
    address: String,
}

impl Machine {
    /// The subject's node, and never a namesake.
    pub fn of(Subject { node, node_uid, .. }: &Subject) -> Result<Self> {
        let machine = NODES.in_cluster().get::<Self>(node)?;
        machine.filter(|machine| machine.metadata.uid == *node_uid).ok_or_else(|| {
            Failure::invalid(format!("node {node} has been deleted or replaced since work began"))
        })
    }

    /// The nodes that match a label selector, or all of them if it is empty.
    pub fn list(selector: &str) -> Result<Vec<Self>> {
        Ok(NODES.in_cluster().labels(selector).list().collect::<haulout_sdk::Result<_>>()?)
    }

    pub fn is_cordoned(name: &str) -> Result<bool> {
        Ok(NODES.in_cluster().get::<Self>(name)?.is_some_and(|it| it.spec.unschedulable))
    }

    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.get(key).map(String::as_str)
    }

    pub fn answers_to(&self, address: &str) -> bool {
        self.name() == address || self.status.addresses.iter().any(|it| it.address == address)
    }

    /// Sets or removes labels, in one write, and only if any of them differs.
    pub fn relabel(&self, labels: &[(&str, Option<&str>)]) -> Result<()> {
        let changes = labels.iter().filter(|&&(key, value)| self.label(key) != value);
        let changes: Fields = changes.map(|&(key, value)| (key.into(), value.into())).collect();
        if !changes.is_empty() {
            let patch = json!({"metadata": {"uid": self.metadata.uid, "labels": changes}});
            NODES.in_cluster().patch(self.name(), &patch)?;
        }
        Ok(())
    }

    /// What keeps Portworx's pod off it, if that can be told.
    pub fn barrier(&self, cluster: &StorageCluster) -> Option<String> {
        if self.label(ENABLED) == Some("false") {
            return Some(format!("its label {ENABLED}=false keeps the Portworx pod away"));
        }
        // The operator, like a DaemonSet, tolerates the taints that stand for a node's conditions.
        let bars = |taint: &&Taint| {
            taint.effect != "PreferNoSchedule"
                && !taint.key.starts_with("node.kubernetes.io/")
                && !cluster.tolerates(taint)
        };
        self.spec.taints.iter().find(bars).map(|Taint { key, effect, .. }| {
            format!(
                "its taint {key}:{effect} keeps the Portworx pod away; tolerate it in the \
                 StorageCluster's spec.placement.tolerations"
            )
        })
    }
}

#[derive(Deserialize)]
pub struct Pod {
    pub metadata: Metadata,
    pub spec: PodSpec,
    #[serde(default)]
    status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub node_name: String,
    pub containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Container {
    pub args: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodStatus {
    phase: String,
    conditions: Vec<Condition>,
}

impl Pod {
    pub fn has_started(&self) -> bool {
        !matches!(self.status.phase.as_str(), "" | "Pending")
    }

    pub fn is_serving(&self) -> bool {
        self.metadata.deletion_timestamp.is_none() && is_ready(&self.status.conditions)
    }
}

impl Portworx {
    /// The pods in Portworx's namespace that match a label selector, on one node or on all.
    pub fn pods(&self, selector: &str, node: Option<&str>) -> Result<Vec<Pod>> {
        let mut pods = PODS.in_namespace(self.namespace()).labels(selector);
        if let Some(node) = node {
            pods = pods.fields(format!("spec.nodeName={node}"));
        }
        Ok(pods.list().collect::<haulout_sdk::Result<_>>()?)
    }
}
