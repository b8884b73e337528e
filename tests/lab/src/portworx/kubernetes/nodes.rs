//! What happens on the nodes: their labels, and the pods that mount volumes.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Node;
use kube::{ResourceExt, runtime::reflector::ObjectRef};
use serde_json::json;

use super::{Seen, Write, pods};
use crate::{
    Health,
    pods::{claims_of, is_finished, node_of},
    portworx::model::{Cluster, Consumer, Host},
};

const SERVICE: &str = "px/service";
pub(super) const ENABLED: &str = "px/enabled";
const METADATA_NODE: &str = "px/metadata-node";

pub(super) fn label<'a>(node: &'a Node, key: &str) -> Option<&'a str> {
    node.labels().get(key).map(String::as_str)
}

impl Seen {
    pub(super) fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.metadata.name.as_deref() == Some(name)).map(|it| &**it)
    }
}

pub(super) fn observe_hosts(cluster: &mut Cluster, seen: &Seen) {
    let is_anyone_chosen = seen.nodes.iter().any(|node| label(node, METADATA_NODE) == Some("true"));
    for index in 0..cluster.machines.len() {
        let name = &cluster.machines[index].name;
        let host = seen.node(name).map(|node| Host {
            is_gone: Health::of(node) == Health::Unreachable,
            service: label(node, SERVICE).map(str::to_owned),
            wants_uninstall: label(node, ENABLED) == Some("remove"),
            may_host_kvdb: label(node, METADATA_NODE).map_or(!is_anyone_chosen, |it| it == "true"),
            pod: pods::storage_pod_on(seen, name),
        });
        cluster.observe_host(index, host.unwrap_or(Host { is_gone: true, ..Host::default() }));
    }
}

pub(super) fn observe_consumers(cluster: &mut Cluster, seen: &Seen) {
    let mut consumers = BTreeMap::<_, Vec<_>>::new();
    for pod in seen.pods.iter().filter(|pod| !is_finished(pod)) {
        let Some(machine) = node_of(pod).and_then(|node| cluster.find_machine(node)) else {
            continue;
        };
        for claim in claims_of(pod) {
            let namespace = pod.namespace().unwrap_or_default();
            let claim = seen.claims.get(&ObjectRef::new(claim).within(&namespace));
            if let Some(volume) = claim.and_then(|claim| claim.spec.as_ref()?.volume_name.clone()) {
                let (name, uid) = (pod.name_any(), pod.uid().unwrap_or_default());
                consumers.entry(volume).or_default().push(Consumer {
                    namespace,
                    name,
                    uid,
                    machine,
                });
            }
        }
    }
    cluster.observe_consumers(consumers);
}

/// The storage pod acknowledges two requests by changing their labels.
pub(super) fn plan(cluster: &Cluster, seen: &Seen) -> Vec<Write> {
    let with_pods = cluster.machines.iter().filter(|machine| machine.host.pod.is_some());
    let writes = with_pods.filter_map(|machine| {
        let labels = match machine.host.service.as_deref() {
            _ if machine.host.wants_uninstall => json!({ ENABLED: "false" }),
            Some("restart") => json!({ SERVICE: null }),
            _ => return None,
        };
        let version = seen.node(&machine.name)?.resource_version();
        let patch = json!({ "metadata": { "resourceVersion": version, "labels": labels } });
        Some(Write::PatchNode { name: machine.name.clone(), patch })
    });
    writes.collect()
}
