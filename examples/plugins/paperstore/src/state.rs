//! Paperstore's state, and how it reads in Haulout's terms.

use std::collections::{BTreeMap, BTreeSet};

use haulout_sdk::backend::{self, Cluster, MemberState, Pool, Replica};
use haulout_sdk::driver::{Failure, Reading};
use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct State {
    /// By the name of their node.
    pub drives: BTreeMap<String, Drive>,
    pub members: BTreeMap<String, Member>,
    pub volumes: BTreeMap<String, Volume>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Drive {
    pub size: u64,
    #[serde(default)]
    pub blank: bool,
    /// How often it has been wiped.
    #[serde(default)]
    pub wipes: u32,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Member {
    pub node: String,
    #[serde(default)]
    pub stopped: bool,
    /// Whether no volume may be attached through it.
    #[serde(default)]
    pub fenced: bool,
    /// The task that last started it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_by: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Volume {
    pub used: u64,
    pub replication: u32,
    /// The members with a complete copy.
    pub replicas: BTreeSet<String>,
    /// The member on which one is being made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copying_to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attached_to: Option<String>,
}

impl Volume {
    /// Whether the member has a copy, complete or not.
    pub fn is_on(&self, member: &str) -> bool {
        self.replicas.contains(member) || self.copying_to.as_deref() == Some(member)
    }
}

impl State {
    pub fn member(&mut self, id: &str) -> Result<&mut Member, Failure> {
        let unknown = || Failure::invalid(format!("there is no member {id}; check the id"));
        self.members.get_mut(id).ok_or_else(unknown)
    }

    pub fn is_online(&self, member: &str) -> bool {
        self.members.get(member).is_some_and(|member| !member.stopped)
    }

    pub fn member_on(&self, node: &str) -> Option<&String> {
        self.members.iter().find(|(_, member)| member.node == node).map(|(id, _)| id)
    }

    pub fn volumes_on(&self, member: &str) -> impl Iterator<Item = (&String, &Volume)> {
        self.volumes.iter().filter(move |(_, volume)| volume.is_on(member))
    }

    /// A member on a node without a drive has none, and only mounts volumes.
    pub fn pool(&self, member: &str) -> Option<Pool> {
        let drive = self.drives.get(&self.members.get(member)?.node)?;
        let used = self.volumes_on(member).map(|(_, volume)| volume.used);
        Some(Pool::new(drive.size, used.fold(0, u64::saturating_add)))
    }

    pub fn reading(&self) -> Reading {
        let members = self.members.iter().map(|(id, member)| {
            let state = if member.stopped { MemberState::Offline } else { MemberState::Online };
            let pools = Vec::from_iter(self.pool(id));
            backend::Member { pools, ..backend::Member::new(id, &member.node, state) }
        });
        let volumes = self.volumes.iter().map(|(id, volume)| {
            let complete = volume.replicas.iter().map(|on| Replica::new(on, self.is_online(on)));
            let partial = volume.copying_to.iter().map(|on| Replica::new(on, false));
            backend::Volume {
                used: volume.used,
                replication: volume.replication,
                attached_to: volume.attached_to.iter().cloned().collect(),
                ..backend::Volume::new(id, complete.chain(partial))
            }
        });
        let rebalancing = self.volumes.values().any(|volume| volume.copying_to.is_some());
        Reading::new(Cluster { rebalancing, ..Cluster::new(members) }, volumes)
    }
}
