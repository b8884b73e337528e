//! The alert rules and the dashboard, against what an operator serves.

use std::collections::BTreeSet;

use haulout_lab::eventually;
use serde_json::{Value, json};
use tokio::process::Command;

use super::release::Release;
use crate::support::{
    NAMESPACE, Operator,
    chart::render,
    shell::{file_with, run},
    steps::assert_has,
};

const PROMTOOL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/promtool.sh");

/// The rendered rules, with each of the dashboard's queries as one more.
async fn queries() -> Value {
    let on = json!({"enabled": true});
    let rule = json!({"enabled": true, "stuckAfter": "2h"});
    let values = json!({"monitoring": {"prometheusRule": rule, "dashboard": on}});
    let objects = render(NAMESPACE, &values).await;
    let mut rules =
        objects.iter().find(|it| it["kind"] == "PrometheusRule").unwrap()["spec"].clone();
    let stuck = &rules["groups"][0]["rules"][0];
    assert_eq!([&stuck["for"], &stuck["labels"]["namespace"]], ["2h", NAMESPACE]);

    let dashboard = objects.iter().find_map(|it| it["data"]["dashboard.json"].as_str()).unwrap();
    let dashboard: Value =
        serde_json::from_str(&dashboard.replace("$__rate_interval", "5m")).unwrap();
    let panels = dashboard["panels"].as_array().unwrap();
    let records: Vec<_> = (panels.iter().flat_map(|panel| panel["targets"].as_array().unwrap()))
        .enumerate()
        .map(|(index, target)| json!({"record": format!("query_{index}"), "expr": target["expr"]}))
        .collect();
    rules["groups"].as_array_mut().unwrap().push(json!({"name": "dashboard", "rules": records}));
    rules
}

fn metrics_in(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let prefixes = ["haulout_", "fault_quarantine_", "platform_connector_"];
    words.filter(|word| prefixes.iter().any(|prefix| word.starts_with(prefix))).collect()
}

#[tokio::test]
async fn the_rules_and_the_dashboard_parse_and_name_only_metrics_that_are_served() {
    let file = file_with(queries().await.to_string());
    run(Command::new(PROMTOOL).args(["check", "rules"]).arg(file.path())).await.exits(0);

    let release =
        Release::start(&["n1"], json!({"replicas": 1, "events": {"enabled": true}})).await;
    release.add_node("worker").await;
    release.add_pod("bare").on("worker").await;
    release.request("worker").await;
    release.blocked("worker", "bare", "UnmanagedPod").await;
    let leader = release.leader().await;
    let operator = &release.replicas[&leader].operator;
    let state = r#"haulout_node_maintenance_state{request="worker",node="worker",phase="Pending",reason="UnmanagedPod"}"#;
    eventually(state, async || operator.metric(state).await > 0.0).await;
    let is_always_served = |metric: &str| {
        let others = [is_about_storage, is_about_workers, is_about_rolls, is_about_external_drains];
        !others.iter().any(|is_about| is_about(metric))
    };
    assert_served_and_documented(operator, is_always_served).await;
}

/// Whether a metric has samples only once there has been storage work.
pub fn is_about_storage(metric: &str) -> bool {
    ["haulout_node_drain", "haulout_driver", "haulout_storage"]
        .iter()
        .any(|it| metric.starts_with(it))
        && !is_about_workers(metric)
}

/// Whether it has samples only while there is a WorkerDrain or a StorageNodeOps.
pub fn is_about_workers(metric: &str) -> bool {
    ["haulout_worker_drain", "haulout_storage_node_ops"].iter().any(|it| metric.starts_with(it))
}

/// The same for a NodeRoll.
pub fn is_about_rolls(metric: &str) -> bool {
    metric.starts_with("haulout_node_roll_")
}

/// The same for an ExternalDrain.
pub fn is_about_external_drains(metric: &str) -> bool {
    metric.starts_with("haulout_external_drain_")
}

/// Checks that each wanted metric that a query names is served, and that all served are in the manual.
pub async fn assert_served_and_documented(operator: &Operator, is_wanted: fn(&str) -> bool) {
    let (queries, (_, text)) = (queries().await, operator.get("/metrics").await);
    let samples: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
    let (samples, queries) = (samples.join("\n"), format!("{queries:#}").replace("\\n", " "));
    let (served, mut named) = (metrics_in(&samples), metrics_in(&queries));
    named.retain(|metric| is_wanted(metric));
    assert!(named.iter().any(|metric| metric.ends_with("_state")), "{named:?}");
    assert_eq!(&named - &served, BTreeSet::new(), "these are not served");

    let manual = include_str!("../../../docs/monitoring.md");
    for metric in served {
        let parts = ["_bucket", "_sum", "_count"];
        let name = parts.iter().find_map(|part| metric.strip_suffix(part)).unwrap_or(metric);
        assert_has(manual, &[&format!("`{name}`")]);
    }
}
