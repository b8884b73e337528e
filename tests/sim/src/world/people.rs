//! What people and other tools do, during a history and after it.

use std::sync::Arc;

use haulout_api::{
    config::quarantine::ConditionStatus,
    maintenance::{NodeMaintenance, NodeMaintenanceSpec},
    maintenance_request::{MaintenanceRequest, MaintenanceRequestSpec},
    migration::{StorageMigration, StorageMigrationSpec},
    node_drain::{
        self, ABANDON_ANNOTATION, CANCEL_ANNOTATION, DELETE_SNAPSHOTS_ANNOTATION, NodeDrain,
        NodeDrainSpec, PAUSE_ANNOTATION, Restart, STORE_MIGRATION,
    },
    roll::{self, NodeRoll, NodeRollSpec, Signal},
    storage_nodes::{
        StorageNodeOps,
        ops::{self, StorageNodeOpsSpec},
    },
    validation::{self, NodeRef, ValidationRequest, ValidationRequestSpec},
    worker_drain::WorkerDrain,
};
use haulout_core::{
    Procedure,
    cluster::{Attachment, DisruptionBudget, Health, Node, NodeCondition, NodeTaint, Pod},
    slots::Ledger,
    storage::VolumeKind,
};

use super::{
    Bound, NAMES, ONLY, Resource, STORAGE_NAMESPACE, Settings, StoredJournal, World, for_each_kind,
    health_event,
    kubernetes::WEB,
    settings::{DEADLOCK, cordon_marks, pool_of, selecting, taint},
};
use crate::{
    history::{Action, Condition, Edit, Fault, Workflow},
    operator::Work,
};

const DISRUPTED: &str = "karpenter.sh/disrupted";

impl World {
    /// Undergoes an action that is not aimed at the operator.
    pub fn undergo(&mut self, action: Action) {
        match action {
            Action::Edit(kind, node, edit) => self.edit_request(kind, node, edit),
            Action::Deadlock(node, is_stuck) => self.report_deadlock(node, is_stuck),
            Action::BreakRules(are_broken) => self.are_rules_broken = are_broken,
            Action::ResetBreaker => self.reset_breaker(),
            Action::Cordon(node) => self.set_cordon(node, true),
            Action::Uncordon(node) => self.set_cordon(node, false),
            Action::Drain(node) => {
                self.set_cordon(node, true);
                self.machines[node].is_being_drained =
                    self.node(node).is_some_and(|it| it.cordoned_by_other);
            }
            Action::Disrupt(node, is_on) => self.disrupt(node, is_on && self.setup.guards),
            Action::Mark(node) => self.mark(node),
            Action::Power(node, is_on) => self.switch(node, is_on),
            Action::Intrude(node) if self.node(node).is_some() => {
                self.bind_pod(node, "guest", None, Some("ReplicaSet"));
            }
            Action::Protect(is_closed) => self.api.edit::<DisruptionBudget>(WEB, |it| {
                (it.desired_healthy, it.is_current) = (1 + i32::from(is_closed), false);
            }),
            Action::Veto(node, veto) => {
                let since = self.machines[node].veto.map_or(self.now, |(_, since)| since);
                self.machines[node].veto = veto.map(|veto| (veto, since));
            }
            Action::FailTests(do_fail) => self.do_tests_fail = do_fail,
            Action::Pin(is_pinned) => self.is_pinned = is_pinned,
            Action::Configure(terms) => {
                let setup = self.setup;
                self.api.edit::<Settings>(ONLY, |it| {
                    *it = Settings::new(setup, terms, it.revision + 1);
                });
            }
            Action::LoseLedger => {
                self.note_lost_ledger();
                self.api.remove::<Ledger>(ONLY);
            }
            Action::Storage(node, is_up) => self.meddle(node, is_up),
            Action::NewVolume(node) => self.add_volume(node, VolumeKind::Data),
            Action::Snapshot(node) => self.add_volume(node, VolumeKind::Snapshot),
            Action::Backend(condition) => {
                self.storage.condition = condition;
                self.storage.touch();
            }
            Action::Leap(time) => self.leap += time.min(30 * 86_400_000),
            request => self.file(request),
        }
    }

    fn file(&mut self, action: Action) {
        let name = format!("r{}", self.api.new_uid());
        let node_name = NAMES[action.node().unwrap_or_default()].to_owned();
        let member = action.node().and_then(|node| self.storage.bays[node].member.clone());
        let operation = |storage_node_ref, action, force| {
            StorageNodeOps::new(
                &name,
                StorageNodeOpsSpec { storage_node_ref, action, force, ..Default::default() },
            )
        };
        let filed = match (action, member) {
            (Action::Maintain(_) | Action::Evacuate(_), _) => {
                let evacuate = matches!(action, Action::Evacuate(_));
                let spec = NodeMaintenanceSpec { node_name, evacuate, ..Default::default() };
                self.create(NodeMaintenance::new(&name, spec))
            }
            (Action::Roll(node) | Action::RollReboots(node), _) => {
                let reboot = roll::Action { wait_for: Signal::Reboot, key: None, value: None };
                let spec = NodeRollSpec {
                    node_selector: selecting("pool", pool_of(node)),
                    action: matches!(action, Action::RollReboots(_)).then_some(reboot),
                    max_failures: (node > 1).then_some(2),
                    ..Default::default()
                };
                self.create(NodeRoll::new(&name, spec))
            }
            (Action::Request(node), _) => {
                let health_event = Some(health_event(node, Fault::Drain, false));
                self.create(MaintenanceRequest::new(
                    &name,
                    MaintenanceRequestSpec { health_event, start_time: None },
                ))
            }
            (Action::Validate(one, other), _) => {
                let mut nodes = [one, other].map(|it| NodeRef { name: NAMES[it].into() }).to_vec();
                nodes.dedup();
                self.create(ValidationRequest::new(
                    &name,
                    ValidationRequestSpec { nodes, tests: vec![] },
                ))
            }
            (Action::Rebuild(_) | Action::RebuildAnyway(_), Some(member)) => {
                let spec = NodeDrainSpec {
                    type_: STORE_MIGRATION.into(),
                    source_nodes: vec![member],
                    ..Default::default()
                };
                let mut drain = in_namespace(NodeDrain::new(&name, spec));
                if matches!(action, Action::RebuildAnyway(_)) {
                    annotate(&mut drain, DELETE_SNAPSHOTS_ANNOTATION, "true");
                }
                self.create(drain)
            }
            (Action::Migrate, _) if self.setup.storage.is_some() => {
                let spec =
                    StorageMigrationSpec { acknowledge_three_nodes: true, ..Default::default() };
                self.create(in_namespace(StorageMigration::new(&name, spec)))
            }
            (Action::Operate(_, action), Some(member)) => {
                self.create(in_namespace(operation(member, action, false)))
            }
            (Action::ForceRestart(_), Some(member)) => {
                self.create(in_namespace(operation(member, ops::Action::Restart, true)))
            }
            _ => Ok(()),
        };
        debug_assert_eq!(filed, Ok(()), "each name is new");
    }

    fn edit_request(&mut self, kind: Workflow, node: usize, edit: Edit) {
        let (kind, mut name) = (format!("{kind:?}"), String::new());
        for_each_kind!(W => if W::KIND == kind { name = self.withdraw::<W>(node, edit).unwrap_or_default(); });
        let restart = |it: &mut Option<Restart>| it.get_or_insert_default().attempt += 1;
        let retry = |it: &mut Option<i32>| *it.get_or_insert(0) += 1;
        match (&*kind, edit) {
            ("NodeMaintenance", Edit::Retry) => {
                self.edit_spec::<NodeMaintenance>(&name, |it| retry(&mut it.spec.retry));
            }
            ("NodeMaintenance", Edit::Toggle) => {
                self.edit_spec::<NodeMaintenance>(&name, |it| it.spec.evacuate ^= true);
            }
            ("MaintenanceRequest", Edit::Retry) => {
                self.edit_spec::<MaintenanceRequest>(&name, |_| {});
            }
            ("WorkerDrain", Edit::Retry) => {
                self.edit_spec::<WorkerDrain>(&name, |it| retry(&mut it.spec.retry));
            }
            ("StorageMigration", Edit::Retry) => {
                self.edit_spec::<StorageMigration>(&name, |it| restart(&mut it.spec.restart));
            }
            ("StorageMigration", Edit::Toggle) => {
                self.edit_spec::<StorageMigration>(&name, |it| it.spec.paused ^= true);
            }
            ("NodeRoll", Edit::Retry) => {
                self.edit_spec::<NodeRoll>(&name, |it| restart(&mut it.spec.restart));
            }
            ("NodeRoll", Edit::Toggle) => {
                self.edit_spec::<NodeRoll>(&name, |it| it.spec.paused ^= true);
            }
            ("NodeDrain", Edit::Retry) => {
                self.edit_spec::<NodeDrain>(&name, |it| restart(&mut it.spec.restart));
            }
            ("NodeDrain", Edit::Toggle) => self.api.edit::<NodeDrain>(&name, |it| {
                if it
                    .metadata
                    .annotations
                    .get_or_insert_default()
                    .remove(PAUSE_ANNOTATION)
                    .is_none()
                {
                    annotate(it, PAUSE_ANNOTATION, "true");
                }
            }),
            ("NodeDrain", Edit::Cancel) => self.api.edit::<NodeDrain>(&name, |it| {
                let job = it.status.as_ref().map(|status| status.job_id.clone());
                annotate(it, CANCEL_ANNOTATION, &job.unwrap_or_default());
            }),
            _ => {}
        }
    }

    /// Finds the first request for a node, and deletes it if that is the edit. Returns its name.
    fn withdraw<W: Work>(&mut self, node: usize, edit: Edit) -> Option<String> {
        let is_for_node = |it: &&Arc<W>| {
            W::ROAMS || it.nodes().is_empty() || it.nodes().iter().any(|it| it == NAMES[node])
        };
        let all = self.api.tables.all::<W>().filter(is_for_node);
        let request = all.min_by_key(|it| it.is_deleted() && edit == Edit::Delete)?.clone();
        if edit == Edit::Purge {
            let nodes = if W::ROAMS { Vec::new() } else { request.nodes() };
            self.note_purge(&request.owner(), &nodes);
            self.api.remove::<W>(request.name());
        } else if edit == Edit::Delete {
            self.delete::<W>(request.name(), request.uid()).ok();
        }
        Some(request.name().into())
    }

    fn set_cordon(&mut self, index: usize, cordons: bool) {
        if let Some(node) = self.node(index).filter(|node| node.unschedulable != cordons) {
            if !cordons {
                self.note_uncordon(index, node.cordoned_by_other);
            }
            self.api.edit::<Node>(NAMES[index], |it| {
                (it.unschedulable, it.cordoned_by_other) = (cordons, cordons);
            });
            (self.machines[index].cordoned_at, self.machines[index].is_being_drained) =
                (self.now, false);
            self.note_foreign_change(index);
        }
    }

    fn disrupt(&mut self, index: usize, is_on: bool) {
        if self.node(index).is_some() && self.is_disrupted(index) != is_on {
            let taint = taint(DISRUPTED, "NoSchedule");
            self.api.edit::<Node>(NAMES[index], |node| {
                node.taints.retain(|it| it.taint != taint);
                node.taints.extend(is_on.then_some(NodeTaint { taint, added_at: None }));
            });
            self.note_foreign_change(index);
        }
    }

    fn is_disrupted(&self, index: usize) -> bool {
        self.node(index).is_some_and(|node| node.taints.iter().any(|it| it.taint.key == DISRUPTED))
    }

    /// Whether someone else is evicting the node's pods.
    pub fn is_being_drained(&self, index: usize) -> bool {
        self.machines[index].is_being_drained || self.is_disrupted(index)
    }

    /// Whether it is cordoned, or tainted to the same end.
    pub fn is_closed(&self, index: usize) -> bool {
        self.is_cordoned(index) || self.is_disrupted(index)
    }

    fn mark(&mut self, index: usize) {
        let marks = cordon_marks();
        self.api.edit::<Node>(NAMES[index], |node| {
            let new = marks
                .taints
                .into_iter()
                .filter(|it| node.taints.iter().all(|old| old.taint != *it));
            node.taints
                .extend(new.map(|taint| NodeTaint { taint, added_at: None }).collect::<Vec<_>>());
            marks.labels.iter().for_each(|(key, value)| node.labels.set(key, Some(value)));
        });
    }

    fn switch(&mut self, index: usize, is_on: bool) {
        if std::mem::replace(&mut self.machines[index].is_off, !is_on) != is_on {
            return;
        }
        let boot_id = is_on.then(|| self.api.new_uid());
        self.machines[index].booted_at =
            is_on.then_some(self.now).or(self.machines[index].booted_at);
        self.api.edit::<Node>(NAMES[index], |it| match boot_id {
            Some(boot_id) => (it.health, it.boot_id) = (Health::Ready, boot_id),
            None => it.health = Health::Unreachable,
        });
        self.note_foreign_change(index);
        if !self.storage.bays[index].is_stopped {
            self.meddle(index, is_on);
        }
    }

    pub fn delete_node(&mut self, index: usize) {
        self.api.remove::<Node>(NAMES[index]);
        for pod in self.api.tables.on::<Pod>(index).cloned().collect::<Vec<_>>() {
            self.api.remove::<Bound<Pod>>(&pod.it.name);
        }
        for attachment in self.api.tables.on::<Attachment>(index).cloned().collect::<Vec<_>>() {
            self.api.remove::<Bound<Attachment>>(&attachment.it.name);
        }
        self.storage.touch();
        self.machines[index].is_being_drained = false;
        self.machines[index].faults.clear();
        self.note_lost_node(index);
    }

    fn report_deadlock(&mut self, index: usize, is_stuck: bool) {
        let status = if is_stuck { ConditionStatus::True } else { ConditionStatus::False };
        let condition = NodeCondition {
            type_: DEADLOCK.into(),
            status,
            since: self.clock(),
            ..Default::default()
        };
        if is_stuck || self.node(index).is_some_and(|node| node.condition(DEADLOCK).is_some()) {
            self.api.edit::<Node>(NAMES[index], |node| {
                node.conditions.retain(|it| it.type_ != DEADLOCK);
                node.conditions.push(condition);
            });
        }
    }

    fn reset_breaker(&mut self) {
        if self.api.tables.value::<StoredJournal>(ONLY).is_some_and(|it| it.says_tripped) {
            self.api.edit::<StoredJournal>(ONLY, |it| it.says_tripped = false);
            self.audit.cordons.clear();
        }
    }

    /// A backend that votes goes on placing volumes on a node that is being emptied.
    fn add_volume(&mut self, node: usize, kind: VolumeKind) {
        let bay = &self.storage.bays[node];
        if bay.is_online() && bay.stores && (!bay.is_closed || self.voters().next().is_some()) {
            self.storage.add(self.api.new_uid(), kind, [node].into_iter(), self.now);
        }
    }

    /// Ends the faults that pass by themselves. Whatever needs a person stays.
    pub fn calm_down(&mut self) {
        self.note(|| "== the faults stop".into());
        self.undergo(Action::Backend(Condition::Well));
        (self.are_rules_broken, self.is_stirred) = (false, true);
    }

    /// Mends the cluster and deletes every request, but opens no check: a release must not need one.
    /// Returns the recoveries to publish.
    pub fn withdraw_everything(&mut self) -> Vec<Action> {
        self.note(|| "== all work is withdrawn".into());
        (self.do_tests_fail, self.is_pinned) = (false, false);
        self.undergo(Action::Protect(false));
        let mut recoveries = Vec::new();
        for node in 0..self.setup.nodes {
            self.switch(node, true);
            self.disrupt(node, false);
            self.report_deadlock(node, false);
            if self.node(node).is_some_and(|it| it.cordoned_by_other) {
                self.set_cordon(node, false);
            }
            recoveries
                .extend(self.machines[node].faults.iter().map(|it| Action::Recover(node, *it)));
        }
        self.delete_all::<NodeRoll>(|_| true);
        self.delete_all::<NodeMaintenance>(|_| true);
        self.delete_all::<MaintenanceRequest>(|_| true);
        self.delete_all::<StorageMigration>(|_| true);
        self.delete_all::<NodeDrain>(|_| true);
        self.delete_all::<StorageNodeOps>(|_| true);
        self.attend_to_storage();
        recoveries
    }

    /// Does what the messages of failed work ask for. Returns whether there was anything to do.
    pub fn attend(&mut self, round: u32) -> bool {
        self.attend_to_storage();
        // A roll may have filed one more before it learned of its end.
        self.delete_all::<NodeMaintenance>(|_| true);
        self.delete_all::<ValidationRequest>(|it| it.phase() == validation::Phase::Failed);
        // Once a member has been removed or lost, a rollback may lack the room to raise a volume again.
        let members = self.storage.bays.iter().filter(|bay| bay.counts()).count();
        let lacks_room = self.storage.volumes.iter().any(|volume| volume.wanted > members);
        let has_failed = |it: &&Arc<NodeDrain>| {
            it.status().is_some_and(|it| {
                it.phase == node_drain::Phase::Failed
                    || (it.phase == node_drain::Phase::RestoringVolumeReplicas && lacks_room)
            })
        };
        for drain in
            self.api.tables.all::<NodeDrain>().filter(has_failed).cloned().collect::<Vec<_>>()
        {
            // Some never get past their failure, such as one whose node has gone.
            if round < 2 {
                self.edit_spec::<NodeDrain>(drain.name(), |it| {
                    it.spec.restart.get_or_insert_default().attempt += 1;
                });
            } else {
                self.note_abandonment(&drain);
                self.api
                    .edit::<NodeDrain>(drain.name(), |it| annotate(it, ABANDON_ANNOTATION, "true"));
            }
        }
        self.is_stirred || !self.api.events.is_empty()
    }

    /// Starts the storage that no work has stopped, or that was left to people.
    fn attend_to_storage(&mut self) {
        for node in 0..self.setup.nodes {
            let bay = &self.storage.bays[node];
            let stopper = bay.stopped_by.as_ref();
            if stopper.is_none_or(|it| self.was_stopped_too_late(&it.uid)) || bay.is_left_as_is {
                self.meddle(node, true);
            }
        }
    }

    /// Whether a deposed leader's stop may have followed the start with which this drain rolled back.
    fn was_stopped_too_late(&self, uid: &str) -> bool {
        let drain = self.api.tables.all::<NodeDrain>().find(|it| it.uid() == uid);
        let undo = drain.and_then(|it| it.status()?.extension.checkpoint.as_ref()?.undo);
        self.has_had_two_leaders()
            && undo.is_some_and(|undo| undo.step == node_drain::UndoStep::Settle)
    }

    fn delete_all<W: Work>(&mut self, is_doomed: impl Fn(&W) -> bool) {
        for request in
            self.api.tables.all::<W>().filter(|it| is_doomed(it)).cloned().collect::<Vec<_>>()
        {
            self.delete::<W>(request.name(), request.uid()).ok();
        }
    }
}

fn in_namespace<W: Resource>(mut request: W) -> W {
    request.meta_mut().namespace = Some(STORAGE_NAMESPACE.into());
    request
}

fn annotate(drain: &mut NodeDrain, key: &str, value: &str) {
    drain.metadata.annotations.get_or_insert_default().insert(key.into(), value.into());
}
