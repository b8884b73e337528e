//! Pausing, cancelling and restarting.

use haulout_api::node_drain::{
    CANCEL_ANNOTATION, NodeDrainStatus, PAUSE_ANNOTATION, Phase, Reason, Stage,
};
use haulout_lab::portworx::{Call, Effect, Fault, Work};
use serde_json::json;

use super::rig::{Rig, S1, S2, S3, site};
use crate::support::steps::assert_has;

fn evacuation(status: &NodeDrainStatus) -> Reason {
    status.condition(Stage::PoolDrainComplete).unwrap().reason
}

#[tokio::test]
async fn the_phase_follows_the_job_through_a_pause_a_cancellation_and_a_restart() {
    let (site, px) = site(|px| px).await;
    let mut backend = px.backend();
    backend["settings"] = json!({"maxMoves": 1});
    let sections = json!({"backends": [backend], "nodeDrain": {"retries": 1000}});
    let mut rig = Rig::on(site, px, sections).await;
    let volumes = ["a", "b", "c"];
    for name in volumes {
        rig.volume(name, &[S1, S2]);
    }
    rig.volume("ledger", &[S1, S2, S3]);
    let left = |rig: &Rig| volumes.iter().filter(|it| rig.px.replicas_of(it)[0] == S1).count();
    rig.px.hold(Work::ReplicaSync);
    let drain = rig.drain(S1).await;
    let job = drain.waits("BackendWorking", "to be in sync").await.job_id;

    let outage = rig.px.fail_always(Call::any(), Fault::ServerError);
    assert_eq!(drain.in_phase(Phase::Unknown).await.job_id, job);
    outage.clear();
    drain.in_phase(Phase::Running).await;

    // The move in flight is finished, and no other begins.
    drain.annotate(PAUSE_ANNOTATION, Some("true")).await;
    drain.waits("BackendWorking", "finishing the moves").await;
    rig.px.release(Work::ReplicaSync);
    let status = drain.in_phase(Phase::Paused).await;
    assert_eq!((evacuation(&status), &*status.next_state), (Reason::Paused, "Running"));
    rig.replace_operator().await;
    rig.assert_settles().await;
    let status = drain.status().await;
    assert_eq!((status.phase, &status.job_id, left(&rig)), (Phase::Paused, &job, 2));
    assert_eq!(status.extension.progress.unwrap().volumes_remaining, 2);

    rig.px.hold(Work::ReplicaSync);
    drain.annotate(CANCEL_ANNOTATION, Some("another-job")).await;
    drain.annotate(PAUSE_ANNOTATION, None).await;
    let status = drain.waits("BackendWorking", "to be in sync").await;
    assert_eq!((status.phase, evacuation(&status)), (Phase::Running, Reason::InProgress));

    drain.annotate(CANCEL_ANNOTATION, Some(&job)).await;
    drain.until("roll back", |status| status.next_state == "Cancelled").await;
    drain.waits("BackendWorking", "finishing the moves").await;
    rig.px.release(Work::ReplicaSync);
    let status = drain.in_phase(Phase::Cancelled).await;
    assert_eq!((evacuation(&status), &*status.next_state), (Reason::Failed, ""));
    assert_has(&rig.event(S1, "Cancelled").await, &["its evacuation was cancelled"]);
    rig.assert_in_service(S1).await;
    assert_eq!(left(&rig), 1);
    assert_eq!(rig.px.replicas_of("ledger"), [S1, S2, S3]);

    rig.px.allow_replay();
    rig.px.hold(Work::ReplicaSync);
    let status = drain.restart(1).await;
    assert_eq!(status.phase, Phase::NotStarted);
    assert_ne!(drain.in_phase(Phase::Running).await.job_id, job);
    rig.px.release(Work::ReplicaSync);
    drain.completed().await;
    rig.assert_in_service(S1).await;

    let journal = rig.px.journal();
    assert_eq!(drain.restart(2).await.phase, Phase::Completed);
    rig.leader.a_while().await;
    assert_eq!(rig.px.journal(), journal);
}

#[tokio::test]
async fn a_restart_replays_from_the_failed_stage_and_only_for_a_higher_attempt() {
    let rig = Rig::new(|px| px.storage_nodes(4)).await;
    rig.volume("db", &[S1, S2]);
    rig.px.set_wipers_failing(true);
    let drain = rig.drain(S1).await;
    let error = drain.fails(Stage::NodeWipeComplete, "BackendRefused").await;
    assert_has(&error.message, &["failed to wipe storage-1"]);
    let failed = drain.status().await;
    assert_eq!(failed.condition(Stage::NodeWipeComplete).unwrap().reason, Reason::Failed);
    assert!(error.retryable && rig.is_cordoned(S1).await && rig.is_unfit(S1).await);
    assert_eq!(rig.slots().await, [S1]);

    let status = drain.restart(5).await;
    assert_eq!(status.last_restart.unwrap().reason, "mended");
    drain.until("fail again", |it| it.last_error.as_ref().is_some_and(|it| *it != error)).await;
    let failed_again = drain
        .until("call off the wipe", |it| it.extension.checkpoint.as_ref().unwrap().called_off)
        .await;
    rig.px.set_wipers_failing(false);
    for attempt in [4, 5] {
        drain.patch(json!({"spec": {"restart": {"attempt": attempt, "reason": "again"}}})).await;
    }
    rig.assert_settles().await;
    assert_eq!(drain.status().await, failed_again);

    assert_eq!(drain.restart(6).await.last_error, None);
    let status = drain.completed().await;
    let earlier = failed.conditions.len() - 1;
    assert_eq!(status.conditions[..earlier], failed.conditions[..earlier]);
    assert_eq!(rig.events(S1, "RestartAccepted").await.len(), 2);
    assert!(rig.px.journal().contains(&Effect::Wiped { node: S1.into() }));
    rig.assert_in_service(S1).await;
}
