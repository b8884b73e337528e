//! From a new request to the cordon.

use std::sync::Arc;

use haulout_api::{names::SLOTS_MAP, status::Blocker};

use super::{Outcome, Work};
use crate::{
    Effect, Reading, Unreadable, budgets,
    cluster::Node,
    holds::{Hold, Holds},
    preflight::whole_seconds,
    text,
};

impl<'a> Work<'a> {
    /// Preflight, then a slot, then the cordon. A restarted request has no `vacancy` to fill: it
    /// holds its node already, and only passes preflight again.
    pub(super) fn qualify(&mut self, node: &'a Arc<Node>, vacancy: Option<&Holds>) -> Outcome {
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
    pub(super) fn claim_slot(&mut self, node: &Node) -> bool {
        let owner = &self.request.owner;
        let Some(ledger) = self.seen.ledger.ok().filter(|l| l.slot_of(owner).is_none()) else {
            return false;
        };
        let budgets = budgets::covering(&self.seen.config.budgets, node);
        self.plan.effects.push(Effect::WriteSlots(ledger.with_claim(owner, node, budgets)));
        true
    }

    pub(super) fn hold(&self) -> Hold {
        Hold {
            owner: self.request.owner.clone(),
            reason: self.request.reason.clone(),
            since: whole_seconds(self.now).0,
            cordon: true,
            marks: self.seen.config.cordon.clone(),
            overridden: false,
        }
    }
}

fn unreadable_ledger(fault: &Unreadable) -> Blocker {
    let message = format!("it {fault}; delete it, and it is rebuilt from the work in progress");
    text::blocker("ConfigMap", SLOTS_MAP, "SlotsUnreadable", &message)
}
