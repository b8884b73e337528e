//! A simulated simplyblock cluster, written from the vendor's public source.
//!
//! ```no_run
//! use haulout_lab::{
//!     Lab,
//!     simplyblock::{Fault, Route, Status, Work},
//! };
//!
//! # async fn example() {
//! let lab = Lab::start().await;
//! let sb = lab.add_simplyblock().workers(4).parity(1).await;
//! let id = sb.id_on("worker-1");
//! sb.add_volume("db").on(&id).claimed(&lab).await;
//!
//! sb.fail(Route::Shutdown, Fault::Status(409), 2);
//! sb.hold(Work::Shutdown);
//! // Run the operator with `sb.config()`, and cordon worker-1.
//! sb.wait_for_work(Work::Shutdown).await;
//! sb.release(Work::Shutdown);
//!
//! sb.wait_for_status(&id, Status::Offline).await;
//! assert_eq!(sb.shutdowns(&id).effective, 1);
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | shape the cluster | [`SimplyblockBuilder`], [`Simplyblock::add_worker`] |
//! | reach it | [`Simplyblock::config`], [`Simplyblock::chart_values`], [`Simplyblock::url`] |
//! | add volumes, at any time | [`Simplyblock::add_volume`], [`Simplyblock::add_snapshot`] |
//! | stall work, with no sleeps | [`Simplyblock::hold`], [`Simplyblock::wait_for_work`] |
//! | fail a request | [`Simplyblock::fail`], [`Simplyblock::fail_always`], [`Simplyblock::ignore_next_shutdown`] |
//! | kill a client around a request | [`Simplyblock::trap_before`], [`Simplyblock::trap_after`] |
//! | break something | [`Simplyblock::set_status`] and the other `set_…` methods |
//! | see what happened | [`Simplyblock::journal`], [`Simplyblock::shutdowns`], [`Simplyblock::verdict`] |
//!
//! # What fails a test
//!
//! Dropping a [`Simplyblock`] panics if it recorded [`Harm`] that the test did not
//! [take](Simplyblock::take_harm). A fault that the test injects is none. A node that is stopped a
//! second time is, so call [`Simplyblock::allow_replay`] before work that begins again.
//!
//! Every request and reply is held against `../shared/data/simplyblock-openapi.json`, if it is there.
//!
//! # On the workers
//!
//! Each storage node has a bare pod, which outlasts a shutdown. A restart replaces it with a namesake
//! that has none of the labels that others added, and fails unless the worker is Ready. A node whose
//! pod is taken from it goes `offline`. Nothing restarts by itself.
//!
//! # Limits
//!
//! It has never been compared with a real cluster, and most refusals' wording is its own. A cluster
//! is HA, has one pool, and tolerates as many faults as it has parity chunks. A volume takes its full
//! size on its node, and its snapshots move with it. There is no TLS, journal or `promote`.

mod builder;
mod controls;
mod http;
mod kubernetes;
mod model;
mod verdict;
mod volumes;

use std::sync::Arc;

use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

pub use self::{
    builder::SimplyblockBuilder,
    http::Route,
    model::{ClusterStatus, Effect, Harm, Status, Work},
    verdict::{Count, Verdict},
    volumes::SimplyblockVolume,
};
use self::{
    http::Api,
    model::{Cluster, Node},
};
use crate::backend::{self, Server};
pub use crate::backend::{Call, Fault, Injected};

/// The namespace of everything that is simplyblock's.
pub const NAMESPACE: &str = "simplyblock";
/// The cluster's name, and that of the `StorageCluster` that [`Simplyblock::backend`] names.
pub const CLUSTER: &str = "simplyblock-cluster";
/// The API server's pod, if there is [one](SimplyblockBuilder::control_plane_on).
pub const API_POD: &str = "simplyblock/simplyblock-webappapi";
/// The pod of its database.
pub const DATABASE_POD: &str = "simplyblock/simplyblock-fdb-cluster-storage-1";

const TOKEN_SECRET: &str = "haulout-token";
const TOKEN_KEY: &str = "token";

type Shared = backend::Shared<Cluster>;

/// A running simulator. Storage nodes are given by id, and the rest by name. An unknown one panics.
#[must_use = "dropping it stops the simulator"]
pub struct Simplyblock {
    shared: Arc<Shared>,
    api: Arc<Api>,
    server: Server,
    /// The driver's setting `rebalancingLag`.
    trusted_lag: String,
    _reactor: AbortOnDropHandle<()>,
}

impl Simplyblock {
    /// The API server.
    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// The token in the Secret that [`backend`](Self::backend) names.
    pub fn token(&self) -> &str {
        &self.api.token
    }

    /// The cluster's own secret, which its replies give away.
    pub fn secret(&self) -> String {
        self.shared.with(|cluster| cluster.secret.clone())
    }

    /// The cluster's id.
    pub fn cluster_id(&self) -> String {
        self.shared.with(|cluster| cluster.id.clone())
    }

    /// An entry for the `backends` of Haulout's configuration, named `sb`.
    ///
    /// The driver repeats a request after 500 ms, and allows the flag 100 ms more than it lags.
    pub fn backend(&self) -> Value {
        let token = json!({ "namespace": NAMESPACE, "name": TOKEN_SECRET, "key": TOKEN_KEY });
        let api = json!({ "name": "api", "url": self.url(), "bearerSecret": token, "redact": ["secret"] });
        json!({
            "name": "sb",
            "source": "builtin:simplyblock",
            "storageCluster": { "namespace": NAMESPACE, "name": CLUSTER },
            "settings": {
                "clusterId": self.cluster_id(),
                "rebalancingLag": self.trusted_lag,
                "requestWait": "500ms",
                "pathCheckImage": "simplyblock-rebalancer:lab",
            },
            "grants": { "http": [api] },
        })
    }

    /// A whole configuration, with that entry alone. More sections can be appended.
    pub fn config(&self) -> String {
        format!("backends:\n  - {}\n", self.backend())
    }

    /// The chart's values that give the driver its rights and its token. They enable no controller.
    pub fn chart_values(&self) -> Value {
        json!({
            "drivers": { "simplyblock": { "enabled": true } },
            "grantCeiling": { "secrets": [format!("{NAMESPACE}/{TOKEN_SECRET}")] },
        })
    }

    fn change_node<T>(&self, id: &str, act: impl FnOnce(&mut Node) -> T) -> T {
        self.shared.change(|cluster| {
            let index = cluster.node_named(id);
            act(&mut cluster.nodes[index])
        })
    }
}

/// Lookups by the names that a test uses.
impl Cluster {
    fn node_named(&self, id: &str) -> usize {
        self.find_node(id).unwrap_or_else(|_| panic!("simplyblock has no storage node {id}"))
    }

    fn volume_named(&self, name: &str) -> &model::Volume {
        let found = self.volumes.iter().find(|volume| volume.name == name);
        found.unwrap_or_else(|| panic!("simplyblock has no volume {name}"))
    }
}
