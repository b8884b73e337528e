//! Nodes that are missing, deleted, replaced or unreachable.

use haulout_api::{maintenance::Phase, names::HOLDS_ANNOTATION};
use haulout_lab::Health;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;
use serde_json::json;

use super::rig::{NO_LIMIT, NONE, Rig};
use crate::support::NAMESPACE;

async fn fails_with(rig: &Rig, request: &str, reason: &str) {
    assert_eq!(rig.in_phase(request, Phase::Failed).await.reason.as_deref(), Some(reason));
    assert!(rig.event(request, reason).await.contains(&format!("node {request}")));
}

#[tokio::test]
async fn a_request_whose_node_is_missing_frees_its_slot_and_can_be_deleted() {
    let rig = Rig::new(&["n1", "n2"], "").await;
    rig.pod("slow", "n1").never_stops().await;
    rig.request("n1").await;
    rig.waits("n1", "slow", "Terminating").await;
    rig.request("n2").await;
    rig.waits("n2", "default", "MaxParallel").await;

    rig.delete::<Node>("n1").await;
    fails_with(&rig, "n1", "NodeDeleted").await;
    rig.drained("n2").await;
    rig.release("n1").await;

    rig.request("typo").await;
    fails_with(&rig, "typo", "NodeNotFound").await;
    rig.release("typo").await;
    assert_eq!(rig.slots().await, ["n2"]);
}

#[tokio::test]
async fn a_namesake_of_the_node_is_left_alone() {
    let mut rig = Rig::new(&["n1", "n2"], NO_LIMIT).await;
    for node in ["n1", "n2"] {
        rig.request(node).await;
        rig.drained(node).await;
    }
    rig.kill_operator().await;
    let record = rig.get::<Node>("n2").await.annotations()[HOLDS_ANNOTATION].clone();
    rig.kubectl(&["delete", "node", "n1", "n2"]).await;
    rig.add_node("n1").await;
    // As after a restore from backup.
    rig.add_node("n2").cordoned().annotation(HOLDS_ANNOTATION, &record).await;
    rig.pod("a", "n1").await;
    rig.pod("b", "n2").await;
    rig.start_successor().await;

    fails_with(&rig, "n1", "NodeReplaced").await;
    fails_with(&rig, "n2", "NodeReplaced").await;
    rig.slots_become(&NONE).await;
    rig.request_with("n1", json!({"nodeName": "n1", "retry": 1})).await;
    let retried = rig.status_where("n1", |status| status.observed_generation == 2).await;
    assert_eq!(retried.reason.as_deref(), Some("NodeReplaced"));
    rig.release("n1").await;
    rig.release("n2").await;
    rig.assert_settles().await;

    rig.assert_free("n1").await;
    assert!(rig.is_cordoned("n2").await);
    assert_eq!(rig.evictions(), NONE);
}

#[tokio::test]
async fn pods_on_an_unreachable_node_are_waited_for_unless_a_setting_says_otherwise() {
    let rig = Rig::new(&["waits", "ignores", "forces"], NO_LIMIT).await;
    rig.pod("kept", "forces").await;
    rig.patch::<Pod>("kept", json!({"metadata": {"finalizers": ["example.com/keep"]}})).await;
    for (node, setting) in [("waits", "wait"), ("ignores", "ignore"), ("forces", "forceDelete")] {
        rig.pod(node, node).await;
        rig.set_health(node, Health::Unreachable).await;
        rig.request_drain(node, json!({"gracePeriod": "1s", "unreachablePods": setting})).await;
    }
    assert!(rig.waits("waits", "waits", "NodeUnreachable").await.contains("unreachablePods"));
    assert_eq!(rig.drained("ignores").await.progress.unwrap().skipped, 1);
    assert_eq!(rig.pods_on("ignores").await, ["ignores"]);

    assert!(rig.waits("forces", "forces", "DeletionRefused").await.contains("cannot delete"));
    rig.apply_chart(NAMESPACE, json!({"rbac": {"forceDelete": true}})).await;
    rig.wait_until_gone::<Pod>("forces").await;
    assert!(rig.waits("forces", "kept", "Finalizers").await.contains("example.com/keep"));
    rig.patch::<Pod>("kept", json!({"metadata": {"finalizers": null}})).await;
    rig.drained("forces").await;
    let mut deletes = rig.leader.writes();
    deletes.retain(|call| call.method == "DELETE" && call.status.is_none_or(|it| it != 403));
    assert_eq!(deletes.len(), 2, "{deletes:?}");
    assert!(deletes.iter().all(|call| call.body["preconditions"]["uid"].is_string()));

    assert_eq!(rig.status("waits").await.phase, Phase::Draining);
    rig.set_health("waits", Health::Ready).await;
    rig.drained("waits").await;
}
