//! The StorageNodeOps controller.

use haulout_api::{
    config::Workflow,
    status,
    storage_nodes::{
        StorageNodeOps,
        ops::{Action, Phase, Stage, StorageNodeOpsStatus},
    },
};
use haulout_core::{
    Unreadable, node_ops,
    work::{Notice, Observed, Standing, Step},
};
use jiff::Timestamp;
use kube::{Api, Client, ResourceExt};

use super::{Peers, Work};
use crate::{
    Metrics,
    observe::{Cache, Caches, Filed, Request, Topic},
};

impl Request for StorageNodeOps {
    fn api(client: Client, namespace: &str) -> Api<Self> {
        Api::namespaced(client, namespace)
    }

    fn standing(&self) -> Standing {
        node_ops::standing(self)
    }

    fn restore(&mut self) -> Result<(), Unreadable> {
        self.restore_status()
    }

    fn followers(&self) -> Vec<Topic> {
        vec![Topic::Mirror]
    }
}

impl Work for StorageNodeOps {
    type Status = StorageNodeOpsStatus;

    const WORKFLOW: Workflow = Workflow::StorageNodeOps;
    const AWAITS: &[Topic] = &[Topic::Mirror];

    fn cache(caches: &Caches) -> &Cache<Filed<Self>> {
        &caches.operations
    }

    fn status(&self) -> Option<&Self::Status> {
        self.status.as_ref()
    }

    fn with_status(&self, status: Self::Status) -> Self {
        Self { status: Some(status), ..self.clone() }
    }

    fn nodes(&self) -> Vec<String> {
        Vec::from_iter(node_ops::node_name(self).map(Into::into))
    }

    fn is_pending(&self) -> bool {
        node_ops::phase(self) == Phase::Pending
    }

    fn moves_data(&self) -> bool {
        match self.checkpoint() {
            Some(it) if it.stage != Stage::Admitting => {
                it.action == Action::Remove && it.stage != Stage::Ended
            }
            _ => self.spec.action == Action::Remove,
        }
    }

    fn step(&self, seen: Observed, peers: Peers, now: Timestamp) -> Step<Self::Status> {
        node_ops::step(
            self,
            &peers.context.caches.estate(&self.namespace().unwrap_or_default()),
            seen,
            now,
        )
    }

    fn must_store(&self, next: &Self::Status) -> bool {
        node_ops::must_store(self.status.as_ref(), next)
    }

    fn announce(before: &Self::Status, after: &Self::Status, _: &Metrics) -> Vec<Notice> {
        node_ops::notices(before, after)
    }

    fn overflow(&self, status: &Self::Status) -> Option<(String, bool)> {
        let was_dropped = self.status.as_ref()?.extension.checkpoint.is_none();
        Some((serde_json::to_string(&status.extension).ok()?, was_dropped))
    }

    fn rival(&self) -> Option<&str> {
        status::rival(&self.metadata, &["phase", "subPhase"])
    }
}
