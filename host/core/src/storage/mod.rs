//! Storage systems, in terms that belong to no vendor.
//!
//! The inventory and the calls mirror `wit/backend.wit` and `wit/driver.wit`.

mod budget;
mod call;
mod dealings;
mod inventory;
mod placement;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, sync::Arc};

pub use budget::{Budget, backend_of, budget_name};
pub use call::{
    Ability, Assessment, Call, Evacuation, Failure, FailureKind, Order, Progress, State, Subject,
    Wish,
};
pub use dealings::Dealings;
pub(crate) use dealings::Exchange;
use haulout_api::labels::{Labels, Selector};
pub use inventory::{Inventory, Member, MemberState, Pool, Replica, Volume, VolumeKind, Voter};
use jiff::Timestamp;
pub use placement::{Exodus, SNAPSHOTS_PRESENT, Stranded};

use crate::{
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
    /// What its driver is like, or why that is not known.
    pub driver: Result<Profile, Silence>,
}

impl Backend {
    /// Whether a node may belong to it.
    pub fn covers(&self, node: &Node) -> bool {
        self.node_selector.matches(&node.labels)
    }
}

/// What a driver can do, and how its nodes must be treated.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Profile {
    /// The optional interfaces that it exports.
    pub abilities: BTreeSet<Ability>,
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
        let inventory = self.outcome.as_ref().map_err(Failure::clone)?;
        inventory.doubt.as_ref().map_or(Ok(inventory), |doubt| {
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
