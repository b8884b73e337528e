//! The volumes that move as one, and where they may go.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use haulout_sdk::driver::Order;
use haulout_sdk::text;

use crate::api::{Node, Volume};
use crate::roster::Roster;

pub struct Subsystem<'a> {
    pub nqn: &'a str,
    /// At least one, and none that is being deleted.
    pub volumes: Vec<&'a Volume>,
    source: &'a Node,
    order: &'a Order,
}

/// Why a subsystem cannot move. The graver sorts last.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    Passing(String),
    Lasting(String),
}

impl<'a> Subsystem<'a> {
    /// The largest come first, while there is most room.
    pub fn all_on(source: &'a Node, volumes: &'a [Volume], order: &'a Order) -> Vec<Self> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        let held = volumes.iter().filter(|it| it.storage_node_id == source.id);
        for volume in held.filter(|volume| !volume.is_in_deletion()) {
            groups.entry(volume.nqn.as_str()).or_default().push(volume);
        }
        let all = groups.into_iter().map(|(nqn, volumes)| Self { nqn, volumes, source, order });
        let mut all: Vec<_> = all.collect();
        all.sort_by_key(|subsystem| Reverse(subsystem.size()));
        all
    }

    pub fn is_kept(&self) -> bool {
        self.volumes.iter().any(|volume| self.order.keeps(&volume.id))
    }

    /// A volume that could be discarded still moves with any other that shares its subsystem.
    pub fn is_discarded(&self) -> bool {
        !self.is_kept() && self.volumes.iter().all(|volume| self.order.discards(&volume.id))
    }

    /// One volume's destination is that of them all.
    pub fn may_go_to(&self, target: &str) -> bool {
        let is_bound = self.volumes.iter().any(|volume| self.has_destination(volume));
        let mut deciding = self.volumes.iter().filter(|it| !is_bound || self.has_destination(it));
        target != self.source.id && deciding.all(|volume| self.order.allows(&volume.id, target))
    }

    /// Of the nodes where it has failed least often, the one with most room.
    pub fn choose_target(
        &self,
        roster: &'a Roster,
        all: &[Volume],
        failed: &[String],
    ) -> Result<&'a Node, Obstacle> {
        if self.is_kept() {
            return Err(Obstacle::Passing(format!("{self} must stay for now")));
        }
        if let Some(Volume { name, status, .. }) = self.volumes.iter().find(|it| !it.is_online()) {
            return Err(Obstacle::Passing(format!("{name} is {status}")));
        }
        let pool = |node: &Node| node.pool(roster.cluster.as_ref());
        let allowed = roster.nodes.iter().filter(|node| self.may_go_to(&node.id));
        let (fit, unfit): (Vec<_>, Vec<_>) =
            allowed.partition(|node| node.is_healthy() && pool(node).size > 0);
        let has_room = |node: &&Node| {
            let held = all.iter().filter(|volume| volume.storage_node_id == node.id).count();
            let count = u32::try_from(held + self.volumes.len()).unwrap_or(u32::MAX);
            pool(node).room >= self.size() && node.max_volumes().is_none_or(|most| count <= most)
        };
        let rank = |node: &&Node| {
            (failed.iter().filter(|id| **id == node.id).count(), Reverse(pool(node).room))
        };
        fit.into_iter().filter(has_room).min_by_key(rank).ok_or_else(|| {
            if !unfit.is_empty() {
                let unfit = text::list(unfit);
                Obstacle::Passing(format!("{self} needs {unfit} online, healthy and measured"))
            } else if self.volumes.iter().any(|volume| self.has_destination(volume)) {
                Obstacle::Passing(format!("no one node with room is the destination of {self}"))
            } else {
                Obstacle::Lasting(format!(
                    "no storage node that may take {self} has the space and is under its limit of \
                     volumes; free some, or add a node"
                ))
            }
        })
    }

    fn has_destination(&self, volume: &Volume) -> bool {
        self.order.destinations.iter().any(|(id, _)| *id == volume.id)
    }

    fn size(&self) -> u64 {
        self.volumes.iter().fold(0, |sum, volume| sum.saturating_add(volume.size))
    }
}

impl fmt::Display for Subsystem<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::list(self.volumes.iter().map(|volume| &volume.name)))
    }
}
