//! What must be true of each eviction, and of a node that is said to be drained.

use haulout_core::{
    cluster::{Attachment, Pod},
    drain::Method,
    storage::MemberState,
};

use super::Invariant;
use crate::{
    Millis,
    history::Flavour,
    simulation::QUIET,
    world::{Act, Bound, NAMES, SOLO, WEB, World, is_in_replica_set, is_solo, is_storage_pod},
};

impl World {
    pub fn audit_removal(&mut self, act: &Act, seen: &Pod, pod: &Bound<Pod>, method: Method) {
        let (node, name) = (pod.node, &pod.it.name);
        self.note(|| format!("{} removes {name} from {}: {method:?}", act.owner, NAMES[node]));
        let (effect, is_allowed) = match method {
            Method::Evict(_) => ("evict", true),
            Method::Delete(_) => (
                "delete",
                act.terms.patient && name.starts_with(WEB) && act.owner.kind != "NodeMaintenance",
            ),
            Method::SetAside => ("set-aside", name.starts_with(SOLO)),
            Method::ForceDelete => {
                ("force-delete", act.terms.force_delete && pod.it.grace_ends_at.is_some())
            }
        };
        self.audit.coverage.note_effect(effect);
        let dossier = &self.audit.nodes[node];
        let is_as_before = dossier.lost_foreign_cordon && self.is_cordoned(node);
        let holds = dossier.holds.iter().filter(|it| it.owner == *act.owner).any(|it| {
            (is_as_before && it.cordon && !it.overridden)
                || !dossier.overridden.contains(&act.owner.uid)
        });
        let has_just_held =
            dossier.released_at.get(&act.owner.uid).is_some_and(|at| !act.knows_of(*at));
        let breach = if pod.it.uid != seen.uid {
            Some("it has never seen")
        } else if !holds && !has_just_held {
            Some("is on a node that it does not hold")
        } else if !is_allowed {
            Some("may only be evicted")
        } else if matches!(method, Method::Evict(_)) && seen.ready && self.is_unreplaced(pod) {
            Some("has had no replacement")
        } else if pod.it.daemon_set().is_some() {
            Some("is a DaemonSet's")
        } else {
            let is_serving = holds && self.serves(pod) && self.must_know_of_start(act, pod);
            is_serving.then_some("serves storage that runs")
        };
        self.require(
            Invariant::Evictions,
            act,
            breach.map(|it| format!("removes pod {name}, which {it}")),
        );
        self.audit_clearance(act, node, "removes a pod");
    }

    pub fn audit_foreign_eviction(&mut self, pod: &Bound<Pod>) {
        self.note(|| format!("someone evicts {}", pod.it.name));
        let mut holds = self.audit.nodes[pod.node].holds.iter();
        if self.setup.guards
            && (self.is_unreplaced(pod) || holds.all(|it| it.owner.kind != "ExternalDrain"))
        {
            let detail = format!("the guard lets pod {} go before its turn", pod.it.name);
            self.violate(Invariant::Evictions, detail);
        }
        // Storage that someone else has started is stopped again without waiting for its guard.
        let bay = &self.storage.bays[pod.node];
        let is_stopped_again = bay.state == MemberState::Stopping
            && bay.woken_at.is_some_and(|at| self.now < at + QUIET);
        // Kubernetes lets a pod that is not ready go while its budget's status still counts it.
        if self.serves(pod) && pod.it.ready && bay.meddled_at.is_none() && !is_stopped_again {
            self.violate(
                Invariant::Evictions,
                format!("the guard of {} lets its running storage be evicted", NAMES[pod.node]),
            );
        }
    }

    pub fn note_replacements(&mut self) {
        // One that is set aside is on its way out, and stands in for no other.
        let ready: Vec<_> =
            self.pods().filter(|it| is_in_replica_set(&it.it) && it.it.ready).cloned().collect();
        for pod in self.pods().filter(|it| is_solo(&it.it)).cloned().collect::<Vec<_>>() {
            if ready.iter().any(|other| other.node != pod.node) {
                self.audit.replaced.insert(pod.it.uid.clone());
            }
        }
    }

    fn is_unreplaced(&self, pod: &Bound<Pod>) -> bool {
        is_solo(&pod.it) && pod.it.ready && !self.audit.replaced.contains(&pod.it.uid)
    }

    fn serves(&self, pod: &Bound<Pod>) -> bool {
        is_storage_pod(&pod.it) && pod.it.grace_ends_at.is_none() && self.must_yet_stop(pod.node)
    }

    /// Only a reading of the backend shows that someone else has started storage that we stopped.
    /// Work makes one if a storage pod has come since the stop, by its clock.
    fn must_know_of_start(&self, act: &Act, pod: &Bound<Pod>) -> bool {
        self.storage.bays[pod.node]
            .meddled_at
            .is_none_or(|at| pod.since >= at && act.knows_of(at) && !self.audit.has_skew)
    }

    /// Whether storage runs on the node that must not when it is switched off.
    pub(super) fn must_yet_stop(&self, node: usize) -> bool {
        let bay = &self.storage.bays[node];
        self.setup.storage == Some(Flavour::Stopped)
            && bay.counts()
            && bay.state != MemberState::Offline
    }

    /// Why the machine may not be switched off, by what was so before `time`.
    pub(super) fn why_not_drained(&self, node: usize, time: Millis) -> Option<String> {
        let tables = &self.api.tables;
        if self.audit.nodes[node].disturbed_at >= time {
            return None;
        }
        let mut pods =
            tables.on::<Pod>(node).filter(|it| it.since < time && it.it.daemon_set().is_none());
        if !self.is_closed(node) {
            Some("the node takes pods".into())
        } else if let Some(pod) = pods.next() {
            Some(format!("pod {} is on the node", pod.it.name))
        } else if tables.on::<Attachment>(node).any(|it| it.since < time) {
            Some("a volume is attached".into())
        } else {
            let bay = &self.storage.bays[node];
            let is_known = bay.meddled_at.is_none_or(|at| at + QUIET <= time)
                && bay.woken_at.is_none_or(|at| at < time);
            (self.must_yet_stop(node) && is_known).then(|| "its storage runs".into())
        }
    }
}
