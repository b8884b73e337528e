//! The NodeDrain controller.

use haulout_api::{
    config::Workflow,
    node_drain::{NodeDrain, NodeDrainStatus},
    status,
};
use haulout_core::{
    Unreadable, node_drain,
    work::{Notice, Observed, Standing, Step},
};
use jiff::Timestamp;
use kube::{Api, Client};

use super::{Peers, Work};
use crate::{
    Metrics,
    observe::{Cache, Caches, Filed, Request},
};

impl Request for NodeDrain {
    fn api(client: Client, namespace: &str) -> Api<Self> {
        Api::namespaced(client, namespace)
    }

    fn standing(&self) -> Standing {
        node_drain::Request::of(self).standing()
    }

    fn restore(&mut self) -> Result<(), Unreadable> {
        self.restore_status()
    }
}

impl Work for NodeDrain {
    type Status = NodeDrainStatus;

    const WORKFLOW: Workflow = Workflow::NodeDrain;

    fn cache(caches: &Caches) -> &Cache<Filed<Self>> {
        &caches.drains
    }

    fn status(&self) -> Option<&Self::Status> {
        self.status.as_ref()
    }

    fn with_status(&self, status: Self::Status) -> Self {
        Self { status: Some(status), ..self.clone() }
    }

    fn nodes(&self) -> Vec<String> {
        node_drain::Request::of(self).nodes()
    }

    fn is_pending(&self) -> bool {
        node_drain::Request::of(self).is_pending()
    }

    fn step(&self, seen: Observed, peers: Peers, now: Timestamp) -> Step<Self::Status> {
        let all = peers.drains();
        let others = all.iter().flat_map(|filed| &filed.0).map(node_drain::Request::of);
        node_drain::step(&node_drain::Request::of(self), &others.collect::<Vec<_>>(), seen, now)
    }

    fn must_store(&self, next: &Self::Status) -> bool {
        node_drain::must_store(self.status.as_ref(), next)
    }

    fn announce(before: &Self::Status, after: &Self::Status, metrics: &Metrics) -> Vec<Notice> {
        metrics.node_drain_advanced(before, after);
        node_drain::notices(before, after)
    }

    fn overflow(&self, status: &Self::Status) -> Option<(String, bool)> {
        let was_dropped = self.status.as_ref()?.extension.checkpoint.is_none();
        Some((serde_json::to_string(&status.extension).ok()?, was_dropped))
    }

    fn rival(&self) -> Option<&str> {
        status::rival(&self.metadata, &["phase", "conditions"])
    }
}
