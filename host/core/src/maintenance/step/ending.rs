//! How a request ends, and gives up its hold and its slot.

use std::time::Duration;

use haulout_api::{
    maintenance::{Milestone, Phase},
    status::Blocker,
};

use super::{Outcome, Work};
use crate::{
    Reading,
    cluster::Node,
    effect::after,
    storage,
    work::{Site, backend_blocker, unreadable_holds},
};

/// How long a slot is kept for storage to come back. After that, its budget counts it if it is down.
const RECOVERY_TIME: Duration = Duration::from_hours(1);
const NODE_NOT_FOUND: &str = "NodeNotFound";
const NODE_DELETED: &str = "NodeDeleted";
const NODE_REPLACED: &str = "NodeReplaced";

impl Work<'_> {
    pub(super) fn lose_node(&mut self) -> Outcome {
        self.turn.confirm(Reading::Records)?;
        let name = &self.request.node_name;
        let (reason, message) = match (self.site, &self.status.node_uid) {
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
        self.turn.confirm(Reading::Records)?;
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
            self.turn.unprotect()?;
        }
        Ok(())
    }

    /// Lifts the hold, waits for the node's storage, and only then frees the slot. Returns whether
    /// all is done.
    pub(super) fn let_go(&mut self) -> Outcome<bool> {
        let known = std::mem::take(&mut self.status.blockers);
        // A namesake may carry a copy of the annotation, as after a restore from backup.
        let bound = self.status.node_uid.as_ref();
        if let Some(site) = self.site.filter(|site| bound.is_none_or(|uid| *uid == site.node.uid)) {
            let blockers = match self.turn.lift(&site.node) {
                Ok(false) => Some(Vec::new()),
                Err(fault) if self.status.has_reached(Milestone::Cordoned) => {
                    Some(vec![unreadable_holds(&site.node, &fault)])
                }
                _ => self.await_storage(site, known),
            };
            if let Some(blockers) = blockers {
                self.wait_for(blockers);
                return Ok(false);
            }
        }
        self.turn.free_slots()
    }

    /// What keeps a drained node's storage from being back, healthy and done rebalancing.
    fn await_storage(&mut self, site: &Site, known: Vec<Blocker>) -> Option<Vec<Blocker>> {
        let seen = self.turn.seen;
        let slot = seen.ledger.ok()?.slot_of(self.turn.owner)?;
        let released = self.status.condition(Milestone::Cordoned).filter(|it| it.status != "True");
        let since = released.map_or(self.turn.now, |condition| condition.last_transition_time.0);
        let backends = slot.budgets.iter().filter_map(|it| seen.backend(storage::backend_of(it)?));
        let mut backends = backends.peekable();
        if self.status.started_at.is_none()
            || slot.claims.len() > 1
            || backends.peek().is_none()
            || self.turn.is_due(after(since, RECOVERY_TIME))
        {
            return None;
        }
        for backend in backends {
            let absence = |reading: &storage::Reading| match &reading.outcome {
                Ok(inventory) => (site)
                    .storage_absence(backend, inventory, self.status.had_storage_pod)
                    .or_else(|| inventory.unrest(&backend.name)),
                Err(it) => Some(backend_blocker(&backend.name, it.kind.reason(), &it.message)),
            };
            if let Some(blocker) = self.turn.watch(&backend.name, since).and_then(absence) {
                return Some(vec![blocker]);
            }
            if self.turn.fresh_reading(&backend.name, Some(since)).is_none() {
                return Some(known);
            }
        }
        None
    }
}
