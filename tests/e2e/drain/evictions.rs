//! Evictions, disruption budgets and the deadline.

use std::time::Duration;

use haulout_api::maintenance::Phase;
use haulout_lab::{Request, annotations::READY_AFTER, eventually, pods::is_ready};
use jiff::Timestamp;
use k8s_openapi::api::{
    admissionregistration::v1::ValidatingAdmissionPolicyBinding, core::v1::Pod,
    policy::v1::PodDisruptionBudget,
};
use kube::ResourceExt;
use serde_json::json;

use super::rig::{NO_LIMIT, NONE, Rig, evicted_uid, forbid, writes_node};

#[tokio::test]
async fn a_retry_never_follows_a_name_to_another_node() {
    let rig = Rig::new(&["n1", "n2"], NO_LIMIT).await;
    for (node, name, is_cache_stale) in [("n1", "db", false), ("n2", "kv", true)] {
        let first = rig.pod(name, node).await;
        rig.guard(name).await;
        rig.request(node).await;
        rig.waits(node, name, "DisruptionBudget").await;

        if is_cache_stale {
            rig.api().freeze_watches("/pods");
        }
        rig.delete::<Pod>(name).await;
        rig.wait_until_gone::<Pod>(name).await;
        rig.pod(name, "spare").await;
        let is_about_it = |call: &&Request| call.path.contains(name) || call.query.contains(name);
        let calls = || rig.api().requests().iter().filter(is_about_it).count();
        let before = calls();
        rig.unguard(name).await;
        if is_cache_stale {
            eventually("a retry", async || calls() > before).await;
            rig.leader.a_while().await;
            rig.api().thaw_watches();
        }
        rig.drained(node).await;

        assert!(rig.is_untouched(name).await);
        let mut sent = rig.api().writes();
        sent.retain(|call| call.evicted_pod() == Some(name));
        assert!(sent.iter().all(|call| evicted_uid(call) == first.uid().as_deref()), "{sent:?}");
        // The API server charges the budget before it compares UIDs.
        let budget = rig.get::<PodDisruptionBudget>(name).await.status.unwrap();
        assert_eq!(budget.disrupted_pods, None, "the namesake's budget was spent");
    }
}

#[tokio::test]
async fn a_pod_is_gone_once_its_name_has_another_uid() {
    let rig = Rig::new(&["n1"], "").await;
    rig.add_stateful_set("db", 1).preferring("n1").never_stops().await;
    let first = rig.get::<Pod>("db-0").await.uid();
    rig.request("n1").await;
    rig.terminating("db-0").await;

    // Cut off meanwhile, the operator can never find the name missing.
    rig.api().partition();
    rig.kubectl(&["delete", "pod", "db-0", "--force", "--wait=false"]).await;
    rig.wait_for("db-0", |pod: &Pod| pod.uid() != first && is_ready(pod)).await;
    rig.api().heal();

    rig.drained("n1").await;
    assert!(rig.is_untouched("db-0").await);
    assert!(
        rig.leader.writes().iter().filter_map(evicted_uid).all(|uid| Some(uid) == first.as_deref())
    );
}

#[tokio::test]
async fn a_refused_eviction_is_retried_only_when_its_budget_or_pod_changes() {
    let rig = Rig::new(&["n1"], "").await;
    for app in ["db", "kv"] {
        rig.pod(app, "n1").await;
        rig.guard(app).await;
    }
    rig.update_pdb("kv", json!({"unhealthyPodEvictionPolicy": "AlwaysAllow"})).await;
    rig.request("n1").await;
    let why = rig.waits("n1", "db", "DisruptionBudget").await;
    assert!(why.contains("PodDisruptionBudget db allows no disruption"), "{why}");
    rig.assert_settles().await;
    assert_eq!(rig.evictions().len(), 2);

    rig.annotate::<Pod>("db-peer", READY_AFTER, None).await;
    rig.wait_until_gone::<Pod>("db").await;
    assert_eq!(rig.evictions()[2..], ["db"]);

    rig.annotate::<Pod>("kv", READY_AFTER, Some("never")).await;
    rig.drained("n1").await;
    assert_eq!(rig.evictions()[3..], ["kv"]);
}

#[tokio::test]
async fn replicas_behind_a_budget_cost_at_most_two_calls_each() {
    let rig = Rig::new(&["n1"], "").await;
    rig.add_deployment("web", 6).preferring("n1").ready_after(Duration::from_millis(200)).await;
    rig.add_pdb("web").max_unavailable(1).await;
    let pods = rig.pods_on("n1").await;
    assert_eq!(pods.len(), 6);

    rig.request("n1").await;
    assert_eq!(rig.drained("n1").await.progress.unwrap().total, 6);
    let calls = rig.evictions();
    for pod in &pods {
        assert!((1..=2).contains(&calls.iter().filter(|c| *c == pod).count()), "{calls:?}");
    }
}

#[tokio::test]
async fn a_refusal_by_an_admission_policy_is_named() {
    let rig = Rig::new(&["n1"], "").await;
    rig.pod("web", "n1").await;
    forbid(&rig, "CREATE", "pods/eviction", &["drain", "n1"]).await;
    rig.request("n1").await;
    let why = rig.waits("n1", "web", "EvictionRefused").await;
    assert!(why.contains("'frozen'") && why.contains("not during the audit"), "{why}");

    rig.delete::<ValidatingAdmissionPolicyBinding>("frozen").await;
    rig.drained("n1").await;
    assert_eq!(rig.events("n1", "EvictionRefused").await.len(), 1);
}

/// Once preflight has passed, `p` comes under two budgets and that of `q` closes. `r` is free.
async fn meet_budget_trouble(rig: &Rig, deadline: &str) {
    for pod in ["p", "q", "r"] {
        rig.pod(pod, "n1").await;
    }
    let cordon = rig.api().pause_next(writes_node);
    rig.request_drain("n1", json!({"deadline": deadline})).await;
    cordon.sprung().await;
    rig.add_pdb("p-one").selecting("app", "p").min_available(0).await;
    rig.add_pdb("p-two").selecting("app", "p").min_available(0).await;
    rig.add_pdb("q-closed").selecting("app", "q").min_available(1).await;
    rig.api().delay_replies(Duration::from_millis(200));
    cordon.release();

    rig.wait_until_gone::<Pod>("r").await;
    let overlap = rig.waits("n1", "p", "MultipleDisruptionBudgets").await;
    assert!(overlap.contains("p-one, p-two"), "{overlap}");
    let closed = rig.waits("n1", "q", "DisruptionBudget").await;
    assert!(closed.contains("q-closed"), "{closed}");
}

#[tokio::test]
async fn budget_trouble_is_explained_and_mending_it_finishes_the_drain() {
    let rig = Rig::new(&["n1"], "").await;
    meet_budget_trouble(&rig, "10m").await;
    rig.delete::<PodDisruptionBudget>("p-two").await;
    rig.unguard("q-closed").await;
    rig.drained("n1").await;
    assert_eq!(rig.pods_on("n1").await, NONE);
}

#[tokio::test]
async fn the_deadline_survives_a_restart_and_forces_nothing() {
    let mut rig = Rig::new(&["n1"], "").await;
    meet_budget_trouble(&rig, "8s").await;
    let deadline = rig.status("n1").await.deadline.unwrap();
    rig.kill_operator().await;
    rig.start_successor().await;
    rig.api().delay_replies(Duration::from_millis(200));

    let failed = rig.in_phase("n1", Phase::Failed).await;
    assert!(Timestamp::now() >= deadline.0);
    assert_eq!(failed.reason.as_deref(), Some("DeadlineExceeded"));
    assert_eq!(failed.deadline, Some(deadline));
    assert!(rig.event("n1", "DeadlineExceeded").await.contains("Pod default/p, Pod default/q"));

    rig.unguard("q-closed").await;
    rig.assert_settles().await;
    assert!(rig.is_untouched("p").await && rig.is_untouched("q").await);
    assert!(rig.is_cordoned("n1").await);
}
