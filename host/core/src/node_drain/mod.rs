//! The NodeDrain workflow: empty a storage node, wipe it, and bring it back with a new store.
//!
//! It runs its [`Stage`]s in order, each until a reading shows it done. Up to and including the stop,
//! a deletion, a cancellation or someone's uncordon rolls it back. After that the only way is forward.
//!
//! | Module | Stages |
//! |---|---|
//! | `binding`, `admission` | finding the sources, preflight and slots |
//! | `losses` | what is done when a Node, or the stored state, is gone |
//! | `holding` | the cordon and the uncordon |
//! | `emptying` | attachments, replication and evacuation |
//! | `rebuilding` | stop, removal and wipe, each behind a fresh reading |
//! | `returning` | from new storage to completion |
//! | `undoing` | the rollback |

mod admission;
mod binding;
mod emptying;
mod holding;
mod losses;
mod pursuit;
mod rebuilding;
mod report;
mod returning;
mod step;
#[cfg(test)]
mod tests;
mod undoing;

use haulout_api::node_drain::{self as api, NodeDrain, NodeDrainSpec, NodeDrainStatus, Stage};
pub use report::{must_store, notices};
pub use step::step;

use crate::{
    budgets::Waiter,
    work::{Filing, Standing},
};

/// The `kind` under which this workflow owns holds and slots.
pub const KIND: &str = "NodeDrain";

/// A NodeDrain, as the workflow sees it.
#[derive(Debug, Clone, PartialEq)]
pub struct Request<'a> {
    /// Its metadata.
    pub filing: Filing,
    /// Its spec.
    pub spec: &'a NodeDrainSpec,
    /// Its stored status.
    pub status: Option<&'a NodeDrainStatus>,
    /// Whether its evacuation is to start no further move.
    pub is_paused: bool,
    /// The job that is to be cancelled.
    pub cancels: Option<&'a str>,
    /// Whether the user has agreed to lose snapshots.
    pub deletes_snapshots: bool,
    /// Whether deletion is to let its nodes go as they are.
    pub is_abandoned: bool,
}

impl<'a> Request<'a> {
    /// Reads a resource.
    pub fn of(resource: &'a NodeDrain) -> Self {
        let annotations = resource.metadata.annotations.as_ref();
        let annotation = |key: &str| Some(annotations?.get(key)?.trim());
        let is_set = |key| annotation(key).is_some_and(|it| it.eq_ignore_ascii_case("true"));
        let status = resource.status.as_ref();
        let sequence = status.and_then(|it| Some(it.extension.checkpoint.as_ref()?.arrival));
        Self {
            filing: Filing::of(KIND, &resource.metadata, sequence),
            spec: &resource.spec,
            status,
            is_paused: is_set(api::PAUSE_ANNOTATION),
            cancels: annotation(api::CANCEL_ANNOTATION).filter(|job| !job.is_empty()),
            deletes_snapshots: is_set(api::DELETE_SNAPSHOTS_ANNOTATION),
            is_abandoned: is_set(api::ABANDON_ANNOTATION),
        }
    }

    /// The names of its nodes, once they have been found.
    pub fn nodes(&self) -> Vec<String> {
        let sources = self.status.iter().flat_map(|status| &status.extension.sources);
        let mut nodes: Vec<String> = sources.map(|source| source.node.clone()).collect();
        nodes.sort();
        nodes.dedup();
        nodes
    }

    /// Whether it has yet to pass preflight, and may still do so.
    pub fn is_pending(&self) -> bool {
        let has_moved_on = |status: &NodeDrainStatus| {
            status.phase.is_terminal() || status.has_passed(Stage::PreflightPassed)
        };
        !self.filing.is_withdrawn && !self.status.is_some_and(has_moved_on)
    }

    /// What it means to the others that want slots.
    pub fn standing(&self) -> Standing {
        match self.status {
            Some(status) if is_engaged(status) => {
                let sources = status.extension.sources.iter();
                Standing::Holding(sources.map(|source| source.node_uid.clone()).collect())
            }
            Some(status) if self.is_pending() => Waiter::unless_blocked(
                self.filing.arrival,
                self.nodes(),
                &status.extension.blockers,
            )
            .map_or(Standing::Aside, Standing::Waiting),
            _ => Standing::Aside,
        }
    }
}

/// Whether a drain has been admitted, and has neither completed nor been rolled back.
pub fn is_engaged(status: &NodeDrainStatus) -> bool {
    status.has_passed(Stage::PreflightPassed)
        && !status.has_passed(Stage::DrainCompleted)
        && !status.is_rolled_back()
}
