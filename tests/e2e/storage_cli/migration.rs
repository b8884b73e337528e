//! A StorageMigration, from its plan to its cleanup.

use haulout_api::migration::{Phase, StorageMigration, StorageMigrationSpec};
use haulout_lab::{
    eventually,
    portworx::{STORAGE_CLUSTER, StorageCluster, Work},
    until,
};
use rustix::process::Signal;
use serde_json::json;

use crate::{
    install::monitoring::{assert_served_and_documented, is_about_storage},
    storage::rig::{self, Rig, S1, S2, S3, S4},
    support::{
        Site,
        shell::{Running, haulout},
        steps::label,
    },
};

const NAME: &str = "portworx/v2";

async fn in_phase(site: &Site, phase: Phase) {
    site.wait_for(NAME, |it: &StorageMigration| {
        it.status.as_ref().is_some_and(|it| it.phase == phase)
    })
    .await;
}

#[tokio::test]
async fn a_plan_gives_the_order_and_what_is_skipped_and_changes_nothing() {
    let (site, px) =
        rig::site(|px| px.storage_nodes(5).storageless(1).converted(S1).publishes_format()).await;
    label(&site, "storage-5", "portworx.io/skip-pxStorev2-migration", Some("true")).await;
    let proxy = site.proxy();
    let plan = async |line: &str| {
        haulout(&site, &format!("plan {line} --kubeconfig {}", proxy.kubeconfig().display())).await
    };
    plan("--migration").await.exits(1).prints(&["no entry under `backends`"]);
    site.write_config(&rig::config(&px, json!({}))).await;
    px.add_volume("large").on(&[S1, S4]).used_gib(30).create();
    px.add_volume("small").on(&[S3, S4]).create();

    plan("--migration").await.exits(0).prints(&[
        "AllNodesOnline pass",
        "1 storage-4 PX-StoreV1 40 GiB rebuild\n2 storage-3 PX-StoreV1 10 GiB rebuild\n3 storage-2",
        "0 B rebuild in a batch",
        "- storage-1 PX-StoreV2 30 GiB skip: already converted",
        "- storage-5 PX-StoreV1 0 B skip: exempt",
        "px is clear: a migration would wipe 4 nodes, rebuild them as PX-StoreV2, and move at least 50 GiB.",
    ]);
    px.add_snapshot("small", "nightly");
    let json = plan("--migration px -o json").await.exits(1).json();
    assert_eq!(json["blockers"][0]["name"], "NoSnapshotsAtRisk");
    assert_eq!(json["nodes"][0]["name"], S4);
    plan("--migration --delete-snapshots").await.exits(0);
    plan("--migration other").await.exits(1).prints(&["no backend \"other\", only px"]);
    plan("storage-1 --migration").await.exits(2).complains(&["cannot be used with"]);
    plan("--rebuild").await.exits(2).complains(&["<NODE>"]);
    assert_eq!((proxy.writes().len(), px.journal().len()), (0, 0));
}

#[tokio::test]
async fn a_migration_is_shown_measured_steered_and_not_cleaned_up_half_done() {
    let mut rig = Rig::new(|px| px).await;
    rig.volume("db", &[S1, S2]);
    haulout(&rig, "plan --migration").await.exits(1).prints(&["FewNodesAcknowledged no"]);
    haulout(&rig, "plan --migration --acknowledge-three-nodes").await.exits(0);
    let before = rig.get::<StorageCluster>(STORAGE_CLUSTER).await.metadata.generation;

    rig.px.hold(Work::Start);
    rig.px.hold(Work::ReplicaSync);
    let spec = StorageMigrationSpec { acknowledge_three_nodes: true, ..Default::default() };
    let mut migration = StorageMigration::new("v2", spec);
    migration.metadata.namespace = Some("portworx".into());
    rig.apply(&json!(migration).to_string()).await;
    rig.wait_for(STORAGE_CLUSTER, |it: &StorageCluster| it.metadata.generation > before).await;
    haulout(&rig, "status").await.exits(0).prints(&[
        "portworx/v2 px InProgress 0/3 0 B/20 GiB",
        "storage/px - 1 - (the whole backend, for portworx/v2)",
    ]);
    let json = haulout(&rig, "status -o json").await.exits(0).json();
    assert_eq!(json["storageBudgets"][0]["out"], json!([]));
    haulout(&rig, "cleanup")
        .await
        .exits(0)
        .prints(&["- StorageMigration/portworx/v2 request,slot"]);
    let metrics = rig.leader.operator.get("/metrics").await.1;
    assert!(metrics.contains("haulout_slots 0\n"), "{metrics}");
    haulout(&rig, "plan --migration").await.exits(1).prints(&["StorageMigration/portworx/v2 end"]);

    rig.px.release(Work::Start);
    rig.px.wait_for_work(Work::ReplicaSync).await;
    let draining = r#"haulout_storage_migration_nodes{request="portworx/v2",state="Draining"}"#;
    eventually(draining, async || rig.leader.operator.metric(draining).await > 0.0).await;
    assert_served_and_documented(&rig.leader.operator, is_about_storage).await;
    haulout(&rig, "cancel v2").await.exits(1).prints(&["cancel its NodeDrain"]);
    haulout(&rig, "restart v2").await.exits(1).prints(&["it has not failed"]);
    haulout(&rig, "pause v2").await.exits(0).prints(&["Paused: "]);
    haulout(&rig, "resume storagemigration/v2").await.exits(0).prints(&["InProgress: "]);

    let cancelling = Running::start(&mut rig.haulout(&["cancel", S1]));
    let status = async || haulout(&rig, "status").await.out;
    until("the rollback", status, |shown| shown.contains("rolling back")).await;
    rig.px.release(Work::ReplicaSync);
    cancelling.end().await.exits(0);
    in_phase(&rig, Phase::Failed).await;
    rig.px.allow_replay();
    rig.px.hold(Work::Stop);
    haulout(&rig, "restart v2").await.exits(0).prints(&["InProgress: "]);

    rig.leader.operator.end_with(Signal::TERM).await;
    haulout(&rig, "cleanup --lift").await.exits(1).complains(&["portworx/v2 is half done"]);
    assert_eq!(rig.get::<StorageMigration>(NAME).await.metadata.deletion_timestamp, None);
    haulout(&rig, "cleanup --lift --force").await.exits(0).complains(&["mix two formats"]);
    rig.wait_until_gone::<StorageMigration>(NAME).await;
    assert_eq!(rig.slots().await, [""; 0]);
}
