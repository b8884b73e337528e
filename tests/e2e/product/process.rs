//! The operator as a process: its routes, log, flags and end.

use std::process::Stdio;

use haulout_api::maintenance::NodeMaintenance;
use haulout_lab::{Identity, eventually};
use k8s_openapi::api::coordination::v1::Lease;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{
    shell::{Running, haulout, offline, run},
    steps::*,
};
use crate::support::{NAMESPACE, Operator, Site};

async fn lease_holder(site: &Site) -> Option<String> {
    site.get::<Lease>(&format!("{NAMESPACE}/haulout")).await.spec?.holder_identity
}

#[tokio::test]
async fn probes_metrics_and_the_json_log_tell_of_a_drain() {
    let (site, operator) = site_with_probe(&["n1", "n2"]).await;
    site.add_pod("web").on("n1").managed().await;
    drain(&site, "n1").await;

    for route in ["/healthz", "/readyz"] {
        assert_eq!(operator.get(route).await, (200, "ok\n".into()));
    }
    assert_eq!(operator.get("/").await.0, 404);
    for series in [
        "haulout_leader",
        "haulout_slots",
        r#"haulout_node_maintenances{phase="Drained"}"#,
        r#"haulout_evictions_total{result="accepted"}"#,
        "haulout_drain_duration_seconds_count",
        r#"haulout_plugin_calls_total{plugin="probe",outcome="pass"}"#,
        r#"haulout_plugin_calls_total{plugin="pod-annotations",outcome="ruled"}"#,
        r#"haulout_plugin_call_duration_seconds_count{plugin="capacity"}"#,
    ] {
        eventually(series, async || operator.metric(series).await >= 1.0).await;
    }
    let metrics = operator.get("/metrics").await.1;
    assert_has(&metrics, &["haulout_plugin_broken{plugin=\"probe\"} 0\n", "\n# EOF\n"]);

    logged(&operator, "may be switched off").await;
    let lines: Vec<Value> =
        operator.log().lines().map(|l| serde_json::from_str(l).unwrap()).collect();
    let drained = lines.iter().find(|line| line["reason"] == "Drained").unwrap();
    assert_eq!([&drained["level"], &drained["object"]], ["INFO", "NodeMaintenance/n1"]);
}

#[tokio::test]
async fn sigterm_ends_it_cleanly_and_hands_the_lease_to_a_standby() {
    let site = Site::new(&["n1"]).await;
    let start = async || {
        // So long that only a lease that was given up can change hands.
        let mut command = site.run_command(&site.kubeconfig_as(Identity::Operator));
        command.arg("--lease-duration=1h");
        Operator::start(command).await
    };
    let mut leader = start().await;
    leader.leading().await;
    let (mut standby, mut spare) = (start().await, start().await);
    logged(&standby, "standing by").await;
    let first = lease_holder(&site).await;

    assert_eq!(spare.end_with(Signal::INT).await.code(), Some(0));
    assert_eq!(lease_holder(&site).await, first);
    assert_eq!(leader.end_with(Signal::TERM).await.code(), Some(0));
    standby.leading().await;
    drain(&site, "n1").await;

    assert_eq!(standby.end_with(Signal::TERM).await.code(), Some(0));
    assert_eq!(lease_holder(&site).await, None);
}

#[tokio::test]
async fn a_disabled_controller_leaves_requests_alone_and_drain_says_so() {
    let site =
        Site::with_values(&["n1"], json!({"controllers": {"node-maintenance": false}})).await;
    let mut command =
        site.haulout(&["run", "--http-addr=127.0.0.1:0", "--disable=node-maintenance"]);
    let operator =
        Running::start(command.env("KUBECONFIG", site.kubeconfig_as(Identity::Operator)));
    let log = operator.says(" INFO leading identity=").await;
    assert!(log.contains(" INFO serving /healthz") && !log.contains('\u{1b}'), "{log}");

    let drain = Running::start(&mut site.haulout(&["drain", "n1"]));
    drain.says("the operator has not taken up the request").await;
    assert_eq!(site.get::<NodeMaintenance>("n1").await.status, None);
}

#[tokio::test]
async fn it_goes_on_when_nobody_reads_its_log() {
    let site = Site::new(&["n1"]).await;
    let mut command = site.run_command(&site.kubeconfig_as(Identity::Operator));
    command.args(["--enable", "node-maintenance"]);
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stderr.take());

    drain(&site, "n1").await;
    assert_eq!(child.try_wait().unwrap(), None);

    let taken = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let second = haulout(&site, &format!("run --http-addr={}", taken.local_addr().unwrap())).await;
    second.exits(2).complains(&["cannot listen on", "choose another --http-addr"]);
}

#[tokio::test]
async fn bad_flags_are_refused_with_the_fix() {
    for (flags, fix) in [
        ("--enable=node-maintainance", r#"did you mean "node-maintenance"?"#),
        ("--enable=node-maintenance --disable=node-maintenance", "remove it from one"),
        ("--lease-duration=2h", "must be from 1s to 1h"),
        ("--log-format=xml", "possible values: text, json"),
        ("--log-level=loud=very", "use a level such as info or debug"),
        ("--log-level=wran", "use a level such as info or debug"),
        ("--kubeconfig=/dev/null/none", "cannot load the kubeconfig"),
    ] {
        run(offline(&["run"]).args(flags.split(' '))).await.exits(2).complains(&[fix]);
    }
}
