//! What a NodeMaintenance would do to a node's storage, for a dry run to show.

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    Plan,
    holds::Owner,
    storage::{Backend, Evacuation, Exodus, Inventory, Member, Volume, VolumeKind},
    work::{Observed, Site, Turn},
};

/// The parts of a request that bear on storage.
#[derive(Debug, Clone, Copy)]
pub struct Terms<'a> {
    /// Why it is made.
    pub reason: &'a str,
    /// Whether the node's data is to leave.
    pub evacuates: bool,
    /// Whether it empties the whole node, or else evicts a storage pod.
    pub takes_storage_down: bool,
}

/// What would become of one backend's part of the node.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Outlook {
    /// Its entry under `backends`.
    pub backend: String,
    /// The backend's ids for the node.
    pub members: Vec<String>,
    /// Who would stop them, if anyone must.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stopper>,
    /// With an evacuation, what is on them, the largest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volumes: Option<Vec<Cargo>>,
}

/// Who stops a node's storage.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Stopper {
    /// We do.
    Haulout,
    /// The backend's own operator does, and the drain waits for that.
    Vendor,
}

/// A volume or a snapshot that an evacuation would meet.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Cargo {
    /// The backend's id for it.
    pub id: String,
    /// What people call it.
    pub name: String,
    /// The size of one replica.
    pub bytes: u64,
    /// The node that a policy sends it to. Otherwise the driver chooses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// What holds it in place, if anything of its own does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked: Option<String>,
}

/// An outlook for each backend that has been read and rests on the node. It is whole once the plan
/// asks nothing more of the policies.
pub fn of<'a>(
    site: &'a Site,
    owner: &'a Owner,
    terms: Terms<'a>,
    seen: Observed<'a>,
    now: Timestamp,
) -> (Vec<Outlook>, Plan) {
    let Terms { reason, evacuates, takes_storage_down } = terms;
    let (mut turn, mut all) = (Turn::new(owner, seen, now).because(reason), vec![]);
    turn.brief.evacuates = evacuates;
    for backend in seen.backends.iter().filter(|backend| backend.covers(&site.node)) {
        let reading = seen.memory.storage.reading(&backend.name);
        let Some(inventory) = reading.and_then(|it| it.outcome.as_deref().ok()) else { continue };
        let members: Vec<_> =
            inventory.counted_on(&site.node.name).map(|member| member.id.clone()).collect();
        if members.is_empty() {
            continue;
        }
        let volumes = evacuates.then(|| {
            let exodus = Exodus::of(inventory, &members);
            let itinerary = turn.itinerary(site, &backend.name, exodus).unwrap_or_default();
            manifest(exodus, &itinerary.terms(exodus, Vec::new()))
        });
        let stop = Stopper::of(backend).filter(|_| takes_storage_down);
        all.push(Outlook { backend: backend.name.clone(), members, stop, volumes });
    }
    (all, turn.plan)
}

impl Stopper {
    fn of(backend: &Backend) -> Option<Self> {
        backend.needs_stop().then_some(if backend.manage { Self::Haulout } else { Self::Vendor })
    }
}

fn manifest(exodus: Exodus, order: &Evacuation) -> Vec<Cargo> {
    let volumes = exodus.volumes().filter(|volume| volume.kind != VolumeKind::System);
    let mut all: Vec<_> = volumes.map(|it| Cargo::of(it, exodus.inventory, order)).collect();
    all.sort_by(|a, b| (b.bytes, &a.name).cmp(&(a.bytes, &b.name)));
    all
}

impl Cargo {
    fn of(volume: &Volume, inventory: &Inventory, order: &Evacuation) -> Self {
        let destination = order.destinations.iter().find(|(id, _)| *id == volume.id);
        let target = destination.map(|(_, id)| inventory.member(id).map_or(&**id, Member::label));
        let blocked = if volume.kind == VolumeKind::Snapshot {
            Some("a snapshot cannot move".into())
        } else if order.keep.contains(&volume.id) {
            Some("a policy holds its claim".into())
        } else {
            volume.pinned.clone()
        };
        let (id, name) = (volume.id.clone(), volume.label().into());
        Self { id, name, bytes: volume.used, target: target.map(Into::into), blocked }
    }
}
