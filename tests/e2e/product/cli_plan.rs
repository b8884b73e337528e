//! The commands that only look: `plan`, `status` and `plugin list`.

use std::fs;

use haulout_lab::Identity;
use haulout_test_guests::{ACT_LABEL, PROBE};
use serde_json::{Value, json};

use super::{
    shell::{file_with, haulout, run},
    steps::*,
};
use crate::support::{Operator, Site};

#[tokio::test]
async fn plan_foresees_a_drain_and_changes_nothing() {
    let site = Site::new(&["n1", "n2"]).await;
    site.add_daemon_set("agent").await;
    site.add_pod("web").on("n1").managed().await;
    site.add_pod("bare").on("n1").await;
    let proxy = site.proxy();
    let plan = async |line: &str| {
        haulout(&site, &format!("plan {line} --kubeconfig {}", proxy.kubeconfig().display())).await
    };

    let blocked = plan("n1").await.exits(1);
    blocked.prints(&["capacity pass", "default/web evict", "default/bare blocked", " skip "]);
    blocked.prints(&["n1 is blocked by:\n Pod default/bare: ", "--force"]);
    let json = plan("n1 -o json").await.exits(1).json();
    assert_eq!([&json["node"], &json["blockers"][0]["name"]], ["n1", "bare"]);
    assert_eq!(plan("n1 -o yaml").await.exits(1).yaml()["pods"], json["pods"]);

    let clear =
        "n1 is clear: a drain would take a slot in budget default, cordon it and evict 2 pods.";
    plan("node/n1 --force").await.exits(0).prints(&[clear]);
    plan("n9").await.exits(2).complains(&["there is no node n9; check the name"]);

    site.write_config("budgets: [{name: all, maxParallel: 1, maxUnavailable: 1}]").await;
    plan("n1 --force").await.exits(0).prints(&["capacity pass", "a slot in budget all"]);
    site.kubectl(&["cordon", "n2"]).await;
    plan("n1 --pod-selector none").await.exits(1).prints(&["Budget all: it allows 1 node to be"]);

    assert!(!proxy.requests().is_empty());
    assert!(proxy.writes().is_empty(), "{:?}", proxy.writes());
}

#[tokio::test]
async fn plan_runs_the_operators_dropped_plugins_or_says_that_it_cannot() {
    let (site, _operator) = site_with_probe(&["n1", "n2"]).await;
    put_config_map(&site, "stored", "stored.wasm", PROBE, true).await;
    event_says(&site, "haulout-state", "PluginLoaded", "plugin stored").await;
    label(&site, "n2", ACT_LABEL, Some("fail")).await;

    haulout(&site, "plan n1").await.exits(0).prints(&["probe pass", "stored pass"]);
    haulout(&site, "plan n2").await.exits(1).prints(&["Check probe: told to fail", "Check stored"]);
    let elsewhere = tempfile::tempdir().unwrap();
    let line = format!("plan n1 --plugin-dir {}", elsewhere.path().display());
    let without = haulout(&site, &line);
    without
        .await
        .exits(1)
        .prints(&["Check probe: the operator runs it from a file that is missing"]);

    let list = haulout(&site, "plugin list").await.exits(0);
    list.prints(&["capacity preflight builtin:capacity", "probe preflight file:probe.wasm"]);
    let listed = haulout(&site, "plugin list -o json").await.json();
    let stored = listed.as_array().unwrap().iter().find(|p| p["name"] == "stored").unwrap();
    assert_eq!([&stored["source"], &stored["state"]], ["configmap:stored/stored.wasm", "Ready"]);

    let config =
        file_with(probes(&["name: a, source: 'configmap:stored/stored.wasm', settings: {b: 1}"]));
    let line = format!("config check --cluster {}", config.path().display());
    let checked = haulout(&site, &line);
    checked.await.exits(1).complains(&["line 2: plugins[0].settings: plugin a: unknown field"]);
}

#[tokio::test]
async fn status_shows_requests_their_waits_and_the_budgets() {
    let site = Site::new(&["n1", "n2"]).await;
    let idle = haulout(&site, "status").await.exits(0);
    idle.prints(&["No maintenance is in progress.", "Problem: no operator is running"]);
    haulout(&site, "plugin list").await.exits(2).complains(&["no operator", "--bundled"]);

    let _operator = site.operator().await;
    haulout(&site, "drain n1 --reason firmware").await.exits(0);
    site.request("n2").await;
    site.blocked("n2", "default", "MaxParallel").await;
    let busy = haulout(&site, "status").await.exits(0);
    busy.prints(&[
        "n1 n1 Drained",
        "firmware",
        "n2: waiting for\n Budget default",
        "default 2 1/1 1 n1",
    ]);
    assert!(!busy.out.contains("Problem"));
    haulout(&site, "plan n2").await.exits(1).prints(&["Budget default"]);

    let one = haulout(&site, "status n2 -o json").await.json();
    assert_eq!(one["requests"].as_array().unwrap().len(), 1);
    assert_eq!(one["requests"][0]["status"]["phase"], "Pending");
    assert_eq!(haulout(&site, "status -o yaml").await.yaml()["budgets"][0]["out"], json!(["n1"]));
}

#[tokio::test]
async fn context_and_namespace_choose_the_cluster_and_the_operator() {
    let site = Site::uninstalled().await;
    site.install("ops", json!({})).await;
    site.add_node("n1").await;
    let mut command = site.run_command(&site.kubeconfig_as(Identity::Operator));
    command.args(["-n", "ops"]);
    let operator = Operator::start(command).await;
    operator.leading().await;

    haulout(&site, "drain n1")
        .await
        .exits(2)
        .complains(&["no operator is running in namespace haulout-system"]);
    haulout(&site, "-n ops drain n1").await.exits(0);

    let mut config: Value = serde_json::from_slice(&fs::read(site.kubeconfig()).unwrap()).unwrap();
    config["current-context"] = "retired".into();
    let config = file_with(config.to_string());
    let status = async |flags: &[&str]| {
        run(site.haulout(&["status", "-nops"]).args(flags).env("KUBECONFIG", config.path())).await
    };
    status(&[]).await.exits(2).complains(&["retired", "--context"]);
    status(&["--context", "lab"]).await.exits(0).prints(&["n1 Drained"]);
    status(&["--context", "lap"]).await.exits(2).complains(&["lap"]);
}
