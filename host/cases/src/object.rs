//! Makes whole Kubernetes objects of the parts that a case gives.

use std::sync::LazyLock;

use haulout_api::{
    config::{nearest, suggest},
    labels::is_object_name,
};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::ObjectMeta;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::source::{Flaw, require, typed};

pub(crate) const DEFAULT_NAMESPACE: &str = "default";
pub(crate) const CLAIM: &str = "PersistentVolumeClaim";
/// Where a claim names its PersistentVolume.
pub(crate) const VOLUME_NAME: &str = "/spec/volumeName";

/// The kinds of the core API group, to which nothing can add.
const CORE_KINDS: [&str; 16] = [
    "ComponentStatus",
    "ConfigMap",
    "Endpoints",
    "Event",
    "LimitRange",
    "Namespace",
    "Node",
    "PersistentVolume",
    CLAIM,
    "Pod",
    "PodTemplate",
    "ReplicationController",
    "ResourceQuota",
    "Secret",
    "Service",
    "ServiceAccount",
];

static NODE: LazyLock<Value> = LazyLock::new(schema::<Node>);
static POD: LazyLock<Value> = LazyLock::new(schema::<Pod>);
static METADATA: LazyLock<Value> = LazyLock::new(schema::<ObjectMeta>);

/// An object as a case has it.
pub(crate) type Partial = Map<String, Value>;

/// Whether an object is of this kind in the core API group.
pub(crate) fn is_a(object: &Value, kind: &str) -> bool {
    object["apiVersion"] == "v1" && object["kind"] == kind
}

/// The text at a JSON pointer, which is empty if there is none.
pub(crate) fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// Completes an object that is known, unless it says otherwise, to be of this kind and name.
pub(crate) fn presume(part: Partial, kind: &str, name: &str, node: &str) -> Result<Value, Flaw> {
    let mut object = Value::Object(part);
    fill(&mut object, &json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}));
    complete(object, node)
}

/// Checks an object, and adds what a cluster would have. Pods are bound to `node` by default.
pub(crate) fn complete(mut object: Value, node: &str) -> Result<Value, Flaw> {
    check_keys(&object["metadata"], &METADATA, true).map_err(|flaw| flaw.below("metadata"))?;
    check_identity(&object)?;
    if is_namespaced(&object) {
        fill(&mut object, &json!({"metadata": {"namespace": DEFAULT_NAMESPACE}}));
    }
    let uid = ["/kind", "/metadata/namespace", "/metadata/name"].map(|at| text(&object, at));
    let uid = uid.join(".").to_lowercase();
    fill(&mut object, &json!({"metadata": {"uid": uid}}));

    if is_a(&object, "Node") {
        fill(&mut object, &json!({"spec": {}, "status": {}}));
        Ok(ready_by_default(normalise::<Node>(&object, &NODE)?))
    } else if is_a(&object, "Pod") {
        fill(&mut object, &json!({"spec": {"nodeName": node}, "status": {"phase": "Running"}}));
        let pod = normalise::<Pod>(&object, &POD)?;
        Ok(if pod["status"]["phase"] == "Running" { ready_by_default(pod) } else { pod })
    } else {
        typed::<ObjectMeta>(object["metadata"].clone()).map_err(|flaw| flaw.below("metadata"))?;
        Ok(object)
    }
}

/// Whether an object is of one of Kubernetes' own kinds that live in a namespace.
fn is_namespaced(object: &Value) -> bool {
    let kind = text(object, "/kind");
    match text(object, "/apiVersion").rsplit_once('/').map_or("", |(group, _)| group) {
        "" => !["ComponentStatus", "Namespace", "Node", "PersistentVolume"].contains(&kind),
        "apps"
        | "autoscaling"
        | "batch"
        | "coordination.k8s.io"
        | "discovery.k8s.io"
        | "events.k8s.io"
        | "policy" => true,
        "networking.k8s.io" => ["Ingress", "NetworkPolicy"].contains(&kind),
        "rbac.authorization.k8s.io" => kind.starts_with("Role"),
        "resource.k8s.io" => kind.starts_with("ResourceClaim"),
        "storage.k8s.io" => kind == "CSIStorageCapacity",
        _ => false,
    }
}

/// Refuses what a cluster would, as a plugin would otherwise just fail to find the object.
fn check_identity(object: &Value) -> Result<(), Flaw> {
    require(!is_a(object, "List"), "kind", "put the list's `items` under `objects` instead")?;
    for pointer in ["/apiVersion", "/kind", "/metadata/name"] {
        if text(object, pointer).is_empty() {
            let key = pointer[1..].replace('/', ".");
            return Err(Flaw::new(format!("an object needs `{key}`, as text")));
        }
    }
    let (api_version, kind) = (text(object, "/apiVersion"), text(object, "/kind"));
    let is_grouped = api_version.contains('/') && api_version.splitn(2, '/').all(is_object_name);
    require(is_grouped || api_version == "v1", "apiVersion", "write v1, or GROUP/VERSION")?;
    let is_word = kind.starts_with(|c: char| c.is_ascii_uppercase())
        && kind.chars().all(|c| c.is_ascii_alphanumeric());
    if is_grouped {
        return require(is_word, "kind", "write one word, such as PodDisruptionBudget");
    }
    let advice = nearest(kind, &CORE_KINDS)
        .map_or_else(|| "put its API group in apiVersion".into(), |_| suggest(kind, &CORE_KINDS));
    require(CORE_KINDS.contains(&kind), "kind", format!("v1 has no kind {kind:?}; {advice}"))?;
    let is_misplaced = kind == "Node" && !text(object, "/metadata/namespace").is_empty();
    require(!is_misplaced, "namespace", "a Node has none; remove it")
        .map_err(|f| f.below("metadata"))
}

/// The object as the API server would write it, with quantities as text, for one.
fn normalise<K: Serialize + DeserializeOwned>(
    written: &Value,
    schema: &Value,
) -> Result<Value, Flaw> {
    check_keys(written, schema, true)?;
    let has = |part: &str, key: &str| schema["properties"][part]["properties"].get(key).is_some();
    for key in written["spec"].as_object().into_iter().flat_map(Map::keys) {
        if let Some(part) = ["metadata", "status"].into_iter().find(|part| has(part, key)) {
            require(has("spec", key), key, format!("move it under `{part}`"))
                .map_err(|flaw| flaw.below("spec"))?;
        }
    }
    let mut object = json!(typed::<K>(written.clone())?);
    // Brings back the fields of later versions of Kubernetes.
    fill(&mut object, written);
    Ok(object)
}

fn ready_by_default(mut object: Value) -> Value {
    let conditions = &mut object["status"]["conditions"];
    let mut all = conditions.as_array().cloned().unwrap_or_default();
    if all.iter().all(|condition| condition["type"] != "Ready") {
        all.push(json!({"type": "Ready", "status": "True"}));
    }
    *conditions = all.into();
    object
}

/// Copies from `defaults` whatever `object` lacks, at any depth.
fn fill(object: &mut Value, defaults: &Value) {
    match (object, defaults) {
        (Value::Object(fields), Value::Object(defaults)) => {
            for (key, default) in defaults.iter().filter(|(_, default)| !default.is_null()) {
                fill(fields.entry(key).or_insert(Value::Null), default);
            }
        }
        (Value::Array(items), Value::Array(defaults)) => {
            items.iter_mut().zip(defaults).for_each(|(item, default)| fill(item, default));
        }
        (absent @ Value::Null, _) => absent.clone_from(defaults),
        _ => {}
    }
}

pub(crate) fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// Refuses keys that Kubernetes' types would drop unseen. Kubernetes adds fields over time, so
/// unless the map `is_closed`, only what looks like a slip of the keyboard is refused.
pub(crate) fn check_keys(tree: &Value, schema: &Value, is_closed: bool) -> Result<(), Flaw> {
    for (index, item) in tree.as_array().into_iter().flatten().enumerate() {
        check_keys(item, &schema["items"], false).map_err(|flaw| flaw.below(&index))?;
    }
    let (Some(fields), Some(known)) = (tree.as_object(), schema["properties"].as_object()) else {
        return Ok(());
    };
    for (key, value) in fields {
        if let Some(schema) = known.get(key) {
            check_keys(value, schema, false).map_err(|flaw| flaw.below(key))?;
            continue;
        }
        let valid: Vec<&str> = known.keys().map(String::as_str).collect();
        let is_slip = nearest(key, &valid).is_some_and(|name| name.len().abs_diff(key.len()) < 2);
        let fix = match known.iter().find(|(_, child)| child["properties"].get(key).is_some()) {
            Some((parent, _)) if !is_slip => format!("move it under `{parent}`"),
            _ => suggest(key, &valid),
        };
        require(!is_closed && !is_slip, key, format!("unknown key {key:?}; {fix}"))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(yaml: &str) -> Result<Value, Flaw> {
        presume(serde_saphyr::from_str(yaml).unwrap(), "Pod", "p", "n1")
    }

    #[test]
    fn what_a_case_says_wins_over_the_defaults() {
        let plain = pod("{}").unwrap();
        assert_eq!(plain["spec"]["nodeName"], "n1");
        assert_eq!(plain["status"]["conditions"], json!([{"type": "Ready", "status": "True"}]));

        let pending = pod("{spec: {nodeName: ''}, status: {phase: Pending}}").unwrap();
        assert_eq!(pending["spec"]["nodeName"], "");
        assert_eq!(pending["status"], json!({"phase": "Pending"}));
        let unready = pod("status: {conditions: [{type: Ready, status: 'False'}]}").unwrap();
        assert_eq!(unready["status"]["conditions"], json!([{"type": "Ready", "status": "False"}]));
    }

    #[test]
    fn an_object_that_needs_a_namespace_gets_the_default_one() {
        for (api_version, kind, namespace) in [
            ("policy/v1", "PodDisruptionBudget", "default"),
            ("v1", "ConfigMap", "default"),
            ("v1", "PersistentVolume", ""),
            ("storage.k8s.io/v1", "VolumeAttachment", ""),
        ] {
            let object =
                json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}});
            assert_eq!(text(&complete(object, "n1").unwrap(), "/metadata/namespace"), namespace);
        }
    }

    #[test]
    fn quantities_become_text_and_newer_fields_survive() {
        let pod = pod("spec: {containers: [{resources: {limits: {cpu: 2}}, teleport: true}]}");
        let container = &pod.unwrap()["spec"]["containers"][0];
        assert_eq!(container["resources"]["limits"]["cpu"], "2");
        assert_eq!(container["teleport"], true);
    }
}
