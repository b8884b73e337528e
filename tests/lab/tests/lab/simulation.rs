use std::time::Duration;

use futures::future::join_all;
use haulout_lab::{
    Health, Lab,
    annotations::{DETACH_AFTER, READY_AFTER, STOP_AFTER},
    pods::{is_ready, phase_of},
    until,
};
use k8s_openapi::api::{
    core::v1::{Node, PersistentVolume, Pod},
    storage::v1::VolumeAttachment,
};

const MOMENT: Duration = Duration::from_millis(200);

/// Takes a pod through its whole life, by when the simulation has seen every earlier pod event.
async fn let_kubelets_catch_up(lab: &Lab, node: &str) {
    lab.add_pod("canary").on(node).await;
    lab.delete::<Pod>("canary").await;
    lab.wait_until_gone::<Pod>("canary").await;
}

#[tokio::test]
async fn pods_follow_their_annotations() {
    let lab = Lab::start_api_only().await;
    lab.apply("{apiVersion: v1, kind: Node, metadata: {name: by-hand}}").await;
    let pod = |name| lab.add_pod(name).on("by-hand");

    let slow = pod("slow").ready_after(MOMENT).stop_after(MOMENT).await;
    assert!(slow.status.unwrap().start_time.is_some());
    lab.delete::<Pod>("slow").await;
    lab.wait_until_gone::<Pod>("slow").await;

    assert_eq!(phase_of(&pod("job").managed().succeeded().await), Some("Succeeded"));

    assert!(!is_ready(&pod("stubborn").never_ready().never_stops().await));
    lab.annotate::<Pod>("stubborn", READY_AFTER, None).await;
    lab.wait_for("stubborn", is_ready).await;
    lab.delete::<Pod>("stubborn").await;
    let_kubelets_catch_up(&lab, "by-hand").await;
    assert_eq!(lab.pods_on("by-hand").await, ["job", "stubborn"]);
    lab.annotate::<Pod>("stubborn", STOP_AFTER, None).await;
    lab.wait_until_gone::<Pod>("stubborn").await;

    let node = lab.wait_for("by-hand", |n: &Node| n.status.as_ref().unwrap().conditions.is_some());
    assert_eq!(node.await.status.unwrap().allocatable.unwrap()["pods"].0, "250");
}

#[tokio::test]
async fn a_full_node_empties() {
    let lab = Lab::start_api_only().await;
    lab.add_node("n1").await;
    let names: Vec<_> = (0..110).map(|number| format!("pod-{number}")).collect();
    join_all(names.iter().map(|name| lab.add_pod(name).on("n1").into_future())).await;
    assert_eq!(lab.pods_on("n1").await.len(), 110);

    join_all(names.iter().map(|name| lab.delete::<Pod>(name))).await;
    until("n1 to be empty", async || lab.pods_on("n1").await, Vec::is_empty).await;
}

#[tokio::test]
async fn an_unreachable_node_finishes_no_pod_until_its_kubelet_is_back() {
    let lab = Lab::start_api_only().await;
    lab.add_node("n1").await;
    lab.add_node("n2").await;
    lab.add_pod("leaves").on("n1").await;
    lab.add_pod("stays").on("n1").await;
    let taint = |node: Node| Some(node.spec?.taints?.pop()?.key);

    let node = lab.set_health("n1", Health::Unreachable).await;
    assert_eq!(taint(node).as_deref(), Some("node.kubernetes.io/unreachable"));
    lab.wait_for("stays", |pod| !is_ready(pod)).await;
    lab.delete::<Pod>("leaves").await;
    let_kubelets_catch_up(&lab, "n2").await;
    assert_eq!(lab.pods_on("n1").await, ["leaves", "stays"]);

    let node = lab.set_health("n1", Health::NotReady).await;
    assert_eq!(taint(node).as_deref(), Some("node.kubernetes.io/not-ready"));
    lab.wait_until_gone::<Pod>("leaves").await;

    assert_eq!(taint(lab.set_health("n1", Health::Ready).await), None);
    lab.wait_for("stays", is_ready).await;
}

#[tokio::test]
async fn volumes_detach_after_their_last_pod_when_allowed() {
    let lab = Lab::start().await;
    lab.add_node("n1").await;
    lab.add_volume("held").never_detaches().await;
    lab.add_volume("shared").await;
    lab.add_volume("slow").detach_after(MOMENT).await;
    lab.add_pod("db").claim("held").claim("shared").claim("slow").await;
    lab.add_pod("backup").claim("shared").await;
    let listed = async || {
        let attached = lab.get::<Node>("n1").await.status.unwrap().volumes_attached;
        attached.into_iter().flatten().map(|volume| volume.name).collect::<Vec<_>>()
    };

    lab.delete::<Pod>("db").await;
    lab.wait_until_gone::<VolumeAttachment>("slow.n1").await;
    let prefix = "kubernetes.io/csi/csi.lab.haulout.dev";
    assert_eq!(listed().await, [format!("{prefix}^held"), format!("{prefix}^shared")]);

    lab.delete::<Pod>("backup").await;
    lab.annotate::<PersistentVolume>("held", DETACH_AFTER, None).await;
    until("no attachments", async || lab.list::<VolumeAttachment>().await, Vec::is_empty).await;
    assert!(listed().await.is_empty());
}
