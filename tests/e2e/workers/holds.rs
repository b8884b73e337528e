//! A NodeMaintenance on a storage worker.

use haulout_api::{
    maintenance::{self, NodeMaintenance},
    validation::ValidationRequest,
    worker_drain::{Phase, WorkerDrain},
};
use haulout_lab::{
    annotations::DETACH_AFTER,
    eventually,
    simplyblock::{Fault, Route, Status, Work},
};
use k8s_openapi::api::core::v1::{Node, PersistentVolume, PersistentVolumeClaim, Pod};
use serde_json::json;

use super::rig::{PIN, Rig, W1, W2, W3, config, site};
use crate::support::steps::assert_has;

#[tokio::test]
async fn storage_stops_only_after_the_applications_and_their_volumes_and_starts_under_the_cordon() {
    let rig = Rig::new(|sb| sb).await;
    let id = rig.id(W1);
    rig.sb.add_volume("db").on(&id).claimed(&rig).await;
    rig.annotate::<PersistentVolume>("db", DETACH_AFTER, Some("never")).await;
    rig.pod("db", W1).claim("db").never_stops().await;

    // A drain of some pods stops nothing.
    rig.request_drain(W1, json!({"podSelector": {"matchLabels": {"app": "nothing"}}})).await;
    rig.drained(W1).await;
    assert_eq!(rig.list::<WorkerDrain>().await, []);

    rig.request(W1).await;
    rig.terminating("db").await;
    rig.leader.a_while().await;
    assert_eq!((rig.shutdown_calls(W1), rig.find::<WorkerDrain>(W1).await), (0, None));
    rig.let_stop("db").await;
    rig.waits(W1, &format!("db.{W1}"), "VolumeAttached").await;
    assert_eq!(rig.shutdown_calls(W1), 0);

    rig.sb.hold(Work::Shutdown);
    rig.annotate::<PersistentVolume>("db", DETACH_AFTER, None).await;
    rig.shows(W1, Phase::ShutdownCalled, "").await;
    rig.waits(W1, W1, "StorageStopping").await;
    assert_eq!(rig.evictions(), ["db"]);
    rig.sb.release(Work::Shutdown);
    rig.drained(W1).await;
    assert_eq!(
        (rig.sb.status_of(&id), rig.find::<Pod>(&rig.storage_pod(W1)).await),
        (Status::Offline, None)
    );
    rig.assert_settles().await;

    rig.sb.hold(Work::Restart);
    rig.delete::<NodeMaintenance>(W1).await;
    rig.sb.wait_for_status(&id, Status::InRestart).await;
    rig.waits(W1, W1, "StorageRecovering").await;
    assert!(rig.is_cordoned(W1).await);
    rig.sb.release(Work::Restart);
    rig.wait_until_gone::<NodeMaintenance>(W1).await;
    rig.slots_become(&[]).await;
    rig.assert_free(W1).await;
    rig.sb.assert_whole();
}

#[tokio::test]
async fn our_holds_stop_and_start_storage_with_the_controller_off_and_yield_to_an_uncordon() {
    let (site, sb) = site(|sb| sb).await;
    site.write_config(&config(&sb, json!({}))).await;
    let rig = Rig::as_it_is(site, sb, &[]).await;
    rig.cordon(W2).await;
    rig.request(W1).await;
    rig.drained(W1).await;
    assert_eq!(rig.sb.status_of(&rig.id(W1)), Status::Offline);
    rig.uncordon(W1).await;
    rig.in_phase(W1, maintenance::Phase::Overridden).await;
    rig.slots_become(&[]).await;
    rig.sb.assert_whole();
    assert_eq!((rig.shutdown_calls(W2), rig.guards(W2).await), (0, vec![]));
}

#[tokio::test]
async fn an_evacuation_honours_pins_empties_the_node_before_it_stops_and_is_taken_back() {
    let rig = Rig::new(|sb| sb).await;
    let (id, target) = (rig.id(W1), rig.id(W3));
    for name in ["db", "logs"] {
        rig.sb.add_volume(name).on(&id).claimed(&rig).await;
    }
    rig.sb.add_volume("by-hand").on(&id).create();
    rig.annotate::<PersistentVolumeClaim>("db", PIN, Some("")).await;
    rig.request_with(W1, json!({"nodeName": W1, "evacuate": true})).await;
    rig.waits(W1, "by-hand", "UnmanagedVolumeBlocking").await;
    rig.sb.remove_volume("by-hand");
    rig.waits(W1, "db", "PinnedVolumeBlocking").await;
    assert!(!rig.is_cordoned(W1).await);

    let refusals = rig.sb.fail_always(Route::CreateMigration, Fault::Unauthorized);
    rig.reconfigure(json!({"storageWork": {"retries": 1}})).await;
    rig.annotate::<PersistentVolumeClaim>("db", PIN, Some(&target)).await;
    let failed = rig.in_phase(W1, maintenance::Phase::Failed).await;
    assert_has(&failed.message, &["401", "--retry"]);
    assert_eq!(
        (rig.slots().await, rig.sb.status_of(&id)),
        (vec![W1.to_owned()], Status::Suspended)
    );
    refusals.clear();

    // Without the evacuation it is another drain, which begins by resuming the node.
    rig.sb.hold(Work::Shutdown);
    rig.request_with(W1, json!({"nodeName": W1, "evacuate": false})).await;
    rig.sb.wait_for_work(Work::Shutdown).await;
    assert_eq!((rig.sb.resumes(&id).effective, rig.sb.volumes_on(&id).len()), (1, 2));
    rig.sb.release(Work::Shutdown);
    rig.drained(W1).await;

    // And with it again, the storage has to run first.
    rig.sb.allow_replay();
    rig.reconfigure(json!({})).await;
    rig.sb.hold(Work::Migration);
    rig.request_with(W1, json!({"nodeName": W1, "evacuate": true})).await;
    rig.sb.wait_for_work(Work::Migration).await;
    assert_eq!(
        (rig.sb.shutdowns(&id).effective, rig.status(W1).await.phase),
        (1, maintenance::Phase::Draining)
    );
    rig.sb.release(Work::Migration);
    eventually("the node to be empty", async || rig.sb.volumes_on(&id).is_empty()).await;
    let evacuation = rig.drained(W1).await.evacuation.unwrap();
    assert_eq!((evacuation.complete, evacuation.volumes_remaining), (true, 0));
    assert_eq!((rig.sb.node_of("db"), rig.sb.status_of(&id)), (target, Status::Offline));
    rig.sb.allow_replay();
    rig.release(W1).await;
    rig.slots_become(&[]).await;
    rig.sb.assert_whole();
}

#[tokio::test]
async fn a_worker_with_two_storage_nodes_is_evacuated_and_stopped_under_a_renamed_backend() {
    let rig = Rig::new(|sb| sb.nodes_per_worker(2)).await;
    let ids = rig.sb.ids_on(W1);
    for (name, id) in ["db", "logs"].into_iter().zip(&ids) {
        rig.sb.add_volume(name).on(id).claimed(&rig).await;
    }
    rig.cordon(W1).await;
    rig.reaches(W1, Phase::Draining).await;
    rig.request_with(W1, json!({"nodeName": W1, "evacuate": true})).await;
    rig.status_where(W1, |status| !status.blockers.is_empty()).await;
    rig.uncordon(W1).await;
    rig.sb.allow_repeats();
    rig.drained(W1).await;
    for id in &ids {
        assert_eq!((rig.sb.status_of(id), rig.sb.volumes_on(id).len()), (Status::Offline, 0));
    }
    rig.release(W1).await;
    rig.slots_become(&[]).await;

    rig.pod("slow", W2).never_stops().await;
    rig.request(W2).await;
    rig.terminating("slow").await;
    let mut renamed = rig.sb.backend();
    renamed["name"] = json!("fast");
    rig.reconfigure(json!({"backends": [renamed]})).await;
    rig.let_stop("slow").await;
    rig.drained(W2).await;
    assert_eq!(rig.sb.status_of(&rig.id(W2)), Status::Offline);
}

#[tokio::test]
async fn e1_a_fault_stops_storage_only_by_its_drain_and_tests_wait_until_that_runs_again() {
    let rig = Rig::new(|sb| sb).await;
    let settings = |cordon_only: bool| {
        let quarantine = json!({"cordonOnly": cordon_only, "nodeConditions": [{"type": "Ecc"}], "circuitBreaker": {"enabled": false}});
        let validation =
            json!({"tests": {"burn": {"image": "burn"}}, "afterRepair": {"tests": ["burn"]}});
        config(&rig.sb, json!({"quarantine": quarantine, "validation": validation}))
    };
    let report = async |status: &str| {
        let patch =
            json!({"status": {"conditions": [{"type": "Ecc", "status": status}]}}).to_string();
        rig.kubectl(&["patch", "node", W1, "--subresource=status", "-p", &patch]).await;
    };
    rig.configure(&settings(true)).await;
    report("True").await;
    let request = json!({
        "apiVersion": "nvsentinel.nvidia.com/v1alpha1", "kind": "ValidationRequest",
        "metadata": {"name": "burn"}, "spec": {"nodes": [{"name": W2}], "tests": ["burn"]},
    });
    rig.apply(&request.to_string()).await;
    for node in [W1, W2] {
        rig.wait_for::<Node>(node, crate::drain::rig::is_cordoned).await;
    }
    rig.leader.a_while().await;
    assert_eq!(rig.list::<WorkerDrain>().await, []);
    rig.delete::<ValidationRequest>("burn").await;

    rig.configure(&settings(false)).await;
    rig.shows(W1, Phase::Draining, "").await;
    let is_drained =
        |node: &Node| node.metadata.labels.iter().flatten().any(|(_, it)| it == "drain-succeeded");
    rig.wait_for(W1, is_drained).await;
    rig.sb.hold(Work::Restart);
    report("False").await;
    rig.sb.wait_for_status(&rig.id(W1), Status::InRestart).await;
    rig.leader.a_while().await;
    assert_eq!(rig.list::<ValidationRequest>().await, []);
    rig.sb.release(Work::Restart);
    let tests = eventually("its tests", async || rig.list::<ValidationRequest>().await.pop()).await;
    assert!(rig.sb.status_of(&rig.id(W1)) == Status::Online && rig.is_cordoned(W1).await);
    rig.delete::<ValidationRequest>(&tests.metadata.name.unwrap()).await;
    rig.slots_become(&[]).await;
    assert_eq!((rig.shutdown_calls(W1), rig.shutdown_calls(W2)), (1, 0));
    rig.sb.assert_whole();
}
