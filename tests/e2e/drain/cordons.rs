//! Whose cordon, taints and labels are whose.

use haulout_api::{
    maintenance::{Milestone, NodeMaintenance, Phase},
    names::HOLDS_ANNOTATION,
};
use haulout_lab::eventually;
use k8s_openapi::api::{
    admissionregistration::v1::ValidatingAdmissionPolicyBinding, core::v1::Node,
};
use kube::ResourceExt;
use serde_json::json;

use super::rig::{MARKS, NO_LIMIT, NONE, Rig, forbid, is_cordoned, writes_node};

async fn taints(rig: &Rig, node: &str) -> Vec<String> {
    let taints = rig.get::<Node>(node).await.spec.unwrap().taints;
    taints.into_iter().flatten().map(|taint| taint.key).collect()
}

#[tokio::test]
async fn what_someone_else_put_on_a_node_is_never_lifted() {
    let rig = Rig::new(&["n1"], MARKS).await;
    rig.kubectl(&["cordon", "n1"]).await;
    rig.kubectl(&["taint", "node", "n1", "ours:NoSchedule"]).await;
    rig.kubectl(&["label", "node", "n1", "out=theirs"]).await;
    let before: Node = rig.get("n1").await;

    rig.request("n1").await;
    rig.drained("n1").await;
    rig.release("n1").await;
    let after: Node = rig.get("n1").await;
    assert_eq!((after.labels(), after.annotations()), (before.labels(), before.annotations()));
    assert_eq!(after.spec, before.spec);
}

#[tokio::test]
async fn two_requests_share_a_cordon_and_a_slot_until_the_last_goes() {
    let rig = Rig::new(&["n1", "n2"], MARKS).await;
    let nodes = rig.history::<Node>().await;
    rig.request_with("first", json!({"nodeName": "n1"})).await;
    rig.drained("first").await;
    rig.request("n2").await;
    rig.waits("n2", "default", "MaxParallel").await;
    rig.request_with("second", json!({"nodeName": "n1"})).await;
    rig.drained("second").await;
    assert_eq!(rig.slots().await, ["n1"]);

    rig.release("first").await;
    assert!(rig.is_cordoned("n1").await);
    assert_eq!(taints(&rig, "n1").await, ["ours"]);
    assert_eq!(rig.slots().await, ["n1"]);
    assert_eq!(rig.status("second").await.phase, Phase::Drained);

    rig.release("second").await;
    rig.assert_free("n1").await;
    rig.drained("n2").await;
    for version in nodes.through(&rig.get("n2").await).await {
        let is_recorded = version.annotations().contains_key(HOLDS_ANNOTATION);
        assert_eq!(is_cordoned(&version), is_recorded, "a cordon and its record are one write");
    }
}

#[tokio::test]
async fn an_uncordon_by_hand_ends_the_request() {
    let rig = Rig::new(&["n1", "n2"], &format!("{NO_LIMIT}{MARKS}")).await;
    let requests = rig.history::<NodeMaintenance>().await;
    rig.pod("last", "n1").never_stops().await;
    rig.request("n1").await;
    rig.request("n2").await;
    rig.waits("n1", "last", "Terminating").await;
    rig.drained("n2").await;

    rig.kubectl(&["uncordon", "n1", "n2"]).await;
    for node in ["n1", "n2"] {
        let status = rig.in_phase(node, Phase::Overridden).await;
        assert!(!status.has_reached(Milestone::Drained));
        assert!(rig.event(node, "Overridden").await.contains("someone else uncordoned"));
    }
    rig.add_pod("new").managed().preferring("n1").await;
    rig.let_stop("last").await;
    rig.request_with("n1", json!({"nodeName": "n1", "retry": 1})).await;
    rig.status_where("n1", |status| status.observed_generation == 2).await;
    rig.slots_become(&NONE).await;
    rig.assert_settles().await;

    rig.assert_free("n1").await;
    assert_eq!(taints(&rig, "n1").await, NONE);
    assert_eq!(rig.evictions(), ["last"]);
    let mut versions = requests.through(&rig.get("n1").await).await;
    versions.retain(|request| request.name_any() == "n1");
    assert!(versions.iter().flat_map(|r| &r.status).all(|status| status.phase != Phase::Drained));
}

#[tokio::test]
async fn a_cordon_that_replaced_ours_while_the_operator_was_down_stays() {
    let mut rig = Rig::new(&["n1", "n2"], NO_LIMIT).await;
    for node in ["n1", "n2"] {
        rig.request(node).await;
        rig.drained(node).await;
    }
    rig.kill_operator().await;
    rig.kubectl(&["uncordon", "n1", "n2"]).await;
    rig.kubectl(&["cordon", "n1", "n2"]).await;
    rig.delete::<NodeMaintenance>("n2").await;
    rig.start_successor().await;

    rig.in_phase("n1", Phase::Overridden).await;
    rig.release("n1").await;
    rig.wait_until_gone::<NodeMaintenance>("n2").await;
    assert!(rig.is_cordoned("n1").await && rig.is_cordoned("n2").await);
    assert_eq!(rig.slots().await, NONE);
}

#[tokio::test]
async fn our_cordon_stays_ours_when_many_others_write_to_the_node() {
    let rig = Rig::new(&["n1"], "").await;
    rig.request("n1").await;
    rig.drained("n1").await;
    // The API server orders writers by the second, and folds all but the latest ten into one.
    rig.leader.a_while().await;
    for agent in 0..12 {
        let (label, manager) =
            (format!("agent-{agent}=ok"), format!("--field-manager=agent-{agent}"));
        rig.kubectl(&["label", "node", "n1", &label, &manager]).await;
    }
    let node: Node = rig.get("n1").await;
    assert!(node.managed_fields().iter().all(|entry| entry.manager.as_deref() != Some("haulout")));

    rig.release("n1").await;
    rig.assert_free("n1").await;
}

#[tokio::test]
async fn a_stale_cache_does_not_keep_evictions_going_after_an_uncordon() {
    let rig = Rig::new(&["n1"], "").await;
    rig.pod("slow", "n1").never_stops().await;
    rig.request("n1").await;
    rig.waits("n1", "slow", "Terminating").await;

    rig.api().freeze_watches("/nodes");
    rig.kubectl(&["uncordon", "n1"]).await;
    rig.leader.a_while().await;
    rig.pod("new", "n1").await;
    rig.in_phase("n1", Phase::Overridden).await;
    assert_eq!(rig.evictions(), ["slow"]);
}

#[tokio::test]
async fn a_write_from_an_outdated_reading_keeps_the_taints_of_others() {
    let rig = Rig::new(&["n1"], MARKS).await;
    rig.kubectl(&["taint", "node", "n1", "x:NoSchedule"]).await;

    let write = rig.api().pause_next(writes_node);
    rig.request("n1").await;
    write.sprung().await;
    rig.kubectl(&["taint", "node", "n1", "x-", "y:NoSchedule"]).await;
    write.release();
    rig.drained("n1").await;
    assert_eq!(taints(&rig, "n1").await, ["y", "ours"]);
    assert_eq!(rig.get::<Node>("n1").await.labels()["out"], "yes");

    let write = rig.api().pause_next(writes_node);
    rig.delete::<NodeMaintenance>("n1").await;
    write.sprung().await;
    rig.kubectl(&["taint", "node", "n1", "y-", "z:NoSchedule"]).await;
    write.release();
    rig.wait_until_gone::<NodeMaintenance>("n1").await;
    assert_eq!(taints(&rig, "n1").await, ["z"]);
    assert_eq!(rig.get::<Node>("n1").await.labels().get("out"), None);
}

#[tokio::test]
async fn a_lost_or_damaged_record_of_holds_is_never_guessed_at() {
    let rig = Rig::new(&["n1"], "").await;
    let record = async |text| rig.annotate::<Node>("n1", HOLDS_ANNOTATION, text).await;
    record(Some("{")).await;
    rig.request("n1").await;
    assert!(rig.waits("n1", "n1", "HoldsUnreadable").await.contains("is damaged"));
    assert!(!rig.is_cordoned("n1").await);
    record(None).await;
    rig.drained("n1").await;

    let good = rig.get::<Node>("n1").await.annotations()[HOLDS_ANNOTATION].clone();
    record(Some(r#"{"version":2}"#)).await;
    rig.delete::<NodeMaintenance>("n1").await;
    assert!(rig.waits("n1", "n1", "HoldsUnreadable").await.contains("later release"));
    assert!(rig.is_cordoned("n1").await);
    assert_eq!(rig.slots().await, ["n1"]);
    record(Some(&good)).await;
    rig.wait_until_gone::<NodeMaintenance>("n1").await;
    rig.assert_free("n1").await;

    rig.request("n1").await;
    rig.drained("n1").await;
    record(None).await;
    rig.wait_for("n1", |node: &Node| node.annotations().contains_key(HOLDS_ANNOTATION)).await;
    assert_eq!(rig.status("n1").await.phase, Phase::Drained);
    rig.release("n1").await;
    assert!(rig.is_cordoned("n1").await, "nothing shows any longer that the cordon was ours");
    assert_eq!(rig.slots().await, NONE);
}

#[tokio::test]
async fn a_node_write_that_keeps_failing_is_shown_once_and_retried() {
    let rig = Rig::new(&["n1"], "").await;
    rig.pod("web", "n1").await;
    forbid(&rig, "UPDATE", "nodes", &["label", "node", "n1", "a=b"]).await;
    let requests = rig.history::<NodeMaintenance>().await;
    rig.request("n1").await;
    assert!(rig.waits("n1", "n1", "WriteFailed").await.contains("not during the audit"));

    // A retry runs the checks again, and a change in the meantime must not clear the blocker.
    let check = rig.api().pause_next(|call| call.path.ends_with("/poddisruptionbudgets"));
    check.sprung().await;
    rig.pod("late", "n1").await;
    rig.leader.a_while().await;
    let attempts = || rig.leader.writes().into_iter().filter(writes_node).count();
    let before = attempts();
    check.release();
    eventually("another attempt", async || attempts() > before).await;
    let versions = requests.through(&rig.get("n1").await).await;
    let shown = versions.iter().flat_map(|r| &r.status).map(|status| !status.blockers.is_empty());
    assert!(shown.is_sorted(), "the blocker came and went");
    assert_eq!(rig.evictions(), NONE);

    rig.delete::<ValidatingAdmissionPolicyBinding>("frozen").await;
    assert_eq!(rig.drained("n1").await.blockers, []);
}
