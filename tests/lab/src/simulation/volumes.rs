//! Attaches CSI volumes to the nodes whose pods use them, and detaches them afterwards.

use std::collections::BTreeMap;

use k8s_openapi::api::{
    core::v1::{CSIPersistentVolumeSource, Node, PersistentVolume, PersistentVolumeClaim, Pod},
    storage::v1::VolumeAttachment,
};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, Patch, PatchParams},
    runtime::reflector::{ObjectRef, Store},
};
use serde_json::json;
use tokio::{sync::watch, time::Instant};

use super::next_look;
use crate::{
    annotations::{DETACH_AFTER, Due},
    pods::{claims_of, is_finished, node_of},
};

pub(super) struct Cluster {
    pub(super) nodes: Store<Node>,
    pub(super) pods: Store<Pod>,
    pub(super) claims: Store<PersistentVolumeClaim>,
    pub(super) volumes: Store<PersistentVolume>,
}

pub(super) async fn run(client: Client, cluster: Cluster, mut changes: watch::Receiver<()>) {
    let mut attacher = Attacher {
        nodes: Api::all(client.clone()),
        attachments: Api::all(client),
        attached: BTreeMap::new(),
    };
    loop {
        let due = next_look(attacher.step(&cluster).await);
        tokio::select! {
            change = changes.changed() => if change.is_err() { return },
            () = due.arrives() => {}
        }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Attachment {
    node: String,
    volume: String,
    driver: String,
    handle: String,
}

impl Attachment {
    fn name(&self) -> String {
        format!("{}.{}", self.volume, self.node)
    }
}

impl Cluster {
    fn attachments_in_use(&self) -> Vec<Attachment> {
        let pods = self.pods.state_filter(|pod| !is_finished(pod));
        let each_claim = pods.iter().flat_map(|pod| claims_of(pod).map(move |claim| (pod, claim)));
        each_claim.filter_map(|(pod, claim)| self.attachment_for(pod, claim)).collect()
    }

    fn attachment_for(&self, pod: &Pod, claim: &str) -> Option<Attachment> {
        let node = self.nodes.get(&ObjectRef::new(node_of(pod)?))?;
        let claim = self.claims.get(&ObjectRef::new(claim).within(&pod.namespace()?))?;
        let volume =
            self.volumes.get(&ObjectRef::new(claim.spec.as_ref()?.volume_name.as_ref()?))?;
        let CSIPersistentVolumeSource { driver, volume_handle: handle, .. } =
            volume.spec.as_ref()?.csi.clone()?;
        Some(Attachment { node: node.name_any(), volume: volume.name_any(), driver, handle })
    }
}

struct Attacher {
    nodes: Api<Node>,
    attachments: Api<VolumeAttachment>,
    /// With the time since which each is unused. Attachments that others made are left alone.
    attached: BTreeMap<Attachment, Option<Instant>>,
}

impl Attacher {
    async fn step(&mut self, cluster: &Cluster) -> kube::Result<Due> {
        let in_use = cluster.attachments_in_use();
        for attachment in &in_use {
            if !self.attached.contains_key(attachment) {
                self.attach(attachment).await?;
            }
            self.attached.insert(attachment.clone(), None);
        }

        let now = Instant::now();
        let mut next = Due::Never;
        let unused = self.attached.keys().filter(|attachment| !in_use.contains(attachment));
        for attachment in unused.cloned().collect::<Vec<_>>() {
            let since = *self.attached.entry(attachment.clone()).or_default().get_or_insert(now);
            let volume = cluster.volumes.get(&ObjectRef::new(&attachment.volume));
            match volume.and_then(|volume| Due::annotated(&*volume, DETACH_AFTER, since)) {
                Some(due) if due > Due::At(now) => next = next.min(due),
                _ => {
                    self.detach(&attachment).await?;
                    self.attached.remove(&attachment);
                }
            }
        }
        Ok(next)
    }

    async fn attach(&self, attachment: &Attachment) -> kube::Result<()> {
        self.list_on_node(&attachment.node, self.attached.keys().chain([attachment])).await?;
        let object = Patch::Apply(json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "VolumeAttachment",
            "metadata": { "name": attachment.name() },
            "spec": {
                "attacher": attachment.driver,
                "nodeName": attachment.node,
                "source": { "persistentVolumeName": attachment.volume },
            },
            "status": { "attached": true },
        }));
        let (name, params) = (attachment.name(), PatchParams::apply("lab").force());
        self.attachments.patch(&name, &params, &object).await?;
        self.attachments.patch_status(&name, &params, &object).await.map(drop)
    }

    async fn detach(&self, attachment: &Attachment) -> kube::Result<()> {
        let others = self.attached.keys().filter(|other| *other != attachment);
        self.list_on_node(&attachment.node, others).await?;
        unless_gone(self.attachments.delete(&attachment.name(), &DeleteParams::default()).await)
    }

    async fn list_on_node(
        &self,
        node: &str,
        attachments: impl Iterator<Item = &Attachment>,
    ) -> kube::Result<()> {
        let entries: Vec<_> = attachments
            .filter(|attachment| attachment.node == node)
            .map(|Attachment { driver, handle, .. }| {
                json!({ "name": format!("kubernetes.io/csi/{driver}^{handle}"), "devicePath": "" })
            })
            .collect();
        let patch = Patch::Merge(json!({ "status": { "volumesAttached": entries } }));
        unless_gone(self.nodes.patch_status(node, &PatchParams::default(), &patch).await)
    }
}

fn unless_gone<T>(outcome: kube::Result<T>) -> kube::Result<()> {
    match outcome {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        other => other.map(drop),
    }
}
