//! The checks that are on by default.

use haulout_api::maintenance::Phase;
use haulout_lab::Request;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use serde_json::json;

use super::rig::{NONE, Rig};

#[tokio::test]
async fn only_one_of_three_control_plane_members_goes_at_a_time() {
    let rig = Rig::new(&[], "budgets: [{name: all, maxParallel: 2}]").await;
    for node in ["m1", "m2", "m3"] {
        rig.add_node(node).label("node-role.kubernetes.io/control-plane", "").await;
    }
    // Both pass their checks before either has a slot.
    let claims = |call: &Request| call.is_write() && call.body["data"]["slots.json"].is_string();
    let paused = [rig.api().pause_next(claims), rig.api().pause_next(claims)];
    tokio::join!(rig.request("m1"), rig.request("m2"));
    tokio::join!(paused[0].sprung(), paused[1].sprung());
    drop(paused);

    let is_decided = |phase, blockers: usize| phase == Phase::Drained || blockers > 0;
    let m1 = rig.status_where("m1", |s| is_decided(s.phase, s.blockers.len())).await;
    let (first, second) = if m1.phase == Phase::Drained { ("m1", "m2") } else { ("m2", "m1") };
    rig.drained(first).await;
    let why = rig.waits(second, "control-plane/control-plane", "CheckWaiting").await;
    assert!(why.contains(&format!("{first} is being taken out of service")), "{why}");
    rig.assert_free(second).await;

    rig.release(first).await;
    rig.drained(second).await;
}

#[tokio::test]
async fn a_budget_that_can_never_allow_an_eviction_blocks_before_the_cordon() {
    let rig = Rig::new(&["n1"], "").await;
    rig.add_deployment("web", 2).preferring("n1").await;
    rig.add_pdb("web").max_unavailable(0).await;
    rig.request("n1").await;
    let why = rig.waits("n1", "disruption-budgets/default/web", "CheckFailed").await;
    assert!(why.contains("can never let"), "{why}");

    rig.add_pdb("twin").selecting("app", "web").max_unavailable(1).await;
    rig.update_pdb("web", json!({"maxUnavailable": 1})).await;
    rig.status_where("n1", |s| s.blockers.iter().any(|b| b.message.contains("overlap"))).await;
    rig.assert_free("n1").await;
    assert_eq!(rig.evictions(), NONE);

    rig.delete::<PodDisruptionBudget>("twin").await;
    rig.drained("n1").await;
}

#[tokio::test]
async fn pods_that_fit_nowhere_else_block_until_a_node_is_added() {
    let rig = Rig::new(&[], "").await;
    rig.add_node("g1").allocatable("nvidia.com/gpu", "8").await;
    rig.add_deployment("train", 1).requesting("nvidia.com/gpu", "8").await;
    rig.request("g1").await;
    assert!(rig.waits("g1", "capacity", "CheckWaiting").await.contains("nvidia.com/gpu"));
    rig.assert_free("g1").await;

    let renewals = || rig.api().writes().iter().filter(|call| call.is_lease()).count();
    let before = renewals();
    rig.add_node("g2").allocatable("nvidia.com/gpu", "8").await;
    rig.status_where("g1", |status| status.phase != Phase::Pending).await;
    // Asking again by the clock would take twice as many.
    assert!(renewals() < before + 18, "the new node went unnoticed");
    rig.drained("g1").await;
}
