//! From a new request to the cordon.

use haulout_api::status::PreflightVerdict;

use super::{Outcome, Work};
use crate::{
    Effect,
    cluster::Node,
    holds::Holds,
    storage,
    work::{Site, unreadable_ledger},
};

impl<'a> Work<'a> {
    /// Preflight, then a slot, then the cordon. A restarted request has no `vacancy` to fill: it
    /// holds its node already, and only passes preflight again.
    pub(super) fn qualify(&mut self, site: &'a Site, vacancy: Option<&Holds>) -> Outcome {
        let ledger = match self.turn.seen.ledger {
            Ok(ledger) => ledger,
            Err(fault) => {
                self.wait_for(vec![unreadable_ledger(fault)]);
                return Ok(());
            }
        };
        let previous = self.status.preflight.as_ref();
        let admission = if self.request.terms.reach.empties() {
            self.turn.preflight(&[site], previous)
        } else {
            self.turn.preflight_storage(
                site,
                |pod| pod.daemon_set().is_none() && !pod.is_mirror(),
                previous,
            )
        };
        let Some(admission) = admission else { return Ok(()) };
        let mut blockers = admission.blockers.clone();
        let has_slot = ledger.slot_of(&self.request.owner).is_some();
        if has_slot && blockers.is_empty() {
            blockers.extend(self.turn.unread_backend(&[&site.node]));
        }
        if self.request.evacuate && blockers.is_empty() {
            let Some(obstacles) = self.vet_evacuation(site) else { return Ok(()) };
            blockers = obstacles;
        }
        // Passing is what lets a request that holds its node go on.
        let mut report = admission.report.clone();
        if !blockers.is_empty() {
            report.verdict = PreflightVerdict::Failed;
            if has_slot && vacancy.is_some() {
                self.let_go()?;
            }
        }
        let Some(blockers) = self.turn.line_up(&admission, blockers, ledger, self.request.arrival)
        else {
            return Ok(());
        };
        if blockers.is_empty() {
            if !self.turn.vouch(&admission, has_slot)? {
                return Ok(());
            }
            self.note_storage(site);
            if !self.claim_slot(&site.node)
                && let Some(holds) = vacancy
            {
                self.turn.plan.effects.push(Effect::WriteNode(holds.place(self.hold())));
            }
        }
        self.status.preflight = Some(report);
        self.wait_for(blockers);
        Ok(())
    }

    /// Records what later steps need to know of the node's storage as it was.
    fn note_storage(&mut self, site: &Site) {
        let mut backends = self.turn.seen.backends.iter();
        self.status.had_storage_pod |= backends.any(|it| site.storage_pods(it).next().is_some());
        let budgets = self.turn.storage_budget_names(&[&site.node]);
        self.status.backends =
            budgets.iter().filter_map(|it| storage::backend_of(it)).map(Into::into).collect();
        if self.request.evacuate && !self.has_begun_evacuating() {
            self.status.evacuation = Some(self.plan_evacuation(site));
        }
    }

    /// Claims a slot unless the request has one. Returns whether that takes a write.
    pub(super) fn claim_slot(&mut self, node: &Node) -> bool {
        let has_slot = self.turn.seen.ledger.is_ok_and(|l| l.slot_of(self.turn.owner).is_some());
        !has_slot && self.turn.claim_slots(&[node], &self.turn.storage_budget_names(&[node]))
    }
}
