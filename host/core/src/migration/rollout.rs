//! Preparing a backend for conversion, and finishing it.
//!
//! Either may restart the storage on every node in turn. So each takes a slot in the backend's
//! budget, as a node would, and only while no node is down.

use haulout_api::migration::{NodeState, Phase};

use super::{choosing::Scene, rollout_slot, step::Work};
use crate::{
    Effect, Reading,
    budgets::BLOCKER_KIND,
    cluster::Node,
    effect::after,
    preflight::whole_seconds,
    storage::{Budget, Call, Order, State, budget_name},
    text,
    work::{Unsure, backend_blocker},
};

impl Work<'_> {
    pub(super) fn is_rolling_out(&self) -> bool {
        self.turn.seen.ledger.is_ok_and(|ledger| ledger.slot_of(self.turn.owner).is_some())
    }

    /// Whether none of the backend's nodes is down or has a slot. Until then the migration waits.
    pub(super) fn await_calm(&mut self, Scene { backend, inventory, ledger, .. }: Scene) -> bool {
        let Budget { name, down, .. } =
            Budget::of(backend, inventory, self.turn.seen.fleet, ledger);
        if !down.is_empty() {
            let message =
                format!("node {} is down or in maintenance; bring it back", text::list(&down));
            self.wait_for([text::blocker(BLOCKER_KIND, &name, "Tolerance", &message)]);
        }
        down.is_empty()
    }

    pub(super) fn begin_rollout(
        &mut self,
        Scene { backend, ledger, .. }: Scene,
    ) -> Result<(), Unsure> {
        self.turn.confirm(Reading::Records)?;
        self.status.started_at.get_or_insert(whole_seconds(self.turn.now));
        self.move_on();
        let name = rollout_slot(&backend.name);
        let whole = Node { uid: name.clone(), name, ..Node::default() };
        let ledger = ledger.with_claim(self.turn.owner, &whole, vec![budget_name(&backend.name)]);
        self.turn.plan.effects.push(Effect::WriteSlots(ledger));
        Ok(())
    }

    /// Has the driver prepare while nodes wait, and finish once none does.
    pub(super) fn roll_out(&mut self) -> Result<(), Unsure> {
        if self.status.checkpoint.primed {
            return self.turn.free_slots().map(drop);
        }
        let Some(backend) = self.backend() else { return Ok(()) };
        let any = |state| self.status.nodes.iter().any(|node| node.state == state);
        let order = if any(NodeState::Waiting) {
            Order::Prepare
        } else {
            Order::Finish { mixed: any(NodeState::Skipped) }
        };
        let task = format!("haulout-{}-{}", self.turn.owner.uid, self.status.checkpoint.round);
        let mut call = Call { backend: backend.name.clone(), task, cursor: None, order };
        let followed = self.turn.follow(&call);
        let mut is_due = followed.is_due;
        let (reason, message) = match followed.answer {
            None => (None, ""),
            Some((Ok(progress), _)) if progress.state == State::Done => {
                return self.end_rollout(&call.order);
            }
            Some((Ok(progress), _)) => {
                self.status.checkpoint.cursor.clone_from(&progress.cursor);
                (Some("BackendWorking"), &*progress.message)
            }
            Some((Err(failure), at)) if failure.kind.is_transient() => {
                is_due &= self.turn.is_due(after(at, self.pause()));
                (Some(failure.kind.reason()), &*failure.message)
            }
            Some((Err(failure), _)) => {
                let message = format!("{} failed: {failure}", call.key());
                self.fail(failure.kind.reason(), &message, "");
                self.wait_for([]);
                return Ok(());
            }
        };
        if let Some(reason) = reason {
            self.wait_for([backend_blocker(&backend.name, reason, message)]);
        }
        call.cursor.clone_from(&self.status.checkpoint.cursor);
        if is_due { self.turn.send(call) } else { Ok(()) }
    }

    fn end_rollout(&mut self, order: &Order) -> Result<(), Unsure> {
        self.move_on();
        self.wait_for([]);
        let (status, is_prepared) = (&mut self.status, *order == Order::Prepare);
        status.checkpoint.round += 1;
        status.checkpoint.cursor = None;
        status.checkpoint.prepared |= is_prepared;
        status.checkpoint.primed = is_prepared;
        if !is_prepared {
            let has_converted = status.nodes.iter().any(|node| node.state.is_done());
            status.phase = if has_converted { Phase::Completed } else { Phase::Skipped };
        }
        self.turn.free_slots().map(drop)
    }
}
