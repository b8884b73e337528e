//! The lab itself: starting it and reaching it.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::Result;
use k8s_openapi::{
    api::core::v1::ServiceAccount,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{Api, Client, api::PostParams};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::{
    Identity,
    background::Background,
    control_plane::{ControlPlane, Loan},
    simulation,
};

/// How much of the control plane to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Components {
    /// etcd, the API server, the controller manager and the scheduler.
    All,
    /// etcd and the API server. Nodes, volumes and pods placed on a node work; workloads and
    /// disruption budgets do not.
    ApiOnly,
    /// Those two, with no simulation either. Nothing changes by itself, however large it is.
    Inert,
}

/// A running cluster. Dropping it ends its processes and removes its files.
pub struct Lab {
    client: Client,
    // Declared first so that it stops first.
    pub(crate) background: Background,
    pub(crate) control_plane: ControlPlane,
}

impl Lab {
    /// Starts a whole control plane with no nodes.
    pub async fn start() -> Self {
        Self::try_start(Components::All).await.expect("the lab starts")
    }

    /// Starts a little sooner and in less memory, with [`Components::ApiOnly`].
    pub async fn start_api_only() -> Self {
        Self::try_start(Components::ApiOnly).await.expect("the lab starts")
    }

    /// Like [`start`](Self::start), but on an API server that an earlier lab of this process may
    /// have used. Nothing of that lab is left but the CRDs that it [kept](Self::keep_crd).
    pub async fn start_recycled() -> Self {
        let loan = Loan::recycled().await.expect("the API server starts");
        Self::start_on(loan, Components::All).await.expect("the lab starts")
    }

    /// Leaves a CRD to later recycled labs, unless it changes from now on.
    pub async fn keep_crd(&self, name: &str) {
        let version = self.get::<CustomResourceDefinition>(name).await.metadata.resource_version;
        self.control_plane.loan.keep_crd(name, version.unwrap_or_default());
    }

    /// Writes whole Nodes and Pods straight into etcd, a megabyte at most. Nothing validates them,
    /// and they arrive many times sooner than through the API.
    pub async fn plant(&self, objects: &[Value]) {
        let entry = |object: &Value| {
            let text = |key| object["metadata"][key].as_str().unwrap_or_default();
            let key = match object["kind"].as_str() {
                Some("Node") => format!("/registry/minions/{}", text("name")),
                Some("Pod") => format!("/registry/pods/{}/{}", text("namespace"), text("name")),
                kind => panic!("cannot plant a {kind:?}"),
            };
            (key, object.to_string())
        };
        let entries: Vec<_> = objects.iter().map(entry).collect();
        self.control_plane.plant(&entries).await.expect("etcd takes the objects");
    }

    /// Kills the API server, and waits for another in its place. etcd and the rest go on.
    pub async fn restart_api_server(&self) {
        self.control_plane.restart_api_server().await.expect("the API server starts again");
    }

    /// Starts a lab, or says which component failed and how its log ends.
    pub async fn try_start(components: Components) -> Result<Self> {
        Self::start_on(Loan::exclusive().await?, components).await
    }

    async fn start_on(loan: Loan, components: Components) -> Result<Self> {
        let control_plane = ControlPlane::on(loan)?;
        if components == Components::All {
            control_plane.start_controllers().await?;
        }
        let background = Background::new()?;
        let runtime = background.handle().clone();
        let _entered = runtime.enter();
        if components != Components::Inert {
            tokio::spawn(simulation::run(control_plane.access().client(Identity::System)?));
        }
        let client = control_plane.access().client(Identity::Admin)?;
        Ok(Self { client, background, control_plane })
    }

    /// A client for [`Identity::Admin`]. It never retries, so a refused eviction is an error at once.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Like [`client`](Self::client), for another identity.
    pub fn client_as(&self, who: Identity) -> Client {
        self.control_plane.access().client(who).expect("the lab's own credentials are valid")
    }

    /// The kubeconfig of [`Identity::Admin`].
    pub fn kubeconfig(&self) -> PathBuf {
        self.kubeconfig_as(Identity::Admin)
    }

    /// The kubeconfig of another identity.
    pub fn kubeconfig_as(&self, who: Identity) -> PathBuf {
        self.control_plane.access().kubeconfig(who)
    }

    /// Gives [`Identity::Operator`] a token of a service account, as a kubelet gives one to a pod.
    /// Its kubeconfig has that from now on, and so have new clients and proxies.
    pub async fn run_operator_as(&self, namespace: &str, account: &str) {
        let accounts = Api::<ServiceAccount>::namespaced(self.client(), namespace);
        let request = json!({ "spec": { "audiences": [], "expirationSeconds": 24 * 3600 } });
        let request = serde_json::from_value(request).expect("a valid request");
        let reply = accounts.create_token_request(account, &PostParams::default(), &request).await;
        let reply = json!(reply.expect("the service account exists"));
        let token = reply["status"]["token"].as_str().expect("the reply has a token");
        self.control_plane
            .access()
            .set_operator_token(Some(token.into()))
            .expect("the lab's folder exists");
    }

    /// A folder that is removed with the lab. The controllers' logs are there, and those of etcd
    /// and the API server are beside the [kubeconfig](Self::kubeconfig).
    pub fn dir(&self) -> &Path {
        self.control_plane.dir()
    }

    /// A command whose process cannot outlive the lab, with `KUBECONFIG` set to the admin's.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env("KUBECONFIG", self.kubeconfig())
            .env("KUBECACHEDIR", self.dir().join("kubectl-cache"))
            .process_group(self.control_plane.process_group())
            .stdin(Stdio::null())
            .kill_on_drop(true);
        command
    }

    /// The kubectl that came with the control plane.
    pub fn kubectl_path(&self) -> &Path {
        &self.control_plane.kubectl
    }

    /// Runs kubectl as the admin and returns its standard output. Panics if it fails.
    pub async fn kubectl(&self, args: &[&str]) -> String {
        let output = self.command(self.kubectl_path()).args(args).output().await;
        let output = output.expect("kubectl runs");
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "kubectl {}: {complaint}", args.join(" "));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }
}
