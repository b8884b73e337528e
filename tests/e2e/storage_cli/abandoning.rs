//! `haulout release --force` and `haulout cleanup`, on nodes that NodeDrains have.

use haulout_api::{
    names::LEFTOVERS_ANNOTATION,
    node_drain::{NodeDrain, Stage},
};
use haulout_lab::portworx::Work;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use rustix::process::Signal;
use serde_json::json;

use crate::{
    storage::rig::{Rig, S1, S2, S3},
    support::{shell::haulout, steps::assert_has},
};

async fn note_on(rig: &Rig, node: &str) -> Option<String> {
    rig.get::<Node>(node).await.annotations().get(LEFTOVERS_ANNOTATION).cloned()
}

#[tokio::test]
async fn a_half_rebuilt_node_is_released_only_by_force_and_is_then_marked() {
    let rig = Rig::new(|px| px).await;
    let lowered = rig.volume("three", &[S1, S2, S3]);
    rig.px.hold(Work::Wipe);
    let drain = rig.drain(S1).await;
    rig.px.wait_for_work(Work::Wipe).await;

    let refused = haulout(&rig, "release storage-1 --all").await.exits(1);
    refused.complains(&["is left alone: let it finish", "--force"]).prints(&["stays cordoned"]);
    assert_eq!(drain.get().await.metadata.deletion_timestamp, None);
    assert!(rig.is_unfit(S1).await);

    let left = ["its drives may be wiped", &format!("in place of 3: {lowered}")];
    let forced = haulout(&rig, "release storage-1 --force").await.exits(0);
    forced.complains(&left).prints(&["storage-1 abandoned", "its storage needs mending"]);
    drain.gone().await;
    rig.assert_free(S1).await;
    assert!(!rig.is_unfit(S1).await);
    assert_has(&note_on(&rig, S1).await.unwrap(), &left);
    let fix = "kubectl annotate node storage-1 haulout.dev/leftovers-";
    haulout(&rig, "status").await.exits(0).prints(&["Problem: on node storage-1", fix]);
    haulout(&rig, "cleanup").await.exits(0).complains(&[fix]);
}

#[tokio::test]
async fn cleanup_lifts_only_drains_that_leave_nothing_unless_it_is_forced() {
    let mut rig = Rig::new(|px| px.storage_nodes(4)).await;
    let refused = rig.drain_with("refused", json!({"sourceNodes": ["unknown"]})).await;
    refused.fails(Stage::PreflightPassed, "UnknownNode").await;
    rig.px.hold(Work::Removal);
    let stopped = rig.drain(S1).await;
    rig.px.wait_for_work(Work::Removal).await;
    rig.leader.operator.end_with(Signal::TERM).await;
    rig.drain_with("vendors", json!({"sourceNodes": [rig.id(S2)]})).await;

    let shown = haulout(&rig, "cleanup").await.exits(0);
    shown.prints(&[
        "- NodeDrain/portworx/refused request,finalizer\n",
        "storage-1 NodeDrain/portworx/storage-1 request,finalizer,hold,slot",
    ]);
    assert!(!shown.out.contains("vendors"), "{}", shown.out);
    let lifted = haulout(&rig, "cleanup --lift").await.exits(1);
    lifted.complains(&["storage-1 is half done: its storage is stopped", "--lift --force"]);
    refused.gone().await;
    assert_eq!(stopped.get().await.metadata.deletion_timestamp, None);
    assert!(rig.is_cordoned(S1).await && rig.is_unfit(S1).await);
    assert_eq!((rig.slots().await, note_on(&rig, S1).await), (vec![S1.into()], None));

    let forced = haulout(&rig, "cleanup storage-1 --lift --force").await.exits(0);
    forced.complains(&["its storage is stopped"]).prints(&["its storage needs mending"]);
    rig.assert_free(S1).await;
    assert_has(&note_on(&rig, S1).await.unwrap(), &["its storage is stopped"]);
    let left: Vec<_> = rig.list::<NodeDrain>().await.iter().map(ResourceExt::name_any).collect();
    assert_eq!(left, ["vendors"]);
}
