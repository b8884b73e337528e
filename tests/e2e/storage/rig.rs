//! A site with a simulated Portworx cluster, and an operator that serves NodeDrains.

use std::ops::{Deref, DerefMut};

use haulout_api::{names::UNFIT_TAINT, node_drain::STORE_MIGRATION};
use haulout_lab::portworx::{self, Portworx, PortworxBuilder, Token};
use k8s_openapi::api::core::v1::Node;
use serde_json::{Value, json};

use super::drain::Drain;
use crate::{
    drain::rig as plain,
    support::{NAMESPACE, Site, chart::overlay},
};

/// The storage node that most tests drain, and its peers.
pub const S1: &str = "storage-1";
pub const S2: &str = "storage-2";
pub const S3: &str = "storage-3";
pub const S4: &str = "storage-4";
pub const S5: &str = "storage-5";

/// What `haulout run` needs beside [`chart_values`].
pub const FLAGS: &[&str] = &["--enable=node-drain"];

/// The rights of the controller and of the driver. Portworx's namespace must exist.
pub fn chart_values() -> Value {
    json!({
        "controllers": {"node-drain": true},
        "drivers": {"portworx": {"enabled": true}},
        "grantCeiling": {"secrets": [format!("{}/px-admin-token", portworx::NAMESPACE)]},
    })
}

/// Dropping it fails the test if data was lost, or if anything took effect twice.
pub struct Rig {
    pub px: Portworx,
    plain: plain::Rig,
}

impl Deref for Rig {
    type Target = plain::Rig;

    fn deref(&self) -> &plain::Rig {
        &self.plain
    }
}

impl DerefMut for Rig {
    fn deref_mut(&mut self) -> &mut plain::Rig {
        &mut self.plain
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("Portworx's journal: {:#?}", self.px.journal());
        } else {
            self.px.assert_nothing_twice();
        }
    }
}

impl Rig {
    /// A leading operator, and the cluster that `shape` describes.
    pub async fn new(shape: impl FnOnce(PortworxBuilder<'_>) -> PortworxBuilder<'_>) -> Self {
        Self::with_config(shape, json!({})).await
    }

    /// Likewise, with these sections laid over the configuration. See [`config`].
    pub async fn with_config(
        shape: impl FnOnce(PortworxBuilder<'_>) -> PortworxBuilder<'_>,
        sections: Value,
    ) -> Self {
        let (site, px) = site(shape).await;
        Self::on(site, px, sections).await
    }

    /// Starts the operator on what [`site`] made.
    pub async fn on(site: Site, px: Portworx, sections: Value) -> Self {
        site.write_config(&config(&px, sections)).await;
        Self { px, plain: plain::Rig::on(site, FLAGS).await }
    }

    /// Puts a new [`config`] in force.
    pub async fn reconfigure(&self, sections: Value) {
        self.configure(&config(&self.px, sections)).await;
    }

    /// Kills the operator, and starts another.
    pub async fn replace_operator(&mut self) {
        self.kill_operator().await;
        self.start_successor().await;
    }

    /// The id of a node's member.
    pub fn id(&self, node: &str) -> String {
        self.px.member_id(node).unwrap_or_else(|| panic!("{node} has no member"))
    }

    /// Creates a NodeDrain for a node, under the node's own name.
    pub async fn drain(&self, node: &str) -> Drain {
        self.drain_with(node, json!({"sourceNodes": [self.id(node)]})).await
    }

    /// Creates or replaces a NodeDrain. Its `spec.type` may be left out.
    pub async fn drain_with(&self, name: &str, fields: Value) -> Drain {
        let mut spec = json!({"type": STORE_MIGRATION});
        overlay(&mut spec, fields);
        let mut drain = json!({"apiVersion": "storagenode.io/v1", "kind": "NodeDrain"});
        drain["metadata"] = json!({"name": name, "namespace": portworx::NAMESPACE});
        drain["spec"] = spec;
        self.apply(&drain.to_string()).await;
        Drain::named(self, name)
    }

    /// Adds a volume with a replica on each of these nodes, and returns its id.
    pub fn volume(&self, name: &str, nodes: &[&str]) -> String {
        self.px.add_volume(name).on(nodes).create()
    }

    /// Adds such a volume, and a Deployment that uses it on the first of the nodes.
    pub async fn application(&self, name: &str, nodes: &[&str]) -> String {
        let id = self.px.add_volume(name).on(nodes).claimed(self).await;
        self.add_deployment(name, 1).claim(name).preferring(nodes[0]).await;
        id
    }

    pub async fn is_unfit(&self, node: &str) -> bool {
        let taints = self.get::<Node>(node).await.spec.and_then(|spec| spec.taints);
        taints.iter().flatten().any(|taint| taint.key == UNFIT_TAINT)
    }

    /// Checks that a node serves both pods and storage, and that every volume is whole.
    pub async fn assert_in_service(&self, node: &str) {
        self.slots_lose(node).await;
        self.assert_free(node).await;
        assert!(!self.is_unfit(node).await, "{node} is tainted");
        assert!(self.px.is_online(node), "Portworx is down on {node}");
        assert!(self.px.accepts_attachments(node), "{node} refuses attachments");
        self.px.assert_whole();
    }

    /// Checks that no token is in the leader's log, or in anything that it has written.
    pub fn assert_tells_no_token(&self) {
        let told = format!("{}{:?}", self.leader.operator.log(), self.leader.writes());
        for token in [Token::Admin, Token::AdminWithoutGroups, Token::User, Token::Expired] {
            assert!(!told.contains(&self.px.token(token)), "the token of {token:?} was told");
        }
    }

    /// A slot is freed only after the status that ends the work has been stored.
    async fn slots_lose(&self, node: &str) {
        let is_free = |slots: &Vec<String>| slots.iter().all(|slot| slot != node);
        haulout_lab::until("its slot to be freed", async || self.slots().await, is_free).await;
    }
}

/// The cluster that `shape` describes, with Haulout installed and no operator yet.
pub async fn site(
    shape: impl FnOnce(PortworxBuilder<'_>) -> PortworxBuilder<'_>,
) -> (Site, Portworx) {
    let site = Site::blank().await;
    let px = shape(site.add_portworx()).await;
    site.install(NAMESPACE, chart_values()).await;
    (site, px)
}

/// The simulator as backend `px`, quick retries and no limit but the backend's, under `sections`.
pub fn config(px: &Portworx, sections: Value) -> String {
    let mut config = json!({
        "backends": [px.backend()],
        "budgets": [{"name": "all", "maxParallel": "100%"}],
        "nodeDrain": {"backoff": "10ms"},
    });
    overlay(&mut config, sections);
    config.to_string()
}
