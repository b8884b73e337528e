//! What moves with a claim, and which members can take it.
//!
//! No cause names a size: sizes change all the time, and each new message is a write to status.

use std::cmp::Reverse;

use haulout_sdk::annotation::Claim;
use haulout_sdk::backend::{Member, MemberState, Volume};
use haulout_sdk::storage::View;
use haulout_sdk::text;

use crate::pin::is_uuid;

/// A claim's volume and the rest of its group.
pub struct Consignment<'a> {
    view: &'a View,
    leaving: &'a [String],
    /// Largest first.
    volumes: Vec<&'a Volume>,
}

impl<'a> Consignment<'a> {
    /// Finds the claim's volume in whichever backend has it.
    pub fn of(claim: &'a Claim, views: &'a [View]) -> Option<Self> {
        views.iter().find_map(|view| {
            let own = view.volume_of(&claim.persistent_volume)?;
            let goes_along =
                |it: &&Volume| it.id == own.id || (own.group.is_some() && it.group == own.group);
            let mut volumes: Vec<_> = view.volumes.iter().filter(goes_along).collect();
            volumes.sort_by_key(|volume| Reverse(volume.used));
            Some(Self { view, leaving: &claim.leaving, volumes })
        })
    }

    /// The member with this id, or why the volumes cannot go there.
    pub fn destination(&self, id: &str) -> Result<&'a Member, String> {
        let View { name, cluster, .. } = self.view;
        let member = (cluster.members.iter().find(|it| it.id.eq_ignore_ascii_case(id)))
            .ok_or_else(|| format!("is not a storage node of backend {name}"))?;
        self.obstacle(member).map_or(Ok(member), Err)
    }

    /// A member that a pin could name instead. The choice does not follow the free space, so that
    /// the advice stays the same from one review to the next.
    pub fn alternative(&self, node: &str) -> Option<&'a Member> {
        (self.view.cluster.members.iter())
            .filter(|it| is_uuid(&it.id) && !self.leaving.contains(&it.id))
            .filter(|it| self.obstacle(it).is_none())
            .min_by_key(|&it| {
                let has_a_copy = self.volumes.iter().any(|volume| volume.is_on(&it.id));
                (!it.healthy, it.is_on(node), has_a_copy, &it.id)
            })
    }

    fn obstacle(&self, member: &Member) -> Option<String> {
        if member.state != MemberState::Online {
            return Some(format!("is not online: its status is {}", text::clip(&member.status)));
        }
        if !member.open {
            return Some("is closed to new volumes".into());
        }
        let arriving: Vec<_> =
            self.volumes.iter().filter(|it| !it.is_on(&member.id)).map(|it| it.used).collect();
        let what = match self.volumes.len() {
            1 => "the volume".into(),
            count => format!("the {count} volumes that can only move together"),
        };
        if !has_room(member, &arriving) {
            return Some(format!("has no room for {what}"));
        }
        // A view has only this node's volumes, so the member may hold more than are counted here.
        let held = self.view.volumes.iter().filter(|it| it.is_on(&member.id)).count();
        let limit = member.max_replicas?;
        let is_over = usize::try_from(limit).is_ok_and(|limit| held + arriving.len() > limit);
        (is_over && !arriving.is_empty())
            .then(|| format!("cannot take {what} within its volume limit of {limit}"))
    }
}

/// Whether each size fits whole, when put in turn into the pool with the most room left.
fn has_room(member: &Member, sizes: &[u64]) -> bool {
    let mut rooms: Vec<u64> = member.pools.iter().map(|pool| pool.room).collect();
    for &size in sizes {
        match rooms.iter_mut().max() {
            Some(room) if *room >= size => *room -= size,
            _ => return false,
        }
    }
    true
}
