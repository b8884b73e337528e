//! Storage nodes, and their transitions.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Cluster, ClusterStatus, Effect, GIB, Harm, Migration, Refusal, Ruling, Step};

/// A storage node's `status`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "they are the vendor's words")]
pub enum Status {
    Online,
    Offline,
    Suspended,
    InShutdown,
    InRestart,
    InCreation,
    Removed,
    Unreachable,
    Schedulable,
    Down,
}

impl Status {
    pub(in crate::simplyblock) fn serves(self) -> bool {
        matches!(self, Self::Online | Self::Suspended)
    }

    /// Whether the node has a share of the data.
    pub(in crate::simplyblock) fn counts(self) -> bool {
        !matches!(self, Self::InCreation | Self::Removed)
    }
}

/// A bare pod that the vendor's software makes.
pub(in crate::simplyblock) struct PodSlot {
    pub name: String,
    pub label: (&'static str, &'static str),
    /// `None` while it is wanted nowhere.
    pub worker: Option<String>,
    /// Tells the pod that is wanted from its earlier namesakes.
    pub life: u32,
    /// Whether that pod has appeared, after which its absence is a loss.
    pub is_seen: bool,
    pub is_ready: bool,
}

impl PodSlot {
    pub fn new(name: String, label: (&'static str, &'static str), worker: &str) -> Self {
        Self { name, label, worker: Some(worker.into()), life: 0, is_seen: false, is_ready: true }
    }

    /// Gives up the present pod, and asks for a new one if there is a worker.
    pub fn renew(&mut self, worker: Option<String>) {
        (self.worker, self.life, self.is_seen) = (worker, self.life + 1, false);
    }
}

pub(in crate::simplyblock) struct Node {
    pub id: String,
    pub worker: String,
    pub ip: String,
    pub rpc_port: usize,
    pub domain: Option<u32>,
    pub status: Status,
    /// Whether a health check has run since its restart.
    pub is_checked: bool,
    pub is_sound: bool,
    pub size: u64,
    pub max_volumes: usize,
    pub pod: PodSlot,
}

impl Node {
    /// The name that its machine gives itself.
    pub fn host(&self) -> &str {
        let label = self.worker.split('.').next().unwrap_or_default();
        label[..label.len().min(63)].trim_end_matches('-')
    }

    pub fn health(&self) -> Option<bool> {
        match self.status {
            Status::Online | Status::Suspended => Some(self.is_checked && self.is_sound),
            Status::Down => Some(false),
            _ => None,
        }
    }
}

impl Cluster {
    pub fn add_node(&mut self, worker: &str, domain: Option<u32>, status: Status) -> &Node {
        let sibling = self.nodes.iter().find(|node| node.worker == worker);
        // A range for documentation: nothing ever connects to these.
        let ip =
            sibling.map_or_else(|| format!("192.0.2.{}", self.nodes.len() + 1), |it| it.ip.clone());
        let rpc_port = 8080 + self.nodes.len();
        let pod = format!("snode-spdk-pod-{rpc_port}-{}", &self.id[..6]);
        self.nodes.push(Node {
            id: self.dice.uuid(),
            worker: worker.into(),
            ip,
            rpc_port,
            domain,
            status,
            is_checked: true,
            is_sound: true,
            size: 1000 * GIB,
            max_volumes: 50,
            pod: PodSlot::new(pod, ("role", "simplyblock-storage-node"), worker),
        });
        &self.nodes[self.nodes.len() - 1]
    }

    pub fn pods(&self) -> impl Iterator<Item = &PodSlot> {
        self.nodes.iter().map(|node| &node.pod).chain(&self.control_plane)
    }

    pub fn find_node(&self, id: &str) -> Ruling<usize> {
        let found = self.nodes.iter().position(|node| node.id == id);
        found.ok_or_else(|| Refusal::Unknown(format!("StorageNode {id} not found")))
    }

    /// The next node on another worker, which stands in for this one.
    pub fn secondary_of(&self, index: usize) -> Option<&Node> {
        let mut others = self.nodes[index..].iter().chain(&self.nodes[..index]);
        others.find(|other| other.status.counts() && other.worker != self.nodes[index].worker)
    }

    pub fn workers_down(&self) -> BTreeSet<&str> {
        let down = self.nodes.iter().filter(|it| it.status.counts() && !it.status.serves());
        down.map(|node| node.worker.as_str()).collect()
    }

    /// A fault, which is no client's doing. It ends any transition.
    pub fn set_status(&mut self, index: usize, status: Status) {
        self.agenda.cancel(&Step::Shutdown(index));
        self.agenda.cancel(&Step::Restart(index));
        let node = &mut self.nodes[index];
        node.status = status;
        if status.serves() && node.pod.worker.is_none() {
            node.pod.renew(Some(node.worker.clone()));
        }
        self.ledger.most_workers_down =
            self.ledger.most_workers_down.max(self.workers_down().len());
    }

    /// The same by a client's doing, for which it is blamed if parity does not cover it.
    fn take_down(&mut self, index: usize, status: Status) {
        let before = self.workers_down().len();
        self.set_status(index, status);
        let workers: Vec<_> = self.workers_down().into_iter().map(str::to_owned).collect();
        if workers.len() > before.max(self.parity) {
            self.ledger.blame(Harm::TooManyDown { workers });
            for volume in &self.volumes {
                self.ledger.blame(Harm::VolumeUnavailable { volume: volume.name.clone() });
            }
        }
    }

    fn record(&mut self, index: usize, effect: impl FnOnce(String) -> Effect) {
        self.ledger.record(effect(self.nodes[index].id.clone()));
    }

    pub fn suspend(&mut self, index: usize) -> Ruling {
        self.switch(index, Status::Online, Status::Suspended)?;
        self.record(index, |node| Effect::Suspended { node });
        Ok(())
    }

    pub fn resume(&mut self, index: usize) -> Ruling {
        self.switch(index, Status::Suspended, Status::Online)?;
        self.record(index, |node| Effect::Resumed { node });
        Ok(())
    }

    fn switch(&mut self, index: usize, from: Status, to: Status) -> Ruling {
        let node = &mut self.nodes[index];
        (node.status == from).then(|| node.status = to).ok_or(Refusal::Unexplained)
    }

    pub fn shut_down(&mut self, node: usize, is_forced: bool) -> Ruling {
        if !is_forced {
            self.guard_tolerance(node)?;
            self.guard_shutdown(node)?;
        }
        if self.shutdowns_to_ignore > 0 {
            self.shutdowns_to_ignore -= 1;
        } else {
            let ticket = self.dice.draw();
            self.schedule(Step::Dispatch { node, is_forced, ticket });
        }
        Ok(())
    }

    /// The reply has gone by now, so a refusal is silent.
    pub(super) fn begin_shutdown(&mut self, index: usize, is_forced: bool) {
        let is_refused = self.migrations.iter().any(Migration::is_active)
            || matches!(self.nodes[index].status, Status::Offline | Status::Removed)
            || !is_forced
                && (self.status() == ClusterStatus::InExpansion
                    || self.guard_shutdown(index).is_err());
        if !is_refused {
            self.record(index, |node| Effect::ShutDown { node });
            self.take_down(index, Status::InShutdown);
            self.schedule(Step::Shutdown(index));
        }
    }

    pub(super) fn finish_shutdown(&mut self, index: usize) {
        self.nodes[index].status = Status::Offline;
        self.ledger.note(Effect::Offline { node: self.nodes[index].id.clone() });
    }

    /// Every refusal is silent.
    pub fn restart(&mut self, index: usize, is_forced: bool) {
        let status = self.nodes[index].status;
        let is_refused = !(is_forced || status == Status::Offline)
            || matches!(status, Status::Removed | Status::InRestart)
            || self.status() == ClusterStatus::InActivation
            || self.busy_peer(index).is_some();
        if is_refused {
            return;
        }
        if status.serves() {
            self.ledger.blame(Harm::ForcedRestart { node: self.nodes[index].id.clone() });
        }
        self.record(index, |node| Effect::Restarted { node });
        self.take_down(index, Status::InRestart);
        let node = &mut self.nodes[index];
        node.pod.renew(Some(node.worker.clone()));
        self.schedule(Step::Restart(index));
    }

    /// Returns false while it waits for its pod. It fails on a worker that is not Ready.
    pub(super) fn finish_restart(&mut self, index: usize) -> bool {
        let node = &mut self.nodes[index];
        if !self.ready_workers.contains(&node.worker) {
            node.status = Status::Offline;
            node.pod.renew(None);
            // Another try is no repeat.
            self.ledger.repeatable = self.ledger.effects.len();
        } else if node.pod.is_seen {
            (node.status, node.is_checked, self.has_device_tasks) = (Status::Online, false, true);
            self.ledger.note(Effect::Online { node: node.id.clone() });
            self.schedule(Step::Health(index));
        } else {
            return false;
        }
        true
    }

    pub fn lose_storage_pod(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        node.pod.renew(None);
        if node.status.counts() && node.status != Status::Offline {
            self.ledger.blame(Harm::StoragePodLost { node: node.id.clone() });
            self.take_down(index, Status::Offline);
        }
    }

    pub fn lose_control_pod(&mut self, index: usize) {
        let pod = &mut self.control_plane[index];
        let is_needed = |node: &Node| {
            pod.worker.as_ref() == Some(&node.worker)
                && (node.status.serves() || node.status == Status::InShutdown)
        };
        if self.nodes.iter().any(is_needed) {
            self.ledger.blame(Harm::ControlPlaneLost { pod: pod.name.clone() });
        }
        pod.renew(None);
    }

    pub fn is_shrinking(&self) -> bool {
        self.agenda.has_begun(super::Work::Removal)
    }

    pub fn remove(&mut self, index: usize) -> Ruling {
        if !self.agenda.contains(&Step::Removal(index)) {
            self.guard_removal(index)?;
            self.record(index, |node| Effect::RemovalQueued { node });
            self.take_down(index, Status::InShutdown);
            self.schedule(Step::Removal(index));
        }
        Ok(())
    }

    pub(super) fn finish_removal(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        (node.status, self.has_device_tasks) = (Status::Removed, true);
        node.pod.renew(None);
        self.ledger.note(Effect::Removed { node: node.id.clone() });
    }
}
