//! Migrations that run to their end.

use haulout_api::{
    migration::{MIGRATION_LABEL, NodeState, Phase, StorageMigration, StorageMigrationStatus},
    node_drain::{self, NodeDrain, PAUSE_ANNOTATION},
};
use haulout_lab::{
    Request,
    portworx::{Format, NAMESPACE, Work},
};
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use serde_json::json;

use super::resource::{Migration, drains, preparation, skip, states, wiped};
use crate::{
    storage::rig::{Rig, S1, S2, S3, S4, S5},
    support::steps::assert_has,
};

fn is_change(call: &Request) -> bool {
    call.method == "PATCH" && call.path.contains("/storageclusters/")
}

#[tokio::test]
async fn the_fullest_node_goes_first_and_data_then_moves_only_to_converted_nodes() {
    let rig =
        Rig::new(|px| px.storage_nodes(5).storageless(3).converted(S5).publishes_format()).await;
    for (name, node, gib) in [("a", S1, 10), ("b", S2, 80), ("c", S3, 1), ("d", S4, 200)] {
        rig.px.add_volume(name).on(&[node]).used_gib(gib).create();
    }
    rig.application("db", &[S1, S2, S3]).await;
    let history = rig.history::<StorageMigration>().await;
    let migration = Migration::create(&rig, "v2", json!({})).await;
    let status = migration.in_phase(Phase::Completed).await;

    assert!(rig.px.verdict().is_converted(), "{}", rig.px.verdict());
    rig.px.assert_whole();
    assert_eq!(preparation(&rig).await, (true, false));
    assert_eq!(
        status.nodes.last().map(|it| (&*it.name, it.state)),
        Some((S5, NodeState::AlreadyConverted))
    );
    let progress = status.progress.unwrap();
    assert_eq!((progress.nodes_done, progress.nodes_total, progress.bytes_remaining), (7, 7, 0));
    assert!(progress.bytes_total >= 291 << 30, "{progress:?}");

    // Data that lands on a node can make it the fullest, so each choice is held to what was known.
    let versions = history.through(&migration.get().await).await;
    let statuses: Vec<_> = versions.into_iter().filter_map(|it| it.status).collect();
    let storing: Vec<String> = wiped(&rig).into_iter().filter(|it| !it.contains("less")).collect();
    assert_eq!((storing.len(), &*storing[0]), (4, S4));
    let mut converted = vec![rig.id(S5)];
    for node in &storing {
        let chosen =
            statuses.iter().find(|it| states(it).contains(&format!("{node} Draining"))).unwrap();
        let it = chosen.nodes.iter().find(|it| it.name == *node).unwrap();
        let mut waiting = chosen.nodes.iter().filter(|other| other.state == NodeState::Waiting);
        assert!(waiting.all(|other| other.bytes <= it.bytes), "{chosen:#?}");
        let mut targets =
            rig.get::<NodeDrain>(&format!("{NAMESPACE}/{}", it.drain)).await.spec.target_nodes;
        targets.sort();
        converted.sort();
        assert_eq!(targets, if converted.len() < 3 { Vec::new() } else { converted.clone() });
        converted.push(rig.id(node));
    }
    let at_once = |storageless| {
        let count = |it: &StorageMigrationStatus| {
            it.checkpoint.drains.iter().filter(|it| it.storageless == storageless).count()
        };
        statuses.iter().map(count).max()
    };
    assert_eq!((at_once(false), at_once(true)), (Some(1), Some(1)));
    assert!(
        statuses.iter().any(|it| it.checkpoint.drains.len() == 2),
        "no batch went beside a node"
    );
    let all = drains(&rig).await;
    assert!(all.iter().all(|it| it.labels()[MIGRATION_LABEL] == "v2"));
    let batches = all.iter().filter(|it| it.spec.is_storageless_node);
    assert_eq!(batches.map(|it| it.spec.source_nodes.len()).collect::<Vec<_>>(), [2, 1]);

    for node in rig.list::<Node>().await {
        let is_ours = |key: &&String| key.starts_with("haulout") || key.contains("migrated");
        assert_eq!(node.labels().keys().find(is_ours), None, "{}", node.name_any());
    }
    assert_has(&rig.events("v2", "NodeConverted").await.join("\n"), &["storage-4 is PX-StoreV2"]);
    rig.slots_become(&[]).await;
    rig.assert_settles().await;
}

#[tokio::test]
async fn three_nodes_are_converted_while_the_operator_is_killed_and_their_format_is_unverified() {
    let mut rig = Rig::new(|px| px.cloud().secure().tls()).await;
    rig.volume("ledger", &[S1, S2, S3]);
    rig.volume("single", &[S2]);
    rig.application("db", &[S3, S1]).await;
    let spec = json!({"acknowledgeThreeNodes": true});

    // Once while the pods roll, once with a NodeDrain decided on and not yet made, once with one
    // made and not yet seen, and once as it finishes.
    let is_filing = |call: &Request| call.method == "POST" && call.path.ends_with("/nodedrains");
    let mut trap = rig.api().cut_after(is_change);
    let migration = Migration::create(&rig, "v2", spec).await;
    for moment in 0..3 {
        trap.sprung().await;
        rig.kill_operator().await;
        let api = rig.proxy();
        trap = match moment {
            0 => api.pause_next(is_filing),
            1 => api.cut_after(is_filing),
            _ => api.cut_after(is_change),
        };
        rig.start_successor_through(api).await;
    }
    migration.until("be at its end", |it| it.progress.is_some_and(|it| it.nodes_done == 3)).await;
    trap.sprung().await;
    rig.replace_operator().await;
    let status = migration.in_phase(Phase::Completed).await;

    assert!(rig.px.verdict().is_converted(), "{}", rig.px.verdict());
    rig.px.assert_whole();
    assert_eq!((wiped(&rig).len(), drains(&rig).await.len()), (3, 3));
    assert_eq!(preparation(&rig).await, (true, false));
    assert!(status.nodes.iter().all(|it| it.state == NodeState::Unverified), "{status:#?}");
    assert_has(&status.message, &["3 nodes rebuilt", "is unverified"]);
    rig.assert_tells_no_token();
}

#[tokio::test]
async fn a_pause_reaches_the_drain_and_skipped_nodes_keep_mixed_mode() {
    let budgets = json!({"budgets": [{"name": "one", "maxParallel": 1}]});
    let rig =
        Rig::with_config(|px| px.storage_nodes(4).storageless(2).publishes_format(), budgets).await;
    skip(&rig, &[S2, S3, S4]).await;
    rig.volume("a", &[S1, S2]);
    rig.px.hold(Work::ReplicaSync);
    let migration = Migration::create(&rig, "v2", json!({"maxStoragelessNodes": 5})).await;
    let drain = migration.drain_of(&rig, S1).await;
    drain.waits("BackendWorking", "to be in sync").await;

    let queued = migration.drain_of(&rig, "storageless-1").await;
    queued.waits("MaxParallel", "Budget one").await;
    assert_eq!(migration.edit(json!({"paused": true})).await.phase, Phase::Paused);
    drain.waits("BackendWorking", "finishing the moves").await;
    rig.px.release(Work::ReplicaSync);
    drain.in_phase(node_drain::Phase::Paused).await;
    queued.waits("Paused", PAUSE_ANNOTATION).await;

    // What a person sets on one drain stands. Even with a slot free, no other begins.
    drain.annotate(PAUSE_ANNOTATION, None).await;
    migration.until("count a node", |it| it.progress.is_some_and(|it| it.nodes_done == 1)).await;
    rig.assert_settles().await;
    assert_eq!((wiped(&rig), rig.slots().await), (vec![S1.into()], Vec::new()));
    assert_eq!(states(&migration.status().await)[2], "storageless-2 Waiting");

    migration.edit(json!({"paused": false})).await;
    let status = migration.in_phase(Phase::Completed).await;
    assert_has(&status.message, &["3 nodes rebuilt", "storage-2, storage-3, storage-4 skipped"]);
    assert_eq!((rig.px.format_of(S1), rig.px.format_of(S2)), (Format::V2, Format::V1));
    assert_eq!(preparation(&rig).await, (true, true));
    // The budget admits one node at a time, whatever the spec allows.
    assert!(drains(&rig).await.iter().all(|it| it.spec.source_nodes.len() == 1));
    rig.px.assert_whole();
}

#[tokio::test]
async fn it_ends_only_once_the_storage_has_restarted_without_mixed_mode() {
    let rig = Rig::new(|px| {
        px.storage_nodes(4).converted(S2).converted(S3).converted(S4).publishes_format()
    })
    .await;
    let mut changes = 0;
    let finishing = rig.api().pause_next(move |call| {
        changes += u8::from(is_change(call));
        changes == 2
    });
    let migration = Migration::create(&rig, "v2", json!({})).await;
    migration.until("count a node", |it| it.progress.is_some_and(|it| it.nodes_done == 1)).await;
    finishing.sprung().await;
    rig.px.hold(Work::Start);
    finishing.release();

    assert_eq!(migration.waits("without mixed mode").await.phase, Phase::InProgress);
    assert_eq!(rig.slots().await.len(), 1, "other work may not begin while the pods roll");
    rig.px.release(Work::Start);
    migration.in_phase(Phase::Completed).await;
    assert!(rig.px.verdict().is_converted(), "{}", rig.px.verdict());
}

#[tokio::test]
async fn a_backend_with_nothing_to_convert_is_skipped() {
    let rig = Rig::new(|px| px.converted(S1).converted(S2).publishes_format()).await;
    skip(&rig, &[S3]).await;
    let status = Migration::create(&rig, "v2", json!({})).await.in_phase(Phase::Skipped).await;
    assert_eq!(
        states(&status),
        ["storage-1 AlreadyConverted", "storage-2 AlreadyConverted", "storage-3 Skipped"]
    );
    assert_eq!((rig.px.journal(), drains(&rig).await), (Vec::new(), Vec::new()));
    rig.kubectl(&["wait", "-n", NAMESPACE, "storagemigration/v2", "--for=condition=Completed"])
        .await;
}
