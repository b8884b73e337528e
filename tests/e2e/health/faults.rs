//! What events do to a node's cordon, taints and labels.

use haulout_api::health::{Entity, HealthEvent, Overrides, ProcessingStrategy};
use haulout_health::Code;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::rig::{Ward, rule, rule_sets};
use crate::{
    drain::rig::{forbid, writes_node},
    support::{
        events::{fault, recovery},
        steps::{assert_has, event_says, label},
    },
};

fn on_gpus(gpus: &[&str], event: HealthEvent) -> HealthEvent {
    let entity = |gpu: &&str| Entity { entity_type: "GPU".into(), entity_value: gpu.to_string() };
    HealthEvent { entities_impacted: gpus.iter().map(entity).collect(), ..event }
}

fn taint(key: &str) -> Value {
    json!({"key": key, "value": "x", "effect": "NoSchedule"})
}

#[tokio::test]
async fn q4_q5_q6_each_fault_undoes_what_it_did_and_no_more() {
    let cordon = json!({"shouldCordon": true});
    let sets = [
        rule("A", json!({"taint": taint("a"), "label": {"key": "tier", "value": "low"}})),
        rule(
            "B",
            json!({"taint": taint("b"), "cordon": cordon, "priority": 1, "label": {"key": "tier", "value": "high"}}),
        ),
        rule("C", json!({"cordon": cordon})),
    ];
    let config = json!({"plugins": rule_sets(&sets), "quarantine": {"cordonOnly": true}});
    let ward = Ward::new(&["n1", "n2", "n3"], config).await;
    ward.pod("stays", "n1").await;
    let tier = async || ward.get::<Node>("n1").await.labels().get("tier").cloned();

    // Q5: a second fault adds its actions, and a taint goes with its own fault.
    ward.send(fault("n1", "A")).await;
    ward.taints_become("n1", &["a=x:NoSchedule"]).await;
    assert!(!ward.is_cordoned("n1").await);
    assert_eq!(tier().await.unwrap(), "low");
    let writes = ward.api().writes().into_iter().filter(writes_node).count();
    ward.send(fault("n1", "B")).await;
    assert_eq!(ward.api().writes().into_iter().filter(writes_node).count(), writes + 1);
    let node = ward.in_state("n1", "quarantined").await;
    assert_eq!(node.labels()["k8saas.nvidia.com/cordon-reason"], "A-B");
    assert_eq!(ward.taints("n1").await, ["a=x:NoSchedule", "b=x:NoSchedule"]);
    assert!(ward.is_cordoned("n1").await && tier().await.unwrap() == "high");
    ward.send(recovery("n1", "A")).await;
    assert_eq!(ward.taints("n1").await, ["b=x:NoSchedule"]);
    assert!(ward.is_cordoned("n1").await);
    ward.send(recovery("n1", "B")).await;
    ward.released("n1").await;
    assert!(tier().await.is_none() && ward.is_untouched("stays").await);
    ward.event("n1", "Recovered").await;

    // Q6: what was there before stays.
    ward.kubectl(&["cordon", "n2"]).await;
    ward.kubectl(&["taint", "node", "n2", "b=x:NoSchedule"]).await;
    ward.send(fault("n2", "B")).await;
    assert!(
        !ward
            .in_state("n2", "quarantined")
            .await
            .labels()
            .contains_key("k8saas.nvidia.com/cordon-by")
    );
    ward.send(recovery("n2", "B")).await;
    ward.unrecorded("n2").await;
    assert!(ward.is_cordoned("n2").await);
    assert_eq!(ward.taints("n2").await, ["b=x:NoSchedule"]);

    // Q4: the cache shows none of this, and the node goes with its last part.
    ward.api().freeze_watches("/nodes");
    tokio::join!(ward.send(fault("n3", "B")), ward.send(on_gpus(&["0", "1"], fault("n3", "C"))));
    assert_eq!(ward.faults("n3").await.open.len(), 2);
    ward.send(recovery("n3", "B")).await;
    ward.send(on_gpus(&["0"], recovery("n3", "C"))).await;
    assert!(ward.is_cordoned("n3").await);
    ward.api().thaw_watches();
    ward.assert_settles().await;
    let writes = ward.api().writes().into_iter().filter(writes_node).count();
    ward.send(on_gpus(&["1"], fault("n3", "C"))).await;
    assert_eq!(ward.api().writes().into_iter().filter(writes_node).count(), writes, "a repeat");
    ward.send(on_gpus(&["1"], recovery("n3", "C"))).await;
    ward.released("n3").await;

    // A rule judges the node as it is, and not as it is cached.
    let labelled = json!({"kind": "Node", "expression": "!('exempt' in node.metadata.labels)"});
    let set = json!({"name": "all", "cordon": cordon, "match": {"all": [labelled]}});
    ward.reconfigure(json!({"plugins": rule_sets(&[set])})).await;
    ward.api().freeze_watches("/nodes");
    label(&ward, "n3", "exempt", Some("yes")).await;
    ward.send(fault("n3", "C")).await;
    assert!(!ward.is_cordoned("n3").await);
}

#[tokio::test]
async fn an_event_says_whether_it_is_acted_on_and_so_does_a_dry_run() {
    let ward = Ward::new(&["n1", "n2"], json!({"quarantine": {"dryRun": true}})).await;
    ward.pod("web", "n2").await;
    let version = ward.get::<Node>("n1").await.resource_version();
    ward.send(fault("n1", "Xid")).await;
    assert_has(&ward.event("n1", "DryRun").await, &["GPU fatal error ruleset would cordon, drain"]);
    let rehearsed = "fault_quarantine_dry_run_actions_total{action=\"cordon\"";
    assert!(ward.leader.operator.metric(rehearsed).await > 0.0);

    ward.reconfigure(json!({"quarantine": {"maxOpenFaults": 2}})).await;
    let (force, skip) =
        (Overrides { force: true, skip: false }, Overrides { force: false, skip: true });
    let store = ProcessingStrategy::STORE_ONLY;
    for (event, reason) in [
        (HealthEvent { processing_strategy: store, ..fault("n1", "Xid") }, "StoreOnly"),
        (HealthEvent { quarantine_overrides: Some(skip), ..fault("n1", "Xid") }, "Skipped"),
        (HealthEvent { is_fatal: false, ..fault("n1", "Warm") }, "NoRuleMatched"),
    ] {
        ward.send(event.clone()).await;
        ward.send(event).await;
        assert_eq!(ward.events("n1", reason).await.len(), 1, "{reason}");
    }
    assert_eq!(ward.get::<Node>("n1").await.resource_version(), version);

    let unmatched = HealthEvent {
        agent: "a-person".into(),
        drain_overrides: Some(skip),
        ..fault("n2", "Noise")
    };
    ward.send(HealthEvent { quarantine_overrides: Some(force), ..unmatched.clone() }).await;
    ward.cordoned("n2").await;
    ward.send(HealthEvent { is_healthy: true, processing_strategy: store, ..unmatched.clone() })
        .await;
    let refusal = ward
        .monitor()
        .await
        .try_send(&[on_gpus(&["0", "1"], fault("n2", "Xid"))])
        .await
        .unwrap_err();
    assert_has(
        &refusal.to_string(),
        &["more than 2 open faults", &format!("{:?}", Code::ResourceExhausted)],
    );
    assert!(ward.is_cordoned("n2").await && ward.faults("n2").await.drain.is_none());
    ward.send(HealthEvent { is_healthy: true, ..unmatched }).await;
    ward.released("n2").await;
    assert!(ward.is_untouched("web").await);

    // A publisher is never told that an event is stored when it is not.
    forbid(&ward, "UPDATE", "nodes", &["label", "node", "n1", "a=b"]).await;
    let refusal = ward.monitor().await.try_send(&[fault("n1", "Xid")]).await.unwrap_err();
    assert!(refusal.is_transient(), "{refusal}");
    assert_has(&refusal.to_string(), &["not during the audit"]);
}

#[tokio::test]
async fn a_failing_rule_keeps_its_event_and_a_condition_is_a_fault() {
    let expression = "int(node.metadata.labels['gpus']) > 0";
    let brittle = json!({"name": "brittle", "cordon": {"shouldCordon": true}, "match": {"all": [
        {"kind": "HealthEvent", "expression": "event.checkName == 'Brittle'"},
        {"kind": "Node", "expression": expression},
    ]}});
    let conditions = json!([{"type": "KernelDeadlock", "recommendedAction": "RESTART_BM"}]);
    let plugins = json!([{"name": "rule-sets", "settings": {"extraRuleSets": [brittle]}}]);
    let config = json!({"plugins": plugins, "quarantine": {"nodeConditions": conditions}});
    let mut ward = Ward::new(&["n1", "n2"], config).await;

    ward.send(HealthEvent { is_fatal: false, ..fault("n1", "Brittle") }).await;
    event_says(&ward, "n1", "RuleFailed", "rule \"brittle\" of plugin rule-sets").await;
    assert!(ward.leader.operator.metric("haulout_faults{state=\"unjudged\"").await > 0.0);
    assert!(!ward.is_cordoned("n1").await);
    let status = ward.haulout(&["status"]).output().await.unwrap().stdout;
    assert_has(
        &String::from_utf8_lossy(&status),
        &["unjudged", "the rules are asked again about Brittle: rule \"brittle\""],
    );
    ward.restart().await;
    label(&ward, "n1", "gpus", Some("8")).await;
    ward.in_state("n1", "drain-succeeded").await;

    let set = async |status: &str| {
        let condition =
            json!({"type": "KernelDeadlock", "status": status, "message": "task blocked"});
        let patch = json!({"status": {"conditions": [condition]}}).to_string();
        ward.kubectl(&["patch", "node", "n2", "--subresource=status", "-p", &patch]).await;
    };
    set("True").await;
    ward.wait_for("n2", |it: &Node| {
        it.labels().get("haulout.dev/recommended-action").is_some_and(|it| it == "RESTART_BM")
    })
    .await;
    event_says(
        &ward,
        "n2",
        "Quarantined",
        "KernelDeadlock from node-problem-detector: task blocked",
    )
    .await;
    set("Unknown").await;
    ward.assert_settles().await;
    assert!(ward.is_cordoned("n2").await);
    set("False").await;
    ward.released("n2").await;
}
