//! Tells the model what Kubernetes holds, and keeps the pods that follow from the model.

mod path_checks;
mod pods;

use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::{
    core::v1::{Node, Pod},
    storage::v1::VolumeAttachment,
};
use kube::{Api, Client, ResourceExt, runtime::watcher::Config};

use super::{NAMESPACE, Shared, model::Cluster};
use crate::{
    Health,
    annotations::Due,
    backend::{Model, PodWrite},
    simulation::{next_look, observe, observe_only},
};

/// The cached objects at one moment.
struct Seen {
    nodes: Vec<Arc<Node>>,
    pods: Vec<Arc<Pod>>,
    attachments: Vec<Arc<VolumeAttachment>>,
}

/// Runs until it is dropped.
pub(super) async fn react(shared: Arc<Shared>, client: Client) {
    let api = Api::<Pod>::namespaced(client.clone(), NAMESPACE);
    let (nodes, node_events) = observe::<Node>(&client);
    let (pods, pod_events) = observe_only(api.clone(), Config::default());
    let (attachments, attachment_events) = observe::<VolumeAttachment>(&client);
    let follow = async {
        let mut changes = shared.changes.subscribe();
        let _ = tokio::join!(nodes.wait_until_ready(), pods.wait_until_ready());
        loop {
            let (nodes, pods, attachments) = (nodes.state(), pods.state(), attachments.state());
            let (writes, next) = shared.with(|it| plan(it, &Seen { nodes, pods, attachments }));
            let mut due = next;
            for write in writes {
                due = due.min(next_look(write.perform(&api).await.map(|()| next)));
            }
            tokio::select! {
                _ = changes.changed() => {}
                () = due.arrives() => {}
            }
        }
    };
    let wake = || shared.changes.send_replace(());
    tokio::join!(
        node_events.inspect(|_| wake()).count(),
        pod_events.inspect(|_| wake()).count(),
        attachment_events.inspect(|_| wake()).count(),
        follow,
    );
}

/// The writes to make, and when to look again if nothing changes.
fn plan(cluster: &mut Cluster, seen: &Seen) -> (Vec<PodWrite>, Due) {
    let ready = seen.nodes.iter().filter(|node| Health::of(&***node) == Health::Ready);
    cluster.ready_workers = ready.map(|node| node.name_any()).collect();
    let users = seen.attachments.iter().filter_map(|it| {
        Some((it.spec.source.persistent_volume_name.clone()?, it.spec.node_name.clone()))
    });
    cluster.attachments = users.collect();
    pods::observe(cluster, seen);
    path_checks::observe(cluster, seen);
    cluster.advance(cluster.now);

    let mut writes = pods::plan(cluster, seen);
    writes.extend(path_checks::plan(cluster, seen));
    (writes, Due::on_clock(cluster.now, cluster.agenda.next_due(cluster.now)))
}
