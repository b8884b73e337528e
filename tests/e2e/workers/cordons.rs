//! Someone else's cordon, from `detected` to `complete`.

use haulout_api::{
    storage_nodes::StorageNodeSet,
    worker_drain::{Phase, WorkerDrain},
};
use haulout_lab::{
    Health, eventually,
    simplyblock::{API_POD, ClusterStatus, DATABASE_POD, Effect, Status, Work},
};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;
use serde_json::json;

use super::rig::{Rig, SET, W1, W2, W3, W4, site};
use crate::support::steps::assert_has;

#[tokio::test]
async fn a_real_drain_goes_through_every_phase_and_the_budget_yields_only_to_stopped_storage() {
    let rig = Rig::new(|sb| sb.control_plane_on(W1)).await;
    let (id, pod) = (rig.id(W1), rig.storage_pod(W1));
    rig.sb.add_volume("db").on(&id).claimed(&rig).await;
    rig.add_deployment("db", 1).claim("db").preferring(W1).await;
    let first = rig.guarded(W1).await;
    let history = rig.history::<StorageNodeSet>().await;

    rig.sb.hold(Work::Shutdown);
    let kubectl = rig.kubectl_drain(W1);
    rig.shows(W1, Phase::ShutdownCalled, "the storage is being stopped").await;
    rig.sb.wait_for_status(&id, Status::InShutdown).await;
    for pod in [&pod, API_POD, DATABASE_POD] {
        assert!(!rig.is_evictable(pod).await, "{pod}");
    }
    rig.sb.release(Work::Shutdown);
    kubectl.end().await.exits(0);
    rig.shows(W1, Phase::Draining, "the storage is stopped").await;
    let set = rig
        .wait_for(SET, |set: &StorageNodeSet| set.status.as_ref().unwrap().offline_nodes == 1)
        .await;
    let nodes = set.status.unwrap().nodes;
    assert_eq!((&nodes[0].uuid, &*nodes[0].hostname, &*nodes[0].status), (&id, W1, "offline"));

    rig.set_health(W1, Health::NotReady).await;
    rig.uncordon(W1).await;
    rig.shows(W1, Phase::Draining, "it must be Ready").await;
    assert_eq!(rig.sb.restarts(&id).arrivals.len(), 0);
    rig.sb.hold(Work::Rebalancing);
    rig.set_health(W1, Health::Ready).await;
    rig.shows(W1, Phase::RestartCalled, "it is rebalancing").await;
    assert_eq!(rig.guarded(W1).await.uid(), first.uid());
    assert_eq!(rig.slots().await, [W1]);
    rig.sb.release(Work::Rebalancing);
    rig.shows(W1, Phase::Complete, "").await;
    rig.slots_become(&[]).await;
    eventually("a new budget", async || rig.guarded(W1).await.uid() != first.uid()).await;

    let sets = history.through(&rig.get(SET).await).await.into_iter().filter_map(|set| set.status);
    let mut phases =
        sets.flat_map(|it| it.drain_coordination).map(|it| it.phase).collect::<Vec<_>>();
    phases.dedup();
    // The first may be over before the set is written.
    assert!(phases.ends_with(&Phase::ALL[1..5]) && phases.len() <= 5, "{phases:?}");
    assert_eq!([rig.sb.shutdowns(&id).arrivals.len(), rig.sb.restarts(&id).arrivals.len()], [1, 1]);
    rig.sb.assert_whole();
    rig.assert_settles().await;
    assert!(!rig.leader.operator.log().contains(&rig.sb.secret()));
}

#[tokio::test]
async fn an_eviction_that_beats_the_operator_is_refused_and_workers_go_in_order_of_arrival() {
    let mut rig = Rig::new(|sb| sb).await;
    rig.cordon(W1).await;
    rig.reaches(W1, Phase::Draining).await;
    rig.kill_operator().await;
    rig.cordon(W3).await;
    assert!(!rig.is_evictable(&rig.storage_pod(W3)).await);
    rig.start_successor().await;
    rig.shows(W3, Phase::Detected, "Budget storage/sb").await;
    rig.cordon(W2).await;
    rig.shows(W2, Phase::Detected, "Budget storage/sb").await;
    assert!(!rig.is_evictable(&rig.storage_pod(W3)).await);

    rig.sb.hold(Work::Shutdown);
    rig.give_back(W1).await;
    rig.reaches(W3, Phase::ShutdownCalled).await;
    assert!(!rig.is_evictable(&rig.storage_pod(W3)).await);
    rig.sb.release(Work::Shutdown);
    rig.becomes_evictable(&rig.storage_pod(W3)).await;
    assert_eq!((rig.sb.status_of(&rig.id(W3)), rig.shutdown_calls(W2)), (Status::Offline, 0));

    // A cordon that is lifted while it waits leaves nothing behind.
    rig.uncordon(W2).await;
    rig.wait_until_gone::<WorkerDrain>(W2).await;
    rig.give_back(W3).await;
    assert_eq!((rig.sb.most_workers_down(), rig.shutdown_calls(W2)), (1, 0));
}

#[tokio::test]
async fn a_worker_that_has_never_served_is_free_to_reboot() {
    let (site, sb) = site(|sb| sb).await;
    let new = sb.add_worker(&site, "worker-5").await;
    sb.set_cluster_status(ClusterStatus::Unready);
    let rig = Rig::unguarded(site, sb, json!({})).await;
    let is_untouched = async |worker: &str| {
        let reads = rig.sb.inventory_reads();
        rig.cordon(worker).await;
        eventually("the cordon to be looked into", async || rig.sb.inventory_reads() > reads).await;
        rig.leader.a_while().await;
        assert!(rig.is_evictable(&rig.storage_pod(worker)).await);
        assert_eq!(
            (rig.guards(worker).await, rig.find::<WorkerDrain>(worker).await),
            (vec![], None)
        );
        assert_eq!(rig.get::<StorageNodeSet>(SET).await.status.unwrap().drain_coordination, []);
        assert_eq!(rig.shutdown_calls(worker), 0);
        rig.uncordon(worker).await;
    };
    rig.storage_node(W1).await;
    is_untouched(W1).await;
    rig.sb.set_cluster_status(ClusterStatus::Active);
    is_untouched("worker-5").await;
    rig.guarded(W1).await;

    // It joins between two idle readings, and its cordon is followed all the same.
    rig.sb.set_status(&new, Status::Online);
    rig.cordon("worker-5").await;
    rig.reaches("worker-5", Phase::Draining).await;
}

#[tokio::test]
async fn an_uncordon_halfway_and_a_second_cordon_are_both_seen_through() {
    let rig = Rig::new(|sb| sb).await;
    let id = rig.id(W1);
    rig.sb.hold(Work::Shutdown);
    rig.cordon(W1).await;
    rig.sb.wait_for_status(&id, Status::InShutdown).await;
    rig.cordon(W2).await;
    rig.uncordon(W1).await;
    rig.reaches(W1, Phase::RestartCalled).await;
    assert_eq!(rig.slots().await, [W1]);
    assert!(!rig.is_evictable(&rig.storage_pod(W1)).await);
    rig.sb.hold(Work::Restart);
    rig.sb.release(Work::Shutdown);
    rig.sb.wait_for_status(&id, Status::InRestart).await;
    let so_far = [
        Effect::ShutDown { node: id.clone() },
        Effect::Offline { node: id.clone() },
        Effect::Restarted { node: id.clone() },
    ];
    assert_eq!(rig.sb.journal(), so_far);

    // Cordoned again during `restart_called`, it keeps its slot, ahead of the worker that waits.
    rig.sb.allow_replay();
    rig.cordon(W1).await;
    rig.drain_where(W1, |status| matches!(status.phase, Phase::Detected | Phase::ShutdownCalled))
        .await;
    rig.sb.release(Work::Restart);
    rig.reaches(W1, Phase::Draining).await;
    assert_eq!((rig.sb.shutdowns(&id).effective, rig.shutdown_calls(W2)), (2, 0));
    rig.uncordon(W2).await;
    rig.give_back(W1).await;

    // And cordoned again at `complete`, it begins anew.
    rig.sb.allow_replay();
    rig.cordon(W1).await;
    rig.reaches(W1, Phase::Draining).await;
    rig.becomes_evictable(&rig.storage_pod(W1)).await;
    rig.give_back(W1).await;
    assert_eq!([rig.sb.shutdowns(&id).effective, rig.sb.restarts(&id).effective], [3, 3]);
    rig.sb.assert_whole();
}

#[tokio::test]
async fn a_workers_storage_nodes_stop_and_start_in_turn_whatever_the_length_of_its_name() {
    let long = format!("{}.{}.example", "w".repeat(63), "zone".repeat(15));
    let rig = Rig::new(|sb| sb.named_workers(&[&long, W2, W3]).nodes_per_worker(2)).await;
    let ids = rig.sb.ids_on(&long);
    let trap = rig.sb.trap_before(haulout_lab::simplyblock::Route::Shutdown.of(&ids[1]));
    rig.cordon(&long).await;
    trap.sprung().await;
    assert_eq!(rig.sb.status_of(&ids[0]), Status::Offline);
    let status = rig.reaches(&long, Phase::ShutdownCalled).await;
    assert_eq!(status.active_member.as_ref(), Some(&ids[1]));
    for id in &ids {
        assert!(!rig.is_evictable(&rig.sb.storage_pod(id)).await);
    }
    trap.release();
    for id in &ids {
        rig.becomes_evictable(&rig.sb.storage_pod(id)).await;
    }
    rig.give_back(&long).await;
    let restarts = rig
        .sb
        .journal()
        .into_iter()
        .filter(|it| matches!(it, Effect::Restarted { .. } | Effect::Online { .. }));
    let in_turn = ids.iter().flat_map(|id| {
        [Effect::Restarted { node: id.clone() }, Effect::Online { node: id.clone() }]
    });
    assert_eq!(restarts.collect::<Vec<_>>(), in_turn.collect::<Vec<_>>());
    rig.sb.assert_whole();
}

#[tokio::test]
async fn a_worker_that_is_already_down_is_let_go_and_a_deleted_one_frees_its_slot() {
    let rig = Rig::new(|sb| sb).await;
    let id = rig.id(W1);
    rig.sb.set_status(&id, Status::Offline);
    rig.cordon(W1).await;
    rig.becomes_evictable(&rig.storage_pod(W1)).await;
    rig.uncordon(W1).await;
    rig.shows(W1, Phase::RestartCalled, "is offline").await;
    assert_eq!((rig.shutdown_calls(W1), rig.sb.restarts(&id).arrivals), (0, vec![]));
    // What someone else stopped is theirs to start, and the drain does not stand in their way.
    rig.operate("start", W1, json!({"action": "restart"})).await;
    rig.succeeds("start").await;
    rig.reaches(W1, Phase::Complete).await;

    rig.cordon(W2).await;
    rig.reaches(W2, Phase::Draining).await;
    rig.delete::<Node>(W2).await;
    rig.slots_become(&[]).await;
    let is_let_go =
        async || rig.find::<WorkerDrain>(W2).await.is_none_or(|it| it.finalizers().is_empty());
    eventually("its finalizer to go", is_let_go).await;
    eventually("its budget to go", async || rig.guards(W2).await.is_empty()).await;
    // Its storage is still down, and that counts.
    rig.cordon(W3).await;
    rig.shows(W3, Phase::Detected, "is not healthy (offline)").await;
}

#[tokio::test]
async fn the_operator_leaves_its_own_node_before_it_stops_the_storage_there() {
    let rig = Rig::new(|sb| sb).await;
    let (key, value) = haulout_api::names::OPERATOR_LABEL;
    rig.pod("haulout-system/haulout-a", W4).label(key, value).await;
    rig.add_pdb("haulout-system/haulout").selecting(key, value).min_available(1).await;
    rig.cordon(W4).await;
    let message = rig.shows(W4, Phase::Detected, "Pod haulout-system/haulout-a").await;
    assert_has(&message, &["until another replica is ready"]);
    assert_eq!((rig.shutdown_calls(W4), rig.slots().await), (0, vec![]));
    rig.delete::<Pod>("haulout-system/haulout-a").await;
    rig.reaches(W4, Phase::Draining).await;
}
