//! What each kind of status says, in the terms that the audit needs.

use std::fmt::Debug;

use haulout_api::{
    external_drain::ExternalDrain,
    maintenance::{Milestone, NodeMaintenance, NodeMaintenanceStatus, Phase},
    maintenance_request::{EMITTED, MaintenanceRequest},
    migration::{self, StorageMigration},
    node_drain::{self, NodeDrain, Reason, Stage},
    quarantine_drain::QuarantineDrain,
    roll::NodeRoll,
    status::{Blocker, Effort, MicroTime},
    storage_nodes::{StorageNodeOps, ops},
    validation::{self, ValidationRequest},
    worker_drain::{self, WorkerDrain},
};
use haulout_core::Procedure;
use jiff::Timestamp;

use crate::world::Resource;

/// Where one request stands.
#[derive(Default)]
pub struct Outline<'a> {
    /// Whether it has ended, or has got as far as it is meant to.
    pub has_arrived: bool,
    pub blockers: &'a [Blocker],
    /// Whether it waits on a backend, on pods or on a test, and so needs a deadline.
    pub is_timed: bool,
    pub deadline: Option<Timestamp>,
    /// While this stays the same, so must the deadline, and the retries may not fall.
    pub attempt: Option<(Option<Timestamp>, u64)>,
    pub retries: u32,
    /// The driver's functions that it has stored its intent to call.
    pub intents: Vec<&'static str>,
}

pub trait Audited: Resource {
    fn outline(&self) -> Outline<'_>;

    /// Gives each of its state machines, by name, with its state.
    fn states(&self, report: &mut dyn FnMut(&'static str, &dyn Debug));

    /// Its status as that of a NodeMaintenance, if it runs those steps.
    fn drain(&self) -> Option<&NodeMaintenanceStatus> {
        None
    }

    /// Whether it says that its node may be switched off.
    fn is_drained(&self) -> bool {
        self.drain().is_some_and(|status| status.phase == Phase::Drained)
    }
}

fn time(time: Option<&MicroTime>) -> Option<Timestamp> {
    time.map(|time| time.0)
}

fn draining(request: &impl Audited, evicts: bool) -> Outline<'_> {
    let Some(status) = request.drain() else { return Outline::default() };
    let is_draining = status.phase == Phase::Draining;
    let evacuation = status.evacuation.as_ref().filter(|it| it.effort.round > 0);
    // An evacuation has a deadline of its own, and a drain rule's wait does not count.
    let is_put_off = status.evacuation.is_some()
        || status.blockers.iter().any(|it| it.reason == "WaitingBeforeForceDelete");
    Outline {
        has_arrived: match status.phase {
            Phase::Pending => !evicts && status.has_reached(Milestone::Cordoned),
            Phase::Draining | Phase::Restoring => false,
            Phase::Drained | Phase::Failed | Phase::Overridden => !request.is_deleted(),
        },
        blockers: &status.blockers,
        is_timed: is_draining,
        deadline: time(status.deadline.as_ref()).filter(|_| is_draining),
        attempt: (is_draining && !is_put_off).then_some((time(status.started_at.as_ref()), 0)),
        retries: 0,
        intents: evacuation.map_or(Vec::new(), |_| vec!["close", "evacuate", "open"]),
    }
}

impl Audited for NodeMaintenance {
    fn outline(&self) -> Outline<'_> {
        draining(self, true)
    }

    fn states(&self, report: &mut dyn FnMut(&'static str, &dyn Debug)) {
        self.drain().inspect(|status| report(Self::KIND, &status.phase));
    }

    fn drain(&self) -> Option<&NodeMaintenanceStatus> {
        self.status()
    }
}

/// It has no deadline.
impl Audited for ExternalDrain {
    fn outline(&self) -> Outline<'_> {
        let Some(status) = self.status() else { return Outline::default() };
        let has_arrived =
            matches!(status.phase, Phase::Drained | Phase::Failed) && !self.is_deleted();
        Outline { has_arrived, blockers: &status.blockers, ..Outline::default() }
    }

    fn states(&self, report: &mut dyn FnMut(&'static str, &dyn Debug)) {
        self.status().inspect(|status| report(Self::KIND, &status.phase));
    }

    fn is_drained(&self) -> bool {
        self.status().is_some_and(|status| status.phase == Phase::Drained)
    }
}

/// Its waits are those of its requests. [`World::audit_rolls`](crate::world::World::audit_rolls) sees to that.
impl Audited for NodeRoll {
    fn outline(&self) -> Outline<'_> {
        Outline { has_arrived: true, ..Outline::default() }
    }

    fn states(&self, report: &mut dyn FnMut(&'static str, &dyn Debug)) {
        let Some(status) = self.status() else { return };
        report(Self::KIND, &status.phase);
        // With more nodes, the first is now one and now another.
        if let (1, Some(node)) = (status.total, status.nodes.first()) {
            report("NodeRoll stage", &node.stage);
        }
    }
}

impl Audited for QuarantineDrain {
    fn outline(&self) -> Outline<'_> {
        // Only the fault that calls for a repair calls for a drain.
        draining(self, self.status().is_some_and(|it| it.recommended_action.is_some()))
    }

    fn states(&self, report: &mut dyn FnMut(&'static str, &dyn Debug)) {
        self.drain().inspect(|status| report(Self::KIND, &status.phase));
    }

    fn drain(&self) -> Option<&NodeMaintenanceStatus> {
        self.status().map(|status| &status.drain)
    }
}

impl Audited for MaintenanceRequest {
    fn outline(&self) -> Outline<'_> {
        let Some(status) = self.status() else { return Outline::default() };
        let (checkpoint, drain) =
            (self.checkpoint(), draining(self, self.checkpoint().is_none_or(|it| !it.is_external)));
        let is_refused = |it: &&haulout_api::status::Condition| {
            ["Rejected", "InvalidSpec", "NodeDeleted"].contains(&&*it.reason)
        };
        let is_emitted = status.condition(EMITTED).is_some_and(|it| it.status == "True");
        let has_ended = self.drain().is_some_and(|it| it.reason.is_some());
        Outline {
            has_arrived: !self.is_deleted()
                && (status.conditions.iter().any(|it| is_refused(&it))
                    || has_ended
                    || (is_emitted && drain.has_arrived)),
            blockers: &status.extension.blockers,
            intents: Vec::from_iter(
                checkpoint.is_some_and(|it| it.owes_clear).then_some("publish"),
            ),
            ..drain
        }
    }

    fn states(&self, report: &mut dyn FnMut(&'static str, &dyn Debug)) {
        self.drain().inspect(|status| report(Self::KIND, &status.phase));
    }

    fn drain(&self) -> Option<&NodeMaintenanceStatus> {
        Some(&self.status()?.extension.drain.as_ref()?.drain)
    }
}

impl Audited for ValidationRequest {
    fn outline(&self) -> Outline<'_> {
        let Some(status) = self.status() else { return Outline::default() };
        Outline {
            has_arrived: status.phase.is_final() && !self.is_deleted(),
            blockers: &status.extension.blockers,
            is_timed: status.phase == validation::Phase::Running,
            deadline: time(status.extension.deadline.as_ref()),
            ..Outline::default()
        }
    }

    fn states(&self, report: &mut dyn FnMut(&'static str, &dyn Debug)) {
        self.status().inspect(|status| report(Self::KIND, &status.phase));
    }
}

impl Audited for NodeDrain {
    fn outline(&self) -> Outline<'_> {
        let Some(status) = self.status() else { return Outline::default() };
        let checkpoint = status.extension.checkpoint.as_ref();
        let undo = checkpoint.and_then(|it| it.undo);
        let running =
            status.conditions.iter().find(|it| it.reason == Reason::InProgress).map(|it| it.type_);
        let running = running.filter(|it| {
            *it > Stage::PreflightPassed && undo.is_none() && status.last_error.is_none()
        });
        let timer = running.and_then(|stage| status.step_timers.get(&stage)).map(|timer| timer.0);
        let resumed_at = checkpoint.and_then(|it| time(it.resumed_at.as_ref()));
        let restarts = status.last_restart.as_ref().map_or(0, |it| it.attempt.unsigned_abs());
        let round = u64::from(checkpoint.map_or(0, |it| it.effort.round));
        let begun = status.conditions.iter().flat_map(|condition| match condition.type_ {
            Stage::VolumeAttachmentsDrained => &["detach", "allow", "open"][..],
            Stage::VolumeRepl3Reduced if status.repl3_volume_ids.is_some() => &["lower", "raise"],
            Stage::PoolDrainComplete => &["close", "evacuate"],
            Stage::PXStopped => &["stop", "start"],
            Stage::NodesRemovedFromCluster => &["remove"],
            Stage::NodeWipeComplete => &["wipe", "call-off"],
            Stage::CloudDriveConfigMapCleared => &["release-drives"],
            Stage::StorageProvisioned => &["provision"],
            _ => &[],
        });
        Outline {
            has_arrived: match status.phase {
                node_drain::Phase::Failed | node_drain::Phase::Paused => true,
                phase => phase.is_terminal() && !self.is_deleted(),
            },
            blockers: &status.extension.blockers,
            // A stage that is gone back to gets its timer in the next step. No limit is over a day.
            is_timed: status.extension.blockers.iter().any(|it| it.reason == "BackendWorking")
                && running.is_some(),
            deadline: timer
                .and(timer.max(resumed_at))
                .map(|it| it + jiff::SignedDuration::from_hours(24)),
            attempt: timer
                .and(running)
                .map(|stage| (resumed_at, (restarts << 32) + (round << 8) + stage as u64)),
            retries: status.retries.values().sum(),
            intents: begun.copied().collect(),
        }
    }

    fn states(&self, report: &mut dyn FnMut(&'static str, &dyn Debug)) {
        let Some(status) = self.status() else { return };
        report(Self::KIND, &status.phase);
        match status.extension.checkpoint.as_ref().and_then(|it| it.undo) {
            Some(undo) => report("NodeDrain rollback", &undo.step),
            None => drop(status.step().inspect(|stage| report("NodeDrain stage", stage))),
        }
    }
}

impl Audited for StorageMigration {
    fn outline(&self) -> Outline<'_> {
        let Some(status) = self.status() else { return Outline::default() };
        let has_stopped =
            matches!(status.phase, migration::Phase::Failed | migration::Phase::Paused);
        Outline {
            has_arrived: has_stopped || status.phase.is_final(),
            blockers: &status.blockers,
            intents: status.started_at.iter().flat_map(|_| ["prepare", "finish"]).collect(),
            ..Outline::default()
        }
    }

    fn states(&self, report: &mut dyn FnMut(&'static str, &dyn Debug)) {
        self.status().inspect(|status| report(Self::KIND, &status.phase));
    }
}

/// The outline of work that presses a driver under one deadline for each round.
fn pressing<'a>(
    effort: &Effort,
    since: Option<&MicroTime>,
    deadline: Option<&MicroTime>,
) -> Outline<'a> {
    Outline {
        deadline: time(deadline),
        attempt: deadline.map(|_| (time(since), u64::from(effort.round))),
        retries: effort.failures,
        ..Outline::default()
    }
}

impl Audited for WorkerDrain {
    fn outline(&self) -> Outline<'_> {
        use worker_drain::Phase::{Complete, Draining, RestartCalled, ShutdownCalled};
        let Some(status) = self.status() else { return Outline::default() };
        let outline = pressing(&status.effort, status.since.as_ref(), status.deadline.as_ref());
        let has_stopped = status.members.iter().any(|member| member.stopped);
        let was_refused = status.failed_in == Some(ShutdownCalled)
            && status.reason.as_deref() != Some("DeadlineExceeded");
        Outline {
            has_arrived: was_refused
                || (matches!(status.phase, Draining | Complete) && status.blockers.is_empty()),
            blockers: &status.blockers,
            is_timed: matches!(status.phase, ShutdownCalled | RestartCalled),
            attempt: outline
                .attempt
                .map(|(since, round)| (since, round * 2 + u64::from(status.is_back))),
            intents: if has_stopped { vec!["stop", "start"] } else { Vec::new() },
            ..outline
        }
    }

    fn states(&self, report: &mut dyn FnMut(&'static str, &dyn Debug)) {
        self.status().inspect(|status| report(Self::KIND, &status.phase));
    }
}

impl Audited for StorageNodeOps {
    fn outline(&self) -> Outline<'_> {
        let Some((status, checkpoint)) = self.status().zip(self.checkpoint()) else {
            return Outline::default();
        };
        let intent = match checkpoint.stage {
            _ if !status.triggered => None,
            ops::Stage::Closing => Some("close"),
            ops::Stage::Moving | ops::Stage::Cancelling => Some("evacuate"),
            ops::Stage::Removing => Some("remove"),
            ops::Stage::Stopping => Some("stop"),
            ops::Stage::Starting => Some("start"),
            ops::Stage::Opening => Some("open"),
            _ => None,
        };
        Outline {
            has_arrived: checkpoint.stage == ops::Stage::Ended && !self.has_finalizer(),
            blockers: &status.extension.blockers,
            is_timed: status.phase == ops::Phase::Running,
            intents: Vec::from_iter(intent),
            ..pressing(&checkpoint.effort, checkpoint.since.as_ref(), checkpoint.deadline.as_ref())
        }
    }

    fn states(&self, report: &mut dyn FnMut(&'static str, &dyn Debug)) {
        self.status().inspect(|status| report(Self::KIND, &status.phase));
        self.checkpoint().inspect(|checkpoint| report("StorageNodeOps stage", &checkpoint.stage));
    }
}
