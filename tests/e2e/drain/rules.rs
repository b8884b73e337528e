//! The rules that `kubectl drain` has, too.

use haulout_api::maintenance::Phase;
use k8s_openapi::api::core::v1::{Namespace, Pod};
use serde_json::json;

use super::rig::{NO_LIMIT, NONE, Rig};

const HOST: &str = "kubernetes.io/hostname";

/// Makes a pod look like one of a DaemonSet's. Its real owner keeps it from being collected.
async fn assign_to_daemon_set(rig: &Rig, pod: &str, set: &str) {
    let mut owners = rig.get::<Pod>(pod).await.metadata.owner_references.unwrap();
    owners[0].controller = None;
    let set = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": set, "uid": "gone",
        "controller": true});
    // The collector drops a reference that dangles, except from a pod that it cannot classify.
    let unknown =
        json!({"apiVersion": "example.com/v1", "kind": "Keeper", "name": "k", "uid": "k"});
    rig.patch::<Pod>(pod, json!({"metadata": {"ownerReferences": [unknown, set, owners[0]]}}))
        .await;
}

#[tokio::test]
async fn daemon_and_mirror_pods_stay_and_finished_pods_go() {
    let rig = Rig::new(&["n1", "n2"], NO_LIMIT).await;
    rig.add_daemon_set("agent").node_selector(HOST, "n1").empty_dir().await;
    rig.add_pod("static").on("n1").mirror().await;
    let staying = rig.pods_on("n1").await;
    rig.add_pod("done").on("n1").empty_dir().succeeded().await;
    rig.pod("agent-done", "n1").succeeded().await;
    assign_to_daemon_set(&rig, "agent-done", "agent").await;
    rig.request("n1").await;
    let progress = rig.drained("n1").await.progress.unwrap();
    assert_eq!((progress.total, progress.remaining, progress.skipped), (2, 0, 2));
    assert_eq!(rig.pods_on("n1").await, staying);

    rig.pod("orphan", "n2").await;
    assign_to_daemon_set(&rig, "orphan", "retired").await;
    rig.request("n2").await;
    let why = rig.waits("n2", "orphan", "UnmanagedPod").await;
    assert!(why.contains("DaemonSet retired no longer exists"), "{why}");
    rig.assert_free("n2").await;
    rig.request_drain("n2", json!({"evictUnmanagedPods": true})).await;
    rig.drained("n2").await;
    assert_eq!(rig.pods_on("n2").await, NONE);
}

#[tokio::test]
async fn a_pod_that_would_be_lost_blocks_before_the_cordon_unless_that_is_allowed() {
    let rig = Rig::new(&["n1", "n2", "n3"], NO_LIMIT).await;
    for node in ["n1", "n2", "n3"] {
        rig.add_pod(&format!("bare-{node}")).on(node).await;
        rig.pod(&format!("cache-{node}"), node).empty_dir().await;
        rig.pod(&format!("web-{node}"), node).await;
    }
    let refusing = json!({"evictUnmanagedPods": false, "deleteEmptyDirData": false});
    rig.request("n1").await;
    rig.request("n2").await;
    rig.request_drain("n3", refusing).await;
    assert!(rig.waits("n1", "bare-n1", "UnmanagedPod").await.contains("evictUnmanagedPods"));
    assert!(rig.waits("n1", "cache-n1", "EmptyDirData").await.contains("emptyDir scratch"));

    rig.request_drain("n1", json!({"evictUnmanagedPods": true})).await;
    let status = rig.status_where("n1", |status| status.blockers.len() == 1).await;
    assert_eq!(status.blockers[0].name, "cache-n1");
    rig.assert_free("n1").await;
    assert_eq!(rig.evictions(), NONE);
    rig.request_drain("n1", json!({"evictUnmanagedPods": true, "deleteEmptyDirData": true})).await;
    rig.drained("n1").await;

    let allowing = "drain: {evictUnmanagedPods: true, deleteEmptyDirData: true}";
    rig.configure(&format!("{NO_LIMIT}{allowing}")).await;
    rig.drained("n2").await;
    assert_eq!([rig.pods_on("n1").await, rig.pods_on("n2").await], [NONE, NONE]);
    rig.waits("n3", "bare-n3", "UnmanagedPod").await;
    rig.assert_free("n3").await;
}

#[tokio::test]
async fn the_grace_period_and_the_pod_selector_shape_the_evictions() {
    let rig = Rig::new(&["n1", "n2", "n3"], NO_LIMIT).await;
    rig.add_pod("unselected").on("n1").await;
    let selective = json!({"gracePeriod": "7s", "podSelector": {"matchLabels": {"app": "n1"}}});
    for (node, drain, sent) in [
        ("n1", selective, json!(7)),
        ("n2", json!({}), json!(null)),
        // With 0 the object would go while its containers still ran.
        ("n3", json!({"gracePeriod": "0s"}), json!(1)),
    ] {
        rig.pod(node, node).await;
        rig.request_drain(node, drain).await;
        rig.drained(node).await;
        let call = rig.leader.writes().into_iter().find(|call| call.evicted_pod() == Some(node));
        assert_eq!(call.unwrap().body["deleteOptions"]["gracePeriodSeconds"], sent);
    }
    assert_eq!(rig.evictions(), ["n1", "n2", "n3"]);
}

#[tokio::test]
async fn a_pod_that_will_not_finish_terminating_is_named_and_waited_for() {
    let rig = Rig::new(&["n1", "n2", "n3"], NO_LIMIT).await;
    rig.pod("stuck", "n1").never_stops().await;
    rig.request_drain("n1", json!({"gracePeriod": "1s", "skipWaitForDeleteTimeout": "1s"})).await;

    rig.pod("kept", "n2").await;
    rig.patch::<Pod>("kept", json!({"metadata": {"finalizers": ["example.com/keep"]}})).await;
    rig.request("n2").await;

    // The API server refuses evictions here from now on, some seconds before it deletes the pods.
    rig.add_namespace("closing").await;
    rig.pod("closing/web", "n3").never_stops().await;
    rig.delete::<Namespace>("closing").await;
    rig.request("n3").await;

    rig.drained("n1").await;
    assert_eq!(rig.pods_on("n1").await, ["stuck"]);

    assert!(rig.waits("n2", "kept", "Finalizers").await.contains("example.com/keep"));
    rig.patch::<Pod>("kept", json!({"metadata": {"finalizers": null}})).await;
    rig.drained("n2").await;

    rig.terminating("closing/web").await;
    rig.waits("n3", "web", "Terminating").await;
    assert_eq!(rig.status("n3").await.phase, Phase::Draining);
    rig.let_stop("closing/web").await;
    rig.drained("n3").await;
}
