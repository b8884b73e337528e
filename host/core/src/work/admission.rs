//! Preflight, then slots, then the hold: the one way in which work takes a node out of service.

use haulout_api::{
    names::SLOTS_MAP,
    status::{Blocker, PreflightStatus},
};

use super::{ACTIVE_POLL, IDLE_POLL, Observed, Site, Turn, Unsure, backend_blocker};
use crate::{
    Effect, Reading, Unreadable,
    budgets::{self, Arrival},
    cluster::{Node, Pod},
    holds::Hold,
    plugin::Question,
    preflight::{self, Run, whole_seconds},
    slots::Ledger,
    storage, text,
};

/// What the checks have said about all the nodes that some work wants.
pub(crate) struct Admission<'a> {
    asked: Vec<(&'a Site, Question, &'a Run)>,
    /// The checks and the pods that hold the work.
    pub blockers: Vec<Blocker>,
    pub report: PreflightStatus,
}

impl<'a> Admission<'a> {
    fn nodes(&self) -> Vec<&'a Node> {
        self.asked.iter().map(|(site, ..)| &*site.node).collect()
    }

    /// Whether a check has counted other nodes that had a slot.
    fn has_counted_others(&self) -> bool {
        self.asked.iter().any(|(.., run)| run.saw_departing && !run.question.departing.is_empty())
    }

    /// Whether a storage driver is among what holds the work.
    pub fn awaits_backend(&self) -> bool {
        self.asked.iter().any(|(.., run)| run.awaits_backend())
    }
}

impl<'a> Turn<'a> {
    /// Consults the policies and the checks. Returns `None` until all have answered.
    pub fn preflight(
        &mut self,
        sites: &[&'a Site],
        previous: Option<&PreflightStatus>,
    ) -> Option<Admission<'a>> {
        let (mut asked, mut blockers) = (Vec::new(), Vec::new());
        for &site in sites {
            let Some(survey) = self.survey(site).filter(|survey| survey.is_settled) else {
                continue;
            };
            let (question, checks) = (survey.question(), &self.memory_of(site).checks);
            if let Some(run) = checks.consult(&question, &mut self.plan, self.now) {
                blockers.extend(survey.refusals());
                asked.push((site, question, run));
            }
        }
        (asked.len() == sites.len()).then(|| {
            let runs: Vec<&Run> = asked.iter().map(|(.., run)| *run).collect();
            let report = preflight::report(&runs, Some(&blockers), previous);
            for blocker in runs.iter().flat_map(|run| run.blockers()) {
                if !blockers.iter().any(|known| known.is_same_wait(&blocker)) {
                    blockers.push(blocker);
                }
            }
            Admission { asked, blockers, report }
        })
    }

    /// Consults the checks for work that evicts nothing itself. `leaves` says which pods others will.
    pub fn preflight_storage(
        &mut self,
        site: &'a Site,
        leaves: impl Fn(&Pod) -> bool,
        previous: Option<&PreflightStatus>,
    ) -> Option<Admission<'a>> {
        let question = self.scene(site).question(site.tenancy.pods.iter().map(|pod| leaves(pod)));
        let run = self.memory_of(site).checks.consult(&question, &mut self.plan, self.now)?;
        Some(Admission {
            blockers: run.blockers().collect(),
            report: preflight::report(&[run], None, previous),
            asked: vec![(site, question, run)],
        })
    }

    /// All that keeps work from its slots, given what its checks and its own rules hold against it.
    /// Returns `None` while the checks are asked again.
    ///
    /// Checks may object only to the nodes that are out. That must not cost the work its place in the
    /// queue, so it waits for the full budgets too, and then for an answer from after its turn has come.
    pub fn line_up(
        &mut self,
        admission: &Admission,
        mut blockers: Vec<Blocker>,
        ledger: &Ledger,
        arrival: Arrival,
    ) -> Option<Vec<Blocker>> {
        if ledger.slot_of(self.owner).is_some() {
            return Some(blockers);
        }
        if blockers.is_empty() {
            return Some(self.queue(admission, ledger, arrival));
        }
        if !admission.has_counted_others() || !blockers.iter().all(budgets::may_pass_in_queue) {
            return Some(blockers);
        }
        let mut full = self.queue(admission, ledger, arrival);
        full.retain(|blocker| blocker.kind == budgets::BLOCKER_KIND);
        if full.is_empty() && self.renew(admission) {
            return None;
        }
        blockers.extend(full);
        Some(blockers)
    }

    /// The budgets that keep the work from its slots now.
    pub fn queue(&mut self, nodes: &Admission, ledger: &Ledger, arrival: Arrival) -> Vec<Blocker> {
        let (nodes, seen) = (nodes.nodes(), self.seen);
        // A backend counts such a claim as down, so work that joined it would seem to add nothing.
        let mut resting = nodes.iter().filter(|node| ledger.is_resting(node));
        if let Some(rival) = resting.find_map(|node| self.storage_rival(node)) {
            return vec![rival];
        }
        let blockers = match self.storage_budgets(&nodes, ledger) {
            Ok(storage) => {
                let limits = budgets::Limits { configured: &seen.config.budgets, storage };
                budgets::obstacles(limits, seen.fleet, ledger, &nodes, arrival)
            }
            Err(unread) => vec![unread],
        };
        if blockers.is_empty() && !ledger.has_admitted(&nodes) {
            let (configured, clock) = (&seen.config.budgets, (&mut self.plan, self.now));
            let ahead = || budgets::ahead_of(configured, seen.fleet, ledger, &nodes);
            return budgets::pause::obstacles(configured, ledger, &nodes, ahead, clock);
        }
        let earlier = seen.fleet.waiters.iter().take_while(|waiter| waiter.arrival < arrival);
        for backend in seen.backends {
            let names = [backend.name.clone(), storage::budget_name(&backend.name)];
            if blockers.iter().any(|blocker| names.contains(&blocker.name)) {
                self.poll(&backend.name, ACTIVE_POLL);
            } else if !blockers.is_empty()
                && nodes.iter().any(|node| backend.covers(node))
                && earlier.clone().any(|waiter| waiter.awaits_storage.contains(&names[1]))
            {
                // By an old reading that one may seem to fit, and to take the last slot.
                self.poll(&backend.name, IDLE_POLL);
            }
        }
        blockers
    }

    /// The budgets of the backends that the nodes may belong to, from their latest readings.
    pub fn storage_budgets(
        &self,
        nodes: &[&Node],
        ledger: &Ledger,
    ) -> Result<Vec<storage::Budget<'a>>, Blocker> {
        let seen = self.seen;
        let backends = seen.backends.iter().filter(|it| nodes.iter().any(|node| it.covers(node)));
        let budgets = backends.map(|backend| {
            match seen.memory.storage.reading(&backend.name).map(|reading| &reading.outcome) {
                Some(Ok(inventory)) => {
                    Ok(storage::Budget::of(backend, inventory, seen.fleet, ledger))
                }
                Some(Err(failure)) => Err(failure.blocker(&backend.name)),
                None => {
                    Err(backend_blocker(&backend.name, "BackendLoading", "it has yet to be read"))
                }
            }
        });
        budgets.collect()
    }

    /// A backend of these nodes whose latest reading has failed, though the checks' own may not have.
    /// Work that has its slots passes no [queue](Self::queue), and would take it to have nothing there.
    pub fn unread_backend(&mut self, nodes: &[&Node]) -> Option<Blocker> {
        let unread = self.storage_budgets(nodes, Ledger::empty()).err()?;
        self.poll(&unread.name, ACTIVE_POLL);
        Some(unread)
    }

    /// Whether the checks' answers are recent enough to act on. If not, they are asked again.
    pub fn vouch(&mut self, admission: &Admission, has_slot: bool) -> Result<bool, Unsure> {
        // The answers for one node must not grow old while those for another are awaited.
        let took = admission.asked.iter().map(|(.., run)| run.took);
        let slack = took.max().filter(|_| admission.asked.len() > 1).unwrap_or_default();
        let mut are_fresh = true;
        for (site, question, run) in &admission.asked {
            let checks = &self.memory_of(site).checks;
            if !checks.are_fresh(question, has_slot, slack, self.now) {
                are_fresh = false;
                if has_slot || !self.gives_way(run, admission) {
                    checks.ask(question, &mut self.plan);
                }
            }
        }
        let configured = &self.seen.config.budgets;
        let counts_outages = |node: &&Node| budgets::counts_outages(configured, node);
        if are_fresh && !has_slot && admission.nodes().iter().any(counts_outages) {
            self.confirm(Reading::Fleet)?;
        }
        Ok(are_fresh)
    }

    /// Whether to let earlier work go first. Each slot that is taken outdates every answer that has
    /// counted the nodes with one, so of the checks that run together only one would be of use.
    fn gives_way(&mut self, run: &Run, admission: &Admission) -> bool {
        let Observed { config, fleet, ledger, .. } = self.seen;
        let Some(ledger) = ledger.ok().filter(|_| run.saw_departing) else { return false };
        let ahead = budgets::ahead_of(&config.budgets, fleet, ledger, &admission.nodes());
        ahead > 0 && !self.is_due(run.turn_comes_at(ahead))
    }

    /// Asks the checks again if they answered while another node, which is back now, had a slot.
    /// Returns whether it did.
    pub fn renew(&mut self, admission: &Admission) -> bool {
        let mut outdated = admission.asked.iter();
        let Some((site, question, _)) =
            outdated.find(|(_, now, run)| !run.question.departing.is_subset(&now.departing))
        else {
            return false;
        };
        self.memory_of(site).checks.ask(question, &mut self.plan);
        true
    }

    /// The names of the storage budgets that count any of the nodes, as far as is known.
    pub fn storage_budget_names(&self, nodes: &[&Node]) -> Vec<String> {
        let budgets = self.storage_budgets(nodes, &Ledger::default()).unwrap_or_default();
        let counting = budgets.into_iter().filter(|it| nodes.iter().any(|node| it.covers(node)));
        counting.map(|budget| budget.name).collect()
    }

    fn ledger_without_claim(&self) -> Option<&'a Ledger> {
        self.seen.ledger.ok().filter(|ledger| ledger.slot_of(self.owner).is_none())
    }

    /// Claims a node's slot in these budgets alone, unless the work has one. Returns whether that
    /// takes a write.
    pub fn claim_slot_in(&mut self, node: &Node, budgets: Vec<String>) -> bool {
        let claimed =
            self.ledger_without_claim().map(|ledger| ledger.with_claim(self.owner, node, budgets));
        claimed.map(|ledger| self.write_slots(ledger)).is_some()
    }

    /// Claims a node for work that waits for no budget, only to keep other work off. Unless the node
    /// is out already, the slot rests, and so lets nothing past the queue. Returns whether that takes
    /// a write.
    pub fn claim_unadmitted(&mut self, node: &Node, budgets: Vec<String>) -> bool {
        let Some(ledger) = self.ledger_without_claim() else { return false };
        let is_out = ledger.has_admitted(&[node]);
        let claimed = ledger.with_claim(self.owner, node, budgets);
        let rested = claimed.with_rest(self.owner).filter(|_| !is_out);
        self.write_slots(rested.unwrap_or(claimed));
        true
    }

    /// Claims a slot for each node and for no other. Returns whether that takes a write.
    pub fn claim_slots(&mut self, nodes: &[&Node], storage: &[String]) -> bool {
        let is_claimed = |ledger: &&Ledger| {
            let claimed = ledger.slots.iter().filter(|slot| slot.claims.contains(self.owner));
            claimed.clone().count() == nodes.len()
                && claimed.into_iter().all(|slot| nodes.iter().any(|node| node.uid == slot.uid))
        };
        let Some(ledger) = self.seen.ledger.ok().filter(|ledger| !is_claimed(ledger)) else {
            return false;
        };
        let claimed = nodes.iter().fold(ledger.without_claim(self.owner), |ledger, node| {
            let configured = budgets::covering(&self.seen.config.budgets, node);
            ledger.with_claim(self.owner, node, [&configured, storage].concat())
        });
        self.write_slots(claimed);
        true
    }

    /// Replaces the ledger.
    pub fn write_slots(&mut self, mut next: Ledger) {
        let before = self.seen.ledger.unwrap_or(Ledger::empty());
        budgets::pause::stamp(&self.seen.config.budgets, before, &mut next, self.now);
        self.plan.effects.push(Effect::WriteSlots(next));
    }

    /// A hold that cordons its node, with the configured taints and labels.
    pub fn hold(&self) -> Hold {
        Hold {
            owner: self.owner.clone(),
            reason: self.brief.reason.into(),
            since: whole_seconds(self.now).0,
            cordon: true,
            marks: self.seen.config.cordon.clone(),
            overridden: false,
            stop_storage: false,
        }
    }
}

pub(crate) fn unreadable_ledger(fault: &Unreadable) -> Blocker {
    let message = format!("it {fault}; delete it, and it is rebuilt from the work in progress");
    text::blocker("ConfigMap", SLOTS_MAP, "SlotsUnreadable", &message)
}
