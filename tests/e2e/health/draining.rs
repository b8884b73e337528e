//! A quarantine's drain: its rules, its slot, its repair, and how it ends.

use haulout_api::{
    health::{HealthEvent, Overrides, RecommendedAction},
    maintenance::Phase,
    quarantine_drain::QuarantineDrain,
};
use haulout_lab::annotations::SUCCEED_AFTER;
use k8s_openapi::api::core::v1::{ConfigMap, Node, Pod};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::rig::{Ward, repair, rule, rule_sets};
use crate::{
    drain::rig::{NONE, is_cordoned},
    support::{
        NAMESPACE,
        events::{fault, recovery},
    },
};

fn needing_reboot(node: &str, check: &str) -> HealthEvent {
    HealthEvent { recommended_action: RecommendedAction::RESTART_BM, ..fault(node, check) }
}

fn with_rules(timeout: &str) -> Value {
    let by_label = |mode: &str| json!({"matchLabels": {"mode": mode}});
    let rules = json!([
        {"name": "jobs", "podSelector": by_label("finish"), "mode": "AllowCompletion"},
        {"name": "slow", "namespace": "def*", "podSelector": by_label("timeout"), "mode": "DeleteAfterTimeout", "timeout": timeout},
        {"name": "agents", "podSelector": by_label("skip"), "mode": "Skip"},
    ]);
    json!({"quarantine": {"drainRules": rules, "repairs": [repair("reboot", "RESTART_BM")]}})
}

#[tokio::test]
async fn q1_q2_q3_a_drain_that_has_ended_removes_and_repairs_nothing() {
    let ward = Ward::new(&["n1", "n2", "n3"], with_rules("1h")).await;
    ward.pod("job", "n1").label("mode", "finish").await;
    ward.pod("slow", "n2").label("mode", "timeout").await;
    ward.pod("other", "n3").label("mode", "finish").await;

    // Q1
    ward.send(needing_reboot("n1", "Xid")).await;
    let drain = ward.drain_waits("n1", "job", "AwaitingCompletion").await;
    ward.in_state("n1", "draining").await;
    ward.send(recovery("n1", "Xid")).await;
    ward.released("n1").await;
    ward.event(&drain, "Cancelled").await;
    ward.wait_until_gone::<QuarantineDrain>(&drain).await;

    // Q2: the operator does not even see the uncordon until the timeout has passed.
    ward.send(needing_reboot("n2", "Xid")).await;
    let drain = ward.drain_waits("n2", "slow", "WaitingBeforeForceDelete").await;
    ward.in_state("n2", "draining").await;
    ward.api().freeze_watches("/nodes");
    ward.kubectl(&["uncordon", "n2"]).await;
    ward.reconfigure(with_rules("1s")).await;
    ward.wait_until_gone::<QuarantineDrain>(&drain).await;
    ward.api().thaw_watches();
    ward.event("n2", "Overridden").await;
    ward.taints_become("n2", &["haulout.dev/unfit=:NoSchedule"]).await;
    ward.send(needing_reboot("n2", "Xid")).await;
    ward.assert_settles().await;
    assert!(
        !ward.is_cordoned("n2").await
            && ward.is_untouched("slow").await
            && ward.is_untouched("job").await
    );
    assert_eq!(ward.repairs_requested(), 0);
    ward.send(fault("n2", "Ecc")).await;
    ward.in_state("n2", "drain-succeeded").await;
    ward.send(recovery("n2", "Ecc")).await;
    ward.wait_for("n2", |node: &Node| !is_cordoned(node)).await;
    assert_eq!(ward.taints("n2").await, ["haulout.dev/unfit=:NoSchedule"]);
    ward.send(recovery("n2", "Xid")).await;
    ward.released("n2").await;

    // Q3
    ward.send(needing_reboot("n3", "A")).await;
    let first = ward.drain_waits("n3", "other", "AwaitingCompletion").await;
    let force = Some(Overrides { force: true, skip: false });
    let batch = [recovery("n3", "A"), HealthEvent { drain_overrides: force, ..fault("n3", "C") }];
    ward.monitor().await.try_send(&batch).await.unwrap();
    assert_ne!(ward.drain_in("n3", Phase::Drained).await, first);
    ward.wait_until_gone::<QuarantineDrain>(&first).await;
    assert!(ward.is_cordoned("n3").await && ward.pods_on("n3").await.is_empty());
    assert_eq!(ward.repairs_requested(), 0);
}

#[tokio::test]
async fn q7_no_mode_holds_up_another_and_the_repair_comes_once() {
    let mut ward = Ward::new(&["n1"], with_rules("1h")).await;
    ward.pod("quick", "n1").await;
    ward.pod("guarded", "n1").await;
    ward.guard("guarded").await;
    ward.add_pod("bare").on("n1").await;
    ward.add_pod("slow").on("n1").label("mode", "timeout").label("app", "slow").await;
    ward.guard("slow").await;
    ward.pod("job", "n1").label("mode", "finish").await;
    ward.pod("agent", "n1").label("mode", "skip").await;

    let message = "\"x\"\nforce: true {{ .NodeName }}".to_owned();
    ward.send(HealthEvent { message: message.clone(), ..needing_reboot("n1", "Xid") }).await;
    ward.wait_until_gone::<Pod>("quick").await;
    ward.drain_waits("n1", "guarded", "DisruptionBudget").await;
    ward.drain_waits("n1", "bare", "UnmanagedPod").await;
    assert!(ward.is_untouched("slow").await);
    ward.reconfigure(with_rules("1s")).await;
    ward.wait_until_gone::<Pod>("slow").await;
    ward.unguard("guarded").await;
    ward.delete::<Pod>("bare").await;
    ward.drain_where("n1", |it| it.drain.blockers.iter().map(|it| &*it.name).eq(["job"])).await;
    assert!(!ward.evictions().iter().any(|pod| pod.ends_with("slow") || pod.ends_with("job")));
    assert_eq!(ward.repairs_requested(), 0);

    // The operator dies with the repair created, and not yet recorded.
    let trap = ward.api().cut_after(|call| call.body["data"]["node"].is_string());
    ward.annotate::<Pod>("job", SUCCEED_AFTER, Some("0s")).await;
    let name = trap.sprung().await.body["metadata"]["name"].as_str().unwrap().to_owned();
    ward.restart().await;
    let node = ward.in_state("n1", "remediation-succeeded").await;
    assert_eq!(node.labels()["haulout.dev/recommended-action"], "RESTART_BM");
    assert_eq!(ward.pods_on("n1").await, ["agent", "job"]);
    let mut repairs = ward.list::<ConfigMap>().await;
    repairs.retain(|map| map.name_any().starts_with("reboot-"));
    assert_eq!(
        json!(repairs.iter().map(|it| &it.data).collect::<Vec<_>>()),
        json!([{"node": "n1", "why": message}])
    );
    assert_eq!(repairs[0].labels()["why"], "x--force--true----.NodeName");

    ward.delete::<ConfigMap>(&format!("{NAMESPACE}/{name}")).await;
    ward.restart().await;
    ward.assert_settles().await;
    assert_eq!(ward.repairs_requested(), 0);
    ward.send(recovery("n1", "Xid")).await;
    ward.released("n1").await;
}

#[tokio::test]
async fn it_shares_slots_and_nodes_with_planned_work() {
    let no_execute = json!({"key": "gone", "value": "x", "effect": "NoExecute"});
    let sets = [
        rule("Xid", json!({"cordon": {"shouldCordon": true}})),
        rule("Expel", json!({"taint": no_execute})),
    ];
    let budgets = json!([{"name": "one", "maxParallel": 1}]);
    let config = |deadline: &str| json!({"budgets": budgets, "plugins": rule_sets(&sets), "quarantine": {"drain": {"deadline": deadline}}});
    let ward = Ward::new(&["n1", "n2", "n3", "n4"], config("1h")).await;
    ward.pod("web", "n2").await;
    ward.pod("stuck", "n3").await;
    ward.guard("stuck").await;
    ward.request("n1").await;
    ward.drained("n1").await;

    // The cordon does not wait for a slot. Evictions do, and so does a taint that evicts.
    ward.send(fault("n2", "Xid")).await;
    assert!(ward.is_cordoned("n2").await);
    ward.drain_waits("n2", "one", "MaxParallel").await;
    ward.send(fault("n4", "Expel")).await;
    ward.drain_waits("n4", "one", "MaxParallel").await;
    assert_eq!(ward.taints("n4").await, ["gone=x:NoSchedule"]);
    assert_eq!(ward.evictions(), NONE);

    // A node that both hold stays cordoned until both have ended, in either order.
    ward.send(fault("n1", "Xid")).await;
    ward.drain_in("n1", Phase::Drained).await;
    ward.release("n1").await;
    assert!(ward.is_cordoned("n1").await);

    // A drain that has ended, well or badly, holds up no other.
    ward.drain_in("n2", Phase::Drained).await;
    ward.taints_become("n4", &["gone=x:NoExecute", "gone=x:NoSchedule"]).await;
    ward.reconfigure(config("2s")).await;
    ward.send(fault("n3", "Xid")).await;
    let failed = ward.drain_in("n3", Phase::Failed).await;
    ward.in_state("n3", "drain-failed").await;
    ward.request("n2").await;
    ward.drained("n2").await;
    ward.send(recovery("n2", "Xid")).await;
    haulout_lab::until("n2's drain to go", async || ward.drains_of("n2").await, Vec::is_empty)
        .await;
    assert!(ward.is_cordoned("n2").await);

    // Deleting a failed drain starts it afresh, at the back of the queue.
    ward.reconfigure(config("1h")).await;
    ward.unguard("stuck").await;
    ward.delete::<QuarantineDrain>(&failed).await;
    ward.drain_waits("n3", "one", "MaxParallel").await;
    assert!(ward.is_cordoned("n3").await && ward.is_untouched("stuck").await);
    ward.release("n2").await;
    ward.released("n2").await;
    ward.wait_until_gone::<Pod>("stuck").await;
    ward.send(recovery("n1", "Xid")).await;
    ward.send(recovery("n4", "Expel")).await;
    ward.released("n1").await;
    ward.released("n4").await;
}

#[tokio::test]
async fn a_pod_that_a_rule_waits_for_outlasts_the_deadline() {
    let mut config = with_rules("1h");
    config["quarantine"]["drain"] = json!({"deadline": "6s"});
    let ward = Ward::new(&["n1"], config).await;
    ward.pod("job", "n1").label("mode", "finish").await;
    ward.send(fault("n1", "Xid")).await;
    let drain = ward.drain_waits("n1", "job", "AwaitingCompletion").await;
    let first = ward.get::<QuarantineDrain>(&drain).await.status.unwrap().drain.deadline.unwrap();
    haulout_lab::eventually("the first deadline", async || jiff::Timestamp::now() > first.0).await;
    ward.drain_where("n1", |it| {
        it.drain.phase == Phase::Draining
            && it.drain.deadline.as_ref().is_some_and(|it| it.0 > first.0)
    })
    .await;
    assert!(ward.is_untouched("job").await);
    ward.annotate::<Pod>("job", SUCCEED_AFTER, Some("0s")).await;
    ward.drain_in("n1", Phase::Drained).await;
}
