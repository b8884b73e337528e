//! Setting up a cluster.

use std::{fs, sync::Arc, time::Duration};

use futures::future::{LocalBoxFuture, join_all};
use k8s_openapi::{
    api::policy::v1::PodDisruptionBudget,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::api::{ApiResource, Patch, PatchParams};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{
    DrainPolicy, Longhorn, NAMESPACE, Shared, instance_manager, manager,
    manifests::{Kind, node_spec},
    model::{Cluster, Host},
};
use crate::{Identity, Lab, eventually};

const CRDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data/crds/longhorn.yaml");
const WEBHOOK: &str = include_str!("webhook.yaml");

impl Lab {
    /// A Longhorn cluster with its Kubernetes nodes. A lab can have one.
    ///
    /// By default it has three nodes, Longhorn's own drain policy and no volumes. A copy takes 50 ms.
    pub fn add_longhorn(&self) -> LonghornBuilder<'_> {
        let cluster = Cluster { rebuild_time: Duration::from_millis(50), ..Cluster::default() };
        LonghornBuilder { lab: self, nodes: 3, cluster }
    }
}

/// See [`Lab::add_longhorn`]. It has settled once each instance manager is ready and has its PDB.
#[must_use = "nothing is created until this is awaited"]
pub struct LonghornBuilder<'a> {
    lab: &'a Lab,
    nodes: usize,
    cluster: Cluster,
}

impl LonghornBuilder<'_> {
    /// Names them `storage-1` and up.
    pub fn nodes(self, count: usize) -> Self {
        Self { nodes: count, ..self }
    }

    /// Sets `node-drain-policy`.
    pub fn drain_policy(mut self, policy: DrainPolicy) -> Self {
        self.cluster.policy = policy;
        self
    }

    /// Sets how long a copy takes.
    pub fn rebuild_time(mut self, time: Duration) -> Self {
        self.cluster.rebuild_time = time;
        self
    }

    async fn create(self) -> Longhorn {
        let Self { lab, nodes, mut cluster } = self;
        let names: Vec<_> = (1..=nodes).map(|number| format!("storage-{number}")).collect();
        let machines = join_all(names.iter().map(|name| lab.add_node(name).into_future()));
        tokio::join!(machines, lab.add_namespace(NAMESPACE), lab.apply(WEBHOOK), add_crds(lab));
        let policy = json!(cluster.policy.value());
        lab.apply(&Kind::Setting.object("node-drain-policy", "value", &policy).to_string()).await;
        for name in &names {
            lab.apply(&Kind::Node.object(name, "spec", &node_spec(name)).to_string()).await;
            cluster.hosts.insert(name.clone(), Host::default());
        }

        let (changes, published) = (watch::Sender::new(0), watch::Sender::new(0));
        let shared = Arc::new(Shared { cluster: Mutex::new(cluster), changes, published });
        let manager = {
            let _entered = lab.background.handle().enter();
            tokio::spawn(manager::run(Arc::clone(&shared), lab.client_as(Identity::System)))
        };
        let manager = AbortOnDropHandle::new(manager);
        for name in &names {
            let budget = format!("{NAMESPACE}/{}", instance_manager(name));
            lab.wait_for::<PodDisruptionBudget>(&budget, |_| true).await;
        }
        await_webhook(lab, names.first().expect("Longhorn has a node")).await;
        Longhorn { shared, client: lab.client(), _manager: manager }
    }
}

impl<'a> IntoFuture for LonghornBuilder<'a> {
    type Output = Longhorn;
    type IntoFuture = LocalBoxFuture<'a, Longhorn>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.create())
    }
}

async fn add_crds(lab: &Lab) {
    let crds = fs::read_to_string(CRDS).unwrap_or_else(|_| {
        eprintln!("lab: using CRDs without a schema: cannot read {CRDS}");
        Kind::CUSTOM.map(|kind| open_crd(kind).to_string()).join("\n---\n")
    });
    lab.apply(&crds).await;
    // The API server sleeps for 2 s in each create of a kind that is less than 5 s old.
    let conditions = ["NamesAccepted", "Established"].map(|kind| {
        json!({ "type": kind, "status": "True", "lastTransitionTime": jiff::Timestamp::UNIX_EPOCH })
    });
    for kind in Kind::CUSTOM {
        let status = json!({ "conditions": conditions });
        lab.patch_status::<CustomResourceDefinition>(&crd_name(kind), status).await;
    }
}

fn crd_name(kind: Kind) -> String {
    let ApiResource { group, plural, .. } = kind.resource();
    format!("{plural}.{group}")
}

fn open_crd(of: Kind) -> Value {
    let ApiResource { group, version, kind, plural, .. } = of.resource();
    let schema = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    let version = json!({
        "name": version,
        "served": true,
        "storage": true,
        "subresources": { "status": {} },
        "schema": { "openAPIV3Schema": schema },
    });
    let names = json!({ "kind": kind, "plural": plural });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": crd_name(of) },
        "spec": { "group": group, "scope": "Namespaced", "names": names, "versions": [version] },
    })
}

/// The API server takes up to a second to enforce a new policy.
async fn await_webhook(lab: &Lab, node: &str) {
    let (api, dry_run) = (Kind::Node.api(&lab.client()), PatchParams::default().dry_run());
    let patch = Patch::Merge(json!({ "spec": { "evictionRequested": true } }));
    eventually("Longhorn's webhook to refuse", async || {
        let outcome = api.patch(node, &dry_run, &patch).await;
        outcome.is_err_and(|error| error.to_string().contains("cannot allow scheduling"))
    })
    .await;
}
