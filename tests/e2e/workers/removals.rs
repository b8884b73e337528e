//! `action: remove`.

use haulout_api::storage_nodes::{
    StorageNode, StorageNodeSet,
    ops::{Phase, SubPhase},
};
use haulout_lab::{
    eventually,
    simplyblock::{Effect, Fault, NAMESPACE, Route, Status, Work},
    until,
};
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use serde_json::json;

use super::rig::{Rig, SET, W1, W2, W3, W4, set_limit};
use crate::support::steps::assert_has;

#[tokio::test]
async fn volumes_go_where_they_fit_and_success_waits_for_the_backend_through_three_operators() {
    let mut rig = Rig::under_vendors_crds(|sb| sb, json!({})).await;
    let [id, small, crowded, roomy] = [W1, W2, W3, W4].map(|worker| rig.id(worker));
    rig.sb.set_capacity(&small, 100);
    rig.sb.set_max_volumes(&crowded, 1);
    rig.sb.set_capacity(&roomy, 500);
    for name in ["db", "wal"] {
        rig.sb.add_volume(name).on(&id).size(200).subsystem("shared").claimed(&rig).await;
    }
    rig.sb.add_volume("logs").on(&id).size(150).claimed(&rig).await;
    rig.sb.add_volume("sb-fio-baseline-1").on(&id).create();
    rig.add_deployment("db", 1).claim("db").preferring("spare").await;
    rig.wait_for::<k8s_openapi::api::storage::v1::VolumeAttachment>("db.spare", |_| true).await;
    let name = format!("{NAMESPACE}/{}", rig.storage_node(W1).await.name_any());

    for work in [Work::PathCheck, Work::Migration, Work::Removal] {
        rig.sb.hold(work);
    }
    rig.remove("out", W1).await;
    rig.sb.wait_for_work(Work::PathCheck).await;
    let status = rig.ops_says("out", Phase::Running, "moving its volumes").await;
    assert_eq!((status.sub_phase, status.volumes_pending), (Some(SubPhase::Migrating), Some(3)));
    assert_eq!(rig.list::<Job>().await.len(), 1);
    rig.wait_for(&name, |it: &StorageNode| {
        it.status.as_ref().unwrap().active_ops_ref.as_deref() == Some("out")
    })
    .await;
    // A cordon must not stop storage that is being emptied.
    rig.cordon(W1).await;
    rig.shows(W1, haulout_api::worker_drain::Phase::Detected, "StorageNodeOps simplyblock/out")
        .await;
    rig.sb.release(Work::PathCheck);
    rig.sb.wait_for_work(Work::Migration).await;
    eventually("its own moves to raise the flag", async || rig.sb.is_rebalancing()).await;
    rig.ops_says("out", Phase::Running, ": moving ").await;
    rig.replace_operator().await;
    // A worker that attaches in the middle of the copy gets its paths too.
    rig.add_deployment("wal", 1).claim("wal").preferring(W4).await;
    let copies = async || rig.sb.requests(Route::ContinueMigration).len();
    until("the move to begin again", copies, |count| *count == 2).await;
    rig.sb.release(Work::Migration);

    rig.sb.wait_for_work(Work::Removal).await;
    rig.replace_operator().await;
    rig.leader.a_while().await;
    let status = rig.ops_says("out", Phase::Running, "removing it").await;
    assert_eq!(
        (status.sub_phase, rig.slots().await),
        (Some(SubPhase::Removing), vec![W1.to_owned()])
    );
    rig.sb.release(Work::Removal);
    let status = rig.succeeds("out").await;
    assert_eq!(rig.sb.status_of(&id), Status::Removed);
    assert_eq!((status.volumes_migrated, status.volumes_pending), (Some(3), Some(0)));
    assert_eq!(
        ["db", "wal", "logs"].map(|name| rig.sb.node_of(name)),
        [roomy.clone(), roomy, crowded]
    );
    assert!(rig.sb.journal().contains(&Effect::Deleted { volume: "sb-fio-baseline-1".into() }));
    assert_eq!((rig.sb.removals(&id).effective, rig.shutdown_calls(W1)), (1, 0));
    assert_has(&rig.event("out", "NodeRemoved").await, &[&id]);

    rig.wait_for(&name, |it: &StorageNode| it.status.as_ref().unwrap().status == "removed").await;
    let counts =
        |set: &StorageNodeSet| set.status.as_ref().map(|it| (it.total_nodes, it.removed_nodes));
    rig.wait_for(SET, |set| counts(set) == Some((3, 1))).await;
    rig.slots_become(&[]).await;
    eventually("its budget to go", async || rig.guards(W1).await.is_empty()).await;
    rig.assert_settles().await;
}

#[tokio::test]
async fn all_that_can_be_known_beforehand_stops_a_removal_before_it_changes_anything() {
    let rig = Rig::new(|sb| sb.workers(7).domains(&[0, 0, 1, 1, 2, 2, 2])).await;
    let (worker, id) = ("worker-7", rig.id("worker-7"));
    let fails = async |name: &str, worker: &str, filter: Option<&str>, words: &[&str]| {
        let drain = json!({"systemVolumeFilterRegex": filter.unwrap_or_default()});
        rig.operate(name, worker, json!({"action": "remove", "drain": drain})).await;
        let status = rig.ops_says(name, Phase::Failed, "Nothing was changed").await;
        assert_has(&status.message, words);
        assert_has(&rig.event(name, "OpsFailed").await, words);
    };
    fails("domain", W1, None, &["FailureDomainsBalanced"]).await;

    rig.sb.add_volume("db").on(&id).size(400).claimed(&rig).await;
    rig.sb.add_snapshot("db", "nightly");
    fails("snapshot", worker, None, &["nightly", "back them up"]).await;
    rig.sb.remove_snapshot("nightly");

    fails("broken", worker, Some("(fio"), &["systemVolumeFilterRegex", "unclosed group"]).await;
    fails("all", worker, Some(".*"), &["matches an empty name"]).await;
    fails("broad", worker, Some("^[a-z]+$"), &["volume db", "PersistentVolume"]).await;

    let others = (1..7).map(|number| rig.id(&format!("worker-{number}"))).collect::<Vec<_>>();
    for other in &others {
        rig.sb.set_capacity(other, 300);
    }
    fails("room", worker, None, &["no target has room for volume db"]).await;
    rig.sb.set_capacity(&others[0], 1000);

    // These two may pass by themselves, so it waits.
    rig.sb.set_status(&others[1], Status::Offline);
    rig.sb.add_volume("by-hand").on(&id).create();
    rig.remove("patient", worker).await;
    rig.ops_says("patient", Phase::Pending, "Volume by-hand").await;
    assert_has(
        &rig.event("patient", "UnmanagedVolumeBlocking").await,
        &["by-hand", "no PersistentVolume"],
    );
    rig.sb.remove_volume("by-hand");
    rig.ops_says("patient", Phase::Pending, "offline").await;
    assert_eq!(
        (rig.sb.requests(Route::Suspend).len(), rig.sb.requests(Route::CreateMigration).len()),
        (0, 0)
    );
    assert_eq!((rig.slots().await.len(), rig.list::<StorageNode>().await.len()), (0, 7));
    rig.sb.set_status(&others[1], Status::Online);
    rig.succeeds("patient").await;
}

#[tokio::test]
async fn a_removal_that_fails_or_is_deleted_resumes_the_node_and_frees_it_for_the_next() {
    let rig = Rig::with_config(|sb| sb, json!({"storageWork": {"retries": 3}})).await;
    let id = rig.id(W1);
    rig.sb.add_volume("db").on(&id).claimed(&rig).await;
    rig.sb.hold(Work::Migration);
    rig.remove("deleted", W1).await;
    rig.sb.wait_for_work(Work::Migration).await;
    rig.remove("refused", W1).await;
    rig.ops_says("refused", Phase::Pending, "StorageNodeOps simplyblock/deleted").await;

    let refusals = rig.sb.fail_always(Route::RemoveNode, Fault::ServerError);
    let resume = rig.sb.trap_before(Route::Resume);
    rig.delete_ops("deleted").await;
    resume.sprung().await;
    assert_eq!((rig.sb.active_migrations(), rig.sb.node_of("db")), (0, id.clone()));
    rig.sb.allow_repeats();
    // The next one's first move fails, and is tried on another node.
    rig.sb.fail_next_migration();
    resume.release();
    rig.ops_is_gone("deleted").await;
    rig.sb.release(Work::Migration);

    let status = rig.ops_says("refused", Phase::Failed, "500").await;
    assert_eq!(
        (status.sub_phase, rig.sb.status_of(&id)),
        (Some(SubPhase::Removing), Status::Online)
    );
    assert_eq!((rig.sb.removals(&id).arrivals.len(), rig.sb.resumes(&id).effective), (4, 2));
    assert_has(&rig.event("refused", "NodeResumed").await, &[&id]);
    let targets = rig
        .sb
        .requests(Route::CreateMigration)
        .into_iter()
        .map(|it| it.body["target_node_id"].clone());
    let mut targets = targets.collect::<Vec<_>>();
    targets.dedup();
    assert!(
        targets.len() >= 2 && targets.last() == Some(&json!(rig.sb.node_of("db"))),
        "{targets:?}"
    );
    rig.slots_become(&[]).await;
    rig.storage_node(W1).await;
    refusals.clear();
    rig.assert_settles().await;
}

#[tokio::test]
async fn removals_go_alone_and_one_that_waits_for_the_backend_can_still_be_called_off() {
    let rig = Rig::under_vendors_crds(|sb| sb.workers(6).parity(2), json!({})).await;
    set_limit(&rig, 2).await;
    tokio::join!(rig.remove("one", W1), rig.remove("two", W2));
    tokio::join!(rig.succeeds("one"), rig.succeeds("two"));

    let (id, peer) = (rig.id(W3), rig.id(W4));
    let suspended = rig.sb.trap_after(Route::Suspend);
    rig.remove("regret", W3).await;
    suspended.sprung().await;
    rig.sb.set_status(&peer, Status::Offline);
    suspended.release();
    let status = rig.ops_says("regret", Phase::Running, "StorageNodesOnline").await;
    assert_eq!(status.sub_phase, Some(SubPhase::Verifying));
    rig.delete_ops("regret").await;
    rig.ops_is_gone("regret").await;
    assert_eq!((rig.sb.status_of(&id), rig.sb.removals(&id).arrivals.len()), (Status::Online, 0));
}

#[tokio::test]
async fn a_removal_that_was_given_up_on_is_not_reported_as_undone_until_that_is_known() {
    let rig =
        Rig::under_vendors_crds(|sb| sb.workers(5), json!({"storageWork": {"retries": 1}})).await;
    rig.sb.hold(Work::Removal);
    rig.sb.fail(Route::RemoveNode, Fault::ServerError, 1);
    rig.sb.fail(Route::RemoveNode, Fault::LostReply, 1);
    rig.remove("late", W1).await;
    rig.ops_says("late", Phase::Running, "may be removing the storage node after all").await;
    rig.sb.release(Work::Removal);
    rig.succeeds("late").await;
    assert_eq!(rig.sb.resumes(&rig.id(W1)).arrivals.len(), 0);

    // A rollback that cannot finish says so, and keeps the slot until it can.
    let refusals =
        [Route::RemoveNode, Route::Resume].map(|it| rig.sb.fail_always(it, Fault::ServerError));
    rig.remove("stuck", W2).await;
    rig.ops_says("stuck", Phase::Failed, "The rollback is stuck").await;
    assert_eq!(
        (rig.slots().await, rig.sb.status_of(&rig.id(W2))),
        (vec![W2.to_owned()], Status::Suspended)
    );
    refusals[1].clear();
    rig.slots_become(&[]).await;
    assert_eq!(rig.sb.status_of(&rig.id(W2)), Status::Online);
}
