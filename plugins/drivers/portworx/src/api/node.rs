//! The cluster, its nodes and their pools.

use std::collections::BTreeMap;

use haulout_sdk::backend::MemberState;
use haulout_sdk::http::{Method, Request};
use haulout_sdk::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::json;

use super::{LEGACY, fetch, get, integer, path, put};

pub const OK: &str = "STATUS_OK";
pub const GIB: u64 = 1 << 30;

type Labels = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub id: String,
    pub name: String,
    pub status: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Node {
    pub id: String,
    /// The name of its Kubernetes node. It may be empty.
    pub scheduler_node_name: String,
    pub hostname: String,
    pub mgmt_ip: String,
    pub data_ip: String,
    pub cluster_domain: String,
    pub pools: Vec<Pool>,
    status: Option<String>,
    security_status: String,
    non_quorum_member: bool,
    #[serde(rename = "node_labels")]
    labels: Labels,
    scheduler_topology: Topology,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Topology {
    labels: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pool {
    #[serde(rename = "TotalSize", deserialize_with = "integer")]
    pub size: u64,
    #[serde(rename = "Used", deserialize_with = "integer")]
    pub used: u64,
    labels: Labels,
}

impl Pool {
    /// What it can take before Portworx calls it full, and takes the node's storage down.
    pub fn room(&self) -> u64 {
        let reserve = (self.size / 10).min(100 * GIB);
        (self.size - reserve).saturating_sub(self.used)
    }
}

impl Node {
    pub fn status(&self) -> &str {
        self.status.as_deref().unwrap_or("STATUS_NONE")
    }

    pub fn is_ok(&self) -> bool {
        self.status() == OK
    }

    pub fn state(&self) -> MemberState {
        match self.status().trim_start_matches("STATUS_") {
            "OK"
            | "NEEDS_REBOOT"
            | "STORAGE_DEGRADED"
            | "STORAGE_REBALANCE"
            | "STORAGE_DRIVE_REPLACE" => MemberState::Online,
            "INIT" => MemberState::Starting,
            "OFFLINE" | "DECOMMISSION" => MemberState::Offline,
            _ => MemberState::Faulty,
        }
    }

    pub fn is_online(&self) -> bool {
        self.state() == MemberState::Online
    }

    /// Whether it is known to have no storage. A node that is down may just not report its pools.
    pub fn is_storageless(&self) -> bool {
        let says_so = self.non_quorum_member || self.status() == "STATUS_NOT_IN_QUORUM_NO_STORAGE";
        self.pools.is_empty() && (self.is_ok() || says_so)
    }

    pub fn is_secured(&self) -> bool {
        self.security_status.starts_with("SECURED")
    }

    pub fn version(&self) -> Option<&str> {
        self.labels.get("PX Version").map(String::as_str)
    }

    pub fn zone(&self) -> Option<&str> {
        const ZONE: &str = "topology.kubernetes.io/zone";
        self.scheduler_topology.labels.get(ZONE).or(self.labels.get(ZONE)).map(String::as_str)
    }

    /// Its labels and its pools'.
    pub fn all_labels(&self) -> impl Iterator<Item = (&String, &String)> {
        self.labels.iter().chain(self.pools.iter().flat_map(|pool| &pool.labels))
    }

    /// What people call it.
    pub fn name(&self) -> &str {
        if self.scheduler_node_name.is_empty() { &self.id } else { &self.scheduler_node_name }
    }
}

pub fn identity() -> Result<Identity> {
    #[derive(Deserialize)]
    struct Reply {
        cluster: Identity,
    }

    Ok(get::<Reply>("/v1/clusters/inspectcurrent").context("cannot inspect the cluster")?.cluster)
}

pub fn list() -> Result<Vec<Node>> {
    #[derive(Deserialize)]
    struct Reply {
        nodes: Vec<Node>,
    }

    let Reply { nodes } = get("/v1/nodes/filters").context("cannot list the Portworx nodes")?;
    ensure!(!nodes.is_empty(), "Portworx lists no node, not even the one that answered");
    ensure!(nodes.iter().all(|node| !node.id.is_empty()), "Portworx lists a node without an id");
    Ok(nodes)
}

pub fn allow_attachments(id: &str, allow: bool) -> Result<()> {
    let verb = if allow { "enable" } else { "disable" };
    put(&path(&format!("/v1/nodes/attachments/{verb}"), id)?, &json!({}))
        .with_context(|| format!("cannot {verb} attachments on Portworx node {id}"))
}

/// Asks for a node's removal, never by force. Returns Portworx's objection, which comes with a 200.
pub fn remove(id: &str) -> Result<String> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Reply {
        #[serde(default, alias = "Error")]
        error: String,
    }

    let request = Request::new(Method::Delete, LEGACY, "/v1/cluster");
    let reply = fetch::<Reply>(&request.query("id", id).query("forceRemove", "false"));
    Ok(reply.with_context(|| format!("cannot remove Portworx node {id}"))?.error)
}
