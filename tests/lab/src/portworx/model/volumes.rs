//! Volumes and snapshots, and the health of their replicas.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Cluster, Consumer, Effect, Loss, MemberRef, Refusal, Step, attachments::Attachment};

#[derive(Clone, PartialEq, Eq)]
pub(in crate::portworx) struct Volume {
    pub id: String,
    pub created: Timestamp,
    pub spec: NewVolume,
    pub replicas: Vec<Replica>,
    pub consumers: Vec<Consumer>,
    pub attachment: Option<Attachment>,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(in crate::portworx) struct NewVolume {
    pub name: String,
    pub usage: u64,
    /// The level that it was created with.
    pub level: usize,
    /// Where its first replicas were asked to be.
    pub members: Vec<MemberRef>,
    /// Whether it must stay on those.
    pub is_pinned: bool,
    /// The id of the volume that it is a snapshot or a clone of.
    pub parent: Option<String>,
    pub is_snapshot: bool,
    /// `None` makes it public.
    pub owner: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub snapshot_schedule: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::portworx) struct Replica {
    pub member: MemberRef,
    pub pool: usize,
    pub state: ReplicaState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::portworx) enum ReplicaState {
    InSync,
    /// Being filled for the first time.
    New,
    /// It has missed writes.
    Stale,
    /// Given up, and still listed.
    Leaving,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::portworx) enum Availability {
    Up,
    Degraded,
    Down,
}

impl Volume {
    pub fn level(&self) -> usize {
        self.replicas.iter().filter(|replica| replica.state != ReplicaState::Leaving).count()
    }

    pub(super) fn replica_on(&self, member: MemberRef) -> Option<&Replica> {
        self.replicas.iter().find(|replica| replica.member == member)
    }

    fn in_sync(&self) -> impl Iterator<Item = MemberRef> {
        let replicas = self.replicas.iter().filter(|it| it.state == ReplicaState::InSync);
        replicas.map(|replica| replica.member)
    }
}

impl Cluster {
    /// Creates a volume whose replicas are all in sync, and returns its id.
    pub fn add_volume(&mut self, spec: NewVolume) -> Result<String, Refusal> {
        let id = (10_u64.pow(17) + self.dice.draw() % 10_u64.pow(18)).to_string();
        let (replicas, consumers) = (Vec::new(), Vec::new());
        let mut volume = Volume {
            id: id.clone(),
            created: self.now,
            spec,
            replicas,
            consumers,
            attachment: None,
        };
        for index in 0..volume.spec.level {
            let wanted = volume.spec.members.get(index).copied();
            let (member, pool) = self.choose_pool(&volume, wanted, None)?;
            self.member_mut(member).pools[pool].used += volume.spec.usage;
            volume.replicas.push(Replica { member, pool, state: ReplicaState::InSync });
        }
        self.volumes.insert(id.clone(), volume);
        Ok(id)
    }

    /// Sets labels, and removes those whose value is empty.
    pub fn relabel(&mut self, id: &str, labels: BTreeMap<String, String>) {
        if let Some(volume) = self.volumes.get_mut(id) {
            volume.spec.labels.extend(labels);
            volume.spec.labels.retain(|_, value| !value.is_empty());
        }
    }

    /// Deletes a volume at a client's request.
    pub fn delete_volume(&mut self, id: &str) -> Result<(), Refusal> {
        let Some(volume) = self.volumes.get(id) else { return Ok(()) };
        if volume.attachment.is_some() {
            return Err(format!("Volume {id} is attached"));
        }
        let name = volume.spec.name.clone();
        if !volume.spec.is_snapshot {
            self.ledger.losses.push(Loss::Volume { volume: name.clone() });
            self.ledger.deleted.push(name.clone());
        } else if !self.may_delete_snapshots {
            self.ledger.violation(format!("snapshot {name} was deleted without consent"));
        }
        self.ledger.record(Effect::Deleted { volume: name }, None);
        self.discard_volume(id);
        Ok(())
    }

    pub fn discard_volume(&mut self, id: &str) {
        let Some(volume) = self.volumes.remove(id) else { return };
        for replica in volume.replicas {
            self.free(replica, volume.spec.usage);
        }
    }

    pub(super) fn free(&mut self, replica: Replica, usage: u64) {
        let pool = &mut self.member_mut(replica.member).pools[replica.pool];
        pool.used = pool.used.saturating_sub(usage);
    }

    /// The members with a replica that can be used now.
    pub fn healthy_replicas(&self, volume: &Volume) -> impl Iterator<Item = MemberRef> {
        volume.in_sync().filter(|&member| self.serves(member))
    }

    pub fn availability(&self, volume: &Volume) -> Availability {
        let is_behind = |it: &Replica| it.state == ReplicaState::Stale || !self.serves(it.member);
        if self.healthy_replicas(volume).next().is_none() {
            Availability::Down
        } else if volume.replicas.iter().any(is_behind) {
            Availability::Degraded
        } else {
            Availability::Up
        }
    }

    /// A replica that waits for its node does not count: only the volume's status shows that.
    pub fn is_resyncing(&self, volume: &Volume) -> bool {
        volume.replicas.iter().any(|replica| match replica.state {
            ReplicaState::New => true,
            ReplicaState::Stale => self.serves(replica.member),
            ReplicaState::InSync | ReplicaState::Leaving => false,
        })
    }

    /// What keeps each volume from being as it was created. Snapshots may have been moved or lost.
    pub fn flaws(&self) -> Vec<String> {
        let volumes = self.volumes.values().filter(|volume| !volume.spec.is_snapshot);
        let flawed = volumes.filter_map(|volume| {
            let (listed, healthy) = (volume.replicas.len(), self.healthy_replicas(volume).count());
            let NewVolume { name, level, .. } = &volume.spec;
            ((listed, healthy) != (*level, *level)).then(|| {
                format!(
                    "volume {name} should have {level} replicas: {healthy} of {listed} are healthy"
                )
            })
        });
        flawed
            .chain(self.ledger.deleted.iter().map(|name| format!("volume {name} is gone")))
            .collect()
    }

    pub(super) fn volumes_on(&self, member: MemberRef) -> Vec<String> {
        let volumes = self.volumes.values().filter(|volume| volume.replica_on(member).is_some());
        volumes.map(|volume| volume.id.clone()).collect()
    }

    pub(super) fn is_last_copy(&self, volume: &Volume, member: MemberRef) -> bool {
        volume.in_sync().filter(|&other| self.is_intact(other)).eq([member])
    }

    /// What would be lost with the volume's replica on a member.
    pub(super) fn loss_without(&self, volume: &Volume, member: MemberRef) -> Option<Loss> {
        let names = || (volume.spec.name.clone(), self.node_of(member).to_owned());
        if self.is_last_copy(volume, member) {
            let (volume, node) = names();
            Some(Loss::LastReplica { volume, node })
        } else if self.healthy_replicas(volume).eq([member]) {
            let (volume, node) = names();
            Some(Loss::LastHealthyReplica { volume, node })
        } else {
            None
        }
    }

    /// Records the harm in a member being `how`: removed or wiped.
    pub(super) fn destroy_replicas(&mut self, member: MemberRef, how: &str) {
        let volumes = self.volumes.values();
        let losses: Vec<_> = volumes.filter_map(|it| self.loss_without(it, member)).collect();
        self.ledger.losses.extend(losses);
        if let Some(id) = self.volumes_on(member).first() {
            let (node, volume) = (self.node_of(member), &self.volumes[id].spec.name);
            self.ledger.violation(format!("{node} was {how} with a replica of {volume} on it"));
        }
    }

    /// Records the harm in a member being stopped.
    pub(super) fn record_stranded_volumes(&mut self, member: MemberRef) {
        let node = self.node_of(member).to_owned();
        let (mut losses, mut in_use) = (Vec::new(), None);
        for volume in self.volumes.values() {
            let name = || volume.spec.name.clone();
            if !volume.spec.is_snapshot && self.healthy_replicas(volume).eq([member]) {
                losses.push(Loss::LastHealthyReplica { volume: name(), node: node.clone() });
            }
            if volume.is_attached_on(member) {
                in_use = Some(name());
            }
        }
        self.ledger.losses.extend(losses);
        if let Some(volume) = in_use {
            self.ledger.violation(format!("{node} was stopped while a pod there used {volume}"));
        }
    }

    /// Volumes in use go on being written without a member that is about to go down.
    pub(super) fn outdate_replicas(&mut self, member: MemberRef) {
        let moves_on = |volume: &&Volume| {
            volume.attachment.is_some()
                && volume.in_sync().any(|other| other == member)
                && self.healthy_replicas(volume).any(|other| other != member)
        };
        let ids: Vec<_> = self.volumes.values().filter(moves_on).map(|it| it.id.clone()).collect();
        for id in ids {
            self.set_replica_state(&id, member, ReplicaState::Stale);
        }
    }

    /// Begins to bring a returning member's replicas up to date.
    pub(super) fn catch_up(&mut self, member: MemberRef) {
        let is_stale = |volume: &&Volume| {
            volume.replica_on(member).is_some_and(|it| it.state == ReplicaState::Stale)
        };
        let ids: Vec<_> = self.volumes.values().filter(is_stale).map(|it| it.id.clone()).collect();
        for id in ids {
            self.schedule(Step::Sync(id, member));
        }
    }

    pub(super) fn set_replica_state(&mut self, id: &str, member: MemberRef, state: ReplicaState) {
        let replicas = self.volumes.get_mut(id).into_iter().flat_map(|it| &mut it.replicas);
        for replica in replicas.filter(|replica| replica.member == member) {
            replica.state = state;
        }
    }
}
