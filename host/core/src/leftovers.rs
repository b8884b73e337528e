//! What work would leave behind if it were dropped now, neither undone nor finished.
//!
//! Intent is stored before any call, so a stage that has not begun has had no effect. One that has
//! begun may have had all of it.

use haulout_api::{
    maintenance::NodeMaintenanceStatus,
    maintenance_request,
    migration::StorageMigrationStatus,
    names::LEFTOVERS_ANNOTATION,
    node_drain::{NodeDrainStatus, Reason, Stage, UndoStep},
    storage_nodes::ops::{self, Action, StorageNodeOpsStatus},
    worker_drain::{self, WorkerDrainStatus},
};

use crate::{cluster::Node, holds::Owner, node_drain::is_engaged, text};

/// For a hold or a slot whose request no longer exists.
pub const UNKNOWN: &str = "its request is gone, so storage may be stopped or wiped";

/// For a hold that keeps pods off a node while a WorkerDrain has its storage.
pub const UNDER_CORDON: &str = "the node's storage may be stopped under this cordon";

/// All of an object's annotations together may have 256 KiB.
const LONGEST_NOTE: usize = 32 << 10;
const EARLIER_NOTES: usize = 3;

/// The node's leftovers annotation with what `owner` leaves in it, unless that is nothing.
pub fn note(node: &Node, owner: &Owner, left: &[String]) -> Option<String> {
    let own = format!("{owner} was abandoned: ");
    let earlier = node.annotations.get(LEFTOVERS_ANNOTATION);
    let earlier = earlier.iter().flat_map(|notes| notes.lines()).filter(|it| !it.starts_with(&own));
    let latest = text::clip(&format!("{own}{}", left.join("; ")), LONGEST_NOTE);
    let notes = std::iter::once(&*latest).chain(earlier.take(EARLIER_NOTES));
    (!left.is_empty()).then(|| notes.collect::<Vec<_>>().join("\n"))
}

/// What a migration leaves besides its NodeDrains.
pub fn of_migration(status: &StorageMigrationStatus) -> Vec<String> {
    let is_under_way = status.started_at.is_some() && !status.phase.is_final();
    Vec::from_iter(is_under_way.then(|| {
        format!("backend {} may keep the settings that let it mix two formats", status.backend)
    }))
}

/// What a NodeMaintenance's evacuation leaves.
pub fn of_maintenance(status: &NodeMaintenanceStatus) -> Vec<String> {
    let begun = status.evacuation.iter().filter(|it| it.effort.round > 0);
    let left = begun.flat_map(|it| &it.members).map(|it| {
        format!("backend {} may go on emptying {}, and give it no new data", it.backend, it.id)
    });
    left.collect()
}

/// The event that a MaintenanceRequest has given NVSentinel, and has not cleared.
pub fn of_maintenance_request(checkpoint: &maintenance_request::Checkpoint) -> Option<String> {
    let event = checkpoint.event.as_ref().filter(|_| checkpoint.owes_clear)?;
    Some(text::line(&format!(
        "NVSentinel may keep the node quarantined until it is sent a healthy event for check {} \
         from agent {}",
        event.check_name, event.agent
    )))
}

/// The storage that a WorkerDrain has stopped, and has not seen again.
pub fn of_worker_drain(status: &WorkerDrainStatus) -> Vec<String> {
    // One that has been started may have gone down again, or never have been ours to start.
    let is_returning =
        status.failed_in.unwrap_or(status.phase) == worker_drain::Phase::RestartCalled;
    let down = status
        .members
        .iter()
        .filter(|it| !status.is_back && (it.stopped || (it.managed && is_returning)));
    down.map(|member| stopped(&member.backend, &member.id)).collect()
}

/// What a StorageNodeOps leaves in the middle of its action, or of its rollback.
pub fn of_operation(status: &StorageNodeOpsStatus) -> Option<String> {
    let ops::Checkpoint { action, stage, backend, member, .. } =
        status.extension.checkpoint.as_ref().filter(|_| status.triggered)?;
    let state = match (action, stage) {
        (_, ops::Stage::Admitting | ops::Stage::Settling | ops::Stage::Ended) => return None,
        (Action::Shutdown | Action::Restart, _) => return Some(stopped(backend, member)),
        (Action::Remove, ops::Stage::Removing) => "half removed: see it through",
        (Action::Remove, _) => "suspended, with volumes half moved: end the moves and resume it",
        _ => "suspended: resume it",
    };
    Some(format!(
        "storage node {member} of backend {backend} may be {state} with the backend's tools"
    ))
}

fn stopped(backend: &str, member: &str) -> String {
    format!(
        "storage node {member} of backend {backend} may be stopped: once its node is up, restart it \
         with the backend's tools"
    )
}

/// Each thing that a person would have to mend, the gravest first.
pub fn of_drain(status: &NodeDrainStatus) -> Vec<String> {
    let checkpoint = status.extension.checkpoint.as_ref();
    let is_restored =
        checkpoint.and_then(|it| it.undo).is_some_and(|it| it.step >= UndoStep::Settle);
    if !is_engaged(status) || is_restored {
        return Vec::new();
    }
    let is_between = |from, to| status.condition(from).is_some() && !status.has_passed(to);
    let mut left = Vec::from_iter(outage(status).map(String::from));
    if is_between(Stage::VolumeRepl3Reduced, Stage::VolumeRepl3Restored)
        && let Some(ids) = status.repl3_volume_ids.as_ref().filter(|ids| !ids.is_empty())
    {
        let volumes = text::count(ids.len(), "volume");
        left.push(format!("{volumes} may have 2 replicas in place of 3: {}", ids.join(" ")));
    }
    if is_between(Stage::PoolDrainComplete, Stage::PoolDrainComplete) {
        left.push("replicas may be half moved, so check each volume's replication".into());
    }
    if is_between(Stage::VolumeAttachmentsDrained, Stage::NodeUncordoned) {
        left.push("the backend may refuse attachments and new replicas on the node".into());
    }
    left
}

/// How far the node's storage has been taken down, unless it runs.
pub fn outage(status: &NodeDrainStatus) -> Option<&'static str> {
    const STATES: [(Stage, &str, &str); 4] = [
        (
            Stage::StorageProvisioned,
            "its drives are wiped, and it may have no new storage yet",
            "its drives were wiped, and its new storage is not yet healthy",
        ),
        (
            Stage::NodeWipeComplete,
            "it is no member of the backend, and its drives may be wiped or being wiped",
            "it is no member of the backend, and its drives are wiped",
        ),
        (
            Stage::NodesRemovedFromCluster,
            "its storage is stopped, and it may be no member of the backend",
            "its storage is stopped, and it is no member of the backend",
        ),
        (Stage::PXStopped, "its storage may be stopped", "its storage is stopped"),
    ];
    if status.has_passed(Stage::PXRestarted) {
        return None;
    }
    STATES.into_iter().find_map(|(stage, begun, done)| {
        Some(if status.condition(stage)?.reason == Reason::Succeeded { done } else { begun })
    })
}

#[cfg(test)]
mod tests {
    use haulout_api::node_drain::{Checkpoint, Undo, UndoCause};

    use super::*;
    use crate::fixtures::drain_at;

    #[test]
    fn every_stage_that_can_have_touched_storage_leaves_something() {
        for stage in Stage::ALL {
            let status = drain_at(stage);
            let touches =
                (Stage::VolumeAttachmentsDrained..=Stage::NodeUncordoned).contains(&stage);
            assert_eq!(!of_drain(&status).is_empty(), touches, "{stage}");
            let is_down = (Stage::PXStopped..=Stage::PXRestarted).contains(&stage);
            assert_eq!(outage(&status).is_some(), is_down, "{stage}");
        }
    }

    #[test]
    fn an_operation_leaves_something_from_its_first_call_to_its_last() {
        let left = |action, stage, triggered| {
            let mut status = StorageNodeOpsStatus { triggered, ..StorageNodeOpsStatus::default() };
            status.extension.checkpoint =
                Some(ops::Checkpoint { action, stage, ..ops::Checkpoint::default() });
            of_operation(&status).unwrap_or_default()
        };
        assert_eq!(left(Action::Remove, ops::Stage::Closing, false), "");
        assert!(left(Action::Remove, ops::Stage::Moving, true).contains("half moved"));
        assert!(left(Action::Remove, ops::Stage::Removing, true).contains("half removed"));
        assert!(left(Action::Restart, ops::Stage::Starting, true).contains("may be stopped"));
        assert_eq!(left(Action::Remove, ops::Stage::Settling, true), "");
    }

    #[test]
    fn lowered_volumes_are_all_named_until_they_are_restored() {
        let lowered = |stage| {
            let ids = Some((1..=5).map(|id| id.to_string()).collect());
            of_drain(&NodeDrainStatus { repl3_volume_ids: ids, ..drain_at(stage) }).join("\n")
        };
        assert!(lowered(Stage::VolumeRepl3Restored).contains("in place of 3: 1 2 3 4 5"));
        assert!(!lowered(Stage::NodeUncordoned).contains("in place of 3"));
    }

    #[test]
    fn a_rollback_leaves_nothing_once_the_backend_is_restored() {
        for (step, backend_restored) in [(UndoStep::Reopen, false), (UndoStep::Settle, true)] {
            let undo = Undo { cause: UndoCause::Deleted, step };
            let mut status = drain_at(Stage::PXStopped);
            status.extension.checkpoint =
                Some(Checkpoint { undo: Some(undo), ..Checkpoint::default() });
            assert_eq!(of_drain(&status).is_empty(), backend_restored);
        }
    }
}
