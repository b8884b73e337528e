//! `haulout status`, `pause`, `resume`, `cancel` and `restart`, on a NodeDrain.

use haulout_api::node_drain::{Phase, Stage};
use haulout_lab::{
    portworx::{Effect, Work},
    until,
};
use serde_json::json;

use crate::{
    storage::rig::{self, Rig, S1, S2},
    support::shell::{Running, haulout},
};

#[tokio::test]
async fn a_drain_is_shown_paused_resumed_cancelled_and_restarted() {
    let mut sections = json!({});
    let (site, px) = rig::site(|px| px.storage_nodes(4)).await;
    sections["backends"] = json!([px.backend()]);
    sections["backends"][0]["settings"] = json!({"maxMoves": 1});
    let rig = Rig::on(site, px, sections).await;
    for name in ["a", "b", "c"] {
        rig.volume(name, &[S1, S2]);
    }
    rig.px.hold(Work::ReplicaSync);
    let drain = rig.drain_with("first", json!({"sourceNodes": [rig.id(S1)]})).await;
    rig.px.wait_for_work(Work::ReplicaSync).await;
    drain.in_phase(Phase::Running).await;

    haulout(&rig, "status").await.exits(0).prints(&[
        "portworx/first storage-1 Running PoolDrainComplete 0 B/30 GiB 0/3",
        "portworx/first: moving data; waiting for Backend px\n Backend px: ",
        "storage/px - 1 - storage-1\n",
    ]);
    let json = haulout(&rig, "status storage-2 -o json").await.exits(0).json();
    assert_eq!(
        (&json["nodeDrains"], &json["storageBudgets"][0]["out"]),
        (&json!([]), &json!([S1]))
    );
    haulout(&rig, "restart first").await.exits(1).prints(&["neither failed nor been cancelled"]);
    haulout(&rig, "pause storage-2").await.exits(2).complains(&["`haulout status` lists them"]);

    let pausing = Running::start(&mut rig.haulout(&["pause", S1]));
    pausing.says("NodeDrain/portworx/first is asked to pause").await;
    rig.px.release(Work::ReplicaSync);
    pausing.end().await.exits(0).prints(&["Paused: moving data is paused"]);
    let status = async || haulout(&rig, "status").await;
    let shown = until("a move to be counted", status, |it| it.out.contains("0 GiB/30 GiB")).await;
    shown.prints(&["Paused PoolDrainComplete"]);

    rig.px.hold(Work::ReplicaSync);
    haulout(&rig, "resume nodedrain/first").await.exits(0);
    rig.px.wait_for_work(Work::ReplicaSync).await;
    let cancelling = Running::start(&mut rig.haulout(&["cancel", "portworx/first"]));
    drain.until("roll back", |status| status.extension.message.starts_with("rolling back")).await;
    rig.px.release(Work::ReplicaSync);
    cancelling.end().await.exits(0).prints(&["Cancelled: rolled back"]);
    rig.assert_in_service(S1).await;
    assert!(!rig.px.journal().contains(&Effect::Stopped { node: S1.into() }));

    rig.px.allow_replay();
    rig.px.set_wipers_failing(true);
    haulout(&rig, "restart first --reason again").await.exits(0);
    drain.fails(Stage::NodeWipeComplete, "BackendRefused").await;
    haulout(&rig, "status").await.exits(0).prints(&["Failed NodeWipeComplete", "may be wiped"]);
    for verb in ["pause", "cancel"] {
        haulout(&rig, &format!("{verb} first")).await.exits(1).prints(&["only way is forward"]);
    }
    rig.px.set_wipers_failing(false);
    haulout(&rig, "restart storage-1").await.exits(0);
    assert_eq!(drain.completed().await.last_restart.unwrap().attempt, 2);
    rig.assert_in_service(S1).await;
    haulout(&rig, "restart first").await.exits(1).prints(&["it has completed"]);
}
