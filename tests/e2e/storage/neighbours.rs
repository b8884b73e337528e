//! Other work on the same backend, the vendor's own CRD, and the vendor's own controller.

use haulout_api::{
    maintenance,
    names::EXTENSION_ANNOTATION,
    node_drain::{NodeDrain, Phase, Stage},
};
use haulout_lab::{eventually, portworx::Work};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{CustomResourceExt, ResourceExt};
use serde_json::{Value, json};

use super::rig::{Rig, S1, S2, S3, S4, site};
use crate::{
    drain::rig::{LEDGER, NONE, slots_in},
    support::steps::assert_has,
};

#[tokio::test]
async fn drains_and_maintenance_take_turns_in_the_backends_budget() {
    let rig = Rig::new(|px| px.storage_nodes(4)).await;
    rig.volume("db", &[S1, S2]);
    let ledgers = rig.history::<ConfigMap>().await;
    rig.request(S4).await;
    rig.drained(S4).await;
    let drain = rig.drain(S1).await;
    drain.waits("Tolerance", "storage/px").await;
    assert!(!rig.is_cordoned(S1).await);

    rig.px.hold(Work::Wipe);
    rig.release(S4).await;
    rig.px.wait_for_work(Work::Wipe).await;
    // The node is no member now, and counts as down all the same.
    rig.request(S3).await;
    rig.blocked(S3, "storage/px", "Tolerance").await;

    // The slot is kept until Kubernetes and Portworx both say that the storage is back.
    rig.px.set_pod_ready(S1, Some(false));
    rig.px.release(Work::Wipe);
    drain.waits("StorageRecovering", "serves the node's storage, and is not ready").await;
    assert!(rig.px.is_online(S1));
    rig.px.set_degraded(S1, true);
    rig.px.set_pod_ready(S1, Some(true));
    drain.waits("StorageRecovering", "STATUS_STORAGE_DEGRADED").await;
    assert_eq!(rig.slots().await, [S1]);
    assert_eq!(rig.status(S3).await.phase, maintenance::Phase::Pending);

    rig.px.set_degraded(S1, false);
    drain.completed().await;
    rig.drained(S3).await;
    rig.assert_in_service(S1).await;
    let ledgers = ledgers.through(&rig.get(LEDGER).await).await;
    assert!(ledgers.iter().all(|ledger| slots_in(ledger).len() <= 1));
}

#[tokio::test]
async fn maintenance_of_a_node_that_is_being_wiped_waits_and_spares_the_wiper() {
    let rig = Rig::new(|px| px.storage_nodes(4)).await;
    rig.px.hold(Work::Wipe);
    let drain = rig.drain(S1).await;
    rig.px.wait_for_work(Work::Wipe).await;
    rig.request(S1).await;
    rig.blocked(S1, "portworx/storage-1", "StorageInUse").await;
    assert_eq!(rig.evictions(), NONE);

    rig.px.release(Work::Wipe);
    drain.completed().await;
    rig.drained(S1).await;
    assert!(rig.is_cordoned(S1).await);
    rig.release(S1).await;
    rig.assert_in_service(S1).await;
}

/// A CRD with just the fields that the vendor documents.
fn vendors_crd() -> Value {
    let mut crd = serde_json::to_value(NodeDrain::crd()).unwrap();
    let version = &mut crd["spec"]["versions"][0];
    version["additionalPrinterColumns"].take();
    let status = &mut version["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"];
    status["conditions"]["items"]["properties"].as_object_mut().unwrap().remove("status").unwrap();
    for field in ["message", "blockers", "backend", "sources", "progress", "checkpoint"] {
        status.as_object_mut().unwrap().remove(field).unwrap();
    }
    version.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    crd
}

#[tokio::test]
async fn under_the_vendors_crd_a_drain_still_survives_its_operator() {
    let (site, px) = site(|px| px.cloud_in_own_namespace()).await;
    site.apply(&vendors_crd().to_string()).await;
    let mut rig = Rig::on(site, px, json!({})).await;
    rig.application("db", &[S1, S2]).await;
    rig.volume("ledger", &[S1, S2, S3]);
    let stops = [Work::ReplicaSync, Work::Wipe, Work::Provision];
    for work in stops {
        rig.px.hold(work);
    }
    let drain = rig.drain(S1).await;
    for work in stops {
        rig.px.wait_for_work(work).await;
        rig.replace_operator().await;
        rig.px.release(work);
    }
    let status = drain.completed().await;
    assert_eq!(status.conditions.len(), Stage::ALL.len());
    rig.assert_in_service(S1).await;
    rig.assert_settles().await;
    let stored = drain.get().await;
    assert_has(&stored.annotations()[EXTENSION_ANNOTATION], &["back in service"]);
    assert_eq!(stored.status.unwrap().extension.checkpoint, None);
}

#[tokio::test]
async fn a_drain_that_another_controller_writes_is_left_alone() {
    let mut rig = Rig::new(|px| px.storage_nodes(4)).await;
    rig.volume("db", &[S1, S2]);
    let take_over = async |rig: &Rig, name| {
        let patch = ["patch", "nodedrain", name, "-n=portworx", "--subresource=status"];
        let flags = ["--type=merge", "--field-manager=px-operator", "--patch"];
        rig.kubectl(&[&patch[..], &flags, &[r#"{"status":{"phase":"Drained"}}"#]].concat()).await;
    };
    rig.kill_operator().await;
    let theirs = rig.drain(S2).await;
    take_over(&rig, S2).await;
    let before = theirs.get().await;
    rig.start_successor().await;
    assert_has(&rig.event(S2, "OtherController").await, &["px-operator"]);

    // One that is taken over halfway keeps its cordon until it is deleted.
    rig.px.hold(Work::ReplicaSync);
    let ours = rig.drain(S1).await;
    ours.waits("BackendWorking", "to be in sync").await;
    take_over(&rig, S1).await;
    rig.event(S1, "OtherController").await;
    rig.leader.a_while().await;
    let calls = rig.px.requests().len();
    rig.px.release(Work::ReplicaSync);
    rig.assert_settles().await;
    assert_eq!((rig.px.requests().len(), ours.status().await.phase), (calls, Phase::Drained));
    assert!(rig.is_cordoned(S1).await);
    ours.delete().await;
    ours.gone().await;
    eventually("the node to be let go", async || rig.slots().await.is_empty()).await;
    rig.assert_free(S1).await;
    assert_eq!(theirs.get().await, before);
}
