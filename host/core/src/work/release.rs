//! Giving up holds, and then slots.

use haulout_api::{names::HOLDS_ANNOTATION, status::Blocker};
use jiff::Timestamp;

use super::{Observed, Turn, Unsure};
use crate::{
    Effect, Plan, Reading, Unreadable,
    cluster::Node,
    holds::{Holds, Owner},
    text,
};

/// Lets go of everything for a request that is gone, or that is to be dropped as it stands.
pub fn sweep(owner: &Owner, seen: Observed, now: Timestamp) -> Plan {
    let mut turn = Turn::new(owner, seen, now);
    let mut let_go = || {
        // Where holds cannot be read there may be none of ours, and nobody is left to tell.
        let nodes = seen.sites.iter().map(|site| &*site.node);
        if nodes.into_iter().all(|node| turn.lift(node).unwrap_or(true)) && turn.free_slots()? {
            turn.unprotect()?;
        }
        Ok::<_, Unsure>(())
    };
    let_go().map_or_else(Plan::from, |()| turn.plan)
}

impl Turn<'_> {
    /// Lifts the hold on a node. Returns whether it is gone.
    pub fn lift(&mut self, node: &Node) -> Result<bool, Unreadable> {
        let holds = Holds::of(node)?;
        let is_held = holds.get(self.owner).is_some();
        self.plan.effects.extend(is_held.then(|| Effect::WriteNode(holds.lift(self.owner))));
        Ok(!is_held)
    }

    /// Frees the slots. Returns whether they are gone.
    pub fn free_slots(&mut self) -> Result<bool, Unsure> {
        // An unreadable ledger admits nobody, and is mended by deleting it.
        let Some(ledger) = self.seen.ledger.ok().filter(|l| l.slot_of(self.owner).is_some()) else {
            return Ok(true);
        };
        self.confirm(Reading::Records)?;
        self.plan.effects.push(Effect::WriteSlots(ledger.without_claim(self.owner)));
        Ok(false)
    }

    /// Lets a deleted request go.
    pub fn unprotect(&mut self) -> Result<(), Unsure> {
        self.confirm(Reading::Records)?;
        self.plan.effects.push(Effect::Unprotect);
        Ok(())
    }
}

pub(crate) fn unreadable_holds(node: &Node, fault: &Unreadable) -> Blocker {
    let message = format!(
        "its annotation {HOLDS_ANNOTATION} {fault}; restore or remove it. \
         Once it is removed, the node's cordon is yours to lift"
    );
    text::blocker("Node", &node.name, "HoldsUnreadable", &message)
}
