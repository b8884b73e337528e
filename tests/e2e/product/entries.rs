//! The fields of a plugin's entry.

use std::fs;

use haulout_api::maintenance::NodeMaintenance;
use haulout_lab::Identity;
use haulout_test_guests::PROBE;
use serde_json::json;

use super::{endpoint::Endpoint, steps::*};
use crate::support::{NAMESPACE, Operator, Site};

#[tokio::test]
async fn mode_on_error_selector_and_workflows_decide_whose_answer_counts() {
    let (site, _operator) = site_with_probe(&["n1", "gpu"]).await;
    label(&site, "gpu", "pool", Some("gpu")).await;
    site.configure(&probes(&[
        "name: watched, mode: monitor, settings: {act: fail}",
        "name: unused, mode: disabled, settings: {act: fail}",
        "name: excused, onError: ignore, settings: {act: trap}",
        "name: absent, onError: ignore, source: 'file:absent.wasm'",
        "name: elsewhere, workflows: [NodeDrain, Quarantine], settings: {act: fail}",
        "name: here, workflows: [NodeMaintenance]",
        // `onError` excuses silence, not a refusal.
        "name: gpus, onError: ignore, nodeSelector: {matchLabels: {pool: gpu}}, \
         settings: {act: fail}",
    ]))
    .await;

    drain(&site, "n1").await;
    assert!(!check_says(&site, "n1", "watched", "monitor only: told to fail").await.passed);
    check_says(&site, "n1", "excused", "ignored by onError: it crashed").await;
    check_says(&site, "n1", "absent", "ignored by onError: file:absent.wasm is not in").await;
    check_says(&site, "n1", "here", "passed").await;
    let asked = checks(&site, "n1").await;
    assert!(asked.iter().all(|check| !["unused", "elsewhere", "gpus"].contains(&&*check.name)));

    site.request("gpu").await;
    site.blocked("gpu", "gpus", "CheckFailed").await;
    assert_eq!(site.get::<NodeMaintenance>("gpu").await.status.unwrap().blockers.len(), 1);
    label(&site, "gpu", "pool", None).await;
    drained(&site, "gpu").await;
}

#[tokio::test]
async fn a_raised_limit_lets_a_check_answer() {
    let (site, _operator) = site_with_probe(&["n1"]).await;
    let config = |[timeout, memory, output, log]: [&str; 4]| {
        let entry = |name: &str, settings: &str, limit: &str| {
            format!("name: {name}, settings: {{{settings}}}, limits: {{timeout: {limit}}}")
        };
        probes(&[
            &entry("timeout", "act: sleep, millis: 300", timeout),
            &entry("memory", "act: allocate, bytes: 8388608", &format!("1m, memory: {memory}")),
            &entry("output", "act: huge, bytes: 4096", &format!("1m, output: {output}")),
            &entry("log", "act: log, times: 100", &format!("1m, log: {log}")),
        ])
    };
    site.configure(&config(["100ms", "4Mi", "1Ki", "1Ki"])).await;
    site.request("n1").await;
    for (limit, value) in
        [("timeout", "100ms"), ("memory", "4Mi"), ("output", "1Ki"), ("log", "1Ki")]
    {
        let message = held_by_error(&site, "n1", limit, &format!("raise limits.{limit}")).await;
        assert_has(&message, &[value]);
    }

    site.configure(&config(["1m", "32Mi", "16Ki", "16Ki"])).await;
    drained(&site, "n1").await;
}

#[tokio::test]
async fn each_capability_needs_its_grant_and_no_credential_is_shown() {
    const TOKEN: &str = "s3cr3t-t0ken";
    let (site, api) = (Site::new(&["n1"]).await, Endpoint::start().await);
    api.reply("/v1/echo", 200, json!({"youSent": TOKEN}));
    drop_file(&site, "probe.wasm", PROBE);
    let files = site.dir().join("files");
    fs::create_dir_all(files.join("calendar")).unwrap();
    fs::write(files.join("calendar/today"), "a quiet day").unwrap();
    put_config_map(&site, "probe", "note", b"hello", false).await;
    let secret = |url: &str| {
        let metadata =
            json!({"name": "api", "namespace": NAMESPACE, "annotations": {"haulout.dev/url": url}});
        object("Secret", &metadata, "stringData", &json!({"token": TOKEN}))
    };
    site.apply(&secret(&format!("{}/v2", api.url))).await;
    let mut command = site.run_command(&site.kubeconfig_as(Identity::Operator));
    command.arg("--log-level=debug").arg("--files-dir").arg(files);
    let operator = Operator::start(command).await;

    let config = |word: &str, [log, kubernetes, http, files]: [&str; 4]| {
        let entry = |name: &str, settings: &str, grants: &str| {
            format!("name: {name}, settings: {{{settings}}}, grants: {{{grants}}}")
        };
        probes(&[
            GATE,
            &entry("log", &format!("act: log, message: {word}"), log),
            &entry(
                "kubernetes",
                &format!("act: get, kubernetes: {{namespace: {NAMESPACE}}}"),
                kubernetes,
            ),
            &entry("http", "act: http, http: {path: /echo}", http),
            &entry("files", "act: read-file, files: {path: today}", files),
        ])
    };
    site.configure(&config("unheard", [""; 4])).await;
    site.request("n1").await;
    for capability in ["kubernetes", "http", "files"] {
        held_by_error(&site, "n1", capability, &format!("to grants.{capability}")).await;
    }
    check_says(&site, "n1", "log", "logged").await;

    let bearer = "bearerSecret: {name: api, key: token}";
    let grants = [
        "log: true",
        "kubernetes: [{apiGroups: [''], resources: [configmaps], verbs: [get], \
         namespaces: [haulout-system]}]",
        &format!("http: [{{name: api, url: '{}/v1', {bearer}}}]", api.url),
        "files: [{name: data, path: calendar}]",
    ];
    site.configure(&config("audible", grants)).await;
    check_says(&site, "n1", "kubernetes", "aGVsbG8=").await;
    check_says(&site, "n1", "files", "a quiet day").await;
    logged(&operator, "audible").await;
    assert!(!operator.log().contains("unheard"));
    held_by_error(&site, "n1", "http", "haulout.dev/url").await;

    site.apply(&secret(&format!("{}/v1", api.url))).await;
    label(&site, "n1", "asked", Some("again")).await;
    check_says(&site, "n1", "http", "youSent").await;
    assert_eq!(api.called("/v1/echo").await.authorization, Some(format!("Bearer {TOKEN}")));
    let stored = site.kubectl(&["get", "nodemaintenances,events,configmaps", "-Aojson"]).await;
    for shown in [stored, operator.log(), operator.get("/metrics").await.1] {
        // The second is how the API server spells it.
        assert!(!shown.contains(TOKEN) && !shown.contains("czNjcjN0LXQwa2Vu"), "{shown}");
    }
}

#[tokio::test]
async fn a_default_plugin_can_be_adjusted_replaced_and_disabled() {
    let (site, _operator) = site_with_probe(&["n1"]).await;
    site.add_deployment("web", 1).await;
    site.request("n1").await;
    let objection = site.blocked("n1", "capacity", "CheckWaiting").await;

    // A grant in its entry adds to the reads that it declares.
    let grants = "{kubernetes: [{apiGroups: [''], resources: [services], verbs: [get]}]}";
    let gate = probes(&[GATE]).replace("plugins:\n", "");
    site.configure(&format!(
        "plugins:\n  - {{name: capacity, mode: monitor, grants: {grants}}}\n{gate}"
    ))
    .await;
    check_says(&site, "n1", "capacity", &format!("monitor only: {objection}")).await;

    site.configure(&probes(&["name: capacity, settings: {act: fail, message: my own}"])).await;
    assert_eq!(site.blocked("n1", "capacity", "CheckFailed").await, "my own");
    assert_eq!(checks(&site, "n1").await.iter().filter(|c| c.name == "capacity").count(), 1);

    site.configure("plugins: [{name: capacity, mode: disabled}]").await;
    drained(&site, "n1").await;
    check_is_gone(&site, "n1", "capacity").await;
}
