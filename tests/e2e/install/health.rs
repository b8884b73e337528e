//! Faults, tests and MaintenanceRequests, with only the rights and the wiring that the chart gives.

use haulout_api::{
    maintenance_request::MaintenanceRequest,
    names::{FAULTS_ANNOTATION, TEST_LABEL},
};
use haulout_lab::{annotations::SUCCEED_AFTER, eventually, pods::node_of, until};
use k8s_openapi::api::core::v1::{Namespace, Node, Pod};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{container, release::Release, rights::assert_rights};
use crate::{
    admission::requests::{request, wait_for_condition},
    support::{NAMESPACE, Operator, chart::CHART, shell::run, steps::*},
};

const EVENTS_HOST: &str = "haulout-events.haulout-system.svc";
const ACCOUNT: &str = "system:serviceaccount:haulout-system:haulout";

/// A release with one replica on `n1`, in a namespace that allows the socket's volume.
async fn privileged(mut values: Value) -> Release {
    let mut release = Release::install(&["n1"], json!({"replicas": 0})).await;
    let labels = json!({"pod-security.kubernetes.io/enforce": "privileged"});
    release.patch::<Namespace>(NAMESPACE, json!({"metadata": {"labels": labels}})).await;
    release.add_node("worker").taint("example.com/dedicated", "NoSchedule").await;
    values["replicas"] = 1.into();
    values["config"]["quarantine"]["circuitBreaker"] = json!({"enabled": false});
    roll_out(&mut release, values).await;
    release
}

async fn roll_out(release: &mut Release, values: Value) {
    release.upgrade(values).await;
    release.rolled_out().await;
    release.leader().await;
}

async fn start_relay(release: &Release, node: &str) -> Operator {
    let pod = eventually("the relay's pod", async || {
        release.pods_named("haulout-relay").await.into_iter().find(|it| node_of(it) == Some(node))
    });
    let mut command = container::command(release, &pod.await).await;
    // The lab has no DNS, so the name that the pod would dial is only checked in the certificate.
    let variables =
        command.as_std().get_envs().filter(|(name, _)| *name == "HEALTH_PUBLISH_TARGET");
    let targets: Vec<_> = variables.filter_map(|(_, value)| value?.to_str()).collect();
    assert_eq!(targets, [format!("{EVENTS_HOST}:50051")]);
    command.env("HEALTH_PUBLISH_TARGET", release.events.address.to_string());
    command.env("HEALTH_PUBLISH_TLS_SERVER_NAME", EVENTS_HOST);
    Operator::spawn(command).await
}

async fn ask_for_worker(release: &Release) {
    let manifest = request("notice", "worker").to_string();
    release.apply(&manifest).await;
    wait_for_condition(release, "notice", "HealthEventEmitted").await;
}

async fn withdraw(release: &Release) {
    release.delete::<MaintenanceRequest>("notice").await;
    release.wait_until_gone::<MaintenanceRequest>("notice").await;
    eventually("the node's release", async || !is_cordoned(release, "worker").await).await;
}

#[tokio::test]
async fn a_fault_from_the_relay_is_drained_repaired_and_tested_and_a_request_is_served() {
    let mut values: Value =
        serde_saphyr::from_str(include_str!("../../../examples/helm/health.yaml")).unwrap();
    // There is no janitor here, so the repair is of a kind that every cluster has.
    values["config"]["quarantine"]["repairs"][0]["template"] =
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": "default"}});
    let rule = &mut values["rbac"]["extraRules"][0];
    (rule["apiGroups"], rule["resources"]) = (json!([""]), json!(["serviceaccounts"]));
    let release = privileged(values).await;
    release.add_pod("web").on("worker").managed().await;
    let _relay = start_relay(&release, "worker").await;
    let socket = container::host_folder(&release, "worker", "/var/run/nvsentinel/nvsentinel.sock");
    let send = async |node, state| {
        let about = ["--agent=gpu-health-monitor", "--component-class=GPU", "--check=Xid"];
        let mut command = release.haulout(&["event", "send", node, state, "--action=RESTART_BM"]);
        run(command.args(about).arg("--socket").arg(&socket)).await
    };

    assert_ne!(send("n1", "--fatal").await.code, Some(0));
    send("worker", "--fatal").await.exits(0);
    let accounts = async || release.kubectl(&["get", "serviceaccounts", "-o", "name"]).await;
    until("the repair", accounts, |names| names.contains("reboot-worker")).await;
    assert!(release.find::<Pod>("web").await.is_none());

    send("worker", "--healthy").await.exits(0);
    let test = eventually("the test's pod", async || {
        release.list::<Pod>().await.into_iter().find(|pod| pod.labels().contains_key(TEST_LABEL))
    });
    let test = format!("{NAMESPACE}/{}", test.await.name_any());
    assert!(is_cordoned(&release, "worker").await);
    release.annotate::<Pod>(&test, SUCCEED_AFTER, Some("0s")).await;
    eventually("the node's release", async || !is_cordoned(&release, "worker").await).await;

    ask_for_worker(&release).await;
    wait_for_condition(&release, "notice", "Drained").await;
    let log = release.replicas[&release.leader().await].operator.log();
    assert!(!log.contains("forbidden"), "{log}");
}

/// The operator's own intake stands in for NVSentinel's connector, and reviews its token as that would.
#[tokio::test]
async fn requests_reach_a_connector_either_way_and_are_cleared_after_the_controller_is_off() {
    let mut release = privileged(json!({
        "controllers": {"maintenance-request": true},
        "maintenanceRequest": {"publishTo": "socket"},
        "events": {"enabled": true},
        "extraArgs": ["--events-socket=/var/run/nvsentinel/nvsentinel.sock"],
        "config": {"quarantine": {"intake": {"crossNodeServiceAccounts": [ACCOUNT]}}},
    }))
    .await;
    assert_has(&release.notes, &[&format!("- {ACCOUNT}\n"), "privileged"]);
    ask_for_worker(&release).await;
    assert_has(&release.get::<Node>("worker").await.annotations()[FAULTS_ANNOTATION], &["notice"]);
    eventually("the cordon", async || is_cordoned(&release, "worker").await).await;

    let own_rules = [
        "upgrade",
        "haulout",
        CHART,
        "--reuse-values",
        "--set=maintenanceRequest.publishTo=haulout",
    ];
    release.try_helm(&own_rules).await.exits(1).complains(&["notice was published to NVSentinel"]);

    let ca = json!({"configMap": {"name": "haulout-events-ca"}});
    let deployment = json!({"target": release.events.address, "ca": ca, "serverName": EVENTS_HOST});
    let values = json!({
        "controllers": {"maintenance-request": false},
        "maintenanceRequest": {"publishTo": "deployment", "deployment": deployment},
        "extraArgs": [],
    });
    roll_out(&mut release, values).await;
    assert_has(&release.notes, &["1 of its requests are open"]);
    assert_eq!(release.pods().await[0].labels()["nvsentinel.nvidia.com/health-publisher"], "true");
    withdraw(&release).await;

    release.upgrade(json!({})).await;
    let rights = [
        "patch maintenancerequests.nvsentinel.dgxc.nvidia.com",
        "delete leases.coordination.k8s.io haulout-system",
    ];
    assert_rights(&release, &[], &rights).await;
    assert!(!release.deployment().await["spec"].to_string().contains("connector"));
}
