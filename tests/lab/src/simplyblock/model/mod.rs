//! The cluster's state and rules. Pure: it is told the time and what Kubernetes holds.

mod guards;
mod ledger;
mod migrations;
mod nodes;
#[cfg(test)]
mod tests;
mod volumes;
mod work;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

pub(super) use self::{
    ledger::Ledger,
    migrations::{Migration, Phase},
    nodes::{Node, PodSlot},
    volumes::{Snapshot, Volume},
    work::{Agenda, Step},
};
pub use self::{
    ledger::{Effect, Harm},
    nodes::Status,
    work::Work,
};
use crate::backend::{Dice, Model};

pub(super) const GIB: u64 = 1 << 30;

/// A cluster's `status`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "they are the vendor's words")]
pub enum ClusterStatus {
    #[default]
    Active,
    Degraded,
    ReadOnly,
    Inactive,
    Suspended,
    Unready,
    InActivation,
    InExpansion,
}

/// How simplyblock says no.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    /// HTTP 400.
    Precondition(String),
    /// HTTP 404.
    Unknown(String),
    /// HTTP 409.
    Conflict(String),
    /// HTTP 422.
    Malformed(&'static str),
    /// A bare HTTP 500, which loses the reason.
    Unexplained,
}

pub(super) type Ruling<T = ()> = Result<T, Refusal>;

#[derive(Default)]
pub(super) struct Cluster {
    pub(super) now: Timestamp,
    pub(super) agenda: Agenda,
    pub(super) ledger: Ledger,
    pub(super) dice: Dice,
    pub(super) id: String,
    pub(super) pool: String,
    pub(super) secret: String,
    pub(super) data_chunks: usize,
    pub(super) parity: usize,
    /// `Active` leaves the status to the nodes.
    pub(super) forced_status: ClusterStatus,
    /// Whether devices are catching up after a restart or a removal.
    pub(super) has_device_tasks: bool,
    /// The flag, which is what the monitor last saw.
    pub(super) is_rebalancing: bool,
    pub(super) nodes: Vec<Node>,
    pub(super) volumes: Vec<Volume>,
    pub(super) snapshots: Vec<Snapshot>,
    pub(super) migrations: Vec<Migration>,
    /// Each volume's name with a worker that has it attached.
    pub(super) attachments: BTreeSet<(String, String)>,
    /// The workers whose Node is Ready.
    pub(super) ready_workers: BTreeSet<String>,
    /// By the UID of its pod, whether a path check has passed. `None` while it runs.
    pub(super) path_checks: BTreeMap<String, Option<bool>>,
    /// The pods of the API server and its database.
    pub(super) control_plane: Vec<PodSlot>,
    pub(super) shutdowns_to_ignore: usize,
    pub(super) migrations_to_fail: usize,
    pub(super) are_path_checks_failing: bool,
}

impl Model for Cluster {
    fn advance(&mut self, now: Timestamp) {
        self.now = now;
        loop {
            self.follow_rebalancing();
            let mut has_moved = false;
            for (due, step) in self.agenda.take_due(now) {
                if self.take(&step) {
                    has_moved = true;
                } else {
                    self.agenda.put_back(due, step);
                }
            }
            if !has_moved {
                return;
            }
        }
    }
}

impl Cluster {
    pub(super) fn nqn(&self) -> String {
        format!("nqn.2023-02.io.simplyblock:{}", self.id)
    }

    pub(super) fn status(&self) -> ClusterStatus {
        match (self.forced_status, self.workers_down().len()) {
            (ClusterStatus::Active, down) if down > self.parity => ClusterStatus::Suspended,
            (ClusterStatus::Active, down) if down == self.parity.max(1) => ClusterStatus::Degraded,
            (status, _) => status,
        }
    }

    /// Returns false if the step has to wait for something else.
    fn take(&mut self, step: &Step) -> bool {
        match *step {
            Step::Dispatch { node, is_forced, .. } => self.begin_shutdown(node, is_forced),
            Step::Shutdown(node) => self.finish_shutdown(node),
            Step::Restart(node) => return self.finish_restart(node),
            Step::Health(node) => self.nodes[node].is_checked = true,
            Step::Removal(node) => self.finish_removal(node),
            Step::Monitor => self.is_rebalancing = self.is_moving_data(),
            Step::Rebalancing => {
                self.has_device_tasks = false;
                self.ledger.note(Effect::Rebalanced);
            }
            Step::Expiry(migration) => self.expire(migration),
            Step::PathCheck { ref pod, migration, ref worker } => {
                self.finish_path_check(pod, migration, worker);
            }
            Step::Cutover(migration) => self.cut_over(migration),
            Step::Cleanup(migration) => self.clean_up(migration),
            Step::Deletion(ref volume) => self.discard_volume(volume),
        }
        true
    }

    fn is_moving_data(&self) -> bool {
        self.has_device_tasks || self.migrations.iter().any(Migration::has_task)
    }

    /// Devices take their time only once the flag is up, so that it is always seen to rise.
    fn follow_rebalancing(&mut self) {
        if self.is_rebalancing != self.is_moving_data() {
            self.schedule(Step::Monitor);
        } else if self.has_device_tasks {
            self.schedule(Step::Rebalancing);
        }
    }

    fn schedule(&mut self, step: Step) {
        self.agenda.add(self.now, step);
    }
}
