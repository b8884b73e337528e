//! A pod that leaves only once its replacement is ready.

use haulout_api::names::{REPLACE_FIRST_ANNOTATION, SET_ASIDE_ANNOTATION};
use haulout_lab::{annotations::READY_AFTER, eventually, until};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};
use kube::ResourceExt;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    drain::rig::{NONE, Rig},
    support::{
        NAMESPACE, Site,
        shell::haulout,
        steps::assert_has,
        webhooks::{evict, is_guarding, with_guard},
    },
};

/// Deployment `solo` on `n1`. Its first pod is ready, and the others wait for [`make_ready`].
async fn solo(may_edit_pods: bool) -> (Rig, String) {
    solo_with((json!({"rbac": {"replaceFirst": may_edit_pods}}), &[])).await
}

async fn solo_with((values, flags): (Value, &'static [&'static str])) -> (Rig, String) {
    let site = Site::with_values(&["n1"], values).await;
    site.add_deployment("solo", 1).annotation(REPLACE_FIRST_ANNOTATION, "true").never_ready().await;
    let first = make_ready(&site, "n1").await;
    site.add_node("n2").await;
    (Rig::on(site, flags).await, first)
}

async fn pod_on(site: &Site, node: &str) -> String {
    eventually("a pod", async || site.pods_on(node).await.pop()).await
}

async fn make_ready(site: &Site, node: &str) -> String {
    let pod = pod_on(site, node).await;
    site.annotate::<Pod>(&pod, READY_AFTER, None).await;
    site.wait_for(&pod, haulout_lab::pods::is_ready).await;
    pod
}

#[tokio::test]
async fn the_old_pod_serves_until_the_new_is_ready_through_a_crash_and_under_its_budget() {
    let (mut rig, first) = solo(true).await;
    rig.add_pdb("solo").min_available(1).await;
    rig.kubectl(&["label", "pod", &first, "topology.kubernetes.io/zone=a"]).await;
    let before = rig.get::<Deployment>("solo").await;
    rig.request("n1").await;
    rig.waits("n1", &first, "AwaitingReplacement").await;
    pod_on(&rig, "n2").await;
    assert_eq!(rig.evictions(), NONE);
    rig.kill_operator().await;
    rig.start_successor().await;
    rig.assert_settles().await;
    assert!(rig.is_untouched(&first).await);

    let second = make_ready(&rig, "n2").await;
    rig.drained("n1").await;
    let pods: Vec<_> = rig.list::<Pod>().await.iter().map(ResourceExt::name_any).collect();
    assert_eq!(pods, [second]);
    let after = rig.get::<Deployment>("solo").await;
    assert_eq!((after.metadata.generation, after.spec), (before.metadata.generation, before.spec));
}

#[tokio::test]
async fn pods_are_listed_only_to_confirm_a_replacement_and_one_with_no_node_is_not_missed() {
    let (rig, first) = solo(true).await;
    rig.request("n1").await;
    rig.waits("n1", &first, "AwaitingReplacement").await;
    pod_on(&rig, "n2").await;
    rig.kubectl(&["cordon", "n2"]).await;
    rig.kubectl(&["scale", "deployment/solo", "--replicas=2"]).await;
    until("a pod with no node", async || rig.list::<Pod>().await.len(), |count| *count == 3).await;
    let lists =
        || rig.api().requests().iter().filter(|it| it.query.contains("pod-template-hash")).count();
    assert_eq!(lists(), 0);

    make_ready(&rig, "n2").await;
    eventually("a second list", async || lists() > 1).await;
    assert!(rig.is_untouched(&first).await);
    rig.kubectl(&["scale", "deployment/solo", "--replicas=1"]).await;
    rig.drained("n1").await;
}

#[tokio::test]
async fn a_drain_that_is_called_off_gives_the_pod_back() {
    let (rig, first) = solo(false).await;
    let labels = rig.get::<Pod>(&first).await.metadata.labels;
    rig.request("n1").await;
    assert_has(&rig.waits("n1", &first, "ReplacementRefused").await, &["rbac.replaceFirst"]);
    rig.apply_chart(NAMESPACE, json!({"rbac": {"replaceFirst": true}})).await;
    pod_on(&rig, "n2").await;

    rig.release("n1").await;
    until("the spare pod to go", async || rig.pods_on("n2").await, Vec::is_empty).await;
    let pod = rig.get::<Pod>(&first).await;
    assert_eq!((&pod.metadata.labels, pod.owner_references().len()), (&labels, 1));
    assert_eq!(pod.annotations().get(SET_ASIDE_ANNOTATION), None);

    rig.pod("odd", "n2").annotation(REPLACE_FIRST_ANNOTATION, "true").await;
    rig.request("n2").await;
    assert_has(
        &rig.waits("n2", "odd", "InvalidAnnotation").await,
        &["only on a Deployment's pods"],
    );
    rig.assert_free("n2").await;
}

#[tokio::test]
async fn a_replacement_that_fails_holds_the_pod_again_and_a_cleanup_gives_that_back() {
    let (mut rig, first) = solo(true).await;
    rig.add_pdb("solo").min_available(2).await;
    rig.request("n1").await;
    let second = make_ready(&rig, "n2").await;
    rig.blocked("n1", &first, "DisruptionBudget").await;
    rig.delete::<Pod>(&second).await;
    rig.blocked("n1", &first, "AwaitingReplacement").await;

    rig.leader.operator.end_with(Signal::TERM).await;
    haulout(&rig, "cleanup --lift").await.exits(0);
    until("the spare pod to go", async || rig.pods_on("n2").await, Vec::is_empty).await;
    assert_eq!(rig.get::<Pod>(&first).await.owner_references().len(), 1);
}

#[tokio::test]
async fn another_tool_s_eviction_waits_for_the_replacement_too() {
    let (rig, first) = solo_with(with_guard(json!({"rbac": {"replaceFirst": true}}))).await;
    is_guarding(&rig, &rig.leader.operator).await;
    rig.kubectl(&["cordon", "n1"]).await;
    let refusal = async || evict(&rig, &first, false).await.expect_err("it has no replacement");
    until("the reason", refusal, |said| said.contains("once a replacement is ready")).await;
    pod_on(&rig, "n2").await;
    refusal().await;
    make_ready(&rig, "n2").await;
    eventually("the eviction to pass", async || evict(&rig, &first, false).await).await;
}
