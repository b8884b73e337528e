//! The ValidationRequest controller.

use haulout_api::{
    config::Workflow,
    status,
    validation::{Phase, ValidationRequest, ValidationRequestStatus},
};
use haulout_core::{
    Unreadable, validation,
    work::{Address, Notice, Objects, Observed, Standing, Step},
};
use jiff::Timestamp;
use kube::{Api, Client, ResourceExt};

use super::{Peers, Work};
use crate::{
    Metrics,
    observe::{Cache, Caches, Filed, Request, Topic},
    run::Context,
};

impl Request for ValidationRequest {
    fn api(client: Client, _: &str) -> Api<Self> {
        Api::all(client)
    }

    fn standing(&self) -> Standing {
        Standing::Aside
    }

    fn restore(&mut self) -> Result<(), Unreadable> {
        self.restore_status()
    }

    fn followers(&self) -> Vec<Topic> {
        let topics = |name: &String| [Topic::Node(name.clone()), Topic::Health(name.clone())];
        self.node_names().flat_map(topics).collect()
    }
}

impl Work for ValidationRequest {
    type Status = ValidationRequestStatus;

    /// It asks no plugin anything.
    const WORKFLOW: Workflow = Workflow::Quarantine;

    fn cache(caches: &Caches) -> &Cache<Filed<Self>> {
        &caches.validations
    }

    fn status(&self) -> Option<&Self::Status> {
        self.status.as_ref()
    }

    fn with_status(&self, status: Self::Status) -> Self {
        Self { status: Some(status), ..self.clone() }
    }

    fn nodes(&self) -> Vec<String> {
        let is_record = self.phase() == Phase::Succeeded && self.finalizers().is_empty();
        self.node_names().filter(|_| !is_record).cloned().collect()
    }

    fn is_pending(&self) -> bool {
        false
    }

    fn wanted_objects(&self, _: &Context, _: &Objects) -> Vec<Address> {
        validation::wanted_objects(self)
    }

    fn tests_nodes(&self) -> bool {
        !self.phase().is_final()
    }

    fn step(
        &self,
        seen: Observed,
        Peers { context: Context { caches, .. }, .. }: Peers,
        now: Timestamp,
    ) -> Step<Self::Status> {
        let peers = caches.validations.all();
        let peers: Vec<&Self> = peers.iter().flat_map(|filed| &filed.0).collect();
        validation::step(self, &peers, &caches.direct.namespace, seen, now)
    }

    fn must_store(&self, next: &Self::Status) -> bool {
        validation::must_store(self.status.as_ref(), next)
    }

    fn announce(before: &Self::Status, after: &Self::Status, _: &Metrics) -> Vec<Notice> {
        validation::notices(before, after)
    }

    fn overflow(&self, status: &Self::Status) -> Option<(String, bool)> {
        let was_dropped = self.status.as_ref()?.extension.checkpoint.is_none();
        Some((serde_json::to_string(&status.extension).ok()?, was_dropped))
    }

    fn rival(&self) -> Option<&str> {
        status::rival(&self.metadata, &["phase", "testGroups"])
    }
}
