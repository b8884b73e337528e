//! What must be true before a node's storage is stopped or changed.

use std::collections::BTreeSet;

use haulout_api::status::Blocker;

use super::{Site, Turn};
use crate::{
    cluster::Node,
    drain::{awaiting_detachment, pod_blocker},
    holds::{Holds, Owner},
    node_drain, node_ops,
    storage::{Backend, Budget, Inventory, Profile},
    text, worker_drain,
};

/// The reason given while other work has a node's storage.
pub(crate) const STORAGE_IN_USE: &str = "StorageInUse";

impl Turn<'_> {
    /// Other work that is changing the node's storage, and so needs it and the machine running.
    pub fn storage_rival(&self, node: &Node) -> Option<Blocker> {
        let message = "it is changing the node's storage, so that must stay up until it ends";
        let changes = |rival: &Owner| [node_drain::KIND, node_ops::KIND].contains(&&*rival.kind);
        self.rival(node, changes, message)
    }

    /// Other work that has the node, if any `is_it`.
    pub fn rival(&self, node: &Node, is_it: impl Fn(&Owner) -> bool, why: &str) -> Option<Blocker> {
        let rival = self.rivals(node).into_iter().find(is_it)?;
        Some(text::blocker(&rival.kind, &rival.name, STORAGE_IN_USE, why))
    }

    /// The other work that claims the node's slot. Its hold or its status tells too, as the ledger
    /// may have been deleted a moment ago.
    pub fn rivals(&self, node: &Node) -> Vec<Owner> {
        let claims = self.seen.ledger.iter().flat_map(|ledger| ledger.rivals(self.owner, node));
        let (mut rivals, holds): (Vec<Owner>, _) = (claims.cloned().collect(), Holds::of(node));
        let holders = holds.iter().flat_map(Holds::slot_holders);
        let drain = self.seen.site(&node.name).and_then(|it| it.tenancy.worker_drain.as_deref());
        let claimant = drain.and_then(|drain| worker_drain::claimant(drain, node));
        for rival in holders.cloned().chain(claimant) {
            if rival != *self.owner && !rivals.contains(&rival) {
                rivals.push(rival);
            }
        }
        rivals
    }

    /// Why a backend cannot spare a node that has its slot: others have gone down since.
    pub fn excess(&self, backend: &Backend, inventory: &Inventory, node: &Node) -> Option<Blocker> {
        let ledger = match self.seen.ledger {
            Ok(ledger) => ledger,
            Err(fault) => return Some(super::unreadable_ledger(fault)),
        };
        let excess = || Budget::of(backend, inventory, self.seen.fleet, ledger).excess(&[node]);
        inventory.distrust(&backend.name).or_else(excess)
    }
}

impl Site {
    /// An application that uses one of a backend's volumes here, if its storage cannot stop under one.
    pub(crate) fn storage_user(&self, profile: &Profile, inventory: &Inventory) -> Option<Blocker> {
        if profile.stops_under_applications {
            return None;
        }
        let tenancy = &self.tenancy;
        let mut volumes: BTreeSet<&String> =
            inventory.volumes.iter().filter_map(|it| it.persistent_volume.as_ref()).collect();
        for pod in tenancy.pods.iter().filter(|pod| profile.owns(pod)) {
            volumes.retain(|volume| tenancy.volumes_of(pod).all(|its| its != *volume));
        }
        let mut running = tenancy.pods.iter().filter(|pod| !pod.is_finished());
        let user = running.find_map(|pod| {
            let volume = tenancy.volumes_of(pod).find(|volume| volumes.contains(volume))?;
            let message = format!("it uses volume {volume}, and must leave before storage stops");
            Some(pod_blocker(pod, "UsesVolume", &message))
        });
        let mut attached = tenancy.attachments.iter();
        let attached =
            attached.find(|it| it.volume.as_ref().is_some_and(|it| volumes.contains(it)));
        user.or_else(|| attached.map(|attachment| awaiting_detachment(attachment)))
    }
}
