//! Migrations that fail, are restarted, or are deleted.

use haulout_api::{
    migration::{NodeState, Phase},
    node_drain::{CANCEL_ANNOTATION, Stage},
};
use haulout_lab::{
    portworx::{Call, Fault, Format, STORAGE_CLUSTER, StorageCluster, Work},
    until,
};
use serde_json::json;

use super::resource::{Migration, drains, preparation, skip, states, wiped};
use crate::{
    storage::rig::{Rig, S1, S2, S3, S4},
    support::steps::assert_has,
};

/// Four nodes, of which the first and then the second are to be converted.
async fn rig() -> Rig {
    let rig = Rig::new(|px| px.storage_nodes(4).publishes_format()).await;
    skip(&rig, &[S3, S4]).await;
    rig.px.add_volume("a").on(&[S1, S3]).used_gib(20).create();
    rig
}

#[tokio::test]
async fn a_drain_that_is_cancelled_deleted_or_failed_stops_the_migration_until_it_is_restarted() {
    let rig = rig().await;
    skip(&rig, &[S2]).await;
    rig.px.hold(Work::ReplicaSync);
    let migration = Migration::create(&rig, "v2", json!({})).await;
    let drain = migration.drain_of(&rig, S1).await;
    let job = drain.waits("BackendWorking", "to be in sync").await.job_id;
    drain.annotate(CANCEL_ANNOTATION, Some(&job)).await;
    drain.until("roll back", |status| status.next_state == "Cancelled").await;
    rig.px.release(Work::ReplicaSync);
    assert_eq!(migration.fails("Cancelled").await.drain, drain.name);
    rig.assert_in_service(S1).await;

    rig.px.allow_replay();
    rig.px.hold(Work::ReplicaSync);
    rig.px.add_volume("b").on(&[S1]).create();
    assert_eq!(migration.restart(0).await.phase, Phase::Failed);
    assert_eq!(migration.restart(1).await.last_error, None);
    assert_eq!(migration.drain_of(&rig, S1).await.name, drain.name);
    drain.waits("BackendWorking", "to be in sync").await;
    drain.delete().await;
    drain.until("roll back", |status| status.next_state == "Cancelled").await;
    rig.px.release(Work::ReplicaSync);
    drain.gone().await;
    let reason = async || migration.status().await.last_error.map(|error| error.reason);
    until("it to be missed", reason, |it| it.as_deref() == Some("NodeDrainDeleted")).await;

    rig.px.allow_replay();
    rig.px.set_wipers_failing(true);
    migration.restart(2).await;
    let error = migration.in_phase(Phase::Failed).await.last_error.unwrap();
    assert_has(&error.message, &[&drain.name, "failed at NodeWipeComplete"]);
    assert_eq!(states(&migration.status().await)[0], "storage-1 Failed");
    rig.assert_settles().await;

    rig.px.set_wipers_failing(false);
    migration.restart(3).await;
    migration.in_phase(Phase::Completed).await;
    assert_eq!((wiped(&rig), drains(&rig).await.len()), (vec![S1.into()], 1));
    rig.assert_in_service(S1).await;
}

#[tokio::test]
async fn a_node_that_returns_in_the_old_format_stops_the_migration_and_is_rebuilt_on_restart() {
    let rig = rig().await;
    rig.px.hold(Work::Wipe);
    let migration = Migration::create(&rig, "v2", json!({})).await;
    let first = migration.drain_of(&rig, S1).await;
    first.reaches(Stage::NodeWipeComplete).await;
    rig.annotate::<StorageCluster>(STORAGE_CLUSTER, "portworx.io/misc-args", None).await;
    rig.px.release(Work::Wipe);
    let error = migration.fails("WrongFormat").await;
    assert_has(&error.message, &["storage-1 came back as PX-StoreV1, not PX-StoreV2"]);
    assert_eq!((rig.px.format_of(S1), drains(&rig).await.len()), (Format::V1, 1));

    skip(&rig, &[S2]).await;
    migration.restart(1).await;
    let status = migration.in_phase(Phase::Completed).await;
    assert_eq!((status.nodes[0].state, rig.px.format_of(S1)), (NodeState::Converted, Format::V2));
    assert_eq!(status.nodes[0].drain, format!("{}-2", first.name));
    rig.px.assert_whole();
}

#[tokio::test]
async fn a_backend_that_keeps_failing_ends_the_migration_with_its_own_words() {
    let rig = rig().await;
    skip(&rig, &[S2]).await;
    let patch = rig
        .api()
        .pause_next(|call| call.method == "PATCH" && call.path.contains("/storageclusters/"));
    let migration = Migration::create(&rig, "v2", json!({})).await;
    patch.sprung().await;
    let outage = rig.px.fail_always(Call::any(), Fault::ServerError);
    drop(patch);
    assert_eq!(migration.waits("500").await.phase, Phase::InProgress);
    rig.reconfigure(json!({"nodeDrain": {"migrationTimeout": "1s"}})).await;
    assert_has(
        &migration.fails("StepTimeout").await.message,
        &["longer than 1s", "Backend px", "500"],
    );
    assert_eq!(rig.slots().await, ["rollout-of-px"]);
    assert_eq!(drains(&rig).await, []);

    outage.clear();
    rig.reconfigure(json!({})).await;
    migration.restart(1).await;
    migration.in_phase(Phase::Completed).await;
    rig.assert_in_service(S1).await;
}

#[tokio::test]
async fn deleting_a_migration_finishes_its_stopped_node_and_another_takes_over() {
    let rig = rig().await;
    rig.px.hold(Work::Wipe);
    let migration = Migration::create(&rig, "v2", json!({})).await;
    let drain = migration.drain_of(&rig, S1).await;
    drain.reaches(Stage::NodeWipeComplete).await;
    migration.delete().await;

    let next = Migration::create(&rig, "again", json!({})).await;
    next.waits(&format!("let NodeDrain/portworx/{} end first", drain.name)).await;
    assert_eq!(preparation(&rig).await, (true, true));
    rig.px.release(Work::Wipe);
    let status = next.in_phase(Phase::Completed).await;
    assert_eq!(states(&status)[0], "storage-2 Converted");
    assert!(states(&status).contains(&"storage-1 AlreadyConverted".into()));
    assert_eq!(wiped(&rig), [S1, S2]);
    drain.gone().await;
    rig.px.assert_whole();
}
