//! Setting up a cluster.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use futures::future::{LocalBoxFuture, join_all};
use jiff::Timestamp;
use k8s_openapi::api::{
    core::v1::{ConfigMap, Pod, Secret, ServiceAccount},
    policy::v1::PodDisruptionBudget,
};
use kube::api::ListParams;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::{
    CLOUD_DRIVES, Format, NAMESPACE, Portworx, STORAGE_CLUSTER, Shared, StorageCluster, TOKEN_KEY,
    TOKEN_SECRET, Token, Work,
    http::{Api, Dialect, Port, Tokens},
    kubernetes::{CRDS, DriveSets, Reactor, budget},
    model::{Agenda, Cluster, GIB},
};
use crate::{Identity, Lab, backend::Tls, pods::is_ready, until};

impl Lab {
    /// A Portworx cluster with its Kubernetes nodes. A lab can have one.
    ///
    /// By default it has three PX-StoreV1 storage nodes, each with a local pool of 500 GiB, no TLS,
    /// no security and no volumes. Each piece of [`Work`] takes 50 ms.
    pub fn add_portworx(&self) -> PortworxBuilder<'_> {
        let mut agenda = Agenda::default();
        agenda.usual_duration = Duration::from_millis(50);
        PortworxBuilder {
            lab: self,
            storage_nodes: 3,
            storageless: 0,
            pools: vec![500 * GIB],
            converted: Vec::new(),
            cloud_namespace: None,
            has_tls: false,
            is_secure: false,
            has_bare_pods: false,
            dialect: Dialect::default(),
            agenda,
            tolerations: Vec::new(),
        }
    }
}

/// See [`Lab::add_portworx`]. It has settled once its pods are Ready.
#[must_use = "nothing is created until this is awaited"]
pub struct PortworxBuilder<'a> {
    lab: &'a Lab,
    storage_nodes: usize,
    storageless: usize,
    pools: Vec<u64>,
    converted: Vec<String>,
    cloud_namespace: Option<&'static str>,
    has_tls: bool,
    is_secure: bool,
    has_bare_pods: bool,
    dialect: Dialect,
    agenda: Agenda,
    tolerations: Vec<Value>,
}

impl PortworxBuilder<'_> {
    /// Names them `storage-1` and up. All may host KVDB, and the first three do.
    pub fn storage_nodes(self, count: usize) -> Self {
        Self { storage_nodes: count, ..self }
    }

    /// Adds nodes without pools, named `storageless-1` and up.
    pub fn storageless(self, count: usize) -> Self {
        Self { storageless: count, ..self }
    }

    /// Gives each storage node pools of these sizes, in GiB.
    pub fn pools(self, sizes: &[u64]) -> Self {
        Self { pools: sizes.iter().map(|size| size * GIB).collect(), ..self }
    }

    /// Starts this node as PX-StoreV2.
    pub fn converted(mut self, node: &str) -> Self {
        self.converted.push(node.to_owned());
        self
    }

    /// Uses cloud drives, with their ConfigMap in `kube-system`.
    pub fn cloud(self) -> Self {
        Self { cloud_namespace: Some("kube-system"), ..self }
    }

    /// Uses cloud drives, with their ConfigMap in Portworx's namespace.
    pub fn cloud_in_own_namespace(self) -> Self {
        Self { cloud_namespace: Some(NAMESPACE), ..self }
    }

    /// Serves HTTPS.
    pub fn tls(self) -> Self {
        Self { has_tls: true, ..self }
    }

    /// Checks [tokens](Token), and puts the admin's in Secret `px-admin-token`. Volumes then belong
    /// to a tenant unless they are made public.
    pub fn secure(self) -> Self {
        Self { is_secure: true, ..self }
    }

    /// Leaves the storage pods and the KVDB pods without a controller.
    pub fn bare_pods(self) -> Self {
        Self { has_bare_pods: true, ..self }
    }

    /// Has the `StorageCluster` tolerate every taint with this key.
    pub fn tolerating(mut self, key: &str) -> Self {
        self.tolerations.push(json!({ "key": key, "operator": "Exists" }));
        self
    }

    /// Sets how long all work takes. With zero, it is done before the next request is answered.
    pub fn pace(mut self, duration: Duration) -> Self {
        self.agenda.usual_duration = duration;
        self
    }

    /// Sets how long one kind of work takes.
    pub fn duration(mut self, work: Work, duration: Duration) -> Self {
        self.agenda.durations.insert(work, duration);
        self
    }

    /// Gives `attached_on` as an IP address, not as a member's id.
    pub fn attached_on_ip(mut self) -> Self {
        self.dialect.attached_on_is_ip = true;
        self
    }

    /// Leaves snapshots out of the volume lists.
    pub fn hides_snapshots(mut self) -> Self {
        self.dialect.hides_snapshots = true;
        self
    }

    /// Answers 404 to the gateway's KVDB route, which leaves the legacy one.
    pub fn without_kvdb_route(mut self) -> Self {
        self.dialect.lacks_kvdb_route = true;
        self
    }

    /// Shows an HA update in `ha_level` and `replica_sets` only once it has finished.
    pub fn lists_replicas_late(mut self) -> Self {
        self.dialect.lists_replicas_late = true;
        self
    }

    /// Labels pools `store=PX-StoreV1` or `store=PX-StoreV2`. No real release is known to.
    pub fn publishes_format(mut self) -> Self {
        self.dialect.publishes_format = true;
        self
    }

    fn model(&mut self) -> Cluster {
        let mut cluster = Cluster::default();
        (cluster.now, cluster.agenda) = (Timestamp::now(), std::mem::take(&mut self.agenda));
        let storage =
            (1..=self.storage_nodes).map(|n| (format!("storage-{n}"), self.pools.clone()));
        let storageless = (1..=self.storageless).map(|n| (format!("storageless-{n}"), Vec::new()));
        for (name, drives) in storage.chain(storageless) {
            let format = if self.converted.contains(&name) { Format::V2 } else { Format::V1 };
            cluster.add_machine(name, drives, format);
        }
        cluster
    }

    async fn create_objects(&self, cluster: &Cluster) {
        let lab = self.lab;
        let nodes = cluster.machines.iter().map(|machine| {
            let is_eligible = machine.host.may_host_kvdb.to_string();
            lab.add_node(&machine.name).label("px/metadata-node", &is_eligible).into_future()
        });
        tokio::join!(join_all(nodes), lab.add_namespace(NAMESPACE), lab.apply(CRDS));

        let mut spec = json!({
            "image": "portworx/oci-monitor:3.7.0",
            "kvdb": { "internal": true },
            "security": { "enabled": self.is_secure },
            "placement": { "tolerations": self.tolerations },
        });
        if let Some(namespace) = self.cloud_namespace {
            let name = format!("{namespace}/{CLOUD_DRIVES}");
            lab.create::<ConfigMap>(&name, DriveSets::manifest(cluster)).await;
            let specs = self.pools.iter().map(|size| format!("type=gp3,size={}", size / GIB));
            spec["cloudStorage"] = json!({ "deviceSpecs": specs.collect::<Vec<_>>() });
        } else {
            spec["storage"] = json!({ "useAll": true });
        }
        lab.create::<StorageCluster>(STORAGE_CLUSTER, json!({ "spec": spec })).await;
        let status = json!({ "phase": "Running", "version": "3.7.0" });
        lab.patch_status::<StorageCluster>(STORAGE_CLUSTER, status).await;
        lab.create::<ServiceAccount>(&format!("{NAMESPACE}/portworx"), json!({})).await;
        for (role, count) in [("kvdb", cluster.kvdb.seats.len()), ("storage", self.storage_nodes)] {
            if count >= 3 {
                let name = format!("{NAMESPACE}/px-{role}");
                lab.create::<PodDisruptionBudget>(&name, budget(role, count - 1)).await;
            }
        }
    }

    fn start(&self, cluster: Cluster) -> Result<Portworx> {
        let _entered = self.lab.background.handle().enter();
        let shared = Arc::new(Shared::new(cluster));
        let tokens = self.is_secure.then(Tokens::issue).transpose()?;
        let api = Arc::new(Api::new(Arc::clone(&shared), self.dialect, tokens));
        let tls = self.has_tls.then(Tls::issue).transpose()?;
        let drive_sets = self.cloud_namespace.map(DriveSets::new).map(Arc::new);
        let reactor = Reactor {
            shared: Arc::clone(&shared),
            has_bare_pods: self.has_bare_pods,
            drive_sets: drive_sets.clone(),
        };
        let reactor = tokio::spawn(reactor.run(self.lab.client_as(Identity::System)));
        Ok(Portworx {
            gateway: api.serve(Port::Gateway, tls.as_ref())?,
            legacy: api.serve(Port::Legacy, tls.as_ref())?,
            authority: tls.map(|tls| tls.authority),
            shared,
            api,
            drive_sets,
            _reactor: AbortOnDropHandle::new(reactor),
        })
    }

    async fn create(mut self) -> Portworx {
        let cluster = self.model();
        let pod_count = cluster.machines.len() + cluster.kvdb.seats.len();
        self.create_objects(&cluster).await;
        let portworx = self.start(cluster).expect("the simulator starts");
        if self.is_secure {
            let urls = format!("{},{}", portworx.gateway_url(), portworx.legacy_url());
            let secret = json!({
                "metadata": { "annotations": { "haulout.dev/url": urls } },
                "stringData": { TOKEN_KEY: portworx.token(Token::Admin) },
            });
            self.lab.create::<Secret>(&format!("{NAMESPACE}/{TOKEN_SECRET}"), secret).await;
        }

        let pods = kube::Api::<Pod>::namespaced(self.lab.client(), NAMESPACE);
        let count_ready = async || {
            let pods = pods.list(&ListParams::default()).await.expect("pods can be listed");
            pods.iter().filter(|pod| is_ready(pod)).count()
        };
        until("Portworx's pods to be ready", count_ready, |&ready| ready == pod_count).await;
        portworx
    }
}

impl<'a> IntoFuture for PortworxBuilder<'a> {
    type Output = Portworx;
    type IntoFuture = LocalBoxFuture<'a, Portworx>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.create())
    }
}
