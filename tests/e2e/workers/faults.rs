//! A worker drain under refusals, silence, lost writes and a dying operator.

use haulout_api::worker_drain::{Phase, WorkerDrain};
use haulout_lab::{
    Request,
    simplyblock::{Fault, Route, Status, Work},
};
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::rig::{Rig, W1, W2, W3};
use crate::support::{shell::haulout, steps::assert_has};

#[tokio::test]
async fn a_shutdown_that_is_refused_or_dropped_is_repeated_while_the_budget_holds() {
    let rig = Rig::new(|sb| sb).await;
    for (worker, status) in [(W1, 409), (W2, 500)] {
        let refusals = rig.sb.fail_always(Route::Shutdown, Fault::Status(status));
        rig.cordon(worker).await;
        refusals.struck(2).await;
        rig.shows(worker, Phase::ShutdownCalled, &status.to_string()).await;
        assert!(!rig.is_evictable(&rig.storage_pod(worker)).await);
        refusals.clear();
        rig.reaches(worker, Phase::Draining).await;
        rig.give_back(worker).await;
    }

    let id = rig.id(W3);
    rig.sb.ignore_next_shutdown();
    rig.sb.hold(Work::Shutdown);
    rig.cordon(W3).await;
    rig.sb.wait_for_status(&id, Status::InShutdown).await;
    let shutdowns = rig.sb.shutdowns(&id);
    assert_eq!((shutdowns.accepted, shutdowns.effective), (2, 1));
    assert!(!rig.is_evictable(&rig.storage_pod(W3)).await);
    rig.sb.release(Work::Shutdown);
    rig.reaches(W3, Phase::Draining).await;
}

#[tokio::test]
async fn a_failed_drain_keeps_its_slot_and_still_starts_what_it_stopped() {
    let rig =
        Rig::with_config(|sb| sb.nodes_per_worker(2), json!({"storageWork": {"retries": 2}})).await;
    let ids = rig.sb.ids_on(W1);
    let refusals = rig.sb.fail_always(Route::Shutdown.of(&ids[1]), Fault::Unauthorized);
    rig.cordon(W1).await;
    let message = rig.shows(W1, Phase::Failed, "401").await;
    assert_has(&message, &["keeps its slot", "spec.retry"]);
    assert_has(&rig.event(W1, "BackendDenied").await, &["401"]);
    assert_eq!(
        [rig.sb.status_of(&ids[0]), rig.sb.status_of(&ids[1])],
        [Status::Offline, Status::Online]
    );
    rig.cordon(W2).await;
    rig.shows(W2, Phase::Detected, "Budget storage/sb").await;
    assert_eq!(rig.slots().await, [W1]);
    assert!(!rig.is_evictable(&rig.sb.storage_pod(&ids[1])).await);
    rig.uncordon(W2).await;

    // Deleting it does not make it forget the node that it stopped.
    rig.delete::<WorkerDrain>(W1).await;
    let restarts = rig.sb.fail_always(Route::Restart, Fault::Unauthorized);
    rig.uncordon(W1).await;
    rig.shows(W1, Phase::Failed, "completes once the storage is back").await;
    restarts.clear();
    rig.wait_until_gone::<WorkerDrain>(W1).await;
    rig.sb.assert_whole();
    assert_eq!(rig.sb.restarts(&ids[1]).arrivals.len(), 0);

    // A retry carries on, and a restart that has failed goes on by itself.
    rig.sb.allow_replay();
    rig.cordon(W1).await;
    rig.reaches(W1, Phase::Failed).await;
    refusals.clear();
    rig.patch::<WorkerDrain>(W1, json!({"spec": {"retry": 1}})).await;
    rig.reaches(W1, Phase::Draining).await;
    let restarts = rig.sb.fail_always(Route::Restart, Fault::Unauthorized);
    rig.uncordon(W1).await;
    rig.shows(W1, Phase::Failed, "completes once the storage is back").await;
    assert_eq!(rig.slots().await, [W1]);
    restarts.clear();
    rig.reaches(W1, Phase::Complete).await;
    rig.sb.assert_whole();

    // Only force gives up on storage that cannot be started.
    rig.sb.allow_replay();
    rig.cordon(W1).await;
    rig.reaches(W1, Phase::Draining).await;
    rig.delete::<WorkerDrain>(W1).await;
    let _refusals = rig.sb.fail_always(Route::Restart, Fault::Unauthorized);
    rig.uncordon(W1).await;
    rig.reaches(W1, Phase::Failed).await;
    haulout(&rig, "release worker-1 --force").await.complains(&["may be stopped"]);
    rig.wait_until_gone::<WorkerDrain>(W1).await;
    assert_eq!(rig.slots().await, [""; 0]);
}

#[tokio::test]
async fn a_shutdown_that_never_ends_fails_at_its_deadline_and_carries_on_if_it_does() {
    let rig = Rig::with_config(|sb| sb, json!({"storageWork": {"stopTimeout": "1s"}})).await;
    rig.sb.hold(Work::Shutdown);
    rig.cordon(W1).await;
    rig.shows(W1, Phase::Failed, "the deadline passed").await;
    assert!(!rig.is_evictable(&rig.storage_pod(W1)).await);
    rig.sb.wait_for_work(Work::Shutdown).await;
    rig.sb.release(Work::Shutdown);
    rig.becomes_evictable(&rig.storage_pod(W1)).await;
    rig.give_back(W1).await;
}

#[tokio::test]
async fn no_call_takes_effect_twice_when_the_operator_dies_or_its_status_write_is_refused() {
    let mut rig = Rig::under_vendors_crds(|sb| sb, json!({})).await;
    let foreign = r#"{"status":{"schedulingFailedWorkers":{"worker-9":true}}}"#;
    let patch =
        ["patch", "storagenodeset", "simplyblock-node", "-n=simplyblock", "--subresource=status"];
    rig.kubectl(&[&patch[..], &["--type=merge", "--field-manager=prober", "-p", foreign]].concat())
        .await;

    let accepted = rig.sb.trap_after(Route::Shutdown);
    rig.sb.hold(Work::Shutdown);
    tokio::join!(rig.cordon(W1), rig.cordon(W2));
    accepted.sprung().await;
    rig.kill_operator().await;
    accepted.release();
    let (first, second) = if rig.shutdown_calls(W1) == 1 { (W1, W2) } else { (W2, W1) };
    rig.start_successor().await;
    rig.shows(first, Phase::ShutdownCalled, "waiting for").await;
    rig.sb.release(Work::Shutdown);
    rig.reaches(first, Phase::Draining).await;

    // The restart is accepted, and the next write of the status meets another's.
    let accepted = rig.sb.trap_after(Route::Restart);
    rig.sb.hold(Work::Health);
    rig.sb.hold(Work::Rebalancing);
    rig.uncordon(first).await;
    accepted.sprung().await;
    let suffix = format!("/workerdrains/{first}/status");
    let write =
        rig.api().pause_next(move |call: &Request| call.is_write() && call.path.ends_with(&suffix));
    accepted.release();
    write.sprung().await;
    rig.annotate::<WorkerDrain>(first, "seen-by", Some("someone")).await;
    write.release();
    rig.sb.wait_for_work(Work::Health).await;
    rig.replace_operator().await;
    assert_eq!(rig.shutdown_calls(second), 0);
    rig.sb.release(Work::Health);
    rig.shows(first, Phase::RestartCalled, "it is rebalancing").await;
    assert_eq!(rig.shutdown_calls(second), 0);
    rig.sb.release(Work::Rebalancing);
    rig.reaches(second, Phase::Draining).await;

    let id = rig.id(first);
    assert_eq!([rig.sb.shutdowns(&id).arrivals.len(), rig.sb.restarts(&id).arrivals.len()], [1, 1]);
    assert_eq!(rig.sb.most_workers_down(), 1);
    rig.shows(first, Phase::Complete, "").await;
    let set = rig
        .kubectl(&["get", "storagenodeset", "simplyblock-node", "-n=simplyblock", "-o=json"])
        .await;
    assert_eq!(
        set.parse::<Value>().unwrap()["status"]["schedulingFailedWorkers"]["worker-9"],
        true
    );
}

#[tokio::test]
async fn while_the_backend_cannot_be_reached_the_budgets_hold_and_status_says_why() {
    let mut rig = Rig::new(|sb| sb).await;
    let outage = rig.sb.cut_off();
    // A new operator has never read the backend, and has only the budgets to go by.
    rig.replace_operator().await;
    let kubectl = rig.kubectl_drain(W1);
    let message = rig.shows(W1, Phase::Detected, "cannot be read").await;
    assert_has(&message, &["backend sb"]);
    rig.assert_settles().await;
    for worker in [W1, W2] {
        assert!(!rig.is_evictable(&rig.storage_pod(worker)).await);
    }

    // Nor does a driver that cannot be loaded take them away.
    let mut broken = rig.sb.backend();
    broken["source"] = json!("file:gone.wasm");
    rig.reconfigure(json!({"backends": [broken]})).await;
    rig.leader.a_while().await;
    assert!(rig.find::<Pod>(&rig.storage_pod(W1)).await.is_some());
    rig.guarded(W2).await;

    rig.reconfigure(json!({})).await;
    outage.clear();
    kubectl.end().await.exits(0);
    rig.give_back(W1).await;
    rig.sb.assert_whole();
}
