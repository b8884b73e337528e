//! How many nodes are out by our doing. That is counted from the holds and the operations, and
//! the ledger tells only when each was let in.

use haulout_api::{
    external_drain::ExternalDrain,
    maintenance::Phase,
    quarantine_drain::QuarantineDrain,
    storage_nodes::{StorageNodeOps, ops},
};
use haulout_core::{
    Procedure,
    holds::Owner,
    slots::{Ledger, Slot},
};

use super::{Audited, GRACE, Invariant};
use crate::{
    Millis, history,
    world::{Act, DRAIN_TIME, NAMES, PAUSE, Resource, World, index_of, timestamp},
};

/// How a node came by its slot.
#[derive(Default, Clone, Copy)]
pub struct Terms {
    pub opened_at: Millis,
    /// Someone else began its drain, which needs no room in the configured budgets.
    is_foreign: bool,
    /// Its storage was down already, and so adds nothing to the backend's.
    was_down: bool,
    /// It was in a ledger that someone deleted, or was freed while two replicas led.
    pub is_lost: bool,
}

impl World {
    pub fn note_lost_ledger(&mut self) {
        self.audit.paused_at = None;
        for slot in &self.ledger().slots {
            self.audit.lost_claims.extend(slot.claims.iter().map(|owner| owner.uid.clone()));
            if let Some(node) = self.node_of(slot) {
                self.audit.nodes[node].slot.is_lost = true;
            }
        }
    }

    pub(super) fn node_of(&self, slot: &Slot) -> Option<usize> {
        (0..self.setup.nodes).find(|node| self.node(*node).is_some_and(|it| it.uid == slot.uid))
    }

    pub fn audit_ledger(&mut self, act: &Act, before: &Ledger, after: &Ledger) {
        self.note(|| {
            let slots = after.slots.iter().map(|slot| {
                let claims: Vec<_> = slot.claims.iter().map(|it| &*it.name).collect();
                format!(
                    "{} {}{}",
                    slot.node,
                    claims.join("+"),
                    if slot.resting.is_empty() { "" } else { " resting" }
                )
            });
            format!("{} writes the ledger: {:?}", act.owner, slots.collect::<Vec<_>>())
        });
        let has = |ledger: &Ledger, slot: &Slot, owner: &Owner| {
            ledger.slots.iter().any(|it| it.uid == slot.uid && it.claims.contains(owner))
        };
        for slot in &before.slots {
            for owner in slot.claims.iter().filter(|owner| !has(after, slot, owner)) {
                self.audit_freeing(act, slot, owner);
            }
            if let Some(node) =
                self.node_of(slot).filter(|_| after.slots.iter().all(|it| it.uid != slot.uid))
            {
                let (is_contested, dossier) = (self.is_contested(act), &mut self.audit.nodes[node]);
                dossier.slot.is_lost &= dossier.is_out || is_contested;
            }
        }
        for slot in after
            .slots
            .iter()
            .filter(|it| has(after, it, &act.owner) && !has(before, it, &act.owner))
        {
            self.audit.stood_down.remove(&act.owner.uid);
            if self.audit.lost_claims.contains(&act.owner.uid) {
                self.audit.admissions.push(act.clone());
                continue;
            }
            self.audit.claims.insert(act.owner.uid.clone(), act.decided_at);
            self.audit.admissions.push(act.clone());
            if let Some(node) = self.node_of(slot) {
                self.audit_claim(act, node, before.slots.iter().all(|it| it.uid != slot.uid));
            }
        }
        self.audit_pause(act, before, after);
    }

    /// Among planned drains, and while the clocks are true.
    fn audit_pause(&mut self, act: &Act, before: &Ledger, after: &Ledger) {
        if !act.terms.pauses || self.audit.has_skew || self.leap > 0 {
            self.audit.paused_at = None;
        } else if before.slots.len() != after.slots.len()
            && matches!(&*act.owner.kind, "NodeMaintenance" | "ExternalDrain")
        {
            let is_early = self
                .audit
                .paused_at
                .replace(act.decided_at)
                .is_some_and(|at| self.now < at + PAUSE)
                && after.slots.len() > before.slots.len()
                && !self.audit.lost_claims.contains(&act.owner.uid);
            self.require(
                Invariant::Budgets,
                act,
                is_early.then(|| "takes a slot within the pause".into()),
            );
        }
    }

    fn audit_claim(&mut self, act: &Act, node: usize, is_first: bool) {
        // A request may have gone since the last write that was judged.
        for other in 0..self.setup.nodes {
            self.audit.nodes[other].is_out &= self.takes_out(other).is_some();
        }
        let bay = &self.storage.bays[node];
        let was_down = !bay.is_online() || !act.knows_of(bay.changed_at) && bay.changed_at > 0;

        let slot = &mut self.audit.nodes[node].slot;
        if is_first && !slot.is_lost {
            *slot = Terms { opened_at: act.decided_at, ..Terms::default() };
            slot.is_foreign = act.owner.kind == "WorkerDrain";
        }
        slot.was_down |= was_down;
        let slot = *slot;
        let is_exempt = slot.is_lost || !is_first || self.brings_up(&act.owner);
        let bays = &self.storage.bays;
        let is_down = |it: usize| {
            bays[it].counts() && !bays[it].is_online() && act.knows_of(bays[it].changed_at)
        };
        let is_taken = |it: usize| {
            bays[it].counts() && self.audit.nodes[it].is_out && !self.audit.nodes[it].slot.is_lost
        };
        let down =
            (0..bays.len()).filter(|it| *it == node || is_down(*it) || is_taken(*it)).count();
        if down > act.terms.tolerance as usize && bays[node].counts() && !was_down && !is_exempt {
            let breach = format!(
                "claims {}, which makes {down} down where {} may be",
                NAMES[node], act.terms.tolerance
            );
            self.require(Invariant::Tolerance, act, Some(breach));
        }
        let is_exempt = is_exempt || slot.is_foreign;
        let Some(limit) = act.terms.max_unavailable.filter(|_| !is_exempt) else { return };
        // The nodes are read from the API server, so whatever came before the step counts.
        let is_known = |it: usize| {
            self.audit.nodes[it].disturbed_at.max(self.machines[it].cordoned_at) < act.decided_at
        };
        let is_unavailable = |it: usize| {
            self.node(it).is_some_and(|it| it.unschedulable)
                || self.machines[it].is_off && self.node(it).is_some()
        };
        let others = (0..self.setup.nodes).filter(|it| *it != node);
        let count = others
            .filter(|it| (is_known(*it) && is_unavailable(*it)) || self.is_counted(*it))
            .count()
            + 1;
        let is_over = count > limit as usize && is_known(node) && !is_unavailable(node);
        let breach =
            is_over.then(|| format!("makes it {count} nodes unavailable, where {limit} may be"));
        self.require(Invariant::Budgets, act, breach);
    }

    fn audit_freeing(&mut self, act: &Act, slot: &Slot, owner: &Owner) {
        let is_others = *owner != *act.owner;
        self.require(
            Invariant::Budgets,
            act,
            is_others.then(|| format!("frees the slot of {owner}")),
        );
        let Some(node) = self.node_of(slot) else { return };
        if self.audit.dropped.contains(&owner.uid) {
            self.storage.bays[node].is_left_as_is = true;
            return;
        }
        // The ledger and the node are two writes, so one leader may free what the other is using.
        if self.is_contested(act) {
            self.audit.lost_claims.insert(owner.uid.clone());
            self.audit.nodes[node].slot.is_lost = true;
            return;
        }
        let is_held = self.audit.nodes[node].holds.iter().any(|hold| hold.owner == *owner);
        self.require(
            Invariant::Budgets,
            act,
            is_held.then(|| "frees its slot before its hold".into()),
        );
        let is_early = self.is_still_drained(owner, node);
        self.require(
            Invariant::Budgets,
            act,
            is_early.then(|| "frees its slot while the other tool has its node".into()),
        );
        let bay = &self.storage.bays[node];
        let is_away =
            bay.stopped_by.as_deref() == Some(owner) && bay.member.is_some() && !bay.is_left_as_is;
        self.require(
            Invariant::Tolerance,
            act,
            is_away.then(|| "frees its slot with its storage stopped".into()),
        );
        let bay = &self.storage.bays[node];
        let is_unsettled = bay.rebalancing > 0
            && bay.started_by.as_deref() == Some(owner)
            && owner.kind == "WorkerDrain";
        self.require(
            Invariant::Tolerance,
            act,
            is_unsettled.then(|| "frees its slot before the backend has rebalanced".into()),
        );
        if owner.kind == "StorageNodeOps" && self.storage.bays[node].is_online() {
            self.audit.stood_down.insert(owner.uid.clone());
            self.audit_outages(act);
        }
    }

    /// Whether an ExternalDrain has let evictions pass, under a cordon that nobody has touched since.
    fn is_still_drained(&self, owner: &Owner, node: usize) -> bool {
        let dossier = &self.audit.nodes[node];
        let drain = self.api.tables.value::<ExternalDrain>(&owner.name);
        drain.is_some_and(|it| it.uid() == owner.uid && !it.is_deleted())
            && dossier.released_at.contains_key(&owner.uid)
            && self
                .audit
                .claims
                .get(&owner.uid)
                .is_some_and(|at| dossier.disturbed_at + GRACE < *at)
            && self.is_closed(node)
    }

    fn brings_up(&self, owner: &Owner) -> bool {
        let operation = self.api.tables.value::<StorageNodeOps>(owner.address().1);
        operation.is_some_and(|it| match it.spec.action {
            ops::Action::Resume => true,
            ops::Action::Restart => !it.checkpoint().is_some_and(|it| it.bounces),
            // It has nothing left to do to a member that is down.
            ops::Action::Shutdown => it.checkpoint().is_some_and(|it| {
                let bay = &self.storage.bays[index_of(&it.node)];
                !bay.is_online() || bay.changed_at + GRACE > self.now
            }),
            _ => false,
        }) || (owner.kind == "StorageNodeOps" && operation.is_none())
    }

    /// The work that has a node out of service, if any has.
    pub(super) fn takes_out(&self, node: usize) -> Option<&str> {
        let (dossier, tables) = (&self.audit.nodes[node], &self.api.tables);
        let holds = dossier
            .holds
            .iter()
            .filter(|it| it.is_admitted() && !dossier.overridden.contains(&it.owner.uid));
        // A quarantine gives its place up once it has drained the node, or has had its time.
        let still_drains = |name: &str| {
            tables.value::<QuarantineDrain>(name).is_some_and(|it| {
                let soon = timestamp(self.now + self.leap + 60_000, -DRAIN_TIME.cast_signed());
                let status = it.drain().filter(|_| it.status().is_some_and(|it| !it.was_drained));
                status.is_some_and(|it| {
                    it.phase == Phase::Draining
                        && it.started_at.as_ref().is_some_and(|it| it.0 > soon)
                })
            })
        };
        let mut holders = holds
            .map(|it| &it.owner)
            .filter(|it| it.kind != "QuarantineDrain" || still_drains(&it.name));
        let operations = tables.all::<StorageNodeOps>().filter_map(|it| it.checkpoint());
        let mut operations = operations.filter(|it| {
            let is_running = !matches!(it.stage, ops::Stage::Admitting | ops::Stage::Ended)
                && !self.audit.stood_down.contains(&it.uid);
            let takes_out = match it.action {
                ops::Action::Shutdown => it.was_running,
                action => {
                    it.bounces || matches!(action, ops::Action::Remove | ops::Action::Suspend)
                }
            };
            is_running && takes_out && self.node(node).is_some_and(|node| node.uid == it.node_uid)
        });
        holders.next().map(|owner| &*owner.uid).or_else(|| operations.next().map(|it| &*it.uid))
    }

    fn is_counted(&self, node: usize) -> bool {
        let dossier = &self.audit.nodes[node];
        dossier.is_out && !dossier.slot.is_lost && !dossier.slot.is_foreign
    }

    /// Counts again after a write, and holds any node that has just gone out to the limits.
    pub(super) fn audit_outages(&mut self, act: &Act) {
        let mut newcomer = None;
        for node in 0..self.setup.nodes {
            let is_out = self.takes_out(node).is_some();
            if !std::mem::replace(&mut self.audit.nodes[node].is_out, is_out) && is_out {
                newcomer = Some(node);
            }
        }
        let Some(node) = newcomer.filter(|it| !self.audit.nodes[*it].slot.is_lost) else { return };
        // A limit that is lowered takes no slot back.
        let since = self.audit.nodes[node].slot.opened_at;
        let terms = self
            .audit
            .admissions
            .iter()
            .filter(|it| it.decided_at + 5000 >= since)
            .map(|it| it.terms);
        let most =
            |limit: fn(history::Terms) -> u32| terms.clone().map(limit).max().unwrap_or(0) as usize;
        let count = |counts: &dyn Fn(usize) -> bool| {
            if counts(node) { (0..self.setup.nodes).filter(|it| counts(*it)).count() } else { 0 }
        };
        let is_stored = |it: usize| {
            let dossier = &self.audit.nodes[it];
            dossier.is_out
                && !dossier.slot.is_lost
                && !dossier.slot.was_down
                && self.storage.bays[it].counts()
        };
        let budgets = [
            (
                Invariant::Budgets,
                "all",
                count(&|it| self.is_counted(it)),
                most(|it| it.max_parallel),
            ),
            (
                Invariant::Budgets,
                "odd",
                count(&|it| self.is_counted(it) && it % 2 == 1),
                most(|it| it.pool.unwrap_or(u32::MAX)),
            ),
            (
                Invariant::Budgets,
                "one pool at a time",
                count(&|it| self.is_counted(it) && (it == node || it % 2 != node % 2)),
                most(|it| if it.one_pool { 1 } else { u32::MAX }),
            ),
            (Invariant::Tolerance, "the backend", count(&is_stored), most(|it| it.tolerance)),
        ];
        for (invariant, budget, count, limit) in budgets {
            let breach = (count > limit).then(|| {
                format!(
                    "takes {} out, which makes {count} where {budget} allows {limit}",
                    NAMES[node]
                )
            });
            self.require(invariant, act, breach);
        }
    }

    /// Whatever disrupts a node needs a slot, and the checks' leave from when that was claimed.
    pub(super) fn audit_clearance(&mut self, act: &Act, node: usize, deed: &str) {
        let claim = self.audit.claims.get(&act.owner.uid);
        let Some(&claimed_at) = claim.filter(|_| !self.audit.stood_down.contains(&act.owner.uid))
        else {
            return self.require(Invariant::Budgets, act, Some(format!("{deed} with no slot")));
        };
        // A WorkerDrain may act for the work that opened the slot, and has been through preflight.
        let slot = self.audit.nodes[node].slot;
        let checked_at = if act.owner.kind == "WorkerDrain" {
            claimed_at.min(slot.opened_at)
        } else {
            claimed_at
        };
        let is_vetoed =
            self.machines[node].veto.is_some_and(|(_, since)| since + GRACE < checked_at);
        self.require(
            Invariant::Preflight,
            act,
            is_vetoed.then(|| format!("{deed} while a check holds it")),
        );
    }
}
