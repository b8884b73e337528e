//! The NodeMaintenance workflow.
//!
//! ```text
//! Pending ──► Draining ◄──► Drained        any phase ──deleted──► Restoring
//!    ▲           │ deadline                any phase ──node gone─► Failed
//!    └─edited─ Failed                      once held ──uncordon──► Overridden
//! ```

mod report;
mod step;
#[cfg(test)]
mod tests;
pub mod vetting;

use std::sync::Arc;

use haulout_api::{
    config::Config,
    drain::DrainSettings,
    maintenance::{Milestone, NodeMaintenance, NodeMaintenanceSpec, NodeMaintenanceStatus, Phase},
};
pub use report::{Notice, must_store, notices};
pub use step::step;

use crate::{
    Plan, Reading, Unreadable,
    budgets::{self, Arrival, Fleet},
    cluster::{Node, Tenancy, Uid},
    drain::{Evictions, Rulings, Scene},
    holds::Owner,
    preflight::Checks,
    slots::Ledger,
};

/// The `kind` under which this workflow owns holds and slots.
pub const KIND: &str = "NodeMaintenance";

/// A NodeMaintenance, as the workflow sees it.
#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    /// Its identity.
    pub owner: Owner,
    /// The node that it names.
    pub node_name: String,
    /// Why.
    pub reason: String,
    /// Its own drain rules.
    pub drain: DrainSettings,
    /// The generation of its spec.
    pub generation: i64,
    /// Its place in the queue.
    pub arrival: Arrival,
    /// Whether it has our finalizer.
    pub is_protected: bool,
    /// Whether it has been deleted.
    pub is_withdrawn: bool,
    /// Its stored status.
    pub status: Option<NodeMaintenanceStatus>,
}

/// What a request means to the others that want slots.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    /// It may take a slot for the named node at any moment.
    Waiting(Arrival, String),
    /// It holds the node with this UID.
    Holding(Uid),
    /// It is blocked by something else, or has ended.
    Aside,
}

impl Request {
    /// Reads a resource.
    pub fn of(resource: &NodeMaintenance) -> Self {
        let (meta, spec) = (&resource.metadata, &resource.spec);
        let stored_sequence = resource.status.as_ref().and_then(|status| status.arrival);
        let version = || meta.resource_version.as_ref()?.parse().ok();
        let finalizers = meta.finalizers.as_deref().unwrap_or_default();
        Self {
            owner: Owner {
                kind: KIND.into(),
                name: meta.name.clone().unwrap_or_default(),
                uid: meta.uid.clone().unwrap_or_default(),
            },
            node_name: spec.node_name.clone(),
            reason: spec.reason.clone(),
            drain: spec.drain.clone(),
            generation: meta.generation.unwrap_or_default(),
            arrival: Arrival {
                created_at: meta.creation_timestamp.as_ref().map_or(jiff::Timestamp::MAX, |t| t.0),
                sequence: stored_sequence.or_else(version).unwrap_or_default(),
            },
            is_protected: finalizers.iter().any(|name| name == haulout_api::names::FINALIZER),
            is_withdrawn: meta.deletion_timestamp.is_some(),
            status: resource.status.clone(),
        }
    }

    /// Stands in for a resource that is gone but may have left a hold or a claim behind, as when
    /// someone removed its finalizer.
    pub fn vanished(owner: Owner, node_name: String) -> Self {
        Self {
            owner,
            node_name,
            is_withdrawn: true,
            ..Self::of(&NodeMaintenance::new("", NodeMaintenanceSpec::default()))
        }
    }

    /// What it means to the others that want slots.
    pub fn standing(&self) -> Standing {
        let waiting = Standing::Waiting(self.arrival, self.node_name.clone());
        let Some(status) = &self.status else {
            return if self.is_withdrawn { Standing::Aside } else { waiting };
        };
        let wants_only_a_slot = status.blockers.iter().all(|b| b.kind == budgets::BLOCKER_KIND);
        match &status.node_uid {
            Some(uid) if status.has_reached(Milestone::Cordoned) => Standing::Holding(uid.clone()),
            _ if status.phase == Phase::Pending && wants_only_a_slot && !self.is_withdrawn => {
                waiting
            }
            _ => Standing::Aside,
        }
    }
}

/// Everything that a step may look at.
#[derive(Debug, Clone, Copy)]
pub struct Observed<'a> {
    /// How much of this came straight from the API server.
    pub reading: Reading,
    /// The Node that has the request's name for it, whether or not it is the one that was meant.
    pub node: Option<&'a Arc<Node>>,
    /// What is on that node.
    pub tenancy: &'a Tenancy,
    /// The slots.
    pub ledger: Result<&'a Ledger, &'a Unreadable>,
    /// The other nodes and requests.
    pub fleet: &'a Fleet,
    /// The configuration in force.
    pub config: &'a Config,
    /// The revision of the set of plugins.
    pub plugins: u64,
    /// What has come of this request's earlier effects.
    pub memory: &'a Memory,
}

impl<'a> Observed<'a> {
    /// What a drain of `node` works from.
    pub fn scene(
        &self,
        node: &'a Arc<Node>,
        settings: &'a DrainSettings,
        reason: &'a str,
    ) -> Scene<'a> {
        let Self { tenancy, plugins, ledger, .. } = *self;
        Scene { node, tenancy, settings, ledger: ledger.ok(), reason, plugins }
    }
}

/// What a controller remembers between steps. Losing it costs a few repeated calls and no more.
#[derive(Debug, Default)]
pub struct Memory {
    /// The preflight checks' answers.
    pub checks: Checks,
    /// The annotation policies' answers.
    pub rulings: Rulings,
    /// The removals that have been tried.
    pub evictions: Evictions,
    /// When the API server itself last showed us the node.
    pub confirmed_at: Option<jiff::Timestamp>,
    /// The call that has been failing, if one has.
    pub setback: Option<Setback>,
}

/// A call to the API server that failed, and why.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Setback {
    /// An [`Effect::Read`](crate::Effect::Read).
    Read(Reading, String),
    /// A write to the node, the ledger or the finalizer.
    Write(String),
}

/// The outcome of a step.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    /// The next status, or `None` to leave it as it is. See [`must_store`].
    pub status: Option<NodeMaintenanceStatus>,
    /// What to do once it is stored.
    pub plan: Plan,
}
