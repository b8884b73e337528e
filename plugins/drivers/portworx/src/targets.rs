//! Chooses the members that receive replicas, and counts what has been promised to each.

use std::cmp::Reverse;

use haulout_sdk::driver::Failure;

use crate::api::node::{Node, Pool};
use crate::api::volume::Volume;
use crate::roster::Roster;

pub struct Targets<'a> {
    roster: &'a Roster,
    /// Each member that may have storage, and the room left in each of its pools.
    rooms: Vec<(&'a Node, Vec<u64>)>,
}

impl<'a> Targets<'a> {
    pub fn new(roster: &'a Roster) -> Self {
        let nodes = roster.nodes().filter(|node| !node.is_storageless());
        let rooms = nodes.map(|node| (node, node.pools.iter().map(Pool::room).collect())).collect();
        Self { roster, rooms }
    }

    /// Counts a volume against each member that may still be receiving it.
    pub fn count_copies(&mut self, volume: &Volume) {
        for (member, _) in volume.replicas().into_iter().filter(|&(_, is_current)| !is_current) {
            self.reserve(member, volume);
        }
    }

    /// Counts a volume against a member's emptiest pool.
    pub fn reserve(&mut self, member: &str, volume: &Volume) {
        let pools = self.rooms.iter_mut().filter(|(node, _)| node.id == member);
        if let Some(room) = pools.flat_map(|(_, rooms)| rooms).max() {
            *room = room.saturating_sub(volume.usage);
        }
    }

    /// The best permitted member for a replica that stands in for the one on `source`.
    ///
    /// It is in the source's cluster domain and in a zone without another replica, where there is
    /// such a member, and then has the most room.
    pub fn choose(
        &self,
        volume: &Volume,
        source: &str,
        permits: impl Fn(&str) -> bool,
    ) -> Option<&'a str> {
        let domain = self.roster.get(source).map(|node| &node.cluster_domain);
        let kept = volume.replicas().into_iter().filter(|&(member, _)| member != source);
        let zones: Vec<_> = kept.filter_map(|(id, _)| self.roster.get(id)?.zone()).collect();
        let candidates = self.candidates(volume, &permits).filter(|(node, _)| node.is_ok());
        let fitting = candidates.filter_map(|(node, rooms)| {
            let room = *rooms.iter().max()?;
            (room > 0 && room >= volume.usage).then_some((*node, room))
        });
        let best = fitting.min_by_key(|&(node, room)| {
            let shares_zone = node.zone().is_some_and(|zone| zones.contains(&zone));
            (Some(&node.cluster_domain) != domain, shares_zone, Reverse(room))
        });
        best.map(|(node, _)| node.id.as_str())
    }

    /// Why [`choose`](Self::choose) found none. It is worth retrying if a permitted member is down.
    pub fn shortage(&self, volume: &Volume, permits: impl Fn(&str) -> bool) -> Failure {
        let name = volume.name();
        match self.candidates(volume, &permits).find(|(node, _)| !node.is_ok()) {
            Some((node, _)) => Failure::unavailable(format!(
                "no node can take volume {name} while Portworx on {} is {}",
                node.name(),
                node.status()
            )),
            None => Failure::refused(format!(
                "no permitted node both lacks a replica of volume {name} and has room for one; \
                 add capacity or targets, or lower its HA level"
            )),
        }
    }

    fn candidates(
        &self,
        volume: &Volume,
        permits: &impl Fn(&str) -> bool,
    ) -> impl Iterator<Item = &(&'a Node, Vec<u64>)> {
        let holders = volume.replicas();
        let holds = move |node: &Node| holders.iter().any(|&(member, _)| member == node.id);
        self.rooms.iter().filter(move |(node, _)| permits(&node.id) && !holds(node))
    }
}
