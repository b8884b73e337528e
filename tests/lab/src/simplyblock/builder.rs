//! Setting up a cluster.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use futures::future::{LocalBoxFuture, join_all};
use k8s_openapi::api::core::v1::{Node, Pod, Secret};
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use super::{
    API_POD, DATABASE_POD, NAMESPACE, Shared, Simplyblock, Status, TOKEN_KEY, TOKEN_SECRET, Work,
    http::Api,
    kubernetes::react,
    model::{Agenda, Cluster, PodSlot},
};
use crate::{
    Identity, Lab,
    annotations::format_delay,
    backend::{Faults, Server},
    eventually,
    objects::split_name,
    pods::is_ready,
};

const PACE: Duration = Duration::from_millis(30);

impl Lab {
    /// A simplyblock cluster with its Kubernetes nodes. A lab can have one.
    ///
    /// By default it has four workers, one data and one parity chunk, and no volumes. Each worker has
    /// a storage node of 1000 GiB for 50 volumes. Most [`Work`] takes 30 ms.
    pub fn add_simplyblock(&self) -> SimplyblockBuilder<'_> {
        let mut agenda = Agenda::default();
        agenda.usual_duration = PACE;
        let builder = SimplyblockBuilder {
            lab: self,
            workers: Vec::new(),
            nodes_per_worker: 1,
            data_chunks: 1,
            parity: 1,
            domains: Vec::new(),
            control_plane: None,
            agenda,
        };
        builder
            .workers(4)
            .duration(Work::Dispatch, Duration::ZERO)
            .duration(Work::MigrationExpiry, Duration::from_mins(5))
    }
}

/// See [`Lab::add_simplyblock`]. It has settled once its pods are Ready.
#[must_use = "nothing is created until this is awaited"]
pub struct SimplyblockBuilder<'a> {
    lab: &'a Lab,
    workers: Vec<String>,
    nodes_per_worker: usize,
    data_chunks: usize,
    parity: usize,
    domains: Vec<u32>,
    control_plane: Option<String>,
    agenda: Agenda,
}

impl SimplyblockBuilder<'_> {
    /// Names them `worker-1` and up.
    pub fn workers(self, count: usize) -> Self {
        Self { workers: (1..=count).map(|number| format!("worker-{number}")).collect(), ..self }
    }

    /// Has these workers instead. A host knows itself by at most 63 characters, up to the first dot.
    pub fn named_workers(self, names: &[&str]) -> Self {
        Self { workers: names.iter().map(|&name| name.into()).collect(), ..self }
    }

    /// Gives each worker this many storage nodes.
    pub fn nodes_per_worker(self, count: usize) -> Self {
        Self { nodes_per_worker: count, ..self }
    }

    /// Sets the data chunks of a stripe.
    pub fn data_chunks(self, count: usize) -> Self {
        Self { data_chunks: count, ..self }
    }

    /// Sets the parity chunks of a stripe, which is also how many workers may be down.
    pub fn parity(self, count: usize) -> Self {
        Self { parity: count, ..self }
    }

    /// Puts each worker, in order, into one of these failure domains.
    pub fn domains(self, domains: &[u32]) -> Self {
        Self { domains: domains.into(), ..self }
    }

    /// Runs the bare pods [`API_POD`] and [`DATABASE_POD`] on a worker. One that is taken away comes
    /// back on the last node, by name, that is Ready and not cordoned.
    pub fn control_plane_on(self, worker: &str) -> Self {
        Self { control_plane: Some(worker.into()), ..self }
    }

    /// Sets how long all work takes that has no duration of its own.
    pub fn pace(mut self, duration: Duration) -> Self {
        self.agenda.usual_duration = duration;
        self
    }

    /// Sets how long one kind of work takes, such as [`Work::RebalancingLag`].
    pub fn duration(mut self, work: Work, duration: Duration) -> Self {
        self.agenda.durations.insert(work, duration);
        self
    }

    fn model(&mut self) -> Result<Cluster> {
        let mut cluster = Cluster {
            agenda: std::mem::take(&mut self.agenda),
            secret: format!("cluster-secret-{:016x}", getrandom::u64()?),
            data_chunks: self.data_chunks,
            parity: self.parity,
            ..Cluster::default()
        };
        (cluster.id, cluster.pool) = (cluster.dice.uuid(), cluster.dice.uuid());
        for (index, worker) in self.workers.iter().enumerate() {
            for _ in 0..self.nodes_per_worker {
                cluster.add_node(worker, self.domains.get(index).copied(), Status::Online);
            }
        }
        if let Some(worker) = &self.control_plane {
            let pods = [
                (API_POD, ("app", "simplyblock-webappapi")),
                (DATABASE_POD, ("foundationdb.org/fdb-cluster-name", "simplyblock-fdb-cluster")),
            ];
            let slot = |(name, label)| PodSlot::new(split_name(name).1.into(), label, worker);
            cluster.control_plane = pods.map(slot).into();
        }
        Ok(cluster)
    }

    fn start(&mut self) -> Result<Simplyblock> {
        let _entered = self.lab.background.handle().enter();
        let lag = self.agenda.durations.get(&Work::RebalancingLag);
        let lag = *lag.unwrap_or(&self.agenda.usual_duration) + Duration::from_millis(100);
        let shared = Arc::new(Shared::new(self.model()?));
        let token = format!("admin-token-{:016x}", getrandom::u64()?);
        let api = Arc::new(Api { shared: Arc::clone(&shared), token, faults: Faults::default() });
        let reactor = react(Arc::clone(&shared), self.lab.client_as(Identity::System));
        Ok(Simplyblock {
            server: Server::start(api.clone(), None)?,
            shared,
            api,
            trusted_lag: format_delay(lag),
            _reactor: AbortOnDropHandle::new(tokio::spawn(reactor)),
        })
    }

    async fn create(mut self) -> Simplyblock {
        let lab = self.lab;
        lab.add_namespace(NAMESPACE).await;
        let simplyblock = self.start().expect("the simulator starts");
        let secret = json!({
            "metadata": { "annotations": { "haulout.dev/url": simplyblock.url() } },
            "stringData": { TOKEN_KEY: simplyblock.token() },
        });
        lab.create::<Secret>(&format!("{NAMESPACE}/{TOKEN_SECRET}"), secret).await;
        join_all(self.workers.iter().map(|worker| simplyblock.add_machine(lab, worker))).await;
        simplyblock.wait_for_pods(lab).await;
        simplyblock
    }
}

impl<'a> IntoFuture for SimplyblockBuilder<'a> {
    type Output = Simplyblock;
    type IntoFuture = LocalBoxFuture<'a, Simplyblock>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.create())
    }
}

impl Simplyblock {
    /// Adds a worker whose one storage node is `in_creation`, and returns that node's id.
    ///
    /// [`set_status`](Self::set_status) brings it online.
    pub async fn add_worker(&self, lab: &Lab, worker: &str) -> String {
        let id = self.shared.change(|it| it.add_node(worker, None, Status::InCreation).id.clone());
        self.add_machine(lab, worker).await;
        self.wait_for_pod(lab, &self.storage_pod(&id)).await;
        id
    }

    async fn add_machine(&self, lab: &Lab, worker: &str) {
        let (host, ip) =
            self.change_node(&self.id_on(worker), |node| (node.host().to_owned(), node.ip.clone()));
        lab.add_node(worker).label("kubernetes.io/hostname", &host).await;
        let addresses = json!([{ "type": "InternalIP", "address": ip }]);
        lab.patch_status::<Node>(worker, json!({ "addresses": addresses })).await;
    }

    async fn wait_for_pods(&self, lab: &Lab) {
        let names: Vec<_> = self.shared.with(|it| it.pods().map(|pod| pod.name.clone()).collect());
        for name in names {
            self.wait_for_pod(lab, &format!("{NAMESPACE}/{name}")).await;
        }
    }

    /// The simulator must have seen a pod to notice its loss.
    async fn wait_for_pod(&self, lab: &Lab, name: &str) {
        lab.wait_for::<Pod>(name, is_ready).await;
        let is_seen = |pod: &PodSlot| pod.is_seen && pod.name == split_name(name).1;
        eventually("a pod to be seen", async || self.shared.with(|it| it.pods().any(is_seen)))
            .await;
    }
}
