//! The transitions of a NodeMaintenance.

mod admission;
mod draining;
mod ending;

use std::sync::Arc;

use draining::DEADLINE_EXCEEDED;
use haulout_api::{
    drain::DrainSettings,
    maintenance::{Milestone, NodeMaintenanceStatus, Phase},
    names::HOLDS_ANNOTATION,
    status::Blocker,
};
use jiff::Timestamp;

use super::{Observed, Request, Step, report};
use crate::{Effect, Plan, Reading, Unreadable, cluster::Node, holds::Holds, text};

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
    let outcome = if request.is_withdrawn { work.restore() } else { work.advance() };
    if let Err(Unsure(reading)) = outcome {
        work.plan = Plan { effects: vec![Effect::Read(reading)], wake_at: None };
        // Nothing that the step concluded stands. But if readings keep failing, that must be
        // reported, and must not put off the deadline.
        let Some(stored) = request.status.as_ref().filter(|_| seen.memory.setback.is_some()) else {
            return Step { status: None, plan: work.plan };
        };
        work.status = stored.clone();
        work.enforce_deadline();
    }
    Step { status: Some(report::complete(work.status, request, seen, now)), plan: work.plan }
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
        match self.status.phase {
            Phase::Pending if !self.status.has_passed_preflight() => self.qualify(node, None),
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
