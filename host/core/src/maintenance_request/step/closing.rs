//! From a request's deletion to the removal of its finalizer.

use super::{Flow, Halt, Work};
use crate::{
    Effect,
    maintenance::Reach,
    maintenance_request::{leases, outbox::Delivered, vetting},
    quarantine::charge,
    text,
    work::Turn,
};

impl Work<'_> {
    pub(super) fn close(&mut self) -> Flow {
        self.unlock()?;
        self.clear()?;
        let (stored, Turn { seen, now, .. }) = (self.status.extension.drain.as_ref(), &self.turn);
        let has_cleared = !self.checkpoint.is_external;
        let blockers =
            self.adopt(charge::withdraw(self.request.clone(), stored, has_cleared, *seen, *now))?;
        if self.checkpoint.matches.is_some() {
            self.say_progress(Reach::Drain);
        }
        // The claim goes last, so that no other request finds the node half given back.
        if self.turn.plan.effects.pop_if(|effect| *effect == Effect::Unprotect).is_none() {
            return Flow::Break(Halt::Waits(blockers));
        }
        if self.checkpoint.event.is_some() {
            self.release(&leases::claim(self.setup.namespace, &self.request.node_name))?;
        }
        self.turn.plan.effects.push(Effect::Unprotect);
        Flow::Continue(())
    }

    fn clear(&mut self) -> Flow {
        let Some(event) = self.checkpoint.event.as_ref().filter(|_| self.checkpoint.owes_clear)
        else {
            return Flow::Continue(());
        };
        let (owner, key) = (self.turn.owner, format!("{}.clear", self.checkpoint.uid));
        match self.turn.delivered(&key) {
            Delivered::Yes => {
                self.checkpoint.owes_clear = false;
                return Flow::Continue(());
            }
            Delivered::No(why) => {
                let message =
                    format!("the clearing event has yet to be accepted, and is sent again: {why}");
                return Flow::Break(
                    Some(text::blocker("Connector", "NVSentinel", "ClearFailed", &message)).into(),
                );
            }
            Delivered::Due => {
                let clearing = vetting::clearing(event, &owner.name, &owner.uid, self.turn.now);
                self.turn.plan.effects.push(Effect::Publish(Box::new(clearing), key));
            }
            Delivered::Underway => {}
        }
        Flow::Break(Halt::Busy)
    }
}
