//! Nodes, volumes and KVDB as the vendor writes them.

use std::fmt::Display;

use serde_json::{Value, json};

use super::Dialect;
use crate::portworx::{
    VERSION,
    model::{Availability, Cluster, GIB, MemberRef, ReplicaState, Status, Volume},
};

/// A 64-bit integer is a string, and is left out if it is zero.
pub(super) fn int64(number: impl Display) -> Option<String> {
    Some(number.to_string()).filter(|digits| digits != "0")
}

/// An empty object stays, since it may be a message that is set.
pub(super) fn without_zeros(mut value: Value) -> Value {
    fn is_kept(value: &mut Value) -> bool {
        match value {
            Value::Null => false,
            Value::Bool(flag) => *flag,
            Value::Number(number) => number.as_u64() != Some(0),
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => {
                items.retain_mut(is_kept);
                !items.is_empty()
            }
            Value::Object(fields) => {
                fields.retain(|_, value| is_kept(value));
                true
            }
        }
    }
    is_kept(&mut value);
    value
}

/// Nothing answers there: it is in a block that is reserved for documentation.
fn address(cluster: &Cluster, member: MemberRef) -> String {
    format!("192.0.2.{}", cluster[member].machine + 1)
}

pub(super) fn node(cluster: &Cluster, dialect: Dialect, member: MemberRef) -> Value {
    let status = match cluster.status(member) {
        Status::Init => "STATUS_INIT",
        Status::Ok => "STATUS_OK",
        Status::Offline => "STATUS_OFFLINE",
        Status::NotInQuorum => "STATUS_NOT_IN_QUORUM",
        Status::Decommission => "STATUS_DECOMMISSION",
        Status::Maintenance => "STATUS_MAINTENANCE",
        Status::StorageDown => "STATUS_STORAGE_DOWN",
        Status::StorageDegraded => "STATUS_STORAGE_DEGRADED",
    };
    let (name, address) = (cluster.node_of(member), address(cluster, member));
    let store = dialect.publishes_format.then(|| cluster[member].format.to_string());
    let pools = cluster[member].pools.iter().enumerate().map(|(index, pool)| {
        json!({
            "ID": index,
            "uuid": pool.uuid,
            "Cos": "HIGH",
            "Medium": "STORAGE_MEDIUM_SSD",
            "RaidLevel": "raid0",
            "TotalSize": int64(pool.size),
            "Used": int64(pool.used),
            "labels": {
                "iopriority": "HIGH",
                "medium": "STORAGE_MEDIUM_SSD",
                "kubernetes.io/hostname": name,
                "store": store,
            },
        })
    });
    json!({
        "id": cluster[member].id,
        "scheduler_node_name": name,
        "hostname": name,
        "status": status,
        "mgmt_ip": address,
        "data_ip": address,
        "cpu": 2.5,
        "cpu_cores": int64(32),
        "mem_total": int64(128 * GIB),
        "HWType": "VirtualMachine",
        // A node counts as a quorum member for as long as it initializes.
        "non_quorum_member":
            cluster[member].pools.is_empty() && cluster.status(member) != Status::Init,
        "node_labels": { "PX Version": VERSION, "OS": "Linux", "Kernel Version": "6.8.0" },
        "pools": pools.collect::<Vec<_>>(),
    })
}

/// What a volume's JSON takes from the state of the members.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Health {
    availability: Availability,
    is_resyncing: bool,
    /// Where Portworx attaches an unused volume in order to resync it.
    coordinator: Option<MemberRef>,
}

impl Health {
    pub(super) fn of(cluster: &Cluster, volume: &Volume) -> Self {
        let is_resyncing = cluster.is_resyncing(volume);
        let coordinator = is_resyncing.then(|| cluster.healthy_replicas(volume).next()).flatten();
        Self { availability: cluster.availability(volume), is_resyncing, coordinator }
    }
}

/// A volume with its name and labels, less its zero values.
pub(super) fn volume(cluster: &Cluster, dialect: Dialect, volume: &Volume) -> Value {
    let (spec, health) = (&volume.spec, Health::of(cluster, volume));
    let id_of = |member: MemberRef| &*cluster[member].id;
    let is_shown = |state| !(dialect.lists_replicas_late && state == ReplicaState::New);
    let replicas: Vec<_> = volume.replicas.iter().filter(|it| is_shown(it.state)).collect();
    let nodes: Vec<_> = replicas.iter().map(|it| id_of(it.member)).collect();
    let pools: Vec<_> =
        replicas.iter().map(|it| &*cluster[it.member].pools[it.pool].uuid).collect();
    let level = if dialect.lists_replicas_late { nodes.len() } else { volume.level() };
    let pins: Vec<_> =
        spec.members.iter().filter(|_| spec.is_pinned).map(|&it| id_of(it)).collect();
    let labels = (!spec.labels.is_empty()).then_some(&spec.labels);

    let used_on = volume.attachment.as_ref().map(|attachment| attachment.member);
    let attached_on = used_on.or(health.coordinator).map(|member| {
        if dialect.attached_on_is_ip { address(cluster, member) } else { id_of(member).to_owned() }
    });
    let pods = volume.attachment.iter().flat_map(|attachment| &attachment.pods);
    let consumers = pods.clone().map(|pod| {
        let node = &cluster.machines[pod.machine].name;
        json!({ "name": pod.name, "namespace": pod.namespace, "type": "Pod", "node_id": node })
    });
    let paths = pods.map(|pod| {
        format!("/var/lib/kubelet/pods/{}/volumes/kubernetes.io~csi/{}/mount", pod.uid, spec.name)
    });

    let mut rendered = json!({
        "id": volume.id,
        "source": { "parent": spec.parent },
        "readonly": spec.is_snapshot,
        "locator": { "name": spec.name, "volume_labels": labels },
        "ctime": volume.created,
        "last_scan": volume.created,
        "last_scan_status": "FS_HEALTH_STATUS_HEALTHY",
        "usage": int64(spec.usage),
        "format": "FS_TYPE_EXT4",
        "status": match health.availability {
            Availability::Up => "VOLUME_STATUS_UP",
            Availability::Degraded => "VOLUME_STATUS_DEGRADED",
            Availability::Down => "VOLUME_STATUS_DOWN",
        },
        "state": if attached_on.is_some() { "VOLUME_STATE_ATTACHED" } else { "VOLUME_STATE_DETACHED" },
        "attached_on": attached_on,
        // `ATTACH_STATE_EXTERNAL` is the zero value.
        "attached_state": used_on.is_none().then_some("ATTACH_STATE_INTERNAL"),
        "device_path": used_on.map(|_| format!("/dev/pxd/pxd{}", volume.id)),
        "attach_path": paths.collect::<Vec<_>>(),
        "volume_consumers": consumers.collect::<Vec<_>>(),
        "replica_sets": [{ "nodes": nodes, "pool_uuids": pools }],
        "fpConfig": { "setup_on": -1, "status": "FASTPATH_INACTIVE" },
        "mount_options": { "options": { "discard": "true" } },
        "derived_io_profile": "IO_PROFILE_DB_REMOTE",
    });
    rendered["spec"] = json!({
        "size": int64((2 * spec.usage).next_multiple_of(GIB).max(GIB)),
        "format": "FS_TYPE_EXT4",
        "block_size": int64(4096),
        "ha_level": int64(level),
        "cos": "HIGH",
        "io_profile": "IO_PROFILE_AUTO",
        "volume_labels": labels,
        "replica_set": { "nodes": pins },
        "aggregation_level": 1,
        "scale": 1,
        "queue_depth": 128,
        "snapshot_schedule": spec.snapshot_schedule,
        "ownership": spec.owner.as_ref().map(|owner| json!({ "owner": owner })),
        "io_strategy": { "async_io": true, "early_ack": true },
        "export_spec": { "export_protocol": "PXD" },
        "xattr": "COW_ON_DEMAND",
    });
    rendered["runtime_state"] = json!([{ "runtime_state": {
        "RuntimeState": if health.is_resyncing { "resync" } else { "clean" },
        "ID": "0",
        "FullResyncBlocks": "[{0 0} {-1 0} {-1 0} {-1 0} {-1 0}]",
        "ResyncBlocks": "[{0 0} {-1 0} {-1 0} {-1 0} {-1 0}]",
        "ReplicaSetCurrMid": nodes.join(","),
        "ReplNodePools": pools.join(","),
        "TimestampBlocksPerNode": "[0 0 0 0 0]",
        "TimestampBlocksTotal": "0",
    }}]);
    let mut entry = json!({ "name": spec.name, "labels": labels });
    entry["volume"] = rendered;
    without_zeros(entry)
}

/// A member of KVDB, which each API spells in its own way.
pub(super) struct Seat {
    pub(super) member: String,
    pub(super) etcd_id: String,
    pub(super) is_healthy: bool,
    pub(super) is_leader: bool,
    pub(super) size: u64,
    pub(super) peer_url: String,
    pub(super) client_url: String,
}

pub(super) fn kvdb_seats(cluster: &Cluster) -> impl Iterator<Item = Seat> {
    let seats = cluster.kvdb.seats.iter().copied();
    let leader = seats.clone().find(|&it| cluster.is_kvdb_healthy(it) && cluster.has_kvdb_quorum());
    seats.map(move |member| {
        let (id, is_healthy) = (&cluster[member].id, cluster.is_kvdb_healthy(member));
        Seat {
            member: id.clone(),
            etcd_id: id.chars().rev().filter(char::is_ascii_hexdigit).take(16).collect(),
            is_healthy,
            is_leader: leader == Some(member),
            size: if is_healthy { 4 << 20 } else { 0 },
            peer_url: format!("http://{}:9018", address(cluster, member)),
            client_url: format!("http://{}:9019", address(cluster, member)),
        }
    })
}
