//! Storage systems, in terms that belong to no vendor.
//!
//! The inventory and the calls mirror `wit/backend.wit` and `wit/driver.wit`.

mod budget;
mod call;
mod dealings;
mod inventory;
mod placement;
mod routes;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

pub use budget::{Budget, backend_of, budget_name};
pub use call::{
    Ability, Assessment, Call, Evacuation, Failure, FailureKind, Order, Progress, State, Subject,
    Wish,
};
pub(crate) use dealings::Exchange;
pub use dealings::{Dealings, Vetting};
use haulout_api::{
    config::StorageCluster,
    labels::{Labels, Selector},
};
pub use inventory::{Inventory, Member, MemberState, Pool, Replica, Volume, VolumeKind, Voter};
use jiff::Timestamp;
pub use placement::{Exodus, SNAPSHOTS_PRESENT, Stranded};
pub use routes::{Inquiry, Route, Routes};

use crate::{
    budgets::Fleet,
    cluster::{Node, Pod},
    plugin::Silence,
};

/// An entry under `backends`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Backend {
    /// Its name.
    pub name: String,
    /// The nodes that may belong to it.
    pub node_selector: Selector,
    /// Whether we may change it, as opposed to only reading and counting.
    pub manage: bool,
    /// How many nodes may be down at once, if the configuration says.
    pub tolerance: Option<u32>,
    /// The vendor's resource that it serves, if any.
    pub storage_cluster: Option<StorageCluster>,
    /// What its driver is like, or why that is not known.
    pub driver: Result<Profile, Silence>,
}

impl Backend {
    /// Whether a node may belong to it.
    pub fn covers(&self, node: &Node) -> bool {
        self.node_selector.matches(&node.labels)
    }

    /// Whether its storage must be stopped before a machine is switched off, by us or by its vendor.
    pub fn needs_stop(&self) -> bool {
        self.driver.as_ref().is_ok_and(|profile| profile.needs_stop)
    }

    /// How many of its nodes may be down at once.
    pub fn limit(&self, inventory: &Inventory, fleet: &Fleet) -> u32 {
        let watched = self.storage_cluster.as_ref().zip(fleet.worker_limits.as_ref());
        // What a backend can bear is not what its owner wants used, so a missing resource means 1.
        let wished = watched.and_then(|(cluster, limits)| {
            limits.get(cluster).copied().or(inventory.tolerance.map(|_| 1))
        });
        // A wish alone cannot raise it: the backend may only be failing to say its own.
        let known = [inventory.tolerance, self.tolerance].into_iter().flatten().min().unwrap_or(1);
        wished.map_or(known, |wished| wished.min(known))
    }
}

/// What a driver can do, and how its nodes must be treated.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Profile {
    /// The optional interfaces that it exports.
    pub abilities: BTreeSet<Ability>,
    /// Whether its storage must be stopped before a machine is switched off.
    pub needs_stop: bool,
    /// Whether that may happen while applications still run on the node.
    pub stops_under_applications: bool,
    /// Whether we must guard its pods with a PodDisruptionBudget.
    pub needs_disruption_budget: bool,
    /// Whether a volume can move only if it has a PersistentVolume.
    pub moves_only_known_volumes: bool,
    /// How long it must say that it is not rebalancing before that is believed.
    pub rebalancing_lag: Duration,
    /// Whether its storage can start on a cordoned node.
    pub starts_under_cordon: bool,
    /// Its own pods: those in one of these namespaces that have all the labels given with it.
    pub pods: Vec<(String, Labels)>,
}

impl Profile {
    /// Whether a pod is the driver's own.
    pub fn owns(&self, pod: &Pod) -> bool {
        self.pods.iter().any(|(namespace, labels)| {
            *namespace == pod.namespace
                && labels.iter().all(|(key, value)| pod.labels.get(key) == Some(value))
        })
    }
}

/// One reading of a backend.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reading {
    /// The backend's name.
    pub backend: String,
    /// What was read.
    pub outcome: Result<Arc<Inventory>, Failure>,
    /// Nothing in it is older than this.
    pub began_at: Timestamp,
    /// When it ended.
    pub finished_at: Timestamp,
}

impl Reading {
    /// Its inventory, unless it failed or may have left volumes out.
    pub fn trusted(&self) -> Result<&Inventory, Failure> {
        self.outcome.as_ref().map_err(Failure::clone)?.trusted()
    }
}

impl Inventory {
    /// Itself, unless it may have left volumes out.
    pub fn trusted(&self) -> Result<&Self, Failure> {
        self.doubt.as_ref().map_or(Ok(self), |doubt| {
            let message = format!("it may have volumes that it does not list: {doubt}");
            Err(Failure { kind: FailureKind::Denied, message })
        })
    }
}

/// A reading, with what the driver then said of a conversion.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Look {
    /// The reading. Its times span both.
    pub reading: Reading,
    /// What the driver said.
    pub assessment: Result<Assessment, Failure>,
}

impl Look {
    /// Both, if both can be relied on.
    pub fn trusted(&self) -> Result<(&Inventory, &Assessment), Failure> {
        Ok((self.reading.trusted()?, self.assessment.as_ref().map_err(Failure::clone)?))
    }
}
