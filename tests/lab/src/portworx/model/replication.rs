//! Changes to a volume's HA level.

use std::cmp::Ordering;

use serde::Deserialize;

use super::{
    Cluster, Effect, MemberRef, Refusal, ReplicaState, Status, Step, Volume, volumes::Replica,
};

const MAX_LEVEL: usize = 3;

/// The replica to add or to drop. If it names none, Portworx chooses.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::portworx) struct Placement {
    nodes: Vec<String>,
    pool_uuids: Vec<String>,
}

impl Cluster {
    /// Without a `placement`, the volume's stored one is taken for the change.
    pub fn set_level(
        &mut self,
        id: &str,
        level: usize,
        placement: Option<Placement>,
    ) -> Result<(), Refusal> {
        let volume = self.volumes.get(id).ok_or_else(|| format!("Volume {id} not found"))?.clone();
        if !(1..=MAX_LEVEL).contains(&level) {
            return Err(format!("HA level must be between 1 and {MAX_LEVEL}"));
        }
        if level.abs_diff(volume.level()) > 1 {
            return Err("HA level can only be changed by one at a time".into());
        }
        if !self.has_quorum() || !self.has_kvdb_quorum() {
            return Err("Cluster is not in quorum".into());
        }
        let placement = placement.unwrap_or_else(|| {
            let stored = volume.spec.members.iter().filter(|_| volume.spec.is_pinned);
            Placement { nodes: stored.map(|&it| self[it].id.clone()).collect(), pool_uuids: vec![] }
        });
        match level.cmp(&volume.level()) {
            // No source says that a change may be asked for again while it is under way.
            Ordering::Equal if self.is_changing(&volume) => Err(busy(&volume)),
            Ordering::Equal => Ok(()),
            Ordering::Greater => self.raise(&volume, &placement),
            Ordering::Less => self.lower(&volume, &placement),
        }
    }

    fn raise(&mut self, volume: &Volume, placement: &Placement) -> Result<(), Refusal> {
        if self.is_changing(volume) {
            return Err(busy(volume));
        }
        if self.healthy_replicas(volume).next().is_none() {
            return Err(format!("Volume {} has no online replica", volume.id));
        }
        let (member, pool) = self.resolve(placement)?;
        let (member, pool) = self.choose_pool(volume, member, pool)?;
        self.member_mut(member).pools[pool].used += volume.spec.usage;
        if let Some(volume) = self.volumes.get_mut(&volume.id) {
            volume.replicas.push(Replica { member, pool, state: ReplicaState::New });
        }
        self.schedule(Step::Sync(volume.id.clone(), member));
        let (volume, level) = (volume.spec.name.clone(), volume.level() + 1);
        self.record(member, |node| Effect::Raised { volume, node, level });
        Ok(())
    }

    fn lower(&mut self, volume: &Volume, placement: &Placement) -> Result<(), Refusal> {
        let replica = match self.resolve(placement)?.0 {
            Some(member) => volume.replica_on(member),
            None => volume.replicas.last(),
        };
        let &Replica { member, state, .. } =
            replica.ok_or_else(|| format!("Node is not in the replica set of {}", volume.id))?;
        let loss = self.loss_without(volume, member);
        // Giving up the replica that is being filled calls the increase off.
        if self.is_changing(volume) && state != ReplicaState::New {
            if loss.is_some() {
                let name = &volume.spec.name;
                self.ledger
                    .violation(format!("the last healthy replica of {name} was to be dropped"));
            }
            return Err(busy(volume));
        }
        // No source promises a guard here, so there is none.
        self.ledger.losses.extend(loss);
        self.set_replica_state(&volume.id, member, ReplicaState::Leaving);
        self.agenda.cancel(&Step::Sync(volume.id.clone(), member));
        self.schedule(Step::Drop(volume.id.clone(), member));
        let (volume, level) = (volume.spec.name.clone(), volume.level() - 1);
        self.record(member, |node| Effect::Lowered { volume, node, level });
        Ok(())
    }

    fn is_changing(&self, volume: &Volume) -> bool {
        self.is_resyncing(volume) || volume.level() != volume.replicas.len()
    }

    /// The member and the pool that a placement names.
    fn resolve(
        &self,
        placement: &Placement,
    ) -> Result<(Option<MemberRef>, Option<usize>), Refusal> {
        if placement.nodes.len() > 1 || placement.pool_uuids.len() > 1 {
            return Err("Only one node can be given for an HA update".into());
        }
        let find = |id: &String| self.find_member(id).ok_or_else(|| format!("Node {id} not found"));
        let named = placement.nodes.first().map(find).transpose()?;
        let Some(uuid) = placement.pool_uuids.first() else { return Ok((named, None)) };
        let mut members = self.listed().filter(|&member| named.is_none_or(|it| it == member));
        let found = members.find_map(|member| {
            let pool = self[member].pools.iter().position(|pool| pool.uuid == *uuid)?;
            Some((Some(member), Some(pool)))
        });
        found.ok_or_else(|| format!("Pool {uuid} not found"))
    }

    /// The emptiest pool that may take a replica, among those that are asked for.
    pub(super) fn choose_pool(
        &self,
        volume: &Volume,
        member: Option<MemberRef>,
        pool: Option<usize>,
    ) -> Result<(MemberRef, usize), Refusal> {
        let mut refusal = "Could not find a node with enough space for the replica".to_owned();
        let mut best = None;
        for candidate in self.listed().filter(|&it| member.is_none_or(|member| member == it)) {
            let pools = self[candidate].pools.iter().enumerate();
            let allowed = pools.filter(|&(index, _)| pool.is_none_or(|pool| pool == index));
            let roomiest = allowed.map(|(index, pool)| (pool.room(), index)).max();
            let objection = match roomiest {
                None => "has no storage",
                _ if volume.replica_on(candidate).is_some() => "is already in the replica set",
                _ if volume.spec.is_pinned && !volume.spec.members.contains(&candidate) => {
                    "is not among the nodes that the volume is pinned to"
                }
                Some((room, _)) if room < Some(volume.spec.usage) => "does not have enough space",
                _ if self.status(candidate) != Status::Ok => "is not online",
                Some((room, pool)) => {
                    if best.is_none_or(|(most, _)| room > most) {
                        best = Some((room, (candidate, pool)));
                    }
                    continue;
                }
            };
            if member.is_some() {
                refusal = format!("Node {} {objection}", self[candidate].id);
            }
        }
        best.map(|(_, place)| place).ok_or(refusal)
    }

    /// A replica catches up only while it and a healthy one are both in service.
    pub(super) fn finish_sync(&mut self, id: &str, member: MemberRef) -> bool {
        let Some(volume) = self.volumes.get(id) else { return true };
        if volume.replica_on(member).is_none_or(|it| it.state == ReplicaState::Leaving) {
            return true;
        }
        let can_sync = self.serves(member) && self.healthy_replicas(volume).next().is_some();
        if can_sync {
            self.set_replica_state(id, member, ReplicaState::InSync);
        }
        can_sync
    }

    pub(super) fn drop_replica(&mut self, id: &str, member: MemberRef) {
        let Some(volume) = self.volumes.get_mut(id) else { return };
        if let Some(place) = volume.replicas.iter().position(|it| it.member == member) {
            let (replica, usage) = (volume.replicas.remove(place), volume.spec.usage);
            self.free(replica, usage);
        }
    }
}

fn busy(volume: &Volume) -> Refusal {
    format!("Volume {} has a resync or an HA update in progress", volume.id)
}
