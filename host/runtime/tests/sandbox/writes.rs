//! A driver's writes to a real API server, which would allow them all.

use haulout_api::{config::Verb, names::DRIVER_MANAGER};
use haulout_lab::{Identity, Lab};
use haulout_runtime::{Cluster, Delivery, Fault, HttpFate, Options};
use haulout_test_guests::DRIVER_PROBE;
use k8s_openapi::api::core::v1::{ConfigMap, Node};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::{
    drivers::{Fixed, stop},
    support::{Probe, assert_mentions, compile, request, target},
};

/// The operator's namespace, for these tests.
const HOME: &str = "kube-public";

fn rule(group: &str, resource: &str, verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": [resource], "verbs": verbs})
}

fn map(verb: &str, mut write: Value) -> Value {
    (write["resource"], write["name"]) = ("configmaps".into(), "lock".into());
    write["namespace"] = write.get("namespace").cloned().unwrap_or("default".into());
    json!({"act": {verb: write}})
}

fn create() -> Value {
    map("create", json!({"body": {"metadata": {"name": "lock"}, "data": {"a": ""}}}))
}

async fn write(probe: &Probe, settings: Value) -> Result<Result<String, String>, Fault> {
    stop(&probe.configure(settings).await).await
}

#[tokio::test]
async fn writes_are_made_by_grant_and_within_bounds_that_no_grant_moves() {
    let lab = Lab::start_api_only().await;
    let cluster = Cluster { client: lab.client_as(Identity::Admin), namespace: HOME.into() };
    let options = Options { cluster: Some(cluster), ..Options::default() };
    let rules =
        [rule("", "configmaps", &["create", "patch", "delete"]), rule("", "nodes", &["patch"])];
    let probe =
        Probe::of(compile(DRIVER_PROBE, options).await).granted(json!({"kubernetes": rules}));

    only_a_task_may_write(&probe).await;
    some_writes_are_beyond_every_grant(&probe).await;
    preconditions_hold(&lab, &probe).await;
    only_a_nodes_foreign_labels_may_change(&lab, &probe).await;

    let dropping = probe.tapped(create(), Fixed::new(HttpFate::Sent(Delivery::Dropped))).await;
    assert_mentions(stop(&dropping).await.unwrap().unwrap_err(), "NoReply");
    assert!(
        lab.list::<ConfigMap>().await.iter().all(|map| map.metadata.name != Some("lock".into()))
    );

    let tap = Fixed::new(HttpFate::Sent(Delivery::ReplyLost));
    let lost = stop(&probe.tapped(create(), tap.clone()).await).await;
    assert_mentions(lost.unwrap().unwrap_err(), "NoReply");
    lab.get::<ConfigMap>("lock").await;
    assert_eq!(tap.writes.lock().unwrap()[0].verb, Verb::Create);
}

async fn only_a_task_may_write(probe: &Probe) {
    let plugin = probe.configure(create()).await;
    for fault in [
        plugin.inventory().await.result.unwrap_err(),
        plugin.assess().await.result.unwrap_err(),
        plugin.check_backend(&request("pass"), target()).await.result.unwrap_err(),
    ] {
        assert_mentions(fault, "may not create configmaps: only a driver's functions that take");
    }
    let reader = probe.clone().granted(json!({"kubernetes": [rule("", "configmaps", &["get"])]}));
    assert_mentions(write(&reader, create()).await.unwrap_err(), "verbs: [create]");
    assert_eq!(write(&probe.clone().read_only(), create()).await, Err(Fault::ReadOnly));
}

async fn some_writes_are_beyond_every_grant(probe: &Probe) {
    let at_home = map("create", json!({"namespace": HOME, "body": {}}));
    assert_mentions(write(probe, at_home).await.unwrap_err(), "Haulout's own namespace");
    for (group, resource) in [
        ("", "secrets"),
        ("", "pods/eviction"),
        ("", "nodes"),
        ("", "namespaces"),
        ("haulout.dev", "nodemaintenances"),
        ("storagenode.io", "nodedrains"),
        ("storage.simplyblock.io", "storagenodeops"),
        ("rbac.authorization.k8s.io", "rolebindings"),
        ("admissionregistration.k8s.io", "validatingwebhookconfigurations"),
    ] {
        let granted = json!({"kubernetes": [rule(group, resource, &["delete"])]});
        let refusal = probe.clone().granted(granted).try_configure(json!({})).await.unwrap_err();
        assert_mentions(refusal, "cannot be granted");

        let version = format!("{group}/v1");
        let object = json!({"apiVersion": version.trim_start_matches('/'), "resource": resource});
        let fault = write(probe, json!({"act": {"delete": object}})).await.unwrap_err();
        assert!(matches!(fault, Fault::ForbiddenWrite { .. }), "{fault}");
    }
}

async fn preconditions_hold(lab: &Lab, probe: &Probe) {
    let refused = async |settings, error| {
        assert_mentions(write(probe, settings).await.unwrap().unwrap_err(), error);
    };
    let patch =
        |metadata| map("patch", json!({"body": {"metadata": metadata, "data": {"a": "b"}}}));
    refused(patch(json!({})), "NotFound").await;
    assert_mentions(write(probe, create()).await.unwrap().unwrap(), r#""name":"lock""#);
    refused(create(), "Conflict").await;
    refused(patch(json!({"uid": "another"})), "Conflict").await;
    refused(patch(json!({"resourceVersion": "1"})), "Conflict").await;
    refused(patch(json!({"labels": {"not a key": ""}})), "Refused").await;
    refused(map("patch", json!({"body": []})), "not a JSON object").await;

    let uid = lab.get::<ConfigMap>("lock").await.uid();
    write(probe, patch(json!({"uid": uid}))).await.unwrap().unwrap();
    let stored = lab.get::<ConfigMap>("lock").await;
    assert_eq!(stored.managed_fields()[0].manager.as_deref(), Some(DRIVER_MANAGER));
    assert_eq!(stored.data.unwrap()["a"], "b");

    refused(map("delete", json!({"uid": "another"})), "Conflict").await;
    refused(map("delete", json!({"uid": ""})), "Conflict").await;
    write(probe, map("delete", json!({"uid": uid}))).await.unwrap().unwrap();
    refused(map("delete", json!({"uid": uid})), "NotFound").await;
}

async fn only_a_nodes_foreign_labels_may_change(lab: &Lab, probe: &Probe) {
    lab.apply(r#"{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"}}"#).await;
    let uid = lab.get::<Node>("n1").await.uid();
    let patch = |body| json!({"act": {"patch": {"resource": "nodes", "name": "n1", "body": body}}});
    for body in [
        json!({"spec": {"unschedulable": true}}),
        json!({"metadata": {"annotations": {"a": "b"}}}),
        json!({"metadata": {"labels": null}}),
        json!({"metadata": null}),
        json!({"metadata": {"labels": {"a": "b", "haulout.dev/skip": null}}}),
        json!({"metadata": {"labels": {"test.haulout.dev/act": "pass"}}}),
    ] {
        assert_mentions(write(probe, patch(body)).await.unwrap_err(), "only a Node's labels");
    }
    let relabel = json!({"metadata": {"uid": uid, "labels": {"store/service": "stop"}}});
    write(probe, patch(relabel)).await.unwrap().unwrap();
    assert_eq!(json!(lab.get::<Node>("n1").await.labels()), json!({"store/service": "stop"}));
}
