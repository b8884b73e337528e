//! Holds a node that etcd or the control plane needs for a majority.

mod quorum;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use haulout_sdk::kubernetes::{Condition, Metadata, NODES, PODS, is_ready};
use haulout_sdk::{Answer, Need, Plugin, Preflight, Request, Result, target};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::quorum::{Loss, Quorum};

const CONTROL_PLANE_ROLES: [&str; 3] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/controlplane",
    "node-role.kubernetes.io/master",
];
const ETCD_ROLE: &str = "node-role.kubernetes.io/etcd";
const ETCD_NAMESPACE: &str = "kube-system";

#[derive(Deserialize, JsonSchema)]
struct ControlPlane {}

haulout_sdk::export_preflight!(ControlPlane);

impl Plugin for ControlPlane {
    fn needs() -> Vec<Need> {
        vec![Need::get(NODES), Need::list(NODES), Need::list(PODS)]
    }
}

impl Preflight for ControlPlane {
    fn check(&self, Request { node, .. }: &Request) -> Result<Answer> {
        let runs_etcd = || {
            target::pods().iter().any(|target::Resident { pod, .. }| {
                pod.namespace == ETCD_NAMESPACE && pod.label("component") == Some("etcd")
            })
        };
        if !roles().any(|role| node.label(role).is_some()) && !runs_etcd() {
            return Ok(Answer::pass());
        }
        let cluster = Cluster::read()?;
        Ok(Answer::all([
            cluster.control_plane().without(&node.name).named("control-plane"),
            cluster.etcd().without(&node.name).named("etcd"),
        ]))
    }
}

fn roles() -> impl Iterator<Item = &'static str> {
    CONTROL_PLANE_ROLES.into_iter().chain([ETCD_ROLE])
}

/// The fields that matter here, of a Node or of a Pod.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: String,
    unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

struct Cluster {
    /// The nodes that have a role or an etcd pod.
    nodes: BTreeMap<String, Object>,
    /// For each node with etcd pods, whether they are all ready.
    etcd_ready: BTreeMap<String, bool>,
    departing: Vec<String>,
}

impl Cluster {
    fn read() -> Result<Self> {
        let mut nodes = BTreeMap::new();
        // A label selector has no "or".
        for node in roles().flat_map(|role| NODES.in_cluster().labels(role).list::<Object>()) {
            let node = node?;
            nodes.insert(node.metadata.name.clone(), node);
        }
        let mut etcd_ready = BTreeMap::new();
        let pods = PODS.in_namespace(ETCD_NAMESPACE).labels("component=etcd");
        for pod in pods.fields("spec.nodeName!=").list() {
            let Object { spec, status, .. } = pod?;
            *etcd_ready.entry(spec.node_name).or_insert(true) &= is_ready(&status.conditions);
        }
        for name in etcd_ready.keys() {
            if !nodes.contains_key(name)
                && let Some(node) = NODES.in_cluster().get(name)?
            {
                nodes.insert(name.clone(), node);
            }
        }
        Ok(Self { nodes, etcd_ready, departing: target::departing_nodes() })
    }

    fn control_plane(&self) -> Quorum<'_> {
        let members = self.with_role(&CONTROL_PLANE_ROLES).map(|name| (name, self.loss(name)));
        Quorum { name: "the control plane", members: members.collect() }
    }

    fn etcd(&self) -> Quorum<'_> {
        let mut names: Vec<_> = self.with_role(&[ETCD_ROLE]).collect();
        // Where etcd is stacked on the control plane, a member whose pod has vanished still counts
        // towards the majority. Leaving it out would make the cluster look smaller and healthier.
        let is_stacked = names.is_empty()
            && self.with_role(&CONTROL_PLANE_ROLES).any(|name| self.etcd_ready.contains_key(name));
        if is_stacked {
            names.extend(self.with_role(&CONTROL_PLANE_ROLES));
        }
        names.extend(self.etcd_ready.keys().map(String::as_str));

        let members = names.into_iter().map(|name| {
            let pod_loss = match self.etcd_ready.get(name) {
                Some(true) => None,
                Some(false) => Some(Loss::EtcdNotReady),
                None => (!self.etcd_ready.is_empty()).then_some(Loss::EtcdMissing),
            };
            (name, self.loss(name).max(pod_loss))
        });
        Quorum { name: "etcd", members: members.collect() }
    }

    fn with_role<'a>(&'a self, roles: &[&str]) -> impl Iterator<Item = &'a str> {
        let has_role = |node: &Object| roles.iter().any(|&r| node.metadata.labels.contains_key(r));
        self.nodes.iter().filter(move |(_, node)| has_role(node)).map(|(name, _)| name.as_str())
    }

    fn loss(&self, name: &str) -> Option<Loss> {
        match self.nodes.get(name) {
            None => Some(Loss::Gone),
            Some(node) if !is_ready(&node.status.conditions) => Some(Loss::NotReady),
            Some(_) if self.departing.iter().any(|other| other == name) => Some(Loss::Departing),
            Some(node) => node.spec.unschedulable.then_some(Loss::Cordoned),
        }
    }
}
