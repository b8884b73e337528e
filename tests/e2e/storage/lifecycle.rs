//! Drains that nothing disturbs.

use haulout_api::{
    node_drain::{NodeDrain, NodeDrainStatus, Phase, Reason, Stage},
    status::PreflightVerdict,
};
use haulout_lab::{
    pods::is_ready,
    portworx::{Effect, Format, Lock, STORAGE_CLUSTER, StorageCluster, Work},
};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;
use serde_json::json;

use super::rig::{Rig, S1, S2, S3, S4, S5};
use crate::{drain::rig::History, support::steps::assert_has};

const GIB: u64 = 1 << 30;

/// Checks that just the other stages have run, in order, and that each has succeeded.
#[track_caller]
fn assert_ran_all_but(status: &NodeDrainStatus, skipped: &[Stage]) {
    let ran: Vec<_> = status.conditions.iter().map(|it| (it.type_, it.reason)).collect();
    let expected = Stage::ALL.into_iter().filter(|stage| !skipped.contains(stage));
    assert_eq!(ran, expected.map(|stage| (stage, Reason::Succeeded)).collect::<Vec<_>>());
    assert!(status.conditions.is_sorted_by_key(|it| it.last_transition_time.0));
}

/// The phases that a completed drain went through. Each must have foretold the next.
async fn phases(history: &History<NodeDrain>, drain: &NodeDrain) -> Vec<Phase> {
    let versions = history.through(drain).await.into_iter();
    let mut statuses: Vec<_> = versions.filter_map(|it| it.status).collect();
    for pair in statuses.windows(2) {
        let [before, after] = pair else { continue };
        if before.phase == after.phase {
            assert_eq!(before.last_phase_change_at, after.last_phase_change_at);
        } else {
            assert_eq!(before.next_state, after.phase.to_string(), "after {}", before.phase);
        }
    }
    for status in &statuses {
        let has_job = matches!(status.phase, Phase::Pending | Phase::Running);
        assert_eq!(!status.job_id.is_empty(), has_job, "{status:#?}");
    }
    statuses.dedup_by_key(|status| status.phase);
    statuses.iter().map(|status| status.phase).collect()
}

/// Does by hand what a StorageMigration does first.
async fn prepare_for_conversion(rig: &Rig, nodes: &[&str]) {
    let metadata = json!({"annotations": {"portworx.io/misc-args": "-T PX-StoreV2"}});
    let patch =
        json!({"metadata": metadata, "spec": {"runtimeOptions": {"allow_mixed_mode": "1"}}});
    rig.patch::<StorageCluster>(STORAGE_CLUSTER, patch).await;
    for node in nodes {
        rig.px.wait_for(&Effect::Rolled { node: (*node).into() }).await;
    }
}

#[tokio::test]
async fn a_cloud_node_is_converted_stage_by_stage_over_tls_with_a_token() {
    let rig = Rig::new(|px| px.storage_nodes(4).cloud().secure().tls().publishes_format()).await;
    let (px, old_id) = (&rig.px, rig.id(S1));
    prepare_for_conversion(&rig, &[S1, S2, S3, S4]).await;
    rig.application("db", &[S1, S2]).await;
    rig.volume("logs", &[S1]);
    rig.volume("ledger", &[S1, S2, S3]);
    rig.volume("elsewhere", &[S2, S3]);
    let (history, before) = (rig.history::<NodeDrain>().await, rig.get::<Node>(S1).await);
    px.hold(Work::ReplicaSync);
    px.hold(Work::Provision);
    px.hold(Work::KvdbFailover);
    px.lock_cloud_drives(&rig, Lock::Keyed).await;

    let drain = rig.drain(S1).await;
    let status = drain.waits("BackendWorking", "to be in sync").await;
    assert_eq!((status.phase, &*status.next_state), (Phase::Running, "Drained"));
    let progress = status.extension.progress.unwrap();
    assert_eq!((progress.volumes_total, progress.bytes_total), (3, 30 * GIB));
    let evacuation = status.condition(Stage::PoolDrainComplete).unwrap();
    assert_eq!((evacuation.reason, &*evacuation.status), (Reason::InProgress, "False"));
    assert_has(&evacuation.message, &["moving replicas off storage-1"]);
    assert!(rig.is_cordoned(S1).await && !px.accepts_attachments(S1));
    assert_eq!(rig.slots().await, [S1]);
    let table = rig.kubectl(&["get", "nodedrain", "-n", "portworx"]).await;
    assert_has(&table, &["VOLUMES LEFT", "storage-1", "Running", "px"]);

    px.release(Work::ReplicaSync);
    let status = drain.waits("BackendWorking", "to unlock ConfigMap").await;
    assert!(status.has_passed(Stage::NodeWipeComplete) && rig.is_unfit(S1).await);
    px.unlock_cloud_drives(&rig).await;
    let status = drain.waits("StorageRecovering", "has no storage yet").await;
    assert!(!status.has_passed(Stage::StorageProvisioned));
    px.release(Work::Provision);
    drain.waits("StorageRecovering", "regain all 3 members").await;
    assert!(rig.is_cordoned(S1).await);
    px.release(Work::KvdbFailover);

    let status = drain.completed().await;
    let wait = ["wait", "-n", "portworx", "nodedrain/storage-1", "--for=condition=DrainCompleted"];
    rig.kubectl(&wait).await;
    rig.assert_in_service(S1).await;
    assert_ran_all_but(&status, &[Stage::VolumeRepl3Reduced, Stage::VolumeRepl3Restored]);
    assert_eq!(
        phases(&history, &drain.get().await).await,
        [
            Phase::NotStarted,
            Phase::Pending,
            Phase::Running,
            Phase::Drained,
            Phase::DeletingOfflineNodes,
            Phase::NodeWipeRunning,
            Phase::PxRestarting,
            Phase::Completed,
        ]
    );
    assert_eq!((&*status.next_state, &status.repl3_volume_ids), ("", &None));
    assert!(status.retries.is_empty() && status.extension.blockers.is_empty(), "{status:#?}");
    assert_eq!(status.extension.progress.unwrap().bytes_remaining, 0);
    assert_has(&status.extension.message, &["storage-1 is rebuilt", "as PX-StoreV2"]);
    assert_eq!(px.format_of(S1), Format::V2);
    assert_ne!(rig.id(S1), old_id);
    assert_eq!(status.extension.sources[0].new_member, Some(rig.id(S1)));
    assert_eq!(px.replicas_of("ledger"), [S2, S3, S4]);
    assert_eq!(px.replicas_of("elsewhere"), [S2, S3]);
    assert!(px.journal().contains(&Effect::DrivesReleased { node: S1.into() }));
    assert_eq!(rig.get::<Node>(S1).await.spec, before.spec);

    let preflight = status.preflight.as_ref().unwrap();
    assert_eq!(preflight.verdict, PreflightVerdict::Passed);
    let passed = preflight.checks.iter().filter(|check| check.passed);
    let passed: Vec<&str> = passed.map(|check| &*check.name).collect();
    for check in [
        "KVDBQuorumHealthy",
        "SourceNodeHealthy",
        "SufficientFreeSpaceForDrain",
        "KubernetesNodeReady",
        "CloudDriveConfigMapReachable",
        "storage",
        "capacity",
    ] {
        assert!(passed.contains(&check), "{check} is not among {passed:?}");
    }
    for condition in &status.conditions {
        rig.event(S1, &condition.type_.to_string()).await;
    }

    rig.assert_tells_no_token();
    rig.assert_settles().await;
    let calls = px.requests().len();
    drain.delete().await;
    drain.gone().await;
    assert_eq!(px.requests().len(), calls, "a completed drain has no more use for its backend");
}

#[tokio::test]
async fn on_three_nodes_replication_is_lowered_once_and_restored() {
    let mut rig = Rig::new(|px| px.lists_replicas_late().without_kvdb_route()).await;
    let ids = [rig.application("db", &[S1, S2, S3]).await, rig.volume("ledger", &[S1, S2, S3])];
    rig.volume("pair", &[S1, S2]);
    let history = rig.history::<NodeDrain>().await;
    rig.px.hold(Work::ReplicaSync);

    let drain = rig.drain(S1).await;
    let mut listed = drain.in_phase(Phase::Running).await.repl3_volume_ids.unwrap();
    listed.sort_by_key(|id| *id != ids[0]);
    assert_eq!(listed, ids);
    assert_eq!(rig.px.replicas_of("db"), [S2, S3]);
    // A second look would find no volume with three replicas.
    rig.replace_operator().await;
    rig.px.release(Work::ReplicaSync);

    let status = drain.completed().await;
    rig.assert_in_service(S1).await;
    assert_ran_all_but(&status, &[Stage::CloudDriveConfigMapCleared]);
    assert_eq!(status.repl3_volume_ids.unwrap().len(), 2);
    assert_has(&status.extension.message, &["its format is unverified"]);
    assert_eq!(rig.px.replicas_of("db"), [S1, S2, S3]);
    assert_eq!(rig.px.replicas_of("pair"), [S2, S3]);
    let phases = phases(&history, &drain.get().await).await;
    assert_eq!(phases[..3], [Phase::NotStarted, Phase::ReducingVolumeReplicas, Phase::Pending]);
    assert_eq!(
        phases[7..],
        [Phase::PxRestarting, Phase::RestoringVolumeReplicas, Phase::Completed]
    );
}

#[tokio::test]
async fn data_goes_to_the_named_targets_while_a_storageless_batch_goes_beside_it() {
    let rig = Rig::new(|px| px.storage_nodes(5).storageless(2).attached_on_ip()).await;
    let (px, batch) = (&rig.px, ["storageless-1", "storageless-2"]);
    rig.volume("logs", &[S1, S2]);
    // Left to choose, the driver would take the emptier node.
    px.add_volume("ballast").on(&[S5]).used_gib(200).create();
    px.add_volume("db").on(&[S2, S3]).claimed(&rig).await;
    rig.add_deployment("db", 1).claim("db").preferring(batch[0]).await;
    px.hold(Work::ReplicaSync);
    let spec = json!({"sourceNodes": [rig.id(S1)], "targetNodes": [rig.id(S5)]});
    let storing = rig.drain_with(S1, spec).await;
    storing.in_phase(Phase::Running).await;

    let spec = json!({"sourceNodes": batch.map(|node| rig.id(node)), "isStoragelessNode": true});
    let status = rig.drain_with("batch", spec).await.completed().await;
    assert_ran_all_but(
        &status,
        &[
            Stage::VolumeRepl3Reduced,
            Stage::PoolDrainComplete,
            Stage::CloudDriveConfigMapCleared,
            Stage::VolumeRepl3Restored,
        ],
    );
    assert_has(&status.extension.message, &[batch[0], batch[1], "back in service"]);

    px.release(Work::ReplicaSync);
    storing.completed().await;
    assert_eq!(px.replicas_of("logs"), [S2, S5]);
    for node in [S1, batch[0], batch[1]] {
        assert!(px.journal().contains(&Effect::Wiped { node: node.into() }));
        rig.assert_in_service(node).await;
    }
}

#[tokio::test]
async fn a_storage_pod_without_an_owner_stays_until_pods_volumes_and_data_have_left() {
    let rig = Rig::new(|px| px.storage_nodes(4).bare_pods()).await;
    let px = &rig.px;
    px.add_volume("db").on(&[S1, S2]).claimed(&rig).await;
    rig.pod("db", S1).claim("db").never_stops().await;
    let on_node = |pod: &Pod| pod.name_any().starts_with("px-cluster-storage-1");
    let storage_pod = rig.list::<Pod>().await.into_iter().find(on_node).unwrap().name_any();
    let serves = async || {
        let pod: Pod = rig.get(&format!("portworx/{storage_pod}")).await;
        px.is_online(S1) && is_ready(&pod) && pod.metadata.deletion_timestamp.is_none()
    };
    px.hold(Work::ReplicaSync);

    let drain = rig.drain(S1).await;
    let status = drain.waits("Terminating", "default/db").await;
    assert_eq!(status.phase, Phase::NotStarted);
    assert!(serves().await && px.journal().is_empty());
    rig.let_stop("db").await;
    drain.waits("BackendWorking", "to be in sync").await;
    assert!(serves().await);
    assert_eq!(px.attached_on("db"), None);

    px.release(Work::ReplicaSync);
    drain.completed().await;
    rig.assert_in_service(S1).await;
    assert_eq!(rig.evictions(), ["db"]);
    assert!(!px.journal().iter().any(|effect| matches!(effect, Effect::PodDeleted { .. })));
}
