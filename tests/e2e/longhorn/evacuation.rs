//! `spec.evacuate`, and someone else's drain, with a driver that neither stops nor needs our budget.

use haulout_api::{
    maintenance::{NodeMaintenance, Phase},
    worker_drain::{self, WorkerDrain},
};
use haulout_lab::eventually;
use k8s_openapi::api::{core::v1::Node, policy::v1::PodDisruptionBudget};
use serde_json::json;

use super::rig::{Rig, S1, S2, S3};

#[tokio::test]
async fn an_evacuation_moves_even_a_last_replica_before_the_instance_manager_leaves() {
    let mut rig = Rig::new(|lh| lh.nodes(3)).await;
    rig.application("db", &[S1]).await;
    rig.lh.add_volume("logs").on(&[S1, S2]).create().await;
    rig.lh.add_volume("ledger").on(&[S1, S2, S3]).create().await;
    rig.request_with(S1, json!({"nodeName": S1, "evacuate": true})).await;
    rig.waits(S1, "lh", "NoTargetForVolume").await;
    assert!(!rig.is_cordoned(S1).await);

    rig.lh.hold_rebuilds();
    rig.lh.set_replicas("ledger", 2).await;
    rig.lh.wait_for_rebuild().await;
    let status = rig
        .status_where(S1, |it| it.evacuation.as_ref().is_some_and(|it| it.volumes_remaining > 0))
        .await;
    assert_eq!(status.phase, Phase::Draining);
    assert!(rig.lh.instance_manager_on(S1).await && rig.lh.eviction_requested(S1).await);
    rig.kill_operator().await;
    rig.start_successor().await;
    rig.lh.release_rebuilds();
    rig.drained(S1).await;
    for volume in ["db", "logs", "ledger"] {
        assert!(!rig.lh.replicas_of(volume).contains(&S1.to_owned()), "{volume}");
    }
    assert!(!rig.lh.instance_manager_on(S1).await && !rig.lh.allows_scheduling(S1).await);
    rig.assert_settles().await;

    rig.release(S1).await;
    rig.assert_free(S1).await;
    assert!(rig.lh.allows_scheduling(S1).await && !rig.lh.eviction_requested(S1).await);
    rig.lh.assert_whole();
}

#[tokio::test]
async fn a_release_in_the_middle_of_an_evacuation_takes_it_back() {
    let rig = Rig::new(|lh| lh.nodes(3)).await;
    rig.lh.add_volume("db").on(&[S1, S2]).create().await;
    rig.lh.hold_rebuilds();
    rig.request_with(S1, json!({"nodeName": S1, "evacuate": true})).await;
    rig.lh.wait_for_rebuild().await;
    rig.delete::<NodeMaintenance>(S1).await;
    eventually("the uncordon", async || !rig.is_cordoned(S1).await).await;
    assert_eq!(rig.slots().await, [S1]);
    rig.lh.release_rebuilds();
    rig.wait_until_gone::<NodeMaintenance>(S1).await;
    assert!(rig.lh.allows_scheduling(S1).await && !rig.lh.eviction_requested(S1).await);
    rig.lh.wait_until_whole().await;
}

#[tokio::test]
async fn someone_elses_cordon_takes_the_slot_and_adds_no_budget() {
    let rig = Rig::following_cordons().await;
    let cordon = async |node, is_on| {
        rig.patch::<Node>(node, json!({"spec": {"unschedulable": is_on}})).await
    };
    cordon(S1, true).await;
    let is_in =
        |phase| move |it: &WorkerDrain| it.status.as_ref().is_some_and(|it| it.phase == phase);
    rig.wait_for(S1, is_in(worker_drain::Phase::Draining)).await;
    rig.request(S2).await;
    rig.waits(S2, "storage/lh", "Tolerance").await;
    let budgets = rig.list::<PodDisruptionBudget>().await;
    assert!(
        budgets.iter().all(|it| it.metadata.name.as_ref().unwrap().starts_with("instance-manager"))
    );
    cordon(S1, false).await;
    rig.wait_for(S1, is_in(worker_drain::Phase::Complete)).await;
    rig.drained(S2).await;
}
