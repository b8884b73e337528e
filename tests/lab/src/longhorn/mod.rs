//! A simulated Longhorn manager, written from the vendor's public source.
//!
//! ```no_run
//! # async fn example() {
//! let lab = haulout_lab::Lab::start().await;
//! let lh = lab.add_longhorn().nodes(4).await;
//! lh.add_volume("db").on(&["storage-1", "storage-2"]).claimed(&lab).await;
//! lab.add_deployment("db", 1).claim("db").preferring("storage-1").await;
//!
//! lh.hold_rebuilds();
//! // Run the operator with `lh.config()`, and evacuate storage-1.
//! lh.wait_for_rebuild().await;
//! lh.release_rebuilds();
//! lh.wait_until_whole().await;
//! # }
//! ```
//!
//! It runs under Longhorn's own CRDs if `../shared/data/crds/longhorn.yaml` is there, and otherwise
//! under ones without a schema. Dropping a [`Longhorn`] panics if a volume was ever without a
//! healthy replica in a running instance manager, unless the test [took](Longhorn::take_harm) that.
//!
//! | Cause | Effect |
//! |---|---|
//! | A pod uses a volume's claim | The volume is attached on that node. Only an attached volume is rebuilt. |
//! | A cordon | The node is not `Schedulable`, and gets no new instance manager. The one that it has loses its PDB once no volume is attached there and `node-drain-policy` allows. |
//! | An instance manager goes | Its replicas of attached volumes fail. They are rebuilt in place on its return, or elsewhere after 10 minutes. |
//! | `evictionRequested` | Each replica is copied and then dropped, and a detached volume is attached for that. With no place, the volume is not `Scheduled`. |
//! | That is withdrawn | A copy of an attached volume goes on, and the volume keeps a replica too many. |
//! | It is set with `allowScheduling` | A `ValidatingAdmissionPolicy` refuses, in place of the webhook. |
//!
//! It has never been compared with a real cluster. A node has one disk, which never fills up. There
//! are no engine objects, backing images, zones, tags or shared volumes. Of what others write to
//! Longhorn's objects, it heeds only a node's `allowScheduling` and `evictionRequested`.

mod builder;
mod manager;
mod manifests;
mod model;
#[cfg(test)]
mod tests;
mod volumes;

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client,
    api::{DynamicObject, Patch, PatchParams},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

pub use self::{builder::LonghornBuilder, model::DrainPolicy, volumes::LonghornVolume};
use self::{manifests::Kind, model::Cluster};
use crate::{eventually, pods::is_ready};

/// The namespace of everything that is Longhorn's.
pub const NAMESPACE: &str = "longhorn-system";

/// The name of a node's instance-manager pod, and of its PDB.
pub fn instance_manager(node: &str) -> String {
    format!("instance-manager-{node}")
}

/// A running simulator. Nodes and volumes are given by name, and an unknown name panics.
#[must_use = "dropping it stops the simulator"]
pub struct Longhorn {
    shared: Arc<Shared>,
    client: Client,
    _manager: AbortOnDropHandle<()>,
}

impl Longhorn {
    /// An entry for the `backends` of Haulout's configuration, named `lh`.
    pub fn backend(&self) -> Value {
        json!({ "name": "lh", "source": "builtin:longhorn" })
    }

    /// A whole configuration, with that entry alone. More sections can be appended.
    pub fn config(&self) -> String {
        format!("backends:\n  - {}\n", self.backend())
    }

    /// The chart's values that give the operator the driver's rights.
    pub fn chart_values(&self) -> Value {
        json!({ "drivers": { "longhorn": { "enabled": true } } })
    }

    /// Lets no copy finish, whether it is for a repair or for an eviction.
    pub fn hold_rebuilds(&self) {
        self.shared.change(|cluster| cluster.holds_rebuilds = true);
    }

    /// Lets copies finish again.
    pub fn release_rebuilds(&self) {
        self.shared.change(|cluster| cluster.holds_rebuilds = false);
    }

    /// Waits until the API shows a copy under way. [Hold](Self::hold_rebuilds) them first.
    pub async fn wait_for_rebuild(&self) {
        eventually("a rebuild to begin", async || self.shared.cluster.lock().is_rebuilding()).await;
        self.shared.publish().await;
    }

    /// The `spec.allowScheduling` of Longhorn's node, read from the API server.
    pub async fn allows_scheduling(&self, node: &str) -> bool {
        self.node(node).await.data["spec"]["allowScheduling"] == true
    }

    /// Its `spec.evictionRequested`, likewise.
    pub async fn eviction_requested(&self, node: &str) -> bool {
        self.node(node).await.data["spec"]["evictionRequested"] == true
    }

    /// Merges fields into the spec of Longhorn's node, as an administrator would.
    pub async fn edit_node(&self, node: &str, spec: Value) {
        let patch = Patch::Merge(json!({ "spec": spec }));
        let edited =
            Kind::Node.api(&self.client).patch(node, &PatchParams::default(), &patch).await;
        edited.expect("Longhorn accepts the edit");
    }

    /// Whether a node has a ready instance manager, read from the API server.
    pub async fn instance_manager_on(&self, node: &str) -> bool {
        let pods = Api::<Pod>::namespaced(self.client.clone(), NAMESPACE);
        let pod = pods.get_opt(&instance_manager(node)).await.expect("pods can be read");
        pod.is_some_and(|pod| is_ready(&pod) && pod.metadata.deletion_timestamp.is_none())
    }

    /// Checks that every volume has exactly the replicas that it asks for, all healthy.
    #[track_caller]
    pub fn assert_whole(&self) {
        let flawed = self.shared.cluster.lock().flawed();
        assert!(flawed.is_empty(), "not whole: {flawed:#?}");
    }

    /// Waits until that is so.
    pub async fn wait_until_whole(&self) {
        let flawed = async || self.shared.cluster.lock().flawed();
        crate::until("every volume to be whole", flawed, Vec::is_empty).await;
        self.shared.publish().await;
    }

    /// The volumes that have been without a healthy replica, which then no longer fail the test.
    pub fn take_harm(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.cluster.lock().harm)
    }

    async fn node(&self, name: &str) -> DynamicObject {
        let node = Kind::Node.api(&self.client).get(name).await;
        node.unwrap_or_else(|error| panic!("Longhorn has no node {name}: {error}"))
    }
}

impl Drop for Longhorn {
    fn drop(&mut self) {
        let harm = self.take_harm();
        assert!(harm.is_empty() || std::thread::panicking(), "no healthy replica left of {harm:?}");
    }
}

/// The model, as the manager and the test share it.
struct Shared {
    cluster: Mutex<Cluster>,
    /// Counts what should wake the manager.
    changes: watch::Sender<u64>,
    /// How many of those the API server shows.
    published: watch::Sender<u64>,
}

impl Shared {
    fn change(&self, act: impl FnOnce(&mut Cluster)) {
        act(&mut self.cluster.lock());
        self.wake();
    }

    fn wake(&self) {
        self.changes.send_modify(|count| *count += 1);
    }

    /// Waits until the API server shows the model as it is now, or later.
    async fn publish(&self) {
        self.wake();
        let wanted = *self.changes.borrow();
        eventually("Longhorn to write its objects", async || *self.published.borrow() >= wanted)
            .await;
    }
}
