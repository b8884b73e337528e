//! `plugin configmap`, and what kubectl and the operator make of its output.

use haulout_test_guests::{ACT_LABEL, CORE_MODULE, POLICY_PROBE, PROBE, TICKETS, WRONG_WORLD};
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::Desk;
use crate::support::{
    NAMESPACE, Site,
    shell::{Ended, file_with, run},
    steps::{check_says, gzip, label},
};

/// The probe, with a custom section that gzip cannot shrink.
fn padded(kib: u32) -> Vec<u8> {
    let size = kib * 1024 + 2;
    let mut section = vec![0];
    section.extend([0, 7, 14].map(|shift| (size >> shift).to_le_bytes()[0] | 0x80));
    section.extend([(size >> 21).to_le_bytes()[0], 1, b'a']);
    section.extend((0..kib * 32).flat_map(|block| Sha256::digest(block.to_le_bytes())));
    [PROBE, &section].concat()
}

async fn apply(site: &Site, manifest: &Ended, flags: &[&str]) -> Ended {
    let file = file_with(&manifest.out);
    run(site.command(site.kubectl_path()).arg("apply").args(flags).arg("-f").arg(file.path())).await
}

#[tokio::test]
async fn the_output_applies_and_the_operator_runs_the_plugin() {
    let site = Site::new(&["n1"]).await;
    let _operator = site.operator().await;
    label(&site, "n1", ACT_LABEL, Some("fail")).await;
    let desk = Desk::with("My_Check.wasm", PROBE);

    let small = desk.haulout("plugin configmap My_Check.wasm").await.exits(0);
    assert_eq!(small.err, "");
    apply(&site, &small, &[]).await.exits(0);
    site.request("n1").await;
    assert!(!check_says(&site, "n1", "my-check", "told to fail").await.passed);

    // To the YAML of kubectl, `no` without quotes is false.
    desk.put("large.wasm", padded(900));
    let large = desk.haulout("plugin configmap large.wasm --name no").await.exits(0);
    large.complains(&["kubectl apply --server-side"]);
    apply(&site, &large, &[]).await.exits(1).complains(&["annotations: Too long"]);
    apply(&site, &large, &["--server-side"]).await.exits(0);
    check_says(&site, "n1", "no", "told to fail").await;
}

#[tokio::test]
async fn signatures_go_in_beside_the_key_whatever_the_file_is_called() {
    let desk = Desk::with("probe.wasm.gz", &gzip(PROBE));
    desk.put("probe.wasm.sig", "bare");
    desk.put("probe.wasm.sigstore.json", "{}");
    let line = "plugin configmap probe.wasm.gz --name gate -n ops -o json";
    let map: ConfigMap = serde_json::from_value(desk.haulout(line).await.exits(0).json()).unwrap();
    let labels = json!({"haulout.dev/plugin": "true"});
    assert_eq!(json!(map.metadata), json!({"name": "gate", "namespace": "ops", "labels": labels}));
    let data = map.binary_data.unwrap();
    assert_eq!(data["gate.wasm.sig"].0, b"bare");
    assert_eq!(data["gate.wasm.sigstore.json"].0, b"{}");
    assert!(data["gate.wasm"].0.len() < PROBE.len() / 2);
}

#[tokio::test]
async fn it_says_when_a_plugin_needs_an_entry() {
    let desk = Desk::with("policy.wasm", POLICY_PROBE);
    desk.put("tickets.wasm", TICKETS);
    for (arguments, source) in [
        ("policy.wasm", "source: configmap:policy/policy.wasm"),
        ("tickets.wasm --no-label", "source: configmap:tickets/tickets.wasm"),
    ] {
        let ended = desk.haulout(&format!("plugin configmap {arguments}")).await.exits(0);
        let metadata = &ended.complains(&[source]).yaml()["metadata"];
        assert!(metadata["namespace"] == NAMESPACE && metadata["labels"].is_null(), "{metadata}");
    }
    let labelled = desk.haulout("plugin configmap tickets.wasm").await.exits(0);
    labelled.complains(&["without the grants that it needs, and may hold every drain"]);
}

#[tokio::test]
async fn what_cannot_work_is_refused_and_nothing_is_printed() {
    let desk = Desk::with("huge.wasm", &padded(1024));
    desk.put("module.wasm", CORE_MODULE);
    desk.put("stranger.wasm", WRONG_WORLD);
    desk.put("haulout.wasm", PROBE);
    for (file, complaints) in [
        ("huge.wasm", &["too large for a ConfigMap", "haulout plugin push", "volume"][..]),
        ("module.wasm", &["module.wasm is a core WebAssembly module"]),
        ("stranger.wasm", &["stranger.wasm exports none of"]),
        ("absent.wasm", &["absent.wasm cannot be read"]),
        ("haulout.wasm", &["would be overwritten", "--name"]),
    ] {
        let ended = desk.haulout(&format!("plugin configmap {file}")).await.exits(2);
        assert_eq!(ended.complains(complaints).out, "");
    }
}
