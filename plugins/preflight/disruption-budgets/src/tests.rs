use haulout_sdk::Verdict::{self, Fail, Pass};
use haulout_sdk::testing::{Host, Object, json, node, object, pod};

use super::*;

fn db() -> Object {
    pod("shop", "db-0").label("app", "db")
}

/// A budget for `db` that its controller has processed, and that allows nothing at the moment.
fn budget(name: &str, expected_pods: i32) -> Object {
    object(POD_DISRUPTION_BUDGETS, name)
        .namespace("shop")
        .with(json!({"metadata": {"generation": 1}}))
        .spec(json!({"selector": {"matchLabels": {"app": "db"}}}))
        .status(json!({"observedGeneration": 1, "expectedPods": expected_pods}))
}

fn frozen(name: &str) -> Object {
    budget(name, 3).spec(json!({"maxUnavailable": 0}))
}

fn check(pod: Object, budgets: impl IntoIterator<Item = Object>) -> Answer {
    Host::new(node("n")).pod(pod).objects(budgets).check::<DisruptionBudgets>(json!({})).unwrap()
}

#[test]
fn only_a_budget_that_can_never_allow_fails() {
    for (spec, expected_pods, verdict) in [
        (json!({"maxUnavailable": 0}), 3, Fail),
        (json!({"maxUnavailable": "0%"}), 3, Fail),
        (json!({"maxUnavailable": "1%"}), 3, Pass),
        (json!({"maxUnavailable": 1}), 1, Pass),
        (json!({"maxUnavailable": 1}), 0, Fail),
        (json!({"minAvailable": 0}), 1, Pass),
        (json!({"minAvailable": 2}), 3, Pass),
        (json!({"minAvailable": 3}), 3, Fail),
        (json!({"minAvailable": 4}), 3, Fail),
        (json!({"minAvailable": "66%"}), 3, Pass),
        (json!({"minAvailable": "67%"}), 3, Fail),
        (json!({"minAvailable": "1%"}), 1, Fail),
        (json!({"minAvailable": "100%"}), 3, Fail),
        (json!({"minAvailable": "0%"}), 0, Fail),
        (json!({}), 0, Fail),
    ] {
        let answer = check(db(), [budget("db", expected_pods).spec(spec.clone())]);
        assert_eq!(answer.verdict(), verdict, "{spec} of {expected_pods}");
    }
}

#[test]
fn the_message_names_the_pod_the_budget_and_the_fix() {
    assert_eq!(
        check(db(), [budget("db", 3).spec(json!({"minAvailable": 3}))]).message(),
        "PodDisruptionBudget shop/db can never let shop/db-0 go, because its minAvailable of 3 \
         leaves none of 3 to spare: add a replica, or lower minAvailable"
    );
}

#[test]
fn a_budget_that_allows_an_eviction_now_passes() {
    let surging = frozen("db").status(json!({"disruptionsAllowed": 1}));
    assert_eq!(check(db(), [surging]), Answer::pass());
}

#[test]
fn a_stale_status_is_not_trusted() {
    let stale = |budget: Object| {
        let budget = budget.status(json!({"observedGeneration": 0, "disruptionsAllowed": 1}));
        check(db(), [budget]).verdict()
    };
    assert_eq!(stale(budget("db", 3).spec(json!({"minAvailable": 1}))), Verdict::Wait(Some(2000)));
    assert_eq!(stale(frozen("db")), Fail);
}

#[test]
fn a_failed_sync_fails_with_its_cause() {
    let failure =
        json!({"type": "DisruptionAllowed", "reason": "SyncFailed", "message": "no scale"});
    let status = json!({"observedGeneration": 0, "conditions": [failure]});
    let answer = check(db(), [budget("db", 0).spec(json!({"maxUnavailable": 1})).status(status)]);
    assert_eq!(answer.verdict(), Fail);
    assert!(answer.message().contains("(no scale)"));
}

#[test]
fn two_budgets_fail_however_generous_and_however_unready_the_pod() {
    let spec = json!({"maxUnavailable": 3, "unhealthyPodEvictionPolicy": "AlwaysAllow"});
    let answer =
        check(db().ready(false), ["a", "b"].map(|name| budget(name, 3).spec(spec.clone())));
    assert_eq!(answer.verdict(), Fail);
    assert!(answer.message().contains("shop/a and shop/b overlap on shop/db-0"));
}

#[test]
fn pods_that_budgets_do_not_protect_pass() {
    for pod in
        [db().phase("Succeeded"), db().phase("Failed"), db().phase("Pending"), db().terminating()]
    {
        assert_eq!(check(pod, [frozen("a"), frozen("b")]), Answer::pass());
    }
    let mut host = Host::new(node("n")).staying_pod(db()).object(frozen("db"));
    assert_eq!(host.check::<DisruptionBudgets>(json!({})).unwrap(), Answer::pass());
    assert!(host.reads().is_empty());
}

#[test]
fn an_unready_pod_follows_the_unhealthy_pod_policy() {
    let verdict = |pod, budget| check(pod, [budget]).verdict();
    let healthy =
        |current| frozen("db").status(json!({"currentHealthy": current, "desiredHealthy": 3}));
    let always = || healthy(2).spec(json!({"unhealthyPodEvictionPolicy": "AlwaysAllow"}));
    assert_eq!(verdict(db().ready(false), healthy(2)), Fail);
    assert_eq!(verdict(db().ready(false), healthy(3)), Pass);
    assert_eq!(verdict(db().ready(false), always()), Pass);
    assert_eq!(verdict(db(), always()), Fail);
}

#[test]
fn an_empty_selector_covers_the_namespace_and_an_absent_one_nothing() {
    let stranger = |namespace| pod(namespace, "web");
    let empty = || frozen("db").spec(json!({"selector": {"matchLabels": null}}));
    assert_eq!(check(stranger("shop"), [empty()]).verdict(), Fail);
    assert_eq!(check(stranger("blog"), [empty()]).verdict(), Pass);
    assert_eq!(check(stranger("shop"), [frozen("db")]).verdict(), Pass);
    assert_eq!(check(db(), [frozen("db").spec(json!({"selector": null}))]).verdict(), Pass);
}

#[test]
fn a_full_node_takes_one_read_and_a_short_answer() {
    let mut host = Host::new(node("n"));
    for namespace in (0..110).map(|index| format!("team-{index}")) {
        host = host.pod(db().namespace(&namespace)).object(frozen("db").namespace(&namespace));
    }
    let answer = host.check::<DisruptionBudgets>(json!({})).unwrap();
    assert_eq!(host.reads().len(), 1);
    assert_eq!(answer.findings().len(), MOST_FINDINGS + 1);
    assert!(answer.message().contains("and 102 more"));
}
