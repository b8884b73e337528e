//! Which stage of a NodeDrain runs now, and what ends or restarts it.

use haulout_api::{
    node_drain::{Checkpoint, Condition, LastError, NodeDrainStatus, Phase, Reason, Source, Stage},
    status::Blocker,
};
use jiff::Timestamp;

use super::{Request, is_engaged};
use crate::{
    Effect, Plan,
    effect::after,
    leftovers,
    preflight::whole_seconds,
    storage::State,
    text,
    work::{self, Observed, Step, Turn, Unsure},
};

/// Takes a request as far as it can go now. `others` are the other NodeDrains.
///
/// Repeating a step, or losing any of its effects, is harmless.
pub fn step(
    request: &Request,
    others: &[Request],
    seen: Observed,
    now: Timestamp,
) -> Step<NodeDrainStatus> {
    if request.filing.is_withdrawn && request.is_abandoned {
        let left = request.status.map(leftovers::of_drain).unwrap_or_default();
        return Step { status: None, plan: work::abandon(&request.filing.owner, seen, now, &left) };
    }
    let mut work = Work::new(request, others, seen, now);
    let mut outcome = work.advance();
    if let Err(Halt::Unsure(unsure)) = outcome {
        if seen.fallback(request.status).is_none() {
            return Step { status: None, plan: unsure.into() };
        }
        work = Work::new(request, others, seen, now);
        work.turn.plan = unsure.into();
        // Readings that keep failing must not put the timeout off.
        outcome = if work.status.phase.is_terminal() { Ok(()) } else { work.enforce_timeout() };
    }
    if let Err(Halt::Fault(fault)) = outcome {
        work.fail(fault);
    }
    work.report()
}

/// Why a step goes no further.
pub(super) enum Halt {
    Unsure(Unsure),
    Fault(Fault),
}

/// What moves a drain to `Failed`.
pub(super) struct Fault {
    pub reason: &'static str,
    pub message: String,
    pub retryable: bool,
}

impl From<Unsure> for Halt {
    fn from(unsure: Unsure) -> Self {
        Self::Unsure(unsure)
    }
}

/// For a stage, `true` means that it has succeeded.
pub(super) type Outcome<T = bool> = Result<T, Halt>;

/// A failure that a restart can get past, once its cause has been seen to.
pub(super) fn setback<T>(reason: &'static str, message: String) -> Outcome<T> {
    Err(Halt::Fault(Fault { reason, message, retryable: true }))
}

/// A failure that the same request would meet again.
pub(super) fn refusal<T>(reason: &'static str, message: String) -> Outcome<T> {
    Err(Halt::Fault(Fault { reason, message, retryable: false }))
}

pub(super) struct Work<'a> {
    pub request: &'a Request<'a>,
    pub others: &'a [Request<'a>],
    pub turn: Turn<'a>,
    /// The next status, less its sources and its checkpoint.
    pub status: NodeDrainStatus,
    pub sources: Vec<Source>,
    pub checkpoint: Checkpoint,
    /// The stage that is running, or being undone.
    pub stage: Stage,
    /// What the evacuation has just said of itself, if it has. `Some(None)` if it would not say.
    #[expect(clippy::option_option, reason = "no news is not the same as bad news")]
    pub job: Option<Option<State>>,
    /// What it waits for. `None` while that is being found out, when the stored list stands.
    pub blockers: Option<Vec<Blocker>>,
}

impl<'a> Work<'a> {
    fn new(
        request: &'a Request,
        others: &'a [Request],
        seen: Observed<'a>,
        now: Timestamp,
    ) -> Self {
        let (filing, mut status) = (&request.filing, request.status.cloned().unwrap_or_default());
        let mut checkpoint = status.extension.checkpoint.take().unwrap_or_default();
        (checkpoint.uid, checkpoint.arrival) = (filing.owner.uid.clone(), filing.arrival.sequence);
        let mut turn = Turn::new(&filing.owner, seen, now).because("rebuilding its storage");
        turn.brief.keeps_storage_pods = true;
        let mut work = Self {
            request,
            others,
            turn,
            sources: std::mem::take(&mut status.extension.sources),
            status,
            checkpoint,
            stage: Stage::PreflightPassed,
            job: None,
            blockers: None,
        };
        let next = work.undoing().or_else(|| work.unfinished().next());
        work.stage = next.unwrap_or(Stage::DrainCompleted);
        work
    }

    fn advance(&mut self) -> Outcome<()> {
        // What begins afresh is stored alone. A vendor's CRD takes a status in two writes.
        if self.take_up_restart() {
            return Ok(());
        }
        let filing = &self.request.filing;
        let is_engaged = self.request.status.is_some_and(is_engaged);
        if !is_engaged && (self.status.phase.is_terminal() || filing.is_withdrawn) {
            return self.retire();
        }
        if !filing.is_protected && !filing.is_withdrawn {
            self.turn.plan.effects.push(Effect::Protect);
            return Ok(());
        }
        if is_engaged {
            if !self.mind_losses()? {
                return Ok(());
            }
            self.consider_undoing()?;
        }
        if self.status.last_error.is_some() {
            // It keeps what it has, so that one bad change cannot take down the fleet.
            self.call_off_wipe()?;
            return self.keep_held().map(drop);
        }
        if self.checkpoint.undo.is_some() {
            self.undo()?;
        } else {
            self.run_stages()?;
        }
        if self.status.last_error.is_some() { Ok(()) } else { self.enforce_timeout() }
    }

    fn run_stages(&mut self) -> Outcome<()> {
        while let Some(stage) = self.unfinished().next() {
            self.enter(stage);
            if stage > Stage::PreflightPassed && !self.keep_held()? || !self.run(stage)? {
                break;
            }
            self.succeed(stage);
        }
        Ok(())
    }

    fn run(&mut self, stage: Stage) -> Outcome {
        match stage {
            Stage::PreflightPassed => self.qualify(),
            Stage::K8sNodeCordoned => Ok(self.note_cordon()),
            Stage::VolumeAttachmentsDrained => self.detach(),
            Stage::VolumeRepl3Reduced => self.lower(),
            Stage::PoolDrainComplete => self.evacuate(),
            Stage::PXStopped => self.stop(),
            Stage::NodesRemovedFromCluster => self.remove(),
            Stage::NodeWipeComplete => self.wipe(),
            Stage::CloudDriveConfigMapCleared => self.release_drives(),
            Stage::StorageProvisioned => self.provision(),
            Stage::PXRestarted => self.await_storage(),
            Stage::KVDBHealthy => self.await_voters(),
            Stage::VolumeRepl3Restored => self.raise(),
            Stage::NodeUncordoned => Ok(self.reopen()? && self.lift_holds()),
            Stage::DrainCompleted => self.await_calm(),
        }
    }

    /// The stages that apply and have not succeeded, in order.
    pub fn unfinished(&self) -> impl Iterator<Item = Stage> + use<> {
        let any = |has: fn(&Source) -> bool| self.sources.iter().any(has);
        let unfinished = Stage::ALL.map(|stage| {
            let applies = match stage {
                Stage::VolumeRepl3Reduced | Stage::VolumeRepl3Restored => {
                    self.checkpoint.lowers_replication
                }
                Stage::PoolDrainComplete => any(|source| source.stores_data),
                Stage::CloudDriveConfigMapCleared => any(|source| source.cloud_drives),
                _ => true,
            };
            (applies && !self.status.has_passed(stage)).then_some(stage)
        });
        unfinished.into_iter().flatten()
    }

    pub fn has_begun(&self, stage: Stage) -> bool {
        self.status.condition(stage).is_some()
    }

    /// Whether the storage has been stopped, after which nothing is rolled back.
    pub fn is_committed(&self) -> bool {
        self.status.has_passed(Stage::PXStopped)
    }

    pub fn enter(&mut self, stage: Stage) {
        self.stage = stage;
        let reason = self.status.condition(stage).map(|condition| condition.reason);
        if reason != Some(Reason::Paused) {
            self.mark(stage, Reason::InProgress, None);
        }
        // Preflight waits for as long as it must, except on a backend.
        if stage != Stage::PreflightPassed {
            self.start_timer();
        }
    }

    /// Starts the timer of the current stage, unless it runs. Returns when it began.
    pub fn start_timer(&mut self) -> Timestamp {
        let now = whole_seconds(self.turn.now);
        self.status.step_timers.entry(self.stage).or_insert(now).0
    }

    pub fn succeed(&mut self, stage: Stage) {
        self.mark(stage, Reason::Succeeded, Some(String::new()));
        self.checkpoint.effort.cursors.clear();
        self.checkpoint.effort.failures_in_a_row = 0;
        self.status.job_id.clear();
        (self.blockers, self.job) = (Some(Vec::new()), None);
    }

    /// Sets a condition, and its message if one is given.
    pub fn mark(&mut self, stage: Stage, reason: Reason, message: Option<String>) {
        let conditions = &mut self.status.conditions;
        let at = conditions.partition_point(|condition| condition.type_ < stage);
        let old =
            conditions.get(at).is_some_and(|it| it.type_ == stage).then(|| conditions.remove(at));
        let (since, said) = old
            .filter(|old| old.reason == reason)
            .map_or((whole_seconds(self.turn.now), String::new()), |old| {
                (old.last_transition_time, old.message)
            });
        let (status, message) = (reason.status(), message.unwrap_or(said));
        let condition =
            Condition { type_: stage, status, reason, message, last_transition_time: since };
        conditions.insert(at, condition);
    }

    pub fn wait_for(&mut self, blockers: impl IntoIterator<Item = Blocker>) {
        self.blockers.get_or_insert_default().extend(blockers);
    }

    fn enforce_timeout(&mut self) -> Outcome<()> {
        let (stage, turn) = (self.stage, &mut self.turn);
        let allowed =
            turn.seen.config.node_drain.timeout(stage, turn.brief.settings.time_allowed());
        let condition = self.status.condition(stage).map(|condition| condition.reason);
        let is_resting = self.status.is_rolled_back()
            || self.checkpoint.undo.is_none() && condition != Some(Reason::InProgress);
        let (Some(allowed), Some(timer), false) =
            (allowed, self.status.step_timers.get(&stage), is_resting)
        else {
            return Ok(());
        };
        let resumed_at = self.checkpoint.resumed_at.as_ref().map(|at| at.0);
        let since = resumed_at.map_or(timer.0, |resumed_at| resumed_at.max(timer.0));
        // An operator that was away has a look before it gives up.
        let has_looked = self.blockers.is_some() || turn.seen.memory.setback.is_some();
        if !turn.is_due(after(since, allowed.get())) || !has_looked {
            return Ok(());
        }
        let blockers = self.blockers.as_ref().unwrap_or(&self.status.extension.blockers);
        let wait = blockers.first().map(|it| format!(", and waited for {it}")).unwrap_or_default();
        setback("StepTimeout", format!("{stage} took longer than {allowed}{wait}"))
    }

    pub fn fail(&mut self, Fault { reason, message, retryable }: Fault) {
        let (step, message) = (self.stage, text::clip(&message, 1000));
        if !self.status.has_passed(step) {
            self.mark(step, Reason::Failed, Some(message.clone()));
        }
        let retries = self.status.retries.get(&step).copied().unwrap_or(0);
        let (reason, last_observed) = (reason.into(), whole_seconds(self.turn.now));
        self.status.last_error =
            Some(LastError { step, reason, message, retryable, retries, last_observed });
        (self.turn.plan, self.blockers) = (Plan::default(), Some(Vec::new()));
    }

    /// Returns whether all is to be done again.
    fn take_up_restart(&mut self) -> bool {
        let (asked, last) = (self.request.spec.restart.as_ref(), self.status.last_restart.as_ref());
        let restart = work::new_restart(asked, last, self.turn.now);
        // A rollback runs to its end first, unless it is what has failed.
        let is_undoing = self.undoing().is_some();
        if restart.is_none() || is_undoing && self.status.last_error.is_none() {
            return false;
        }
        self.status.last_restart = restart;
        if self.status.phase == Phase::Completed {
            return false;
        }
        if self.status.phase.is_terminal() && !self.request.status.is_some_and(is_engaged) {
            let Checkpoint { uid, arrival, mut effort, .. } = std::mem::take(&mut self.checkpoint);
            effort.renew();
            self.checkpoint = Checkpoint { uid, arrival, effort, ..Checkpoint::default() };
            let last_restart = self.status.last_restart.take();
            self.status = NodeDrainStatus { last_restart, ..NodeDrainStatus::default() };
            (self.sources, self.stage) = (Vec::new(), Stage::PreflightPassed);
            return true;
        }
        let failed = self.status.last_error.take().map(|error| error.step);
        self.checkpoint.effort.round += u32::from(failed.is_some() && !is_undoing);
        (self.checkpoint.effort.failures_in_a_row, self.checkpoint.called_off) = (0, false);
        // A stage that has succeeded may have to be gone back to.
        self.status.retries.clear();
        for stage in self.unfinished().chain(failed) {
            self.status.step_timers.remove(&stage);
        }
        false
    }

    /// Gives up whatever a drain that is not under way may still have.
    pub fn retire(&mut self) -> Outcome<()> {
        self.blockers = Some(Vec::new());
        if self.lift_holds() && self.turn.free_slots()? && self.request.filing.is_withdrawn {
            self.turn.unprotect()?;
        }
        Ok(())
    }
}
