//! The part that backends play in a preflight and in a review of pods.

use std::sync::Arc;

use futures::future::join_all;
use haulout_api::config::{Mode, OnError, Workflow};
use haulout_core::{
    cluster::{Node, Pod},
    drain::Ruling,
    plugin::{Answer, Question, Silence},
    preflight::Finding,
    storage::{Backend, Reading},
};
use haulout_runtime::{Reads, Target, wit};
use jiff::{SignedDuration, Timestamp};

use super::{Inventories, convert};
use crate::{
    Metrics,
    plugins::{PluginSet, ask::Asked},
};

/// How old a reading may be when a preflight begins. Those that begin together then share one.
const MAX_AGE: SignedDuration = SignedDuration::from_millis(250);

/// The question, with the backends that its node may belong to.
pub(in crate::plugins) struct Surroundings {
    asked: Asked,
    evacuates: bool,
    /// `None` if there are backends, and they were not read.
    readings: Option<Vec<Arc<Reading>>>,
}

impl Surroundings {
    pub fn new(
        workflow: Workflow,
        question: Arc<Question>,
        readings: Option<Vec<Arc<Reading>>>,
    ) -> Self {
        let evacuates = question.evacuates || workflow == Workflow::NodeDrain;
        Self { asked: Asked(question), evacuates, readings }
    }
}

impl Target for Surroundings {
    fn pods(&self) -> Vec<wit::Resident> {
        self.asked.pods()
    }

    fn departing_nodes(&self) -> Vec<String> {
        self.asked.departing_nodes()
    }

    fn storage(&self) -> Result<Vec<wit::View>, String> {
        let readings = self
            .readings
            .as_ref()
            .ok_or("backends are read only for a preflight, and for claims")?;
        let (node, mut views) = (&self.asked.0.node.name, Vec::new());
        for Reading { backend, outcome, .. } in readings.iter().map(Arc::as_ref) {
            let inventory = outcome
                .as_ref()
                .map_err(|why| format!("backend {backend} cannot be read: {why}"))?;
            if inventory.members_on(node).next().is_none() {
                continue;
            }
            if let Some(doubt) = &inventory.doubt {
                return Err(format!("backend {backend} may have volumes that it hides: {doubt}"));
            }
            views.push(convert::view(backend, inventory, node, self.evacuates));
        }
        Ok(views)
    }
}

impl PluginSet {
    /// The backends that a node may belong to.
    pub(in crate::plugins) fn backends_of(&self, node: &Node) -> impl Iterator<Item = &Backend> {
        self.backends().iter().filter(|backend| backend.covers(node))
    }

    /// Reads them all at once.
    pub(in crate::plugins) async fn read_backends(
        &self,
        node: &Node,
        since: Timestamp,
        inventories: &Inventories,
        metrics: &Metrics,
    ) -> Vec<Arc<Reading>> {
        let since = since.max(Timestamp::now() - MAX_AGE);
        let read =
            self.backends_of(node).map(|it| inventories.read(self, &it.name, since, metrics));
        join_all(read).await
    }

    /// A backend's own word on whether a node may go. One that cannot be read holds the node.
    pub(in crate::plugins) async fn check_backend(
        &self,
        Reading { backend, outcome, .. }: &Reading,
        request: &wit::Request,
        target: Arc<dyn Target>,
        metrics: &Metrics,
    ) -> (Answer<Vec<Finding>>, Reads) {
        let mut reads = Reads::default();
        let outcome = match (self.driver(backend), outcome) {
            (Err(silence), _) => Err(silence),
            (_, Err(why)) => Err(Silence::Error(format!("it cannot be read: {why}"))),
            (_, Ok(it)) if it.members_on(&request.node.name).next().is_none() => Ok(Vec::new()),
            (Ok(driver), Ok(_)) => {
                let (findings, its) = driver.check(request, target, metrics).await;
                // It is polled anyway, so the operator needs no right to watch what it reads.
                reads.departing_nodes = its.departing_nodes;
                findings.map_err(|failure| Silence::Error(failure.message))
            }
        };
        (answer(backend, outcome, true), reads)
    }

    /// Has a backend mark its own pods.
    pub(in crate::plugins) fn claim_pods(
        &self,
        backend: &str,
        pods: &[Arc<Pod>],
    ) -> Answer<Vec<Ruling>> {
        let outcome = self.driver(backend).map(|driver| {
            let profile = driver.profile();
            let ruling = |pod| Ruling { serves_storage: profile.owns(pod), ..Ruling::default() };
            pods.iter().map(Arc::as_ref).map(ruling).collect()
        });
        answer(backend, outcome, false)
    }
}

fn answer<T>(backend: &str, outcome: Result<T, Silence>, unwatchable: bool) -> Answer<T> {
    Answer {
        plugin: format!("backend/{backend}"),
        is_backend: true,
        mode: Mode::Enforce,
        on_error: OnError::Block,
        outcome,
        unwatchable,
    }
}
