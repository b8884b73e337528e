//! Retries and timeouts, and what a drain does when the cluster changes under it.

use haulout_api::node_drain::{Phase, Stage};
use haulout_lab::portworx::{Call, Effect, Fault, Work};
use serde_json::json;

use super::rig::{Rig, S1, S2, S3, S4};
use crate::support::steps::assert_has;

fn has_stopped(rig: &Rig) -> bool {
    rig.px.journal().contains(&Effect::Stopped { node: S1.into() })
}

#[tokio::test]
async fn a_volume_that_is_always_refused_fails_the_drain_after_retries_that_outlast_the_operator() {
    let slow = json!({"nodeDrain": {"retries": 3, "backoff": "10m"}});
    let mut rig = Rig::with_config(|px| px.storage_nodes(4), slow).await;
    let stubborn = rig.volume("stubborn", &[S1, S2]);
    rig.volume("willing", &[S1, S2]);
    let change = Call::put(&format!("/v1/volumes/{stubborn}")).containing("ha_level");
    let refusal = rig.px.fail_always(change, Fault::ServerError);
    let drain = rig.drain(S1).await;
    let before = drain.waits("BackendUnavailable", "volume stubborn").await;
    assert_eq!(before.retries[&Stage::PoolDrainComplete], 1);

    // The successor waits out the same pause.
    let refused = refusal.hits();
    rig.replace_operator().await;
    rig.leader.a_while().await;
    let after = drain.status().await;
    assert_eq!((&after.retries, &after.step_timers), (&before.retries, &before.step_timers));
    assert_eq!(refusal.hits(), refused);

    rig.reconfigure(json!({"nodeDrain": {"retries": 3}})).await;
    let error = drain.fails(Stage::PoolDrainComplete, "BackendUnavailable").await;
    assert_has(&error.message, &["volume stubborn", "500"]);
    assert_eq!((error.retryable, error.retries, refusal.hits() - refused), (true, 3, 3));
    assert!(!has_stopped(&rig) && rig.is_cordoned(S1).await);
    assert!(!rig.px.replicas_of("willing").contains(&S1.into()));

    drain.delete().await;
    drain.gone().await;
    rig.assert_in_service(S1).await;
    assert_eq!(rig.px.volume_label("stubborn", "haulout.dev/leaving"), None);
}

#[tokio::test]
async fn a_timeout_runs_from_the_stored_timer() {
    let mut rig = Rig::new(|px| px.storage_nodes(4)).await;
    rig.volume("db", &[S1, S2]);
    rig.px.hold(Work::ReplicaSync);
    let drain = rig.drain(S1).await;
    let stage = Stage::PoolDrainComplete;
    drain.waits("BackendWorking", "to be in sync").await;

    rig.kill_operator().await;
    let long_ago = r#"{"status":{"stepTimers":{"PoolDrainComplete":"2020-01-01T00:00:00Z"}}}"#;
    let patch = ["patch", "nodedrain", S1, "-n=portworx", "--subresource=status", "--type=merge"];
    rig.kubectl(&[&patch[..], &["--patch", long_ago]].concat()).await;
    rig.start_successor().await;
    let error = drain.fails(stage, "StepTimeout").await;
    assert_has(&error.message, &["longer than 24h", "the replicas of db"]);

    assert!(drain.restart(1).await.step_timers[&stage].0 >= error.last_observed.0);
    rig.reconfigure(json!({"nodeDrain": {"timeouts": {"PXStopped": "1s"}}})).await;
    rig.px.hold(Work::Stop);
    rig.px.release(Work::ReplicaSync);
    assert_has(&drain.fails(Stage::PXStopped, "StepTimeout").await.message, &["longer than 1s"]);

    rig.reconfigure(json!({})).await;
    rig.px.release(Work::Stop);
    drain.delete().await;
    drain.gone().await;
    rig.assert_in_service(S1).await;
}

#[tokio::test]
async fn a_three_replica_volume_that_appears_mid_drain_fails_it_by_name() {
    let rig = Rig::new(|px| px).await;
    let listed = Some(vec![rig.volume("ledger", &[S1, S2, S3])]);
    rig.volume("db", &[S1, S2]);
    rig.px.hold(Work::ReplicaSync);
    let drain = rig.drain(S1).await;
    drain.in_phase(Phase::Running).await;
    rig.volume("late", &[S1, S2, S3]);
    rig.px.release(Work::ReplicaSync);

    let error = drain.fails(Stage::PoolDrainComplete, "NoTargetForVolume").await;
    assert_has(&error.message, &["volume late", "lower its replication"]);
    assert!(error.retryable && !has_stopped(&rig));
    assert_eq!(drain.status().await.repl3_volume_ids, listed);

    rig.px.remove_volume("late");
    drain.restart(1).await;
    assert_eq!(drain.completed().await.repl3_volume_ids, listed);
    rig.assert_in_service(S1).await;
}

#[tokio::test]
async fn a_replica_that_lands_as_the_node_stops_is_moved_before_anything_is_removed() {
    let rig = Rig::new(|px| px.storage_nodes(4)).await;
    rig.px.hold(Work::Stop);
    let drain = rig.drain(S1).await;
    rig.px.wait_for_work(Work::Stop).await;
    rig.volume("late", &[S1, S2]);
    drain.until("go back", |status| !status.has_passed(Stage::PoolDrainComplete)).await;

    rig.px.hold(Work::ReplicaSync);
    rig.px.release(Work::Stop);
    rig.px.wait_for(&Effect::Started { node: S1.into() }).await;
    rig.px.allow_replay();
    rig.px.release(Work::ReplicaSync);
    assert_eq!(drain.completed().await.retries[&Stage::PoolDrainComplete], 1);
    assert!(!rig.px.replicas_of("late").contains(&S1.into()));
    rig.assert_in_service(S1).await;
}

#[tokio::test]
async fn the_storage_keeps_running_while_another_node_or_voter_is_down() {
    let rig = Rig::new(|px| px.storage_nodes(5)).await;
    rig.volume("db", &[S1, S2]);
    rig.px.hold(Work::ReplicaSync);
    let spec = json!({"sourceNodes": [rig.id(S1)], "targetNodes": [rig.id(S3)]});
    let drain = rig.drain_with(S1, spec).await;
    drain.in_phase(Phase::Running).await;
    rig.px.set_kvdb_unhealthy(S2, true);
    rig.px.set_offline(S4, true);
    rig.px.release(Work::ReplicaSync);
    drain.waits("Quorum", "storage-2 is not healthy").await;
    rig.px.set_kvdb_unhealthy(S2, false);
    drain.waits("Tolerance", "storage/px").await;
    assert!(!has_stopped(&rig));

    rig.px.set_offline(S4, false);
    drain.completed().await;
    rig.assert_in_service(S1).await;
}
