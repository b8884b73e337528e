//! The StorageMigration controller.

use haulout_api::{
    config::Workflow,
    migration::{StorageMigration, StorageMigrationStatus},
};
use haulout_core::{
    migration,
    work::{Notice, Observed, Standing, Step},
};
use jiff::Timestamp;
use kube::{Api, Client};

use super::{Peers, Work};
use crate::{
    Metrics,
    observe::{Cache, Caches, Filed, Request},
};

impl Request for StorageMigration {
    fn api(client: Client, namespace: &str) -> Api<Self> {
        Api::namespaced(client, namespace)
    }

    fn standing(&self) -> Standing {
        Standing::Aside
    }
}

impl Work for StorageMigration {
    type Status = StorageMigrationStatus;

    const WORKFLOW: Workflow = Workflow::NodeDrain;

    fn cache(caches: &Caches) -> &Cache<Filed<Self>> {
        &caches.migrations
    }

    fn status(&self) -> Option<&Self::Status> {
        self.status.as_ref()
    }

    fn with_status(&self, status: Self::Status) -> Self {
        Self { status: Some(status), ..self.clone() }
    }

    fn nodes(&self) -> Vec<String> {
        Vec::new()
    }

    fn is_pending(&self) -> bool {
        false
    }

    fn step(&self, seen: Observed, peers: Peers, now: Timestamp) -> Step<Self::Status> {
        let (others, drains) = (peers.context.caches.migrations.all(), peers.drains());
        let others = others.iter().flat_map(|filed| &filed.0).map(migration::Request::of);
        let drains: Vec<_> = drains.iter().flat_map(|filed| &filed.0).collect();
        migration::step(
            &migration::Request::of(self),
            &others.collect::<Vec<_>>(),
            &drains,
            seen,
            now,
        )
    }

    fn must_store(&self, next: &Self::Status) -> bool {
        migration::must_store(self.status.as_ref(), next)
    }

    fn announce(before: &Self::Status, after: &Self::Status, _: &Metrics) -> Vec<Notice> {
        migration::notices(before, after)
    }
}
