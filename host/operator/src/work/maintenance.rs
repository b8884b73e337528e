//! The NodeMaintenance controller.

use haulout_api::{
    config::Workflow,
    maintenance::{NodeMaintenance, NodeMaintenanceStatus, Phase},
};
use haulout_core::{
    maintenance, validation,
    work::{Address, Notice, Objects, Observed, Standing, Step},
};
use jiff::Timestamp;
use kube::{Api, Client};

use super::{Peers, Work};
use crate::{
    Metrics,
    observe::{Cache, Caches, Filed, Request},
    run::Context,
};

impl Request for NodeMaintenance {
    fn api(client: Client, _: &str) -> Api<Self> {
        Api::all(client)
    }

    fn standing(&self) -> Standing {
        maintenance::Request::of(self).standing()
    }
}

impl Work for NodeMaintenance {
    type Status = NodeMaintenanceStatus;

    const WORKFLOW: Workflow = Workflow::NodeMaintenance;

    fn cache(caches: &Caches) -> &Cache<Filed<Self>> {
        &caches.requests
    }

    fn status(&self) -> Option<&Self::Status> {
        self.status.as_ref()
    }

    fn with_status(&self, status: Self::Status) -> Self {
        Self { status: Some(status), ..self.clone() }
    }

    fn nodes(&self) -> Vec<String> {
        vec![self.spec.node_name.clone()]
    }

    fn is_pending(&self) -> bool {
        self.status.as_ref().is_none_or(|status| status.phase == Phase::Pending)
    }

    fn moves_data(&self) -> bool {
        self.spec.evacuate
    }

    fn wanted_objects(&self, _: &Context, _: &Objects) -> Vec<Address> {
        Vec::from_iter(self.status.as_ref().and_then(validation::awaited))
    }

    fn step(&self, seen: Observed, _: Peers, now: Timestamp) -> Step<Self::Status> {
        maintenance::step(&maintenance::Request::of(self), seen, now)
    }

    fn must_store(&self, next: &Self::Status) -> bool {
        maintenance::must_store(self.status.as_ref(), next)
    }

    fn announce(before: &Self::Status, after: &Self::Status, metrics: &Metrics) -> Vec<Notice> {
        let has_drained = after.phase == Phase::Drained && before.phase != after.phase;
        if let Some(started_at) = after.started_at.as_ref().filter(|_| has_drained) {
            metrics.node_drained(Timestamp::now().duration_since(started_at.0).unsigned_abs());
        }
        maintenance::notices(Some(before), after)
    }
}
