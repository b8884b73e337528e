//! What must be true of a status as it is stored, and of the objects that work creates.

use std::any::Any;

use haulout_api::{
    health::HealthEvent,
    maintenance::Phase,
    storage_nodes::{StorageNodeOps, ops},
    worker_drain::{self, WorkerDrain},
};
use haulout_core::{
    Procedure,
    holds::Owner,
    work::{Address, Notice},
};

use super::{Audited, Invariant};
use crate::{
    history::Fault,
    operator::Work,
    world::{Act, Resource, World, for_each_kind, index_of},
};

impl World {
    pub fn audit_status<W: Work>(&mut self, act: &Act, before: &W, after: &W) {
        let (old, new, uid) = (before.outline(), after.outline(), after.uid());
        self.audit.coverage.note_change(before, after);
        self.note(|| {
            let mut words = vec![act.owner.to_string()];
            after.states(&mut |_, state| words.push(format!("{state:?}")));
            words.extend(new.blockers.iter().map(|it| format!("[{} {}]", it.subject(), it.reason)));
            words.join(" ")
        });
        self.audit.intents.extend(new.intents.iter().map(|function| (uid.into(), *function)));
        for blocker in
            new.blockers.iter().filter(|it| old.blockers.iter().all(|old| old.reason != it.reason))
        {
            self.audit.coverage.note_wait(&blocker.reason);
            self.audit.stored_waits.insert((uid.into(), blocker.reason.clone()));
        }
        let is_endless = new.is_timed && new.deadline.is_none();
        self.require(Invariant::Waits, act, is_endless.then(|| "waits with no deadline".into()));
        if new.attempt.is_some() && new.attempt == old.attempt {
            let has_moved = old.deadline.zip(new.deadline).is_some_and(|(old, new)| old != new);
            self.require(Invariant::Intent, act, has_moved.then(|| "moved its deadline".into()));
            self.require(
                Invariant::Intent,
                act,
                (new.retries < old.retries).then(|| "forgot its retries".into()),
            );
        }
        if after.is_drained() && !before.is_drained() {
            let breach = after
                .nodes()
                .first()
                .and_then(|node| self.why_not_drained(index_of(node), act.decided_at));
            self.require(
                Invariant::Drained,
                act,
                breach.map(|why| format!("says Drained, and {why}")),
            );
        }
        if let [Some(before), Some(after)] =
            [before, after].map(|it| (it as &dyn Any).downcast_ref())
        {
            self.audit_roll(act, before, after);
        }
        if after.drain().is_some_and(|it| it.phase != Phase::Pending) {
            self.audit.began_at.entry(after.name().into()).or_insert(self.now);
        }
        self.note_bequest(after);
        self.audit_outages(act);
    }

    /// Notes the storage that work has left as it is, as it is meant to.
    fn note_bequest(&mut self, request: &dyn Any) {
        if let Some(checkpoint) =
            request.downcast_ref::<StorageNodeOps>().and_then(|it| it.checkpoint())
        {
            let takes_out =
                matches!(checkpoint.action, ops::Action::Shutdown | ops::Action::Suspend);
            let has_succeeded =
                checkpoint.stage == ops::Stage::Ended && checkpoint.failure.is_empty();
            if checkpoint.is_stuck || (takes_out && has_succeeded) {
                self.storage.bays[index_of(&checkpoint.node)].is_left_as_is = true;
            }
        } else if let Some(drain) = request.downcast_ref::<WorkerDrain>()
            && drain
                .status()
                .is_some_and(|it| it.failed_in == Some(worker_drain::Phase::RestartCalled))
        {
            // Deleting it now gives its storage up.
            self.audit.dropped.insert(drain.uid().into());
        }
    }

    /// The work that says of a node that it may be switched off, and that nobody has overridden.
    pub(super) fn vouches_for(&self, node: usize) -> Option<Owner> {
        let (dossier, mut found) = (&self.audit.nodes[node], None);
        for_each_kind!(W => {
            let drained = self.api.tables.all::<W>().filter(|it| it.is_drained() && !it.is_deleted());
            let mut here = drained.filter(|it| {
                let bound = it.drain().and_then(|it| it.node_uid.as_ref());
                bound == self.node(node).map(|it| &it.uid) && !dossier.overridden.contains(it.uid())
            });
            found = found.or(here.next().map(|it| it.owner()));
        });
        found
    }

    pub fn note_events(&mut self, owner: &Owner, notices: &[Notice]) {
        for notice in notices {
            self.audit.announced.insert((owner.uid.clone(), notice.reason.clone()));
        }
    }

    /// Someone will switch the machine off on a repair.
    pub fn audit_creation(&mut self, act: &Act, address: &Address) {
        self.note(|| format!("{} creates {} {}", act.owner, address.resource, address.name));
        if address.resource == "jobs" && self.is_contested(act) {
            self.audit.contested_jobs.insert(format!("jobs/{}", address.name));
        }
        let Some(node) =
            address.name.strip_prefix("reboot-").and_then(|it| it.get(..2)).map(index_of)
        else {
            return;
        };
        self.audit.coverage.note_effect("repair");
        let breach = self.why_not_drained(node, act.decided_at);
        self.require(
            Invariant::Drained,
            act,
            breach.map(|why| format!("has its node repaired, and {why}")),
        );
        let machine = &self.machines[node];
        let is_faulty = machine.faults.contains(&Fault::Drain)
            || machine.outbox.iter().any(|(fault, _)| *fault == Fault::Drain)
            || self.audit.nodes[node].faulty_until >= act.decided_at;
        let is_idle = act.owner.kind == "QuarantineDrain" && !is_faulty;
        self.require(
            Invariant::Drained,
            act,
            is_idle.then(|| "has a node repaired that has recovered".into()),
        );
    }

    /// NVSentinel takes an event in. It acts on each idempotency key once.
    pub fn publish(&mut self, act: &Act, event: &HealthEvent) {
        self.note(|| format!("{} publishes an event, healthy: {}", act.owner, event.is_healthy));
        self.audit.coverage.note_effect(if event.is_healthy { "clear" } else { "publish" });
        self.audit_intent(act, "publish");
        if !event.is_healthy {
            self.audit_clearance(act, index_of(&event.node_name), "publishes its event");
        }
        *self.published.entry(act.owner.uid.clone()).or_default() |= event.is_healthy;
    }

    pub(super) fn audit_intent(&mut self, act: &Act, function: &'static str) {
        let is_stored = self.audit.intents.contains(&(act.owner.uid.clone(), function));
        let breach =
            (!is_stored).then(|| format!("calls {function} before it has stored that it will"));
        self.require(Invariant::Intent, act, breach);
    }
}
