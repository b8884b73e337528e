//! MaintenanceRequests under our own rules, with no webhook before them.

use haulout_api::maintenance_request::{EMITTED, FINALIZER, MaintenanceRequest};
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Pod};
use kube::ResourceExt;
use serde_json::json;

use super::rig::{Ward, repair, rule, rule_sets};
use crate::{
    drain::rig::LEASE,
    support::{
        NAMESPACE,
        steps::{assert_has, label},
    },
    workers::rig::shared,
};

const SAMPLE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/manifests/maintenance-request.yaml");

#[tokio::test]
async fn a_request_waits_for_preflight_drains_its_node_and_gives_it_back() {
    let settings = json!({"expression": "!('busy' in node.metadata.labels)", "message": "not now"});
    let plugins = json!([{"name": "calm", "source": "builtin:cel", "settings": settings}]);
    let breaker = json!({"enabled": true, "maxNodes": 1});
    let quarantine =
        json!({"circuitBreaker": breaker, "repairs": [repair("reboot", "RESTART_VM")]});
    let mut ward =
        Ward::new(&["worker-1", "n2"], json!({"plugins": plugins, "quarantine": quarantine})).await;
    ward.pod("web", "worker-1").await;
    ward.guard("web").await;
    label(&ward, "worker-1", "busy", Some("yes")).await;

    let vendors = shared("samples/maintenance-request.yaml");
    let sample = vendors.as_ref().map_or(SAMPLE, |path| path.to_str().unwrap());
    ward.kubectl(&["apply", "-f", SAMPLE, "--dry-run=server"]).await;
    let name = ward.kubectl(&["apply", "-f", sample, "-o", "jsonpath={.metadata.name}"]).await;
    ward.condition(&name, EMITTED, "Emitted").await;
    assert_has(&ward.condition(&name, "Cordoned", "CheckFailed").await, &["Check calm", "not now"]);
    assert!(!ward.is_cordoned("worker-1").await);
    let request = ward.get::<MaintenanceRequest>(&name).await;
    assert_eq!(request.finalizers(), [FINALIZER]);
    let claim = format!("{NAMESPACE}/mr-claim.worker-1");
    assert_eq!(
        Some(&ward.get::<Lease>(&claim).await.owner_references()[0].uid),
        request.metadata.uid.as_ref()
    );
    assert!(ward.find::<Lease>(&format!("{NAMESPACE}/worker-1")).await.is_none());

    ward.plan_maintenance("second", "worker-1", json!({})).await;
    assert_has(&ward.condition("second", EMITTED, "Rejected").await, &[&name]);

    label(&ward, "worker-1", "busy", None).await;
    assert_has(&ward.condition(&name, "Drained", "DisruptionBudget").await, &["Pod default/web"]);
    ward.condition(&name, "Cordoned", "Cordoned").await;
    ward.patch::<MaintenanceRequest>(&name, json!({"spec": {"healthEvent": {"nodeName": "n2"}}}))
        .await;
    ward.unguard("web").await;
    ward.condition(&name, "Drained", "Drained").await;
    ward.in_state("worker-1", "remediation-succeeded").await;
    assert_has(
        &ward.condition(&name, EMITTED, "Emitted").await,
        &["edits of spec.healthEvent are ignored"],
    );
    assert!(ward.find::<Pod>("web").await.is_none() && !ward.is_cordoned("n2").await);
    assert!(
        ward.leader.operator.metric("fault_quarantine_breaker_state{state=\"CLOSED\"").await > 0.0
    );
    ward.assert_settles().await;

    ward.delete::<MaintenanceRequest>(&name).await;
    ward.wait_until_gone::<MaintenanceRequest>(&name).await;
    assert!(ward.find::<Lease>(&claim).await.is_none());
    ward.released("worker-1").await;
    ward.condition("second", EMITTED, "Rejected").await;

    // With the gate off, nothing new is taken up, and what was is still given back.
    ward.plan_maintenance("last", "n2", json!({})).await;
    ward.condition("last", "Drained", "Drained").await;
    ward.kill_operator().await;
    ward.delete::<Lease>(LEASE).await;
    let _operator = ward.operator().await;
    ward.plan_maintenance("ignored", "worker-1", json!({})).await;
    ward.delete::<MaintenanceRequest>("last").await;
    ward.wait_until_gone::<MaintenanceRequest>("last").await;
    ward.released("n2").await;
    assert_eq!(ward.get::<MaintenanceRequest>("ignored").await.status, None);
}

#[tokio::test]
async fn the_controller_refuses_what_the_webhook_would_and_says_why_nothing_happens() {
    let ward = Ward::new(
        &["n1"],
        json!({"plugins": rule_sets(&[rule("Other", json!({"cordon": {"shouldCordon": true}}))])}),
    )
    .await;
    for (name, node, changes, words) in [
        ("healthy", "n1", json!({"healthEvent": {"isHealthy": true}}), "isHealthy"),
        ("versionless", "n1", json!({"healthEvent": {"version": 0}}), "version"),
        ("nameless", "", json!({}), "nodeName: it is empty"),
        ("misnamed", "../pods", json!({}), "no node can have this name"),
        ("absent", "n9", json!({}), "there is no node n9"),
        ("late", "n1", json!({"startTime": "2020-01-01T00:00:00Z"}), "in the past"),
        (
            "custom",
            "n1",
            json!({"healthEvent": {"recommendedAction": 27}}),
            "customRecommendedAction",
        ),
    ] {
        ward.plan_maintenance(name, node, changes).await;
        assert_has(&ward.condition(name, EMITTED, "InvalidSpec").await, &[words]);
        ward.delete::<MaintenanceRequest>(name).await;
        ward.wait_until_gone::<MaintenanceRequest>(name).await;
    }

    let node = ward.get::<k8s_openapi::api::core::v1::Node>("n1").await;
    let owner = json!({"apiVersion": "v1", "kind": "Node", "name": "n1", "uid": node.uid()});
    let metadata = json!({"name": "n1", "namespace": NAMESPACE, "ownerReferences": [owner]});
    ward.apply(
        &json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata})
            .to_string(),
    )
    .await;
    ward.plan_maintenance("host", "n1", json!({})).await;
    assert_has(
        &ward.condition("host", EMITTED, "Blocked").await,
        &["janitor lock", "Node/n1", "30s"],
    );
    ward.event("host", "Blocked").await;
    ward.delete::<Lease>(&format!("{NAMESPACE}/n1")).await;
    // Any change brings the next try forward.
    label(&ward, "n1", "poke", Some("1")).await;
    ward.condition("host", EMITTED, "Emitted").await;
    assert_has(
        &ward.condition("host", "Cordoned", "NoRuleMatched").await,
        &["no quarantine rule matches"],
    );
    ward.event("host", "NoRuleMatched").await;
    ward.assert_free("n1").await;

    let cordon_only = json!({"cordon": {"shouldCordon": true}, "drain": {"shouldDrain": false}});
    ward.add_pod("bare").on("n1").await;
    ward.reconfigure(json!({"plugins": rule_sets(&[rule("Host", cordon_only)])})).await;
    ward.condition("host", "Cordoned", "Cordoned").await;
    ward.condition("host", "Drained", "NotRequested").await;
    ward.kubectl(&["uncordon", "n1"]).await;
    ward.condition("host", "Cordoned", "Overridden").await;
    ward.released("n1").await;
    assert!(ward.is_untouched("bare").await);
}
