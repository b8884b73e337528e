//! etcd and the API server.

use std::{
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
};

use anyhow::Result;
use kube::Client;

use super::{
    access::{Access, Identity},
    binaries::Binaries,
    supervisor::Supervisor,
};

// etcd listens on Unix sockets in the lab's folder, which it wants named like `host:port`.
const ETCD: &[&str] = &[
    "--data-dir=etcd",
    "--listen-client-urls=unix://etcd:1",
    "--advertise-client-urls=unix://etcd:1",
    "--listen-peer-urls=unix://etcd:2",
    "--initial-advertise-peer-urls=unix://etcd:2",
    "--initial-cluster=default=unix://etcd:2",
    "--unsafe-no-fsync",
    "--max-txn-ops=100000",
    // Even a lone member waits out an election timeout before it serves.
    "--heartbeat-interval=60",
    "--election-timeout=300",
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

const PORT_ATTEMPTS: usize = 5;

/// Dropping it ends both and removes their files.
pub(super) struct Server {
    pub access: Access,
    pub binaries: &'static Binaries,
    port: u16,
    supervisor: Supervisor,
}

impl Server {
    pub async fn start() -> Result<Self> {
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
        let server = Self { access, binaries, port, supervisor };

        server.supervisor.spawn(binaries, "etcd", ETCD)?;
        // An API server that finds no etcd backs off for a second.
        server.supervisor.wait_for("etcd", || async { server.etcd_socket().exists() }).await?;
        server.serve().await?;
        Ok(server)
    }

    /// Kills the API server, and starts another on the same port and the same etcd.
    pub async fn restart(&self) -> Result<()> {
        self.supervisor.kill("kube-apiserver")?;
        self.serve().await
    }

    pub fn etcd_socket(&self) -> PathBuf {
        self.supervisor.dir().join("etcd:1")
    }

    async fn serve(&self) -> Result<()> {
        let port = format!("--secure-port={}", self.port);
        self.supervisor.spawn(self.binaries, "kube-apiserver", &[API_SERVER, &[&port]].concat())?;
        let client = self.access.client(Identity::System)?;
        for path in ["/readyz", "/api/v1/namespaces/default"] {
            self.supervisor.wait_for("kube-apiserver", || serves(&client, path)).await?;
        }
        Ok(())
    }
}

async fn serves(client: &Client, path: &str) -> bool {
    let Ok(request) = http::Request::get(path).body(Vec::new().into()) else { return false };
    client.send(request).await.is_ok_and(|reply| reply.status().is_success())
}
