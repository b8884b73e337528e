//! A Helm release in a lab, with a process in place of each of its containers.

use std::{collections::BTreeMap, net::SocketAddr, ops::Deref, sync::Arc};

use haulout_api::{
    maintenance::{NodeMaintenance, Phase},
    names::OPERATOR_LABEL,
};
use haulout_lab::{
    Identity,
    annotations::{READY_AFTER, STOP_AFTER},
    eventually,
    pods::node_of,
};
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{Namespace, Pod},
};
use kube::{Api, ResourceExt, api::PostParams};
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use super::container;
use crate::support::{
    NAMESPACE, Operator, Site,
    chart::{CHART, helm_path, overlay},
    shell::{Ended, file_with, run},
};

/// A container of the chart's Deployment.
pub struct Replica {
    pub operator: Operator,
    pub node: String,
    pub webhook: SocketAddr,
    events: Option<SocketAddr>,
    is_ready: bool,
}

pub struct Release {
    /// By the name of their pod.
    pub replicas: BTreeMap<String, Replica>,
    pub service: Service,
    /// The Service of health events.
    pub events: Service,
    /// What the latest upgrade printed.
    pub notes: String,
    values: Value,
    site: Site,
}

impl Deref for Release {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Release {
    /// Installs into a namespace that enforces the `restricted` profile. No process runs yet.
    pub async fn install(nodes: &[&str], values: Value) -> Self {
        let (site, service) = (Site::uninstalled().await, Service::start().await);
        for node in nodes {
            site.add_node(node).await;
        }
        site.add_namespace(NAMESPACE).await;
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        site.patch::<Namespace>(NAMESPACE, json!({"metadata": {"labels": labels}})).await;
        let mut all = json!({
            "log": {"format": "json"},
            "leaseDuration": "6s",
            // So that a webhook which does not answer fails the test.
            "webhook": {"url": format!("https://{}", service.address), "failurePolicy": "Fail"},
            // A pod is ready, and gone, only when its process is.
            "podAnnotations": {READY_AFTER: "never", STOP_AFTER: "never"},
        });
        overlay(&mut all, values);
        let events = Service::start().await;
        let mut release = Self {
            replicas: BTreeMap::new(),
            service,
            events,
            notes: String::new(),
            values: all,
            site,
        };
        release.upgrade(json!({})).await;
        release.age_crds().await;
        release
    }

    /// Installs, and waits until the replicas run and their webhook is called.
    pub async fn start(nodes: &[&str], values: Value) -> Self {
        let mut release = Self::install(nodes, values).await;
        release.rolled_out().await;
        release.webhook_answers().await;
        release
    }

    pub async fn helm(&self, args: &[&str]) -> Ended {
        self.try_helm(args).await.exits(0)
    }

    pub async fn try_helm(&self, args: &[&str]) -> Ended {
        let mut helm = self.command(helm_path().await);
        helm.args(args).args(["--namespace", NAMESPACE]);
        run(helm.env("HELM_CACHE_HOME", self.dir().join("helm"))).await
    }

    /// Upgrades to its values so far with these laid over them, or installs.
    pub async fn upgrade(&mut self, values: Value) {
        overlay(&mut self.values, values);
        let file = file_with(self.values.to_string());
        let path = file.path().to_str().unwrap();
        self.notes =
            self.helm(&["upgrade", "--install", "haulout", CHART, "--values", path]).await.out;
        self.run_operator_as(NAMESPACE, "haulout").await;
    }

    /// Does the kubelets' work until `is_done`: starts and stops a process for each pod.
    pub async fn run_until(&mut self, what: &str, is_done: impl AsyncFn(&Self) -> bool) {
        eventually(what, async || {
            for pod in self.pods().await {
                self.tend(&pod).await;
            }
            is_done(self).await
        })
        .await;
    }

    /// Runs until every replica is of the Deployment's latest version.
    pub async fn rolled_out(&mut self) {
        self.run_until("the rollout", async |release| {
            let deployment = release.deployment().await;
            let (status, wanted) = (&deployment["status"], &deployment["spec"]["replicas"]);
            let counts = ["replicas", "updatedReplicas", "readyReplicas"];
            status["observedGeneration"] == deployment["metadata"]["generation"]
                && counts.iter().all(|count| status[count] == *wanted)
                && release.pods().await.len() == *wanted
                && release.replicas.values().filter(|replica| replica.is_ready).count() == *wanted
        })
        .await;
    }

    /// Asks for a node, and runs until it is drained.
    pub async fn drain(&mut self, node: &str) {
        self.request(node).await;
        self.run_until("the drain", async |release| release.phase(node).await == Phase::Drained)
            .await;
    }

    pub async fn phase(&self, request: &str) -> Phase {
        self.get::<NodeMaintenance>(request).await.status.unwrap_or_default().phase
    }

    /// Waits until the API server gets an answer from the webhook, which it has to trust first.
    pub async fn webhook_answers(&self) {
        let answers = async || {
            let mut sum = 0.0;
            for replica in self.replicas.values() {
                sum += replica.operator.metric("haulout_admissions_total").await;
            }
            sum
        };
        let before = answers().await;
        eventually("the webhook to be called", async || {
            let said = self.try_request().await;
            if answers().await > before { Ok(()) } else { Err(said) }
        })
        .await;
    }

    /// Puts a request to admission, without storing it.
    pub async fn try_request(&self) -> Result<NodeMaintenance, kube::Error> {
        let spec = serde_json::from_value(json!({"nodeName": "n1"})).unwrap();
        let dry_run = PostParams { dry_run: true, field_manager: None };
        Api::all(self.client()).create(&dry_run, &NodeMaintenance::new("trial", spec)).await
    }

    /// The pod of the replica that leads, once one does.
    pub async fn leader(&self) -> String {
        eventually("a replica to lead", async || {
            for (pod, replica) in &self.replicas {
                if replica.operator.metric("haulout_leader").await > 0.0 {
                    return Some(pod.clone());
                }
            }
            None
        })
        .await
    }

    /// Ends a pod's process. Unless the pod is going, [`Self::run_until`] starts another.
    pub async fn stop(&mut self, pod: &str, signal: Signal) {
        let mut replica = self.replicas.remove(pod).unwrap();
        self.route();
        let status = replica.operator.end_with(signal).await;
        assert_eq!(status.success(), signal == Signal::TERM, "{}", replica.operator.log());
        assert!(!replica.operator.log().contains("forbidden"), "{}", replica.operator.log());
    }

    pub async fn deployment(&self) -> Value {
        let name = format!("{NAMESPACE}/haulout");
        json!(self.get::<Deployment>(&name).await)
    }

    /// The Deployment's pods that have a node.
    pub async fn pods(&self) -> Vec<Pod> {
        self.pods_named("haulout").await
    }

    pub async fn pods_named(&self, name: &str) -> Vec<Pod> {
        let (mut pods, (key, _)) = (self.list::<Pod>().await, OPERATOR_LABEL);
        pods.retain(|pod| {
            pod.labels().get(key).is_some_and(|it| it == name) && node_of(pod).is_some()
        });
        pods
    }

    async fn tend(&mut self, pod: &Pod) {
        let name = pod.name_any();
        let lift = if pod.metadata.deletion_timestamp.is_some() {
            if self.replicas.contains_key(&name) {
                self.stop(&name, Signal::TERM).await;
            }
            STOP_AFTER
        } else {
            if !self.replicas.contains_key(&name) {
                let replica = self.run_container(pod).await;
                self.replicas.insert(name.clone(), replica);
            }
            let replica = self.replicas.get_mut(&name).unwrap();
            replica.is_ready = replica.operator.get("/readyz").await.0 == 200;
            if !replica.is_ready {
                return;
            }
            self.route();
            READY_AFTER
        };
        if pod.annotations().contains_key(lift) {
            self.annotate::<Pod>(&format!("{NAMESPACE}/{name}"), lift, None).await;
        }
    }

    async fn run_container(&self, pod: &Pod) -> Replica {
        let mut command = container::command(self, pod).await;
        command.env("KUBECONFIG", self.kubeconfig_as(Identity::Operator));
        let operator = Operator::spawn(command).await;
        let webhook = operator.announced("webhook_address").await.parse().unwrap();
        let mut events = None;
        if self.values["events"]["enabled"] == true {
            events = operator.announced("events_address").await.parse().ok();
        }
        Replica { operator, node: node_of(pod).unwrap().into(), webhook, events, is_ready: false }
    }

    fn route(&self) {
        let ready = || self.replicas.values().filter(|replica| replica.is_ready);
        self.service.routes.lock().endpoints = ready().map(|replica| replica.webhook).collect();
        self.events.routes.lock().endpoints =
            ready().filter_map(|replica| replica.events).collect();
    }
}

/// Stands in for the Service: one address, whose connections go to any endpoint that takes them.
pub struct Service {
    pub address: SocketAddr,
    routes: Arc<Mutex<Routes>>,
    _acceptor: JoinSet<()>,
}

#[derive(Default)]
struct Routes {
    endpoints: Vec<SocketAddr>,
    connections: JoinSet<()>,
}

impl Service {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let (routes, mut acceptor) = (Arc::<Mutex<Routes>>::default(), JoinSet::new());
        let shared = routes.clone();
        acceptor.spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let mut routes = shared.lock();
                let endpoints = routes.endpoints.clone();
                routes.connections.spawn(async move {
                    if let Ok(mut server) = TcpStream::connect(&endpoints[..]).await {
                        let _ = copy_bidirectional(&mut client, &mut server).await;
                    }
                });
            }
        });
        Self { address, routes, _acceptor: acceptor }
    }

    /// Closes the connections that are open, and sends new ones to this endpoint alone.
    pub fn pin_to(&self, endpoint: SocketAddr) {
        *self.routes.lock() = Routes { endpoints: vec![endpoint], connections: JoinSet::new() };
    }
}
