//! What a StorageNodeOps tells people: its phase, its message and its Events.

use haulout_api::storage_nodes::{
    StorageNodeOps,
    ops::{Action, Checkpoint, Phase, Stage, StorageNodeOpsStatus, SubPhase},
};

use super::KIND;
use crate::work::{Notice, Observed, new_waits, tidy_blockers};

/// Whether `next` records an intent, and so must be stored before the step's effects.
pub fn must_store(stored: Option<&StorageNodeOpsStatus>, next: &StorageNodeOpsStatus) -> bool {
    stored.is_none_or(|stored| {
        let [before, after] = [stored, next].map(|it| {
            (
                it.phase,
                it.triggered,
                it.volumes_pending,
                &it.extension.reason,
                &it.extension.checkpoint,
            )
        });
        before != after
    })
}

/// The Events that go with storing `next`, under the vendor's reasons where it has them.
pub fn notices(stored: &StorageNodeOpsStatus, next: &StorageNodeOpsStatus) -> Vec<Notice> {
    let Some(checkpoint) = &next.extension.checkpoint else { return Vec::new() };
    let before = stored.extension.checkpoint.as_ref().map(|it| it.stage).unwrap_or_default();
    let (node, has_failed) = (&checkpoint.member, next.extension.reason.is_some());
    let mut notices = Vec::new();
    let mut say = |is_warning, reason: &str, message: String| {
        notices.push(Notice { is_warning, reason: reason.into(), message });
    };
    match (before, checkpoint.stage) {
        (Stage::Moving, Stage::Verifying) => {
            say(false, "MigrationCompleted", format!("all volumes have left storage node {node}"));
        }
        (Stage::Removing, Stage::Settling) => {
            say(false, "NodeRemoved", format!("storage node {node} is removed"));
        }
        (Stage::Opening, Stage::Ended) if has_failed && checkpoint.action != Action::Resume => {
            say(true, "NodeResumed", format!("storage node {node} is no longer suspended"));
        }
        _ => {}
    }
    if has_failed && stored.extension.reason.is_none() {
        say(true, "OpsFailed", checkpoint.failure.clone());
    } else if stored.phase != next.phase {
        say(next.phase == Phase::Failed, &next.phase.to_string(), next.message.clone());
    }
    notices.extend(new_waits(&stored.extension.blockers, &next.extension.blockers));
    notices
}

/// Fills in the parts of a status that follow from the rest.
pub(super) fn complete(
    mut status: StorageNodeOpsStatus,
    checkpoint: Checkpoint,
    ops: &StorageNodeOps,
    seen: Observed,
) -> StorageNodeOpsStatus {
    let name = ops.metadata.name.as_deref().unwrap_or_default();
    tidy_blockers(&mut status.extension.blockers, seen.memory.setback.as_ref(), [KIND, name]);
    let Checkpoint { action, stage, is_stuck, .. } = checkpoint;
    let has_failed = status.extension.reason.is_some();
    status.phase = match stage {
        Stage::Admitting => Phase::Pending,
        Stage::Ended if !has_failed => Phase::Succeeded,
        _ if stage == Stage::Ended || is_stuck => Phase::Failed,
        _ => Phase::Running,
    };
    status.sub_phase = match stage {
        _ if action != Action::Remove => None,
        _ if has_failed => status.sub_phase.or(Some(SubPhase::Validating)),
        Stage::Admitting => Some(SubPhase::Validating),
        Stage::Closing => Some(SubPhase::Suspending),
        Stage::Moving => Some(SubPhase::Migrating),
        Stage::Verifying => Some(SubPhase::Verifying),
        Stage::Ended => None,
        _ => Some(SubPhase::Removing),
    };
    let waiting = status.extension.blockers.first().map(|blocker| format!("waiting for {blocker}"));
    let (doing, failure) = (doing(action, stage), &checkpoint.failure);
    let doing = match (stage, waiting) {
        (Stage::Admitting, Some(waiting)) => waiting,
        (_, Some(waiting)) => format!("{doing}; {waiting}"),
        (_, None) => doing.into(),
    };
    status.message = match stage {
        _ if !has_failed => doing,
        Stage::Ended if status.triggered => failure.clone(),
        Stage::Ended => format!("{failure}. Nothing was changed"),
        _ if is_stuck => format!(
            "{failure}. The rollback is stuck, and keeps its slot until it ends or this is deleted: {doing}"
        ),
        _ => format!("{failure}. Rolling back: {doing}"),
    };
    status.extension.checkpoint = Some(checkpoint);
    status
}

fn doing(action: Action, stage: Stage) -> &'static str {
    match (stage, action) {
        (Stage::Admitting, _) => "running preflight checks",
        (Stage::Closing, _) => "suspending the storage node",
        (Stage::Moving, _) => "moving its volumes",
        (Stage::Verifying, _) => {
            "seeing that nothing is left on it, and that the backend can let it go"
        }
        (Stage::Removing, _) => "removing it",
        (Stage::Stopping, _) => "stopping the storage node",
        (Stage::Cancelling, _) => "calling off the moves",
        (Stage::Starting, _) => "starting the storage node",
        (Stage::Opening, _) => "resuming the storage node",
        (Stage::Settling, Action::Remove) => {
            "the storage node is removed, and the backend is settling"
        }
        (Stage::Settling, _) => "the storage node runs, and the backend is settling",
        (Stage::Ended, Action::Remove) => "the storage node is removed",
        (Stage::Ended, Action::Shutdown) => "the storage node is stopped",
        (Stage::Ended, Action::Suspend) => "the storage node is suspended",
        (Stage::Ended, _) => "the storage node is in service",
    }
}
