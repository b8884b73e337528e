//! Where the policies let each volume go, when a node's data is moved.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use haulout_api::status::Blocker;

use super::{Site, Turn};
use crate::{
    cluster::Claim,
    storage::{Evacuation, Exodus, Inquiry, Inventory, Route, Routes, Volume},
    text,
};

/// The `kind` of a blocker that names a claim.
pub(crate) const CLAIM_KIND: &str = "PersistentVolumeClaim";
/// A policy's fix may be two whole commands, and is of no use cut short.
const LONGEST_FIX: usize = 800;

/// The policies' rulings on some members' volumes.
#[derive(Debug, Default)]
pub(crate) struct Itinerary<'a> {
    /// The volumes that must go to a certain member, each with that member.
    destinations: Vec<(String, String)>,
    /// The volumes that must stay for now.
    keep: Vec<String>,
    /// Why those must.
    pub blockers: Vec<Blocker>,
    /// By the volume's id.
    claims: BTreeMap<&'a str, &'a Claim>,
}

impl<'a> Turn<'a> {
    /// Consults the policies, on the latest reading of the backend. Returns `None` until they have
    /// ruled on every claim as it is now.
    pub fn itinerary<'b>(
        &mut self,
        site: &'a Site,
        backend: &str,
        exodus: Exodus<'b>,
    ) -> Option<Itinerary<'b>>
    where
        'a: 'b,
    {
        static UNASKED: LazyLock<Routes> = LazyLock::new(Routes::default);
        let (memory, known) = (self.seen.memory, self.seen.claims);
        let claim_of = |volume: &Volume| known.get(volume.persistent_volume.as_ref()?);
        let claimed: Vec<_> =
            exodus.moving(false).filter_map(|it| Some((it, claim_of(it)?))).collect();
        let inquiry = Inquiry {
            question: Arc::new(self.scene(site).question(std::iter::repeat(false))),
            claims: claimed.iter().map(|(_, claim)| Arc::clone(claim)).collect(),
            leaving: exodus.sources.to_vec(),
            reading: memory.storage.shared_reading(backend)?,
        };
        let routes = memory.routes.get(backend).unwrap_or(&UNASKED);
        let routes = routes.consult(inquiry, &mut self.plan, self.now)?;
        let mut itinerary = Itinerary::default();
        for ((volume, claim), route) in claimed.into_iter().zip(routes) {
            itinerary.claims.insert(&volume.id, claim);
            match route {
                Route::Anywhere => {}
                Route::To(member) => {
                    itinerary.destinations.push((volume.id.clone(), member.clone()));
                }
                Route::Held(it, _) => itinerary.hold(&volume.id, &it.reason, &it.message),
            }
        }
        itinerary.hold_torn_groups(exodus);
        if self.profile(backend).ok().is_none_or(|(_, it)| it.moves_only_known_volumes) {
            itinerary.hold_unknown_volumes(exodus);
        }
        Some(itinerary)
    }

    /// The members on other nodes that have a slot. No data is sent to them.
    pub fn leaving_too(&self, inventory: &Inventory, node: &str) -> Vec<String> {
        let slots = || self.seen.ledger.iter().flat_map(|ledger| &ledger.slots);
        let is_leaving = |other: &str| other != node && slots().any(|slot| slot.node == other);
        let members = inventory.members.iter().filter(|it| !it.pools.is_empty());
        members.filter(|it| is_leaving(it.label())).map(|it| it.id.clone()).collect()
    }
}

impl Itinerary<'_> {
    /// Keeps a volume where it is.
    fn keep(&mut self, volume: &str, why: Blocker) {
        self.destinations.retain(|(id, _)| id != volume);
        self.keep.push(volume.into());
        self.blockers.push(why);
    }

    fn hold(&mut self, volume: &str, reason: &str, message: &str) {
        let Some(claim) = self.claims.get(volume) else { return };
        let blocker = Blocker {
            namespace: Some(claim.namespace.clone()),
            message: text::clip(message, LONGEST_FIX),
            ..text::blocker(CLAIM_KIND, &claim.name, reason, "")
        };
        self.keep(volume, blocker);
    }

    fn hold_unknown_volumes(&mut self, exodus: Exodus) {
        for volume in exodus.moving(false).filter(|volume| volume.persistent_volume.is_none()) {
            let (id, name) = (&volume.id, text::clip(volume.label(), 253));
            let message = format!(
                "it ({id}) has no PersistentVolume, so nothing tells which hosts use it; move or \
                 delete it with the vendor's tools"
            );
            self.keep(id, text::blocker("Volume", &name, "UnmanagedVolumeBlocking", &message));
        }
    }

    /// Volumes that can only move together cannot go to two members.
    fn hold_torn_groups(&mut self, exodus: Exodus) {
        for load in exodus.loads(false) {
            let directions: Vec<_> = load.directions(&self.destinations).cloned().collect();
            for (volume, member) in &directions {
                let mut others = directions.iter().filter(|(_, other)| other != member);
                let Some((rival, other)) = others.next() else { continue };
                let Some(Claim { namespace, name, .. }) = self.claims.get(&**rival) else {
                    continue;
                };
                let message = format!(
                    "it is to go to {member}, but can only move together with {namespace}/{name}, \
                     which is to go to {other}; send both to the same storage node"
                );
                self.hold(volume, "DestinationConflict", &message);
            }
        }
    }

    /// Holds volumes that fit their destination one by one, but not all together. It is true only
    /// before any has begun to move.
    pub fn hold_overflow(&mut self, exodus: Exodus) {
        let Some(load) = exodus.misfit(false, &self.destinations) else { return };
        let directions: Vec<_> = load.directions(&self.destinations).cloned().collect();
        for (volume, member) in directions {
            let message = format!(
                "storage node {member} cannot take it beside the other volumes that are to go \
                 there; send it to another, or make room"
            );
            self.hold(&volume, "DestinationFull", &message);
        }
    }

    /// The order that follows it.
    pub fn terms(&self, exodus: Exodus, avoid: Vec<String>) -> Evacuation {
        Evacuation {
            avoid,
            destinations: self.destinations.clone(),
            keep: self.keep.clone(),
            discard: exodus.discard.to_vec(),
            ..Evacuation::default()
        }
    }
}
