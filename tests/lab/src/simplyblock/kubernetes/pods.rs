//! The bare pods of the storage nodes, the API server and its database.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;

use super::Seen;
use crate::{
    annotations::{NEVER, READY_AFTER},
    backend::PodWrite,
    simplyblock::model::{Cluster, PodSlot},
};

/// On a pod: the [`PodSlot::life`] that it was made for.
const LIFE: &str = "lab.haulout.dev/life";

fn find<'a>(seen: &'a Seen, slot: &PodSlot) -> Option<&'a Pod> {
    seen.pods.iter().map(|pod| &**pod).find(|pod| pod.metadata.name.as_ref() == Some(&slot.name))
}

fn is_current(pod: &Pod, slot: &PodSlot) -> bool {
    pod.annotations().get(LIFE) == Some(&slot.life.to_string())
}

/// Notes whether the slot's pod is there, and returns whether it has been lost.
fn is_lost(slot: &mut PodSlot, seen: &Seen) -> bool {
    let pod = find(seen, slot).filter(|pod| is_current(pod, slot));
    slot.is_seen |= pod.is_some();
    slot.is_seen && pod.is_none_or(|pod| pod.metadata.deletion_timestamp.is_some())
}

pub(super) fn observe(cluster: &mut Cluster, seen: &Seen) {
    for index in 0..cluster.nodes.len() {
        if is_lost(&mut cluster.nodes[index].pod, seen) {
            cluster.lose_storage_pod(index);
        }
    }
    for index in 0..cluster.control_plane.len() {
        if is_lost(&mut cluster.control_plane[index], seen) {
            cluster.lose_control_pod(index);
        }
    }
    let open = seen.nodes.iter().filter(|node| {
        node.spec.as_ref().is_none_or(|spec| spec.unschedulable != Some(true))
            && cluster.ready_workers.contains(&node.name_any())
    });
    let refuge = open.map(|node| node.name_any()).max();
    for slot in cluster.control_plane.iter_mut().filter(|slot| slot.worker.is_none()) {
        slot.worker.clone_from(&refuge);
    }
}

pub(super) fn plan(cluster: &Cluster, seen: &Seen) -> Vec<PodWrite> {
    let write = |slot: &PodSlot| match find(seen, slot) {
        None => slot.worker.as_ref().map(|worker| create(slot, worker)),
        Some(pod) if pod.metadata.deletion_timestamp.is_some() => None,
        Some(pod) if !is_current(pod, slot) => Some(PodWrite::delete(pod)),
        Some(pod) => PodWrite::annotate(pod, READY_AFTER, (!slot.is_ready).then_some(NEVER)),
    };
    cluster.pods().filter_map(write).collect()
}

fn create(slot: &PodSlot, worker: &str) -> PodWrite {
    let mut annotations = json!({ LIFE: slot.life.to_string() });
    if !slot.is_ready {
        annotations[READY_AFTER] = json!(NEVER);
    }
    let labels = json!({ slot.label.0: slot.label.1 });
    let pod = json!({
        "metadata": { "name": slot.name, "labels": labels, "annotations": annotations },
        "spec": { "nodeName": worker, "containers": [{ "name": "main", "image": "simplyblock" }] },
    });
    PodWrite::Create(serde_json::from_value(pod).expect("a valid pod"))
}
