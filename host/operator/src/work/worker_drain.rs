//! The WorkerDrain controller.

use haulout_api::{
    config::Workflow,
    worker_drain::{Phase, WorkerDrain, WorkerDrainStatus},
};
use haulout_core::{
    work::{Notice, Observed, Standing, Step},
    worker_drain,
};
use jiff::Timestamp;
use kube::{Api, Client, ResourceExt};

use super::{Peers, Work};
use crate::{
    Metrics,
    observe::{Cache, Caches, Filed, Request, Topic},
};

impl Request for WorkerDrain {
    fn api(client: Client, _: &str) -> Api<Self> {
        Api::all(client)
    }

    fn standing(&self) -> Standing {
        worker_drain::standing(self)
    }

    fn followers(&self) -> Vec<Topic> {
        vec![Topic::Node(self.name_any()), Topic::Mirror]
    }
}

impl Work for WorkerDrain {
    type Status = WorkerDrainStatus;

    const WORKFLOW: Workflow = Workflow::WorkerDrain;

    fn cache(caches: &Caches) -> &Cache<Filed<Self>> {
        &caches.worker_drains
    }

    fn status(&self) -> Option<&Self::Status> {
        self.status.as_ref()
    }

    fn with_status(&self, status: Self::Status) -> Self {
        Self { status: Some(status), ..self.clone() }
    }

    fn nodes(&self) -> Vec<String> {
        vec![self.name_any()]
    }

    fn is_pending(&self) -> bool {
        worker_drain::phase(self) == Phase::Detected
    }

    fn step(&self, seen: Observed, _: Peers, now: Timestamp) -> Step<Self::Status> {
        worker_drain::step(self, seen, now)
    }

    fn must_store(&self, next: &Self::Status) -> bool {
        worker_drain::must_store(self.status.as_ref(), next)
    }

    fn announce(before: &Self::Status, after: &Self::Status, _: &Metrics) -> Vec<Notice> {
        worker_drain::notices(before, after)
    }
}
