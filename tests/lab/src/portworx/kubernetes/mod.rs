//! Stands in for the vendor's operator and pods: tells the model what Kubernetes holds, and writes
//! what follows from the model.

mod cloud_drives;
mod nodes;
mod pods;
mod storage_cluster;
mod wiper;
mod writes;

use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, Node, PersistentVolumeClaim, Pod};
use kube::{
    Api, Client,
    runtime::{
        reflector::{ObjectRef, Store},
        watcher::Config,
    },
};

use self::writes::{Write, Writer};
pub(super) use self::{cloud_drives::DriveSets, pods::budget};
pub use self::{
    cloud_drives::{CLOUD_DRIVES, Lock},
    storage_cluster::StorageCluster,
};
use super::{CLUSTER, NAMESPACE, Shared, model::Cluster};
use crate::{
    annotations::Due,
    backend::Model,
    simulation::{next_look, observe, observe_only},
};

pub(super) const CRDS: &str = include_str!("crds.yaml");

pub(super) struct Reactor {
    pub(super) shared: Arc<Shared>,
    pub(super) has_bare_pods: bool,
    /// `None` with local drives.
    pub(super) drive_sets: Option<Arc<DriveSets>>,
}

/// The cached objects at one moment.
struct Seen {
    storage_cluster: Arc<StorageCluster>,
    nodes: Vec<Arc<Node>>,
    pods: Vec<Arc<Pod>>,
    claims: Store<PersistentVolumeClaim>,
    config_map: Option<Arc<ConfigMap>>,
}

impl Reactor {
    /// Runs until it is dropped.
    pub(super) async fn run(self, client: Client) {
        let (clusters, cluster_events) = observe::<StorageCluster>(&client);
        let (nodes, node_events) = observe::<Node>(&client);
        let (pods, pod_events) = observe::<Pod>(&client);
        let (claims, claim_events) = observe(&client);
        let namespace = self.drive_sets.as_ref().map_or(NAMESPACE, |sets| sets.namespace);
        let named = Config::default().fields(&format!("metadata.name={CLOUD_DRIVES}"));
        let (maps, map_events) = observe_only(Api::namespaced(client.clone(), namespace), named);
        let map_events = map_events.inspect(|event| {
            if let Some(sets) = &self.drive_sets {
                self.shared.with(|cluster| sets.audit(cluster, event));
            }
        });

        let react = async {
            let mut changes = self.shared.changes.subscribe();
            let mut writer = Writer::new(client.clone(), &self);
            let _ = tokio::join!(
                nodes.wait_until_ready(),
                pods.wait_until_ready(),
                claims.wait_until_ready()
            );
            loop {
                let mut due = Due::Never;
                if let Some(storage_cluster) =
                    clusters.get(&ObjectRef::new(CLUSTER).within(NAMESPACE))
                {
                    let (nodes, pods, claims) = (nodes.state(), pods.state(), claims.clone());
                    let config_map = maps.state().pop();
                    let seen = Seen { storage_cluster, nodes, pods, claims, config_map };
                    let (edits, next) = self.shared.with(|cluster| self.plan(cluster, &seen));
                    due = next_look(writer.perform(edits).await.map(|()| next)).min(next);
                }
                tokio::select! {
                    _ = changes.changed() => {}
                    () = due.arrives() => {}
                }
            }
        };
        let wake = || self.shared.changes.send_replace(());
        tokio::join!(
            cluster_events.inspect(|_| wake()).count(),
            node_events.inspect(|_| wake()).count(),
            pod_events.inspect(|_| wake()).count(),
            claim_events.inspect(|_| wake()).count(),
            map_events.inspect(|_| wake()).count(),
            react,
        );
    }

    /// The writes to make, and when to look again if nothing changes.
    fn plan(&self, cluster: &mut Cluster, seen: &Seen) -> (Vec<Write>, Due) {
        nodes::observe_consumers(cluster, seen);
        wiper::observe(cluster, seen);
        nodes::observe_hosts(cluster, seen);
        cluster.advance(cluster.now);

        let mut writes: Vec<_> = cluster.doomed_pods().into_iter().map(Write::DrainPod).collect();
        writes.extend(wiper::plan(cluster, seen));
        writes.extend(nodes::plan(cluster, seen));
        writes.extend(pods::plan(cluster, seen, self.has_bare_pods));
        let mut next = cluster.agenda.next_due(cluster.now);
        match seen.config_map.as_ref().map(|map| cloud_drives::plan(cluster, map)) {
            Some(Ok(map)) => writes.extend(map.map(Box::new).map(Write::DriveSets)),
            Some(Err(expiry)) => next = next.into_iter().chain([expiry]).min(),
            None => {}
        }
        (writes, Due::on_clock(cluster.now, next))
    }
}
