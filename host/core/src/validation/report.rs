//! What a ValidationRequest tells people: its message, its condition and its Events.

use haulout_api::validation::{Phase, ValidationRequest, ValidationRequestStatus as Status};
use jiff::Timestamp;

use super::KIND;
use crate::{
    text,
    work::{Notice, Observed, new_waits, set_condition, tidy_blockers},
};

/// Whether `next` records an intent, and so must be stored before the step's effects.
pub fn must_store(stored: Option<&Status>, next: &Status) -> bool {
    stored.is_none_or(|stored| {
        (stored.phase, &stored.test_groups, &stored.extension.checkpoint)
            != (next.phase, &next.test_groups, &next.extension.checkpoint)
    })
}

/// The Events for a change in the stored status.
pub fn notices(before: &Status, after: &Status) -> Vec<Notice> {
    let mut notices = Vec::new();
    let known: Vec<_> = before.test_groups.iter().flat_map(|group| &group.attempts).collect();
    let attempts = after.test_groups.iter().flat_map(|group| &group.attempts);
    for attempt in
        attempts.filter(|attempt| attempt.phase == Phase::Failed && !known.contains(attempt))
    {
        let message = format!(
            "attempt {} failed on {}",
            attempt.object_name,
            text::list(&attempt.failed_nodes)
        );
        notices.extend(
            attempt.failure_reason.map(|reason| Notice::warning(&format!("{reason:?}"), message)),
        );
    }
    for node in after.extension.waived.iter().filter(|it| !before.extension.waived.contains(it)) {
        let message = format!(
            "node {node} was uncordoned or has passed a later request, and is gated no longer"
        );
        notices.push(Notice::normal("Waived", message));
    }
    if before.phase != after.phase {
        let (is_warning, reason) = (after.phase == Phase::Failed, after.phase.to_string());
        notices.push(Notice { is_warning, reason, message: after.extension.message.clone() });
    }
    notices.extend(new_waits(&before.extension.blockers, &after.extension.blockers));
    notices
}

/// Fills in the parts of a status that follow from the rest.
pub(super) fn complete(
    mut status: Status,
    resource: &ValidationRequest,
    seen: Observed,
    now: Timestamp,
) -> Status {
    let (extension, name) =
        (&mut status.extension, resource.metadata.name.as_deref().unwrap_or_default());
    let waiting =
        tidy_blockers(&mut extension.blockers, seen.memory.setback.as_ref(), [KIND, name]);
    if !status.phase.is_final() {
        let passed =
            status.test_groups.iter().filter(|group| group.phase == Phase::Succeeded).count();
        let progress = match status.test_groups.len() {
            0 => "no test has begun".into(),
            all => format!("{passed} of {} passed", text::count(all, "group")),
        };
        extension.message =
            waiting.map(|names| format!("{progress}; waiting for {names}")).unwrap_or(progress);
    }
    let truth = status.phase.is_final().then_some(status.phase == Phase::Succeeded);
    let reason = extension.reason.clone().unwrap_or_else(|| status.phase.to_string());
    set_condition(
        &mut status.conditions,
        ("Succeeded", truth),
        (&reason, &extension.message),
        resource.metadata.generation,
        now,
    );
    status
}
