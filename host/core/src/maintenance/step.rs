//! The transitions of a NodeMaintenance.

use std::{sync::Arc, time::Duration};

use haulout_api::{
    drain::DrainSettings,
    maintenance::{Milestone, NodeMaintenanceStatus, Phase},
    names::{HOLDS_ANNOTATION, SLOTS_MAP},
    status::{Blocker, MicroTime, PreflightVerdict, Progress},
};
use jiff::Timestamp;

use super::{Observed, Request, Step, report};
use crate::{
    Effect, Plan, Reading, Unreadable, budgets,
    cluster::Node,
    drain::Survey,
    effect::after,
    holds::{Hold, Holds},
    preflight::whole_seconds,
    text,
};

const SCHEDULER_LAG: Duration = Duration::from_millis(500);

const NODE_NOT_FOUND: &str = "NodeNotFound";
const NODE_DELETED: &str = "NodeDeleted";
const NODE_REPLACED: &str = "NodeReplaced";
const DEADLINE_EXCEEDED: &str = "DeadlineExceeded";

/// Takes a request one step further.
///
/// A step asks for at most one write besides the status. Repeating a step, or losing any of its
/// effects, is harmless.
pub fn step(request: &Request, seen: Observed, now: Timestamp) -> Step {
    let mut work = Work {
        request,
        seen,
        now,
        settings: &request.drain.or(&seen.config.drain),
        status: request.status.clone().unwrap_or_default(),
        plan: Plan::default(),
    };
    match if request.is_withdrawn { work.restore() } else { work.advance() } {
        Ok(()) => Step {
            status: Some(report::complete(work.status, request, seen, now)),
            plan: work.plan,
        },
        Err(Unsure(reading)) => Step {
            status: None,
            plan: Plan { effects: vec![Effect::Read(reading)], wake_at: None },
        },
    }
}

/// The step cannot go on from a cache, and needs this reading.
struct Unsure(Reading);

type Outcome<T = ()> = Result<T, Unsure>;

struct Work<'a> {
    request: &'a Request,
    seen: Observed<'a>,
    now: Timestamp,
    settings: &'a DrainSettings,
    status: NodeMaintenanceStatus,
    plan: Plan,
}

impl<'a> Work<'a> {
    fn advance(&mut self) -> Outcome {
        self.status.arrival = Some(self.request.arrival.sequence);
        if self.status.observed_generation != self.request.generation {
            self.take_up_edit();
        }
        let node_is_lost = self.status.reason.as_deref().is_some_and(|r| r != DEADLINE_EXCEEDED);
        if self.status.phase == Phase::Overridden || node_is_lost {
            return self.let_go().map(drop);
        }
        let Some(node) = self.bind() else { return self.lose_node() };
        if !self.request.is_protected {
            self.plan.effects.push(Effect::Protect);
            return Ok(());
        }

        let holds = Holds::of(node);
        let hold = holds.as_ref().ok().and_then(|holds| holds.get(&self.request.owner));
        let was_held = self.status.has_reached(Milestone::Cordoned);
        if hold.map_or(was_held && !node.unschedulable, |hold| hold.overridden) {
            return self.yield_to_uncordon(node);
        }
        match (&holds, hold, was_held) {
            (Err(fault), _, false) => {
                self.wait_for(vec![unreadable_holds(node, fault)]);
                return Ok(());
            }
            (Ok(holds), None, false) => return self.qualify(node, Some(holds)),
            // Someone deleted the annotation. The node is out regardless, so it is recorded again.
            (Ok(holds), None, true) => {
                self.plan.effects.push(Effect::WriteNode(holds.place(self.hold())));
                return self.confirm(Reading::Records);
            }
            (Ok(_), Some(_), _) | (Err(_), _, true) => {}
        }
        // The same goes for the ledger.
        if self.claim_slot(node) {
            return self.confirm(Reading::Records);
        }
        let passed =
            self.status.preflight.as_ref().map(|p| p.verdict) == Some(PreflightVerdict::Passed);
        match self.status.phase {
            Phase::Pending if !passed => self.qualify(node, None),
            Phase::Pending => {
                self.start_draining();
                self.drain(node)
            }
            Phase::Draining | Phase::Drained => self.drain(node),
            Phase::Failed | Phase::Restoring | Phase::Overridden => Ok(()),
        }
    }

    fn take_up_edit(&mut self) {
        self.status.observed_generation = self.request.generation;
        match (self.status.phase, &self.status.started_at) {
            (Phase::Failed, _) => {
                let status = &mut self.status;
                (status.phase, status.reason, status.preflight) = (Phase::Pending, None, None);
                (status.started_at, status.deadline) = (None, None);
                status.blockers.clear();
            }
            // A change in the configuration never moves a deadline; the request's own does.
            (Phase::Draining, Some(started_at)) if self.request.drain.deadline.is_some() => {
                self.status.deadline = self.deadline_from(started_at.0);
            }
            _ => {}
        }
    }

    /// The node that the request is bound to, binding it first if need be.
    fn bind(&mut self) -> Option<&'a Arc<Node>> {
        let node = self.seen.node?;
        // A node younger than the request is not the one that was meant, unless it was edited since.
        let was_meant =
            node.created_at <= self.request.arrival.created_at || self.request.generation > 1;
        if self.status.node_uid.is_none() && was_meant {
            self.status.node_uid = Some(node.uid.clone());
        }
        (self.status.node_uid.as_ref() == Some(&node.uid)).then_some(node)
    }

    fn lose_node(&mut self) -> Outcome {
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

    fn yield_to_uncordon(&mut self, node: &Node) -> Outcome {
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

    /// Preflight, then a slot, then the cordon. A restarted request has no `vacancy` to fill: it
    /// holds its node already, and only passes preflight again.
    fn qualify(&mut self, node: &'a Arc<Node>, vacancy: Option<&Holds>) -> Outcome {
        let (seen, owner) = (self.seen, &self.request.owner);
        let ledger = match seen.ledger {
            Ok(ledger) => ledger,
            Err(fault) => {
                self.wait_for(vec![unreadable_ledger(fault)]);
                return Ok(());
            }
        };
        let Some(survey) = self.survey(node).filter(|survey| survey.is_settled) else {
            return Ok(());
        };
        let question = survey.question();
        let checks = &seen.memory.checks;
        let Some(run) = checks.consult(&question, &mut self.plan, self.now) else { return Ok(()) };
        let mut blockers = survey.refusals();
        let report = run.report(&blockers, self.status.preflight.as_ref());
        blockers.extend(run.blockers());

        let has_slot = ledger.slot_of(owner).is_some();
        if !blockers.is_empty() {
            if has_slot && vacancy.is_some() {
                self.let_go()?;
            }
        } else if !has_slot {
            let arrival = self.request.arrival;
            blockers = budgets::obstacles(&seen.config.budgets, seen.fleet, ledger, node, arrival);
        }
        if blockers.is_empty() {
            if !checks.vouch(&question, has_slot, &mut self.plan, self.now) {
                return Ok(());
            }
            if !has_slot && budgets::counts_outages(&seen.config.budgets, node) {
                self.confirm(Reading::Fleet)?;
            }
            if !self.claim_slot(node) {
                self.plan
                    .effects
                    .extend(vacancy.map(|holds| Effect::WriteNode(holds.place(self.hold()))));
            }
        }
        self.status.preflight = Some(report);
        self.wait_for(blockers);
        Ok(())
    }

    /// Claims a slot unless the request has one. Returns whether that takes a write.
    fn claim_slot(&mut self, node: &Node) -> bool {
        let owner = &self.request.owner;
        let Some(ledger) = self.seen.ledger.ok().filter(|l| l.slot_of(owner).is_none()) else {
            return false;
        };
        let budgets = budgets::covering(&self.seen.config.budgets, node);
        self.plan.effects.push(Effect::WriteSlots(ledger.with_claim(owner, node, budgets)));
        true
    }

    fn hold(&self) -> Hold {
        Hold {
            owner: self.request.owner.clone(),
            reason: self.request.reason.clone(),
            since: whole_seconds(self.now).0,
            cordon: true,
            marks: self.seen.config.cordon.clone(),
            overridden: false,
        }
    }

    fn start_draining(&mut self) {
        let now = Timestamp::from_microsecond(self.now.as_microsecond()).unwrap_or(self.now);
        self.status.phase = Phase::Draining;
        self.status.started_at = Some(MicroTime(now));
        self.status.deadline = self.deadline_from(now);
    }

    fn deadline_from(&self, start: Timestamp) -> Option<MicroTime> {
        self.settings.time_allowed().map(|allowed| MicroTime(after(start, allowed.get())))
    }

    fn drain(&mut self, node: &'a Arc<Node>) -> Outcome {
        let Some(mut survey) = self.survey(node) else {
            // Just after a restart, the pods that remain may all turn out to be skipped ones.
            if !self.seen.memory.rulings.is_empty() {
                self.enforce_deadline();
            }
            return Ok(());
        };
        let was_drained = self.status.phase == Phase::Drained;
        if let Some(drained) = self.status.condition(Milestone::Drained).filter(|_| was_drained) {
            let skipped = self.status.progress.unwrap_or_default().skipped;
            survey.keep_unruled_pods(drained.last_transition_time.0, skipped as usize);
        }
        let remaining = survey.departures().count();
        let volumes = if remaining == 0 { survey.lingering_volumes() } else { Vec::new() };
        let is_clear = remaining == 0 && volumes.is_empty();
        if is_clear != was_drained {
            if !survey.is_settled || (is_clear && !self.scheduler_has_caught_up()) {
                return Ok(());
            }
            self.confirm(Reading::Everything)?;
        }
        self.count_progress(remaining, survey.fates.len() - remaining);
        if is_clear {
            (self.status.phase, self.status.deadline) = (Phase::Drained, None);
            self.wait_for(Vec::new());
            return Ok(());
        }
        if was_drained {
            self.start_draining();
        }
        let pods = self.seen.memory.evictions.advance(&survey, &mut self.plan, self.now);
        self.wait_for(if pods.is_empty() { volumes } else { pods });
        self.enforce_deadline();
        self.plan.effects.iter().try_for_each(|effect| match effect {
            Effect::Remove(removal) => self.confirm(removal.needs),
            _ => Ok(()),
        })
    }

    /// The scheduler learns of a cordon through its own cache, and binds pods until it does.
    fn scheduler_has_caught_up(&mut self) -> bool {
        let caught_up_at = self.status.started_at.as_ref().map(|at| after(at.0, SCHEDULER_LAG));
        caught_up_at.is_none_or(|at| self.plan.is_due(at, self.now))
    }

    fn survey(&mut self, node: &'a Arc<Node>) -> Option<Survey<'a>> {
        let scene = self.seen.scene(node, self.settings, &self.request.reason);
        Survey::take(scene, &self.seen.memory.rulings, &mut self.plan, self.now)
    }

    fn count_progress(&mut self, remaining: usize, skipped: usize) {
        let [remaining, skipped] =
            [remaining, skipped].map(|n| u32::try_from(n).unwrap_or(u32::MAX));
        let before = self.status.progress.unwrap_or_default();
        let departed = before.total.saturating_sub(before.remaining);
        let total = before.total.max(departed.saturating_add(remaining));
        self.status.progress = Some(Progress { total, remaining, skipped });
    }

    /// Fails a drain that is out of time. It keeps its hold and its slot, and forces nothing.
    fn enforce_deadline(&mut self) {
        let deadline =
            self.status.deadline.as_ref().filter(|_| self.status.phase == Phase::Draining);
        if deadline.is_some_and(|deadline| self.plan.is_due(deadline.0, self.now)) {
            self.plan = Plan::default();
            self.status.phase = Phase::Failed;
            self.status.reason = Some(DEADLINE_EXCEEDED.into());
            self.status.message = format!(
                "the deadline passed while waiting for {}; the node stays cordoned: clear that and \
                 run `haulout drain {} --retry`, or release it",
                report::awaited(&self.status.blockers).unwrap_or_else(|| "its pods".into()),
                self.request.node_name
            );
        }
    }

    fn restore(&mut self) -> Outcome {
        (self.status.phase, self.status.reason, self.status.deadline) =
            (Phase::Restoring, None, None);
        if self.let_go()? {
            self.confirm(Reading::Records)?;
            self.plan.effects.push(Effect::Unprotect);
        }
        Ok(())
    }

    /// Lifts the hold, and only then frees the slot. Returns whether both are done.
    fn let_go(&mut self) -> Outcome<bool> {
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

    fn wait_for(&mut self, blockers: Vec<Blocker>) {
        self.status.blockers = blockers;
    }

    fn confirm(&self, needed: Reading) -> Outcome {
        if self.seen.reading >= needed { Ok(()) } else { Err(Unsure(needed)) }
    }
}

fn unreadable_holds(node: &Node, fault: &Unreadable) -> Blocker {
    let message = format!(
        "its annotation {HOLDS_ANNOTATION} {fault}; restore or remove it. \
         Once it is removed, the node's cordon is yours to lift"
    );
    text::blocker("Node", &node.name, "HoldsUnreadable", &message)
}

fn unreadable_ledger(fault: &Unreadable) -> Blocker {
    let message = format!("it {fault}; delete it, and it is rebuilt from the work in progress");
    text::blocker("ConfigMap", SLOTS_MAP, "SlotsUnreadable", &message)
}
