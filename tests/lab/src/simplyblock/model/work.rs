//! Work that takes time.

use crate::backend;

/// A kind of work that takes time, and that a test can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// A shutdown has had its 202, and the node does not show it yet. By default this takes no time.
    Dispatch,
    /// A node is `in_shutdown`.
    Shutdown,
    /// A node is `in_restart`. It also waits for its new pod.
    Restart,
    /// A restarted node is `online`, and has not yet passed its health check.
    Health,
    /// The flag `is_re_balancing` lags behind the truth, as it rises and as it falls.
    RebalancingLag,
    /// The flag is up, and devices catch up after a restart or a removal.
    Rebalancing,
    /// A migration waits in `pre_created`, and is cancelled at the end: by default, after 5 minutes.
    MigrationExpiry,
    /// A path check's pod runs.
    PathCheck,
    /// A migration copies data, up to its cutover.
    Migration,
    /// A migration tidies up after its cutover, its failure or its cancellation.
    MigrationCleanup,
    /// A volume is `in_deletion`.
    Deletion,
    /// A node is being removed. It is `in_shutdown`, and the cluster cannot be read.
    Removal,
}

/// The end of one piece of work. Numbers are places in the cluster's lists.
#[derive(Clone, PartialEq, Eq)]
pub(in crate::simplyblock) enum Step {
    /// `ticket` tells one request from the next.
    Dispatch {
        node: usize,
        is_forced: bool,
        ticket: u64,
    },
    Shutdown(usize),
    Restart(usize),
    Health(usize),
    Removal(usize),
    Monitor,
    Rebalancing,
    Expiry(usize),
    PathCheck {
        pod: String,
        migration: usize,
        worker: String,
    },
    Cutover(usize),
    Cleanup(usize),
    Deletion(String),
}

impl backend::Step for Step {
    type Work = Work;

    fn work(&self) -> Work {
        match self {
            Self::Dispatch { .. } => Work::Dispatch,
            Self::Shutdown(_) => Work::Shutdown,
            Self::Restart(_) => Work::Restart,
            Self::Health(_) => Work::Health,
            Self::Removal(_) => Work::Removal,
            Self::Monitor => Work::RebalancingLag,
            Self::Rebalancing => Work::Rebalancing,
            Self::Expiry(_) => Work::MigrationExpiry,
            Self::PathCheck { .. } => Work::PathCheck,
            Self::Cutover(_) => Work::Migration,
            Self::Cleanup(_) => Work::MigrationCleanup,
            Self::Deletion(_) => Work::Deletion,
        }
    }
}

pub(in crate::simplyblock) type Agenda = backend::Agenda<Step>;
