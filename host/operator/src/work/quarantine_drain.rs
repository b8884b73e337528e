//! The QuarantineDrain controller.

use haulout_api::{
    config::Workflow,
    maintenance::Phase,
    quarantine_drain::{QuarantineDrain, QuarantineDrainStatus},
};
use haulout_core::{
    quarantine::drain,
    validation,
    work::{Address, Notice, Objects, Observed, Standing, Step},
};
use jiff::Timestamp;
use kube::{Api, Client};

use super::{Peers, Work};
use crate::{
    Metrics,
    observe::{Cache, Caches, Filed, Request, Topic},
    run::Context,
};

impl Request for QuarantineDrain {
    fn api(client: Client, _: &str) -> Api<Self> {
        Api::all(client)
    }

    fn standing(&self) -> Standing {
        drain::standing(self)
    }

    fn followers(&self) -> Vec<Topic> {
        vec![Topic::Health(self.spec.node_name.clone())]
    }
}

impl Work for QuarantineDrain {
    type Status = QuarantineDrainStatus;

    const WORKFLOW: Workflow = Workflow::Quarantine;

    fn cache(caches: &Caches) -> &Cache<Filed<Self>> {
        &caches.quarantine_drains
    }

    fn status(&self) -> Option<&Self::Status> {
        self.status.as_ref()
    }

    fn with_status(&self, status: Self::Status) -> Self {
        Self { status: Some(status), ..self.clone() }
    }

    fn nodes(&self) -> Vec<String> {
        let name = &self.spec.node_name;
        Vec::from_iter(haulout_api::labels::is_object_name(name).then(|| name.clone()))
    }

    fn is_pending(&self) -> bool {
        self.status.as_ref().is_none_or(|status| status.drain.phase == Phase::Pending)
    }

    fn wanted_objects(&self, _: &Context, _: &Objects) -> Vec<Address> {
        Vec::from_iter(self.status.as_ref().and_then(|status| validation::awaited(&status.drain)))
    }

    fn step(&self, seen: Observed, _: Peers, now: Timestamp) -> Step<Self::Status> {
        drain::step(self, seen, now)
    }

    fn must_store(&self, next: &Self::Status) -> bool {
        drain::must_store(self.status.as_ref(), next)
    }

    fn announce(before: &Self::Status, after: &Self::Status, _: &Metrics) -> Vec<Notice> {
        drain::notices(before, after)
    }
}
