//! The NodeMaintenance as its users see it: its schema, status, finalizer and quiet.

use haulout_api::{
    maintenance::{Milestone, NodeMaintenance, NodeMaintenanceStatus, Phase},
    status::PreflightVerdict,
};
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};

use super::rig::{NONE, Rig, is_cordoned};

fn reached(status: &NodeMaintenanceStatus) -> Vec<&'static str> {
    Milestone::ALL.into_iter().filter(|m| status.has_reached(*m)).map(Milestone::name).collect()
}

async fn set_finalizers(rig: &Rig, request: &str, finalizers: Value) {
    rig.patch::<NodeMaintenance>(request, json!({"metadata": {"finalizers": finalizers}})).await;
}

#[tokio::test]
async fn every_state_is_reported_and_then_nothing_more_is_written() {
    let rig = Rig::new(&["n1", "n2", "n3", "n4"], "budgets: [{name: all, maxParallel: 2}]").await;
    rig.assert_settles().await;
    rig.pod("db", "n2").await;
    rig.guard("db").await;
    rig.add_pod("bare").on("n3").await;
    rig.request_with("n1", json!({"nodeName": "n1", "reason": "kernel"})).await;
    for node in ["n2", "n3", "n4"] {
        rig.request(node).await;
    }
    rig.waits("n2", "db", "DisruptionBudget").await;
    rig.waits("n3", "bare", "UnmanagedPod").await;
    rig.waits("n4", "all", "MaxParallel").await;
    let drained = rig.drained("n1").await;
    rig.assert_settles().await;

    assert_eq!(reached(&drained), Milestone::ALL.map(Milestone::name));
    assert_eq!(reached(&rig.status("n2").await), ["PreflightPassed", "SlotAcquired", "Cordoned"]);
    assert_eq!(reached(&rig.status("n3").await), NONE);
    assert_eq!(reached(&rig.status("n4").await), ["PreflightPassed"]);
    let preflight = drained.preflight.unwrap();
    assert_eq!(preflight.verdict, PreflightVerdict::Passed);
    for check in ["evictable-pods", "control-plane", "storage", "disruption-budgets", "capacity"] {
        assert!(preflight.checks.iter().any(|c| c.name == check && c.passed), "{preflight:?}");
    }

    let table = rig.kubectl(&["get", "nm", "-o", "wide"]).await;
    let rows: Vec<_> =
        table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows[0], "NAME NODE PHASE PODS LEFT WAITING FOR AGE REASON MESSAGE");
    let starts =
        ["n1 n1 Drained 0", "n2 n2 Draining 1 db", "n3 n3 Pending bare", "n4 n4 Pending all"];
    assert!(rows[1..].iter().zip(starts).all(|(row, start)| row.starts_with(start)), "{table}");
    assert!(rows[1].ends_with("kernel node n1 is drained, and may be switched off"), "{table}");
}

#[tokio::test]
async fn the_schema_refuses_a_spec_that_the_operator_could_not_use() {
    let rig = Rig::new(&["n1"], "").await;
    let requests: Api<NodeMaintenance> = Api::all(rig.client());
    let refusal = async |spec: Value| {
        let request = json!({"apiVersion": "haulout.dev/v1alpha1", "kind": "NodeMaintenance",
            "metadata": {"name": "n1"}, "spec": spec});
        let params = PatchParams::apply("user").force().dry_run();
        match requests.patch("n1", &params, &Patch::Apply(request)).await {
            Err(kube::Error::Api(status)) => status.message,
            accepted => format!("accepted: {:?}", accepted.map(drop).is_ok()),
        }
    };
    let mut cases = vec![(json!({}), "nodeName")];
    cases.extend(["", "N1", "node/n1", "n1 "].map(|name| (json!({"nodeName": name}), "nodeName")));
    let drain = |drain| json!({"nodeName": "n1", "drain": drain});
    for deadline in [json!("soon"), json!("-1m"), json!("10"), json!(10), json!("")] {
        cases.push((drain(json!({"deadline": deadline})), "deadline"));
    }
    cases.push((drain(json!({"deadline": "99999999999999999999h"})), "deadline"));
    cases.push((drain(json!({"unreachablePods": "delete"})), "unreachablePods"));
    let selector = json!({"matchExpressions": [{"key": "a", "operator": "Like"}]});
    cases.push((drain(json!({"podSelector": selector})), "operator"));
    for (spec, field) in cases {
        let why = refusal(spec.clone()).await;
        assert!(why.contains(field), "{spec}: {why}");
    }

    rig.pod("slow", "n1").never_stops().await;
    rig.request_drain("n1", json!({"deadline": 0})).await;
    assert_eq!(rig.in_phase("n1", Phase::Draining).await.deadline, None);
    assert!(refusal(json!({"nodeName": "spare"})).await.contains("nodeName cannot change"));
}

#[tokio::test]
async fn a_request_whose_finalizer_was_removed_still_releases_its_node() {
    let mut rig = Rig::new(&["n1"], "").await;
    rig.request("n1").await;
    rig.drained("n1").await;
    set_finalizers(&rig, "n1", Value::Null).await;
    rig.wait_for("n1", |request: &NodeMaintenance| !request.finalizers().is_empty()).await;

    rig.kill_operator().await;
    set_finalizers(&rig, "n1", Value::Null).await;
    rig.release("n1").await;
    rig.start_successor().await;
    rig.wait_for("n1", |node: &Node| !is_cordoned(node)).await;
    rig.slots_become(&NONE).await;
    rig.assert_free("n1").await;
}

#[tokio::test]
async fn a_released_request_that_another_finalizer_keeps_holds_nothing_and_costs_nothing() {
    let rig = Rig::new(&["n1", "n2"], "").await;
    rig.request("n1").await;
    rig.drained("n1").await;
    set_finalizers(&rig, "n1", json!(["haulout.dev/release", "example.com/audit"])).await;
    rig.request("n2").await;
    rig.waits("n2", "default", "MaxParallel").await;
    rig.delete::<NodeMaintenance>("n1").await;
    rig.wait_for("n1", |r: &NodeMaintenance| r.finalizers() == ["example.com/audit"]).await;
    rig.assert_free("n1").await;
    rig.drained("n2").await;

    rig.leader.a_while().await;
    let reads = || rig.api().requests().iter().filter(|call| call.path.ends_with("/n1")).count();
    let before = reads();
    rig.leader.a_while().await;
    assert_eq!(reads(), before);
}
