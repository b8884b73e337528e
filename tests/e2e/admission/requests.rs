//! The webhooks of NVSentinel's kinds.

use std::net::SocketAddr;

use haulout_api::maintenance_request::MaintenanceRequest;
use haulout_lab::{eventually, until};
use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, RoleBinding};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{installed_with, start, submit};
use crate::support::{
    NAMESPACE, Operator, Site,
    chart::{disown_crd, overlay},
    shell::Ended,
};

const REQUESTS: &str = "maintenancerequests.nvsentinel.dgxc.nvidia.com";
const TRIAL: &str = "create --dry-run=server --output=json";

/// A request as the vendor's manual writes one.
pub fn request(name: &str, node: &str) -> Value {
    json!({
        "apiVersion": "nvsentinel.dgxc.nvidia.com/v1",
        "kind": "MaintenanceRequest",
        "metadata": {"name": name},
        "spec": {"healthEvent": {
            "version": 1,
            "agent": "cloud-notices",
            "componentClass": "Node",
            "checkName": "ScheduledHostMaintenance",
            "nodeName": node,
            "isHealthy": false,
            "isFatal": false,
            "recommendedAction": "RESTART_VM",
            "message": "the provider will restart this host",
        }},
    })
}

pub async fn wait_for_condition(site: &Site, name: &str, type_: &str) {
    let is_true = |it: &MaintenanceRequest| {
        it.status.as_ref().and_then(|it| it.condition(type_)).is_some_and(|it| it.status == "True")
    };
    site.wait_for(name, is_true).await;
}

fn with_spec(mut manifest: Value, spec: Value) -> Value {
    overlay(&mut manifest["spec"], spec);
    manifest
}

fn event(fields: Value) -> Value {
    Value::from_iter([("healthEvent", fields)])
}

async fn try_validation(site: &Site, tests: &[&str]) -> Ended {
    let request = json!({"apiVersion": "nvsentinel.nvidia.com/v1alpha1", "kind": "ValidationRequest",
        "metadata": {"name": "trial"}, "spec": {"nodes": [{"name": "n1"}], "tests": tests}});
    submit(site, TRIAL, &request).await
}

/// Starts an operator with the controller on, and waits until the mutating webhook is trusted too.
async fn serve(site: &Site, address: SocketAddr) -> Operator {
    let operator = start(site, address, &["--enable=maintenance-request"]).await;
    let trial = async || submit(site, TRIAL, &request("trial", "n1")).await;
    until("a stamp", trial, |ended| ended.out.contains("lifecycle-manager")).await;
    operator
}

#[tokio::test]
async fn a_request_is_stamped_once_and_each_mistake_is_refused() {
    let values = json!({"controllers": {"maintenance-request": true}});
    let (site, address) = installed_with(&["n1", "n2"], values).await;
    let _operator = serve(&site, address).await;
    let trial = async |spec| submit(&site, TRIAL, &with_spec(request("trial", "n1"), spec)).await;

    for (spec, why) in [
        (event(Value::Null), "spec.healthEvent: it is missing"),
        (event(json!({"nodeName": ""})), "spec.healthEvent.nodeName: it is empty"),
        (event(json!({"nodeName": "n3"})), "there is no node n3"),
        (event(json!({"nodeName": "n1/status"})), "no node can have this name"),
        (event(json!({"isHealthy": true})), "spec.healthEvent.isHealthy"),
        (event(json!({"version": 0})), "spec.healthEvent.version"),
        (json!({"startTime": "2001-01-01T00:00:00Z"}), "is in the past"),
    ] {
        trial(spec).await.exits(1).complains(&[why]);
    }

    let given = json!({"id": "7", "generatedTimestamp": "2001-01-01T01:00:00+01:00", "recommendedAction": 15, "rack": [4]});
    let mut unnamed = with_spec(request("", "n1"), event(given.clone()));
    unnamed["metadata"] = json!({"generateName": "notice-"});
    let admitted = submit(&site, TRIAL, &unnamed).await.exits(0).json();
    let kept = &admitted["spec"]["healthEvent"];
    given.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(kept[field], *value));
    assert_eq!(kept["metadata"]["maintenanceRequestName"], admitted["metadata"]["name"]);

    let notice = request("notice", "n1");
    let stored = submit(&site, "apply --server-side --output=json", &notice).await.exits(0).json();
    let stamped = &stored["spec"]["healthEvent"];
    let stamps = json!({"maintenanceRequestName": "notice", "maintenanceRequestRequesterAgent": "cloud-notices"});
    assert_eq!([&stamped["agent"], &stamped["metadata"]], [&json!("lifecycle-manager"), &stamps]);
    let groups: Vec<_> = stamped["id"].as_str().unwrap().split('-').map(str::len).collect();
    assert_eq!(
        (&groups[..], stamped["generatedTimestamp"].is_string()),
        (&[8, 4, 4, 4, 12][..], true)
    );
    wait_for_condition(&site, "notice", "Drained").await;
    for again in ["apply --server-side", "apply", "apply", "replace --dry-run=server"] {
        let now = submit(&site, &format!("{again} --output=json"), &notice).await.exits(0).json();
        assert_eq!([&now["spec"], &now["metadata"]["generation"]], [&stored["spec"], &json!(1)]);
    }

    let edit = async |spec| submit(&site, "apply", &with_spec(notice.clone(), spec)).await;
    for field in ["message", "id", "rack"] {
        let why = format!("spec.healthEvent.{field}: it cannot change");
        edit(event(json!({field: "other"}))).await.exits(1).complains(&[&why]);
    }
    edit(json!({"startTime": "2001-01-01T00:00:00Z"})).await.exits(1).complains(&["in the past"]);
    edit(json!({"startTime": "2999-01-01T00:00:00Z"})).await.exits(0);

    trial(json!({}))
        .await
        .exits(1)
        .complains(&["n1 already has the open MaintenanceRequest notice"]);
    submit(&site, "create", &notice).await.exits(1).complains(&["AlreadyExists"]);
    trial(event(json!({"nodeName": "n2"}))).await.exits(0);

    try_validation(&site, &[]).await.exits(1).complains(&["no test is configured"]);
    site.configure("validation: {tests: {burn-in: {image: burn-in}}}").await;
    try_validation(&site, &["burnin"])
        .await
        .exits(1)
        .complains(&["there is no test", "\"burn-in\""]);
    try_validation(&site, &["burn-in"]).await.exits(0);

    // The vendor's schema requires nothing.
    disown_crd(&site, REQUESTS).await;
    let mut bare = request("trial", "n2");
    bare.as_object_mut().unwrap().remove("spec");
    let refusal = async || submit(&site, TRIAL, &bare).await.err;
    until("the webhook's refusal", refusal, |why| why.contains("healthEvent: it is missing")).await;

    // A claim or a node that cannot be read is left to the controller.
    trial(json!({})).await.exits(1);
    site.delete::<RoleBinding>(&format!("{NAMESPACE}/haulout-leases")).await;
    eventually("the claim to be unreadable", async || trial(json!({})).await.code == Some(0)).await;
    site.delete::<ClusterRoleBinding>("haulout").await;
    let elsewhere = async || trial(event(json!({"nodeName": "n3"}))).await.code;
    until("nodes to be unreadable", elsewhere, |code| *code == Some(0)).await;
}

#[tokio::test]
async fn with_the_controller_off_ours_can_only_be_let_go_and_nvsentinels_are_left_alone() {
    let values = json!({"controllers": {"maintenance-request": true}});
    let (site, address) = installed_with(&["n1", "n2"], values).await;
    let mut operator = serve(&site, address).await;
    let notice = request("notice", "n1");
    submit(&site, "apply", &notice).await.exits(0);
    wait_for_condition(&site, "notice", "HealthEventEmitted").await;
    operator.end_with(Signal::TERM).await;
    let _operator = start(&site, address, &[]).await;

    let fix = ["controller is off", "controllers.maintenance-request"];
    let trial = async || submit(&site, TRIAL, &request("other", "n2")).await;
    trial().await.exits(1).complains(&fix);
    let later = with_spec(notice.clone(), json!({"startTime": "2999-01-01T00:00:00Z"}));
    submit(&site, "apply", &later).await.exits(1).complains(&fix);
    submit(&site, "apply", &notice).await.exits(0);
    // A manifest has no finalizer, so this is one way to remove it.
    let replaced = submit(&site, "replace --dry-run=server --output=json", &notice).await.exits(0);
    assert_eq!(replaced.json()["metadata"]["finalizers"], Value::Null);
    site.delete::<MaintenanceRequest>("notice").await;
    site.wait_until_gone::<MaintenanceRequest>("notice").await;

    disown_crd(&site, REQUESTS).await;
    assert_eq!(trial().await.exits(0).json()["spec"], request("other", "n2")["spec"]);
    try_validation(&site, &["theirs"]).await.exits(1);
    disown_crd(&site, "validationrequests.nvsentinel.nvidia.com").await;
    try_validation(&site, &["theirs"]).await.exits(0);
}
