//! The example plugins pass their cases, and run in an operator under the default limits.

use std::fs;

use futures::future::join_all;
use haulout_api::names::DEFAULT_NAMESPACE;
use haulout_test_guests::PAPERSTORE;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::{in_repository, loaded, plugin};
use crate::{
    product::endpoint::Endpoint,
    support::{
        Site,
        steps::{assert_has, drained, drop_file},
    },
};

/// As many pods as a kubelet allows by default.
const FULL_NODE: usize = 110;

/// Builds an example in its own folder, where it is kept for the next run, and runs its cases.
async fn tested(name: &str) -> Vec<u8> {
    let dir = in_repository("examples/plugins").join(name);
    plugin(&dir, "test").await.exits(0).prints(&[" passed, 0 failed"]);
    fs::read(dir.join(format!("dist/{name}.wasm"))).unwrap()
}

/// A site whose plugin folder holds the example, and whose `worker-1` has room for one more pod.
async fn site_with(name: &str, values: Value) -> Site {
    let component = tested(name).await;
    let site = Site::with_values(&["worker-1", "worker-2"], values).await;
    drop_file(&site, &format!("{name}.wasm"), &component);
    let add =
        |number| site.add_pod(&format!("web-{number}")).on("worker-1").managed().into_future();
    join_all((1..FULL_NODE).map(add)).await;
    site
}

#[tokio::test]
async fn the_rust_examples_pass_their_cases() {
    tested("change-freeze").await;
    tested("gpu-wear").await;
    tested("tickets").await;
}

#[tokio::test]
async fn the_example_driver_shows_the_storage_check_a_last_replica() {
    let read = |file| {
        fs::read_to_string(in_repository("examples/plugins/paperstore/deploy").join(file)).unwrap()
    };
    let site = Site::blank().await;
    site.apply(&read("paperstore.yaml")).await;
    site.install(DEFAULT_NAMESPACE, serde_saphyr::from_str(&read("values.yaml")).unwrap()).await;
    site.add_node("worker-1").await;
    drop_file(&site, "paperstore.wasm", PAPERSTORE);
    site.write_config(&read("config.yaml")).await;
    let _operator = site.operator().await;

    site.request("worker-1").await;
    let message = site.blocked("worker-1", "storage", "CheckWaiting").await;
    assert_has(&message, &["backend paper", "last healthy replica of scratch"]);
    // The check sees a change in the backend by polling.
    site.apply(&read("paperstore.yaml").replace(r#"["m1"]"#, r#"["m4"]"#)).await;
    drained(&site, "worker-1").await;
}

#[tokio::test]
async fn the_python_example_holds_a_full_node_until_its_job_checkpoints() {
    let site = site_with("running-jobs", json!({})).await;
    site.add_pod("train").on("worker-1").managed().await;
    let started = r#"--patch={"status": {"startTime": "2020-01-01T00:00:00Z"}}"#;
    site.kubectl(&["patch", "pod/train", "--subresource=status", "--type=merge", started]).await;
    // The lab's managed pods have this kind of controller.
    let settings = "{kinds: [ReplicationController], maxLostMinutes: 60}";
    let entry =
        format!("name: running-jobs, source: 'file:running-jobs.wasm', settings: {settings}");
    site.write_config(&format!("plugins: [{{{entry}}}]")).await;
    let _operator = site.operator().await;
    loaded(&site, "running-jobs").await;

    site.request("worker-1").await;
    let message = site.blocked("worker-1", "running-jobs", "CheckWaiting").await;
    assert_has(&message, &["lose the work of default/train ("]);
    let now = jiff::Timestamp::now().to_string();
    site.annotate::<Pod>("train", "example.com/last-checkpoint", Some(&now)).await;
    drained(&site, "worker-1").await;
}

#[tokio::test]
async fn the_javascript_example_holds_a_full_node_until_the_cluster_is_green() {
    let (name, endpoint) = ("elasticsearch-health", Endpoint::start().await);
    endpoint.reply(
        "/_cluster/health",
        200,
        json!({"cluster_name": "logs", "status": "yellow", "unassigned_shards": 3}),
    );
    let site = site_with(name, json!({"grantCeiling": {"http": [endpoint.url]}})).await;
    let cluster = "elasticsearch.k8s.elastic.co/cluster-name";
    site.add_pod("logs-0").label(cluster, "logs").on("worker-1").managed().await;
    let grants = json!({"http": [{"name": "elasticsearch", "url": endpoint.url}]});
    let entry = json!({"name": name, "source": format!("file:{name}.wasm"), "grants": grants});
    site.write_config(&json!({"plugins": [entry]}).to_string()).await;
    let _operator = site.operator().await;
    loaded(&site, name).await;

    site.request("worker-1").await;
    let message = site.blocked("worker-1", name, "CheckWaiting").await;
    assert_has(&message, &["default/logs-0", "yellow, 3 unassigned shards"]);
    endpoint.reply("/_cluster/health", 200, json!({"cluster_name": "logs", "status": "green"}));
    // A change to a pod has it asked again, sooner than it would poll.
    site.annotate::<Pod>("logs-0", "example.com/recovered", Some("true")).await;
    drained(&site, "worker-1").await;
}
