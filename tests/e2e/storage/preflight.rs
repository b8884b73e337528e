//! What keeps a drain from its cordon.

use haulout_api::{
    node_drain::{DELETE_SNAPSHOTS_ANNOTATION, LastError, Phase, Reason, Stage},
    status::PreflightVerdict,
};
use haulout_lab::{
    Health,
    portworx::{Effect, Token, Work},
};
use haulout_test_guests::PROBE;
use serde_json::{Value, json};

use super::{
    drain::Drain,
    rig::{Rig, S1, S2, S3, S4},
};
use crate::support::steps::{assert_has, drop_file, label};

async fn refused(rig: &Rig, name: &str, spec: Value, reason: &str) -> LastError {
    let drain = rig.drain_with(name, spec).await;
    let (error, status) = (drain.fails(Stage::PreflightPassed, reason).await, drain.status().await);
    assert_eq!(status.preflight.unwrap().verdict, PreflightVerdict::Failed);
    let conditions: Vec<_> = status.conditions.iter().map(|it| (it.type_, it.reason)).collect();
    assert_eq!(conditions, [(Stage::PreflightPassed, Reason::Failed)]);
    assert_eq!(status.next_state, "");
    assert_has(&rig.event(name, reason).await, &[&error.message]);
    error
}

/// Waits until a check holds the drain, and the preflight report has it too.
async fn held_by(drain: &Drain, check: &str, words: &str) {
    let status = drain.waits("CheckWaiting", &format!("Check {check}:")).await;
    let preflight = status.preflight.unwrap();
    assert_eq!((status.phase, preflight.verdict), (Phase::NotStarted, PreflightVerdict::Failed));
    let answer = preflight.checks.iter().find(|it| it.name == check && !it.passed).unwrap();
    assert_has(&answer.message, &[words]);
}

#[tokio::test]
async fn a_request_that_cannot_work_is_refused_before_the_cordon() {
    let rig = Rig::new(|px| px.storage_nodes(4)).await;
    let [s1, s2, s3, s4] = [S1, S2, S3, S4].map(|node| rig.id(node));
    rig.px.add_volume("db").on(&[S1, S2]).used_gib(100).create();
    rig.px.add_volume("ballast").on(&[S3]).used_gib(400).create();
    let cases = [
        (json!({"type": "Reboot", "sourceNodes": [s1]}), "UnknownType", "use PXStoreMigration"),
        (json!({}), "NoSourceNodes", "spec.sourceNodes is empty"),
        (json!({"sourceNodes": ["f00d"]}), "UnknownNode", "has no node \"f00d\""),
        (json!({"sourceNodes": [S1]}), "UnknownNode", &*format!("its id is {s1}")),
        (json!({"sourceNodes": [s1], "targetNodes": ["f00d"]}), "UnknownNode", "spec.targetNodes"),
        (json!({"sourceNodes": [s1], "targetNodes": [s4, s1]}), "TargetIsSource", &s1),
        (json!({"sourceNodes": [s1], "targetNodes": [s3]}), "NoRoomOnTargets", "volume db"),
        (json!({"sourceNodes": [s1], "targetNodes": [s2]}), "NoTargetForVolume", "volume db"),
        (json!({"sourceNodes": [s1], "isStoragelessNode": true}), "NotStorageless", S1),
        (json!({"sourceNodes": [s1, s4]}), "ExceedsBudget", "storage/px allows 1 node"),
    ];
    for (index, (spec, reason, words)) in cases.into_iter().enumerate() {
        let error = refused(&rig, &format!("case-{index}"), spec, reason).await;
        assert_has(&error.message, &[words]);
        let is_mendable = matches!(reason, "NoRoomOnTargets" | "NoTargetForVolume");
        assert_eq!((error.retryable, error.retries), (is_mendable, 0), "{reason}");
    }
    let is_node_write = crate::drain::rig::writes_node;
    assert!(!rig.leader.writes().iter().any(is_node_write));
    assert_eq!((rig.px.journal(), rig.slots().await), (vec![], vec![]));

    rig.px.hold(Work::ReplicaSync);
    let first = rig.drain(S1).await;
    let twin = json!({"sourceNodes": [s1]});
    assert_has(&refused(&rig, "twin", twin.clone(), "DuplicateDrain").await.message, &[S1]);
    first.in_phase(Phase::Running).await;
    refused(&rig, "latecomer", twin, "DuplicateDrain").await;
    let twin = Drain::named(&rig, "twin");
    twin.delete().await;
    twin.gone().await;
    assert!(rig.is_cordoned(S1).await);
    rig.px.release(Work::ReplicaSync);
    first.completed().await;
    rig.assert_in_service(S1).await;
}

#[tokio::test]
async fn the_drivers_checks_and_the_users_own_hold_the_node() {
    let rig = Rig::new(|px| px.storage_nodes(4).pools(&[2000])).await;
    let px = &rig.px;
    px.add_volume("hoard").on(&[S1]).used_gib(1850).create();
    rig.volume("db", &[S1, S2]);
    drop_file(&rig, "tickets.wasm", PROBE);
    let tell_own_check = async |act| label(&rig, S1, "test.haulout.dev/act", Some(act)).await;
    tell_own_check("wait").await;
    for node in [S2, S3] {
        px.set_kvdb_unhealthy(node, true);
    }
    px.set_degraded(S1, true);
    rig.set_health(S1, Health::NotReady).await;

    let drain = rig.drain(S1).await;
    held_by(&drain, "KVDBQuorumHealthy", "no quorum").await;
    held_by(&drain, "SourceNodeHealthy", "STATUS_STORAGE_DEGRADED").await;
    held_by(&drain, "SufficientFreeSpaceForDrain", "less than 10% free").await;
    held_by(&drain, "KubernetesNodeReady", "not Ready").await;
    held_by(&drain, "tickets", "told to wait").await;
    // Asking again, with the same answers, writes nothing.
    rig.assert_settles().await;

    rig.reconfigure(json!({"nodeDrain": {"timeouts": {"PreflightPassed": "1s"}}})).await;
    assert!(drain.fails(Stage::PreflightPassed, "StepTimeout").await.retryable);
    rig.reconfigure(json!({})).await;
    for node in [S2, S3] {
        px.set_kvdb_unhealthy(node, false);
    }
    px.set_degraded(S1, false);
    px.remove_volume("hoard");
    rig.set_health(S1, Health::Ready).await;
    tell_own_check("fail").await;
    drain.restart(1).await;
    let error = drain.fails(Stage::PreflightPassed, "CheckFailed").await;
    assert_has(&error.message, &["tickets", "told to fail"]);

    tell_own_check("pass").await;
    px.add_snapshot("db", "nightly");
    drain.restart(2).await;
    let error = drain.fails(Stage::PreflightPassed, "SnapshotsPresent").await;
    assert_has(&error.message, &["nightly", DELETE_SNAPSHOTS_ANNOTATION]);
    rig.assert_free(S1).await;
    assert_eq!(px.journal(), []);

    px.allow_snapshot_deletion();
    drain.annotate(DELETE_SNAPSHOTS_ANNOTATION, Some("true")).await;
    drain.restart(3).await;
    let checks = drain.completed().await.preflight.unwrap().checks;
    assert!(checks.iter().all(|it| it.passed) && checks.iter().any(|it| it.name == "tickets"));
    assert_eq!(px.snapshots(), [""; 0]);
    rig.assert_in_service(S1).await;
}

#[tokio::test]
async fn an_empty_list_from_an_unproven_token_never_allows_a_wipe() {
    let sections = json!({"nodeDrain": {"retries": 2}});
    let rig = Rig::with_config(|px| px.storage_nodes(4).secure(), sections).await;
    let px = &rig.px;
    // No PersistentVolume gives it away.
    rig.volume("private", &[S1, S2]);
    px.store_token(&rig, Token::User).await;
    let drain = rig.drain(S1).await;
    drain.waits("BackendDenied", "answered 403").await;
    px.store_token(&rig, Token::Expired).await;
    drain.waits("BackendDenied", "expired").await;
    px.store_token(&rig, Token::AdminWithoutGroups).await;
    drain.waits("BackendDenied", "sees no private volume").await;
    rig.assert_free(S1).await;
    assert_eq!(px.journal(), []);

    // Nor does it count that the token was good a moment ago.
    px.hold(Work::Stop);
    px.hold(Work::Removal);
    px.store_token(&rig, Token::Admin).await;
    let steps = [
        (Work::Stop, Stage::NodesRemovedFromCluster, Effect::Removed { node: S1.into() }),
        (Work::Removal, Stage::NodeWipeComplete, Effect::Wiped { node: S1.into() }),
    ];
    for (attempt, (work, stage, effect)) in (1..).zip(steps) {
        px.wait_for_work(work).await;
        px.store_token(&rig, Token::AdminWithoutGroups).await;
        let error = drain.in_phase(Phase::Failed).await.last_error.unwrap();
        assert_eq!((&*error.reason, error.retries), ("BackendDenied", 2));
        assert!(error.step < stage && !px.journal().contains(&effect));
        px.release(work);
        px.store_token(&rig, Token::Admin).await;
        drain.restart(attempt).await;
    }
    drain.completed().await;
    rig.assert_in_service(S1).await;
    rig.assert_tells_no_token();
}
