//! The transitions of a WorkerDrain.

use std::collections::BTreeSet;

use haulout_api::{
    status::Blocker,
    worker_drain::{Phase, WorkerDrain, WorkerDrainStatus, WorkerMember},
};
use jiff::Timestamp;

use super::{Cause, UNNEEDED, filing, node_name, report};
use crate::{
    Effect, Plan, Reading,
    preflight::whole_micros,
    storage::{self, Subject},
    work::{
        DEADLINE_EXCEEDED, Fault, Filing, Observed, Site, Step, Turn, Unsure, Wait,
        unreadable_holds,
    },
};

/// Takes a drain one step further. Repeating a step, or losing any of its effects, is harmless.
pub fn step(drain: &WorkerDrain, seen: Observed, now: Timestamp) -> Step<WorkerDrainStatus> {
    let filing = &filing(drain);
    let mut work = Work {
        drain,
        filing,
        status: drain.status.clone().unwrap_or_default(),
        turn: Turn::new(&filing.owner, seen, now).because("stopping its storage"),
    };
    if let Err(unsure) = work.advance() {
        work.turn.plan = unsure.into();
        let Some(stored) = seen.fallback(drain.status.as_ref()) else {
            return Step { status: None, plan: work.turn.plan };
        };
        work.status = stored.clone();
    }
    let status = report::complete(work.status, node_name(drain), seen);
    Step { status: Some(status), plan: work.turn.plan }
}

pub(super) type Outcome<T = ()> = Result<T, Unsure>;

pub(super) struct Work<'a> {
    pub drain: &'a WorkerDrain,
    pub filing: &'a Filing,
    pub status: WorkerDrainStatus,
    pub turn: Turn<'a>,
}

impl<'a> Work<'a> {
    fn advance(&mut self) -> Outcome {
        let generation = self.drain.metadata.generation.unwrap_or_default();
        let is_retried = self.status.observed_generation != generation && !self.filing.is_withdrawn;
        self.status.observed_generation = generation;
        self.status.arrival = Some(self.filing.arrival.sequence);
        self.status.since.get_or_insert(whole_micros(self.turn.now));
        if self.status.phase == Phase::Complete || self.is_given_up() {
            return self.let_go();
        }
        let site = self.turn.seen.site(node_name(self.drain));
        let Some(site) = site.filter(|site| site.node.uid == self.drain.spec.node_uid) else {
            return self.finish(Some(UNNEEDED));
        };
        if !self.filing.is_protected && !self.filing.is_withdrawn {
            self.turn.plan.effects.push(Effect::Protect);
            return Ok(());
        }
        // Someone may have deleted the ledger. The node is out regardless.
        let budgets = self.backends().iter().map(|name| storage::budget_name(name)).collect();
        if !self.status.members.is_empty() && self.turn.claim_slot_in(&site.node, budgets) {
            return self.turn.confirm(Reading::Records);
        }
        let cause = Cause::of(&site.node, self.turn.seen.fleet, self.drain.spec.follows_cordon);
        match cause {
            Ok(cause) => self.follow(site, cause, is_retried)?,
            Err(fault) => self.wait_for(Some(unreadable_holds(&site.node, &fault))),
        }
        self.enforce_deadline()
    }

    fn follow(&mut self, site: &'a Site, cause: Option<Cause>, is_retried: bool) -> Outcome {
        let failed_in = self.status.failed_in.filter(|_| self.status.phase == Phase::Failed);
        let is_late = self.status.reason.as_deref() == Some(DEADLINE_EXCEEDED);
        match (failed_in.unwrap_or(self.status.phase), cause) {
            (Phase::Detected, Some(cause)) => self.qualify(site, cause),
            (Phase::Detected, None) if self.status.members.is_empty() => {
                self.finish(Some(UNNEEDED))
            }
            (Phase::Detected | Phase::ShutdownCalled, None) => self.enter(Phase::RestartCalled),
            (Phase::RestartCalled, Some(_)) => self.enter(Phase::Detected),
            (phase, _) if failed_in.is_some() && is_retried => self.enter(phase),
            // One that is only late may be waiting for another worker, and needs nobody's help.
            (Phase::ShutdownCalled, Some(_)) if failed_in.is_some() && !is_late => {
                self.await_mending()
            }
            (Phase::ShutdownCalled, Some(_)) => self.stop(site),
            (Phase::Draining, Some(_)) => self.keep_stopped(site),
            (Phase::Draining, None) => self.await_node(site),
            (Phase::RestartCalled, None) => self.bring_back(site),
            // Only an edit of the status by hand leads here.
            (Phase::Complete | Phase::Failed, _) => self.enter(Phase::Detected),
        }
    }

    /// Deleting a drain ends it only if that leaves no storage stopped that could still be started.
    fn is_given_up(&self) -> bool {
        let has_given_up =
            self.status.failed_in == Some(Phase::RestartCalled) && !self.status.outlives_deletion;
        self.filing.is_withdrawn && (self.status.members.is_empty() || has_given_up)
    }

    fn let_go(&mut self) -> Outcome {
        if self.turn.free_slots()? && self.filing.is_protected {
            self.turn.unprotect()?;
        }
        Ok(())
    }

    pub fn finish(&mut self, reason: Option<&str>) -> Outcome {
        self.enter(Phase::Complete)?;
        self.status.members.clear();
        self.status.reason = reason.map(Into::into);
        Ok(())
    }

    /// Begins a phase. Nothing that was planned for the last one is done.
    pub fn enter(&mut self, phase: Phase) -> Outcome {
        self.turn.confirm(Reading::Records)?;
        let limits = &self.turn.seen.config.storage_work;
        let allowed = match phase {
            Phase::ShutdownCalled => Some(limits.stop_timeout),
            Phase::RestartCalled => Some(limits.start_timeout),
            _ => None,
        };
        let status = &mut self.status;
        (status.phase, status.reason, status.failed_in) = (phase, None, None);
        (status.since, status.is_back) = (Some(whole_micros(self.turn.now)), false);
        (status.active_member, status.blockers) = (None, Vec::new());
        status.effort.renew();
        self.status.deadline = allowed.map(|allowed| self.turn.deadline_in(allowed.get()));
        self.turn.plan = Plan { effects: Vec::new(), wake_at: Some(self.turn.now) };
        Ok(())
    }

    /// Fails the drain, unless it has failed already. It keeps its slot.
    pub fn fail(&mut self, Fault { reason, message }: Fault) -> Outcome {
        if self.status.phase == Phase::Failed {
            return Ok(());
        }
        self.turn.confirm(Reading::Records)?;
        let (status, node) = (&mut self.status, node_name(self.drain));
        status.outlives_deletion = self.filing.is_withdrawn;
        status.message = report::failure(status.phase, node, reason, &message);
        (status.failed_in, status.phase) = (Some(status.phase), Phase::Failed);
        (status.reason, status.deadline) = (Some(reason.into()), None);
        self.turn.plan = Plan { effects: Vec::new(), wake_at: Some(self.turn.now) };
        Ok(())
    }

    fn enforce_deadline(&mut self) -> Outcome {
        let awaited =
            || self.status.blockers.first().map_or("its backend".into(), Blocker::to_string);
        let fault = self.turn.overdue(self.status.deadline.as_ref(), awaited);
        fault.map_or(Ok(()), |fault| self.fail(fault))
    }

    /// Says what the drain waits for. Without news, it still waits for what it did.
    pub fn wait_for(&mut self, wait: Wait) {
        if let Some(blocker) = wait {
            self.status.blockers = vec![blocker];
        }
    }

    /// When the phase began.
    pub fn since(&self) -> Timestamp {
        self.status.since.as_ref().map_or(self.turn.now, |since| since.0)
    }

    /// The backends of its members.
    pub fn backends(&self) -> BTreeSet<String> {
        self.status.members.iter().map(|member| member.backend.clone()).collect()
    }

    pub fn subject(&self, member: &WorkerMember) -> Subject {
        let (node, node_uid) = (node_name(self.drain).into(), self.drain.spec.node_uid.clone());
        Subject { member: member.id.clone(), node, node_uid }
    }
}
