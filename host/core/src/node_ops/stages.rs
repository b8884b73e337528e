//! What each stage asks of the driver, and when it is over.

use haulout_api::storage_nodes::ops::{Stage, SubPhase};

use super::step::{Halt, Outcome, Work, fault};
use crate::{
    storage::{Inventory, MemberState, Order, State, Volume},
    work::{ACTIVE_POLL, RECOVERING, Turn, Wait, backend_blocker},
};

impl Work<'_> {
    /// Returns whether the stage is over.
    pub(super) fn perform(&mut self, stage: Stage) -> Outcome<bool> {
        if self.is_undoing() && self.may_be_removed()? {
            return Ok(false);
        }
        let (subject, is_done) = (self.subject(), |state| state == Some(State::Done));
        match stage {
            Stage::Closing => self.pursue(Order::Close(subject), |_| Ok(true)).map(is_done),
            Stage::Opening => self.pursue(Order::Open(subject), |_| Ok(true)).map(is_done),
            Stage::Stopping => self.pursue(Order::Stop(subject), Self::can_be_spared).map(is_done),
            Stage::Starting => self.pursue(Order::Start(subject), |_| Ok(true)).map(is_done),
            Stage::Moving => self.move_volumes(),
            Stage::Cancelling => self.cancel_moves(),
            Stage::Verifying => self.verify(),
            Stage::Removing => self.pursue(Order::Remove(subject), Self::is_empty).map(is_done),
            Stage::Settling => Ok(self.settle().map_err(|wait| self.wait_for(wait)).is_ok()),
            Stage::Admitting | Stage::Ended => Ok(false),
        }
    }

    /// Makes a call when it is due, if `guard` then allows it. Returns the driver's latest word.
    pub(super) fn pursue(
        &mut self,
        order: Order,
        guard: impl FnOnce(&mut Self) -> Outcome<bool>,
    ) -> Outcome<Option<State>> {
        let checkpoint = &mut self.checkpoint;
        let pressure = self.turn.press(&mut checkpoint.effort, &checkpoint.backend, order);
        self.turn.poll(&checkpoint.backend, ACTIVE_POLL);
        if self.turn.is_removed(&pressure, &checkpoint.backend, &checkpoint.member)
            && self.is_undoing()
        {
            return Ok(Some(State::Done));
        }
        self.wait_for(pressure.wait);
        if let Some(fault) = pressure.fault.filter(|_| !self.checkpoint.is_stuck) {
            return Err(Halt::Fault(fault));
        }
        if let Some(call) = pressure.due
            && guard(self)?
        {
            self.status.triggered = true;
            self.turn.send(call)?;
        }
        Ok(pressure.state)
    }

    /// Whether a fresh reading shows that no other node has gone down since the slot was given.
    fn can_be_spared(&mut self) -> Outcome<bool> {
        let (name, id) = (self.checkpoint.backend.clone(), self.checkpoint.member.clone());
        let Some(site) = self.site() else {
            return fault("NodeDeleted", format!("node {} was deleted", self.checkpoint.node));
        };
        let excess = |turn: &Turn, inventory: &Inventory| {
            let is_going = matches!(
                inventory.member(&id)?.state,
                MemberState::Stopping | MemberState::Offline
            );
            turn.excess(turn.seen.backend(&name)?, inventory, &site.node).filter(|_| !is_going)
        };
        let outcome = self.turn.await_leave(&name, self.since(), excess);
        Ok(outcome.map_err(|wait| self.wait_for(wait)).is_ok())
    }

    /// A volume has come since the moves ended. Going back for it counts against the retries.
    pub(super) fn move_again(&mut self, volume: &Volume) -> Outcome {
        self.checkpoint.returns += 1;
        if self.checkpoint.returns > self.turn.seen.config.storage_work.retries {
            let message = format!(
                "volume {} is still on the storage node; move or delete it",
                volume.label()
            );
            return fault("ReplicaRemains", message);
        }
        self.enter(Stage::Moving)
    }

    /// A request to remove may take effect after we have given up on it, and then there is no way back.
    /// Returns whether the rollback must wait, or has been dropped.
    fn may_be_removed(&mut self) -> Outcome<bool> {
        if self.status.sub_phase != Some(SubPhase::Removing) {
            return Ok(false);
        }
        let (backend, id) = (self.checkpoint.backend.clone(), self.checkpoint.member.clone());
        let doubt = |_: &Turn, inventory: &Inventory| {
            let problem = inventory.problem.as_ref().filter(|_| inventory.member(&id).is_some())?;
            let message = format!("it may be removing the storage node after all: {problem}");
            Some(backend_blocker(&backend, RECOVERING, &message))
        };
        match self.turn.await_backend(&backend, self.since(), doubt) {
            Ok(inventory) if inventory.member(&id).is_some() => return Ok(false),
            Ok(_) => {
                (self.status.extension.reason, self.checkpoint.failure) = (None, String::new());
                self.enter(Stage::Removing)?;
            }
            Err(wait) => self.wait_for(wait),
        }
        Ok(true)
    }

    fn settle(&mut self) -> Result<(), Wait> {
        let (backend, _) = self.turn.profile(&self.checkpoint.backend)?;
        let id = &self.checkpoint.member;
        let unsettled = |turn: &Turn, inventory: &Inventory| match inventory.member(id) {
            Some(member) if !member.healthy => {
                let message =
                    format!("its storage node {id} is {}, and not healthy", member.status);
                Some(backend_blocker(&backend.name, RECOVERING, &message))
            }
            _ => turn.unrest(backend, inventory),
        };
        self.turn.await_backend(&backend.name, self.since(), unsettled).map(drop)
    }
}
