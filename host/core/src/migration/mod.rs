//! The StorageMigration workflow: convert a backend by giving its nodes NodeDrains, in turn.
//!
//! It holds no node and destroys nothing itself, so it needs no finalizer: its NodeDrains go with it,
//! and each of them rolls back or finishes.
//!
//! | Module | Decides |
//! |---|---|
//! | `survey`, `checks` | which nodes must go, in what order, to which targets, and whether they may |
//! | `step` | what runs now, and what ends or restarts it |
//! | `choosing` | what begins next |
//! | `drains` | which NodeDrains must exist, and what their ends mean |
//! | `rollout` | when the driver may change the backend as a whole |

mod checks;
mod choosing;
mod drains;
mod report;
mod rollout;
mod step;
mod survey;
#[cfg(test)]
mod tests;

pub use drains::Amendment;
use haulout_api::{
    migration::{StorageMigration, StorageMigrationSpec, StorageMigrationStatus},
    node_drain::NodeDrain,
};
pub use report::{must_store, notices, progress};
pub use step::step;
pub use survey::{Departure, Survey, Terms, find_backend};

use crate::{holds::Owner, node_drain, work::Filing};

/// The `kind` under which this workflow owns a slot.
pub const KIND: &str = "StorageMigration";

/// A StorageMigration, as the workflow sees it.
#[derive(Debug, Clone, PartialEq)]
pub struct Request<'a> {
    /// Its metadata.
    pub filing: Filing,
    /// The generation of its spec.
    pub generation: i64,
    /// Its spec.
    pub spec: &'a StorageMigrationSpec,
    /// Its stored status.
    pub status: Option<&'a StorageMigrationStatus>,
}

impl<'a> Request<'a> {
    /// Reads a resource.
    pub fn of(resource: &'a StorageMigration) -> Self {
        let status = resource.status.as_ref();
        Self {
            filing: Filing::of(KIND, &resource.metadata, status.map(|it| it.checkpoint.arrival)),
            generation: resource.metadata.generation.unwrap_or_default(),
            spec: &resource.spec,
            status,
        }
    }

    /// Whether this migration must end before another of `backend` may start.
    fn precedes(&self, other: &Filing, backend: &str) -> bool {
        let is_earlier = self.filing.arrival < other.arrival;
        self.filing.owner != other.owner
            && !self.filing.is_withdrawn
            && self.status.map_or(is_earlier, |status| {
                // One that has yet to find its backend may mean this one.
                (status.backend == backend
                    || status.backend.is_empty() && status.preflight.is_none())
                    && !status.phase.is_final()
                    && (is_earlier || status.started_at.is_some())
            })
    }
}

/// Those of `others` and `drains` that must end before a migration of `backend` goes on.
pub fn rivals<'a>(
    backend: &str,
    migration: &Filing,
    others: &[Request],
    drains: impl IntoIterator<Item = &'a NodeDrain>,
) -> Vec<Owner> {
    let earlier = others.iter().filter(|other| other.precedes(migration, backend));
    let is_busy = |status| node_drain::is_engaged(status) && status.extension.backend == backend;
    let busy = drains.into_iter().filter(|drain| drain.status.as_ref().is_some_and(is_busy));
    let mut rivals: Vec<Owner> = earlier.map(|other| other.filing.owner.clone()).collect();
    rivals.extend(busy.map(|drain| Owner::of(node_drain::KIND, &drain.metadata)));
    rivals.sort_by_cached_key(Owner::to_string);
    rivals
}

/// The name under which a migration has a slot while the driver changes a backend as a whole.
pub fn rollout_slot(backend: &str) -> String {
    format!("rollout-of-{backend}")
}
