//! The model in the API's words.

use serde_json::{Value, json};

use super::ROOT;
use crate::simplyblock::{
    CLUSTER,
    model::{Cluster, GIB, Migration, Phase, Snapshot, Volume},
};

const LVOL_PORT: usize = 9100;

fn capacity(cluster: &Cluster, size: u64, used: u64) -> Value {
    let used = used.min(size);
    json!({
        "date": if size == 0 { 0 } else { cluster.now.as_second() },
        "size_total": size,
        "size_prov": used,
        "size_used": used,
        "size_free": size - used,
        "size_util": (used * 100).checked_div(size).unwrap_or_default(),
    })
}

fn total_capacity(cluster: &Cluster) -> Value {
    let size = cluster.nodes.iter().filter(|it| it.status.counts()).map(|it| it.size).sum();
    capacity(cluster, size, cluster.volumes.iter().map(|volume| volume.size).sum())
}

fn with(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

fn unthrottled() -> Value {
    json!({ "max_rw_iops": 0, "max_rw_mbytes": 0, "max_r_mbytes": 0, "max_w_mbytes": 0 })
}

pub(super) fn cluster(cluster: &Cluster) -> Value {
    json!({
        "id": cluster.id,
        "name": CLUSTER,
        "nqn": cluster.nqn(),
        "status": cluster.status(),
        "is_re_balancing": cluster.is_rebalancing,
        "block_size": 4096,
        "distr_ndcs": cluster.data_chunks,
        "distr_npcs": cluster.parity,
        "ha": true,
        "utilization_critical": 90,
        "utilization_warning": 80,
        "provisioned_capacity_critical": 500,
        "provisioned_capacity_warning": 250,
        "node_affinity": false,
        "anti_affinity": false,
        "enable_failure_domain": cluster.nodes.iter().any(|node| node.domain.is_some()),
        "secret": cluster.secret,
        "tls_enabled": false,
        "max_fault_tolerance": cluster.parity,
        "backup_enabled": false,
        "capacity": total_capacity(cluster),
    })
}

pub(super) fn node(cluster: &Cluster, index: usize) -> Value {
    let node = &cluster.nodes[index];
    let used = cluster.volumes_on(index).map(|volume| volume.size).sum();
    json!({
        "id": node.id,
        "cluster_id": cluster.id,
        "secondary_node_id": cluster.secondary_of(index).map(|it| &it.id),
        "status": node.status,
        "uptime": node.status.serves().then(|| format!("PT{}S", cluster.now.as_second() % 86400)),
        "hostname": format!("{}_{}", node.host(), node.rpc_port),
        "host_nqn": format!("nqn.2023-02.io.simplyblock:host:{}", node.id),
        "cpu_total_count": 32,
        "cpu_spdk_count": 8,
        "cpu_poller_count": 4,
        "memory": 128 * GIB,
        "hugepage_memory": 32 * GIB,
        "spdk_mem": 16 * GIB,
        // The real counter seems never to be updated.
        "lvols": 0,
        "lvols_max": node.max_volumes,
        "snapshots_max": 500,
        "rpc_port": node.rpc_port,
        "lvol_subsys_port": LVOL_PORT + index,
        "hublvol_port": 9030 + index,
        "nvmf_port": 4420 + index,
        "mgmt_ip": node.ip,
        "health_check": node.health(),
        "device_count": 2,
        "online_device_count": if node.status.serves() { 2 } else { 0 },
        "failure_domain": node.domain.map_or(-1, i64::from),
        "capacity": capacity(cluster, if node.status.counts() { node.size } else { 0 }, used),
    })
}

pub(super) fn pool(cluster: &Cluster) -> Value {
    let pool = json!({
        "id": cluster.pool,
        "cluster_id": cluster.id,
        "name": "pool",
        "status": "active",
        "max_size": 0,
        "volume_max_size": 0,
        "capacity": total_capacity(cluster),
    });
    with(pool, unthrottled())
}

pub(super) fn volume(cluster: &Cluster, volume: &Volume) -> Value {
    let node = &cluster.nodes[volume.node];
    let is_available = cluster.workers_down().len() <= cluster.parity;
    let status = match (cluster.is_in_deletion(volume), is_available) {
        (true, _) => "in_deletion",
        (false, true) => "online",
        (false, false) => "offline",
    };
    let servers = [Some(node), cluster.secondary_of(volume.node)].into_iter().flatten();
    let servers = servers.map(|it| format!("{ROOT}{}/storage-nodes/{}/", cluster.id, it.id));
    let fields = json!({
        "id": volume.id,
        "cluster_id": cluster.id,
        "storage_node_id": node.id,
        "name": volume.name,
        "status": status,
        "health_check": is_available,
        "io_error": false,
        "migrating": cluster.active_migration(&volume.nqn).is_some(),
        "nqn": volume.nqn,
        "hostname": format!("{}_{}", node.host(), node.rpc_port),
        "priority_class": 0,
        "namespace": "",
        "fabric": "tcp",
        "nodes": servers.collect::<Value>(),
        "port": LVOL_PORT + volume.node,
        "size": volume.size,
        "ndcs": cluster.data_chunks,
        "npcs": cluster.parity,
        "pool_uuid": cluster.pool,
        "pool_name": "pool",
        "blobid": 1,
        "ns_id": 1,
        "cloned_from": null,
        "high_availability": true,
        "max_namespace_per_subsys": if volume.is_shared { 32 } else { 1 },
        "allowed_hosts": [],
        "policy": "",
        "capacity": capacity(cluster, 0, 0),
    });
    with(fields, unthrottled())
}

pub(super) fn snapshot(cluster: &Cluster, snapshot: &Snapshot) -> Value {
    let url = |id| format!("{ROOT}{}/storage-pools/{}/volumes/{id}/", cluster.id, cluster.pool);
    json!({
        "id": snapshot.id,
        "name": snapshot.name,
        "status": "online",
        "health_check": true,
        "size": GIB,
        "used_size": 0,
        "migrating": false,
        "lvol": snapshot.volume.as_ref().map(url),
        "created_at": "2026-01-01T00:00:00Z",
    })
}

pub(super) fn migration(cluster: &Cluster, migration: &Migration) -> Value {
    let is_new = migration.phase == Phase::PreCreated && !migration.is_batch;
    let common = json!({
        "id": migration.id,
        "source_node_id": cluster.nodes[migration.source].id,
        "target_node_id": cluster.nodes[migration.target].id,
        "phase": migration.phase,
        "status": migration.outcome.unwrap_or(if is_new { "new" } else { "running" }),
        "error_message": migration.error,
        "connect_strings": [],
    });
    let own = if migration.is_batch {
        let members = cluster.volumes_in(&migration.nqn).count();
        json!({ "cluster_id": cluster.id, "target_nqn": migration.nqn, "member_count": members })
    } else {
        json!({
            "lvol_id": migration.volume,
            "snaps_total": 0,
            "snaps_migrated": 0,
            "intermediate_snap_rounds": 0,
            "max_intermediate_snap_rounds": 3,
            "retry_count": 0,
            "max_retries": 10,
            "started_at": 0,
            "completed_at": 0,
        })
    };
    with(common, own)
}

/// A migration with the target's paths, which only the reply to its creation has.
pub(super) fn invitation(cluster: &Cluster, migration: &Migration) -> Value {
    let (ip, port) = (&cluster.nodes[migration.target].ip, LVOL_PORT + migration.target);
    let path = json!({
        "transport": "tcp",
        "ip": ip,
        "port": port,
        "nqn": migration.nqn,
        "reconnect-delay": 2,
        "ctrl-loss-tmo": 3600,
        "fast-io-fail-tmo": 1,
        "nr-io-queues": 3,
        "keep-alive-tmo": 4,
        "connect": format!("sudo nvme connect -t tcp -a {ip} -s {port} -n {}", migration.nqn),
    });
    with(self::migration(cluster, migration), json!({ "connect_strings": [path] }))
}
