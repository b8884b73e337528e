//! What a plugin meets in a case. The expectations are in `yaml/`.

use haulout_test_guests::{POLICY_PROBE, PROBE};
use serde_json::{Value, json};

use super::{Desk, passes};
use crate::support::{
    Site,
    shell::{haulout, offline, run},
};

#[tokio::test]
async fn limits_grants_and_settings_are_enforced() {
    passes(PROBE, include_str!("yaml/sandbox.yaml")).await;
}

#[tokio::test]
async fn objects_are_served_as_by_an_api_server() {
    passes(PROBE, include_str!("yaml/objects.yaml")).await;
}

#[tokio::test]
async fn replies_and_files_are_canned() {
    passes(PROBE, include_str!("yaml/canned.yaml")).await;
}

#[tokio::test]
async fn a_policys_whole_ruling_can_be_expected() {
    passes(POLICY_PROBE, include_str!("yaml/rulings.yaml")).await;
}

#[tokio::test]
async fn the_storage_check_passes_its_cases() {
    let desk = Desk::with(
        "cases/a.yaml",
        include_bytes!("../../../plugins/preflight/storage/cases/health.yaml"),
    );
    desk.put(
        "cases/b.yaml",
        include_str!("../../../plugins/preflight/storage/cases/replicas.yaml"),
    );
    desk.haulout("plugin test builtin:storage").await.exits(0).prints(&[" passed, 0 failed"]);
}

#[tokio::test]
async fn the_pinned_volumes_policy_passes_its_cases() {
    let desk = Desk::with(
        "cases/a.yaml",
        include_bytes!("../../../plugins/annotation/pinned-volumes/cases/values.yaml"),
    );
    desk.put(
        "cases/b.yaml",
        include_str!("../../../plugins/annotation/pinned-volumes/cases/targets.yaml"),
    );
    let run = desk.haulout("plugin test builtin:pinned-volumes").await;
    run.exits(0).prints(&[" passed, 0 failed"]);
}

#[tokio::test]
async fn the_rule_sets_pass_their_cases() {
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/../../plugins/quarantine/rule-sets/cases");
    let mut test = offline(&["plugin", "test", "builtin:rule-sets", cases]);
    run(&mut test).await.exits(0).prints(&[" passed, 0 failed"]);
}

#[tokio::test]
async fn a_case_pasted_from_a_cluster_gets_the_answer_that_the_cluster_does() {
    let site = Site::new(&["n1", "n2"]).await;
    site.add_pod("web").on("n1").managed().await;
    let desk = Desk::with("cases/a.json", b"");
    for (verdict, change) in [("pass", "uncordon"), ("wait", "cordon")] {
        site.kubectl(&[change, "n2"]).await;
        let plan = haulout(&site, "plan n1 -o json").await.json();
        let live = plan["checks"].as_array().unwrap().iter().find(|c| c["name"] == "capacity");
        let live = live.unwrap();
        assert_eq!(live["passed"], verdict == "pass");

        let all = site.kubectl(&["get", "nodes,pods", "-A", "-o", "json"]).await;
        let all: Value = serde_json::from_str(&all).unwrap();
        let (node, objects) = all["items"].as_array().unwrap().split_first().unwrap();
        let expect = json!({"verdict": verdict, "message": live["message"]});
        let case = json!({"name": change, "node": node, "objects": objects, "expect": expect});
        desk.put("cases/a.json", case.to_string());
        desk.haulout("plugin test builtin:capacity").await.exits(0).prints(&["1 passed"]);
    }
}
