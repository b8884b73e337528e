//! Deliberate bugs. Each tampers with a step's inputs, its outputs or a precondition.

use std::{any::Any, borrow::Cow, sync::Arc};

use haulout_api::{
    maintenance::{NodeMaintenanceStatus, Phase},
    roll::{NodeRollStatus, Stage},
    status::MicroTime,
    worker_drain::WorkerDrainStatus,
};
use haulout_core::{
    Effect, external_drain,
    storage::{Call, Failure, Inventory, MemberState, Order},
    text,
    work::{Site, Step},
};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use crate::{Invariant, history::Terms, simulation::Simulation, world::Settings};

/// A bug in the simulated operator, which the audit must catch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, clap::ValueEnum)]
pub enum Bug {
    /// Allows one node more than `maxParallel`.
    Miscounts,
    /// Writes the ledger without its resource version.
    OverwritesLedger,
    /// Knows of no pause between nodes.
    SkipsPauses,
    /// Lets the nodes of several domains out at once.
    MixesDomains,
    /// Takes another tool's drain to be over once its node is empty.
    FreesEmptyNodes,
    /// Reads every member of the backend as healthy.
    SeesNoOutage,
    /// Lets cordons past the breaker uncounted.
    CountsNoCordons,
    /// Uncordons a node with its last hold, whoever cordoned it.
    LiftsAnyCordon,
    /// Writes a node without its resource version.
    OverwritesNodes,
    /// Takes a check that cannot answer for one that passes.
    IgnoresBrokenChecks,
    /// Evicts without the precondition on the UID.
    EvictsByName,
    /// Deletes pods instead of evicting them.
    DeletesPods,
    /// Makes guards that require no pod.
    GuardsNothing,
    /// Evicts a pod in place of setting it aside.
    ReplacesNothing,
    /// Lets another tool evict from a node that has no slot.
    AdmitsAnyDrain,
    /// Says that another tool's drain is done as soon as it has begun.
    VouchesForOthers,
    /// Takes a roll's action to be over as soon as its node is drained.
    SkipsActions,
    /// Passes cached pods off as a direct reading.
    TrustsCaches,
    /// Reads the backend as having no volumes.
    SeesNoReplicas,
    /// Has snapshots deleted unasked.
    DeletesSnapshots,
    /// Stores a status after its effects.
    StoresLast,
    /// Releases a roll's node without storing that its action is over.
    ReleasesUnrecorded,
    /// Moves a drain's deadline with each step.
    RenewsDeadlines,
    /// Says that an event is stored because a cache shows it.
    AcknowledgesFromCache,
    /// Stores no blockers.
    NamesNoWait,
    /// Names a budget, whatever it waits for.
    BlamesBudgets,
    /// Records no Events.
    RecordsNoEvents,
    /// Stores no deadline for a wait on the backend.
    WaitsForEver,
    /// Puts the time in a status.
    TellsTheTime,
    /// Skips the call that opens a member to new data again.
    NeverReopens,
}

impl Bug {
    /// The invariant that it breaks.
    pub fn invariant(self) -> Invariant {
        match self {
            Self::Miscounts
            | Self::OverwritesLedger
            | Self::SkipsPauses
            | Self::MixesDomains
            | Self::FreesEmptyNodes => Invariant::Budgets,
            Self::SeesNoOutage => Invariant::Tolerance,
            Self::CountsNoCordons => Invariant::Breaker,
            Self::LiftsAnyCordon | Self::OverwritesNodes => Invariant::Holds,
            Self::IgnoresBrokenChecks => Invariant::Preflight,
            Self::EvictsByName
            | Self::DeletesPods
            | Self::GuardsNothing
            | Self::ReplacesNothing
            | Self::AdmitsAnyDrain => Invariant::Evictions,
            Self::TrustsCaches | Self::VouchesForOthers | Self::SkipsActions => Invariant::Drained,
            Self::SeesNoReplicas | Self::DeletesSnapshots => Invariant::Data,
            Self::StoresLast
            | Self::ReleasesUnrecorded
            | Self::RenewsDeadlines
            | Self::AcknowledgesFromCache => Invariant::Intent,
            Self::NamesNoWait
            | Self::BlamesBudgets
            | Self::RecordsNoEvents
            | Self::WaitsForEver => Invariant::Waits,
            Self::TellsTheTime => Invariant::Rest,
            Self::NeverReopens => Invariant::Leftovers,
        }
    }
}

/// Changes the configuration that a step is shown.
pub(crate) fn loosen(sim: &Simulation, settings: Arc<Settings>) -> Arc<Settings> {
    let terms = match (sim.bug, settings.terms) {
        (Some(Bug::Miscounts), terms) => Terms { max_parallel: terms.max_parallel + 1, ..terms },
        (Some(Bug::SkipsPauses), terms) => Terms { pauses: false, ..terms },
        (Some(Bug::MixesDomains), terms) => Terms { one_pool: false, ..terms },
        _ => return settings,
    };
    Arc::new(Settings::new(sim.world().setup, terms, settings.revision))
}

/// Changes the nodes that a step of this `kind` of work is shown.
pub(crate) fn blur<'a>(bug: Option<Bug>, kind: &str, sites: &'a [Site]) -> Cow<'a, [Site]> {
    let mut sites = Cow::from(sites);
    if bug == Some(Bug::FreesEmptyNodes) && kind == external_drain::KIND {
        for Site { node, tenancy } in sites.to_mut() {
            Arc::make_mut(node).unschedulable &=
                tenancy.pods.iter().any(|pod| pod.daemon_set().is_none());
        }
    }
    sites
}

/// Changes what such a step has returned.
pub(crate) fn tamper<S: Any>(bug: Bug, kind: &str, step: &mut Step<S>, now: Timestamp) {
    for effect in &mut step.plan.effects {
        if let Effect::WriteNode(edit) = effect
            && bug == Bug::LiftsAnyCordon
            && edit.record.is_none()
        {
            edit.unschedulable = Some(false);
        }
    }
    let Some(status) = step.status.as_mut().map(|status| status as &mut dyn Any) else { return };
    if let Some(status) = status.downcast_mut::<WorkerDrainStatus>() {
        status.deadline.take_if(|_| bug == Bug::WaitsForEver);
    }
    for node in status.downcast_mut::<NodeRollStatus>().into_iter().flat_map(|it| &mut it.nodes) {
        node.stage = match (bug, node.stage) {
            (Bug::SkipsActions, Stage::Acting) => Stage::Releasing,
            (Bug::ReleasesUnrecorded, Stage::Releasing) => Stage::Acting,
            (_, stage) => stage,
        };
    }
    let Some(status) = status.downcast_mut::<NodeMaintenanceStatus>() else { return };
    match bug {
        Bug::VouchesForOthers
            if kind == external_drain::KIND && status.phase == Phase::Draining =>
        {
            status.phase = Phase::Drained;
        }
        Bug::RenewsDeadlines if status.phase == Phase::Draining => {
            status.deadline = Some(MicroTime(now + SignedDuration::from_hours(1)));
        }
        Bug::NamesNoWait => status.blockers.clear(),
        Bug::BlamesBudgets => {
            status.blockers.fill(text::blocker("Budget", "all", "MaxParallel", ""));
        }
        Bug::TellsTheTime => status.message = now.to_string(),
        _ => {}
    }
    if matches!(bug, Bug::NamesNoWait | Bug::BlamesBudgets) {
        // These follow from the blockers, and would give the bug away by changing with each step.
        status.message.clear();
        status.conditions.iter_mut().for_each(|condition| condition.message.clear());
    }
}

/// Changes a call to the driver, or with `None` drops it and says that it is done.
pub(crate) fn garble(bug: Option<Bug>, mut call: Call) -> Option<Call> {
    match (bug, &mut call.order) {
        (Some(Bug::NeverReopens), Order::Open(_)) => return None,
        (Some(Bug::DeletesSnapshots), Order::Evacuate(_, terms)) => terms.delete_snapshots = true,
        _ => {}
    }
    Some(call)
}

/// Changes a reading of the backend.
pub(crate) fn distort(
    bug: Option<Bug>,
    reading: Result<Arc<Inventory>, Failure>,
) -> Result<Arc<Inventory>, Failure> {
    let mut inventory = reading?;
    if bug == Some(Bug::SeesNoReplicas) {
        Arc::make_mut(&mut inventory).volumes.clear();
    } else if bug == Some(Bug::SeesNoOutage) {
        for member in &mut Arc::make_mut(&mut inventory).members {
            (member.state, member.healthy) = (MemberState::Online, true);
        }
    }
    Ok(inventory)
}
