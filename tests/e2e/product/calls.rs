//! When checks are asked, and what happens to work meanwhile.

use haulout_lab::eventually;
use haulout_test_guests::{CHANGE_FREEZE, TICKETS};
use serde_json::json;

use super::{endpoint::Endpoint, steps::*};
use crate::support::{Operator, Site};

#[tokio::test]
async fn a_new_check_holds_work_while_it_loads_and_a_stalled_load_is_repeated() {
    let (site, operator) = site_with_probe(&["n1", "n2"]).await;
    drain(&site, "n2").await;
    let sleeper = "name: slow, settings: {act: sleep-in-configure}, grants: {log: true}";
    let naps = || operator.log().matches("falling asleep").count();

    site.write_config(&probes(&[&format!("{sleeper}, onError: ignore")])).await;
    logged(&operator, "falling asleep").await;
    site.request("n1").await;
    assert_has(&site.blocked("n1", "slow", "CheckLoading").await, &["still being compiled"]);
    site.release("n2").await;
    assert!(!is_cordoned(&site, "n1").await && !is_cordoned(&site, "n2").await);

    site.configure(&probes(&[&format!("{sleeper}, limits: {{timeout: 1s}}")])).await;
    held_by_error(&site, "n1", "slow", "file:probe.wasm did not start within 5s").await;
    eventually("another attempt to load it", async || naps() > 2).await;

    site.configure(&probes(&["name: slow"])).await;
    drained(&site, "n1").await;
}

#[tokio::test]
async fn checks_run_together_and_a_stuck_one_delays_no_release() {
    let ((site, _operator), hooks) = (site_with_probe(&["n1"]).await, Endpoint::start().await);
    drain(&site, "n1").await;
    site.configure(&probes(&[&hooks.webhook("left"), &hooks.webhook("right")])).await;

    // Neither has been answered when the other calls.
    site.request_with("second", json!({"nodeName": "n1"})).await;
    hooks.called("/left").await;
    hooks.called("/right").await;

    site.release("second").await;
    site.release("n1").await;
    assert!(!is_cordoned(&site, "n1").await);

    site.request("n1").await;
    hooks.reply("/left", 200, json!({"verdict": "pass"}));
    hooks.reply("/right", 200, json!({"verdict": "pass"}));
    drained(&site, "n1").await;
}

#[tokio::test]
async fn a_call_in_flight_finishes_on_the_old_version_and_the_new_one_decides() {
    let ((site, operator), api) = (site_with_probe(&["n1"]).await, Endpoint::start().await);
    label(&site, "n1", "example.com/freeze", Some("q4")).await;
    let grants = format!("{{http: [{{name: api, url: '{}/slow'}}]}}", api.url);
    site.configure(&probes(&[&format!("name: check, settings: {{act: http}}, grants: {grants}")]))
        .await;
    site.request("n1").await;
    api.called("/slow").await;

    drop_file(&site, "next.wasm", CHANGE_FREEZE);
    site.configure(&probes(&["name: check, source: 'file:next.wasm'"])).await;
    let passes = r#"haulout_plugin_calls_total{plugin="check",outcome="pass"}"#;
    assert!(operator.metric(passes).await < 1.0);
    api.reply("/slow", 200, json!({}));

    assert_has(&site.blocked("n1", "check", "CheckFailed").await, &["change freeze"]);
    assert!(operator.metric(passes).await > 0.0);
    assert!(!is_cordoned(&site, "n1").await);
}

#[tokio::test]
async fn waiting_work_is_asked_again_when_what_a_check_read_changes() {
    let (site, api) = (Site::new(&["n1"]).await, Endpoint::start().await);
    site.add_namespace("ops").await;
    drop_file(&site, "tickets.wasm", TICKETS);
    let proxy = site.proxy();
    let _operator = Operator::start(site.run_command(proxy.kubeconfig())).await;
    let reads = "{apiGroups: [''], resources: [configmaps], verbs: [get], namespaces: [ops]}";
    let grants = format!("{{kubernetes: [{reads}], http: [{{name: api, url: '{}/v1'}}]}}", api.url);
    site.configure(&probes(&[&format!(
        "name: tickets, source: 'file:tickets.wasm', grants: {grants}"
    )]))
    .await;
    site.request("n1").await;
    assert_has(&site.blocked("n1", "tickets", "CheckFailed").await, &["n1 has no change ticket"]);
    // It is a watch that brings the news, and not the slow timer behind it.
    eventually("a watch on what the check read", async || {
        proxy.requests().iter().any(|r| r.is_watch() && r.path.ends_with("/ops/configmaps"))
    })
    .await;

    api.reply("/v1/tickets", 200, json!({"state": "open"}));
    let index = |ticket: &str| {
        let metadata = json!({"name": "change-tickets", "namespace": "ops"});
        object("ConfigMap", &metadata, "data", &json!({"n1": ticket}))
    };
    site.apply(&index("CHG-7")).await;
    check_says(&site, "n1", "tickets", "ticket CHG-7 is open").await;

    api.reply("/v1/tickets", 200, json!({"state": "approved"}));
    site.apply(&index("CHG-8")).await;
    drained(&site, "n1").await;
}
