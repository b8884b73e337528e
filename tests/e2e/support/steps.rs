//! What a user does to plugins, and what they then see.

use std::{fs, io::Write};

use flate2::{Compression, write::GzEncoder};
use haulout_api::{
    maintenance::{NodeMaintenance, Phase},
    status::CheckStatus,
};
use haulout_lab::{eventually, until};
use haulout_test_guests::PROBE;
use k8s_openapi::{ByteString, api::core::v1::Node};
use serde_json::{Value, json};

use crate::support::{NAMESPACE, Operator, Site};

/// Lets every node be out at once.
pub const NO_BUDGET: &str = "budgets: [{name: all, maxParallel: 100%}]\n";

/// An entry that keeps work pending, so that other checks go on being asked.
pub const GATE: &str = "name: gate, settings: {act: wait}";

/// A site with `probe.wasm` in its plugin directory, and an operator.
pub async fn site_with_probe(nodes: &[&str]) -> (Site, Operator) {
    let site = Site::new(nodes).await;
    drop_file(&site, "probe.wasm", PROBE);
    let operator = site.operator().await;
    (site, operator)
}

/// A configuration of probes, each given as the inside of a YAML flow map.
pub fn probes(entries: &[&str]) -> String {
    let lines = entries.iter().map(|entry| {
        let source = if entry.contains("source:") { "" } else { ", source: 'file:probe.wasm'" };
        let limits = if entry.contains("limits:") { "" } else { ", limits: {timeout: 5m}" };
        ["  - {", entry, source, limits, "}\n"].concat()
    });
    format!("plugins:\n{}{NO_BUDGET}", lines.collect::<String>())
}

/// Puts a file into the plugin directory whole.
pub fn drop_file(site: &Site, name: &str, bytes: &[u8]) {
    let staged = site.plugin_dir().join(".incoming");
    fs::write(&staged, bytes).unwrap();
    fs::rename(staged, site.plugin_dir().join(name)).unwrap();
}

pub fn remove_file(site: &Site, name: &str) {
    fs::remove_file(site.plugin_dir().join(name)).unwrap();
}

/// The manifest of an object in the core API group that has one field.
pub fn object(kind: &str, metadata: &Value, field: &str, value: &Value) -> String {
    json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, field: value}).to_string()
}

/// Writes a ConfigMap with one key in the operator's namespace.
pub async fn put_config_map(site: &Site, name: &str, key: &str, bytes: &[u8], is_labelled: bool) {
    let labels = if is_labelled { json!({"haulout.dev/plugin": "true"}) } else { json!({}) };
    let metadata = json!({"name": name, "namespace": NAMESPACE, "labels": labels});
    let data = json!({key: ByteString(bytes.into())});
    site.apply(&object("ConfigMap", &metadata, "binaryData", &data)).await;
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub async fn label(site: &Site, node: &str, key: &str, value: Option<&str>) {
    site.patch::<Node>(node, json!({"metadata": {"labels": {key: value}}})).await;
}

pub async fn is_cordoned(site: &Site, node: &str) -> bool {
    site.get::<Node>(node).await.spec.unwrap().unschedulable == Some(true)
}

/// Asks for a node, and waits until it is drained.
pub async fn drain(site: &Site, node: &str) {
    site.request(node).await;
    drained(site, node).await;
}

pub async fn drained(site: &Site, request: &str) {
    site.in_phase(request, Phase::Drained).await;
}

/// A request's latest preflight answers.
pub async fn checks(site: &Site, request: &str) -> Vec<CheckStatus> {
    let status = site.get::<NodeMaintenance>(request).await.status;
    status.and_then(|status| status.preflight).map(|run| run.checks).unwrap_or_default()
}

/// Waits until a check's message has `words` in it.
pub async fn check_says(site: &Site, request: &str, check: &str, words: &str) -> CheckStatus {
    eventually(&format!("check {check} to say {words:?}"), async || {
        let all = checks(site, request).await;
        all.iter().find(|c| c.name == check && c.message.contains(words)).cloned().ok_or(all)
    })
    .await
}

/// Waits until a check that cannot answer holds a request, with `words` in its message.
pub async fn held_by_error(site: &Site, request: &str, check: &str, words: &str) -> String {
    let message = async || site.blocked(request, check, "CheckError").await;
    until(&format!("check {check} to say {words:?}"), message, |m| m.contains(words)).await
}

/// Waits until a check is no longer among a request's answers.
pub async fn check_is_gone(site: &Site, request: &str, check: &str) {
    let is_gone = |all: &Vec<CheckStatus>| !all.is_empty() && all.iter().all(|c| c.name != check);
    until(&format!("check {check} to go"), async || checks(site, request).await, is_gone).await;
}

/// Waits for an Event with `words` in its message, and returns that.
pub async fn event_says(site: &Site, about: &str, reason: &str, words: &str) -> String {
    eventually(&format!("an Event {reason} to say {words:?}"), async || {
        let notes = site.events(about, reason).await;
        notes.iter().find(|note| note.contains(words)).cloned().ok_or(notes)
    })
    .await
}

/// Waits until the log has `words` in it.
pub async fn logged(operator: &Operator, words: &str) {
    eventually(&format!("the log to say {words:?}"), async || operator.log().contains(words)).await;
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}
