//! The parts of simplyblock's replies that the driver reads.

use std::fmt;

use haulout_sdk::backend::Pool;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Deserialize)]
pub struct Cluster {
    pub status: String,
    pub is_re_balancing: bool,
    pub max_fault_tolerance: u32,
    #[serde(rename = "distr_ndcs")]
    pub data_chunks: usize,
    #[serde(rename = "distr_npcs")]
    pub parity_chunks: usize,
    pub ha: bool,
    #[serde(default)]
    pub enable_failure_domain: bool,
    /// In percent.
    pub utilization_critical: u64,
    /// Of any type, as an error would quote it.
    #[serde(default)]
    secret: Value,
}

impl Cluster {
    /// Whether the host was not told to blank it.
    pub(super) fn reveals_secret(&self) -> bool {
        !self.secret.is_null() && self.secret != ""
    }

    /// How many nodes may be down at once.
    pub fn tolerance(&self) -> usize {
        let stated = usize::try_from(self.max_fault_tolerance).ok().filter(|&count| count > 0);
        stated.map_or(self.parity_chunks, |count| count.min(self.parity_chunks)).max(1)
    }

    pub fn stripe_width(&self) -> usize {
        self.data_chunks.saturating_add(self.parity_chunks)
    }
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Online,
    Suspended,
    Offline,
    InShutdown,
    InRestart,
    InCreation,
    Removed,
    Unreachable,
    /// Failed, and waiting to be restarted.
    Schedulable,
    Down,
    #[serde(untagged)]
    Unknown(String),
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Deserialize)]
pub struct Node {
    pub id: String,
    pub status: Status,
    health_check: Option<bool>,
    /// As a rule, the host's name and `_PORT`.
    pub hostname: String,
    pub mgmt_ip: String,
    failure_domain: Option<i64>,
    lvols_max: u32,
    capacity: Capacity,
    pub spdk_mem: Option<i64>,
    pub cpu_spdk_count: Option<u32>,
    pub device_count: Option<i64>,
    pub online_device_count: Option<i64>,
    pub rpc_port: Option<u32>,
    pub lvol_subsys_port: Option<u32>,
    pub nvmf_port: Option<u32>,
}

/// All zeros before the first sample.
#[derive(Deserialize)]
struct Capacity {
    size_total: u64,
    size_used: u64,
}

impl Node {
    /// A suspended node only takes no new volumes.
    pub fn serves(&self) -> bool {
        matches!(self.status, Status::Online | Status::Suspended)
    }

    pub fn is_healthy(&self) -> bool {
        self.status == Status::Online && self.health_check == Some(true)
    }

    pub fn host(&self) -> &str {
        match self.hostname.rsplit_once('_') {
            Some((host, port)) if port.parse::<u16>().is_ok() => host,
            _ => &self.hostname,
        }
    }

    /// The backend, too, tells hosts apart by their address.
    pub fn shares_host_with(&self, other: &Self) -> bool {
        !self.mgmt_ip.is_empty() && self.mgmt_ip == other.mgmt_ip
    }

    pub fn domain(&self) -> Option<i64> {
        self.failure_domain.filter(|&domain| domain >= 0)
    }

    pub fn max_volumes(&self) -> Option<u32> {
        Some(self.lvols_max).filter(|&count| count > 0)
    }

    /// It is full at the cluster's critical level, and has no known room while that is unknown.
    pub fn pool(&self, cluster: Option<&Cluster>) -> Pool {
        let (size, used) = (self.capacity.size_total, self.capacity.size_used);
        let percent = match cluster.map(|cluster| cluster.utilization_critical) {
            None => 0,
            Some(0) => 100,
            Some(percent) => percent.min(100),
        };
        let full = size.saturating_mul(percent) / 100;
        Pool { size, used: used.min(size), room: full.saturating_sub(used) }
    }

    /// Such as `worker-1_8080 is offline`.
    pub fn condition(&self) -> String {
        format!("{self} is {}", self.status)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.hostname)
    }
}

#[derive(Deserialize)]
pub struct Volume {
    pub id: String,
    pub name: String,
    pub status: String,
    pub storage_node_id: String,
    /// Its subsystem.
    pub nqn: String,
    /// What it may grow to. A list does not say what it has used.
    pub size: u64,
    pub migrating: bool,
    pub high_availability: bool,
    pool_uuid: String,
}

impl Volume {
    pub fn is_online(&self) -> bool {
        self.status == "online"
    }

    pub fn is_in_deletion(&self) -> bool {
        self.status == "in_deletion"
    }

    pub(super) fn path(&self) -> [&str; 4] {
        ["storage-pools", &self.pool_uuid, "volumes", &self.id]
    }
}

#[derive(Deserialize)]
pub struct Snapshot {
    pub id: String,
    pub name: String,
    pub status: String,
    pub used_size: u64,
    /// The URL of its volume.
    lvol: Option<String>,
}

impl Snapshot {
    pub fn volume_id(&self) -> Option<&str> {
        self.lvol.as_ref()?.trim_end_matches('/').rsplit('/').next()
    }
}

#[derive(Deserialize)]
pub struct Migration {
    pub id: String,
    pub source_node_id: String,
    pub target_node_id: String,
    phase: String,
    pub status: String,
    pub error_message: String,
    /// Only the reply to its creation has them.
    #[serde(default)]
    pub connect_strings: Vec<Path>,
}

impl Migration {
    pub fn is_active(&self) -> bool {
        !matches!(self.status.as_str(), "done" | "failed" | "cancelled")
    }

    /// Whether it waits to be continued.
    pub fn is_waiting(&self) -> bool {
        self.phase == "pre_created"
    }

    /// Whether it has been cut over or called off, and only tidies up.
    pub fn is_ending(&self) -> bool {
        matches!(self.phase.as_str(), "cleanup_source" | "cleanup_target" | "completed")
    }
}

/// A way to reach a subsystem: read in the API's words, and written in those of the path check.
#[derive(Serialize, Deserialize)]
#[serde(rename_all(deserialize = "kebab-case", serialize = "camelCase"))]
pub struct Path {
    nqn: String,
    ip: String,
    port: u16,
    transport: String,
    nr_io_queues: i64,
    reconnect_delay: i64,
    #[serde(skip_deserializing, default = "a_minute")]
    ctrl_loss_tmo: i64,
    #[serde(rename(serialize = "fastIOFailTmo"))]
    fast_io_fail_tmo: i64,
    keep_alive_tmo: i64,
}

/// The API offers an hour, for which a host would keep trying a path that was called off.
fn a_minute() -> i64 {
    60
}
