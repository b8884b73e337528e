//! The cluster's state and rules. Pure: it is told the time and what Kubernetes holds.

mod agenda;
mod attachments;
mod jobs;
mod kvdb;
mod ledger;
mod machines;
mod members;
mod replication;
#[cfg(test)]
mod tests;
mod volumes;
mod wipers;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

pub(super) use self::{
    agenda::Agenda,
    attachments::Consumer,
    jobs::{Job, JobKind, JobState},
    ledger::Ledger,
    machines::{Host, Machine, StoragePod},
    members::{Member, MemberRef, Status},
    replication::Placement,
    volumes::{Availability, NewVolume, ReplicaState, Volume},
    wipers::{Wiper, WiperState},
};
use self::{agenda::Step, kvdb::Kvdb};
pub use self::{
    agenda::Work,
    ledger::{Effect, Loss},
    members::Format,
};
use crate::backend::{Dice, Model};

pub(super) const GIB: u64 = 1 << 30;

/// Why Portworx will not do what it was asked, in its own manner.
pub(super) type Refusal = String;

#[derive(Default)]
pub(super) struct Cluster {
    pub(super) now: Timestamp,
    pub(super) agenda: Agenda,
    pub(super) ledger: Ledger,
    pub(super) machines: Vec<Machine>,
    /// Every member that there has ever been, so that a [`MemberRef`] stays valid.
    pub(super) members: Vec<Member>,
    pub(super) volumes: BTreeMap<String, Volume>,
    pub(super) jobs: Vec<Job>,
    pub(super) wipers: BTreeMap<String, Wiper>,
    pub(super) kvdb: Kvdb,
    /// The members that the cloud-drive ConfigMap lists, by id. `None` with local drives.
    pub(super) drive_sets: Option<BTreeSet<String>>,
    pub(super) may_delete_snapshots: bool,
    /// Work that ends in failure.
    pub(super) failing: BTreeSet<Work>,
    dice: Dice,
}

impl Model for Cluster {
    fn advance(&mut self, now: Timestamp) {
        self.now = now;
        loop {
            self.follow_machines();
            self.follow_attachments();
            self.follow_jobs();
            self.follow_kvdb();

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
    /// Returns false if the step has to wait for something else.
    fn take(&mut self, step: &Step) -> bool {
        match *step {
            Step::Sync(ref volume, member) => return self.finish_sync(volume, member),
            Step::Drop(ref volume, member) => self.drop_replica(volume, member),
            Step::Stop(machine) => self.go_down(machine, self.machines[machine].cause),
            Step::Start(machine) => return self.start(machine),
            Step::Provision(machine) => self.provision(machine),
            Step::Recreate(machine) => self.machines[machine].has_waited_for_pod = true,
            Step::Remove(member) => self.finish_removal(member),
            Step::Wipe(ref pod) => self.finish_wipe(pod),
            Step::Drain(job) | Step::Rebalance(job) => return self.finish_job(job),
            Step::Failover => return self.fail_over(),
        }
        true
    }

    fn schedule(&mut self, step: Step) {
        self.agenda.add(self.now, step);
    }
}
