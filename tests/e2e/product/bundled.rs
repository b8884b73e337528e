//! The bundled checks that are off by default. Loopback servers stand in for the real ones.

use serde_json::json;

use super::{endpoint::Endpoint, steps::*};
use crate::support::Site;

#[tokio::test]
async fn a_cel_expression_holds_the_nodes_that_it_is_false_for() {
    let site = Site::new(&["n1", "db"]).await;
    label(&site, "db", "example.com/database", Some("orders")).await;
    let _operator = site.operator().await;
    let plugins = r#"
plugins:
  - name: no-databases
    source: builtin:cel
    settings:
      expression: '!("example.com/database" in node.metadata.labels)'
      message: database nodes need a change ticket
"#;
    site.configure(&[plugins, NO_BUDGET].concat()).await;

    site.request("db").await;
    let message = site.blocked("db", "no-databases", "CheckFailed").await;
    assert_eq!(message, "database nodes need a change ticket");
    event_says(&site, "db", "CheckFailed", &message).await;
    drain(&site, "n1").await;

    label(&site, "db", "example.com/database", None).await;
    drained(&site, "db").await;
}

#[tokio::test]
async fn prometheus_holds_a_node_while_a_query_or_an_alert_matches() {
    let (site, prometheus) = (Site::new(&["n1"]).await, Endpoint::start().await);
    let _operator = site.operator().await;
    let vector =
        |result| json!({"status": "success", "data": {"resultType": "vector", "result": result}});
    let alerts = |state: &str| {
        let alert = |name: &str, node: &str, state: &str| {
            let labels = json!({"alertname": name, "node": node});
            json!({"labels": labels, "annotations": {}, "state": state, "value": "1e+00"})
        };
        let alerts = [alert("RaidDegraded", "n1", state), alert("DiskFull", "n2", "firing")];
        json!({"status": "success", "data": {"alerts": alerts}})
    };
    let refusal = json!({"status": "error", "errorType": "bad_data", "error": "parse error"});
    prometheus.reply("/api/v1/query", 400, refusal);
    prometheus.reply("/api/v1/alerts", 200, alerts("firing"));
    let settings = r#"{query: 'rebuilding{node="$node"}', alerts: {nodeLabel: node}}"#;
    let grants = format!("{{http: [{{name: prometheus, url: '{}'}}]}}", prometheus.url);
    let entry = format!("name: health, source: 'builtin:prometheus', settings: {settings}");
    site.configure(&probes(&[&format!("{entry}, grants: {grants}")])).await;

    site.request("n1").await;
    let message = site.blocked("n1", "health", "CheckError").await;
    assert_eq!(message, "Prometheus refused the request: parse error");
    let asked = prometheus.called("/api/v1/query").await;
    assert_eq!(asked.uri.query(), Some("query=rebuilding%7Bnode%3D%22n1%22%7D"));

    let series = json!([{"metric": {"__name__": "rebuilding", "md": "0"}, "value": [1.7e9, "1"]}]);
    prometheus.reply("/api/v1/query", 200, vector(series));
    // An edit of the node spares the test the polling interval.
    label(&site, "n1", "asked", Some("again")).await;
    check_says(&site, "n1", "health/query", r#"it returns rebuilding{md="0"}"#).await;
    check_says(&site, "n1", "health/alerts", "waiting for RaidDegraded to stop firing").await;

    prometheus.reply("/api/v1/query", 200, vector(json!([])));
    prometheus.reply("/api/v1/alerts", 200, alerts("pending"));
    label(&site, "n1", "asked", None).await;
    drained(&site, "n1").await;
}

#[tokio::test]
async fn a_webhook_is_told_of_the_node_and_asked_until_it_agrees() {
    let (site, hook) = (Site::new(&["n1", "n2"]).await, Endpoint::start().await);
    site.add_pod("web").on("n1").managed().await;
    let _operator = site.operator().await;
    hook.reply("/gate", 503, json!("down for repairs"));
    site.configure(&probes(&[&hook.webhook("gate")])).await;

    site.request_with("n1", json!({"nodeName": "n1", "reason": "kernel upgrade"})).await;
    held_by_error(&site, "n1", "gate", "503").await;
    let call = hook.called("/gate").await;
    assert_eq!((call.method.as_str(), &call.body["reason"]), ("POST", &json!("kernel upgrade")));
    assert_eq!([&call.body["node"]["name"], &call.body["pods"][0]["name"]], ["n1", "web"]);

    let wait = json!({"verdict": "wait", "message": "a backup is running", "retryAfterSeconds": 1});
    hook.reply("/gate", 200, wait);
    label(&site, "n1", "asked", Some("again")).await;
    assert_eq!(site.blocked("n1", "gate", "CheckWaiting").await, "a backup is running");

    hook.reply("/gate", 200, json!({"verdict": "pass"}));
    drained(&site, "n1").await;
}
