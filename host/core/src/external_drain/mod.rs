//! The ExternalDrain workflow: a drain whose cordon and evictions are another tool's.
//!
//! ```text
//! first eviction ──► Pending ──checks, slot──► Draining ◄──► Drained
//!                       │ no longer asked for      └── node is back or gone ──► Restoring
//! ```
//!
//! It takes the steps of a NodeMaintenance, less those two. Its hold asks for no cordon, and is the
//! guard's leave to let evictions pass: it comes after the slot and goes before it, and one reading
//! of the node shows it together with the cordon.

mod gate;
mod hearing;

use std::time::Duration;

pub(crate) use gate::{AWAITING_EVICTION, awaited_evictions};
pub use gate::{Stand, is_drained_by_others, serves_storage, storage_status};
use haulout_api::{
    config::{Config, Mode},
    drain::DrainSettings,
    external_drain::{ASKED_AT_ANNOTATION, ExternalDrain, ExternalDrainSpec},
    maintenance::{Milestone, NodeMaintenanceStatus as Status, Phase},
    units,
};
pub use hearing::Hearing;
use jiff::Timestamp;

use crate::{
    Effect, Reading,
    cluster::{Health, Node},
    effect::after,
    holds::Holds,
    maintenance::{self, Reach, Request, Terms},
    text,
    work::{Address, Filing, Observed, Standing, Step, Turn},
};

/// The `kind` under which this workflow owns holds and slots.
pub const KIND: &str = "ExternalDrain";

/// A drain that has yet to be admitted ends once its tool has not asked for this long. Otherwise
/// one that was given up would take a slot, perhaps days later.
const LAPSES_AFTER: Duration = Duration::from_mins(10);
/// How old the record of the last asking may grow before it is written again.
const RENEWED_AFTER: Duration = Duration::from_mins(2);

/// The resource for the first eviction from a node.
pub fn wanted(node: &Node, evictor: &str, now: Timestamp) -> ExternalDrain {
    let spec = ExternalDrainSpec { node_uid: node.uid.clone(), evictor: text::clip(evictor, 200) };
    let mut drain = ExternalDrain::new(&node.name, spec);
    drain.metadata.annotations = Some([(ASKED_AT_ANNOTATION.into(), format!("{now:.0}"))].into());
    drain
}

/// Whether an eviction that is refused now should be noted on the drain, lest it lapse.
pub fn needs_renewal(drain: &ExternalDrain, now: Timestamp) -> bool {
    after(asked_at(drain), RENEWED_AFTER) <= now
}

fn asked_at(drain: &ExternalDrain) -> Timestamp {
    let noted = drain.metadata.annotations.as_ref().and_then(|all| all.get(ASKED_AT_ANNOTATION));
    let created_at = drain.metadata.creation_timestamp.as_ref().map(|at| at.0);
    noted.and_then(|at| at.parse().ok()).or(created_at).unwrap_or_default()
}

/// The rules under which pods are judged. What may be lost with them is the other tool's to say.
fn settings(config: &Config) -> DrainSettings {
    DrainSettings {
        evict_unmanaged_pods: Some(true),
        delete_empty_dir_data: Some(true),
        pod_selector: None,
        deadline: Some(units::Duration::from_secs(0)),
        ..config.drain.clone()
    }
}

/// What plugins are told is the reason.
fn reason(evictor: &str) -> String {
    format!("evictions by {}", text::clip(evictor, 200))
}

/// The resource as the steps of a NodeMaintenance see it.
pub fn request(drain: &ExternalDrain) -> Request {
    let status = drain.status.clone().unwrap_or_default();
    let Filing { owner, arrival, is_protected, is_withdrawn } =
        Filing::of(KIND, &drain.metadata, status.arrival);
    Request {
        node_name: owner.name.clone(),
        owner,
        reason: reason(&drain.spec.evictor),
        drain: DrainSettings::default(),
        evacuate: false,
        generation: drain.metadata.generation.unwrap_or_default(),
        arrival,
        is_protected,
        is_withdrawn,
        status: Some(Status { node_uid: Some(drain.spec.node_uid.clone()), ..status }),
        terms: Terms { reach: Reach::Escort, tests: Some(Vec::new()), ..Terms::default() },
    }
}

/// What a drain means to the others that want slots.
pub fn standing(drain: &ExternalDrain) -> Standing {
    match request(drain).standing() {
        Standing::Holding(_) => Standing::Claiming(drain.spec.node_uid.clone()),
        other => other,
    }
}

/// A step of a drain that is only supposed, and so is not ended by the guard's mode.
pub fn rehearse(drain: &ExternalDrain, seen: Observed, now: Timestamp) -> Step<Status> {
    maintenance::step(&Request { drain: settings(seen.config), ..request(drain) }, seen, now)
}

/// Takes a drain one step further. One that is over gives its node back, and deletes itself.
pub fn step(drain: &ExternalDrain, seen: Observed, now: Timestamp) -> Step<Status> {
    let mut request = Request { drain: settings(seen.config), ..request(drain) };
    if request.is_withdrawn {
        return maintenance::step(&request, seen, now);
    }
    let owner = request.owner.clone();
    let mut turn = Turn::new(&owner, seen, now);
    let status = request.status.get_or_insert_default();
    let (is_over, was_over) = (is_over(drain, status, &mut turn), status.phase == Phase::Restoring);
    if is_over != was_over
        && let Err(unsure) = turn.confirm(Reading::Records)
    {
        return Step { status: None, plan: unsure.into() };
    }
    // The node was cordoned again before the hold could be lifted, so evictions have gone on.
    if was_over && !is_over {
        (status.phase, status.released_at) = (Phase::Pending, None);
    }
    request.is_withdrawn = is_over;
    let Step { status, plan } = maintenance::step(&request, seen, now);
    for effect in plan.effects {
        if effect == Effect::Unprotect {
            let address = Address::new("haulout.dev/v1alpha1", "externaldrains", None, &owner.name);
            turn.write(&address, Effect::Delete(address.clone(), owner.uid.clone()));
        } else {
            turn.plan.effects.push(effect);
        }
    }
    turn.plan.wake_at = turn.plan.wake_at.into_iter().chain(plan.wake_at).min();
    Step { status, plan: turn.plan }
}

fn is_over(drain: &ExternalDrain, status: &Status, turn: &mut Turn) -> bool {
    let site = turn.seen.site(&turn.owner.name).filter(|it| it.node.uid == drain.spec.node_uid);
    let Some(node) = site.map(|site| &*site.node) else { return true };
    let (guard, is_ending) = (&turn.seen.config.eviction_guard, status.phase == Phase::Restoring);
    let has_hold = Holds::of(node).is_ok_and(|holds| holds.get(turn.owner).is_some());
    if has_hold || (status.has_reached(Milestone::Cordoned) && !is_ending) {
        return node.health == Health::Ready && !is_drained_by_others(node, guard);
    }
    is_ending
        || guard.mode != Mode::Enforce
        || !matches!(Stand::of(node, guard), Stand::Unadmitted | Stand::Admitted)
        || turn.is_due(after(asked_at(drain), LAPSES_AFTER))
}
