//! The order in which pods leave, and pods that arrive late.

use haulout_api::maintenance::{Milestone, Phase};
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

use super::rig::{NO_LIMIT, NONE, Rig};

const ORDER: &str = "haulout.dev/drain-order";

#[tokio::test]
async fn tiers_leave_in_turn_with_critical_pods_last() {
    let rig = Rig::new(&["n1"], "").await;
    let pod = |name| rig.pod(name, "n1").never_stops();
    pod("dns").priority_class("system-cluster-critical").annotation(ORDER, "-9").await;
    pod("db").annotation(ORDER, "10").await;
    pod("gate").annotation(ORDER, "-5").await;
    pod("web-a").await;
    pod("web-b").await;
    rig.request("n1").await;

    let mut expected: Vec<&str> = Vec::new();
    for tier in [&["gate"][..], &["web-a", "web-b"], &["db"], &["dns"]] {
        // All of a tier are terminating before any has stopped.
        for pod in tier {
            rig.blocked("n1", pod, "Terminating").await;
            rig.terminating(pod).await;
        }
        expected.extend(tier);
        expected.sort_unstable();
        for pod in tier {
            let mut evicted = rig.evictions();
            evicted.sort();
            assert_eq!(evicted, expected);
            rig.let_stop(pod).await;
        }
    }
    rig.drained("n1").await;
}

#[tokio::test]
async fn a_slow_eviction_holds_up_no_other_in_its_tier() {
    let rig = Rig::new(&["n1"], "").await;
    for pod in ["a", "b", "c"] {
        rig.pod(pod, "n1").await;
    }
    let slow = rig.api().pause_next(|call| call.evicted_pod() == Some("a"));
    rig.request("n1").await;
    rig.wait_until_gone::<Pod>("b").await;
    rig.wait_until_gone::<Pod>("c").await;
    assert!(rig.is_untouched("a").await);
    slow.release();
    rig.drained("n1").await;
    assert_eq!(rig.evictions().len(), 3);
}

#[tokio::test]
async fn a_critical_pod_outlasts_one_that_the_cache_has_not_seen() {
    let rig = Rig::new(&["n1"], "").await;
    rig.pod("storage", "n1").priority_class("system-node-critical").await;
    // Once this one is named, the cache has the pod that came before it.
    rig.add_pod("bare").on("spare").await;
    rig.request("spare").await;
    rig.blocked("spare", "bare", "UnmanagedPod").await;

    rig.api().freeze_watches("/pods");
    rig.pod("app", "n1").never_stops().await;
    rig.request("n1").await;
    rig.status_where("n1", |status| !status.blockers.is_empty()).await;
    rig.leader.a_while().await;
    assert_eq!(rig.evictions(), ["app"]);

    rig.api().thaw_watches();
    rig.let_stop("app").await;
    rig.drained("n1").await;
    assert_eq!(rig.evictions(), ["app", "storage"]);
}

#[tokio::test]
async fn late_arrivals_are_caught_during_the_drain_and_after_it() {
    let rig = Rig::new(&["n1", "n2"], NO_LIMIT).await;
    rig.pod("first", "n1").never_stops().await;
    rig.request("n1").await;
    rig.waits("n1", "first", "Terminating").await;
    rig.pod("during", "n1").without_waiting().await;
    rig.wait_until_gone::<Pod>("during").await;
    rig.let_stop("first").await;
    rig.drained("n1").await;

    rig.add_pod("after").on("n1").await;
    rig.waits("n1", "after", "UnmanagedPod").await;
    let status = rig.status("n1").await;
    assert!(status.phase == Phase::Draining && !status.has_reached(Milestone::Drained));
    assert!(rig.is_untouched("after").await);
    rig.request_drain("n1", json!({"evictUnmanagedPods": true})).await;
    rig.drained("n1").await;
    assert_eq!(rig.pods_on("n1").await, NONE);

    rig.add_deployment("pinned", 1).spec("nodeName", json!("n2")).await;
    rig.request("n2").await;
    let status =
        rig.status_where("n2", |s| s.blockers.iter().any(|b| b.reason == "KeepsReturning")).await;
    assert!(status.blockers[0].message.contains("ReplicaSet pinned-"), "{status:?}");
    rig.assert_settles().await;
    assert_eq!(rig.status("n2").await.phase, Phase::Draining);
    rig.kubectl(&["delete", "deployment", "pinned"]).await;
    rig.drained("n2").await;
}
