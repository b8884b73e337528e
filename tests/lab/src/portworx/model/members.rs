//! Members of the cluster: their pools, their status, and how they come and go.

use std::{fmt, ops::Index};

use serde::{Deserialize, Serialize};

use super::{Cluster, Effect, GIB, Refusal, Step};

/// A datastore format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Format {
    /// PX-StoreV1.
    V1,
    /// PX-StoreV2.
    V2,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PX-Store{self:?}")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::portworx) struct MemberRef(usize);

pub(in crate::portworx) struct Member {
    pub id: String,
    pub machine: usize,
    pub format: Format,
    pub pools: Vec<Pool>,
    pub(super) standing: Standing,
    pub accepts_attachments: bool,
    pub is_degraded: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Joining,
    Full,
    Leaving,
    Removed,
}

pub(in crate::portworx) struct Pool {
    pub uuid: String,
    pub size: u64,
    pub used: u64,
}

impl Pool {
    /// How much more it can take without turning full. `None` if it is full.
    pub fn room(&self) -> Option<u64> {
        let threshold = (self.size / 10 * 9).max(self.size.saturating_sub(100 * GIB));
        threshold.checked_sub(self.used + 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::portworx) enum Status {
    Init,
    Ok,
    Offline,
    NotInQuorum,
    Decommission,
    Maintenance,
    StorageDown,
    StorageDegraded,
}

impl Index<MemberRef> for Cluster {
    type Output = Member;

    fn index(&self, member: MemberRef) -> &Member {
        &self.members[member.0]
    }
}

impl Cluster {
    pub fn member_mut(&mut self, member: MemberRef) -> &mut Member {
        &mut self.members[member.0]
    }

    pub fn node_of(&self, member: MemberRef) -> &str {
        &self.machines[self[member].machine].name
    }

    pub fn all_members(&self) -> impl Iterator<Item = MemberRef> + use<> {
        (0..self.members.len()).map(MemberRef)
    }

    pub fn listed(&self) -> impl Iterator<Item = MemberRef> {
        self.all_members().filter(|&member| self.is_listed(member))
    }

    pub fn is_listed(&self, member: MemberRef) -> bool {
        self[member].standing != Standing::Removed
    }

    pub fn find_member(&self, id: &str) -> Option<MemberRef> {
        self.listed().find(|&member| self[member].id == id)
    }

    /// The members that count towards quorum.
    pub fn voters(&self) -> impl Iterator<Item = MemberRef> {
        let votes = |member: &Member| member.standing == Standing::Full && !member.pools.is_empty();
        self.all_members().filter(move |&member| votes(&self[member]))
    }

    /// Whether its identity and its data are still on its machine.
    pub(super) fn is_intact(&self, member: MemberRef) -> bool {
        let machine = &self.machines[self[member].machine];
        machine.member == member && !machine.is_blank
    }

    fn is_running(&self, member: MemberRef) -> bool {
        self.is_intact(member) && self.machines[self[member].machine].is_running
    }

    pub fn is_online(&self, member: MemberRef) -> bool {
        self.is_running(member)
            && self[member].standing == Standing::Full
            && !self.machines[self[member].machine].in_maintenance
    }

    /// Whether the replicas on it can be used.
    pub(super) fn serves(&self, member: MemberRef) -> bool {
        self.is_online(member) && self[member].pools.iter().all(|pool| pool.room().is_some())
    }

    pub fn has_quorum(&self) -> bool {
        self.voters().filter(|&member| self.is_online(member)).count() > self.voters().count() / 2
    }

    /// The member that the Service leads to.
    pub fn answering(&self) -> Option<MemberRef> {
        self.listed().find(|&member| self.is_running(member))
    }

    pub fn status(&self, member: MemberRef) -> Status {
        match self[member].standing {
            Standing::Leaving | Standing::Removed => Status::Decommission,
            _ if !self.is_running(member) => Status::Offline,
            Standing::Joining => Status::Init,
            _ if !self.is_online(member) => Status::Maintenance,
            _ if !self.has_quorum() => Status::NotInQuorum,
            _ if !self.serves(member) => Status::StorageDown,
            _ if self[member].is_degraded => Status::StorageDegraded,
            Standing::Full => Status::Ok,
        }
    }

    pub(super) fn enrol(&mut self, machine: usize, format: Format) -> MemberRef {
        let id = self.dice.uuid();
        self.members.push(Member {
            id,
            machine,
            format,
            pools: Vec::new(),
            standing: Standing::Joining,
            accepts_attachments: true,
            is_degraded: false,
        });
        MemberRef(self.members.len() - 1)
    }

    /// Makes a full member of it, with pools unless the node's old cloud drives are in the way.
    pub(super) fn equip(&mut self, member: MemberRef) {
        let machine = self[member].machine;
        let is_blocked = self.drive_sets.as_ref().is_some_and(|listed| {
            let mut earlier = self.members[..member.0].iter();
            earlier.any(|old| old.machine == machine && listed.contains(&old.id))
        });
        if self[member].pools.is_empty() && !is_blocked {
            for drive in self.machines[machine].drives.clone() {
                let reserved = match self[member].format {
                    Format::V1 => 0,
                    Format::V2 => (drive / 182).clamp(6 * GIB, 45 * GIB),
                };
                let (uuid, size) = (self.dice.uuid(), drive.saturating_sub(reserved));
                self.member_mut(member).pools.push(Pool { uuid, size, used: 0 });
            }
        }
        self.member_mut(member).standing = Standing::Full;
    }

    /// `Ok` means that the removal is pending.
    pub fn remove(&mut self, id: &str, force: bool) -> Result<(), Refusal> {
        if force {
            self.ledger.violation(format!("the removal of member {id} was forced"));
        }
        let member = self.find_member(id).ok_or_else(|| format!("Node {id} does not exist"))?;
        match self.status(member) {
            Status::Decommission => return Ok(()),
            Status::Offline | Status::Maintenance => {}
            _ => {
                return Err(format!(
                    "Node {id} must be offline or in maintenance mode to be decommissioned."
                ));
            }
        }
        if !force && self.volumes.values().any(|volume| self.is_last_copy(volume, member)) {
            return Err(format!(
                "Cannot remove node ID {id}: Cannot remove node without data loss."
            ));
        }
        self.destroy_replicas(member, "removed");
        for volume in self.volumes_on(member) {
            self.drop_replica(&volume, member);
        }
        self.member_mut(member).standing = Standing::Leaving;
        self.record(member, |node| Effect::Removed { node });
        self.schedule(Step::Remove(member));
        Ok(())
    }

    pub(super) fn finish_removal(&mut self, member: MemberRef) {
        self.member_mut(member).standing = Standing::Removed;
        self.kvdb.seats.retain(|&seated| seated != member);
    }

    /// Takes note that the cloud-drive ConfigMap has lost a member's entry.
    pub fn release_drives(&mut self, id: &str) {
        match self.all_members().find(|&member| self[member].id == id) {
            Some(member) if !self.is_listed(member) => {
                self.record(member, |node| Effect::DrivesReleased { node });
            }
            _ => self.ledger.violation(format!("the cloud-drive entry of member {id} was lost")),
        }
    }
}
