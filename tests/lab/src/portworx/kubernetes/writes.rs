//! The writes that the simulator makes to Kubernetes. Each is safe to repeat on a stale cache.

use std::collections::HashSet;

use k8s_openapi::api::{
    core::v1::{ConfigMap, Node, Pod},
    policy::v1::PodDisruptionBudget,
};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};

use super::Reactor;
use crate::{
    backend::PodWrite,
    portworx::{Effect, NAMESPACE, model::Consumer},
};

pub(super) enum Write {
    Pod(PodWrite),
    PatchNode {
        name: String,
        patch: Value,
    },
    /// An attachment job deletes an application's pod, whatever its disruption budget says.
    DrainPod(Consumer),
    /// Sets `minAvailable` of `px-storage`.
    StorageBudget(usize),
    DriveSets(Box<ConfigMap>),
}

impl Write {
    pub(super) fn delete(pod: &Pod) -> Self {
        Self::Pod(PodWrite::delete(pod))
    }

    /// `None` if the annotation is already so.
    pub(super) fn annotate(pod: &Pod, key: &str, value: Option<&str>) -> Option<Self> {
        PodWrite::annotate(pod, key, value).map(Self::Pod)
    }
}

pub(super) struct Writer<'a> {
    client: Client,
    reactor: &'a Reactor,
    drained: HashSet<String>,
    min_available: Option<usize>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(client: Client, reactor: &'a Reactor) -> Self {
        Self { client, reactor, drained: HashSet::new(), min_available: None }
    }

    /// Tries them all, and returns the first error.
    pub(super) async fn perform(&mut self, writes: Vec<Write>) -> kube::Result<()> {
        let mut outcome = Ok(());
        for write in writes {
            outcome = outcome.and(self.write(write).await);
        }
        outcome
    }

    async fn write(&mut self, write: Write) -> kube::Result<()> {
        let pods = Api::<Pod>::namespaced(self.client.clone(), NAMESPACE);
        let params = PatchParams::default();
        match write {
            Write::Pod(write) => write.perform(&pods).await?,
            Write::PatchNode { name, patch } => {
                let nodes = Api::<Node>::all(self.client.clone());
                nodes.patch_metadata(&name, &params, &Patch::Merge(patch)).await?;
            }
            Write::DrainPod(pod) if self.drained.contains(&pod.uid) => {}
            Write::DrainPod(Consumer { namespace, name, uid, .. }) => {
                let pods = Api::<Pod>::namespaced(self.client.clone(), &namespace);
                PodWrite::Delete { name: name.clone(), uid: Some(uid.clone()) }
                    .perform(&pods)
                    .await?;
                self.drained.insert(uid);
                let effect = Effect::PodDeleted { pod: format!("{namespace}/{name}") };
                self.reactor.shared.with(|cluster| cluster.ledger.record(effect, None));
            }
            Write::StorageBudget(count) if self.min_available == Some(count) => {}
            Write::StorageBudget(count) => {
                let budgets =
                    Api::<PodDisruptionBudget>::namespaced(self.client.clone(), NAMESPACE);
                let patch = Patch::Merge(json!({ "spec": { "minAvailable": count } }));
                budgets.patch("px-storage", &params, &patch).await?;
                self.min_available = Some(count);
            }
            Write::DriveSets(map) => {
                if let Some(sets) = &self.reactor.drive_sets {
                    sets.replace(self.client.clone(), &map).await?;
                }
            }
        }
        Ok(())
    }
}
