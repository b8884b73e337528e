//! One driver, asked in the core's terms.

use std::{sync::Arc, time::Duration};

use haulout_core::{
    preflight::Finding,
    storage::{Assessment, Call, Failure, FailureKind, Inventory, Profile, Progress, Subject},
    text,
};
use haulout_runtime::{Ability, DriverCall, Fault, Kind, Plugin, Reads, Target, wit};
use jiff::Timestamp;
use tracing::warn;

use super::convert;
use crate::{Metrics, plugins::ask};

/// A plugin that is a driver. Whatever keeps it from answering is a [`Failure`].
#[derive(Debug, Clone)]
pub struct Driver(Plugin);

impl Driver {
    /// Refuses a plugin of any other kind.
    pub fn new(plugin: Plugin) -> Result<Self, Fault> {
        let is_driver = plugin.compiled().kind() == Kind::Driver;
        is_driver.then_some(Self(plugin)).ok_or(Fault::WrongKind(Kind::Driver))
    }

    /// What it can do, and how its nodes must be treated.
    pub fn profile(&self) -> Profile {
        let traits = self.0.traits();
        let has = |is_set: fn(&wit::Traits) -> bool| traits.is_some_and(is_set);
        Profile {
            abilities: self.abilities().iter().copied().collect(),
            needs_stop: has(|it| it.needs_stop),
            stops_under_applications: has(|it| it.stops_under_applications),
            needs_disruption_budget: has(|it| it.needs_disruption_budget),
            starts_under_cordon: has(|it| it.starts_under_cordon),
            moves_only_known_volumes: has(|it| it.moves_only_known_volumes),
            rebalancing_lag: Duration::from_millis(traits.map_or(0, |it| it.rebalancing_lag)),
            pods: (traits.into_iter().flat_map(|traits| &traits.pods))
                .map(|own| (own.namespace.clone(), own.labels.iter().cloned().collect()))
                .collect(),
        }
    }

    /// Reads its backend.
    pub async fn inventory(&self) -> Result<Inventory, Failure> {
        self.read(None).await
    }

    /// Says what a conversion would meet.
    pub async fn assess(&self) -> Result<Assessment, Failure> {
        self.appraise(None).await
    }

    /// Says whether its backend would let a member go.
    pub async fn vet(
        &self,
        subject: &Subject,
        metrics: Option<&Metrics>,
    ) -> Result<Vec<Finding>, Failure> {
        let call = self.0.vet(&convert::subject(subject.clone())).await;
        let findings = self.settle("vet", call, |it| ask::verdict_label(it), metrics)?;
        Ok(findings.into_iter().map(ask::finding).collect())
    }

    /// Takes a step towards the state that the call asks for.
    pub async fn act(&self, call: &Call) -> Result<Progress, Failure> {
        self.pursue(call, None).await
    }

    pub(super) async fn read(&self, metrics: Option<&Metrics>) -> Result<Inventory, Failure> {
        self.settle("read", self.0.inventory().await, |_| "read", metrics).map(convert::inventory)
    }

    pub(super) async fn appraise(&self, metrics: Option<&Metrics>) -> Result<Assessment, Failure> {
        let call = self.0.assess().await;
        self.settle("assess", call, |it| ask::verdict_label(&it.findings), metrics)
            .map(convert::assessment)
    }

    pub(super) async fn pursue(
        &self,
        Call { task, cursor, order, .. }: &Call,
        metrics: Option<&Metrics>,
    ) -> Result<Progress, Failure> {
        let now = ask::millis(Timestamp::now());
        let task = wit::Task { id: task.clone(), cursor: cursor.clone(), now };
        let label = |progress: &wit::Progress| match progress.state {
            wit::State::Queued | wit::State::Working => "working",
            wit::State::Paused => "paused",
            wit::State::Cancelled => "cancelled",
            wit::State::Done => "done",
        };
        let call = self.0.act(&task, &convert::goal(order.clone())).await;
        self.settle(order.parts().1, call, label, metrics).map(convert::progress)
    }

    /// Its own findings for a node that has a member, and what it read for them.
    pub(super) async fn check(
        &self,
        request: &wit::Request,
        target: Arc<dyn Target>,
        metrics: &Metrics,
    ) -> (Result<Vec<Finding>, Failure>, Reads) {
        if !self.abilities().contains(&Ability::Checks) {
            return (Ok(Vec::new()), Reads::default());
        }
        let mut call = self.0.check_backend(request, target).await;
        let reads = std::mem::take(&mut call.reads);
        let findings =
            self.settle("check", call, |findings| ask::verdict_label(findings), Some(metrics));
        (findings.map(|findings| findings.into_iter().map(ask::finding).collect()), reads)
    }

    fn abilities(&self) -> &[Ability] {
        self.0.compiled().abilities()
    }

    /// Counts a call, and makes a failure of a fault.
    fn settle<T>(
        &self,
        function: &str,
        call: DriverCall<T>,
        label: impl FnOnce(&T) -> &'static str,
        metrics: Option<&Metrics>,
    ) -> Result<T, Failure> {
        let backend = self.0.name();
        let (outcome, result) = match call.result {
            Ok(Ok(answer)) => (label(&answer), Ok(answer)),
            Ok(Err(failure)) => ("error", Err(convert::failure(&failure))),
            Err(fault) => {
                let message = text::line(&format!("the driver {fault}"));
                warn!(backend, fault = message, "a driver could not answer");
                (fault.label(), Err(Failure { kind: kind_of(&fault), message }))
            }
        };
        if let Some(metrics) = metrics {
            metrics.plugin_called(backend, outcome, call.elapsed);
            let outcome = result.as_ref().map_or_else(|it| it.kind.label(), |_| outcome);
            metrics.driver_called(backend, function, outcome, call.elapsed);
        }
        result
    }
}

fn kind_of(fault: &Fault) -> FailureKind {
    match fault {
        Fault::Credential { .. } => FailureKind::Denied,
        // The same call would meet the same refusal until the driver or its entry is changed.
        Fault::NotGranted { .. }
        | Fault::NoStorageGrant
        | Fault::Ungrantable(_)
        | Fault::ForbiddenWrite { .. }
        | Fault::Escape { .. }
        | Fault::ReadOnly
        | Fault::Unable(_)
        | Fault::NoNode(_) => FailureKind::Refused,
        _ => FailureKind::Unavailable,
    }
}
