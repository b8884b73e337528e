//! Moving a subsystem to another node.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Cluster, ClusterStatus, Effect, Harm, Refusal, Ruling, Status, Step};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::simplyblock) enum Phase {
    PreCreated,
    SnapCopy,
    CleanupSource,
    CleanupTarget,
    Completed,
}

pub(in crate::simplyblock) struct Migration {
    pub id: String,
    pub nqn: String,
    /// The id of the subsystem's first volume.
    pub volume: String,
    pub is_batch: bool,
    pub source: usize,
    pub target: usize,
    pub phase: Phase,
    /// Its final status, once it has one.
    pub outcome: Option<&'static str>,
    pub error: &'static str,
    /// The workers that have connected the target's paths.
    checked: BTreeSet<String>,
    /// The attachments that lacked those paths when it was continued.
    stranded: Vec<(String, String)>,
}

impl Migration {
    pub fn is_active(&self) -> bool {
        self.outcome.is_none()
    }

    pub(super) fn has_task(&self) -> bool {
        self.is_active() && self.phase != Phase::PreCreated
    }
}

fn refuse<T>(detail: String) -> Ruling<T> {
    Err(Refusal::Precondition(detail))
}

impl Cluster {
    pub fn active_migration(&self, nqn: &str) -> Option<usize> {
        self.migrations.iter().position(|it| it.nqn == nqn && it.is_active())
    }

    pub fn find_subsystem(&self, nqn: &str) -> Ruling<usize> {
        let found = self.volumes.iter().position(|volume| volume.nqn == nqn);
        found.ok_or_else(|| Refusal::Unknown(format!("Subsystem {nqn} not found")))
    }

    pub fn find_migration(&self, nqn: &str, id: &str) -> Ruling<usize> {
        let found = self.migrations.iter().position(|it| it.nqn == nqn && it.id == id);
        found.ok_or_else(|| Refusal::Unknown(format!("Migration {id} not found")))
    }

    pub fn create_migration(&mut self, nqn: &str, target_id: &str) -> Ruling<usize> {
        let (volume, cluster) = (&self.volumes[self.find_subsystem(nqn)?], &self.id);
        let Ok(target) = self.find_node(target_id) else {
            return refuse(format!("Target node {target_id} not found"));
        };
        if self.status() != ClusterStatus::Active || self.is_shrinking() {
            return refuse(format!("Cluster {cluster} is not active"));
        }
        if self.is_rebalancing {
            return refuse(format!("Cluster {cluster} is rebalancing; try again later"));
        }
        if self.has_device_tasks {
            return refuse(format!("Node {target_id} has a data migration in progress"));
        }
        if volume.node == target {
            return refuse(format!("LVol {} is already on node {target_id}", volume.id));
        }
        if let Some(index) = self.active_migration(nqn) {
            let Migration { id, phase, .. } = &self.migrations[index];
            return match (self.migrations[index].target == target, phase) {
                (true, Phase::PreCreated) => Ok(index),
                (true, _) => refuse(format!("Migration {id} is past pre-create")),
                _ => refuse(format!("Migration {id} already exists targeting a different node")),
            };
        }
        self.migrations.push(Migration {
            id: self.dice.uuid(),
            nqn: nqn.into(),
            volume: volume.id.clone(),
            is_batch: volume.is_shared,
            source: volume.node,
            target,
            phase: Phase::PreCreated,
            outcome: None,
            error: "",
            checked: BTreeSet::new(),
            stranded: Vec::new(),
        });
        let index = self.migrations.len() - 1;
        self.schedule(Step::Expiry(index));
        Ok(index)
    }

    pub fn continue_migration(&mut self, index: usize) -> Ruling {
        let migration = &self.migrations[index];
        if !migration.is_active() || migration.phase != Phase::PreCreated {
            return refuse(format!("Migration {} is not in PHASE_PRE_CREATED", migration.id));
        }
        if !self.nodes[migration.source].status.serves() {
            return refuse("Source node is not online".into());
        }
        if self.nodes[migration.target].status != Status::Online {
            return refuse("Target node is not online".into());
        }
        let stranded = self.attachments.iter().filter(|(name, worker)| {
            !migration.checked.contains(worker)
                && self.volumes_in(&migration.nqn).any(|volume| volume.name == *name)
        });
        let stranded = stranded.cloned().collect();
        let migration = &mut self.migrations[index];
        (migration.phase, migration.stranded) = (Phase::SnapCopy, stranded);
        self.agenda.cancel(&Step::Expiry(index));
        self.schedule(Step::Cutover(index));
        Ok(())
    }

    pub fn cancel_migration(&mut self, index: usize) -> Ruling {
        let migration = &mut self.migrations[index];
        match (migration.outcome, migration.phase) {
            (Some(status), _) => return refuse(format!("Migration is not active ({status})")),
            (None, Phase::PreCreated) => {
                migration.outcome = Some("cancelled");
                self.agenda.cancel(&Step::Expiry(index));
            }
            (None, Phase::SnapCopy) => self.roll_back(index, ""),
            (None, _) => {}
        }
        Ok(())
    }

    pub(super) fn expire(&mut self, index: usize) {
        self.migrations[index].outcome = Some("cancelled");
    }

    fn roll_back(&mut self, index: usize, error: &'static str) {
        let migration = &mut self.migrations[index];
        (migration.phase, migration.error) = (Phase::CleanupTarget, error);
        self.agenda.cancel(&Step::Cutover(index));
        self.schedule(Step::Cleanup(index));
    }

    pub(super) fn cut_over(&mut self, index: usize) {
        let (nqn, target) = (self.migrations[index].nqn.clone(), self.migrations[index].target);
        if self.migrations_to_fail > 0 {
            self.migrations_to_fail -= 1;
            return self.roll_back(index, "Transfer failed");
        }
        if self.nodes[target].status != Status::Online {
            return self.roll_back(index, "Target node is not online");
        }
        if self.volumes_on(target).chain(self.volumes_in(&nqn)).count()
            > self.nodes[target].max_volumes
        {
            return self.roll_back(index, "Target node has too many volumes");
        }
        for volume in self.volumes.iter_mut().filter(|volume| volume.nqn == nqn) {
            volume.node = target;
            for snapshot in &mut self.snapshots {
                if snapshot.volume.as_ref() == Some(&volume.id) {
                    snapshot.node = target;
                }
            }
            let (volume, node) = (volume.name.clone(), self.nodes[target].id.clone());
            self.ledger.record(Effect::Migrated { volume, node });
        }
        let migration = &mut self.migrations[index];
        migration.phase = Phase::CleanupSource;
        for (volume, worker) in
            migration.stranded.drain(..).filter(|it| self.attachments.contains(it))
        {
            self.ledger.blame(Harm::PathsLost { volume, worker });
        }
        self.schedule(Step::Cleanup(index));
    }

    pub(super) fn clean_up(&mut self, index: usize) {
        let migration = &mut self.migrations[index];
        migration.outcome = Some(match (migration.phase, migration.error) {
            (Phase::CleanupSource, _) => "done",
            (_, "") => "cancelled",
            _ => "failed",
        });
        if migration.phase == Phase::CleanupSource {
            migration.phase = Phase::Completed;
        }
    }

    /// A pod sets out to connect a subsystem at an address. With nothing to connect to, it fails.
    pub fn begin_path_check(&mut self, pod: &str, worker: &str, nqn: &str, ip: &str) {
        let migration = self.active_migration(nqn);
        let migration = migration.filter(|&it| self.nodes[self.migrations[it].target].ip == ip);
        self.path_checks.insert(pod.into(), migration.is_none().then_some(false));
        if let Some(migration) = migration {
            self.schedule(Step::PathCheck { pod: pod.into(), migration, worker: worker.into() });
        }
    }

    pub(super) fn finish_path_check(&mut self, pod: &str, migration: usize, worker: &str) {
        let passes = !self.are_path_checks_failing;
        self.path_checks.insert(pod.into(), Some(passes));
        if passes {
            self.migrations[migration].checked.insert(worker.into());
        }
    }
}
