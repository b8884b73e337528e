//! The actions of a StorageNodeOps other than `remove`.

use haulout_api::storage_nodes::ops::Phase;
use haulout_lab::simplyblock::{Fault, Route, Status, Work};
use serde_json::json;

use super::rig::{Rig, W1, W2, put};

#[tokio::test]
async fn each_action_brings_its_state_about_once_and_only_within_the_tolerance() {
    let rig = Rig::new(|sb| sb).await;
    let id = rig.id(W1);
    let act = async |name: &str, spec, status| {
        rig.operate(name, W1, spec).await;
        rig.succeeds(name).await;
        assert_eq!(rig.sb.status_of(&id), status, "{name}");
    };
    act("suspend", json!({"action": "suspend"}), Status::Suspended).await;
    rig.operate("next", W2, json!({"action": "shutdown"})).await;
    rig.ops_says("next", Phase::Pending, "suspended").await;
    rig.delete_ops("next").await;
    rig.ops_is_gone("next").await;
    rig.operate("wrong", W1, json!({"action": "restart"})).await;
    rig.ops_says("wrong", Phase::Failed, "is suspended; use the action resume").await;
    act("resume", json!({"action": "resume"}), Status::Online).await;
    act("needless", json!({"action": "restart"}), Status::Online).await;
    assert_eq!(rig.sb.restarts(&id).arrivals.len(), 0);

    act("shutdown", json!({"action": "shutdown"}), Status::Offline).await;
    rig.operate("too-soon", W1, json!({"action": "resume"})).await;
    rig.ops_says("too-soon", Phase::Failed, "is offline; use the action restart").await;
    rig.slots_become(&[]).await;
    // Bringing storage up waits for nothing, however many are down.
    rig.sb.set_status(&rig.id(W2), Status::Offline);
    rig.operate("restart", W1, json!({"action": "restart"})).await;
    rig.sb.wait_for_status(&id, Status::Online).await;
    rig.sb.set_status(&rig.id(W2), Status::Online);
    rig.succeeds("restart").await;
    rig.sb.allow_replay();
    act("bounce", json!({"action": "restart", "force": true}), Status::Online).await;
    assert_eq!([rig.sb.shutdowns(&id).effective, rig.sb.restarts(&id).effective], [2, 2]);
    assert!(!rig.is_cordoned(W1).await);
}

#[tokio::test]
async fn what_cannot_be_done_is_refused_and_what_is_called_off_is_undone() {
    let rig = Rig::with_config(|sb| sb, json!({"storageWork": {"retries": 1}})).await;
    let id = rig.id(W1);
    rig.operate("move", W1, json!({"action": "migrate", "targetWorkerNode": "spare"})).await;
    rig.ops_says("move", Phase::Failed, "migrate is not supported").await;
    rig.operate("reattach", W1, json!({"action": "restart", "reattachVolume": true})).await;
    rig.ops_says("reattach", Phase::Failed, "reattachVolume is not supported").await;
    put(&rig, "StorageNodeOps", "typo", json!({"action": "remove", "storageNodeRef": "nobody"}))
        .await;
    rig.ops_says("typo", Phase::Pending, "kubectl get storagenodes -n simplyblock").await;

    rig.sb.hold(Work::Shutdown);
    rig.operate("stop", W1, json!({"action": "shutdown"})).await;
    rig.sb.wait_for_work(Work::Shutdown).await;
    let refusals = rig.sb.fail_always(Route::Restart, Fault::Unauthorized);
    // An edit counts only until it runs.
    rig.operate("stop", W2, json!({"action": "remove"})).await;
    rig.sb.release(Work::Shutdown);
    rig.ops_says("stop", Phase::Succeeded, "stopped").await;
    assert_eq!(
        (rig.sb.status_of(&id), rig.sb.status_of(&rig.id(W2))),
        (Status::Offline, Status::Online)
    );
    rig.operate("start", W1, json!({"action": "restart"})).await;
    rig.ops_says("start", Phase::Failed, "401").await;
    refusals.clear();
    rig.operate("again", W1, json!({"action": "restart"})).await;
    rig.succeeds("again").await;

    rig.sb.allow_replay();
    rig.sb.hold(Work::Shutdown);
    rig.operate("regret", W1, json!({"action": "shutdown"})).await;
    rig.sb.wait_for_status(&id, Status::InShutdown).await;
    rig.delete_ops("regret").await;
    rig.ops_says("regret", Phase::Running, "Rolling back").await;
    rig.sb.release(Work::Shutdown);
    rig.ops_is_gone("regret").await;
    rig.sb.assert_whole();
    assert_eq!(rig.slots().await, [""; 0]);
}
