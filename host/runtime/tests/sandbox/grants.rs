//! Grants that are missing, malformed or too wide. None of this needs a cluster or a network.

use haulout_runtime::{ConfigureError, Fault};
use serde_json::{Value, json};

use crate::support::{Probe, assert_mentions};

#[tokio::test]
async fn a_use_without_a_grant_ends_the_call_and_names_the_grant() {
    let probe = Probe::new().await.granted(json!({
        "kubernetes": [
            {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"], "namespaces": ["ops"]},
        ],
        "http": [{"name": "other", "url": "http://127.0.0.1"}],
        "files": [{"name": "other", "path": ""}],
    }));
    for (settings, fix) in [
        (
            json!({"act": "list", "kubernetes": {"namespace": "ops"}}),
            r#"add {apiGroups: [""], resources: [configmaps], verbs: [list], namespaces: ["ops"]} to grants.kubernetes"#,
        ),
        (json!({"act": "get", "kubernetes": {"namespace": "shop"}}), r#"namespaces: ["shop"]}"#),
        (json!({"act": "get"}), "resources: [configmaps], verbs: [get]} to"),
        (
            json!({"act": "get", "kubernetes": {"apiVersion": "apps/v1", "namespace": "ops"}}),
            r#"{apiGroups: ["apps"], "#,
        ),
        (json!({"act": "http"}), r#"add {name: "api", url: URL} to grants.http"#),
        (json!({"act": "read-file"}), r#"add {name: "data", path: PATH} to grants.files"#),
        (json!({"act": "list-files"}), "to grants.files"),
    ] {
        let fault = probe.run(settings).await.unwrap_err();
        assert_eq!(fault.label(), "denied");
        assert_mentions(fault, fix);
    }
}

#[tokio::test]
async fn no_grant_is_suggested_for_secrets_or_subresources() {
    let probe = Probe::new().await;
    for resource in ["secrets", "Secrets", "pods/log", "configmaps/../secrets", "watch"] {
        let read = probe.run(json!({"act": "get", "kubernetes": {"resource": resource}})).await;
        assert_eq!(read, Err(Fault::Ungrantable(resource.into())));
    }
}

#[tokio::test]
async fn a_bad_grant_is_refused_with_its_place() {
    let reading = |group, resource| json!({"kubernetes": [{"apiGroups": [group], "resources": [resource], "verbs": ["get"]}]});
    let calling = |url| json!({"http": [{"name": "api", "url": url}]});
    let trusting = |url, pem| json!({"http": [{"name": "api", "url": url, "caBundle": pem}]});
    let not_a_certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    let cases: Vec<(Value, &str)> = vec![
        (reading("", "secrets"), "kubernetes.0.resources"),
        (reading("", "serviceaccounts/token"), "kubernetes.0.resources"),
        (reading("", "*"), "kubernetes.0.resources"),
        (reading("apps/v1", "deployments"), "kubernetes.0.apiGroups"),
        (calling("127.0.0.1/v1"), "http.0.url"),
        (calling("ftp://127.0.0.1"), "http.0.url"),
        (calling("https://me:hunter2@127.0.0.1"), "http.0.url"),
        (trusting("https://127.0.0.1", "ca.crt"), "http.0.caBundle"),
        (trusting("https://127.0.0.1", not_a_certificate), "http.0.caBundle"),
        (json!({"files": [{"name": "a", "path": "/absolute"}]}), "files.0.path"),
        (json!({"files": [{"name": "a", "path": "a/../.."}]}), "files.0.path"),
        (
            json!({"files": [{"name": "a", "path": "a"}, {"name": "a", "path": "b"}]}),
            "files.1.name",
        ),
    ];
    let probe = Probe::new().await;
    for (grants, place) in cases {
        let error = probe.clone().granted(grants).try_configure(json!({})).await.unwrap_err();
        let ConfigureError::Grant { path, message } = &error else { panic!("{error}") };
        assert_eq!(path.join("."), place, "{message}");
        assert!(!message.contains("hunter2"), "{message}");
    }
}
