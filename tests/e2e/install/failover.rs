//! The operator's own pods are killed and evicted in the middle of its work.

use haulout_api::maintenance::{NodeMaintenance, Phase};
use rustix::process::Signal;
use serde_json::json;

use super::{drain_halfway, finish_drain, release::Release};
use crate::support::steps::{NO_BUDGET, assert_has, is_cordoned, label};

#[tokio::test]
async fn the_standby_finishes_when_the_leader_is_killed_or_drains_its_own_node() {
    let mut release = Release::start(&["n1", "n2"], json!({"config": NO_BUDGET})).await;
    let mut nodes: Vec<_> = release.replicas.values().map(|replica| replica.node.clone()).collect();
    nodes.sort();
    assert_eq!(nodes, ["n1", "n2"]);

    release.add_node("worker").await;
    drain_halfway(&release, "worker").await;
    let killed = release.leader().await;
    release.stop(&killed, Signal::KILL).await;
    finish_drain(&release, "worker").await;
    release.rolled_out().await;

    let leader = release.leader().await;
    let first = release.replicas[&leader].node.clone();
    release.drain(&first).await;
    assert_eq!(release.pods_on(&first).await, [""; 0]);
    release.rolled_out().await;

    // Both replicas are now on the other node, and their budget lets one go at a time.
    let second = release.replicas.values().next().unwrap().node.clone();
    assert_eq!(release.pods_on(&second).await.len(), 2);
    release.release(&first).await;
    release.webhook_answers().await;
    release.request(&second).await;
    release
        .run_until("the other node to be drained", async |release| {
            assert!(!release.replicas.is_empty(), "no replica is left");
            release.phase(&second).await == Phase::Drained
        })
        .await;
    assert_eq!(release.pods_on(&second).await, [""; 0]);
}

#[tokio::test]
async fn a_small_pool_is_drained_only_while_an_operator_is_left_to_release_it() {
    let values = json!({"replicas": 1, "nodeSelector": {"pool": "system"}});
    let mut release = Release::install(&["n1", "n2"], values).await;
    label(&release, "n1", "pool", Some("system")).await;
    release.rolled_out().await;
    release.webhook_answers().await;

    // Evicted now, it would leave nobody to finish the drain or to release the node.
    release.request("n1").await;
    assert_has(&release.blocked("n1", "capacity", "CheckWaiting").await, &["haulout-system/"]);
    assert!(!is_cordoned(&release, "n1").await);

    label(&release, "n2", "pool", Some("system")).await;
    release.drain("n1").await;
    assert_eq!(release.replicas[&release.leader().await].node, "n2");

    // With that check off, it is the budget that keeps the last replica.
    let config = format!("plugins: [{{name: capacity, mode: disabled}}]\n{NO_BUDGET}");
    release.upgrade(json!({"replicas": 2, "config": config})).await;
    release.rolled_out().await;
    release.webhook_answers().await;
    release.request("n2").await;
    release
        .run_until("one replica to be held by the budget", async |release| {
            let status = release.get::<NodeMaintenance>("n2").await.status.unwrap_or_default();
            release.replicas.len() == 1
                && status.blockers.iter().any(|blocker| blocker.reason == "DisruptionBudget")
        })
        .await;
    release.release("n2").await;
    release.rolled_out().await;
}
