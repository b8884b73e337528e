//! All the nodes and the work that competes for them, at a cost that follows what has changed.

use std::{
    sync::{Arc, Weak},
    time::Instant,
};

use haulout_api::{
    external_drain::ExternalDrain, maintenance_request::MaintenanceRequest, node_drain::NodeDrain,
    quarantine_drain::QuarantineDrain, storage_nodes::StorageNodeOps, worker_drain::WorkerDrain,
};
use haulout_core::{
    budgets::{Fleet, Roster},
    cluster::Node,
};
use kube::{Api, api::ListParams};

use super::{Caches, Filed, Topic, direct::visit, worker_limits};
use crate::api::ApiError;

/// The latest list of every node, for as long as any work looks at it.
pub(super) struct Listing {
    began_at: Instant,
    nodes: Weak<Roster>,
}

type All<R> = Vec<Arc<Filed<R>>>;

/// The other kinds that compete for slots with NodeMaintenances and NodeDrains.
pub(super) struct Contenders {
    pub workers: All<WorkerDrain>,
    pub operations: All<StorageNodeOps>,
    pub faulty: All<QuarantineDrain>,
    pub planned: All<MaintenanceRequest>,
    pub external: All<ExternalDrain>,
}

impl Contenders {
    pub fn fleet(
        &self,
        nodes: Arc<Roster>,
        requests: &[Arc<Filed>],
        drains: &[Arc<Filed<NodeDrain>>],
    ) -> Fleet {
        let Self { workers, operations, faulty, planned, external } = self;
        let standings = (Filed::standings(requests).chain(Filed::standings(drains)))
            .chain(Filed::standings(faulty).chain(Filed::standings(planned)))
            .chain(Filed::standings(workers).chain(Filed::standings(external)))
            .chain(Filed::standings(operations));
        Fleet::of(nodes, standings)
    }
}

impl Caches {
    pub fn fleet(&self) -> Arc<Fleet> {
        self.fleet.with(|built, changes| {
            if changes.is_empty() {
                return built.clone();
            }
            let fleet = Arc::make_mut(built);
            match Topic::nodes_in(&changes) {
                None => fleet.nodes = Arc::new(roster(self.nodes.all())),
                Some(names) => names.for_each(|name| {
                    let nodes = Arc::make_mut(&mut fleet.nodes);
                    match self.nodes.get("", name) {
                        Some(node) => nodes.insert(name.clone(), node.value),
                        None => nodes.remove(name),
                    };
                }),
            }
            if changes.contains(&Topic::Fleet) {
                let (requests, drains) = (self.requests.all(), self.drains.all());
                *fleet = self.fleet_of(fleet.nodes.clone(), &requests, &drains);
            }
            built.clone()
        })
    }

    /// The fleet of these nodes and requests, and of the other work as it is cached.
    pub fn fleet_of(
        &self,
        nodes: Arc<Roster>,
        requests: &[Arc<Filed>],
        drains: &[Arc<Filed<NodeDrain>>],
    ) -> Fleet {
        let others = Contenders {
            workers: self.worker_drains.all(),
            operations: self.operations.all(),
            faulty: self.quarantine_drains.all(),
            planned: self.maintenance_requests.all(),
            external: self.external_drains.all(),
        };
        let worker_limits = self.mirrors().then(|| worker_limits(&self.clusters.all()));
        Fleet { worker_limits, ..others.fleet(nodes, requests, drains) }
    }

    /// Every node, as the API server has it now. Callers who wait together share one list.
    pub async fn listed_nodes(&self) -> Result<Arc<Roster>, ApiError> {
        let asked_at = Instant::now();
        let mut latest = self.listing.lock().await;
        let recent = latest.as_ref().filter(|listing| listing.began_at > asked_at);
        if let Some(nodes) = recent.and_then(|listing| listing.nodes.upgrade()) {
            return Ok(nodes);
        }
        let (began_at, mut nodes) = (Instant::now(), Vec::new());
        let all = Api::all(self.direct.client.clone());
        visit::<Node>(all, ListParams::default(), |raw| nodes.push(self.nodes.share(raw))).await?;
        let nodes = Arc::new(roster(nodes));
        *latest = Some(Listing { began_at, nodes: Arc::downgrade(&nodes) });
        Ok(nodes)
    }
}

pub(super) fn roster(nodes: Vec<Arc<Node>>) -> Roster {
    nodes.into_iter().map(|node| (node.name.clone(), node)).collect()
}
