//! What keeps a migration from starting.

use haulout_api::{migration::Phase, node_drain::NodeDrain};
use haulout_lab::portworx::Token;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::resource::{Migration, drains, preparation, skip, wiped};
use crate::{
    storage::rig::{Rig, S1, S2, S3, S4, S5},
    support::steps::assert_has,
};

#[tokio::test]
async fn nothing_is_changed_until_every_check_passes_and_the_time_has_come() {
    let rig = Rig::new(|px| px.secure()).await;
    rig.px.add_volume("db").on(&[S1, S2]).claimed(&rig).await;
    rig.px.add_snapshot("db", "nightly");
    rig.px.store_token(&rig, Token::AdminWithoutGroups).await;
    let spec = json!({"backend": "other", "startAt": "2999-01-01T00:00:00Z"});
    let migration = Migration::create(&rig, "v2", spec).await;
    migration.waits(r#"no backend "other", only px"#).await;
    migration.edit(json!({"backend": null})).await;
    // Such a token lists no snapshot, which must not pass for there being none.
    migration.waits("volumes that it does not list").await;
    rig.px.store_token(&rig, Token::Admin).await;

    migration.waits("spec.acknowledgeThreeNodes").await;
    let status = migration.waits("local snapshots would be lost: nightly").await;
    let checks = status.preflight.unwrap().checks;
    let failed: Vec<_> = checks.iter().filter(|it| !it.passed).map(|it| &*it.name).collect();
    assert_eq!(
        (status.phase, failed),
        (Phase::Pending, vec!["FewNodesAcknowledged", "NoSnapshotsAtRisk"])
    );
    assert!(checks.iter().any(|it| it.name == "KVDBMembersHealthy" && it.passed));

    rig.px.set_degraded(S3, true);
    migration.edit(json!({"acknowledgeThreeNodes": true, "deleteSnapshots": true})).await;
    migration.waits("AllNodesOnline").await;
    rig.px.set_degraded(S3, false);
    let status = migration.in_phase(Phase::Ready).await;
    assert_has(&status.message, &["starts at 2999-01-01T00:00:00Z"]);
    assert_eq!(status.progress.map(|it| it.nodes_total), Some(3));

    let later = Migration::create(
        &rig,
        "later",
        json!({"acknowledgeThreeNodes": true, "deleteSnapshots": true}),
    )
    .await;
    later.waits("let StorageMigration/portworx/v2 end first").await;
    rig.assert_settles().await;
    assert_eq!(
        (preparation(&rig).await, drains(&rig).await),
        ((false, false), Vec::<NodeDrain>::new())
    );
    later.delete().await;

    skip(&rig, &[S2, S3]).await;
    rig.px.allow_snapshot_deletion();
    let start = Timestamp::from_second(Timestamp::now().as_second()).unwrap()
        + SignedDuration::from_secs(2);
    migration.edit(json!({"startAt": start})).await;
    let status = migration.in_phase(Phase::Completed).await;
    assert!(status.started_at.unwrap().0 >= start);
    assert_eq!(rig.px.snapshots(), Vec::<String>::new());
    rig.px.assert_whole();
}

#[tokio::test]
async fn a_node_whose_data_does_not_fit_on_the_converted_ones_waits_for_a_smaller_one() {
    let rig = Rig::new(|px| {
        px.storage_nodes(5).converted(S1).converted(S2).converted(S3).publishes_format()
    })
    .await;
    for node in [S1, S2, S3] {
        rig.px.add_volume(&format!("on-{node}")).on(&[node]).used_gib(300).create();
    }
    rig.px.add_volume("large").on(&[S4]).used_gib(300).create();
    rig.px.add_volume("medium").on(&[S5]).used_gib(200).create();
    let migration = Migration::create(&rig, "v2", json!({})).await;
    let status = migration.waits("storage-4 cannot be emptied onto the converted nodes").await;
    assert_has(&status.blockers[0].message, &["no target has room for volume large (300 GiB)"]);

    rig.px.add_volume("small").on(&[S5]).used_gib(10).create();
    rig.px.remove_volume("medium");
    migration.in_phase(Phase::Completed).await;
    assert_eq!(wiped(&rig), [S5, S4]);
    assert_eq!(rig.px.replicas_of("large"), [S5]);
    rig.px.assert_whole();
}

#[tokio::test]
async fn the_pods_roll_only_while_no_node_is_in_maintenance_and_no_maintenance_begins_meanwhile() {
    let rig = Rig::new(|px| px.storage_nodes(4)).await;
    skip(&rig, &[S2, S3, S4]).await;
    rig.request(S4).await;
    rig.drained(S4).await;
    let migration = Migration::create(&rig, "v2", json!({})).await;
    migration.waits("storage-4 is down or in maintenance").await;
    assert_eq!(preparation(&rig).await, (false, false));

    // Portworx itself stays online there, so only the slot can hold the request.
    rig.px.set_pod_ready(S1, Some(false));
    rig.release(S4).await;
    migration.waits("to be ready with `-T PX-StoreV2`").await;
    assert_eq!(rig.slots().await, ["rollout-of-px"]);
    rig.request(S4).await;
    rig.waits(S4, "storage/px", "Tolerance").await;

    // A deleted migration gives its slot back.
    migration.delete().await;
    rig.px.set_pod_ready(S1, None);
    rig.drained(S4).await;
    rig.slots_become(&[S4]).await;
}
