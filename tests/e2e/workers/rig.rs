//! A site with a simulated simplyblock cluster, its vendor's resources, and both controllers on.

use std::{
    fs,
    ops::{Deref, DerefMut},
    path::{Path, PathBuf},
};

use haulout_api::{
    names::WORKER_LABEL,
    storage_nodes::{
        StorageNode, StorageNodeOps, StorageNodeSet,
        ops::{self, StorageNodeOpsStatus},
    },
    worker_drain::{Phase, WorkerDrain, WorkerDrainStatus},
};
use haulout_lab::{
    eventually,
    simplyblock::{CLUSTER, NAMESPACE, Simplyblock, SimplyblockBuilder},
    until,
};
use k8s_openapi::api::{core::v1::Pod, policy::v1::PodDisruptionBudget};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, EvictParams},
};
use serde_json::{Value, json};

use crate::{
    drain::rig as plain,
    support::{self, Site, chart::overlay, shell::Running},
};

pub const W1: &str = "worker-1";
pub const W2: &str = "worker-2";
pub const W3: &str = "worker-3";
pub const W4: &str = "worker-4";
pub const SET: &str = "simplyblock/simplyblock-node";
pub const PIN: &str = "simplyblock.io/selected-storage-node";
pub const FLAGS: &[&str] = &["--enable=worker-drain,storage-node-ops"];

/// Dropping it fails the test if the simulator came to harm.
pub struct Rig {
    pub sb: Simplyblock,
    plain: plain::Rig,
}

impl Deref for Rig {
    type Target = plain::Rig;

    fn deref(&self) -> &plain::Rig {
        &self.plain
    }
}

impl DerefMut for Rig {
    fn deref_mut(&mut self) -> &mut plain::Rig {
        &mut self.plain
    }
}

/// A file of the vendor's, if this checkout has those beside it.
pub fn shared(path: &str) -> Option<PathBuf> {
    Some(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(path))
        .filter(|it| it.exists())
}

/// The cluster that `shape` describes, and all that the operator needs. The CRDs are ours, or with
/// `HAULOUT_VENDOR_CRDS` set, the vendor's.
pub async fn site(
    shape: impl FnOnce(SimplyblockBuilder<'_>) -> SimplyblockBuilder<'_>,
) -> (Site, Simplyblock) {
    site_under(std::env::var_os("HAULOUT_VENDOR_CRDS").is_some(), shape).await
}

pub async fn site_under(
    vendors_crds: bool,
    shape: impl FnOnce(SimplyblockBuilder<'_>) -> SimplyblockBuilder<'_>,
) -> (Site, Simplyblock) {
    let site = Site::blank().await;
    if let Some(crds) = shared("data/crds/simplyblock.yaml").filter(|_| vendors_crds) {
        site.apply(&fs::read_to_string(crds).unwrap()).await;
        site.age_crds().await;
    }
    let sb = shape(site.add_simplyblock()).await;
    let mut values = sb.chart_values();
    values["controllers"] = json!({"worker-drain": true, "storage-node-ops": true});
    site.install(support::NAMESPACE, values).await;
    site.add_node("spare").await;
    (site, sb)
}

/// The backend's entry with no other limit, quick retries, and these sections laid over that.
pub fn config(sb: &Simplyblock, sections: Value) -> String {
    let mut config = json!({
        "backends": [sb.backend()],
        "budgets": [{"name": "all", "maxParallel": "100%"}],
        "storageWork": {"backoff": "10ms"},
    });
    overlay(&mut config, sections);
    config.to_string()
}

/// Creates or edits one of the vendor's resources.
pub async fn put(site: &Site, kind: &str, name: &str, spec: Value) {
    let mut object = json!({"apiVersion": "storage.simplyblock.io/v1alpha1", "kind": kind});
    (object["metadata"], object["spec"]) = (json!({"name": name, "namespace": NAMESPACE}), spec);
    site.apply(&object.to_string()).await;
}

impl Rig {
    /// A leading operator that has guarded every worker of the cluster that `shape` describes.
    pub async fn new(shape: impl FnOnce(SimplyblockBuilder<'_>) -> SimplyblockBuilder<'_>) -> Self {
        Self::with_config(shape, json!({})).await
    }

    /// Likewise, with these sections laid over the [`config`].
    pub async fn with_config(
        shape: impl FnOnce(SimplyblockBuilder<'_>) -> SimplyblockBuilder<'_>,
        sections: Value,
    ) -> Self {
        let (site, sb) = site(shape).await;
        Self::on(site, sb, sections).await
    }

    /// Likewise, under the vendor's CRDs if they are beside this checkout.
    pub async fn under_vendors_crds(
        shape: impl FnOnce(SimplyblockBuilder<'_>) -> SimplyblockBuilder<'_>,
        sections: Value,
    ) -> Self {
        let (site, sb) = site_under(true, shape).await;
        Self::on(site, sb, sections).await
    }

    /// Likewise, on what [`site`] made.
    pub async fn on(site: Site, sb: Simplyblock, sections: Value) -> Self {
        let rig = Self::unguarded(site, sb, sections).await;
        for worker in rig.sb.verdict().workers.keys() {
            rig.guarded(worker).await;
        }
        rig
    }

    /// Adds a StorageCluster with a limit of 1 and one set, and starts the operator.
    pub async fn unguarded(site: Site, sb: Simplyblock, sections: Value) -> Self {
        let workers = sb.verdict().workers.into_keys().collect::<Vec<_>>();
        set_limit(&site, 1).await;
        put(
            &site,
            "StorageNodeSet",
            "simplyblock-node",
            json!({"clusterName": CLUSTER, "workerNodes": workers}),
        )
        .await;
        site.write_config(&config(&sb, sections)).await;
        Self::as_it_is(site, sb, FLAGS).await
    }

    pub async fn as_it_is(site: Site, sb: Simplyblock, flags: &'static [&'static str]) -> Self {
        Self { sb, plain: plain::Rig::on(site, flags).await }
    }

    pub async fn reconfigure(&self, sections: Value) {
        self.configure(&config(&self.sb, sections)).await;
    }

    pub async fn replace_operator(&mut self) {
        self.kill_operator().await;
        self.start_successor().await;
    }

    pub fn id(&self, worker: &str) -> String {
        self.sb.id_on(worker)
    }

    /// The pod of a worker's first storage node.
    pub fn storage_pod(&self, worker: &str) -> String {
        self.sb.storage_pod(&self.id(worker))
    }

    pub async fn cordon(&self, worker: &str) {
        self.patch::<k8s_openapi::api::core::v1::Node>(
            worker,
            json!({"spec": {"unschedulable": true}}),
        )
        .await;
    }

    pub async fn uncordon(&self, worker: &str) {
        self.patch::<k8s_openapi::api::core::v1::Node>(
            worker,
            json!({"spec": {"unschedulable": null}}),
        )
        .await;
    }

    /// Starts the real `kubectl drain`. The storage pods are bare, so it needs `--force`.
    pub fn kubectl_drain(&self, worker: &str) -> Running {
        Running::start(self.command(self.kubectl_path()).args([
            "drain",
            worker,
            "--force",
            "--ignore-daemonsets",
        ]))
    }

    /// Whether the API server would evict a pod now.
    pub async fn is_evictable(&self, pod: &str) -> bool {
        let (namespace, name) = pod.split_once('/').unwrap();
        let options = DeleteParams { dry_run: true, ..DeleteParams::default() };
        let params = EvictParams { delete_options: Some(options), ..EvictParams::default() };
        let mut config = kube::Config::from_custom_kubeconfig(
            kube::config::Kubeconfig::read_from(self.kubeconfig()).unwrap(),
            &kube::config::KubeConfigOptions::default(),
        )
        .await
        .unwrap();
        config.default_retry = false;
        match Api::<Pod>::namespaced(config.try_into().unwrap(), namespace)
            .evict(name, &params)
            .await
        {
            Ok(_) => true,
            Err(kube::Error::Api(status)) if status.code == 429 => false,
            Err(error) => panic!("{pod}: {error}"),
        }
    }

    pub async fn becomes_evictable(&self, pod: &str) {
        eventually(&format!("{pod} to be evictable"), async || self.is_evictable(pod).await).await;
    }

    /// Our budgets for a worker.
    pub async fn guards(&self, worker: &str) -> Vec<PodDisruptionBudget> {
        let mut all = self.list::<PodDisruptionBudget>().await;
        all.retain(|budget| budget.owner_references().iter().any(|owner| owner.name == worker));
        all
    }

    /// Waits until all of a worker's storage pods are under one budget that requires them all.
    pub async fn guarded(&self, worker: &str) -> PodDisruptionBudget {
        eventually(&format!("{worker} to be guarded"), async || {
            let mut pods = self.list::<Pod>().await;
            pods.retain(|pod| {
                pod.namespace().unwrap() == NAMESPACE
                    && haulout_lab::pods::node_of(pod) == Some(worker)
            });
            let guards = self.guards(worker).await;
            let [guard] = &guards[..] else { return None };
            let status = guard.status.clone()?;
            let is_tight = status.observed_generation == guard.metadata.generation
                && [status.desired_healthy, status.current_healthy]
                    .map(|it| usize::try_from(it).unwrap())
                    == [pods.len(); 2];
            (is_tight && pods.iter().all(|pod| pod.labels().contains_key(WORKER_LABEL)))
                .then(|| guard.clone())
        })
        .await
    }

    /// Waits until a worker's drain has a status that `accept` takes.
    pub async fn drain_where(
        &self,
        worker: &str,
        accept: impl Fn(&WorkerDrainStatus) -> bool,
    ) -> WorkerDrainStatus {
        let drain =
            self.wait_for(worker, |it: &WorkerDrain| it.status.as_ref().is_some_and(&accept));
        drain.await.status.unwrap()
    }

    pub async fn reaches(&self, worker: &str, phase: Phase) -> WorkerDrainStatus {
        self.drain_where(worker, |status| status.phase == phase).await
    }

    /// Waits until the set shows a worker in this phase with these words, and returns its message.
    pub async fn shows(&self, worker: &str, phase: Phase, words: &str) -> String {
        let entries = async || {
            self.get::<StorageNodeSet>(SET).await.status.unwrap_or_default().drain_coordination
        };
        let find = |all: &Vec<haulout_api::storage_nodes::DrainEntry>| {
            let mut all = all.iter().filter(|it| it.hostname == worker && it.phase == phase);
            all.find(|it| it.message.contains(words)).map(|it| it.message.clone())
        };
        find(
            &until(&format!("{worker} to be {phase}, with {words:?}"), entries, |all| {
                find(all).is_some()
            })
            .await,
        )
        .unwrap()
    }

    /// Uncordons a worker, and waits until its drain is complete and its slot free.
    pub async fn give_back(&self, worker: &str) {
        self.uncordon(worker).await;
        self.reaches(worker, Phase::Complete).await;
        self.slots_lose(worker).await;
    }

    pub async fn slots_lose(&self, worker: &str) {
        until(
            "a slot to be freed",
            async || self.slots().await,
            |all| !all.contains(&worker.into()),
        )
        .await;
    }

    /// How many shutdowns of a worker's first storage node have been sent.
    pub fn shutdown_calls(&self, worker: &str) -> usize {
        self.sb.shutdowns(&self.id(worker)).arrivals.len()
    }

    /// The StorageNode of a worker's first storage node, once it has been discovered.
    pub async fn storage_node(&self, worker: &str) -> StorageNode {
        let is_it =
            |node: &StorageNode| node.status.as_ref().is_some_and(|it| it.uuid == self.id(worker));
        eventually("a StorageNode", async || {
            self.list::<StorageNode>().await.into_iter().find(is_it)
        })
        .await
    }

    /// Creates a StorageNodeOps on a worker's first storage node, with these fields in its spec.
    pub async fn operate(&self, name: &str, worker: &str, mut spec: Value) {
        spec["storageNodeRef"] = json!(self.storage_node(worker).await.name_any());
        put(self, "StorageNodeOps", name, spec).await;
    }

    pub async fn remove(&self, name: &str, worker: &str) {
        self.operate(name, worker, json!({"action": "remove"})).await;
    }

    /// Waits until an operation's status, with what a vendor's CRD drops, is one that `accept` takes.
    pub async fn ops_where(
        &self,
        name: &str,
        accept: impl Fn(&StorageNodeOpsStatus) -> bool,
    ) -> StorageNodeOpsStatus {
        let status = async || {
            let mut ops = self.get::<StorageNodeOps>(&format!("{NAMESPACE}/{name}")).await;
            ops.restore_status().unwrap();
            ops.status
        };
        until(&format!("operation {name}"), status, |it| it.as_ref().is_some_and(&accept))
            .await
            .unwrap()
    }

    /// Waits until an operation is in this phase with these words in its message.
    pub async fn ops_says(
        &self,
        name: &str,
        phase: ops::Phase,
        words: &str,
    ) -> StorageNodeOpsStatus {
        self.ops_where(name, |status| status.phase == phase && status.message.contains(words)).await
    }

    pub async fn succeeds(&self, name: &str) -> StorageNodeOpsStatus {
        let ended = |it: &StorageNodeOpsStatus| {
            matches!(it.phase, ops::Phase::Succeeded | ops::Phase::Failed)
        };
        let status = self.ops_where(name, ended).await;
        assert_eq!(status.phase, ops::Phase::Succeeded, "{status:?}");
        status
    }

    pub async fn delete_ops(&self, name: &str) {
        self.delete::<StorageNodeOps>(&format!("{NAMESPACE}/{name}")).await;
    }

    pub async fn ops_is_gone(&self, name: &str) {
        self.wait_until_gone::<StorageNodeOps>(&format!("{NAMESPACE}/{name}")).await;
    }
}

/// Writes the StorageCluster with this worker limit.
pub async fn set_limit(site: &Site, workers: u32) {
    // The vendor's CRD requires the last two.
    let spec =
        json!({"maxConcurrentWorkerRestarts": workers, "maxSubsystemCount": 50, "vcpuCount": 8});
    put(site, "StorageCluster", CLUSTER, spec).await;
}
