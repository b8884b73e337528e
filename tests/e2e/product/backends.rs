//! Entries under `backends`, in the operator and on the command line.

use std::fs;

use haulout_api::names::SECRET_URL_ANNOTATION;
use haulout_test_guests::{DRIVER_PROBE, PROBE};
use k8s_openapi::api::core::v1::Secret;
use serde_json::json;

use super::{
    endpoint::Endpoint,
    shell::{file_with, haulout, offline, run},
    steps::*,
};
use crate::support::{NAMESPACE, Site};

#[tokio::test]
async fn config_check_places_each_fault_of_a_backend() {
    let folder = tempfile::tempdir().unwrap();
    let driver = folder.path().join("store.wasm");
    fs::write(&driver, DRIVER_PROBE).unwrap();
    fs::write(folder.path().join("probe.wasm"), PROBE).unwrap();
    let good = "\
backends:
  - name: fast
    source: file:store.wasm
    storageCluster:
      namespace: store
      name: main
    settings: {volumes: 1}
    grants: {kubernetes: [{apiGroups: [''], resources: [nodes], verbs: [patch]}]}
";
    let check = async |text: &str, flags: &[&str]| {
        let (file, mut command) = (file_with(text), offline(&["config", "check", "--plugin-dir"]));
        run(command.arg(folder.path()).arg(file.path()).args(flags)).await
    };
    check(good, &[]).await.exits(0).prints(&["1 backend, 0 budgets"]);
    for (text, error) in [
        (
            good.replace("store.wasm", "probe.wasm"),
            "line 3: backends[0].source: backend fast: its kind is preflight, not driver; move",
        ),
        (good.replace("main", "wrong"), "line 6: backends[0].storageCluster.name: backend fast"),
        (good.replace("volumes", "volume"), "line 7: backends[0].settings: backend fast: unknown"),
        (
            "plugins:\n- name: fast\n  source: file:store.wasm\n".into(),
            "line 3: plugins[0].source: plugin fast: it is a storage driver; move the entry to",
        ),
    ] {
        check(&text, &[]).await.exits(1).complains(&[error]);
    }
    let beyond = "line 8: backends[0].grants.kubernetes[0]: backend fast: patch nodes across";
    check(good, &["--grant-ceiling={}"]).await.exits(1).complains(&[beyond]);

    let inspection = run(offline(&["plugin", "inspect"]).arg(driver)).await.exits(0);
    inspection.prints(&["Kind: driver", "Abilities: checks, power, attachments, replication"]);
}

#[tokio::test]
async fn a_backend_holds_its_nodes_until_it_is_read_over_tls_with_the_vendors_secret() {
    let (site, (endpoint, authority)) = (Site::new(&["n1", "n2"]).await, Endpoint::secure().await);
    endpoint.reply("/read", 200, json!({}));
    label(&site, "n1", "pool", Some("store")).await;
    site.add_namespace("store").await;
    let metadata = json!({"name": "admin", "namespace": "store"});
    site.apply(&object("Secret", &metadata, "stringData", &json!({"token": "s3cret"}))).await;
    let config = |authority: Option<&str>, objection: Option<&str>| {
        let secret = json!({"namespace": "store", "name": "admin", "key": "token"});
        let mut api = json!({"name": "api", "url": endpoint.url, "bearerSecret": secret});
        if let Some(authority) = authority {
            api["caBundle"] = authority.into();
        }
        let backend = json!({
            "name": "fast",
            "source": "file:store.wasm",
            "nodeSelector": {"matchLabels": {"pool": "store"}},
            "settings": {"members": ["n1"], "act": {"post": "read"}, "objection": objection},
            "grants": {"http": [api]},
        });
        format!("backends: [{backend}]\n{NO_BUDGET}")
    };
    let held = async |words| held_by_error(&site, "n1", "backend/fast", words).await;

    site.write_config(&config(None, None)).await;
    let operator = site.operator().await;
    site.request("n1").await;
    held("file:store.wasm").await;
    drain(&site, "n2").await;

    drop_file(&site, "store.wasm", DRIVER_PROBE);
    held("needs the Secret store/admin, which cannot be read").await;
    haulout(&site, "plugin list").await.prints(&["fast driver file:store.wasm", "manage Ready"]);

    // Each edit has the backend read again at once, where it would otherwise be polled.
    site.apply_chart(NAMESPACE, json!({"grantCeiling": {"secrets": ["store/admin"]}})).await;
    site.configure(&config(None, Some("first"))).await;
    held("may not be sent to https://").await;

    site.annotate::<Secret>("store/admin", SECRET_URL_ANNOTATION, Some(&endpoint.url)).await;
    site.configure(&config(None, Some("second"))).await;
    held("NotSent").await;

    site.configure(&config(Some(&authority), Some("not yet"))).await;
    assert_eq!(site.blocked("n1", "ProbeContent", "CheckWaiting").await, "not yet");
    assert_eq!(endpoint.called("/read").await.authorization.unwrap(), "Bearer s3cret");
    assert!(!is_cordoned(&site, "n1").await);

    site.configure(&config(Some(&authority), None)).await;
    drained(&site, "n1").await;
    let reads = r#"haulout_plugin_calls_total{plugin="fast",outcome="read"}"#;
    assert!(operator.metric(reads).await > 0.0);
    assert!(!operator.log().contains("s3cret"));
}
