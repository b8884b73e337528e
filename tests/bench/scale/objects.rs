//! Nodes and pods as a managed cloud's GPU cluster has them.

use serde_json::{Map, Value, json};

pub const NAMESPACES: usize = 50;
pub const PODS_PER_NODE: usize = 10;
const THEN: &str = "2025-01-01T00:00:00Z";

pub fn node_name(number: usize) -> String {
    format!("ip-10-{:03}-{:03}.region-1.compute.internal", number / 250, number % 250)
}

fn uid(family: usize, number: usize) -> String {
    format!("{family:08x}-0000-4000-8000-{number:012x}")
}

fn numbered(count: usize, entry: impl Fn(usize) -> (String, String)) -> Map<String, Value> {
    (0..count).map(entry).map(|(key, value)| (key, value.into())).collect()
}

pub fn node(number: usize) -> Value {
    let name = node_name(number);
    let mut labels = numbered(38, |it| {
        (format!("feature.node.example.com/property-{it}"), format!("value-{}", (number + it) % 7))
    });
    labels.insert("kubernetes.io/hostname".into(), json!(name));
    labels.insert("nvidia.com/gpu.present".into(), json!("true"));
    let annotations = numbered(8, |it| {
        (format!("agent-{it}.example.com/state"), format!(r#"{{"id":"{}"}}"#, uid(it, number)))
    });
    let conditions = ["Ready", "MemoryPressure", "DiskPressure", "PIDPressure", "KernelDeadlock"];
    let conditions = conditions.map(|type_| {
        json!({"type": type_, "status": if type_ == "Ready" { "True" } else { "False" },
            "reason": "KubeletIsWell", "message": "the kubelet reports nothing amiss",
            "lastHeartbeatTime": THEN, "lastTransitionTime": THEN})
    });
    let images = (0..50).map(|it| {
        let repository = format!("registry.example.com/platform/machine-learning/team-{it}/inference-server-with-a-long-name");
        let names = [format!("{repository}@sha256:{it:064x}"), format!("{repository}:v1.{it}.0")];
        json!({"names": names, "sizeBytes": 1_000_000_000 + it})
    });
    let resources = json!({"cpu": "96", "memory": "1024Gi", "ephemeral-storage": "4Ti", "pods": "110",
        "hugepages-1Gi": "0", "hugepages-2Mi": "0", "nvidia.com/gpu": "8"});
    managed(json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "uid": uid(0, number), "creationTimestamp": THEN,
            "labels": labels, "annotations": annotations},
        "spec": {"providerID": format!("cloud:///region-1a/i-{number:017x}")},
        "status": {
            "capacity": resources, "allocatable": resources, "conditions": conditions,
            "addresses": [{"type": "Hostname", "address": name}, {"type": "InternalDNS", "address": name}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
            "nodeInfo": {"machineID": uid(1, number), "systemUUID": uid(2, number), "bootID": uid(3, number),
                "kernelVersion": "6.8.0", "osImage": "Linux", "containerRuntimeVersion": "containerd://2.1.0",
                "kubeletVersion": "v1.34.3", "kubeProxyVersion": "", "operatingSystem": "linux", "architecture": "amd64"},
            "images": images.collect::<Vec<_>>(),
        },
    }))
}

/// With no grace period, an evicted pod is gone at once, and needs no kubelet.
pub fn pod(node: usize, place: usize) -> Value {
    let number = node * PODS_PER_NODE + place;
    let (app, namespace) = (format!("service-{}-5d8f7c9b6d", number % 2000), number % NAMESPACES);
    let image = "registry.example.com/platform/inference-server:v1.2.3";
    let env = (0..8).map(|it| json!({"name": format!("SETTING_{it}"), "value": uid(it, 0)}));
    let conditions = ["Initialized", "Ready", "ContainersReady", "PodScheduled"]
        .map(|type_| json!({"type": type_, "status": "True", "lastTransitionTime": THEN}));
    managed(json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": format!("{app}-{number:05x}"), "namespace": format!("team-{namespace}"),
            "uid": uid(4, number), "creationTimestamp": THEN,
            "labels": numbered(5, |it| (format!("app.example.com/trait-{it}"), app.clone())),
            "annotations": numbered(3, |it| (format!("network.example.com/lease-{it}"), uid(it, number))),
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app,
                "uid": uid(5, number % 2000), "controller": true}]},
        "spec": {"nodeName": node_name(node), "terminationGracePeriodSeconds": 0,
            "containers": [{"name": "server", "image": image, "env": env.collect::<Vec<_>>(),
                "ports": [{"containerPort": 8080}], "volumeMounts": [{"name": "settings", "mountPath": "/etc/server"}],
                "resources": {"requests": {"cpu": "1", "memory": "2Gi"}, "limits": {"memory": "2Gi"}}}],
            "volumes": [{"name": "settings", "configMap": {"name": app}}]},
        "status": {"phase": "Running", "startTime": THEN, "qosClass": "Burstable", "conditions": conditions,
            "containerStatuses": [{"name": "server", "ready": true, "restartCount": 0, "image": image,
                "imageID": format!("{image}@sha256:{:064x}", 1), "containerID": format!("containerd://{number:064x}"),
                "state": {"running": {"startedAt": THEN}}}]},
    }))
}

/// Adds the record of who has set which field, which is a good part of a real object.
fn managed(mut object: Value) -> Value {
    fn fields(value: &Value) -> Value {
        let keyed = |item: &Value| {
            let key = ["name", "type"].into_iter().find(|key| item[key].is_string())?;
            Some((format!("k:{}", json!({key: item[key]})), fields(item)))
        };
        match value {
            Value::Object(all) => {
                all.iter().map(|(key, it)| (format!("f:{key}"), fields(it))).collect()
            }
            Value::Array(all) => all.iter().filter_map(keyed).collect(),
            _ => json!({}),
        }
    }
    let metadata = &object["metadata"];
    let own = json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
    let entry = |subresource: &str, owned: Value| {
        json!({"manager": "kubelet", "operation": "Update", "apiVersion": "v1", "time": THEN,
            "fieldsType": "FieldsV1", "fieldsV1": fields(&owned), "subresource": subresource})
    };
    object["metadata"]["managedFields"] = json!([
        entry("", json!({"metadata": own, "spec": object["spec"]})),
        entry("status", json!({"status": object["status"]})),
    ]);
    object
}
