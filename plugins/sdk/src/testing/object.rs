//! Kubernetes objects for tests, and the records that the host would make of them.

use serde_json::{Value, json};

use crate::annotation::Claim;
use crate::bindings::wit::kubernetes::Collection;
use crate::kubernetes::{NODES, PODS, Resource};
use crate::{Controller, Node, Pod, PodPhase, Taint};

/// An object with only a name. Give it a [`namespace`](Object::namespace) if it needs one.
pub fn object(resource: Resource, name: &str) -> Object {
    let metadata = json!({"name": name, "uid": format!("uid-{name}"), "resourceVersion": "1"});
    let json = json!({"apiVersion": resource.api_version, "metadata": metadata});
    Object { api_version: resource.api_version.into(), resource: resource.plural.into(), json }
}

/// A Ready node without labels.
pub fn node(name: &str) -> Object {
    object(NODES, name).with(json!({"kind": "Node", "spec": {}})).ready(true)
}

/// A running, Ready pod without a controller.
pub fn pod(namespace: &str, name: &str) -> Object {
    let pod = object(PODS, name).with(json!({"kind": "Pod", "spec": {}}));
    pod.namespace(namespace).phase("Running").ready(true)
}

/// A Kubernetes object under construction.
#[derive(Debug, Clone)]
#[must_use]
pub struct Object {
    pub(super) api_version: String,
    pub(super) resource: String,
    pub(super) json: Value,
}

impl Object {
    /// Applies a JSON merge patch: objects are merged, `null` removes, anything else replaces.
    pub fn with(mut self, patch: Value) -> Self {
        merge(&mut self.json, patch);
        self
    }

    /// Puts it in a namespace.
    pub fn namespace(self, namespace: &str) -> Self {
        let uid = format!("uid-{namespace}-{}", self.name());
        self.with(json!({"metadata": {"namespace": namespace, "uid": uid}}))
    }

    /// Sets a label.
    pub fn label(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    /// Sets an annotation.
    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    /// Merges fields into its `spec`.
    pub fn spec(self, fields: Value) -> Self {
        self.with(Value::from_iter([("spec", fields)]))
    }

    /// Merges fields into its `status`.
    pub fn status(self, fields: Value) -> Self {
        self.with(Value::from_iter([("status", fields)]))
    }

    /// Makes `Ready` its one condition.
    pub fn ready(self, ready: bool) -> Self {
        let status = if ready { "True" } else { "False" };
        self.status(json!({"conditions": [{"type": "Ready", "status": status}]}))
    }

    /// Begins its deletion.
    pub fn terminating(self) -> Self {
        self.with(json!({"metadata": {"deletionTimestamp": "1970-01-01T00:00:00Z"}}))
    }

    /// Gives it a controller from `apps/v1`, such as a `ReplicaSet`.
    pub fn controller(self, kind: &str, name: &str) -> Self {
        let owner =
            json!({"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": true});
        self.with(json!({"metadata": {"ownerReferences": [owner]}}))
    }

    /// Cordons a node.
    pub fn cordoned(self) -> Self {
        self.spec(json!({"unschedulable": true}))
    }

    /// Binds a pod to a node.
    pub fn on_node(self, node: &str) -> Self {
        self.spec(json!({"nodeName": node}))
    }

    /// Sets a pod's phase, such as `Succeeded`.
    pub fn phase(self, phase: &str) -> Self {
        self.status(json!({"phase": phase}))
    }

    pub(super) fn name(&self) -> &str {
        self.key().1
    }

    /// Its namespace and name.
    pub(super) fn key(&self) -> (&str, &str) {
        let field = |name| self.json["metadata"][name].as_str().unwrap_or_default();
        (field("namespace"), field("name"))
    }

    pub(super) fn is_in(
        &self,
        Collection { api_version, resource, namespace }: &Collection,
    ) -> bool {
        (&self.api_version, &self.resource) == (api_version, resource)
            && namespace.as_ref().is_none_or(|namespace| namespace == self.key().0)
    }

    pub(super) fn to_node(&self) -> Node {
        let Claim { name, uid, labels, annotations, .. } = self.to_claim();
        let taints = items(&self.json["spec"]["taints"]).map(|taint| Taint {
            key: text(&taint["key"]),
            value: text(&taint["value"]),
            effect: text(&taint["effect"]),
        });
        let unschedulable = self.json["spec"]["unschedulable"] == true;
        let (taints, ready) = (taints.collect(), self.is_ready());
        Node { name, uid, labels, annotations, taints, unschedulable, ready }
    }

    pub(super) fn to_pod(&self) -> Pod {
        let Claim { namespace, name, uid, labels, annotations, .. } = self.to_claim();
        let (metadata, status) = (&self.json["metadata"], &self.json["status"]);
        let controller = items(&metadata["ownerReferences"]).find(|o| o["controller"] == true);
        let volumes = || items(&self.json["spec"]["volumes"]);
        let started_at = text(&status["startTime"]).parse::<jiff::Timestamp>().ok();
        Pod {
            namespace,
            name,
            uid,
            labels,
            annotations,
            controller: controller.map(|owner| Controller {
                api_version: text(&owner["apiVersion"]),
                kind: text(&owner["kind"]),
                name: text(&owner["name"]),
            }),
            phase: match status["phase"].as_str() {
                Some("Pending") | None => PodPhase::Pending,
                Some("Running") => PodPhase::Running,
                Some("Succeeded") => PodPhase::Succeeded,
                Some("Failed") => PodPhase::Failed,
                Some(_) => PodPhase::Unknown,
            },
            ready: self.is_ready(),
            terminating: metadata["deletionTimestamp"].is_string(),
            started_at: started_at.and_then(|time| time.as_millisecond().try_into().ok()),
            empty_dirs: volumes()
                .filter(|volume| volume["emptyDir"].is_object())
                .map(|volume| text(&volume["name"]))
                .collect(),
            claims: volumes()
                .filter_map(|volume| volume["persistentVolumeClaim"].get("claimName").map(text))
                .collect(),
        }
    }

    pub(super) fn to_claim(&self) -> Claim {
        let metadata = &self.json["metadata"];
        Claim {
            namespace: text(&metadata["namespace"]),
            name: text(&metadata["name"]),
            uid: text(&metadata["uid"]),
            labels: pairs(&metadata["labels"]),
            annotations: pairs(&metadata["annotations"]),
            storage_class: self.json["spec"].get("storageClassName").map(text),
            persistent_volume: text(&self.json["spec"]["volumeName"]),
            leaving: Vec::new(),
        }
    }

    fn is_ready(&self) -> bool {
        items(&self.json["status"]["conditions"])
            .any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
    }
}

fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(target), Value::Object(patch)) => {
            for (key, value) in patch {
                if value.is_null() {
                    target.remove(&key);
                } else {
                    merge(target.entry(key).or_insert(json!({})), value);
                }
            }
        }
        (target, patch) => *target = patch,
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn pairs(value: &Value) -> Vec<(String, String)> {
    let entries = value.as_object().into_iter().flatten();
    let mut pairs: Vec<_> = entries.map(|(key, value)| (key.clone(), text(value))).collect();
    pairs.sort();
    pairs
}
