//! The model as Kubernetes objects.

use std::collections::BTreeMap;

use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use serde_json::{Value, json};

use super::{
    NAMESPACE, instance_manager,
    model::{Cluster, Host, Replica, State, Volume},
};
use crate::annotations::READY_AFTER;

const DISK: &str = "default-disk";
const DISK_SIZE: usize = 500 << 30;
const VOLUME_SIZE: usize = 1 << 30;
/// Only whether Longhorn's timestamps are set has a meaning here.
const SOME_TIME: &str = "2025-01-01T00:00:00Z";

/// In the order of writing, so that no object tells of a state before those that make it up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Replica,
    Volume,
    Node,
    Setting,
    Budget,
}

impl Kind {
    pub const CUSTOM: [Self; 4] = [Self::Replica, Self::Volume, Self::Node, Self::Setting];

    pub fn resource(self) -> ApiResource {
        if self == Self::Budget {
            return ApiResource::erase::<PodDisruptionBudget>(&());
        }
        ApiResource::from_gvk(&GroupVersionKind::gvk(
            "longhorn.io",
            "v1beta2",
            &format!("{self:?}"),
        ))
    }

    pub fn api(self, client: &Client) -> Api<DynamicObject> {
        Api::namespaced_with(client.clone(), NAMESPACE, &self.resource())
    }

    /// An object with one field beside its name.
    pub fn object(self, name: &str, field: &str, value: &Value) -> Value {
        let ApiResource { api_version, kind, .. } = self.resource();
        let metadata = json!({ "name": name, "namespace": NAMESPACE });
        json!({ "apiVersion": api_version, "kind": kind, "metadata": metadata, field: value })
    }
}

/// The parts of an object that the manager writes. Null stands for a part that it leaves alone.
#[derive(Default, PartialEq)]
pub(super) struct Parts {
    pub spec: Value,
    pub status: Value,
}

pub(super) type Objects = BTreeMap<(Kind, String), Parts>;

pub(super) fn render(cluster: &Cluster) -> Objects {
    let mut objects = Objects::new();
    for volume in &cluster.volumes {
        objects.insert((Kind::Volume, volume.name.clone()), render_volume(volume));
        for replica in &volume.replicas {
            objects.insert((Kind::Replica, replica.name.clone()), render_replica(volume, replica));
        }
    }
    for (name, host) in &cluster.hosts {
        let status = node_status(cluster, name, *host);
        objects.insert((Kind::Node, name.clone()), Parts { spec: Value::Null, status });
        if host.is_guarded {
            let spec = json!({ "minAvailable": 1, "selector": { "matchLabels": labels(name) } });
            objects.insert(
                (Kind::Budget, instance_manager(name)),
                Parts { spec, status: Value::Null },
            );
        }
    }
    objects
}

pub(super) fn node_spec(name: &str) -> Value {
    let disk =
        json!({ "allowScheduling": true, "path": "/var/lib/longhorn", "storageReserved": 0 });
    json!({ "name": name, "allowScheduling": true, "evictionRequested": false, "disks": { DISK: disk } })
}

/// It has no controller that Kubernetes knows.
pub(super) fn instance_manager_pod(node: &str) -> Value {
    json!({
        "metadata": {
            "name": instance_manager(node),
            "labels": labels(node),
            "annotations": { READY_AFTER: "20ms" },
        },
        "spec": {
            "nodeName": node,
            "restartPolicy": "Never",
            "containers": [{ "name": "instance-manager", "image": "longhorn-instance-manager" }],
        },
    })
}

fn labels(node: &str) -> Value {
    json!({
        "longhorn.io/component": "instance-manager",
        "longhorn.io/instance-manager-type": "aio",
        "longhorn.io/node": node,
    })
}

fn condition(kind: &str, holds: bool, otherwise: &str) -> Value {
    let (status, reason) = if holds { ("True", "") } else { ("False", otherwise) };
    json!({ "type": kind, "status": status, "reason": reason, "message": "" })
}

fn node_status(cluster: &Cluster, name: &str, host: Host) -> Value {
    let replicas = cluster.volumes.iter().flat_map(|volume| &volume.replicas);
    let scheduled: BTreeMap<_, _> =
        replicas.filter(|it| it.node == name).map(|it| (&it.name, VOLUME_SIZE)).collect();
    let taken = scheduled.len() * VOLUME_SIZE;
    let disk = json!({
        "diskUUID": format!("disk-{name}"),
        "conditions": [
            condition("Ready", host.is_ready, "NodeNotReady"),
            condition("Schedulable", host.is_ready, "DiskNotReady"),
        ],
        "storageMaximum": DISK_SIZE,
        "storageAvailable": DISK_SIZE.saturating_sub(taken / 2),
        "storageScheduled": taken,
        "scheduledReplica": scheduled,
        "scheduledBackingImage": null,
    });
    let conditions = [
        condition("Ready", host.is_ready, "KubernetesNodeNotReady"),
        condition("Schedulable", !host.is_cordoned, "KubernetesNodeCordoned"),
    ];
    json!({ "conditions": conditions, "diskStatus": { DISK: disk } })
}

fn render_volume(volume: &Volume) -> Parts {
    let (state, robustness) = match volume.engine {
        None if volume.is_faulted => ("detached", "faulted"),
        None => ("detached", "unknown"),
        Some(_) if volume.healthy().count() < volume.wanted => ("attached", "degraded"),
        Some(_) => ("attached", "healthy"),
    };
    let binding = volume.claim.as_ref().map_or(json!({}), |(namespace, name)| {
        json!({ "namespace": namespace, "pvcName": name, "pvName": name, "pvStatus": "Bound" })
    });
    Parts {
        spec: json!({
            "numberOfReplicas": volume.wanted,
            "size": VOLUME_SIZE.to_string(),
            "dataLocality": if volume.is_strict_local { "strict-local" } else { "disabled" },
        }),
        status: json!({
            "state": state,
            "robustness": robustness,
            "actualSize": VOLUME_SIZE / 2,
            "currentNodeID": volume.engine.as_deref().unwrap_or_default(),
            "conditions": [condition("Scheduled", !volume.lacks_place, "ReplicaSchedulingFailure")],
            "kubernetesStatus": binding,
        }),
    }
}

fn render_replica(volume: &Volume, Replica { node, state, is_evicting, .. }: &Replica) -> Parts {
    let stamp = |is_set| if is_set { SOME_TIME } else { "" };
    let has_failed = matches!(state, State::Failed(_));
    let (process, manager) = match volume.engine {
        Some(_) if !has_failed => ("running", instance_manager(node)),
        _ => ("stopped", String::new()),
    };
    Parts {
        spec: json!({
            "volumeName": volume.name,
            "nodeID": node,
            "diskID": format!("disk-{node}"),
            "active": true,
            "desireState": process,
            "evictionRequested": is_evicting,
            "healthyAt": stamp(!matches!(state, State::Filling(_))),
            "failedAt": stamp(has_failed),
        }),
        status: json!({ "currentState": process, "instanceManagerName": manager }),
    }
}
