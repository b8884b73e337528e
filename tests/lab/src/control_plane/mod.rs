//! Starts etcd, the API server, the controller manager and the scheduler.

pub(crate) mod access;
mod binaries;
mod etcd;
mod recycling;
mod server;
mod supervisor;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use k8s_openapi::api::{core::v1::Pod, policy::v1::PodDisruptionBudget};
use kube::{
    Api,
    api::{DeleteParams, PostParams},
};
use serde_json::{from_value, json};

pub(crate) use self::recycling::Loan;
use self::{
    access::{Access, Identity},
    supervisor::Supervisor,
};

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

/// The running components. Dropping it ends those that are its own, and removes their files.
pub(crate) struct ControlPlane {
    pub(crate) kubectl: PathBuf,
    // Declared first, so that the server is given back only when nothing writes to it.
    supervisor: Supervisor,
    pub(crate) loan: Loan,
}

impl ControlPlane {
    pub(crate) fn on(loan: Loan) -> Result<Self> {
        let kubectl = loan.server().binaries.path("kubectl")?;
        Ok(Self { kubectl, supervisor: Supervisor::new()?, loan })
    }

    /// Starts the controller manager and the scheduler, and waits until each has done some work.
    pub(crate) async fn start_controllers(&self) -> Result<()> {
        let client = self.access().client(Identity::System)?;
        let pods = Api::<Pod>::namespaced(client.clone(), "kube-system");
        let budgets = Api::<PodDisruptionBudget>::namespaced(client, "kube-system");
        let probe = |spec| json!({ "metadata": { "name": "probe" }, "spec": spec });
        let pod = probe(json!({ "containers": [{ "name": "probe", "image": "probe" }] }));
        pods.create(&PostParams::default(), &from_value(pod)?).await?;
        budgets.create(&PostParams::default(), &from_value(probe(json!({})))?).await?;

        let binaries = self.loan.server().binaries;
        let kubeconfig = self.access().kubeconfig(Identity::System);
        fs::copy(kubeconfig, self.dir().join("system.kubeconfig"))?;
        fs::write(self.dir().join("scheduler.yaml"), include_str!("scheduler.yaml"))?;
        self.supervisor.spawn(binaries, "kube-controller-manager", CONTROLLER_MANAGER)?;
        self.supervisor.spawn(binaries, "kube-scheduler", SCHEDULER)?;
        self.supervisor
            .wait_for("kube-scheduler", || async {
                pods.get("probe").await.ok().and_then(|pod| pod.status?.conditions).is_some()
            })
            .await?;
        self.supervisor
            .wait_for("kube-controller-manager", || async {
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

    pub(crate) async fn restart_api_server(&self) -> Result<()> {
        self.loan.server().restart().await
    }

    pub(crate) async fn plant(&self, entries: &[(String, String)]) -> Result<()> {
        etcd::put(&self.loan.server().etcd_socket(), entries).await
    }

    pub(crate) fn access(&self) -> &Access {
        &self.loan.server().access
    }

    pub(crate) fn dir(&self) -> &Path {
        self.supervisor.dir()
    }

    pub(crate) fn process_group(&self) -> i32 {
        self.supervisor.group()
    }
}
