//! `haulout breaker`, and what `status`, `release` and `cleanup` make of faults and validations.

use haulout_api::{
    health::{HealthEvent, RecommendedAction},
    maintenance::Phase,
    maintenance_request::{self, MaintenanceRequest},
    names::FAULTS_ANNOTATION,
    quarantine_drain::QuarantineDrain,
    validation::{self, ValidationRequest},
};
use haulout_lab::{eventually, until};
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{
    Operator, Site,
    events::{self, Monitor, fault},
    shell::haulout,
    steps::*,
};

/// Waits until `haulout status` prints these words, in which any run of spaces counts as one.
async fn status_says(site: &Site, words: &str) {
    let printed = async || {
        let out = haulout(site, "status").await.exits(0).out;
        out.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    };
    until(&format!("the status to say {words:?}"), printed, |out| out.contains(words)).await;
}

async fn quarantine_in(site: &Site, node: &str, phase: Phase) -> String {
    eventually(&format!("the drain of {node} to be {phase}"), async || {
        let mut drains = site.list::<QuarantineDrain>().await.into_iter();
        let drain = drains.find(|drain| drain.spec.node_name == node)?;
        (drain.status.as_ref()?.drain.phase == phase).then(|| drain.name_any())
    })
    .await
}

fn validation_request(metadata: &Value, node: &str) -> String {
    let mut request = json!({"apiVersion": "nvsentinel.nvidia.com/v1alpha1"});
    (request["kind"], request["metadata"]) = (json!("ValidationRequest"), metadata.clone());
    request["spec"] = json!({"nodes": [{"name": node}], "tests": ["endless"]});
    request.to_string()
}

#[tokio::test]
async fn faults_are_shown_let_through_and_dismissed_and_a_release_waits_for_its_tests() {
    let site = Site::new(&["n1", "n2", "n3", "n4"]).await;
    let settings = json!({
        "quarantine": {"circuitBreaker": {"enabled": true, "percentage": 100, "maxNodes": 2}},
        "validation": {
            "tests": {"good": {"image": "lab/pass"}, "bad": {"image": "lab/fail"}},
            "providers": {"k8s-job-provider": {"retries": 0}},
            "afterRepair": {"tests": ["good"]},
            "beforeRelease": {"tests": ["bad"]},
        },
    });
    let (mut operator, monitor) = events::operator(&site, settings).await;
    haulout(&site, "breaker reset").await.exits(0).prints(&["closed already"]);
    assert_eq!(haulout(&site, "status -o json").await.exits(0).json().get("faults"), None);

    let (recommended_action, message) = (RecommendedAction::RESTART_BM, "it\nfell".into());
    monitor.send(HealthEvent { recommended_action, message, ..fault("n1", "Xid") }).await;
    let first = quarantine_in(&site, "n1", Phase::Drained).await;
    let closed = haulout(&site, "breaker status").await.exits(0);
    closed.prints(&["is closed", "cordoned 1 node in the last 5m, and it trips at 2"]);
    monitor.send(fault("n2", "Xid")).await;
    monitor.send(fault("n3", "Ecc")).await;
    quarantine_in(&site, "n2", Phase::Drained).await;
    // Drained for a fault, a node is unavailable and takes no slot.
    status_says(&site, " 4 0/1 2").await;
    haulout(&site, "status").await.exits(0).prints(&[
        "The circuit breaker tripped at",
        "the faults of 1 node wait (n3)",
        "n1 Xid enforced RESTART_BM",
        "Xid from gpu-health-monitor: it fell\n",
        "n3 Ecc pending -",
        &format!("{first} n1 Drained"),
    ]);
    let one = haulout(&site, "status n3 -o yaml").await.exits(0).yaml();
    assert_eq!((&one["faults"][0]["state"], &one["faults"][1]), (&json!("pending"), &Value::Null));
    assert_eq!((&one["breaker"]["waiting"], one.get("quarantineDrains")), (&json!(["n3"]), None));

    haulout(&site, "breaker status -o json").await.exits(1);
    assert!(!is_cordoned(&site, "n3").await);
    haulout(&site, "breaker reset").await.exits(0).prints(&["1 node are acted on now (n3)"]);
    quarantine_in(&site, "n3", Phase::Drained).await;

    let refused = haulout(&site, "release n1").await.exits(1);
    refused.prints(&["stays cordoned for Quarantine/n1"]);
    refused.complains(&["1 open fault: Xid from", "haulout release n1 --force"]);
    haulout(&site, "release n1 --force").await.exits(0).prints(&[
        "dismissed Xid from gpu-health-monitor",
        "node n1 must pass good before it is released",
        "node n1 is back in service",
    ]);

    drain(&site, "n4").await;
    let failed = haulout(&site, "release n4").await.exits(1);
    failed.prints(&["node n4 must pass bad before", "Failed: ValidationRequest n4-validation-"]);
    let command = failed.err.split('`').nth(1).unwrap();
    let status = haulout(&site, "status").await.exits(0);
    status.prints(&["n4 Failed bad", "its nodes stay gated"]);
    assert!(!status.out.contains("n1-validation"), "{}", status.out);
    site.kubectl(&command.split(' ').skip(1).collect::<Vec<_>>()).await;
    status_says(&site, " 4 0/1 2").await;

    drain(&site, "n2").await;
    let still_out = haulout(&site, "release n2").await.exits(0);
    still_out.prints(&["node n2 stays cordoned for Quarantine/n2"]);
    still_out.complains(&["release n2 --force", "holds node n2: it has yet to pass bad"]);

    monitor.send(fault("n4", "Xid")).await;
    status_says(&site, "The circuit breaker tripped").await;
    drain(&site, "n1").await;
    monitor.send(fault("n1", "Ecc")).await;
    let stalled = haulout(&site, "release n1").await.exits(1);
    stalled.complains(&["no test runs on node n1 while it has a fault", "release n1 --force"]);

    operator.end_with(Signal::TERM).await;
    haulout(&site, "breaker reset").await.exits(1).complains(&["no operator has confirmed"]);
    haulout(&site, "breaker status")
        .await
        .exits(1)
        .prints(&["Until an operator follows its reset"]);
    site.annotate::<Node>("n1", FAULTS_ANNOTATION, Some("{")).await;
    haulout(&site, "release n1 --force").await.exits(2).complains(&["restore or remove it"]);
    haulout(&site, "status").await.exits(0).prints(&["Problem: the annotation haulout.dev/faults"]);
}

#[tokio::test]
async fn cleanup_lifts_faults_requests_and_gates_and_leaves_a_vendors_requests() {
    let nodes = ["n1", "n2", "n3"];
    let site =
        Site::with_values(&nodes, json!({"controllers": {"maintenance-request": true}})).await;
    let before = site.list::<Node>().await;
    events::allow_intake(&site).await;
    let tests = json!({"validation": {"tests": {"endless": {"image": "lab/endless"}}}});
    site.write_config(&events::config(tests)).await;
    let mut command = events::run_command(&site);
    command.arg("--enable=maintenance-request");
    let mut operator = Operator::start(command).await;
    let planned = |metadata: Value| {
        let event =
            json!({"version": 1, "agent": "notices", "checkName": "Reboot", "nodeName": "n2"});
        let mut request =
            json!({"apiVersion": "nvsentinel.dgxc.nvidia.com/v1", "metadata": metadata});
        (request["kind"], request["spec"]) =
            (json!("MaintenanceRequest"), json!({"healthEvent": event}));
        request.to_string()
    };

    Monitor::on_socket(&operator).await.send(fault("n1", "Xid")).await;
    let drain = quarantine_in(&site, "n1", Phase::Drained).await;
    site.apply(&planned(json!({"name": "reboot"}))).await;
    site.apply(&validation_request(&json!({"name": "burn"}), "n3")).await;
    status_says(&site, "reboot n2 Drained").await;
    status_says(&site, "burn n3 Running endless").await;
    let held = haulout(&site, "release n2 --force").await.exits(1);
    held.complains(&["`kubectl delete maintenancerequest reboot` ends it"]);
    let gated = haulout(&site, "release n3 --no-wait").await.exits(1);
    gated.complains(&["it has yet to pass endless; `kubectl delete validationrequest burn`"]);
    operator.end_with(Signal::TERM).await;

    let theirs = |finalizer| json!({"name": "theirs", "finalizers": [finalizer]});
    site.apply(&planned(theirs(maintenance_request::FINALIZER))).await;
    site.apply(&validation_request(&theirs(validation::FINALIZER), "n3")).await;
    let listed = haulout(&site, "cleanup").await.exits(0);
    listed.prints(&[
        "n1 Quarantine/n1 faults,hold Xid from gpu-health-monitor\n",
        &format!("n1 QuarantineDrain/{drain} request,finalizer,hold,slot"),
        "n2 MaintenanceRequest/reboot request,finalizer,hold,slot",
        "n3 ValidationRequest/burn request,finalizer,hold",
    ]);
    assert!(!listed.out.contains("theirs"), "{}", listed.out);

    haulout(&site, "cleanup --lift").await.exits(0);
    for (after, before) in site.list::<Node>().await.iter().zip(&before) {
        assert_eq!((after.labels(), after.annotations()), (before.labels(), before.annotations()));
        assert_eq!(after.spec, before.spec);
    }
    haulout(&site, "cleanup").await.exits(0).prints(&["nothing of Haulout's"]);
    let (requests, validations) =
        (site.list::<MaintenanceRequest>().await, site.list::<ValidationRequest>().await);
    let left =
        requests.iter().map(|it| &it.metadata).chain(validations.iter().map(|it| &it.metadata));
    let left = left
        .map(|it| (it.name.as_deref(), it.deletion_timestamp.is_none(), it.finalizers.is_some()));
    assert_eq!(left.collect::<Vec<_>>(), [(Some("theirs"), true, true); 2]);
    assert_eq!(site.list::<QuarantineDrain>().await, []);
}
