//! What a MaintenanceRequest tells people: its conditions and its Events.

use haulout_api::{
    maintenance::{Milestone, NodeMaintenanceStatus, Phase},
    maintenance_request::{EMITTED, MaintenanceRequestStatus as Status},
    status::{Blocker, Condition},
};

use crate::{maintenance::Reach, quarantine::charge, work::Notice};

pub(super) const CORDONED: &str = "Cordoned";
pub(super) const DRAINED: &str = "Drained";
/// The reason of a request that another for its node came before. It is never retried.
pub(super) const REJECTED: &str = "Rejected";
/// The reasons with which a request stops short, and which its drain's own Events do not give.
const DEAD_ENDS: [&str; 5] = ["NoRuleMatched", "RuleFailed", "DryRun", "StoreOnly", "Skipped"];

/// Whether `next` records an intent, and so must be stored before the step's effects.
pub fn must_store(stored: Option<&Status>, next: &Status) -> bool {
    stored.is_none_or(|stored| {
        let drain = next.extension.drain.as_ref();
        (&stored.extension.checkpoint, stored.condition(EMITTED))
            != (&next.extension.checkpoint, next.condition(EMITTED))
            || drain.is_some_and(|next| charge::must_store(stored.extension.drain.as_ref(), next))
    })
}

/// The Events for a change in the stored status.
pub fn notices(before: &Status, after: &Status) -> Vec<Notice> {
    let is_news = |it: &&Condition| {
        (it.type_ == EMITTED || (it.type_ == CORDONED && DEAD_ENDS.contains(&&*it.reason)))
            && before.condition(&it.type_).is_none_or(|old| old.reason != it.reason)
    };
    let conditions = after.conditions.iter().filter(is_news).map(|it| Notice {
        is_warning: it.status != "True",
        reason: it.reason.clone(),
        message: it.message.clone(),
    });
    let mut notices: Vec<Notice> = conditions.collect();
    let mut known = before.extension.blockers.clone();
    if let Some(drain) = &after.extension.drain {
        let earlier = before.extension.drain.clone().unwrap_or_default();
        notices.extend(charge::notices(&earlier, drain));
        // Those tell of the waits that are new to the drain, but not of one that is shown again.
        let is_new = |it: &&Blocker| !earlier.drain.blockers.iter().any(|old| old.is_same_wait(it));
        known.extend(drain.drain.blockers.iter().filter(is_new).cloned());
    }
    if after.condition(EMITTED).is_some_and(|it| it.status == "True") || notices.is_empty() {
        notices.extend(crate::work::new_waits(&known, &after.extension.blockers));
    }
    notices
}

/// The truth, reason and message of [`CORDONED`] and of [`DRAINED`].
pub(super) fn progress(drain: &NodeMaintenanceStatus, reach: Reach) -> [(bool, String, String); 2] {
    let standing = match (&drain.reason, drain.blockers.first()) {
        (None, Some(blocker)) => (false, blocker.reason.clone(), format!("waiting for {blocker}")),
        (reason, _) => (
            false,
            reason.clone().unwrap_or_else(|| drain.phase.to_string()),
            drain.message.clone(),
        ),
    };
    let unasked = |what: &str| {
        (false, "NotRequested".into(), format!("no rule that matched asks for a {what}"))
    };
    let cordoned = match reach {
        Reach::Hold => unasked("cordon"),
        _ if drain.has_reached(Milestone::Cordoned) => {
            (true, CORDONED.into(), "the node takes no new pods".into())
        }
        _ => standing.clone(),
    };
    let drained = match reach {
        Reach::Hold | Reach::Cordon => unasked("drain"),
        _ if drain.phase == Phase::Drained => (true, DRAINED.into(), drain.message.clone()),
        Reach::Drain | Reach::Escort => standing,
    };
    [cordoned, drained]
}
