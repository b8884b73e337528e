//! Reads from a real API server.

use haulout_api::units::ByteSize;
use haulout_lab::{Identity, Lab};
use haulout_runtime::{Collection, Fault, Reads};
use k8s_openapi::api::core::v1::Node;
use serde_json::{Value, json};

use crate::support::{Probe, assert_mentions, message, parsed, request, target};

fn grants() -> Value {
    json!({"kubernetes": [{
        "apiGroups": ["", "rbac.authorization.k8s.io", "example.com"],
        "resources": ["configmaps", "clusterroles", "widgets"],
        "verbs": ["get", "list"],
    }]})
}

async fn setup() -> (Lab, Probe) {
    let lab = Lab::start_api_only().await;
    for (name, team) in [("a", "ops"), ("b", "ops"), ("c", "web")] {
        add_config_map(&lab, name, team, "").await;
    }
    let probe = Probe::in_lab(&lab, Identity::Admin).await.granted(grants());
    (lab, probe)
}

async fn add_config_map(lab: &Lab, name: &str, team: &str, text: &str) {
    let metadata = json!({"name": name, "namespace": "default", "labels": {"team": team}});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"text": text}});
    lab.apply(&map.to_string()).await;
}

/// Settings for a read of the ConfigMaps in `default`, with some changes.
fn read(act: &str, changes: &Value) -> Value {
    let mut settings = json!({"act": act, "kubernetes": {"namespace": "default"}});
    for (key, value) in changes.as_object().unwrap() {
        settings["kubernetes"][key] = value.clone();
    }
    settings
}

fn names(objects: &Value) -> Vec<&str> {
    let name = |object| Value::pointer(object, "/metadata/name").unwrap().as_str().unwrap();
    objects.as_array().unwrap().iter().map(name).collect()
}

#[tokio::test]
async fn granted_objects_are_read_and_recorded() {
    let (_lab, probe) = setup().await;
    let call = probe.call(read("get", &json!({"name": "a"}))).await;
    let collection = Collection {
        api_version: "v1".into(),
        resource: "configmaps".into(),
        namespace: Some("default".into()),
    };
    assert_eq!(call.reads, Reads { collections: [collection].into(), ..Reads::default() });
    let object = parsed(message(call));
    assert_eq!(object["metadata"]["labels"]["team"], "ops");
    assert_eq!(object["metadata"]["managedFields"], json!([]));
    assert_eq!(parsed(probe.run(read("get", &json!({"name": "absent"}))).await), Value::Null);

    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "resource": "clusterroles",
        "namespace": null, "name": "system:node",
    });
    assert_eq!(parsed(probe.run(read("get", &role)).await)["metadata"]["name"], "system:node");

    let list = async |query| parsed(probe.run(read("list", &query)).await);
    let first = list(json!({"labelSelector": "team in (ops)", "limit": 1})).await;
    let second = list(json!({"labelSelector": "team in (ops)", "cursor": first["next"]})).await;
    assert_eq!((names(&first["items"]), names(&second["items"])), (vec!["a"], vec!["b"]));
    assert_eq!(second["next"], Value::Null);
    let everywhere = list(json!({"namespace": null, "fieldSelector": "metadata.name=c"})).await;
    assert_eq!(names(&everywhere["items"]), ["c"]);
}

#[tokio::test]
async fn text_from_a_plugin_cannot_reshape_a_request() {
    let (_lab, probe) = setup().await;
    for (field, text) in [
        ("name", ""),
        ("name", ".."),
        ("name", "../secrets/token"),
        ("name", "..%2Fsecrets"),
        ("name", "a/status"),
        ("name", "a?watch=true"),
        ("namespace", ""),
        ("namespace", "default/secrets?"),
        ("apiVersion", "/v1"),
        ("apiVersion", "v1?"),
        ("apiVersion", "example.com/../../api/v1"),
    ] {
        let report = probe.run(read("get", &json!({"name": "a", field: text}))).await.unwrap();
        assert_mentions(report, "is not a");
    }
    let smuggled = probe.run(read("list", &json!({"labelSelector": "team=ops&watch=true"}))).await;
    assert_mentions(smuggled.unwrap(), "400 Bad Request");
}

#[tokio::test]
async fn failures_never_pass_for_an_absent_object() {
    let (lab, probe) = setup().await;
    for act in ["get", "list"] {
        for version in ["v1", "example.com/v1"] {
            let unserved = read(act, &json!({"apiVersion": version, "resource": "widgets"}));
            assert_mentions(probe.run(unserved).await.unwrap(), "UnknownResource");
        }
    }

    let unprivileged = Probe::in_lab(&lab, Identity::Unprivileged).await.granted(grants());
    let forbidden = unprivileged.run(read("get", &json!({"name": "a"}))).await;
    assert_mentions(forbidden.unwrap(), "cannot exceed the operator's own rights");

    for name in ["x", "y", "z"] {
        add_config_map(&lab, name, "bulk", &"x".repeat(900_000)).await;
    }
    let call = probe.limited("memory", "2Mi").call(read("list", &json!({}))).await;
    assert_eq!(call.result, Err(Fault::Input(ByteSize::mib(2))));
    assert_eq!(call.reads.collections.len(), 1);
}

#[tokio::test]
async fn whole_objects_are_those_of_the_node_in_question() {
    let lab = Lab::start_api_only().await;
    for (node, pod) in [("n1", "here"), ("n2", "there")] {
        lab.add_node(node).await;
        lab.add_pod(pod).on(node).await;
    }
    let uid = lab.get::<Node>("n1").await.metadata.uid.unwrap();
    let plugin = Probe::in_lab(&lab, Identity::Admin).await.configure(json!({})).await;
    let ask = async |act| {
        let mut request = request(act);
        request.node.uid.clone_from(&uid);
        let call = plugin.check(&request, target()).await;
        assert_eq!(call.reads, Reads { target_objects: true, ..Reads::default() });
        message(call)
    };

    assert_eq!(parsed(ask("node-object").await)["metadata"]["uid"], uid);
    assert_eq!(names(&parsed(ask("pod-objects").await)), ["here"]);

    lab.delete::<Node>("n1").await;
    assert_mentions(ask("node-object").await.unwrap(), "no longer exists");
    lab.add_node("n1").await;
    for act in ["node-object", "pod-objects"] {
        assert_mentions(ask(act).await.unwrap(), "replaced by a namesake");
    }
}
