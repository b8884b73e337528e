//! The storage pods and the KVDB pods, and the budgets that guard them.

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use super::{
    Seen, Write,
    nodes::{ENABLED, label},
};
use crate::{
    annotations::{NEVER, READY_AFTER},
    backend::PodWrite,
    pods::{is_ready, node_of},
    portworx::{
        CLUSTER, NAMESPACE,
        model::{Cluster, StoragePod},
    },
};

const OWNER: &str = "operator.libopenstorage.org/name";
const REVISION: &str = "controller-revision-hash";
const STORAGE: (&str, &str) = ("name", "portworx");
const KVDB: (&str, &str) = ("kvdb", "true");

/// The manifest of a budget over the cluster's pods that have the label `role=true`.
pub(in crate::portworx) fn budget(role: &str, min_available: usize) -> Value {
    let selector = json!({ "matchLabels": { OWNER: CLUSTER, role: "true" } });
    json!({ "spec": { "minAvailable": min_available, "selector": selector } })
}

fn find<'a>(seen: &'a Seen, (key, value): (&str, &str), node: &str) -> Option<&'a Pod> {
    let is_ours = |pod: &Pod| {
        pod.metadata.namespace.as_deref() == Some(NAMESPACE)
            && pod.labels().contains_key(OWNER)
            && pod.labels().get(key).is_some_and(|it| it == value)
    };
    seen.pods.iter().map(|pod| &**pod).find(|pod| node_of(pod) == Some(node) && is_ours(pod))
}

fn is_live(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_none()
}

pub(super) fn storage_pod_on(seen: &Seen, node: &str) -> Option<StoragePod> {
    let pod = find(seen, STORAGE, node).filter(|pod| is_live(pod))?;
    Some(StoragePod {
        uid: pod.uid()?,
        revision: pod.labels().get(REVISION)?.clone(),
        args: pod.spec.as_ref()?.containers.first()?.args.clone()?,
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Welcome {
    Anyone,
    OnlyThoseThere,
    NoOne,
}

fn welcome(seen: &Seen, node: &Node) -> Welcome {
    let taints = node.spec.iter().flat_map(|spec| &spec.taints).flatten();
    let repels = |effect| {
        taints.clone().any(|taint| taint.effect == effect && !seen.storage_cluster.tolerates(taint))
    };
    if label(node, ENABLED) == Some("false") || repels("NoExecute") {
        Welcome::NoOne
    } else if repels("NoSchedule") {
        Welcome::OnlyThoseThere
    } else {
        Welcome::Anyone
    }
}

pub(super) fn plan(cluster: &mut Cluster, seen: &Seen, are_bare: bool) -> Vec<Write> {
    let revision = seen.storage_cluster.revision();
    let (mut writes, mut outdated, mut is_all_ready) = (Vec::new(), None, true);
    for index in 0..cluster.machines.len() {
        let Some(node) = seen.node(&cluster.machines[index].name) else { continue };
        let place = Place { seen, node, welcome: welcome(seen, node), are_bare };
        writes.extend(place.kvdb_pod(cluster, index));
        writes.extend(place.storage_pod(cluster, index));

        // Pods roll one at a time, and only while all are ready. An unready one goes at once.
        match find(seen, STORAGE, &node.name_any()).filter(|pod| is_live(pod)) {
            None => is_all_ready &= place.welcome != Welcome::Anyone,
            Some(pod) => {
                is_all_ready &= is_ready(pod) && passes_probe(cluster, index);
                match (pod.labels().get(REVISION) == Some(&revision), passes_probe(cluster, index))
                {
                    (true, _) => {}
                    (false, true) => outdated = outdated.or(Some(pod)),
                    (false, false) => writes.push(Write::delete(pod)),
                }
            }
        }
    }
    writes.extend(outdated.filter(|_| is_all_ready).map(Write::delete));
    let voters = cluster.voters().count();
    writes.extend((voters >= 3).then(|| Write::StorageBudget(voters - 1)));
    writes
}

fn passes_probe(cluster: &Cluster, index: usize) -> bool {
    cluster.machines[index].forced_readiness.unwrap_or_else(|| cluster.is_settled(index))
}

fn set_readiness(pod: &Pod, is_ready: bool) -> Option<Write> {
    Write::annotate(pod, READY_AFTER, (!is_ready).then_some(NEVER))
}

/// One node, as a place for pods.
struct Place<'a> {
    seen: &'a Seen,
    node: &'a Node,
    welcome: Welcome,
    are_bare: bool,
}

impl Place<'_> {
    fn storage_pod(&self, cluster: &mut Cluster, index: usize) -> Option<Write> {
        let (owner, node) = (&self.seen.storage_cluster, self.node.name_any());
        if let Some(pod) = find(self.seen, STORAGE, &node) {
            return self.tend(pod, true, passes_probe(cluster, index));
        }
        let is_cordoned = self.node.spec.as_ref().is_some_and(|it| it.unschedulable == Some(true));
        let is_delayed = is_cordoned && owner.delays_cordoned_restarts();
        if self.welcome != Welcome::Anyone || is_delayed && !cluster.await_cordoned_restart(index) {
            return None;
        }
        let machine = &cluster.machines[index];
        let has_storage = !machine.drives.is_empty();
        let labels = json!({
            STORAGE.0: STORAGE.1,
            REVISION: owner.revision(),
            "storage": has_storage.to_string(),
            "operator.libopenstorage.org/driver": "portworx",
            "operator.libopenstorage.org/node-name": node,
        });
        let container =
            json!({ "name": "portworx", "image": owner.spec["image"], "args": owner.args() });
        // The name changes only once a pod has been seen, so a stale cache cannot make two.
        Some(self.create(&format!("{CLUSTER}-{node}-{}", machine.pods_seen), labels, &container))
    }

    fn kvdb_pod(&self, cluster: &Cluster, index: usize) -> Option<Write> {
        let (member, node) = (cluster.machines[index].member, self.node.name_any());
        let is_seated = cluster.kvdb.seats.contains(&member);
        if let Some(pod) = find(self.seen, KVDB, &node) {
            return self.tend(pod, is_seated, cluster.is_kvdb_healthy(member));
        }
        (is_seated && self.welcome == Welcome::Anyone).then(|| {
            let container = json!({ "name": "portworx-kvdb", "image": "pause" });
            self.create(&format!("portworx-kvdb-{node}"), json!({ KVDB.0: KVDB.1 }), &container)
        })
    }

    fn tend(&self, pod: &Pod, is_wanted: bool, is_ready: bool) -> Option<Write> {
        if !is_live(pod) {
            None
        } else if is_wanted && self.welcome != Welcome::NoOne {
            set_readiness(pod, is_ready)
        } else {
            Some(Write::delete(pod))
        }
    }

    fn create(&self, name: &str, mut labels: Value, container: &Value) -> Write {
        let owner = &self.seen.storage_cluster;
        labels[OWNER] = json!(CLUSTER);
        let owners = owner.controller_owner_ref(&()).filter(|_| !self.are_bare).map(|it| [it]);
        let pod = json!({
            "metadata": {
                "name": name,
                "labels": labels,
                "annotations": { READY_AFTER: NEVER },
                "ownerReferences": owners,
            },
            "spec": {
                "nodeName": self.node.name_any(),
                "serviceAccountName": "portworx",
                "tolerations": owner.tolerations(),
                "containers": [container],
            },
        });
        Write::Pod(PodWrite::Create(serde_json::from_value(pod).expect("a valid pod")))
    }
}
