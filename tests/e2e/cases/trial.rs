//! `plan --plugin` and `plan --config`.

use haulout_lab::Identity;
use haulout_test_guests::{ACT_LABEL, CORE_MODULE, POLICY_PROBE, PROBE, TICKETS};
use serde_json::json;

use super::Desk;
use crate::support::{
    Site,
    shell::run,
    steps::{drop_file, event_says, label, object, probes},
};

#[tokio::test]
async fn a_plugin_is_tried_against_the_cluster_and_nothing_is_written() {
    let site = Site::new(&["n1", "n2"]).await;
    site.add_pod("web").on("n1").managed().await;
    let metadata = json!({"namespace": "default", "name": "probe"});
    site.apply(&object("ConfigMap", &metadata, "data", &json!({"state": "live"}))).await;
    let desk = Desk::with("mine.wasm", PROBE);
    desk.put("policy.wasm", POLICY_PROBE);
    desk.put("module.wasm", CORE_MODULE);
    let proxy = site.proxy_as(Identity::Admin);
    let plan = async |flags: &str| {
        desk.haulout(&format!("plan n1 {flags} --kubeconfig {}", proxy.kubeconfig().display()))
            .await
    };
    let with_entry = async |plugin: &str, entry: &str| {
        desk.put("config.yaml", probes(&[&format!("{entry}, source: 'file:{plugin}'")]));
        plan(&format!("--plugin {plugin} --config config.yaml")).await
    };

    plan("--plugin mine.wasm").await.exits(0).prints(&["capacity pass", "mine pass passed"]);
    label(&site, "n1", ACT_LABEL, Some("fail")).await;
    plan("--plugin mine.wasm").await.exits(1).prints(&["Check mine: told to fail"]);

    let reads = "name: other, settings: {act: get, kubernetes: {namespace: default}}";
    with_entry("mine.wasm", reads)
        .await
        .exits(1)
        .prints(&["Check other", "may not get configmaps"]);
    let grant = "grants: {kubernetes: [{apiGroups: [''], resources: [configmaps], verbs: [get]}]}";
    let granted = with_entry("mine.wasm", &format!("{reads}, {grant}")).await;
    granted.exits(0).prints(&["other pass", r#"{"state":"live"}"#]);
    let logs = "name: mine, settings: {act: log, message: hello}, grants: {log: true}";
    with_entry("mine.wasm", logs).await.exits(0).complains(&["hello"]);
    let blocks = with_entry("policy.wasm", "name: policy, settings: {act: block}").await;
    blocks.exits(1).prints(&["Pod default/web: told to block"]);

    let elsewhere = with_entry("mine.wasm", "name: mine, workflows: [NodeDrain]").await;
    elsewhere.exits(0).complains(&["mine was not asked"]);
    with_entry("mine.wasm", "name: mine, mode: monitor")
        .await
        .exits(0)
        .complains(&["cannot block"]);
    let refused = with_entry("mine.wasm", "name: mine, settings: {b: 1}").await;
    refused.exits(2).complains(&["config.yaml: line 2: plugins[0].settings"]);
    plan("--plugin module.wasm").await.exits(2).complains(&["module.wasm is a core WebAssembly"]);
    plan("--plugin absent.wasm").await.exits(2).complains(&["absent.wasm cannot be read"]);

    assert!(proxy.requests().iter().any(|request| request.path.ends_with("/configmaps/probe")));
    assert!(proxy.writes().is_empty(), "{:?}", proxy.writes());
}

#[tokio::test]
async fn a_new_build_stands_in_for_the_installed_one_under_its_entry() {
    let site = Site::new(&["n1"]).await;
    drop_file(&site, "probe.wasm", PROBE);
    let _operator = site.operator().await;
    site.configure(&probes(&["name: probe, settings: {act: fail, message: configured}"])).await;
    event_says(&site, "haulout-state", "PluginLoaded", "plugin probe").await;

    // The same plugin with one more custom section, and so another digest.
    let desk = Desk::with("probe.wasm", &[PROBE, b"\0\x02\x01a"].concat());
    desk.put("other/probe.wasm", TICKETS);
    let plan = async |file: &str| {
        run(site.haulout(&["plan", "n1", "-ojson", "--plugin", file]).current_dir(&desk.0)).await
    };
    let blockers = plan("probe.wasm").await.exits(1).json()["blockers"].take();
    assert_eq!(blockers.as_array().unwrap().len(), 1, "{blockers}");
    assert_eq!([&blockers[0]["name"], &blockers[0]["message"]], ["probe", "configured"]);
    let refusing = plan("other/probe.wasm").await.exits(2);
    refusing.complains(&["probe.wasm refuses its entry at settings", "pass --config"]);
}
