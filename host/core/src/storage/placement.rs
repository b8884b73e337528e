//! Whether the data on some members has somewhere to go. The driver chooses where it does go.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{Inventory, Member, MemberState, Volume, VolumeKind};
use crate::text;

/// A wish to empty some members.
#[derive(Debug, Clone, Copy)]
pub struct Exodus<'a> {
    /// The backend.
    pub inventory: &'a Inventory,
    /// The ids of the members to empty.
    pub sources: &'a [String],
    /// The ids of those that may receive data. If it is empty, any may.
    pub targets: &'a [String],
    /// Whether the snapshots on the sources may be deleted.
    pub deletes_snapshots: bool,
    /// The ids of volumes that are deleted instead of moved.
    pub discard: &'a [String],
}

/// Why data cannot leave.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stranded {
    /// A stable word for programs.
    pub reason: &'static str,
    /// The volumes, and the fix.
    pub message: String,
}

/// The reason given for snapshots that nobody has agreed to lose. The caller adds how to agree.
pub const SNAPSHOTS_PRESENT: &str = "SnapshotsPresent";

impl<'a> Exodus<'a> {
    /// A wish to move all that is on these members to any others.
    pub fn of(inventory: &'a Inventory, sources: &'a [String]) -> Self {
        Self { inventory, sources, targets: &[], deletes_snapshots: false, discard: &[] }
    }

    /// The volumes and snapshots with a replica on any source.
    pub fn volumes(self) -> impl Iterator<Item = &'a Volume> {
        let volumes = self.inventory.volumes.iter();
        volumes.filter(move |volume| self.sources.iter().any(|source| volume.is_on(source)))
    }

    /// Whether there are three storage members, so that a third replica has nowhere to go.
    pub fn lowers_replication(self) -> bool {
        let inventory = self.inventory;
        // A member that is only just joining may turn out to have no storage.
        let is_proven = |it: &&Member| it.state != MemberState::Starting || it.has_capacity();
        let mut storing =
            inventory.members.iter().filter(is_proven).filter(|it| inventory.stores(it));
        storing.clone().count() == 3 && storing.any(|member| self.sources.contains(&member.id))
    }

    /// The volumes that must then give up their replica on a source.
    pub fn third_replicas(self) -> impl Iterator<Item = &'a Volume> {
        self.volumes().filter(|it| it.kind == VolumeKind::Data && it.replication == 3)
    }

    /// What can never leave, however much room there is. It is true of an evacuation half done, too.
    pub fn impasse(self, lowers: bool) -> Option<Stranded> {
        let stranded = |reason, message| Some(Stranded { reason, message });
        let mut snapshots = self.volumes().filter(|it| it.kind == VolumeKind::Snapshot).peekable();
        if !self.deletes_snapshots && snapshots.peek().is_some() {
            let names = text::list(snapshots.map(Volume::label));
            let message =
                format!("local snapshots would be lost: {names}; back them up and delete them");
            return stranded(SNAPSHOTS_PRESENT, message);
        }
        // One that is only lowered is pinned to a member that will not come back.
        let mut data = self.moving(false);
        if let Some((name, why)) = data.find_map(|it| Some((it.label(), it.pinned.as_ref()?))) {
            return stranded("VolumePinned", format!("volume {name} cannot move: {why}"));
        }
        let receivers: Vec<&Member> = self.receivers().collect();
        self.moving(lowers).find_map(|volume| {
            let name = volume.label();
            let kept = volume.replicas.iter().filter(|it| !self.sources.contains(&it.member));
            let possible =
                kept.count() + receivers.iter().filter(|it| !volume.is_on(&it.id)).count();
            let message = format!(
                "volume {name} ({}) needs {}, and only {} can keep one; lower its replication by \
                 dropping its replica on the source, delete it, or add a target",
                volume.id,
                text::count(volume.replication as usize, "replica"),
                text::count(possible, "other node"),
            );
            stranded("NoTargetForVolume", message)
                .filter(|_| possible < volume.replication as usize)
        })
    }

    /// An [`Self::impasse`], or else data that fits nowhere when the largest is placed first.
    pub fn obstacle(self, lowers: bool) -> Option<Stranded> {
        self.impasse(lowers).or_else(|| {
            let load = self.misfit(lowers, &[])?;
            let shared = match load.volumes.len() - 1 {
                0 => String::new(),
                others => format!(", with {} that must move with it", text::count(others, "other")),
            };
            let message = format!(
                "no target has room for volume {} ({}{shared}); add capacity, free some, or name \
                 other targets",
                load.volumes[0].label(),
                text::bytes(load.size())
            );
            Some(Stranded { reason: "NoRoomOnTargets", message })
        })
    }

    /// The first data that fits nowhere, given the members that some volumes must go to.
    pub(crate) fn misfit(
        self,
        lowers: bool,
        destinations: &[(String, String)],
    ) -> Option<Load<'a>> {
        let is_usable = |member: &&Member| member.open && member.state == MemberState::Online;
        let mut spaces: Vec<Space> = self.receivers().filter(is_usable).map(Space::of).collect();
        let mut held: BTreeMap<&str, usize> = BTreeMap::new();
        let counted = self.inventory.volumes.iter().filter(|it| it.kind != VolumeKind::Snapshot);
        for replica in counted.flat_map(|volume| &volume.replicas) {
            *held.entry(&replica.member).or_default() += 1;
        }
        for space in &mut spaces {
            let held = held.get(space.member).copied().unwrap_or(0);
            space.replicas = space.replicas.saturating_sub(held);
        }
        let mut loads = self.loads(lowers);
        loads.sort_by_key(|load| (load.destination(destinations).is_none(), Reverse(load.size())));
        loads.into_iter().find(|it| !self.place(it, it.destination(destinations), &mut spaces))
    }

    /// The moving volumes, with those that share a group as one.
    pub(crate) fn loads(self, lowers: bool) -> Vec<Load<'a>> {
        let mut loads: BTreeMap<Result<&str, &str>, Load> = BTreeMap::new();
        for volume in self.moving(lowers) {
            let key = volume.group.as_deref().ok_or(&*volume.id);
            loads.entry(key).or_default().volumes.push(volume);
        }
        loads.into_values().collect()
    }

    /// The volumes whose replicas on the sources must be copied elsewhere.
    pub fn moving(self, lowers: bool) -> impl Iterator<Item = &'a Volume> {
        self.volumes()
            .filter(move |it| it.kind == VolumeKind::Data && !(lowers && it.replication == 3))
            .filter(move |it| !self.discard.contains(&it.id))
    }

    /// The members that may be given data.
    pub fn receivers(self) -> impl Iterator<Item = &'a Member> {
        self.inventory.members.iter().filter(move |member| {
            !self.sources.contains(&member.id)
                && (self.targets.is_empty() || self.targets.contains(&member.id))
                && self.inventory.stores(member)
        })
    }

    /// Takes room for each of a load's leaving replicas, on members that lack one.
    fn place(self, load: &Load, destination: Option<&str>, spaces: &mut [Space]) -> bool {
        let is_on = |member: &str| load.volumes.iter().any(|volume| volume.is_on(member));
        // A replica beyond those that its owner wants is dropped, and needs no place.
        let lacking = load.volumes.iter().map(|volume| {
            let (gone, kept): (Vec<_>, Vec<_>) =
                volume.replicas.iter().partition(|it| self.sources.contains(&it.member));
            let kept = kept.iter().filter(|replica| replica.healthy).count();
            gone.len().min((volume.replication as usize).saturating_sub(kept))
        });
        let leaving = lacking.max().unwrap_or(0);
        let (size, count) = (load.size(), load.volumes.len());
        let mut fitting: Vec<(&mut u64, &mut usize)> = (spaces.iter_mut())
            .filter(|space| destination.is_none_or(|member| member == space.member))
            .filter(|space| space.replicas >= count && !is_on(space.member))
            .filter_map(|space| Some((space.pools.iter_mut().max()?, &mut space.replicas)))
            .filter(|(room, _)| **room >= size)
            .collect();
        fitting.sort_by_key(|(room, _)| Reverse(**room));
        let does_fit = fitting.len() >= leaving;
        for (room, replicas) in fitting.into_iter().take(leaving) {
            (*room, *replicas) = (*room - size, *replicas - count);
        }
        does_fit
    }
}

/// Volumes that move together. There is at least one.
#[derive(Debug, Default)]
pub(crate) struct Load<'a> {
    pub volumes: Vec<&'a Volume>,
}

impl Load<'_> {
    fn size(&self) -> u64 {
        self.volumes.iter().fold(0, |sum, volume| sum.saturating_add(volume.used))
    }

    /// Each of its volumes that must go to a certain member, and that member.
    pub fn directions<'b>(
        &self,
        destinations: &'b [(String, String)],
    ) -> impl Iterator<Item = &'b (String, String)> {
        destinations.iter().filter(|(id, _)| self.volumes.iter().any(|volume| volume.id == *id))
    }

    fn destination<'b>(&self, destinations: &'b [(String, String)]) -> Option<&'b str> {
        self.directions(destinations).next().map(|(_, member)| member.as_str())
    }
}

/// What a member can still take.
struct Space<'a> {
    member: &'a str,
    pools: Vec<u64>,
    replicas: usize,
}

impl<'a> Space<'a> {
    fn of(member: &'a Member) -> Self {
        let pools = member.pools.iter().map(|pool| pool.room).collect();
        let replicas = member.max_replicas.map_or(usize::MAX, |most| most as usize);
        Self { member: &member.id, pools, replicas }
    }
}
