//! Each kind of request, and the production functions that serve it.

use haulout_api::{
    maintenance::{NodeMaintenance, Phase},
    maintenance_request::MaintenanceRequest,
    migration::StorageMigration,
    node_drain::NodeDrain,
    quarantine_drain::QuarantineDrain,
    storage_nodes::{
        StorageNode, StorageNodeOps, StorageNodeSet, StorageNodeSetSpec, StorageNodeSpec,
        StorageNodeStatus, ops,
    },
    validation::{self as validation_api, ValidationRequest},
    worker_drain::{self as worker_api, WorkerDrain},
};
use haulout_core::{
    maintenance, maintenance_request, migration, node_drain, node_ops,
    quarantine::drain as quarantine_drain,
    validation,
    work::{Address, Notice, Objects, Observed, Standing, Step},
    worker_drain,
};
use jiff::Timestamp;

use crate::{
    audit::Audited,
    topics::Topics,
    world::{BACKEND, NAMESPACE, Resource, Tables},
};

/// The other requests, and how the operator was started.
#[derive(Clone, Copy)]
pub struct Peers<'a> {
    pub cache: &'a Tables,
    /// Where the NodeDrains come from: a direct reading of the fleet, or else the cache.
    pub listed: &'a Tables,
    pub publishes: bool,
}

/// The trait of this name in `host/operator`.
pub trait Work: Audited {
    /// What else may let a pending request go on.
    const AWAITS: Topics = Topics::NONE;

    fn nodes(&self) -> Vec<String>;
    fn step(&self, seen: Observed, peers: Peers, now: Timestamp) -> Step<Self::Status>;
    fn must_store(stored: Option<&Self::Status>, next: &Self::Status) -> bool;
    fn notices(before: &Self::Status, after: &Self::Status) -> Vec<Notice>;

    fn standing(&self) -> Standing {
        Standing::Aside
    }
    fn is_pending(&self) -> bool {
        false
    }
    fn followers(&self) -> Topics {
        Topics::NONE
    }
    fn moves_data(&self) -> bool {
        false
    }
    fn wanted_objects(&self, _read: &Objects) -> Vec<Address> {
        Vec::new()
    }
    fn tests_nodes(&self) -> bool {
        false
    }
}

macro_rules! reports_by {
    ($module:ident) => {
        fn must_store(stored: Option<&Self::Status>, next: &Self::Status) -> bool {
            $module::must_store(stored, next)
        }
        fn notices(before: &Self::Status, after: &Self::Status) -> Vec<Notice> {
            $module::notices(before.into(), after)
        }
    };
}

impl Work for NodeMaintenance {
    reports_by!(maintenance);

    fn nodes(&self) -> Vec<String> {
        vec![self.spec.node_name.clone()]
    }
    fn step(&self, seen: Observed, _: Peers, now: Timestamp) -> Step<Self::Status> {
        maintenance::step(&maintenance::Request::of(self), seen, now)
    }
    fn standing(&self) -> Standing {
        maintenance::Request::of(self).standing()
    }
    fn is_pending(&self) -> bool {
        self.status().is_none_or(|status| status.phase == Phase::Pending)
    }
    fn moves_data(&self) -> bool {
        self.spec.evacuate
    }
    fn wanted_objects(&self, _: &Objects) -> Vec<Address> {
        Vec::from_iter(self.status().and_then(validation::awaited))
    }
}

impl Work for MaintenanceRequest {
    reports_by!(maintenance_request);

    fn nodes(&self) -> Vec<String> {
        Vec::from_iter(self.node_name().map(Into::into))
    }
    fn step(&self, seen: Observed, peers: Peers, now: Timestamp) -> Step<Self::Status> {
        let setup = maintenance_request::Setup {
            namespace: NAMESPACE,
            is_external: peers.publishes,
            is_enabled: true,
        };
        maintenance_request::step(self, setup, seen, now)
    }
    fn standing(&self) -> Standing {
        maintenance_request::standing(self)
    }
    fn is_pending(&self) -> bool {
        self.drain().is_some_and(|status| status.phase == Phase::Pending)
    }
    fn wanted_objects(&self, read: &Objects) -> Vec<Address> {
        maintenance_request::wanted_objects(self, NAMESPACE, read)
    }
}

impl Work for QuarantineDrain {
    reports_by!(quarantine_drain);

    fn nodes(&self) -> Vec<String> {
        vec![self.spec.node_name.clone()]
    }
    fn step(&self, seen: Observed, _: Peers, now: Timestamp) -> Step<Self::Status> {
        quarantine_drain::step(self, seen, now)
    }
    fn standing(&self) -> Standing {
        quarantine_drain::standing(self)
    }
    fn is_pending(&self) -> bool {
        self.drain().is_none_or(|status| status.phase == Phase::Pending)
    }
    fn followers(&self) -> Topics {
        Topics::health(&self.spec.node_name)
    }
    fn wanted_objects(&self, _: &Objects) -> Vec<Address> {
        Vec::from_iter(self.drain().and_then(validation::awaited))
    }
}

impl Work for ValidationRequest {
    reports_by!(validation);

    fn nodes(&self) -> Vec<String> {
        let is_record = self.phase() == validation_api::Phase::Succeeded && !self.has_finalizer();
        self.node_names().filter(|_| !is_record).cloned().collect()
    }
    fn step(&self, seen: Observed, peers: Peers, now: Timestamp) -> Step<Self::Status> {
        let peers: Vec<&Self> = peers.cache.all::<Self>().map(|it| &**it).collect();
        validation::step(self, &peers, NAMESPACE, seen, now)
    }
    fn followers(&self) -> Topics {
        self.node_names().map(|name| Topics::node(name) | Topics::health(name)).collect()
    }
    fn wanted_objects(&self, _: &Objects) -> Vec<Address> {
        validation::wanted_objects(self)
    }
    fn tests_nodes(&self) -> bool {
        !self.phase().is_final()
    }
}

impl Work for NodeDrain {
    reports_by!(node_drain);

    fn nodes(&self) -> Vec<String> {
        node_drain::Request::of(self).nodes()
    }
    fn step(&self, seen: Observed, peers: Peers, now: Timestamp) -> Step<Self::Status> {
        let others: Vec<_> =
            peers.listed.all::<Self>().map(|it| node_drain::Request::of(it)).collect();
        node_drain::step(&node_drain::Request::of(self), &others, seen, now)
    }
    fn standing(&self) -> Standing {
        node_drain::Request::of(self).standing()
    }
    fn is_pending(&self) -> bool {
        node_drain::Request::of(self).is_pending()
    }
}

impl Work for StorageMigration {
    reports_by!(migration);

    fn nodes(&self) -> Vec<String> {
        Vec::new()
    }
    fn step(&self, seen: Observed, peers: Peers, now: Timestamp) -> Step<Self::Status> {
        let others: Vec<_> =
            peers.cache.all::<Self>().map(|it| migration::Request::of(it)).collect();
        let drains: Vec<_> = peers.listed.all::<NodeDrain>().map(|it| &**it).collect();
        migration::step(&migration::Request::of(self), &others, &drains, seen, now)
    }
}

impl Work for WorkerDrain {
    reports_by!(worker_drain);

    fn nodes(&self) -> Vec<String> {
        vec![self.name().into()]
    }
    fn step(&self, seen: Observed, _: Peers, now: Timestamp) -> Step<Self::Status> {
        worker_drain::step(self, seen, now)
    }
    fn standing(&self) -> Standing {
        worker_drain::standing(self)
    }
    fn is_pending(&self) -> bool {
        worker_drain::phase(self) == worker_api::Phase::Detected
    }
    fn followers(&self) -> Topics {
        Topics::node(self.name()) | Topics::MIRROR
    }
}

impl Work for StorageNodeOps {
    const AWAITS: Topics = Topics::MIRROR;
    reports_by!(node_ops);

    fn nodes(&self) -> Vec<String> {
        Vec::from_iter(node_ops::node_name(self).map(Into::into))
    }
    fn step(&self, seen: Observed, _: Peers, now: Timestamp) -> Step<Self::Status> {
        node_ops::step(self, &estate(&self.spec.storage_node_ref), seen, now)
    }
    fn standing(&self) -> Standing {
        node_ops::standing(self)
    }
    fn is_pending(&self) -> bool {
        node_ops::phase(self) == ops::Phase::Pending
    }
    fn followers(&self) -> Topics {
        Topics::MIRROR
    }
    fn moves_data(&self) -> bool {
        self.spec.action == ops::Action::Remove
    }
}

/// The mirror is not run. Each member has a StorageNode of its own name.
fn estate(member: &str) -> node_ops::Estate {
    let spec = StorageNodeSpec { storage_node_set_ref: BACKEND.into(), worker_node: String::new() };
    let status = Some(StorageNodeStatus { uuid: member.into(), ..StorageNodeStatus::default() });
    let set = StorageNodeSetSpec { cluster_name: BACKEND.into(), worker_nodes: Vec::new() };
    node_ops::Estate {
        sets: vec![StorageNodeSet::new(BACKEND, set).into()],
        nodes: vec![StorageNode { status, ..StorageNode::new(member, spec) }.into()],
    }
}
