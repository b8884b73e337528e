//! The StorageNodeOps workflow. Each action is a short list of stages, and so is its rollback.
//!
//! | Action | Stages | Rollback |
//! |---|---|---|
//! | `remove` | Closing, Moving, Verifying, Removing, Settling | Cancelling, Opening |
//! | `shutdown` | Stopping | Starting |
//! | `restart` | Stopping if forced, Starting, Settling | Starting |
//! | `suspend` | Closing | Opening |
//! | `resume` | Opening | |
//!
//! An operation places no hold: it cordons nothing, and so stops nothing but what it names.

mod admission;
mod binding;
mod removal;
mod report;
mod stages;
mod step;

pub use binding::Estate;
use haulout_api::storage_nodes::{
    StorageNodeOps,
    ops::{Action, Checkpoint, Phase, Stage},
};
pub use report::{must_store, notices};
pub use step::step;

use crate::{
    budgets::Waiter,
    work::{Filing, Standing},
};

/// The `kind` under which this workflow claims slots.
pub const KIND: &str = "StorageNodeOps";

fn filing(ops: &StorageNodeOps) -> Filing {
    Filing::of(KIND, &ops.metadata, ops.checkpoint().map(|checkpoint| checkpoint.arrival))
}

/// The name of the worker that an operation is about, once that is known.
pub fn node_name(ops: &StorageNodeOps) -> Option<&str> {
    ops.checkpoint().map(|checkpoint| checkpoint.node.as_str()).filter(|name| !name.is_empty())
}

/// The phase that an operation is in.
pub fn phase(ops: &StorageNodeOps) -> Phase {
    ops.status.as_ref().map(|status| status.phase).unwrap_or_default()
}

/// Whether an operation that runs has been through preflight and the budgets.
fn takes_out(checkpoint: &Checkpoint) -> bool {
    match checkpoint.action {
        Action::Restart => checkpoint.bounces,
        Action::Shutdown => checkpoint.was_running,
        action => action != Action::Resume,
    }
}

/// What an operation means to the others that want slots.
pub fn standing(ops: &StorageNodeOps) -> Standing {
    let Some((status, checkpoint)) = ops.status.as_ref().zip(ops.checkpoint()) else {
        return Standing::Aside;
    };
    let Filing { arrival, is_withdrawn, .. } = filing(ops);
    match (checkpoint.stage, node_name(ops)) {
        (Stage::Ended, _) | (_, None) => Standing::Aside,
        (Stage::Admitting, Some(node)) => {
            Waiter::unless_blocked(arrival, vec![node.into()], &status.extension.blockers)
                .filter(|_| !is_withdrawn)
                .map_or(Standing::Aside, Standing::Waiting)
        }
        _ if takes_out(checkpoint) => Standing::Claiming(checkpoint.node_uid.clone()),
        _ => Standing::Aside,
    }
}
