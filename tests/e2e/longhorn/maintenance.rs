//! What the inventory alone gives a NodeMaintenance.

use haulout_api::{
    maintenance::{NodeMaintenance, Phase},
    status::CheckStatus,
};
use haulout_lab::{
    annotations::{NEVER, READY_AFTER},
    longhorn::{DrainPolicy, NAMESPACE, instance_manager},
    until,
};
use k8s_openapi::api::{core::v1::Pod, policy::v1::PodDisruptionBudget};

use super::rig::{Rig, S1, S2, S3};
use crate::support::steps::{check_says, checks};

#[tokio::test]
async fn a_last_replica_holds_its_node_until_another_is_complete() {
    // Under this policy Longhorn itself would let the replica go.
    let rig = Rig::new(|lh| lh.drain_policy(DrainPolicy::AlwaysAllow)).await;
    rig.application("db", &[S1]).await;
    let manager = format!("{NAMESPACE}/{}", instance_manager(S1));
    let allows_none = |budget: &PodDisruptionBudget| {
        let status = budget.status.clone().unwrap_or_default();
        (status.current_healthy, status.disruptions_allowed) == (1, 0)
    };
    rig.wait_for(&manager, allows_none).await;
    rig.request(S1).await;
    check_says(&rig, S1, "storage", "the last healthy replica of default/db").await;
    // The instance manager has no controller, and a PDB that yields only to a cordon.
    let failed = checks(&rig, S1).await.into_iter().filter(|check| !check.passed);
    assert_eq!(failed.map(|check| check.name).collect::<Vec<_>>(), ["storage"]);

    rig.lh.hold_rebuilds();
    rig.lh.set_replicas("db", 2).await;
    check_says(&rig, S1, "storage", "rebalancing").await;
    assert!(!rig.is_cordoned(S1).await);
    rig.lh.release_rebuilds();
    rig.drained(S1).await;
    let mut evicted = rig.evictions();
    evicted.dedup();
    let [application, last] = &evicted[..] else { panic!("{evicted:?}") };
    assert!(application.contains("db-") && last.ends_with(&instance_manager(S1)), "{evicted:?}");
    assert!(!rig.lh.instance_manager_on(S1).await);

    rig.release(S1).await;
    rig.assert_free(S1).await;
    rig.lh.assert_whole();
    assert_eq!(rig.lh.replicas_of("db"), [S1, S2]);
}

#[tokio::test]
async fn a_second_node_waits_until_the_first_is_back_and_rebuilt() {
    let rig = Rig::new(|lh| lh.nodes(4)).await;
    // The third replica keeps the last-replica rule out of it.
    rig.lh.add_volume("db").on(&[S1, S2, S3]).attached_to(S3).create().await;
    rig.request(S1).await;
    rig.drained(S1).await;
    rig.request(S2).await;
    check_says(&rig, S2, "storage", "storage-1 is not healthy (without an instance manager)").await;

    rig.lh.hold_rebuilds();
    rig.delete::<NodeMaintenance>(S1).await;
    rig.lh.wait_for_rebuild().await;
    let only_the_rebuild = |all: &Vec<CheckStatus>| {
        all.iter().any(|it| it.message.contains("rebalancing") && !it.message.contains("healthy"))
    };
    until("only the rebuild to hold it", async || checks(&rig, S2).await, only_the_rebuild).await;

    // Longhorn calls the node ready all along, and Kubernetes does not agree.
    let manager = format!("{NAMESPACE}/{}", instance_manager(S1));
    rig.annotate::<Pod>(&manager, READY_AFTER, Some(NEVER)).await;
    check_says(&rig, S2, "storage", "waiting for its instance manager").await;
    assert_eq!(rig.slots().await, [S1]);
    assert_eq!(rig.status(S2).await.phase, Phase::Pending);

    rig.annotate::<Pod>(&manager, READY_AFTER, None).await;
    rig.lh.release_rebuilds();
    rig.drained(S2).await;
    rig.wait_until_gone::<NodeMaintenance>(S1).await;
    rig.assert_free(S1).await;
    assert_eq!(rig.lh.replicas_of("db"), [S1, S2, S3]);
}
