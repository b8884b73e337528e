//! Work that takes time.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;

use super::MemberRef;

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
pub(super) enum Step {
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

impl Step {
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

#[derive(Default)]
pub(in crate::portworx) struct Agenda {
    pub usual_duration: Duration,
    pub durations: BTreeMap<Work, Duration>,
    pub held: BTreeSet<Work>,
    steps: Vec<(Timestamp, Step)>,
}

impl Agenda {
    pub fn has_begun(&self, work: Work) -> bool {
        self.steps.iter().any(|(_, step)| step.work() == work)
    }

    /// When time alone will next change something.
    pub fn next_due(&self, now: Timestamp) -> Option<Timestamp> {
        self.steps.iter().map(|&(due, _)| due).filter(|&due| due > now).min()
    }

    /// Does nothing if the step is already under way.
    pub(super) fn add(&mut self, now: Timestamp, step: Step) {
        if !self.contains(&step) {
            let duration = *self.durations.get(&step.work()).unwrap_or(&self.usual_duration);
            self.steps.push((now.checked_add(duration).unwrap_or(Timestamp::MAX), step));
        }
    }

    pub(super) fn contains(&self, step: &Step) -> bool {
        self.steps.iter().any(|(_, other)| other == step)
    }

    pub(super) fn cancel(&mut self, step: &Step) {
        self.steps.retain(|(_, other)| other != step);
    }

    pub(super) fn take_due(&mut self, now: Timestamp) -> Vec<(Timestamp, Step)> {
        let held = &self.held;
        self.steps
            .extract_if(.., |(due, step)| *due <= now && !held.contains(&step.work()))
            .collect()
    }

    pub(super) fn put_back(&mut self, due: Timestamp, step: Step) {
        self.steps.push((due, step));
    }
}
