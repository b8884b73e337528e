//! Tells the model what Kubernetes holds, and writes what follows from it.

use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, DynamicObject, Patch, PatchParams, PostParams},
    runtime::{
        WatchStreamExt,
        watcher::{Config, watcher},
    },
};
use tokio::time::Instant;

use super::{
    NAMESPACE, Shared, instance_manager,
    manifests::{Kind, Objects, instance_manager_pod, render},
    model::Cluster,
};
use crate::{
    annotations::{Due, Health},
    pods::{claims_of, is_finished, is_ready, node_of},
    simulation::{next_look, observe},
};

/// Runs until it is dropped.
pub(super) async fn run(shared: Arc<Shared>, client: Client) {
    let (nodes, node_events) = observe::<Node>(&client);
    let (pods, pod_events) = observe::<Pod>(&client);
    let edits = watcher(Kind::Node.api(&client), Config::default()).default_backoff();
    let edits = edits.applied_objects().map(|node| {
        if let Ok(node) = node {
            shared.change(|cluster| note_spec(cluster, &node));
        }
    });
    let react = async {
        let mut changes = shared.changes.subscribe();
        let mut writer = Writer { client: client.clone(), written: Objects::new() };
        let _ = tokio::join!(nodes.wait_until_ready(), pods.wait_until_ready());
        loop {
            let count = *changes.borrow_and_update();
            let (vacant, next, objects) = {
                let mut cluster = shared.cluster.lock();
                let vacant = note_workloads(&mut cluster, &nodes.state(), &pods.state());
                (vacant, cluster.advance(Instant::now()), render(&cluster))
            };
            let outcome = writer.write(objects, &vacant).await;
            if outcome.is_ok() {
                shared.published.send_replace(count);
            }
            let due = next_look(outcome.map(|()| next.map_or(Due::Never, Due::At)));
            tokio::select! {
                _ = changes.changed() => {}
                () = due.arrives() => {}
            }
        }
    };
    tokio::join!(
        node_events.inspect(|_| shared.wake()).count(),
        pod_events.inspect(|_| shared.wake()).count(),
        edits.count(),
        react,
    );
}

fn note_spec(cluster: &mut Cluster, node: &DynamicObject) {
    if let Some(host) = cluster.hosts.get_mut(&node.name_any()) {
        host.allows_scheduling = node.data["spec"]["allowScheduling"] == true;
        host.wants_eviction = node.data["spec"]["evictionRequested"] == true;
    }
}

/// Returns the nodes that are due a new instance manager.
fn note_workloads(cluster: &mut Cluster, nodes: &[Arc<Node>], pods: &[Arc<Pod>]) -> Vec<String> {
    let is_in = |pod: &Pod, namespace: &str| pod.metadata.namespace.as_deref() == Some(namespace);
    let mut vacant = Vec::new();
    for (name, host) in &mut cluster.hosts {
        let node = nodes.iter().find(|node| node.name_any() == *name);
        let manager = instance_manager(name);
        let pod = pods.iter().find(|pod| is_in(pod, NAMESPACE) && pod.name_any() == manager);
        host.is_ready = node.is_some_and(|node| Health::of(&**node) == Health::Ready);
        host.is_cordoned = node.and_then(|node| node.spec.as_ref()?.unschedulable) == Some(true);
        host.is_serving =
            pod.is_some_and(|pod| is_ready(pod) && pod.metadata.deletion_timestamp.is_none());
        if pod.is_none() && host.is_ready && !host.is_cordoned {
            vacant.push(name.clone());
        }
    }
    for volume in &mut cluster.volumes {
        let Some((namespace, claim)) = &volume.claim else { continue };
        let users = pods.iter().filter(|pod| {
            is_in(pod, namespace) && !is_finished(pod) && claims_of(pod).any(|it| it == claim)
        });
        volume.user = users.filter_map(|pod| node_of(pod)).min().map(Into::into);
    }
    vacant
}

/// Writes only what differs from what it wrote last.
struct Writer {
    client: Client,
    written: Objects,
}

impl Writer {
    async fn write(&mut self, objects: Objects, vacant: &[String]) -> kube::Result<()> {
        let gone = self.written.keys().filter(|key| !objects.contains_key(key));
        let gone: Vec<_> = gone.cloned().collect();
        let params = PatchParams::apply("longhorn-manager").force().validation_strict();
        for ((kind, name), parts) in objects {
            let (api, key) = (kind.api(&self.client), (kind, name.clone()));
            let written = self.written.entry(key).or_default();
            if parts.spec != written.spec {
                let patch = Patch::Apply(kind.object(&name, "spec", &parts.spec));
                api.patch(&name, &params, &patch).await?;
                written.spec = parts.spec;
            }
            if parts.status != written.status {
                let patch = Patch::Apply(kind.object(&name, "status", &parts.status));
                api.patch_status(&name, &params, &patch).await?;
                written.status = parts.status;
            }
        }
        for key in gone {
            match key.0.api(&self.client).delete(&key.1, &DeleteParams::default()).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => {}
                other => drop(other?),
            }
            self.written.remove(&key);
        }
        let pods = Api::<Pod>::namespaced(self.client.clone(), NAMESPACE);
        for node in vacant {
            let pod = serde_json::from_value(instance_manager_pod(node)).expect("a valid pod");
            match pods.create(&PostParams::default(), &pod).await {
                Err(kube::Error::Api(status)) if status.is_already_exists() => {}
                other => drop(other?),
            }
        }
        Ok(())
    }
}
