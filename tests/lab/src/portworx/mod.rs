//! A simulated Portworx cluster, written from the vendor's public documents and source.
//!
//! ```no_run
//! use haulout_lab::{
//!     Lab,
//!     portworx::{Call, Effect, Fault, Work},
//! };
//!
//! # async fn example() {
//! let lab = Lab::start().await;
//! let px = lab.add_portworx().storage_nodes(4).storageless(1).cloud().secure().await;
//! px.add_volume("db").on(&["storage-1", "storage-2"]).claimed(&lab).await;
//! lab.add_deployment("db", 1).claim("db").preferring("storage-1").await;
//!
//! px.fail(Call::put("/v1/volumes/"), Fault::LostReply, 1);
//! px.hold(Work::ReplicaSync);
//! // Run the operator with `px.config()`, and drain storage-1.
//! px.wait_for_work(Work::ReplicaSync).await;
//! px.release(Work::ReplicaSync);
//!
//! px.wait_for(&Effect::Wiped { node: "storage-1".into() }).await;
//! px.assert_whole();
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | shape the cluster | [`PortworxBuilder`] |
//! | reach it | [`Portworx::config`], [`Portworx::backend_entry`], [`Portworx::gateway_url`], [`Token`] |
//! | add volumes, at any time | [`Portworx::add_volume`], [`Portworx::add_snapshot`], [`Portworx::add_volumes`] |
//! | stall work, with no sleeps | [`Portworx::hold`], [`Portworx::wait_for_work`] |
//! | fail a request | [`Portworx::fail`], [`Portworx::fail_always`] |
//! | kill a client around a request | [`Portworx::trap_before`], [`Portworx::trap_after`] |
//! | break something | [`Portworx::set_offline`] and the other `set_…` methods, [`Portworx::lock_cloud_drives`] |
//! | see what happened | [`Portworx::journal`], [`Portworx::requests`], [`Portworx::verdict`] |
//! | use it by hand | `haulout-lab up --portworx N`, `haulout-lab verdict` |
//!
//! # What fails a test
//!
//! Dropping a [`Portworx`] panics if it recorded a [`Loss`] or a violation that the test did not
//! take. A fault that the test injects is neither. These are violations:
//!
//! - a gateway request or reply that breaks the SDK's OpenAPI document, if
//!   `../shared/data/openstorage-openapi.json` is there;
//! - a forced removal, a rebalance submitted over REST, or deleting a snapshot
//!   [without consent](Portworx::allow_snapshot_deletion);
//! - stopping a node whose pods use a volume, removing or wiping one with a replica, wiping one
//!   that has a member, or asking to drop the replica that another is being filled from;
//! - a wiper that is not privileged, lacks a host mount or runs another program;
//! - a write to the cloud-drive ConfigMap under a live lock, or one that alters anything but a
//!   removed member's entry.
//!
//! # On the nodes
//!
//! Portworx is a unit on the host, which outlives the storage pod. Only a pod acts on labels.
//!
//! | Cause | Effect |
//! |---|---|
//! | `px/service=stop`, `start`, `restart` | Steers the unit. Removing the label does nothing. A stop that has begun finishes first. |
//! | `px/enabled=false` | The pods leave. Portworx keeps running. |
//! | `px/enabled=remove` | Uninstalls the unit, then turns into `false`. |
//! | A new storage pod | Installs the unit, and starts it unless `px/service` is `stop`. |
//! | A change to the [`StorageCluster`] | The pods roll one at a time, and each restarts Portworx. |
//! | A cordon | Delays a new storage pod by [`Work::CordonedRestart`]. Any other taint must be tolerated. |
//! | A wiper's pod | Uninstalls the unit, and with `-r` wipes the node. With `-w` or `restartPolicy: Always` it never ends, and wipes again when Portworx returns. |
//! | A start after a wipe | Makes a new member. It gets no cloud drives while an old entry is in the ConfigMap. |
//!
//! The new member is PX-StoreV2 if its pod has `-T PX-StoreV2` and either `allow_mixed_mode=1` or a
//! cluster that is wholly converted. The option may be in `spec.runtimeOptions`, or follow
//! `-rt_opts` in the annotation `portworx.io/misc-args`.
//!
//! # Limits
//!
//! It has never been compared with a real cluster. Where the sources are silent, a builder's switch
//! offers both answers or the simulator makes a choice: most refusals' wording is its own. There is
//! no gRPC, aggregated or shared volume, trash can or per-node PDB. A rebalance moves nothing, and a
//! `VolumePlacementStrategy` places nothing. A wiper's pod is Ready at once: only its end counts.

mod builder;
mod controls;
mod http;
mod kubernetes;
mod model;
mod verdict;
mod volumes;

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

pub use self::{
    builder::PortworxBuilder,
    http::Token,
    kubernetes::{CLOUD_DRIVES, Lock, StorageCluster},
    model::{Effect, Format, Loss, Work},
    verdict::Verdict,
    volumes::PortworxVolume,
};
use self::{
    http::Api,
    kubernetes::DriveSets,
    model::{Cluster, MemberRef},
};
pub use crate::backend::{Call, Fault, Injected};
use crate::{
    Lab,
    backend::{self, Server},
};

/// The namespace of everything that is Portworx's.
pub const NAMESPACE: &str = "portworx";
/// The [`StorageCluster`], as the lab names objects.
pub const STORAGE_CLUSTER: &str = "portworx/px-cluster";

const CLUSTER: &str = "px-cluster";
const VERSION: &str = "3.7.0.0-5d1a4c2";
const TOKEN_SECRET: &str = "px-admin-token";
const TOKEN_KEY: &str = "auth-token";

/// A running simulator. Nodes and volumes are given by name, and an unknown name panics.
#[must_use = "dropping it stops the simulator"]
pub struct Portworx {
    shared: Arc<Shared>,
    api: Arc<Api>,
    gateway: Server,
    legacy: Server,
    authority: Option<String>,
    drive_sets: Option<Arc<DriveSets>>,
    _reactor: AbortOnDropHandle<()>,
}

impl Portworx {
    /// The SDK's REST gateway.
    pub fn gateway_url(&self) -> &str {
        &self.gateway.url
    }

    /// The older REST API.
    pub fn legacy_url(&self) -> &str {
        &self.legacy.url
    }

    /// With TLS, the PEM certificate of the authority behind both servers.
    pub fn ca_pem(&self) -> Option<&str> {
        self.authority.as_deref()
    }

    /// A token's text. The cluster must be secure.
    pub fn token(&self, token: Token) -> String {
        self.api.tokens.as_ref().expect("only a secure cluster has tokens").text(token)
    }

    /// Puts another token into the Secret that [`backend`](Self::backend) names.
    pub async fn store_token(&self, lab: &Lab, token: Token) {
        let patch = json!({ "stringData": { TOKEN_KEY: self.token(token) } });
        lab.patch::<Secret>(&format!("{NAMESPACE}/{TOKEN_SECRET}"), patch).await;
    }

    /// An entry for the `backends` of Haulout's configuration, named `px`.
    pub fn backend(&self) -> Value {
        let endpoints =
            [("gateway", &self.gateway), ("legacy", &self.legacy)].map(|(name, server)| {
                let mut endpoint = json!({ "name": name, "url": server.url });
                if self.api.tokens.is_some() {
                    endpoint["bearerSecret"] =
                        json!({ "namespace": NAMESPACE, "name": TOKEN_SECRET, "key": TOKEN_KEY });
                }
                if let Some(authority) = &self.authority {
                    endpoint["caBundle"] = json!(authority);
                }
                endpoint
            });
        json!({
            "name": "px",
            "source": "builtin:portworx",
            "storageCluster": { "namespace": NAMESPACE, "name": CLUSTER },
            "settings": { "formatLabel": "store" },
            "grants": { "http": endpoints },
        })
    }

    /// [That entry](Self::backend) as one line of YAML.
    pub fn backend_entry(&self) -> String {
        self.backend().to_string()
    }

    /// A whole configuration, with that entry alone. More sections can be appended.
    pub fn config(&self) -> String {
        format!("backends:\n  - {}\n", self.backend_entry())
    }
}

type Shared = backend::Shared<Cluster>;

/// Lookups by the names that a test uses.
impl Cluster {
    fn machine_named(&self, node: &str) -> usize {
        self.find_machine(node).unwrap_or_else(|| panic!("Portworx has no node {node}"))
    }

    /// The latest one, even if it was removed.
    fn member_on(&self, node: &str) -> MemberRef {
        self.machines[self.machine_named(node)].member
    }

    fn volume_named(&self, name: &str) -> &model::Volume {
        let found = self.volumes.values().find(|volume| volume.spec.name == name);
        found.unwrap_or_else(|| panic!("Portworx has no volume {name}"))
    }
}
