//! A storage system, in terms that belong to no vendor. Sizes are bytes.
//!
//! A [driver](crate::driver) reports these, and a check reads them through [`storage`](crate::storage).

pub use crate::bindings::wit::backend::{
    Cluster, Member, MemberState, Pool, Replica, Volume, VolumeKind, Voter,
};

impl Cluster {
    /// A sound cluster of these members, with no voters and no stated tolerance.
    pub fn new(members: impl IntoIterator<Item = Member>) -> Self {
        Self {
            problem: None,
            rebalancing: false,
            tolerance: None,
            members: members.into_iter().collect(),
            voters: Vec::new(),
            details: Vec::new(),
        }
    }

    /// The member with this id.
    pub fn member(&self, id: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.id == id)
    }
}

impl Member {
    /// A member that is open, has no pools, and is healthy if it is online.
    pub fn new(id: impl Into<String>, node: impl Into<String>, state: MemberState) -> Self {
        Self {
            id: id.into(),
            node: Some(node.into()),
            state,
            healthy: state == MemberState::Online,
            status: state.name().into(),
            pools: Vec::new(),
            open: true,
            max_replicas: None,
            failure_domain: None,
            format: None,
            cloud_drives: false,
            details: Vec::new(),
        }
    }

    /// Whether it runs on this Kubernetes node.
    pub fn is_on(&self, node: &str) -> bool {
        self.node.as_deref() == Some(node)
    }
}

impl MemberState {
    /// Such as `online`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Online => "online",
            Self::Starting => "starting",
            Self::Stopping => "stopping",
            Self::Offline => "offline",
            Self::Faulty => "faulty",
        }
    }
}

impl Pool {
    /// A pool that can be filled to its size.
    pub fn new(size: u64, used: u64) -> Self {
        Self { size, used, room: size.saturating_sub(used) }
    }
}

impl Volume {
    /// An empty, unattached data volume that is named by its id and wants as many replicas as these.
    pub fn new(id: impl Into<String>, replicas: impl IntoIterator<Item = Replica>) -> Self {
        let (id, replicas) = (id.into(), Vec::from_iter(replicas));
        Self {
            name: id.clone(),
            id,
            kind: VolumeKind::Data,
            used: 0,
            replication: replicas.len().try_into().unwrap_or(u32::MAX),
            replicas,
            survives_outage: false,
            attached_to: Vec::new(),
            persistent_volume: None,
            group: None,
            pinned: None,
        }
    }

    /// Whether the member has a replica of it, healthy or not.
    pub fn is_on(&self, member: &str) -> bool {
        self.replicas.iter().any(|replica| replica.member == member)
    }
}

impl Replica {
    /// A copy on this member.
    pub fn new(member: impl Into<String>, healthy: bool) -> Self {
        Self { member: member.into(), healthy }
    }
}
