//! The transitions of a StorageNodeOps.

use haulout_api::{
    status::Blocker,
    storage_nodes::{
        StorageNodeOps,
        ops::{Action, Checkpoint, Phase, Stage, StorageNodeOpsStatus},
    },
};
use jiff::Timestamp;

use super::{Estate, binding::Unbound, filing, report};
use crate::{
    Effect, Plan, Reading,
    cluster::Node,
    effect::after,
    preflight::{whole_micros, whole_seconds},
    storage::{self, Subject},
    text,
    work::{Fault, Filing, Observed, Site, Step, Turn, Unsure, Wait},
};

/// The reason of an operation that is rolled back because it was deleted.
pub(super) const DELETED: &str = "Deleted";

/// Takes an operation one step further. Repeating a step, or losing any of its effects, is harmless.
pub fn step(
    ops: &StorageNodeOps,
    estate: &Estate,
    seen: Observed,
    now: Timestamp,
) -> Step<StorageNodeOpsStatus> {
    let filing = &filing(ops);
    let reason = &format!("{} storage node {}", ops.spec.action, ops.spec.storage_node_ref);
    let begin = || {
        let mut status = ops.status.clone().unwrap_or_default();
        let checkpoint = status.extension.checkpoint.take().unwrap_or_else(|| Checkpoint {
            uid: filing.owner.uid.clone(),
            arrival: filing.arrival.sequence,
            ..Checkpoint::default()
        });
        let mut turn = Turn::new(&filing.owner, seen, now).because(reason);
        turn.brief.evacuates = ops.spec.action == Action::Remove;
        Work { ops, estate, filing, status, checkpoint, turn }
    };
    let mut work = begin();
    let outcome = match work.advance() {
        Err(Halt::Fault(fault)) => work.fail(fault),
        outcome => outcome,
    };
    match outcome {
        Err(Halt::Theirs) => return Step { status: None, plan: work.turn.plan },
        Err(Halt::Unsure(unsure)) => {
            if seen.fallback(ops.checkpoint()).is_none() {
                return Step { status: None, plan: unsure.into() };
            }
            work = begin();
            work.turn.plan = unsure.into();
        }
        Ok(()) | Err(Halt::Fault(_)) => {}
    }
    let status = report::complete(work.status, work.checkpoint, ops, seen);
    Step { status: Some(status), plan: work.turn.plan }
}

/// Why a step goes no further.
pub(super) enum Halt {
    Unsure(Unsure),
    Fault(Fault),
    /// The operation is another controller's, and gets no status from us.
    Theirs,
}

impl From<Unsure> for Halt {
    fn from(unsure: Unsure) -> Self {
        Self::Unsure(unsure)
    }
}

pub(super) type Outcome<T = ()> = Result<T, Halt>;

pub(super) fn fault<T>(reason: &'static str, message: impl Into<String>) -> Outcome<T> {
    Err(Halt::Fault(Fault { reason, message: message.into() }))
}

pub(super) struct Work<'a> {
    pub ops: &'a StorageNodeOps,
    pub estate: &'a Estate,
    pub filing: &'a Filing,
    pub status: StorageNodeOpsStatus,
    pub checkpoint: Checkpoint,
    pub turn: Turn<'a>,
}

impl<'a> Work<'a> {
    fn advance(&mut self) -> Outcome {
        let stage = self.checkpoint.stage;
        if self.ops.checkpoint().is_none() && self.status.phase != Phase::Pending {
            return self.disown();
        }
        let is_given_up = stage == Stage::Admitting || self.checkpoint.is_stuck;
        if stage == Stage::Ended || (self.filing.is_withdrawn && is_given_up) {
            return self.let_go();
        }
        if stage == Stage::Admitting {
            return match self.estate.resolve(self.ops, self.turn.seen.backends) {
                Err(Unbound::Theirs) => self.let_go().and(Err(Halt::Theirs)),
                Err(Unbound::Waiting(blocker)) => {
                    self.vet_spec().and_then(|()| self.hold_back(vec![blocker]))
                }
                Ok((backend, member)) => self.vet_spec().and_then(|()| self.admit(backend, member)),
            };
        }
        // Someone may have deleted the ledger. The node is out regardless.
        if let Some(Site { node, .. }) = self.site()
            && self.reclaim(node)
        {
            return Ok(self.turn.confirm(Reading::Records)?);
        }
        if self.filing.is_withdrawn && !self.is_undoing() && !self.must_finish() {
            return fault(DELETED, "it was deleted");
        }
        if self.perform(stage)? {
            return self.enter_next();
        }
        let awaited = || {
            let blocker = self.status.extension.blockers.first();
            blocker
                .map_or_else(|| format!("backend {}", self.checkpoint.backend), Blocker::to_string)
        };
        let overdue = self.turn.overdue(self.checkpoint.deadline.as_ref(), awaited);
        overdue.map_or(Ok(()), |fault| Err(Halt::Fault(fault)))
    }

    /// Returns whether the claim was missing.
    fn reclaim(&mut self, node: &Node) -> bool {
        let budgets = vec![storage::budget_name(&self.checkpoint.backend)];
        if super::takes_out(&self.checkpoint) {
            self.turn.claim_slot_in(node, budgets)
        } else {
            self.turn.claim_unadmitted(node, budgets)
        }
    }

    /// Whether what has been asked of the backend cannot be taken back, or need not be.
    fn must_finish(&mut self) -> bool {
        match self.checkpoint.stage {
            Stage::Removing | Stage::Opening => true,
            Stage::Starting => self.checkpoint.was_running,
            // Until the backend says that it is rebalancing, only the slot holds the next worker.
            Stage::Settling => {
                let profile = self.turn.profile(&self.checkpoint.backend);
                let lag = profile.map(|(_, profile)| profile.rebalancing_lag).unwrap_or_default();
                !self.turn.is_due(after(self.since(), lag))
            }
            _ => false,
        }
    }

    /// An operation with a status and no checkpoint is not begun again on a guess.
    fn disown(&mut self) -> Outcome {
        let is_theirs =
            matches!(self.estate.resolve(self.ops, self.turn.seen.backends), Err(Unbound::Theirs));
        if self.status.phase == Phase::Running && !is_theirs {
            self.turn.confirm(Reading::Records)?;
            self.checkpoint.failure =
                "its stored progress has been lost, so nothing was rolled back; look \
                 at the storage node, and resume or restart it if need be"
                    .into();
            self.status.extension.reason = Some("CheckpointLost".into());
            return self.enter(Stage::Ended);
        }
        self.let_go().and(Err(Halt::Theirs))
    }

    fn let_go(&mut self) -> Outcome {
        if self.turn.free_slots()? && self.filing.is_protected {
            self.turn.unprotect()?;
        }
        Ok(())
    }

    /// Takes the finalizer. Returns whether it was there.
    pub fn protect(&mut self) -> bool {
        self.turn.plan.effects.extend((!self.filing.is_protected).then_some(Effect::Protect));
        self.filing.is_protected
    }

    /// Waits with no slot.
    pub fn hold_back(&mut self, blockers: Vec<Blocker>) -> Outcome {
        self.status.extension.blockers = blockers;
        Ok(self.turn.free_slots().map(drop)?)
    }

    pub fn is_undoing(&self) -> bool {
        self.status.extension.reason.is_some()
    }

    /// The stages of the action, or of its rollback.
    fn course(&self) -> Vec<Stage> {
        use Stage::{
            Cancelling, Closing, Moving, Opening, Removing, Settling, Starting, Stopping, Verifying,
        };
        let Checkpoint { action, was_open, was_running, bounces, .. } = self.checkpoint;
        let stages: &[(Stage, bool)] = match (action, self.is_undoing()) {
            (Action::Remove, false) => {
                &[Closing, Moving, Verifying, Removing, Settling].map(|it| (it, true))
            }
            (Action::Remove, true) => &[(Cancelling, true), (Opening, was_open)],
            // One that was found offline has passed no check, so nothing is sent that could stop it later.
            (Action::Shutdown, false) => &[(Stopping, was_running)],
            (Action::Restart, false) => &[(Stopping, bounces), (Starting, true), (Settling, true)],
            (Action::Shutdown | Action::Restart, true) => &[(Starting, was_running)],
            (Action::Suspend, false) => &[(Closing, true)],
            (Action::Suspend, true) => &[(Opening, was_open)],
            (Action::Resume, false) => &[(Opening, true)],
            (Action::Resume | Action::Migrate, _) => &[],
        };
        stages.iter().filter(|(_, is_needed)| *is_needed).map(|(stage, _)| *stage).collect()
    }

    pub fn enter_first(&mut self) -> Outcome {
        self.enter(self.course().first().copied().unwrap_or(Stage::Ended))
    }

    fn enter_next(&mut self) -> Outcome {
        let mut later = self.course().into_iter().skip_while(|it| *it != self.checkpoint.stage);
        self.enter(later.nth(1).unwrap_or(Stage::Ended))
    }

    /// Begins a stage. Nothing that was planned for the last one is done.
    pub fn enter(&mut self, stage: Stage) -> Outcome {
        self.turn.confirm(Reading::Records)?;
        let (limits, now) = (&self.turn.seen.config.storage_work, self.turn.now);
        let allowed = match stage {
            Stage::Admitting | Stage::Ended => None,
            Stage::Closing | Stage::Stopping | Stage::Cancelling => Some(limits.stop_timeout),
            Stage::Opening | Stage::Starting => Some(limits.start_timeout),
            Stage::Moving | Stage::Verifying | Stage::Removing => Some(limits.move_timeout),
            Stage::Settling => Some(limits.rebalance_timeout),
        };
        self.checkpoint.deadline = allowed.map(|allowed| self.turn.deadline_in(allowed.get()));
        (self.checkpoint.stage, self.checkpoint.since) = (stage, Some(whole_micros(now)));
        self.checkpoint.is_stuck = false;
        self.checkpoint.effort.renew();
        self.status.extension.blockers.clear();
        self.status.started_at.get_or_insert(whole_seconds(now));
        self.status.completed_at = (stage == Stage::Ended).then(|| whole_seconds(now));
        self.turn.plan = Plan { effects: Vec::new(), wake_at: Some(now) };
        Ok(())
    }

    /// Begins the rollback. If that is what fails, it is reported, and goes on.
    fn fail(&mut self, Fault { reason, message }: Fault) -> Outcome {
        self.turn.confirm(Reading::Records)?;
        if self.is_undoing() {
            (self.checkpoint.is_stuck, self.checkpoint.deadline) = (true, None);
            self.turn.plan.wake_at = Some(self.turn.now);
            return Ok(());
        }
        let (action, stage) = (self.checkpoint.action, self.checkpoint.stage);
        // The node is gone whatever the backend does next, and its checks hold later work.
        if (action, stage) == (Action::Remove, Stage::Settling) {
            return self.enter(Stage::Ended);
        }
        self.checkpoint.failure = text::line(&message);
        self.status.extension.reason = Some(reason.into());
        let has_no_rollback =
            matches!(stage, Stage::Admitting | Stage::Settling) || !self.status.triggered;
        if has_no_rollback { self.enter(Stage::Ended) } else { self.enter_first() }
    }

    /// Says what the operation waits for. Without news, it still waits for what it did.
    pub fn wait_for(&mut self, wait: Wait) {
        if let Some(blocker) = wait {
            self.status.extension.blockers = vec![blocker];
        }
    }

    /// When the stage began.
    pub fn since(&self) -> Timestamp {
        self.checkpoint.since.as_ref().map_or(self.filing.arrival.created_at, |since| since.0)
    }

    /// The worker, unless it is gone or another has taken its name.
    pub fn site(&self) -> Option<&'a Site> {
        self.turn
            .seen
            .site(&self.checkpoint.node)
            .filter(|it| it.node.uid == self.checkpoint.node_uid)
    }

    pub fn subject(&self) -> Subject {
        let Checkpoint { member, node, node_uid, .. } = self.checkpoint.clone();
        Subject { member, node, node_uid }
    }
}
