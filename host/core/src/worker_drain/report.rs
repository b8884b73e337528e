//! What a WorkerDrain tells people: its message and its Events.

use haulout_api::worker_drain::{Phase, WorkerDrainStatus};

use crate::{
    text,
    work::{DEADLINE_EXCEEDED, Notice, Observed, new_waits, tidy_blockers},
};

/// Whether `next` records an intent, and so must be stored before the step's effects.
pub fn must_store(stored: Option<&WorkerDrainStatus>, next: &WorkerDrainStatus) -> bool {
    let intent = |status: &WorkerDrainStatus| WorkerDrainStatus {
        message: String::new(),
        preflight: None,
        blockers: Vec::new(),
        ..status.clone()
    };
    stored.is_none_or(|stored| intent(stored) != intent(next))
}

/// The Events that go with storing `next`: a change of phase, and each new kind of wait.
pub fn notices(stored: &WorkerDrainStatus, next: &WorkerDrainStatus) -> Vec<Notice> {
    let change = (stored.phase != next.phase).then(|| Notice {
        is_warning: next.phase == Phase::Failed,
        reason: next.reason.clone().unwrap_or_else(|| format!("{:?}", next.phase)),
        message: next.message.clone(),
    });
    change.into_iter().chain(new_waits(&stored.blockers, &next.blockers)).collect()
}

/// The message of a drain that fails in this phase.
pub(super) fn failure(phase: Phase, node: &str, reason: &str, cause: &str) -> String {
    let advice = match phase {
        Phase::RestartCalled => format!(
            "and completes once the storage is back. To give that up, run `haulout release {node} \
             --force`"
        ),
        _ if reason == DEADLINE_EXCEEDED => {
            "and goes on trying while the storage pods stay. Clear that, or give the node back"
                .into()
        }
        _ => format!(
            "and the storage pods stay. Clear that and raise `spec.retry` with `kubectl edit \
             workerdrain {node}`, or give the node back"
        ),
    };
    format!("{}; it keeps its slot, {advice}", text::line(cause))
}

/// Fills in the parts of a status that follow from the rest.
pub(super) fn complete(
    mut status: WorkerDrainStatus,
    node: &str,
    seen: Observed,
) -> WorkerDrainStatus {
    tidy_blockers(&mut status.blockers, seen.memory.setback.as_ref(), ["Node", node]);
    let doing = match status.phase {
        Phase::Failed => return status,
        Phase::Detected => "running preflight checks",
        Phase::ShutdownCalled => "the storage is being stopped",
        Phase::Draining if status.members.iter().any(|it| it.managed) => {
            "the storage is stopped, and its pods may be evicted"
        }
        Phase::Draining => "the node has its slot",
        Phase::RestartCalled => "the storage is coming back",
        Phase::Complete if status.reason.is_some() => "there is nothing left to do",
        Phase::Complete => "the storage is back, healthy and at rest",
    };
    status.message = match (status.blockers.first(), status.phase) {
        (Some(blocker), Phase::Detected) => format!("waiting for {blocker}"),
        (Some(blocker), _) => format!("{doing}; waiting for {blocker}"),
        (None, _) => doing.into(),
    };
    status
}
