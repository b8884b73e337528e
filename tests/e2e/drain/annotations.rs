//! What annotation policies make of pods.

use std::fs;

use haulout_api::maintenance::Phase;
use haulout_lab::annotations::SUCCEED_AFTER;
use haulout_test_guests::{ACT_LABEL, POLICY_PROBE};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{Node, Pod};
use serde_json::json;

use super::rig::{NO_LIMIT, NONE, Rig};

const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
const DRAIN: &str = "cluster.x-k8s.io/drain";

async fn use_probe(rig: &Rig, settings: &str) {
    fs::write(rig.plugin_dir().join("probe.wasm"), POLICY_PROBE).unwrap();
    let entry = format!("{{name: probe, source: 'file:probe.wasm', settings: {{{settings}}}}}");
    rig.configure(&format!("{NO_LIMIT}plugins: [{entry}]")).await;
}

#[tokio::test]
async fn annotations_delay_skip_or_free_a_pod() {
    let rig = Rig::new(&["n1"], "").await;
    rig.pod("training", "n1").annotation(DO_NOT_DISRUPT, "true").await;
    rig.pod("job", "n1").label(DRAIN, "wait-completed").await;
    rig.pod("skipped", "n1").label(DRAIN, "skip").await;
    rig.add_pod("bare").on("n1").empty_dir().annotation(SAFE_TO_EVICT, "true").await;
    rig.pod("cache", "n1").empty_dir().annotation(SAFE_VOLUMES, "scratch").await;
    let young = rig.pod("young", "n1").annotation(DO_NOT_DISRUPT, "4s").await;
    rig.request("n1").await;

    assert!(rig.waits("n1", "training", "PolicyWait").await.contains(DO_NOT_DISRUPT));
    assert!(rig.waits("n1", "job", "PolicyWait").await.contains("wait-completed"));
    for pod in ["young", "bare", "cache"] {
        rig.wait_until_gone::<Pod>(pod).await;
    }
    let started_at = young.status.unwrap().start_time.unwrap().0;
    assert!(Timestamp::now() >= started_at + SignedDuration::from_secs(4));
    assert_eq!(rig.evictions().len(), 3);

    rig.annotate::<Pod>("training", DO_NOT_DISRUPT, None).await;
    rig.annotate::<Pod>("job", SUCCEED_AFTER, Some("0s")).await;
    rig.drained("n1").await;
    assert_eq!(rig.pods_on("n1").await, ["skipped"]);
}

#[tokio::test]
async fn a_forbidding_or_malformed_annotation_blocks_before_the_cordon() {
    let rig = Rig::new(&["n1"], "drain: {evictUnmanagedPods: true}").await;
    rig.pod("precious", "n1").annotation(SAFE_TO_EVICT, "false").await;
    rig.pod("typo", "n1").annotation("haulout.dev/drain-order", "last").await;
    rig.request("n1").await;
    assert!(rig.waits("n1", "precious", "NotSafeToEvict").await.contains(SAFE_TO_EVICT));
    assert!(rig.waits("n1", "typo", "InvalidAnnotation").await.contains("\"last\""));
    rig.assert_free("n1").await;
    assert_eq!(rig.evictions(), NONE);

    rig.annotate::<Pod>("precious", SAFE_TO_EVICT, None).await;
    rig.annotate::<Pod>("typo", "haulout.dev/drain-order", Some("1")).await;
    rig.drained("n1").await;
    assert_eq!(rig.evictions(), ["precious", "typo"]);
}

#[tokio::test]
async fn pods_stay_while_a_policy_cannot_rule_on_them() {
    let rig = Rig::new(&["n1", "n2", "n3"], NO_LIMIT).await;
    use_probe(&rig, "").await;
    rig.pod("guarded", "n1").await;
    rig.guard("guarded").await;
    rig.request("n1").await;
    rig.waits("n1", "guarded", "DisruptionBudget").await;
    rig.pod("skipped", "n2").label(ACT_LABEL, "skip").await;
    let latecomer = rig.add_pod("latecomer").managed().node_selector("open", "yes");
    latecomer.tolerating("node.kubernetes.io/unschedulable").without_waiting().await;
    rig.request("n2").await;
    rig.drained("n2").await;

    use_probe(&rig, "act: trap").await;
    assert!(rig.waits("n1", "guarded", "PolicyError").await.contains("policy probe"));
    rig.unguard("guarded").await;
    rig.pod("web", "n3").await;
    rig.request("n3").await;
    rig.waits("n3", "web", "PolicyError").await;
    rig.assert_settles().await;
    rig.assert_free("n3").await;
    assert!(rig.is_untouched("guarded").await);
    assert_eq!(rig.status("n2").await.phase, Phase::Drained, "an outage is no news of the node");

    // It is older than the drain, but was not on the node then.
    rig.patch::<Node>("n2", json!({"metadata": {"labels": {"open": "yes"}}})).await;
    rig.waits("n2", "latecomer", "PolicyError").await;
    assert_eq!(rig.status("n2").await.phase, Phase::Draining);

    use_probe(&rig, "").await;
    for node in ["n1", "n2", "n3"] {
        rig.drained(node).await;
    }
    assert_eq!(rig.pods_on("n2").await, ["skipped"]);
}
