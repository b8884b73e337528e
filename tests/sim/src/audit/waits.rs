//! Once the world is at rest, all work has ended or names something that truly holds it.

use std::sync::Arc;

use haulout_api::{
    names::{FAULTS_ANNOTATION, LEFTOVERS_ANNOTATION},
    status::Blocker,
};
use haulout_core::{
    cluster::{Attachment, Node, Pod},
    holds::Owner,
    slots::Slot,
};

use super::{Invariant, holds::records};
use crate::{
    history::Fault,
    operator::Work,
    simulation::QUIET,
    world::{
        Bound, GATE, ONLY, Resource, STORAGE_CHECK, StoredJournal, World, for_each_kind, index_of,
        is_in_replica_set, timestamp,
    },
};

/// A request of any kind.
struct Waiter {
    owner: Owner,
    nodes: Vec<usize>,
    has_arrived: bool,
    blockers: Vec<Blocker>,
    is_overdue: bool,
}

impl Waiter {
    fn is_named_by(&self, blocker: &Blocker) -> bool {
        self.owner.kind == blocker.kind
            && [&*self.owner.name, self.owner.address().1].contains(&&*blocker.name)
    }

    fn awaits_budget(&self) -> bool {
        !self.has_arrived && self.blockers.iter().any(|it| it.kind == "Budget")
    }
}

impl World {
    pub fn audit_rest(&mut self) {
        let mut all = Vec::new();
        for_each_kind!(W => all.extend(self.api.tables.all::<W>().map(|it| self.waiter(it))));
        for waiter in all.iter().filter(|waiter| !waiter.has_arrived) {
            if let Some(breach) = self.why_not_waiting(waiter, &all) {
                self.violate(Invariant::Waits, format!("{} {breach}", waiter.owner));
            }
        }
        self.audit_rolls();
        for node in 0..self.setup.nodes {
            let breach = self.vouches_for(node).zip(self.why_not_drained(node, self.now));
            if let Some((owner, why)) = breach {
                self.violate(Invariant::Drained, format!("{owner} stays Drained, and {why}"));
            }
            self.audit_faults(node);
        }
    }

    fn waiter<W: Work>(&self, request: &Arc<W>) -> Waiter {
        let outline = request.outline();
        // Timers are late by as much as clocks have jumped, and the executor may put one off.
        let long_ago = timestamp(self.now.saturating_sub(QUIET + 120_000), 0);
        Waiter {
            owner: request.owner(),
            nodes: request.nodes().iter().map(|name| index_of(name)).collect(),
            has_arrived: outline.has_arrived,
            blockers: outline.blockers.to_vec(),
            is_overdue: outline.deadline.is_some_and(|deadline| deadline < long_ago),
        }
    }

    fn why_not_waiting(&self, waiter: &Waiter, all: &[Waiter]) -> Option<String> {
        if waiter.blockers.is_empty() {
            return Some("has not ended, and names no wait".into());
        }
        if waiter.is_overdue {
            return Some("waits on past its deadline".into());
        }
        if awaits(waiter, &waiter.owner, all, all.len()) {
            return Some("waits for work that waits for it".into());
        }
        waiter.blockers.iter().find_map(|blocker| {
            let wait = format!("{} ({})", blocker.subject(), blocker.reason);
            let event = (waiter.owner.uid.clone(), blocker.reason.clone());
            if self.audit.stored_waits.contains(&event) && !self.audit.announced.contains(&event) {
                return Some(format!("has had no Event for its wait on {wait}"));
            }
            (!self.is_true(blocker, waiter, all))
                .then(|| format!("waits for {wait}, which does not hold it"))
        })
    }

    fn is_true(&self, blocker: &Blocker, waiter: &Waiter, all: &[Waiter]) -> bool {
        let (tables, bays, name) = (&self.api.tables, &self.storage.bays, &*blocker.name);
        let is_down = |node: usize| bays[node].member.is_some() && !bays[node].is_online();
        let others = || (0..self.setup.nodes).filter(|node| waiter.nodes != [*node]);
        let has_snapshot = || {
            self.storage.volumes.iter().any(|it| it.kind != haulout_core::storage::VolumeKind::Data)
        };
        match (&*blocker.kind, &*blocker.reason) {
            ("Check", _) if name == GATE => {
                waiter.nodes.iter().any(|it| self.machines[*it].veto.is_some())
            }
            ("Check", _) if name == STORAGE_CHECK => {
                others().any(|it| is_down(it) && bays[it].stores)
            }
            ("Check", _) if name == "NoOtherConversion" => all.iter().any(|it| {
                it.owner != waiter.owner
                    && matches!(&*it.owner.kind, "NodeDrain" | "StorageMigration")
            }),
            ("Check", _) if name == "NoAbandonedNode" => {
                tables.all::<Node>().any(|it| it.annotations.contains_key(LEFTOVERS_ANNOTATION))
            }
            ("Check", _) if name == "NoSnapshotsAtRisk" => has_snapshot(),
            ("Check", _) if name == "RoomForNextNode" => self.lacks_target(),
            ("Backend", "SnapshotsPresent") => has_snapshot(),
            ("Backend", "NoTargetForVolume" | "NoRoomOnTargets") => self.lacks_target(),
            ("Budget", "Pause") => false,
            ("Budget", "OtherDomain") => {
                let is_out = |node: &usize| {
                    self.takes_out(*node).is_some()
                        || self.ledger().slots.iter().any(|it| index_of(&it.node) == *node)
                };
                (0..self.setup.nodes)
                    .filter(is_out)
                    .any(|out| waiter.nodes.iter().any(|it| it % 2 != out % 2))
            }
            ("Budget", _) | ("Backend", "Tolerance" | "Quorum") => {
                self.is_full(blocker, waiter, all)
            }
            ("Backend", "BackendWorking") => {
                self.audit.stalled_at.get(&waiter.owner.uid).is_some_and(|at| at + QUIET > self.now)
            }
            ("Backend", "StorageRecovering" | "MemberOffline") => {
                (0..bays.len()).any(|it| !bays[it].is_online())
            }
            // With its claim lost, an operation may remove a member that a drain has begun to stop.
            ("Backend", "StorageStopping") => waiter
                .nodes
                .iter()
                .any(|it| bays[*it].was_removed && self.audit.nodes[*it].slot.is_lost),
            ("Pod", reason) => tables.value::<Bound<Pod>>(name).is_some_and(|pod| match reason {
                "DisruptionBudget" => {
                    self.budgets_over(&pod.it).any(|it| it.disruptions_allowed == 0)
                }
                "AwaitingEviction" => {
                    !self.is_being_drained(pod.node)
                        || self.budgets_over(&pod.it).any(|it| it.disruptions_allowed == 0)
                }
                "AwaitingReplacement" => !self
                    .pods()
                    .any(|it| is_in_replica_set(&it.it) && it.it.ready && it.node != pod.node),
                "Terminating" if waiter.owner.kind == "ExternalDrain" => {
                    self.machines[pod.node].is_off
                }
                "NodeUnreachable" => self.machines[pod.node].is_off,
                "StorageRecovering" => !pod.it.ready,
                // Those that are bound whatever the cordon all have one controller.
                "KeepsReturning" => name.starts_with("guest"),
                reason => reason == "UsesVolume",
            }),
            ("VolumeAttachment", _) => {
                waiter.nodes.iter().any(|it| tables.on::<Attachment>(*it).next().is_some())
            }
            ("Node", "NodeNotReady") => self.machines[index_of(name)].is_off,
            ("Node", "NodeCordoned") => self.is_cordoned(index_of(name)),
            ("Node", "NodeQuarantined") => self
                .node(index_of(name))
                .is_some_and(|it| it.annotations.contains_key(FAULTS_ANNOTATION)),
            ("PersistentVolumeClaim", _) => self.is_pinned,
            ("Annotation", "Paused") => {
                tables.drains.get(waiter.owner.address().1).is_some_and(|it| {
                    it.value.meta().annotations.as_ref().is_some_and(|it| it.contains_key(name))
                })
            }
            ("Lease", _) => tables.objects.contains_key(&*format!("leases/{name}")),
            _ => all.iter().any(|it| it.is_named_by(blocker) && self.holds_up(it, blocker)),
        }
    }

    /// Work that has got where it was going keeps others waiting only by having its node, or by failing.
    fn holds_up(&self, other: &Waiter, blocker: &Blocker) -> bool {
        let has_slot = self.ledger().slots.iter().any(|slot| slot.claims.contains(&other.owner));
        match &*blocker.reason {
            "StorageInUse" | "NodeHeld" => {
                let mut holds = other.nodes.iter().flat_map(|it| &self.audit.nodes[*it].holds);
                let has_node =
                    other.owner.kind == "WorkerDrain" || holds.any(|it| it.owner == other.owner);
                has_slot || (has_node && self.audit.lost_claims.contains(&other.owner.uid))
            }
            "StorageStopping" | "StorageRecovering" | "Testing" => !other.has_arrived,
            _ => true,
        }
    }

    /// Whether some volume could not leave some node for one that is up and open.
    fn lacks_target(&self) -> bool {
        let takes = |node: usize| {
            let bay = &self.storage.bays[node];
            bay.is_online() && bay.stores && !bay.is_closed
        };
        let mut volumes = self.storage.volumes.iter();
        volumes.any(|it| !(0..self.setup.nodes).any(|node| takes(node) && !it.is_on(node)))
    }

    /// Nodes that have a slot and wait for room themselves are no reason alone: they would wait for
    /// each other for ever.
    fn is_full(&self, blocker: &Blocker, waiter: &Waiter, all: &[Waiter]) -> bool {
        let (terms, ledger, bays) = (self.terms(), self.ledger(), &self.storage.bays);
        let is_waiters =
            |slot: &Slot| self.node_of(slot).is_some_and(|it| waiter.nodes.contains(&it));
        let is_claimed = |slot: &Slot| all.iter().any(|it| slot.claims.contains(&it.owner));
        let slots = ledger.slots.iter().filter(|slot| is_claimed(slot) && !is_waiters(slot));
        let is_recorded = |node: usize| slots.clone().any(|slot| self.node_of(slot) == Some(node));
        // A node that is out counts even if its slot was in a ledger that someone deleted.
        let has_slot = |node: usize| is_recorded(node) || self.takes_out(node).is_some();
        let others = || (0..self.setup.nodes).filter(|node| !waiter.nodes.contains(node));
        let is_down = |node: usize| bays[node].counts() && !bays[node].is_online();
        let down = others().filter(|it| has_slot(*it) || is_down(*it)).count()
            + slots.clone().filter(|slot| self.node_of(slot).is_none()).count();
        let waits_too =
            |node: usize| all.iter().any(|it| it.nodes.contains(&node) && it.awaits_budget());
        let stalled =
            others().filter(|it| has_slot(*it) && !is_down(*it) && waits_too(*it)).count();
        let unrecorded = || others().filter(|it| has_slot(*it) && !is_recorded(*it));
        let (used, limit) = match (&*blocker.name, &*blocker.reason) {
            ("all", "MaxParallel") => {
                (slots.clone().count() + unrecorded().count(), terms.max_parallel)
            }
            ("odd", _) => {
                let nodes = slots.clone().map(|slot| index_of(&slot.node)).chain(unrecorded());
                (nodes.filter(|node| node % 2 == 1).count(), terms.pool.unwrap_or(u32::MAX))
            }
            ("all", _) => {
                let out = others().filter(|it| {
                    has_slot(*it) || self.is_cordoned(*it) || self.machines[*it].is_off
                });
                let unplaced = slots.clone().filter(|slot| self.node_of(slot).is_none());
                (out.count() + unplaced.count(), terms.max_unavailable.unwrap_or(u32::MAX))
            }
            (_, "Quorum") if self.voters().count() < 3 => return true,
            _ if stalled == down && ledger.slots.iter().any(is_waiters) => return false,
            (_, "Tolerance") if blocker.kind == "Budget" && !waiter.nodes.is_empty() => {
                (down, terms.tolerance)
            }
            // A removal and a change to the whole backend go alone.
            _ => (down, 1),
        };
        used > 0 && used + waiter.nodes.len().max(1) > limit as usize
    }

    /// A fault that was acknowledged is stored, and is acted on unless the breaker has tripped.
    fn audit_faults(&mut self, index: usize) {
        let Some(node) = self.node(index).cloned() else { return };
        let is_tripped =
            self.api.tables.value::<StoredJournal>(ONLY).is_some_and(|it| it.says_tripped);
        for fault in [Fault::Drain, Fault::Cordon, Fault::Taint, Fault::Expel] {
            let is_open = self.machines[index].faults.contains(&fault);
            let is_held =
                self.audit.nodes[index].holds.iter().any(|it| it.owner.kind == "Quarantine");
            if is_open != records(&node, fault) {
                let detail =
                    format!("{} lacks an event about {fault:?} that was acknowledged", node.name);
                self.violate(Invariant::Intent, detail);
            } else if is_open && !is_held && !is_tripped {
                self.violate(
                    Invariant::Waits,
                    format!("nothing is done about a fault of {}", node.name),
                );
            }
        }
    }
}

/// Whether a chain of at most this many waits leads from `waiter` to `owner`.
fn awaits(waiter: &Waiter, owner: &Owner, all: &[Waiter], depth: usize) -> bool {
    let mut awaited = all
        .iter()
        .filter(|it| !it.has_arrived && waiter.blockers.iter().any(|b| it.is_named_by(b)));
    depth > 0 && awaited.any(|it| it.owner == *owner || awaits(it, owner, all, depth - 1))
}
