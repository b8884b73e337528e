//! How a request ends, and gives up its hold and its slot.

use haulout_api::maintenance::{Milestone, Phase};

use super::{Outcome, Work, unreadable_holds};
use crate::{Effect, Reading, cluster::Node, holds::Holds};

const NODE_NOT_FOUND: &str = "NodeNotFound";
const NODE_DELETED: &str = "NodeDeleted";
const NODE_REPLACED: &str = "NodeReplaced";

impl Work<'_> {
    pub(super) fn lose_node(&mut self) -> Outcome {
        self.confirm(Reading::Records)?;
        let name = &self.request.node_name;
        let (reason, message) = match (self.seen.node, &self.status.node_uid) {
            (None, None) => (
                NODE_NOT_FOUND,
                format!(
                    "there is no node {name}; check the name with `kubectl get nodes`, and delete this request"
                ),
            ),
            (None, Some(_)) => {
                (NODE_DELETED, format!("node {name} was deleted; delete this request"))
            }
            (Some(_), _) => (
                NODE_REPLACED,
                format!(
                    "node {name} is not the one that this request was made for, and is left alone; \
                 delete this request, and make another if the new node must go too"
                ),
            ),
        };
        self.end(Phase::Failed, reason, message)
    }

    pub(super) fn yield_to_uncordon(&mut self, node: &Node) -> Outcome {
        self.confirm(Reading::Records)?;
        let message = format!(
            "someone else uncordoned node {}, so this request has ended and will not cordon it \
             again; to drain it, delete this request and make another",
            node.name
        );
        self.end(Phase::Overridden, "Overridden", message)
    }

    fn end(&mut self, phase: Phase, reason: &str, message: String) -> Outcome {
        (self.status.phase, self.status.reason, self.status.message) =
            (phase, Some(reason.into()), message);
        self.status.deadline = None;
        self.let_go().map(drop)
    }

    pub(super) fn restore(&mut self) -> Outcome {
        (self.status.phase, self.status.reason, self.status.deadline) =
            (Phase::Restoring, None, None);
        if self.let_go()? {
            self.confirm(Reading::Records)?;
            self.plan.effects.push(Effect::Unprotect);
        }
        Ok(())
    }

    /// Lifts the hold, and only then frees the slot. Returns whether both are done.
    pub(super) fn let_go(&mut self) -> Outcome<bool> {
        let owner = &self.request.owner;
        self.wait_for(Vec::new());
        // A namesake may carry a copy of the annotation, as after a restore from backup.
        let bound = self.status.node_uid.as_ref();
        if let Some(node) = self.seen.node.filter(|node| bound.is_none_or(|uid| *uid == node.uid)) {
            match Holds::of(node) {
                Ok(holds) if holds.get(owner).is_some() => {
                    self.plan.effects.push(Effect::WriteNode(holds.lift(owner)));
                    return Ok(false);
                }
                Err(fault) if self.status.has_reached(Milestone::Cordoned) => {
                    self.wait_for(vec![unreadable_holds(node, &fault)]);
                    return Ok(false);
                }
                _ => {}
            }
        }
        // An unreadable ledger admits nobody, and is mended by deleting it.
        let Some(ledger) = self.seen.ledger.ok().filter(|l| l.slot_of(owner).is_some()) else {
            return Ok(true);
        };
        self.confirm(Reading::Records)?;
        self.plan.effects.push(Effect::WriteSlots(ledger.without_claim(owner)));
        Ok(false)
    }
}
