//! The MaintenanceRequest controller.

use haulout_api::{
    config::Workflow,
    maintenance::Phase,
    maintenance_request::{MaintenanceRequest, MaintenanceRequestStatus},
    status,
};
use haulout_core::{
    Unreadable,
    maintenance_request::{self, Setup},
    work::{Address, Notice, Objects, Observed, Standing, Step},
};
use jiff::Timestamp;
use kube::{Api, Client};

use super::{Peers, Work};
use crate::{
    Controller, Metrics,
    observe::{Cache, Caches, Filed, Request},
    run::Context,
};

impl Request for MaintenanceRequest {
    fn api(client: Client, _: &str) -> Api<Self> {
        Api::all(client)
    }

    fn standing(&self) -> Standing {
        maintenance_request::standing(self)
    }

    fn restore(&mut self) -> Result<(), Unreadable> {
        self.restore_status()
    }
}

impl Work for MaintenanceRequest {
    type Status = MaintenanceRequestStatus;

    const WORKFLOW: Workflow = Workflow::MaintenanceRequest;

    fn cache(caches: &Caches) -> &Cache<Filed<Self>> {
        &caches.maintenance_requests
    }

    fn status(&self) -> Option<&Self::Status> {
        self.status.as_ref()
    }

    fn with_status(&self, status: Self::Status) -> Self {
        Self { status: Some(status), ..self.clone() }
    }

    fn nodes(&self) -> Vec<String> {
        Vec::from_iter(self.node_name().map(Into::into))
    }

    fn is_pending(&self) -> bool {
        let drain = self.status.as_ref().and_then(|status| status.extension.drain.as_ref());
        drain.is_some_and(|status| status.drain.phase == Phase::Pending)
    }

    fn wanted_objects(&self, context: &Context, read: &Objects) -> Vec<Address> {
        maintenance_request::wanted_objects(self, &context.lease_namespace, read)
    }

    fn step(
        &self,
        seen: Observed,
        Peers { context, .. }: Peers,
        now: Timestamp,
    ) -> Step<Self::Status> {
        let setup = Setup {
            namespace: &context.lease_namespace,
            is_external: context.publisher.is_some(),
            is_enabled: context.caches.serves(Controller::MaintenanceRequest),
        };
        maintenance_request::step(self, setup, seen, now)
    }

    fn must_store(&self, next: &Self::Status) -> bool {
        maintenance_request::must_store(self.status.as_ref(), next)
    }

    fn announce(before: &Self::Status, after: &Self::Status, _: &Metrics) -> Vec<Notice> {
        maintenance_request::notices(before, after)
    }

    fn overflow(&self, status: &Self::Status) -> Option<(String, bool)> {
        let was_dropped = self.status.as_ref()?.extension.checkpoint.is_none();
        Some((serde_json::to_string(&status.extension).ok()?, was_dropped))
    }

    fn rival(&self) -> Option<&str> {
        status::rival(&self.metadata, &["conditions"]).filter(|_| self.checkpoint().is_none())
    }
}
