//! The NodeRoll workflow: one NodeMaintenance after another, with an action in the middle of each.
//!
//! ```text
//! still to come ──► Chosen ──► Filing ──► Queued ──► Draining ──► Acting ──► Releasing ──► done
//!       ▲                                   │ halted or edited      │ node or request is gone
//!       └────────────── Withdrawing ◄───────┘                       └──► Skipping
//! ```
//!
//! A roll takes no slot and sets no cordon: its requests do. Each node that is still to come carries
//! its hold, which asks for a taint, so its status stays small however many there are.

mod action;
mod following;
mod order;
mod report;
mod step;
#[cfg(test)]
mod tests;

pub use action::{ACTION_TIME, Outcome};
use haulout_api::{
    names::HOLDS_ANNOTATION,
    roll::{NodeRoll, RolledNode, Stage},
};
pub use order::order;
pub(crate) use report::has_stopped;
pub use report::{estimate, must_store, needs_a_person, notices};
pub use step::step;

use crate::{cluster::Node, holds::Owner, work::Address};

/// The `kind` under which this workflow owns holds.
pub const KIND: &str = "NodeRoll";

/// The nodes that a step may write to. It sees the others in the fleet.
pub fn nodes(roll: &NodeRoll) -> Vec<String> {
    let Some(status) = &roll.status else { return Vec::new() };
    let is_due = |it: &&RolledNode| {
        it.stage == Stage::Chosen || (it.is_marked && it.stage >= Stage::Draining)
    };
    let due = status.nodes.iter().filter(is_due).map(|it| &it.name);
    due.chain(&status.marking).cloned().collect()
}

/// The requests of which a cache cannot tell whether they exist.
pub fn wanted_objects(roll: &NodeRoll) -> Vec<Address> {
    let nodes = roll.status.iter().flat_map(|status| &status.nodes);
    nodes.filter(|it| it.stage == Stage::Filing || it.is_missing).map(address).collect()
}

fn address(node: &RolledNode) -> Address {
    Address::new("haulout.dev/v1alpha1", "nodemaintenances", None, &node.request)
}

/// Whether a node carries a roll's hold. It is asked of every node, so the record is not parsed.
fn is_marked(node: &Node, roll: &Owner) -> bool {
    let uid = || format!("\"{}\"", roll.uid);
    node.annotations.get(HOLDS_ANNOTATION).is_some_and(|record| record.contains(&uid()))
}
