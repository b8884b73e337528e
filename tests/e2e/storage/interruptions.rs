//! A drain that is deleted, and a node that is uncordoned or deleted, on either side of the stop.

use haulout_api::{
    names::{LEFTOVERS_ANNOTATION, UNFIT_TAINT},
    node_drain::{ABANDON_ANNOTATION, Phase, Stage},
};
use haulout_lab::portworx::{Effect, STORAGE_CLUSTER, StorageCluster, Work};
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use serde_json::json;

use super::rig::{Rig, S1, S2, S3};
use crate::{drain::rig::is_cordoned, support::steps::assert_has};

/// The work in which a drain on three nodes can be held before its storage has stopped.
const REVERSIBLE: [Work; 3] = [Work::ReplicaDrop, Work::ReplicaSync, Work::Stop];

/// Their drops do not show until they are over, so that a rollback could overtake one.
async fn three_nodes() -> Rig {
    let rig = Rig::new(|px| px.lists_replicas_late()).await;
    rig.volume("ledger", &[S1, S2, S3]);
    rig
}

/// Holds one kind of work, with a volume to move.
fn hold(rig: &Rig, work: Work) {
    rig.px.allow_replay();
    rig.volume(&format!("{work:?}"), &[S1, S2]);
    rig.px.hold(work);
}

async fn assert_rolled_back(rig: &Rig, node: &Node, member: &str) {
    rig.assert_in_service(S1).await;
    assert_eq!(rig.id(S1), member);
    assert_eq!(rig.px.replicas_of("ledger"), [S1, S2, S3]);
    let after: Node = rig.get(S1).await;
    assert_eq!((after.labels(), &after.spec), (node.labels(), &node.spec));
}

#[tokio::test]
async fn deletion_undoes_a_drain_until_the_storage_has_stopped_and_then_finishes_it() {
    let mut rig = three_nodes().await;
    let (node, member) = (rig.get(S1).await, rig.id(S1));
    for work in REVERSIBLE {
        hold(&rig, work);
        let drain = rig.drain(S1).await;
        rig.px.wait_for_work(work).await;
        drain.delete().await;
        drain.until("roll back", |it| it.extension.message.starts_with("rolling back")).await;
        rig.replace_operator().await;
        assert!(rig.is_cordoned(S1).await);
        rig.px.release(work);
        drain.gone().await;
        assert_rolled_back(&rig, &node, &member).await;
    }

    hold(&rig, Work::Removal);
    let drain = rig.drain(S1).await;
    rig.px.wait_for_work(Work::Removal).await;
    drain.delete().await;
    drain.until("say why", |it| it.extension.message.contains("finished before deletion")).await;
    rig.px.release(Work::Removal);
    drain.gone().await;
    assert_ne!(rig.id(S1), member);
    rig.assert_in_service(S1).await;
}

#[tokio::test]
async fn an_uncordon_undoes_a_drain_until_the_storage_has_stopped() {
    let rig = three_nodes().await;
    let (node, member) = (rig.get(S1).await, rig.id(S1));
    for (attempt, work) in (0..).zip(REVERSIBLE) {
        hold(&rig, work);
        let drain = rig.drain(S1).await;
        if attempt > 0 {
            drain.restart(attempt).await;
        }
        rig.px.wait_for_work(work).await;
        rig.kubectl(&["uncordon", S1]).await;
        let history = rig.history::<Node>().await;
        drain.until("roll back", |status| status.next_state == "Failed").await;
        rig.px.release(work);
        let error = drain.in_phase(Phase::Failed).await.last_error.unwrap();
        assert_eq!(error.reason, "Overridden");
        assert_has(&error.message, &["someone else uncordoned node storage-1"]);
        assert_rolled_back(&rig, &node, &member).await;
        assert!(!history.through(&rig.get(S1).await).await.iter().any(is_cordoned));
    }
    assert_has(&rig.event(S1, "Uncordoned").await, &[S1]);
    rig.assert_settles().await;
}

#[tokio::test]
async fn a_node_that_is_uncordoned_after_the_stop_is_finished_under_a_taint() {
    let rig = three_nodes().await;
    rig.px.hold(Work::Wipe);
    let drain = rig.drain(S1).await;
    rig.px.wait_for_work(Work::Wipe).await;
    rig.kubectl(&["uncordon", S1]).await;
    let history = rig.history::<Node>().await;
    assert!(rig.is_unfit(S1).await);
    rig.event(S1, "Uncordoned").await;

    rig.px.release(Work::Wipe);
    drain.waits("BackendWorking", "tolerate it in the StorageCluster").await;
    rig.px.hold(Work::ReplicaSync);
    let tolerations = json!([{"key": UNFIT_TAINT, "operator": "Exists"}]);
    let patch = json!({"spec": {"placement": {"tolerations": tolerations}}});
    rig.patch::<StorageCluster>(STORAGE_CLUSTER, patch).await;
    drain.in_phase(Phase::RestoringVolumeReplicas).await;
    assert!(rig.is_unfit(S1).await);

    rig.px.release(Work::ReplicaSync);
    drain.completed().await;
    rig.assert_in_service(S1).await;
    assert!(!history.through(&rig.get(S1).await).await.iter().any(is_cordoned));
}

#[tokio::test]
async fn a_deleted_node_frees_its_slot_and_a_namesake_is_left_alone() {
    let rig = Rig::new(|px| px.storage_nodes(4)).await;
    hold(&rig, Work::ReplicaSync);
    let drain = rig.drain(S1).await;
    rig.px.wait_for_work(Work::ReplicaSync).await;
    rig.delete::<Node>(S1).await;
    assert!(!drain.fails(Stage::PoolDrainComplete, "NodeDeleted").await.retryable);
    rig.slots_become(&[]).await;

    let namesake = rig.add_node(S1).await;
    rig.px.release(Work::ReplicaSync);
    drain.restart(1).await;
    drain.fails(Stage::PoolDrainComplete, "NodeDeleted").await;
    drain.delete().await;
    drain.gone().await;
    let after: Node = rig.get(S1).await;
    assert_eq!((after.labels(), &after.spec), (namesake.labels(), &namesake.spec));
    rig.assert_in_service(S1).await;
}

#[tokio::test]
async fn a_drain_that_cannot_be_finished_goes_only_if_it_is_abandoned() {
    let rig = Rig::new(|px| px.storage_nodes(4)).await;
    rig.volume("db", &[S1, S2]);
    rig.px.set_wipers_failing(true);
    let drain = rig.drain(S1).await;
    drain.fails(Stage::NodeWipeComplete, "BackendRefused").await;
    drain.delete().await;
    let said = drain.until("say how", |it| it.extension.message.contains(ABANDON_ANNOTATION));
    assert_eq!(said.await.phase, Phase::Failed);
    assert!(rig.is_cordoned(S1).await);

    drain.annotate(ABANDON_ANNOTATION, Some("true")).await;
    drain.gone().await;
    rig.assert_free(S1).await;
    assert_has(&rig.get::<Node>(S1).await.annotations()[LEFTOVERS_ANNOTATION], &["no member"]);
    assert!(!rig.px.journal().contains(&Effect::Wiped { node: S1.into() }));
    rig.px.assert_whole();
}
