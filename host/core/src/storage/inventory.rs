//! What a backend holds.

#![expect(missing_docs, reason = "wit/backend.wit documents the fields")]

/// A backend as a driver read it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Inventory {
    pub problem: Option<String>,
    pub rebalancing: bool,
    pub tolerance: Option<u32>,
    pub members: Vec<Member>,
    pub voters: Vec<Voter>,
    pub details: Vec<(String, String)>,
    pub volumes: Vec<Volume>,
    /// Why there may be more volumes than these.
    pub doubt: Option<String>,
}

/// One storage process.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Member {
    pub id: String,
    pub node: Option<String>,
    pub state: MemberState,
    pub healthy: bool,
    pub status: String,
    pub pools: Vec<Pool>,
    pub open: bool,
    pub max_replicas: Option<u32>,
    pub failure_domain: Option<String>,
    pub format: Option<String>,
    pub cloud_drives: bool,
    pub details: Vec<(String, String)>,
}

/// Whether a member's storage runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum MemberState {
    #[default]
    Online,
    Starting,
    Stopping,
    Offline,
    Faulty,
}

/// Space on a member, in bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Pool {
    pub size: u64,
    pub used: u64,
    pub room: u64,
}

/// A volume or a snapshot.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Volume {
    pub id: String,
    pub name: String,
    pub kind: VolumeKind,
    pub used: u64,
    pub replication: u32,
    pub replicas: Vec<Replica>,
    pub survives_outage: bool,
    pub attached_to: Vec<String>,
    pub persistent_volume: Option<String>,
    pub group: Option<String>,
    pub pinned: Option<String>,
}

/// Whose a volume is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum VolumeKind {
    #[default]
    Data,
    Snapshot,
    System,
}

/// A copy of a volume.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Replica {
    pub member: String,
    pub healthy: bool,
}

/// A member's part in the backend's metadata store.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Voter {
    pub member: String,
    pub healthy: bool,
}

impl Inventory {
    /// The member with this id.
    pub fn member(&self, id: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.id == id)
    }

    /// The members on a Kubernetes node.
    pub fn members_on<'a>(&'a self, node: &'a str) -> impl Iterator<Item = &'a Member> {
        self.members.iter().filter(move |member| member.node.as_deref() == Some(node))
    }

    /// The volumes and snapshots with a replica on a member.
    pub fn volumes_on<'a>(&'a self, member: &'a str) -> impl Iterator<Item = &'a Volume> {
        self.volumes.iter().filter(move |volume| volume.is_on(member))
    }

    /// The space that a member's replicas take.
    pub fn bytes_on(&self, member: &str) -> u64 {
        self.volumes_on(member).fold(0, |sum, volume| sum.saturating_add(volume.used))
    }

    /// Whether a member holds data or could. One that is down may report no pools.
    pub fn stores(&self, member: &Member) -> bool {
        let is_down = member.state != MemberState::Online;
        !member.pools.is_empty() || (is_down && self.volumes_on(&member.id).next().is_some())
    }

    /// Whether the backend rests on a member. The others are neither counted nor guarded.
    pub fn counts(&self, member: &Member) -> bool {
        self.votes(&member.id) || self.stores(member)
    }

    /// The members on a Kubernetes node that the backend rests on.
    pub fn counted_on<'a>(&'a self, node: &'a str) -> impl Iterator<Item = &'a Member> {
        self.members_on(node).filter(|member| self.counts(member))
    }

    /// Whether a member has a part in the metadata store.
    pub fn votes(&self, member: &str) -> bool {
        self.voters.iter().any(|voter| voter.member == member)
    }
}

impl Member {
    /// Whether it is known to have room for data. A pool of size 0 stands for unknown ones.
    pub fn has_capacity(&self) -> bool {
        self.pools.iter().any(|pool| pool.size > 0)
    }

    /// What people call it: its node, or else its id.
    pub fn label(&self) -> &str {
        self.node.as_deref().unwrap_or(&self.id)
    }
}

impl Volume {
    /// Whether it has a replica on a member.
    pub fn is_on(&self, member: &str) -> bool {
        self.replicas.iter().any(|replica| replica.member == member)
    }

    /// What people call it: its name, or else its id.
    pub fn label(&self) -> &str {
        if self.name.is_empty() { &self.id } else { &self.name }
    }
}
