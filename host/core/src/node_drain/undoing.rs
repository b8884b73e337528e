//! Rolling back a NodeDrain whose storage has not been stopped. Data that has moved stays moved.

use haulout_api::node_drain::{Reason, Source, Stage, Undo, UndoCause};

use super::{
    pursuit::subject,
    step::{Fault, Outcome, Work},
};
use crate::{
    Plan, Reading,
    storage::{Order, State, Wish},
    text,
};

impl Work<'_> {
    /// Begins a rollback if one is called for and still possible.
    pub(super) fn consider_undoing(&mut self) -> Outcome<()> {
        self.note_overrides()?;
        let is_cancelled = self.stage == Stage::PoolDrainComplete
            && self.request.cancels == Some(&self.status.job_id);
        let cause = if self.request.filing.is_withdrawn {
            UndoCause::Deleted
        } else if self.sources.iter().any(|source| source.overridden) {
            UndoCause::Overridden
        } else if is_cancelled {
            UndoCause::Cancelled
        } else {
            return Ok(());
        };
        if !self.is_committed() && self.checkpoint.undo.is_none() {
            self.turn.confirm(Reading::Records)?;
            self.begin_undoing(cause);
        }
        Ok(())
    }

    pub(super) fn begin_undoing(&mut self, cause: UndoCause) {
        self.mark(self.stage, Reason::Failed, Some(format!("rolled back: {}", self.why(cause))));
        self.status.last_error = None;
        self.status.retries.clear();
        self.checkpoint.failures_in_a_row = None;
        self.status.step_timers.clear();
        self.checkpoint.undo = Some(Undo { cause, backend_restored: false, finished: false });
        (self.turn.plan, self.blockers) = (Plan::default(), Some(Vec::new()));
    }

    pub(super) fn why(&self, cause: UndoCause) -> String {
        match cause {
            UndoCause::Deleted => "the NodeDrain was deleted".into(),
            UndoCause::Cancelled => "its evacuation was cancelled".into(),
            UndoCause::Overridden => {
                let overridden = self.sources.iter().filter(|source| source.overridden);
                format!(
                    "someone else uncordoned node {}",
                    text::list(overridden.map(|it| &it.node))
                )
            }
        }
    }

    pub(super) fn undo(&mut self) -> Outcome<()> {
        let Some(mut undo) = self.checkpoint.undo else { return Ok(()) };
        if !undo.backend_restored {
            if !self.keep_held()? || !self.restore_backend()? {
                return Ok(());
            }
            undo.backend_restored = true;
            self.checkpoint.undo = Some(undo);
        }
        if !self.status.has_passed(Stage::NodeUncordoned) {
            self.enter(Stage::NodeUncordoned);
            if !self.lift_holds() {
                return Ok(());
            }
            self.succeed(Stage::NodeUncordoned);
        }
        self.checkpoint.undo = Some(Undo { finished: true, ..undo });
        if undo.cause == UndoCause::Overridden {
            let message = format!(
                "{}, so the drain was rolled back and will not cordon it again unless it is restarted",
                self.why(undo.cause)
            );
            self.stage = self.unfinished().next().unwrap_or(self.stage);
            self.fail(Fault { reason: "Overridden", message, retryable: true });
        }
        Ok(())
    }

    /// Undoes each stage that has begun. Intent is stored before any call, so no other has had effect.
    fn restore_backend(&mut self) -> Outcome {
        // A call still in flight could take effect after the one that undoes it.
        if !self.turn.seen.memory.storage.is_idle() {
            return Ok(false);
        }
        let present: Vec<Source> =
            self.sources.iter().filter(|it| self.site(it).is_some()).cloned().collect();
        let start =
            |source: &Source| present.contains(source).then(|| Order::Start(subject(source)));
        if self.undoes(Stage::PXStopped) && !self.pursue_each(start, |_, _| Ok(true))? {
            return Ok(false);
        }
        if !self.status.has_passed(Stage::PoolDrainComplete)
            && self.undoes(Stage::PoolDrainComplete)
        {
            for source in self.sources.clone().iter().filter(|source| source.stores_data) {
                let state = self.pursue(self.evacuation(source, Wish::Cancel), |_| Ok(true))?;
                if !matches!(state, Some(State::Cancelled | State::Done)) {
                    return Ok(false);
                }
            }
        }
        if self.status.repl3_volume_ids.is_some()
            && !self.status.has_passed(Stage::VolumeRepl3Restored)
        {
            self.enter(Stage::VolumeRepl3Restored);
            if !self.raise()? {
                return Ok(false);
            }
            self.succeed(Stage::VolumeRepl3Restored);
        }
        if !self.undoes(Stage::VolumeAttachmentsDrained) {
            return Ok(true);
        }
        // A member can outlive its Node, and then serves the namesake.
        if present.is_empty() {
            let Some(inventory) = self.fresh_inventory()? else { return Ok(false) };
            if self.sources.iter().any(|source| inventory.member(&source.member).is_none()) {
                return Ok(true);
            }
        }
        self.reopen()
    }

    /// Whether a stage has begun. If so, the retries and the time from now on are its own.
    fn undoes(&mut self, stage: Stage) -> bool {
        let has_begun = self.has_begun(stage);
        if has_begun {
            self.stage = stage;
            self.start_timer();
        }
        has_begun
    }
}
