//! ValidationRequests that the operator makes: after a repair, before a release, and for new nodes.

use haulout_api::{
    maintenance::{NodeMaintenance, Phase},
    validation::ValidationRequest,
};
use haulout_lab::{eventually, until};
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::rig::{Ward, rule, rule_sets};
use crate::{
    drain::rig::is_cordoned,
    support::events::{fault, recovery},
};

fn tests() -> Value {
    json!({"burn": {"image": "burn"}, "quick": {"image": "lab/pass"}})
}

async fn request_for(ward: &Ward, node: &str) -> ValidationRequest {
    let names_it = |it: &ValidationRequest| it.node_names().any(|name| name == node);
    eventually("a ValidationRequest", async || ward.list().await.into_iter().find(names_it)).await
}

#[tokio::test]
async fn a_node_comes_back_from_a_repair_or_from_maintenance_only_once_it_passes() {
    let cordon = json!({"shouldCordon": true});
    let sets = [rule("Xid", json!({"cordon": cordon, "validation": {"tests": ["quick"]}}))];
    let validation = json!({
        "tests": tests(), "defaultTests": ["burn"], "providers": {"k8s-job-provider": {"retries": 0}},
        "afterRepair": {}, "beforeRelease": {},
    });
    let budgets = json!([{"name": "one", "maxParallel": 1}]);
    let mut ward = Ward::new(
        &["n1", "n2", "n3"],
        json!({"validation": validation, "plugins": rule_sets(&sets), "budgets": budgets}),
    )
    .await;

    ward.send(fault("n1", "Xid")).await;
    ward.in_state("n1", "drain-succeeded").await;
    let history = ward.history::<Node>().await;
    ward.send(recovery("n1", "Xid")).await;
    assert_eq!(request_for(&ward, "n1").await.spec.tests, ["burn", "quick"]);
    ward.test_pod("n1").await;
    ward.restart().await;
    let versions = history.through(&ward.get("n1").await).await;
    assert!(versions.iter().filter(|node| node.name_any() == "n1").all(is_cordoned));
    ward.end_test("n1", true).await;
    ward.released("n1").await;

    // A change that breaks a node keeps its slot, and so reaches no other.
    ward.request("n2").await;
    ward.drained("n2").await;
    ward.request("n3").await;
    ward.delete::<NodeMaintenance>("n2").await;
    ward.end_test("n2", false).await;
    let failed = request_for(&ward, "n2").await.name_any();
    ward.waits("n2", &failed, "ValidationFailed").await;
    assert!(ward.status("n2").await.phase == Phase::Restoring && ward.is_cordoned("n2").await);
    ward.blocked("n3", "one", "MaxParallel").await;
    ward.validate("again", &["n2"], &[]).await;
    ward.end_test("n2", true).await;
    ward.released("n2").await;

    // Deleting the request waives its tests.
    ward.drained("n3").await;
    ward.delete::<NodeMaintenance>("n3").await;
    ward.test_pod("n3").await;
    let running = request_for(&ward, "n3").await.name_any();
    ward.status_where("n3", |it| it.validation.as_ref().is_some_and(|it| it.is_filed)).await;
    ward.delete::<ValidationRequest>(&running).await;
    ward.wait_until_gone::<NodeMaintenance>("n3").await;
    ward.released("n3").await;
}

#[tokio::test]
async fn new_nodes_are_gated_at_once_and_tested_together_once() {
    let config = |period: u32| {
        let criteria =
            json!([{"name": "gpu", "expression": "'nvidia.com/gpu' in node.status.allocatable"}]);
        let new_nodes =
            json!({"criteria": criteria, "batchPeriodSeconds": period, "newNodeTests": ["burn"]});
        json!({"validation": {"tests": tests(), "newNodeValidation": new_nodes}})
    };
    let mut ward = Ward::new(&["plain"], config(3600)).await;
    for name in ["n1", "n2"] {
        ward.add_node(name).allocatable("nvidia.com/gpu", "8").await;
        ward.cordoned(name).await;
    }
    ward.restart().await;
    let history = ward.history::<Node>().await;
    assert!(ward.list::<ValidationRequest>().await.is_empty());
    ward.reconfigure(config(0)).await;
    let request = request_for(&ward, "n1").await;
    assert!(request.node_names().eq(["n1", "n2"]));
    ward.end_test("n1", true).await;
    ward.test_pod("n2").await;
    let versions = history.through(&ward.get("n2").await).await;
    assert!(versions.iter().all(|node| is_cordoned(node) == node.name_any().starts_with('n')));
    ward.end_test("n2", true).await;
    ward.released("n1").await;
    ward.released("n2").await;
    let conditions = ward.get::<Node>("n1").await.status.unwrap().conditions.unwrap();
    assert!(
        conditions.iter().any(|it| it.type_ == "NewNodeValidationRequested" && it.status == "True")
    );

    ward.delete::<ValidationRequest>(&request.name_any()).await;
    until("it to go", async || ward.list::<ValidationRequest>().await, Vec::is_empty).await;
    ward.assert_settles().await;
    assert!(!ward.is_cordoned("n1").await);
}
