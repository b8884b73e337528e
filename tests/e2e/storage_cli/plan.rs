//! `haulout plan --rebuild`

use haulout_lab::{
    Request,
    portworx::{Call, Fault, Work},
};
use serde_json::json;

use crate::{
    storage::rig::{self, Rig, S1, S2, S3, S4},
    support::shell::haulout,
};

#[tokio::test]
async fn a_rebuild_is_foreseen_with_its_obstacles_and_nothing_is_changed() {
    let (site, px) = rig::site(|px| px.storage_nodes(4).storageless(1).secure()).await;
    site.add_node("plain").await;
    site.write_config(&rig::config(&px, json!({}))).await;
    px.add_volume("db").on(&[S1, S2]).used_gib(30).claimed(&site).await;
    px.add_volume("logs").on(&[S1, S3]).create();
    site.add_deployment("db", 1).claim("db").preferring(S1).await;
    let proxy = site.proxy();
    let plan = async |line: &str| {
        haulout(&site, &format!("plan {line} --kubeconfig {}", proxy.kubeconfig().display())).await
    };

    plan("storage-1 --rebuild").await.exits(0).prints(&[
        "KVDBQuorumHealthy pass",
        "db 30 GiB 2 move\nlogs 10 GiB 2 move\n",
        &format!("storage-4 {} 450 GiB", px.member_id(S4).unwrap()),
        "would move 40 GiB in 2 volumes, and wipe its drives.",
        "a slot in budget all and storage/px, cordon it and evict 1 pod.",
    ]);
    let json = plan("storage-1 --rebuild --target storage-2 -o json").await.exits(1).json();
    assert_eq!(json["rebuild"]["spec"]["targetNodes"], json!([px.member_id(S2)]));
    assert_eq!(json["rebuild"]["bytesToMove"], 40_u64 << 30);
    assert_eq!(json["blockers"][0]["reason"], "NoTargetForVolume");
    plan("storage-1 --rebuild --target nowhere").await.exits(1).prints(&["no node \"nowhere\""]);
    let json = plan("storageless-1 --rebuild -o json").await.exits(0).json();
    assert_eq!(json["rebuild"]["spec"]["isStoragelessNode"], true);
    assert_eq!(json["budgets"], json!(["all"]));
    plan("plain --rebuild").await.exits(1).prints(&["it has no storage to rebuild"]);
    plan("absent --rebuild").await.exits(2).complains(&["there is no node absent"]);
    plan("storage-1 --rebuild --force").await.exits(2).complains(&["cannot be used with"]);
    plan("storage-1 --delete-snapshots").await.exits(2).complains(&["--rebuild"]);

    px.add_snapshot("db", "nightly");
    plan("storage-1 --rebuild").await.exits(1).prints(&["snapshots would be lost: nightly"]);
    plan("storage-1 --rebuild --delete-snapshots").await.exits(0).prints(&["delete 1 snapshot"]);
    let _outage = px.fail_always(Call::get("/v1/nodes"), Fault::ServerError);
    plan("storage-1 --rebuild").await.exits(1).prints(&["blocked by:\n Backend px: "]);

    assert_eq!(proxy.writes().len(), 0, "{:?}", proxy.writes());
    let is_change = |it: &&Request| it.is_write() && !it.path.ends_with("inspectwithfilters");
    assert_eq!(px.requests().iter().filter(is_change).count(), 0);
}

#[tokio::test]
async fn on_three_nodes_the_plan_is_what_the_drain_then_does() {
    let rig = Rig::new(|px| px).await;
    let lowered = rig.volume("three", &[S1, S2, S3]);
    rig.volume("two", &[S1, S2]);
    haulout(&rig, "plan storage-1 --rebuild").await.exits(0).prints(&[
        "three 10 GiB 3 lower to 2 replicas, then restore",
        "move 10 GiB in 1 volume, run 1 volume (10 GiB) on 2 replicas until it is back",
    ]);
    let plan = haulout(&rig, "plan storage-1 --rebuild -o yaml").await.exits(0).yaml();

    rig.px.hold(Work::ReplicaSync);
    let drain = rig.drain_with("planned", plan["rebuild"]["spec"].clone()).await;
    rig.px.wait_for_work(Work::ReplicaSync).await;
    let status = drain.status().await;
    assert_eq!(status.repl3_volume_ids, Some(vec![lowered]));
    let checks = status.preflight.unwrap().checks;
    let planned = plan["checks"].as_array().unwrap().iter().map(|check| &check["name"]);
    assert!(planned.eq(checks.iter().map(|it| it.name.as_str())), "{checks:?}");

    haulout(&rig, "plan storage-1 --rebuild").await.exits(1).prints(&["portworx/planned has"]);
    haulout(&rig, "plan storage-2 --rebuild").await.exits(1).prints(&["storage-2 is blocked"]);
}
