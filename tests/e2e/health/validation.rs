//! ValidationRequests that people make.

use haulout_api::{
    names::TRIGGER_LABEL,
    validation::{FailureReason, Phase, ValidationRequest, ValidationRequestStatus},
};
use haulout_lab::{Health, until};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::{batch::v1::Job, core::v1::Node};
use kube::{Api, ResourceExt, api::Patch};
use serde_json::{Value, json};

use super::rig::Ward;
use crate::support::{
    chart,
    events::{fault, recovery},
    steps::{assert_has, label},
};

fn failures(status: &ValidationRequestStatus) -> Vec<FailureReason> {
    status
        .test_groups
        .iter()
        .flat_map(|it| &it.attempts)
        .filter_map(|it| it.failure_reason)
        .collect()
}

fn waits_for<'a>(name: &'a str, reason: &'a str) -> impl Fn(&ValidationRequestStatus) -> bool + 'a {
    move |status| status.extension.blockers.iter().any(|it| it.name == name && it.reason == reason)
}

fn state(node: &Node) -> &str {
    node.labels().get("nvsentinel.nvidia.com/validation-state").map_or("", String::as_str)
}

#[tokio::test]
async fn q6_a_node_is_gated_until_it_passes_and_only_that_gate_is_lifted() {
    let validation = json!({
        "defaultTests": ["burn", "quick"],
        "tests": {"quick": {"image": "lab/pass"}, "burn": {"image": "burn", "command": ["burn", "{{ .NodeName }}"]}},
        "providers": {"k8s-job-provider": {"retries": 2}},
        "readinessCriteria": [{"name": "driver", "expression": "'driver' in node.metadata.labels && quantity(node.status.allocatable.cpu) > 1"}],
        "schedulingGate": {"taints": [{"key": "untested", "effect": "NoSchedule"}]},
    });
    let mut ward = Ward::new(
        &["n1", "n2"],
        json!({"validation": validation, "quarantine": {"cordonOnly": true}}),
    )
    .await;
    label(&ward, "n2", "driver", Some("ok")).await;
    ward.kubectl(&["cordon", "n2"]).await;
    ward.validate("check", &["n1", "n2", "n9"], &[]).await;
    let status = ward.validation_where("check", waits_for("n1", "CriterionUnmet")).await;
    assert_eq!((status.phase, status.skipped.nodes), (Phase::Pending, vec!["n9".into()]));
    assert_eq!(state(&ward.cordoned("n1").await), "validation-pending");
    assert_eq!(ward.taints("n1").await, ["untested=:NoSchedule"]);
    ward.validate("next", &["n2"], &["quick"]).await;
    ward.validation_where("next", waits_for("check", "Testing")).await;

    label(&ward, "n1", "driver", Some("ok")).await;
    let pod = json!(ward.test_pod("n1").await.spec);
    assert_eq!(pod["containers"][0]["command"], json!(["burn", "{{ .NodeName }}"]));
    assert!(pod["tolerations"].as_array().unwrap().iter().any(|it| it["key"] == "untested"));
    ward.test_pod("n2").await;
    ward.restart().await;
    assert_eq!(ward.list::<Job>().await.len(), 2, "one group at a time on each node");
    assert_eq!(state(&ward.get("n1").await), "validating");
    ward.end_test("n1", false).await;
    ward.validation_where("check", |it| failures(it) == [FailureReason::TestFailed]).await;
    ward.end_test("n1", true).await;

    // A fault voids what its node has passed, and its cordon is not the request's to lift.
    let passed = |it: &ValidationRequestStatus| {
        it.test_groups.iter().filter(|it| it.phase == Phase::Succeeded).count()
    };
    ward.validation_where("check", |it| passed(it) == 2).await;
    ward.send(fault("n1", "Xid")).await;
    ward.end_test("n2", true).await;
    ward.validation_where("check", |it| {
        waits_for("n1", "NodeQuarantined")(it)
            && it
                .test_groups
                .iter()
                .all(|it| (it.phase == Phase::Succeeded) == (it.nodes == ["n2"]))
    })
    .await;
    ward.send(recovery("n1", "Xid")).await;
    assert!(ward.is_cordoned("n1").await);
    ward.end_test("n1", true).await;
    let status = ward.validation_in("check", Phase::Succeeded).await;
    assert_eq!(status.test_groups[0].attempts[2].object_name, "check-burn-group-1-3");
    ward.released("n1").await;
    ward.validation_in("next", Phase::Succeeded).await;
    ward.unrecorded("n2").await;
    assert!(ward.is_cordoned("n2").await);
    until("the Jobs to go", async || ward.list::<Job>().await, Vec::is_empty).await;
    ward.wait_for("next", |it: &ValidationRequest| it.finalizers().is_empty()).await;
    ward.assert_settles().await;
}

#[tokio::test]
async fn a_failure_keeps_its_gate_and_every_wait_has_an_end() {
    let pod = json!({"spec": {"nodeName": "{{ .NodeName }}", "restartPolicy": "Never", "containers": [
        {"name": "all", "image": "lab/pass", "args": "{{ .NodeNames }}"},
    ]}});
    let template = json!({"apiVersion": "batch/v1", "kind": "Job", "spec": {"template": pod}});
    let config = |image: &str, deadline: &str| -> Value {
        let pair = |policy: &str| json!({"provider": "fabric", "supportsBatchingNodes": true, "minimumNodesPerBatch": 2, "batchFailurePolicy": policy});
        json!({"validation": {
            "deadline": deadline,
            "providers": {
                "k8s-job-provider": {"retries": 1},
                "hasty": {"retries": 0, "timeoutSeconds": 1},
                "fabric": {"template": template, "supportsTestBatching": true},
            },
            "tests": {"diag": {"image": image}, "hang": {"image": "hang", "provider": "hasty"}, "burn": {"image": "burn"},
                "thief": {"image": "lab/pass", "env": [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "api", "key": "token"}}}]},
                "ring": pair("fail"), "mesh": pair("ignore")},
        }})
    };
    let ward = Ward::new(&["n1", "n2", "n3", "n4", "n5"], config("lab/fail", "1h")).await;
    let reason =
        async |name: &str| ward.validation_in(name, Phase::Failed).await.extension.reason.unwrap();
    ward.validate("typo", &["n1"], &["daig"]).await;
    ward.validate("first", &["n1"], &["diag"]).await;
    ward.validate("hang", &["n2"], &["hang"]).await;
    ward.validate("pair", &["n3", "n4"], &["ring", "mesh"]).await;
    ward.validate("alone", &["n3"], &["ring", "mesh"]).await;
    ward.validate("burn", &["n5"], &["burn"]).await;
    assert_has(
        &ward.validation_in("typo", Phase::Failed).await.extension.message,
        &["did you mean \"diag\"?"],
    );
    assert_eq!(
        failures(&ward.validation_in("first", Phase::Failed).await),
        [FailureReason::TestFailed; 2]
    );
    assert_eq!(reason("hang").await, "TestTimeout");
    let groups = ward.validation_in("pair", Phase::Succeeded).await.test_groups;
    assert!(groups.iter().map(|it| (&*it.name, it.nodes.len())).eq([("mesh-ring-group-1", 2)]));
    assert_eq!(reason("alone").await, "BatchMinimumNotMet");
    assert_eq!(ward.validation_in("alone", Phase::Failed).await.skipped.tests, ["mesh"]);
    ward.wait_for("n1", |node: &Node| state(node) == "validation-failed").await;

    // Three things end a failure's gate: a later pass, deletion, and an uncordon.
    ward.reconfigure(config("lab/pass", "1h")).await;
    ward.validate("second", &["n1"], &["diag"]).await;
    ward.released("n1").await;
    ward.delete::<ValidationRequest>("hang").await;
    ward.released("n2").await;
    ward.kubectl(&["uncordon", "n3"]).await;
    ward.released("n3").await;

    ward.test_pod("n5").await;
    ward.set_health("n5", Health::NotReady).await;
    ward.validation_where("burn", |it| failures(it) == [FailureReason::NodeReadinessViolation])
        .await;
    ward.delete::<Node>("n5").await;
    assert_eq!(ward.validation_in("burn", Phase::Succeeded).await.skipped.nodes, ["n5"]);

    ward.validate("thief", &["n2"], &["thief"]).await;
    assert_has(&ward.event("thief", "ObjectRefused").await, &["secretKeyRef", "another namespace"]);

    ward.set_health("n4", Health::NotReady).await;
    ward.reconfigure(config("lab/pass", "3s")).await;
    ward.validate("late", &["n4"], &["diag"]).await;
    assert_eq!(reason("late").await, "DeadlineExceeded");
    ward.cordoned("n4").await;
}

#[tokio::test]
async fn time_in_quarantine_does_not_count_and_a_vendors_crd_loses_no_attempt() {
    let site = Ward::site(&["n1"]).await;
    let fields = ["phase", "startTime", "completionTime", "testGroups", "skipped", "conditions"];
    chart::narrow_status(&site, "validationrequests.nvsentinel.nvidia.com", &fields).await;
    let config = |deadline: &str| {
        let validation = json!({"deadline": deadline, "tests": {"burn": {"image": "burn"}}});
        json!({"validation": validation, "quarantine": {"cordonOnly": true}})
    };
    let mut ward = Ward::on(site, config("8s"), Vec::new()).await;
    ward.send(fault("n1", "Xid")).await;
    ward.validate("check", &["n1"], &["burn"]).await;
    let first = ward.validation_where("check", waits_for("n1", "NodeQuarantined")).await;
    let first = first.extension.deadline.unwrap().0;
    ward.reconfigure(config("1h")).await;
    ward.validation_where("check", |it| it.extension.deadline.as_ref().unwrap().0 > first).await;
    let stored = ward.get::<ValidationRequest>("check").await.status.unwrap();
    assert_eq!((stored.phase, stored.extension.checkpoint), (Phase::Pending, None));

    ward.send(recovery("n1", "Xid")).await;
    ward.end_test("n1", false).await;
    ward.validation_where("check", |it| failures(it) == [FailureReason::TestFailed]).await;
    ward.test_pod("n1").await;
    ward.restart().await;
    ward.end_test("n1", true).await;
    let status = ward.validation_in("check", Phase::Succeeded).await;
    assert_eq!(status.test_groups[0].attempts.len(), 2);
    ward.released("n1").await;
    ward.assert_settles().await;
}

#[tokio::test]
async fn a_pass_is_kept_for_a_day_if_the_operator_asked_for_it_and_otherwise_for_good() {
    let tests = json!({"tests": {"quick": {"image": "lab/pass"}}, "defaultTests": ["quick"]});
    let ward = Ward::new(&["n1"], json!({"validation": tests})).await;
    for (name, is_ours, hours) in [("young", true, 23), ("asked", false, 25), ("old", true, 25)] {
        ward.validate(name, &["n1"], &[]).await;
        ward.validation_in(name, Phase::Succeeded).await;
        ward.wait_for(name, |it: &ValidationRequest| it.finalizers().is_empty()).await;
        let labels = json!({TRIGGER_LABEL: is_ours.then_some("QuarantineDrain")});
        ward.patch::<ValidationRequest>(name, json!({"metadata": {"labels": labels}})).await;
        let passed_at = format!("{:.0}", Timestamp::now() - SignedDuration::from_hours(hours));
        let patch = Patch::Merge(json!({"status": {"completionTime": passed_at}}));
        let requests = Api::<ValidationRequest>::all(ward.client());
        requests.patch_status(name, &haulout_operator::api::patch_params(), &patch).await.unwrap();
    }
    ward.wait_until_gone::<ValidationRequest>("old").await;
    ward.assert_settles().await;
    let left = ward.list::<ValidationRequest>().await;
    assert!(left.iter().map(ResourceExt::name_any).eq(["asked", "young"]));
}
