//! The example driver, with the very files that come with it.

use haulout_api::node_drain::{NodeDrain, Phase};
use haulout_lab::Identity;
use haulout_test_guests::PAPERSTORE;
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::{Value, json};

use super::conform;
use crate::support::{
    NAMESPACE, Operator, Site,
    steps::{drop_file, is_cordoned},
};

macro_rules! example {
    ($file:literal) => {
        include_str!(concat!("../../../examples/plugins/paperstore/deploy/", $file))
    };
}

const CONFIG: &str = example!("config.yaml");
/// What [`tally`] says of the volumes while they are whole.
const VOLUMES: [[u8; 2]; 4] = [[3, 3], [2, 2], [2, 2], [1, 1]];

async fn site_with_paperstore() -> Site {
    let site = Site::blank().await;
    for node in ["worker-1", "worker-2", "worker-3", "worker-4"] {
        site.add_node(node).await;
    }
    site.apply(example!("paperstore.yaml")).await;
    drop_file(&site, "paperstore.wasm", PAPERSTORE);
    site
}

async fn state(site: &Site) -> Value {
    let map = site.get::<ConfigMap>("paperstore/paperstore").await;
    serde_json::from_str(&map.data.unwrap()["state.json"]).unwrap()
}

/// How often each drive has been wiped, and each volume's replication and number of replicas.
fn tally(state: &Value) -> Value {
    let all = |key: &str| state[key].as_object().unwrap().values();
    let copies = |it: &Value| json!([it["replication"], it["replicas"].as_array().unwrap().len()]);
    let wipes: Value = all("drives").map(|drive| drive["wipes"].clone()).collect();
    json!({"wipes": wipes, "volumes": all("volumes").map(copies).collect::<Value>()})
}

#[tokio::test]
async fn paperstore_passes_as_the_guide_shows() {
    let site = site_with_paperstore().await;
    let ended = conform(&site, CONFIG, "--member worker-1 --destroy").await.exits(0);
    ended.complains(&["wipe member m1 on node worker-1", "Round 3 of 3"]);
    let guide = include_str!("../../../docs/writing-drivers.md");
    assert!(guide.contains(&ended.out), "the guide should show:\n{}", ended.out);
    assert_eq!(tally(&state(&site).await), json!({"wipes": [3, 0, 0, 0], "volumes": VOLUMES}));
}

#[tokio::test]
async fn a_grant_that_is_missed_halfway_is_no_verdict_on_the_driver() {
    let site = site_with_paperstore().await;
    let config = CONFIG.replace("[get, patch]", "[get]");
    conform(&site, &config, "--member m1 --destroy")
        .await
        .exits(2)
        .prints(&["0 failed", "The run ended early"])
        .complains(&["backend paper: the driver may not patch configmaps", "to grants.kubernetes"]);
}

#[tokio::test]
async fn paperstore_runs_a_whole_node_drain() {
    let site = site_with_paperstore().await;
    site.install(NAMESPACE, serde_saphyr::from_str(example!("values.yaml")).unwrap()).await;
    site.write_config(CONFIG).await;
    let mut command = site.run_command(&site.kubeconfig_as(Identity::Operator));
    command.arg("--enable=node-drain");
    let _operator = Operator::start(command).await;

    site.apply(example!("node-drain.yaml")).await;
    let has_ended = |drain: &NodeDrain| {
        drain.status.as_ref().is_some_and(|it| matches!(it.phase, Phase::Completed | Phase::Failed))
    };
    let status = site.wait_for("paperstore/worker-1", has_ended).await.status.unwrap();
    assert_eq!(status.phase, Phase::Completed, "{status:#?}");
    assert!(!is_cordoned(&site, "worker-1").await);

    let state = state(&site).await;
    assert_eq!(tally(&state), json!({"wipes": [1, 0, 0, 0], "volumes": VOLUMES}));
    assert_eq!(state["members"]["m1"], Value::Null);
    let successor = json!({"node": "worker-1", "stopped": false, "fenced": false});
    assert_eq!(state["members"]["m1-new"], successor);
}
