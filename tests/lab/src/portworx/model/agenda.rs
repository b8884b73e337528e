//! Work that takes time.

use super::MemberRef;
use crate::backend;

/// A kind of work that takes time, and that a test can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// A new or stale replica catches up.
    ReplicaSync,
    /// A replica that was given up leaves its volume.
    ReplicaDrop,
    /// Portworx stops on a node.
    Stop,
    /// Portworx starts on a node.
    Start,
    /// A new member, listed as `STATUS_INIT` and without pools, gets its drives and comes online.
    Provision,
    /// A decommissioned member leaves the list.
    Removal,
    /// A wiper runs.
    Wipe,
    /// An attachment job gets round to deleting pods.
    AttachmentJob,
    /// A rebalance job runs.
    Rebalance,
    /// KVDB gives an empty or offline seat to another node.
    KvdbFailover,
    /// The vendor's operator waits before it recreates a storage pod on a cordoned node.
    CordonedRestart,
}

/// The end of one piece of work. Numbers are places in the cluster's lists.
#[derive(Clone, PartialEq, Eq)]
pub(in crate::portworx) enum Step {
    Sync(String, MemberRef),
    Drop(String, MemberRef),
    Stop(usize),
    Start(usize),
    Provision(usize),
    Recreate(usize),
    Remove(MemberRef),
    Wipe(String),
    Drain(usize),
    Rebalance(usize),
    Failover,
}

impl backend::Step for Step {
    type Work = Work;

    fn work(&self) -> Work {
        match self {
            Self::Sync(..) => Work::ReplicaSync,
            Self::Drop(..) => Work::ReplicaDrop,
            Self::Stop(_) => Work::Stop,
            Self::Start(_) => Work::Start,
            Self::Provision(_) => Work::Provision,
            Self::Recreate(_) => Work::CordonedRestart,
            Self::Remove(_) => Work::Removal,
            Self::Wipe(_) => Work::Wipe,
            Self::Drain(_) => Work::AttachmentJob,
            Self::Rebalance(_) => Work::Rebalance,
            Self::Failover => Work::KvdbFailover,
        }
    }
}

pub(in crate::portworx) type Agenda = backend::Agenda<Step>;
