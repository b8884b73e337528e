//! How many workers may be down, and what counts.

use std::time::Duration;

use futures::future::join3;
use haulout_api::{
    maintenance::NodeMaintenance, storage_nodes::StorageCluster, worker_drain::Phase,
};
use haulout_lab::{
    eventually,
    simplyblock::{CLUSTER, ClusterStatus, Effect, Status, Work},
};
use serde_json::json;

use super::rig::{Rig, W1, W2, W3, W4, put, set_limit};

#[tokio::test]
async fn a_limit_of_two_is_used_in_turn_within_one_failure_domain_and_across_sets() {
    let rig = Rig::new(|sb| sb.workers(6).parity(2).domains(&[0, 0, 0, 1, 1, 1])).await;
    for (set, workers) in [("simplyblock-node", &[W1, W3, W4][..]), ("more", &[W2])] {
        put(&rig, "StorageNodeSet", set, json!({"clusterName": CLUSTER, "workerNodes": workers}))
            .await;
    }
    rig.sb.hold(Work::Shutdown);
    rig.cordon(W1).await;
    rig.sb.wait_for_status(&rig.id(W1), Status::InShutdown).await;
    rig.cordon(W4).await;
    rig.shows(W4, Phase::Detected, "can have 1 node down").await;

    // The backend bears two, whatever is asked for.
    set_limit(&rig, 3).await;
    let in_force =
        |it: &StorageCluster| it.status.as_ref().unwrap().max_concurrent_worker_restarts == Some(2);
    rig.wait_for(&format!("simplyblock/{CLUSTER}"), in_force).await;
    rig.shows(W4, Phase::Detected, "another failure domain").await;

    // It takes one transition at a time, so the second worker has its slot and waits its turn.
    rig.cordon(W2).await;
    rig.drain_where(W2, |it| {
        it.phase == Phase::ShutdownCalled && it.message.contains("in_shutdown")
    })
    .await;
    rig.sb.release(Work::Shutdown);
    rig.reaches(W2, Phase::Draining).await;
    rig.cordon(W3).await;
    rig.shows(W3, Phase::Detected, "can have 2 nodes down").await;
    rig.uncordon(W3).await;
    tokio::join!(rig.give_back(W1), rig.give_back(W2));
    rig.reaches(W4, Phase::Draining).await;
    rig.give_back(W4).await;
    assert_eq!(rig.sb.most_workers_down(), 2);
    rig.sb.assert_whole();
}

#[tokio::test]
async fn whatever_else_is_wrong_with_the_cluster_holds_a_worker() {
    let rig = Rig::new(|sb| sb).await;
    let peer = rig.id(W2);
    rig.sb.set_cluster_status(ClusterStatus::ReadOnly);
    rig.cordon(W1).await;
    rig.shows(W1, Phase::Detected, "read_only").await;
    rig.sb.hold(Work::Rebalancing);
    rig.sb.start_rebalancing();
    eventually("the flag", async || rig.sb.is_rebalancing()).await;
    rig.shows(W1, Phase::Detected, "rebalancing").await;
    rig.sb.set_status(&peer, Status::Suspended);
    rig.sb.set_cluster_status(ClusterStatus::Active);
    rig.sb.release(Work::Rebalancing);
    rig.shows(W1, Phase::Detected, "(suspended)").await;

    // The count is the host's own, and does not rest on a check.
    rig.reconfigure(json!({"plugins": [{"name": "storage", "mode": "disabled"}]})).await;
    rig.shows(W1, Phase::Detected, "Budget storage/sb").await;
    for status in [Status::Offline, Status::Unreachable, Status::Down] {
        rig.sb.set_status(&peer, status);
        let reads = rig.sb.inventory_reads();
        eventually("two readings", async || rig.sb.inventory_reads() > reads + 1).await;
        assert_eq!((rig.shutdown_calls(W1), rig.slots().await), (0, vec![]), "{status:?}");
    }
    rig.sb.set_status(&peer, Status::Online);
    rig.reaches(W1, Phase::Draining).await;
}

#[tokio::test]
async fn a_flag_that_rises_late_still_keeps_the_slot() {
    let rig = Rig::new(|sb| sb.duration(Work::RebalancingLag, Duration::from_secs(2))).await;
    rig.cordon(W1).await;
    rig.reaches(W1, Phase::Draining).await;
    rig.cordon(W2).await;
    rig.uncordon(W1).await;
    rig.reaches(W2, Phase::Draining).await;
    let journal = rig.sb.journal();
    let place = |effect| journal.iter().position(|it| *it == effect).unwrap();
    assert!(
        place(Effect::Rebalanced) < place(Effect::ShutDown { node: rig.id(W2) }),
        "{journal:#?}"
    );
}

#[tokio::test]
async fn a_drain_a_maintenance_and_a_removal_that_start_together_go_one_by_one() {
    let rig = Rig::new(|sb| sb.workers(5)).await;
    for (name, worker) in [("a", W1), ("b", W2), ("c", W3)] {
        rig.sb.add_volume(name).on(&rig.id(worker)).claimed(&rig).await;
        rig.add_deployment(name, 1).claim(name).preferring(worker).await;
    }
    rig.storage_node(W3).await;
    let ledgers = rig.history::<k8s_openapi::api::core::v1::ConfigMap>().await;
    let drain = async {
        rig.kubectl_drain(W1).end().await.exits(0);
        rig.give_back(W1).await;
    };
    let maintain = async {
        rig.request(W2).await;
        rig.drained(W2).await;
        assert_eq!(rig.sb.status_of(&rig.id(W2)), Status::Offline);
        rig.delete::<NodeMaintenance>(W2).await;
        rig.wait_until_gone::<NodeMaintenance>(W2).await;
    };
    let remove = async {
        rig.remove("remove", W3).await;
        rig.succeeds("remove").await;
    };
    join3(drain, maintain, remove).await;
    rig.slots_become(&[]).await;
    rig.sb.assert_whole();
    assert_eq!((rig.sb.most_workers_down(), rig.sb.status_of(&rig.id(W3))), (1, Status::Removed));
    let ledgers = ledgers.through(&rig.get(crate::drain::rig::LEDGER).await).await;
    assert_eq!(ledgers.iter().map(|it| crate::drain::rig::slots_in(it).len()).max(), Some(1));
}
