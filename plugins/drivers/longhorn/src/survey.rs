//! One reading of Longhorn, with each volume's replicas judged.

use std::collections::BTreeMap;

use haulout_sdk::backend::MemberState;
use haulout_sdk::driver::Failure;
use haulout_sdk::kubernetes::{PODS, Resource};
use haulout_sdk::text;
use serde::de::DeserializeOwned;

use crate::objects::{self, NODES, Node, Pod, REPLICAS, Replica, VOLUMES};
use crate::{Longhorn, Result};

pub const COMPONENT: &str = "longhorn.io/component";
pub const INSTANCE_MANAGER: &str = "instance-manager";

pub struct Survey {
    pub nodes: BTreeMap<String, Node>,
    pub volumes: Vec<Volume>,
    instance_managers: BTreeMap<String, MemberState>,
}

#[derive(Default)]
pub struct Volume {
    pub id: String,
    pub object: objects::Volume,
    /// Those that have a node.
    pub replicas: Vec<Judged>,
}

pub struct Judged {
    pub object: Replica,
    /// Whether it is complete, on a ready disk of a node that is online.
    pub is_healthy: bool,
}

impl Longhorn {
    pub(crate) fn survey(&self) -> Result<Survey> {
        let nodes: Vec<Node> = self.list(NODES)?;
        if nodes.is_empty() {
            return Err(Failure::unavailable(format!(
                "Longhorn has no nodes in namespace {}; name its namespace in the setting \
                 `namespace`",
                self.namespace
            )));
        }
        let mut survey = Survey {
            nodes: nodes.into_iter().map(|node| (node.name().into(), node)).collect(),
            volumes: Vec::new(),
            instance_managers: self.instance_managers()?,
        };
        let mut volumes = BTreeMap::<String, Volume>::new();
        for object in self.list::<objects::Volume>(VOLUMES)? {
            let volume = volumes.entry(object.metadata.name.clone()).or_default();
            volume.object = object;
        }
        for object in self.list::<Replica>(REPLICAS)? {
            if !object.spec.node.is_empty() {
                // A volume that was made since those were listed is known only by its replicas.
                let volume = volumes.entry(object.spec.volume_name.clone()).or_default();
                volume.replicas.push(Judged { is_healthy: survey.is_healthy(&object), object });
            }
        }
        survey.volumes = volumes.into_iter().map(|(id, it)| Volume { id, ..it }).collect();
        Ok(survey)
    }

    fn list<T: DeserializeOwned>(&self, resource: Resource) -> haulout_sdk::Result<Vec<T>> {
        resource.in_namespace(&self.namespace).list().collect()
    }

    /// A node has several after an upgrade, and one that is ready speaks for it.
    fn instance_managers(&self) -> Result<BTreeMap<String, MemberState>> {
        let selector = format!("{COMPONENT}={INSTANCE_MANAGER}");
        let mut states = BTreeMap::new();
        for pod in PODS.in_namespace(&self.namespace).labels(selector).list() {
            let Pod { metadata, spec, status } = pod?;
            let state = match metadata.deletion_timestamp {
                Some(_) => MemberState::Stopping,
                None if status.conditions.hold("Ready") => MemberState::Online,
                None => MemberState::Starting,
            };
            if states.get(&spec.node_name) != Some(&MemberState::Online) {
                states.insert(spec.node_name, state);
            }
        }
        Ok(states)
    }
}

impl Survey {
    /// Longhorn calls a drained node ready, though nothing there serves its replicas.
    pub fn state(&self, node: &Node) -> MemberState {
        match self.instance_managers.get(node.name()) {
            _ if !node.is_ready() => MemberState::Faulty,
            Some(&state) => state,
            None => MemberState::Offline,
        }
    }

    /// Whether Longhorn may choose it for a replica.
    pub fn receives(&self, node: &Node) -> bool {
        node.spec.allow_scheduling
            && node.is_schedulable()
            && node.spec.disks.values().any(|disk| disk.allow_scheduling)
            && self.state(node) == MemberState::Online
    }

    /// Whether a copy of it is being made, or is about to be.
    ///
    /// Longhorn takes a while to reuse a failed replica whose node is back. Counting that time
    /// leaves no moment at which the cluster seems to be at rest.
    pub fn is_rebuilding(&self, volume: &Volume) -> bool {
        let is_reusable = |replica: &Replica| {
            replica.has_failed()
                && self.nodes.get(&replica.spec.node).is_some_and(|node| self.receives(node))
        };
        let can_mend = volume.is_short() && volume.placement_failure().is_none();
        volume.object.status.state == "attached"
            && volume.objects().any(|it| it.is_unfinished() || (can_mend && is_reusable(it)))
    }

    /// Why there may be data that the replicas do not account for.
    pub fn doubt(&self) -> Option<String> {
        let sharded =
            self.volumes.iter().filter(|it| it.object.spec.data_layout.r#type == "sharded");
        let names = text::list(sharded.map(Volume::name));
        (!names.is_empty()).then(|| {
            format!(
                "the driver cannot tell where the shards of {names} are; use replicated volumes, \
                 or drain without this backend"
            )
        })
    }

    fn is_healthy(&self, replica: &Replica) -> bool {
        let serves = |node: &Node| {
            let mut disk = node.disks().filter(|disk| disk.uuid == replica.spec.disk);
            self.state(node) == MemberState::Online && disk.all(|it| it.conditions.hold("Ready"))
        };
        replica.is_complete() && self.nodes.get(&replica.spec.node).is_some_and(serves)
    }
}

impl Volume {
    /// Its claim if it has one, as Longhorn's own name is then a UUID.
    pub fn name(&self) -> String {
        let binding = &self.object.status.kubernetes_status;
        if binding.pvc_name.is_empty() || !binding.claim_gone_at.is_empty() {
            return self.id.clone();
        }
        format!("{}/{}", binding.namespace, binding.pvc_name)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Replica> {
        self.replicas.iter().map(|replica| &replica.object)
    }

    pub fn on(&self, node: &Node) -> impl Iterator<Item = &Judged> {
        self.replicas.iter().filter(move |replica| replica.object.spec.node == node.name())
    }

    pub fn is_on(&self, node: &Node) -> bool {
        self.on(node).next().is_some()
    }

    pub fn wanted(&self) -> usize {
        self.object.spec.number_of_replicas
    }

    pub fn healthy(&self) -> usize {
        self.replicas.iter().filter(|replica| replica.is_healthy).count()
    }

    pub fn is_short(&self) -> bool {
        self.healthy() < self.wanted()
    }

    pub fn pin(&self) -> Option<&'static str> {
        (self.object.spec.data_locality == "strict-local")
            .then_some("its data locality is strict-local; detach it and change that, or delete it")
    }

    /// Longhorn's words for why a replica that it needs has no place.
    pub fn placement_failure(&self) -> Option<&str> {
        self.object.status.conditions.objection("Scheduled")
    }
}
