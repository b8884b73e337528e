//! Starts etcd, the API server, the controller manager and the scheduler.

pub(crate) mod access;
mod binaries;
mod supervisor;

use std::{
    fs,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use anyhow::{Result, bail};
use k8s_openapi::api::{core::v1::Pod, policy::v1::PodDisruptionBudget};
use kube::{
    Api, Client,
    api::{DeleteParams, PostParams},
};
use serde_json::{from_value, json};

use self::{
    access::{Access, Identity},
    binaries::Binaries,
    supervisor::Supervisor,
};
use crate::wait::{PATIENCE, POLL_INTERVAL};

// etcd listens on Unix sockets in the lab's folder, which it wants named like `host:port`.
const ETCD: &[&str] = &[
    "--data-dir=etcd",
    "--listen-client-urls=unix://etcd:1",
    "--advertise-client-urls=unix://etcd:1",
    "--listen-peer-urls=unix://etcd:2",
    "--initial-advertise-peer-urls=unix://etcd:2",
    "--initial-cluster=default=unix://etcd:2",
    "--unsafe-no-fsync",
    // Even a lone member waits out an election timeout before it serves.
    "--heartbeat-interval=20",
    "--election-timeout=100",
];

const API_SERVER: &[&str] = &[
    "--etcd-servers=unix://etcd:1",
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--tls-cert-file=serving.crt",
    "--tls-private-key-file=serving.key",
    "--token-auth-file=tokens.csv",
    "--authorization-mode=RBAC",
    "--allow-privileged",
    "--service-account-issuer=https://lab.haulout.dev",
    "--service-account-key-file=service-account.pub",
    "--service-account-signing-key-file=service-account.key",
    "--service-cluster-ip-range=10.96.0.0/24",
    // Each of these leaves work for a controller that the lab does not run.
    "--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection,TaintNodesByCondition",
    // No throttling: every 429 comes from a disruption budget.
    "--enable-priority-and-fairness=false",
    "--max-requests-inflight=0",
    "--max-mutating-requests-inflight=0",
];

// The ReplicationController controller stays off: `Workload::managed` relies on that.
const CONTROLLER_MANAGER: &[&str] = &[
    "--kubeconfig=system.kubeconfig",
    "--controllers=disruption,deployment,replicaset,statefulset,daemonset,job,garbagecollector,namespace",
    "--secure-port=0",
    "--leader-elect=false",
    "--kube-api-qps=1000",
    "--kube-api-burst=1000",
];

const SCHEDULER: &[&str] = &["--config=scheduler.yaml", "--secure-port=0"];

const PORT_ATTEMPTS: usize = 5;

/// The running components. Dropping it ends them and removes their files.
pub(crate) struct ControlPlane {
    pub(crate) access: Access,
    pub(crate) kubectl: PathBuf,
    binaries: &'static Binaries,
    supervisor: Supervisor,
}

impl ControlPlane {
    /// Starts etcd and the API server.
    pub(crate) async fn start() -> Result<Self> {
        // The API server cannot inherit a socket, so another process may take its port first.
        let lost_port =
            |error: &anyhow::Error| error.to_string().contains("address already in use");
        for _ in 1..PORT_ATTEMPTS {
            match Self::start_on_free_port().await {
                Err(error) if lost_port(&error) => {}
                outcome => return outcome,
            }
        }
        Self::start_on_free_port().await
    }

    async fn start_on_free_port() -> Result<Self> {
        let binaries = Binaries::locate().await?;
        let supervisor = Supervisor::new()?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let access = Access::issue(supervisor.dir(), port)?;
        let mut plane = Self { access, kubectl: binaries.path("kubectl")?, binaries, supervisor };

        plane.spawn("etcd", ETCD)?;
        // An API server that finds no etcd backs off for a second.
        let socket = plane.dir().join("etcd:1");
        plane.wait_for("etcd", || async { socket.exists() }).await?;

        plane
            .spawn("kube-apiserver", &[API_SERVER, &[&format!("--secure-port={port}")]].concat())?;
        let client = plane.access.client(Identity::System)?;
        for path in ["/readyz", "/api/v1/namespaces/default"] {
            plane.wait_for("kube-apiserver", || serves(&client, path)).await?;
        }
        Ok(plane)
    }

    /// Starts the controller manager and the scheduler, and waits until each has done some work.
    pub(crate) async fn start_controllers(&mut self) -> Result<()> {
        let client = self.access.client(Identity::System)?;
        let pods = Api::<Pod>::namespaced(client.clone(), "kube-system");
        let budgets = Api::<PodDisruptionBudget>::namespaced(client, "kube-system");
        let probe = |spec| json!({ "metadata": { "name": "probe" }, "spec": spec });
        let pod = probe(json!({ "containers": [{ "name": "probe", "image": "probe" }] }));
        pods.create(&PostParams::default(), &from_value(pod)?).await?;
        budgets.create(&PostParams::default(), &from_value(probe(json!({})))?).await?;

        fs::write(self.dir().join("scheduler.yaml"), include_str!("scheduler.yaml"))?;
        self.spawn("kube-controller-manager", CONTROLLER_MANAGER)?;
        self.spawn("kube-scheduler", SCHEDULER)?;
        self.wait_for("kube-scheduler", || async {
            pods.get("probe").await.ok().and_then(|pod| pod.status?.conditions).is_some()
        })
        .await?;
        self.wait_for("kube-controller-manager", || async {
            budgets
                .get("probe")
                .await
                .ok()
                .and_then(|pdb| pdb.status?.observed_generation)
                .is_some()
        })
        .await?;

        pods.delete("probe", &DeleteParams::default()).await?;
        budgets.delete("probe", &DeleteParams::default()).await?;
        Ok(())
    }

    pub(crate) fn dir(&self) -> &Path {
        self.supervisor.dir()
    }

    pub(crate) fn process_group(&self) -> i32 {
        self.supervisor.group()
    }

    fn spawn(&mut self, program: &'static str, args: &[&str]) -> Result<()> {
        let mut command = Command::new(self.binaries.path(program)?);
        // An inherited ETCD_* or proxy variable would reconfigure the component.
        command.args(args).env_clear();
        // Trades memory for the CPU time that collecting garbage takes at start.
        command.env("GOGC", "400");
        self.supervisor.spawn(program, command)
    }

    async fn wait_for<F>(&mut self, program: &str, ready: impl Fn() -> F) -> Result<()>
    where
        F: Future<Output = bool>,
    {
        let deadline = Instant::now() + *PATIENCE;
        // Whoever took the API server's port may never answer.
        while tokio::time::timeout(*PATIENCE / 10, ready()).await != Ok(true) {
            self.supervisor.check()?;
            if Instant::now() > deadline {
                let log = self.supervisor.log_tail(program);
                bail!("{program} is not ready after {:?}. Its log ends:\n{log}", *PATIENCE);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }
}

async fn serves(client: &Client, path: &str) -> bool {
    let Ok(request) = http::Request::get(path).body(Vec::new().into()) else { return false };
    client.send(request).await.is_ok_and(|reply| reply.status().is_success())
}
