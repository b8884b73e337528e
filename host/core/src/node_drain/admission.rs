//! A NodeDrain's preflight and slots. Nothing has been changed when this stage fails.

use haulout_api::{
    node_drain::{DELETE_SNAPSHOTS_ANNOTATION, DataProgress, PAUSE_ANNOTATION, Stage},
    status::Blocker,
};

use super::step::{Halt, Outcome, Work, refusal, setback};
use crate::{
    Reading,
    budgets::{self, Limits},
    cluster::Node,
    holds::Holds,
    preflight::{self, CHECK_FAILED},
    slots::Ledger,
    storage::{self, Exodus, Inventory, MemberState, SNAPSHOTS_PRESENT, Stranded},
    text,
    work::{PAUSED, unreadable_holds, unreadable_ledger},
};

impl Work<'_> {
    pub(super) fn qualify(&mut self) -> Outcome {
        let outcome = self.admit();
        // A refusal of the host's own is reported beside the checks' answers.
        if let Err(Halt::Fault(fault)) = &outcome {
            let earlier = self.status.preflight.take();
            let checks = earlier.iter().flat_map(|preflight| &preflight.checks);
            let mut lines: Vec<_> =
                checks.map(|it| (it.name.clone(), it.passed, it.message.clone())).collect();
            if fault.reason != CHECK_FAILED {
                lines.push((fault.reason.into(), false, text::line(&fault.message)));
            }
            let report = preflight::status(lines, false, self.turn.now, earlier.as_ref());
            self.status.preflight = Some(report);
        }
        outcome
    }

    fn admit(&mut self) -> Outcome {
        self.vet_spec()?;
        let ledger = match self.turn.seen.ledger {
            Ok(ledger) => ledger,
            Err(fault) => return self.hold_back(vec![unreadable_ledger(fault)]),
        };
        let Some((backend, inventory)) = self.find_backend()? else { return Ok(false) };
        if !self.bind(backend, inventory)? {
            return Ok(false);
        }
        let (sources, sites) = (self.source_ids(), self.sites());
        let nodes: Vec<&Node> = sites.iter().map(|site| &*site.node).collect();
        let exodus = self.exodus(inventory, &sources);
        self.checkpoint.lowers_replication = exodus.lowers_replication();
        self.status.extension.progress = None;
        self.count_progress(inventory);
        self.vet_driver(backend)?;
        let mut blockers = self.rivals()?;
        self.vet_size(&nodes, ledger)?;
        let unreadable =
            nodes.iter().filter_map(|it| Some(unreadable_holds(it, &Holds::of(it).err()?)));
        blockers.extend(unreadable);
        blockers.extend(self.request.is_paused.then(|| {
            text::blocker(
                "Annotation",
                PAUSE_ANNOTATION,
                PAUSED,
                "remove it to let the drain begin",
            )
        }));

        let Some(admission) = self.turn.preflight(&sites, self.status.preflight.as_ref()) else {
            return Ok(false);
        };
        self.status.preflight = Some(admission.report.clone());
        if let Some(check) = admission.blockers.iter().find(|it| it.reason == CHECK_FAILED) {
            // After a restart, the latest answer may be the one that has been seen to.
            self.turn.confirm(Reading::Records)?;
            if !self.turn.vouch(&admission, true)? {
                return Ok(false);
            }
            return setback(CHECK_FAILED, check.to_string());
        }
        if admission.awaits_backend() {
            self.start_timer();
        } else {
            self.status.step_timers.remove(&Stage::PreflightPassed);
        }
        blockers.extend(admission.blockers.iter().cloned());
        let has_slots = ledger.slot_of(self.turn.owner).is_some();
        if has_slots && blockers.is_empty() {
            blockers.extend(self.turn.unread_backend(&nodes));
        }
        let arrival = self.request.filing.arrival;
        let Some(blockers) = self.turn.line_up(&admission, blockers, ledger, arrival) else {
            return Ok(false);
        };
        // While another node is away, a lack of room may be only for now.
        let budget = storage::budget_name(&backend.name);
        let is_whole = inventory.members.iter().all(|member| member.state == MemberState::Online)
            && ledger.slots.iter().all(|slot| !slot.budgets.contains(&budget));
        if blockers.is_empty() && !self.turn.vouch(&admission, has_slots)? {
            return Ok(false);
        }
        if (is_whole || blockers.is_empty())
            && let Some(stranded) = exodus.obstacle(self.checkpoint.lowers_replication)
            && self.turn.fresh_reading(&backend.name, None).is_some()
        {
            return strand(stranded);
        }
        if !blockers.is_empty() {
            return self.hold_back(blockers);
        }
        if self.turn.fresh_reading(&backend.name, None).is_none() {
            return Ok(false);
        }
        self.note_backend(inventory, &nodes);
        self.wait_for([]);
        Ok(!self.turn.claim_slots(&nodes, &self.checkpoint.storage_budgets))
    }

    /// Waits with no slot.
    fn hold_back(&mut self, blockers: Vec<Blocker>) -> Outcome {
        self.wait_for(blockers);
        self.turn.free_slots()?;
        Ok(false)
    }

    fn vet_size(&self, nodes: &[&Node], ledger: &Ledger) -> Outcome<()> {
        let storage = self.turn.storage_budgets(nodes, ledger).unwrap_or_default();
        let limits = Limits { configured: &self.turn.seen.config.budgets, storage };
        budgets::overflow(&limits, self.turn.seen.fleet, nodes).map_or(Ok(()), |(budget, most)| {
            let most = text::count(most, "node");
            let message = format!(
                "budget {budget} allows {most} out at once, so this drain can never fit; give it \
                 fewer sources, or raise the budget"
            );
            refusal("ExceedsBudget", message)
        })
    }

    /// Records what later stages need to know of the backend as it was.
    fn note_backend(&mut self, inventory: &Inventory, nodes: &[&Node]) {
        let checkpoint = &mut self.checkpoint;
        checkpoint.storage_budgets = self.turn.storage_budget_names(nodes);
        let votes = self.sources.iter().any(|source| inventory.votes(&source.member));
        checkpoint.voters = u32::try_from(inventory.voters.len()).ok().filter(|_| votes);
        let unplaced = inventory.members.iter().filter(|member| member.node.is_none());
        checkpoint.unplaced_members = unplaced.map(|member| member.id.clone()).collect();
    }

    pub(super) fn exodus<'b>(&self, inventory: &'b Inventory, sources: &'b [String]) -> Exodus<'b>
    where
        Self: 'b,
    {
        let (targets, deletes_snapshots) =
            (&self.request.spec.target_nodes, self.request.deletes_snapshots);
        Exodus { targets, deletes_snapshots, ..Exodus::of(inventory, sources) }
    }

    /// Counts what is still on the sources. Whatever has come since raises the totals.
    pub(super) fn count_progress(&mut self, inventory: &Inventory) {
        let replicas = self.sources.iter().flat_map(|source| inventory.volumes_on(&source.member));
        let (volumes_remaining, bytes_remaining) = replicas
            .fold((0, 0_u64), |(count, bytes), it| (count + 1, bytes.saturating_add(it.used)));
        let bytes_remaining = text::storable(bytes_remaining);
        let before = self.status.extension.progress.unwrap_or_default();
        self.status.extension.progress = Some(DataProgress {
            bytes_total: before.bytes_total.max(bytes_remaining),
            volumes_total: before.volumes_total.max(volumes_remaining),
            bytes_remaining,
            volumes_remaining,
        });
    }
}

/// Fails for data that has nowhere to go.
pub(super) fn strand<T>(Stranded { reason, mut message }: Stranded) -> Outcome<T> {
    if reason == SNAPSHOTS_PRESENT {
        message = format!(
            "{message}, or agree to lose them with the annotation {DELETE_SNAPSHOTS_ANNOTATION}=true"
        );
    }
    setback(reason, message)
}
