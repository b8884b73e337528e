//! Pinned volumes in a removal.

use haulout_api::storage_nodes::ops::Phase;
use haulout_lab::simplyblock::{Route, Status, Work};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use serde_json::json;

use super::rig::{PIN, Rig, W1, W2, W3, W4};
use crate::support::steps::{assert_has, event_says};

const BLOCKING: &str = "PinnedVolumeBlocking";

#[tokio::test]
async fn each_bad_pin_blocks_with_its_own_event_and_the_fix_in_it_works_as_printed() {
    let rig = Rig::new(|sb| sb.workers(5)).await;
    let [id, full, offline, target] = [W1, W2, W3, W4].map(|worker| rig.id(worker));
    rig.add_namespace("shop").await;
    rig.sb.add_volume("shop/db").on(&id).size(100).claimed(&rig).await;
    rig.sb.add_volume("shop/cache").on(&id).claimed(&rig).await;
    rig.sb.set_capacity(&full, 50);
    let crowded = rig.id("worker-5");
    rig.sb.add_volume("only").on(&crowded).create();
    rig.sb.set_max_volumes(&crowded, 1);
    let pin = async |claim: &str, value: &str| {
        rig.annotate::<PersistentVolumeClaim>(&format!("shop/{claim}"), PIN, Some(value)).await;
    };
    let blocks = async |words: &str| {
        let note = event_says(&rig, "out", BLOCKING, words).await;
        assert_has(&note, &["PersistentVolumeClaim shop/db", "kubectl annotate pvc db -n shop"]);
        note
    };
    pin("db", "").await;
    pin("cache", "somewhere").await;
    rig.remove("out", W1).await;
    blocks("empty").await;
    event_says(&rig, "out", BLOCKING, "PersistentVolumeClaim shop/cache").await;
    for (value, words) in [
        ("node-2", "node-2"),
        (&*format!(" {} ", id.to_uppercase()), "is the storage node being drained"),
        ("00000000-0000-4000-8000-000000000000", "00000000-0000-4000"),
        (&full, &format!("{full}\", which has no room")),
        (&crowded, &format!("{crowded}\", which has no room")),
    ] {
        pin("db", value).await;
        blocks(words).await;
    }
    rig.sb.set_status(&offline, Status::Offline);
    pin("db", &offline).await;
    let note = blocks("offline").await;
    rig.annotate::<PersistentVolumeClaim>("shop/cache", PIN, None).await;
    assert_eq!(
        (rig.ops_says("out", Phase::Pending, "shop/db").await.triggered, rig.slots().await),
        (false, vec![])
    );
    let listed = rig
        .kubectl(&[
            "get",
            "events",
            "-n",
            "simplyblock",
            "--field-selector",
            "reason=PinnedVolumeBlocking",
        ])
        .await;
    assert_has(&listed, &["shop/db", "storagenodeops/out"]);

    let fix: Vec<&str> = note.split('`').nth(1).unwrap().split(' ').skip(1).collect();
    rig.kubectl(&fix).await;
    rig.sb.set_status(&offline, Status::Online);
    rig.succeeds("out").await;
    assert_eq!(rig.sb.node_of("db"), target);
}

#[tokio::test]
async fn a_pin_added_midway_is_honoured_under_the_key_that_is_configured() {
    const KEY: &str = "example.com/home";
    let policy = json!({"name": "pinned-volumes", "settings": {"annotation": KEY}});
    let rig = Rig::with_config(|sb| sb, json!({"plugins": [policy]})).await;
    let (id, target) = (rig.id(W1), rig.id(W2));
    // Left to itself, no volume would go there.
    rig.sb.set_capacity(&target, 400);
    for (name, size) in [("db", 100), ("logs", 10)] {
        rig.sb.add_volume(name).on(&id).size(size).claimed(&rig).await;
    }
    rig.annotate::<PersistentVolumeClaim>("logs", PIN, Some("")).await;
    rig.sb.hold(Work::Migration);
    rig.remove("out", W1).await;
    rig.sb.wait_for_work(Work::Migration).await;

    rig.annotate::<PersistentVolumeClaim>("db", KEY, Some(&id)).await;
    event_says(&rig, "out", BLOCKING, KEY).await;
    haulout_lab::eventually("its move to be cancelled", async || {
        !rig.sb.requests(Route::CancelMigration).is_empty()
    })
    .await;
    rig.sb.release(Work::Migration);
    let status = rig.ops_where("out", |status| status.volumes_migrated == Some(1)).await;
    assert_eq!((status.phase, rig.sb.volumes_on(&id)), (Phase::Running, vec!["db".to_owned()]));

    rig.annotate::<PersistentVolumeClaim>("db", KEY, Some(&target)).await;
    rig.succeeds("out").await;
    assert_eq!(rig.sb.node_of("db"), target);
}

#[tokio::test]
async fn pins_that_cannot_all_be_met_block_too() {
    let rig = Rig::new(|sb| sb).await;
    let [id, small, other] = [W1, W2, W3].map(|worker| rig.id(worker));
    rig.sb.set_capacity(&small, 200);
    for (name, subsystem, size, target) in
        [("db", "one", 60, &small), ("wal", "one", 60, &other), ("logs", "two", 100, &small)]
    {
        rig.sb.add_volume(name).on(&id).size(size).subsystem(subsystem).claimed(&rig).await;
        rig.annotate::<PersistentVolumeClaim>(name, PIN, Some(target)).await;
    }
    rig.remove("out", W1).await;
    event_says(&rig, "out", "DestinationConflict", "can only move together with default/wal").await;
    rig.annotate::<PersistentVolumeClaim>("wal", PIN, None).await;
    event_says(&rig, "out", "DestinationFull", "default/logs").await;
    rig.annotate::<PersistentVolumeClaim>("logs", PIN, Some(&other)).await;
    rig.succeeds("out").await;
    assert_eq!(
        ["db", "wal", "logs"].map(|name| rig.sb.node_of(name)),
        [small.clone(), small, other]
    );
}
