//! Certificates that the operator makes, and those that it is given.

use std::{collections::BTreeSet, fs, net::SocketAddr};

use haulout_lab::{Identity, eventually, until};
use k8s_openapi::{
    ByteString,
    api::{admissionregistration::v1::ValidatingWebhookConfiguration, core::v1::Secret},
};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    installed, is_called, outside, refuses_a_missing_node, registered, start, unregistered,
};
use crate::support::{NAMESPACE, Operator, Site, steps::*};

const SECRET: &str = "haulout-system/haulout-webhook";

async fn expiry(operator: &Operator) -> u64 {
    operator.metric("haulout_webhook_certificate_expiry").await.to_bits()
}

async fn set_keyring(site: &Site, json: &str) {
    site.patch::<Secret>(SECRET, json!({"data": {"keyring.json": ByteString(json.into())}})).await;
}

#[tokio::test]
async fn no_call_is_lost_while_certificates_are_replaced() {
    let (site, address) = installed(&["n1"]).await;
    let operator = start(&site, address, &["--webhook-cert-lifetime=24s"]).await;
    let (mut served, mut bundles) = (BTreeSet::new(), BTreeSet::new());
    // The API server connects afresh for each new bundle, the third of which lacks the first.
    eventually("the first certificate to be retired", async || {
        served.insert(expiry(&operator).await);
        bundles.insert(registered(&site).await["clientConfig"]["caBundle"].to_string());
        assert!(refuses_a_missing_node(&site).await, "{}", operator.log());
        served.len() >= 2 && bundles.len() >= 3
    })
    .await;
    assert!(!operator.log().contains("PRIVATE KEY"));
}

#[tokio::test]
async fn they_outlive_a_restart_and_are_made_anew_if_lost() {
    let (site, address) = unregistered().await;
    start(&site, address, &[]).await.end_with(Signal::TERM).await;
    let first = site.get::<Secret>(SECRET).await;
    let mut operator = start(&site, address, &[]).await;
    assert_eq!(site.get::<Secret>(SECRET).await, first);

    for is_deleted in [true, false] {
        let before = registered(&site).await;
        if is_deleted {
            site.delete::<Secret>(SECRET).await;
        } else {
            set_keyring(&site, r#"{"version":1,"certificates":"hunter2"}"#).await;
        }
        until("a new bundle", async || registered(&site).await, |now| *now != before).await;
        is_called(&site).await;
    }
    assert!(!operator.log().contains("hunter2"));

    // A later release's is not overwritten. Without a certificate it is unready, but still drains.
    operator.end_with(Signal::TERM).await;
    set_keyring(&site, r#"{"version":2}"#).await;
    let operator = Operator::spawn(outside(&site, address, &[])).await;
    let readiness = async || operator.get("/readyz").await.1;
    until("the cause", readiness, |why| why.contains("later release of Haulout")).await;
    drain(&site, "n1").await;
    site.patch::<Secret>(SECRET, json!({"data": {"keyring.json": null}})).await;
    operator.ready().await;
    is_called(&site).await;
}

#[tokio::test]
async fn those_in_a_folder_are_followed_and_a_bad_one_is_not() {
    let (site, address) = unregistered().await;
    let dir = site.dir().join("tls");
    let flag = format!("--webhook-cert-dir={}", dir.display());
    let operator = Operator::spawn(outside(&site, address, &[&flag])).await;
    let readiness = async || operator.get("/readyz").await.1;
    until("the cause", readiness, |why| why.contains("cannot read tls.crt")).await;

    fs::create_dir(&dir).unwrap();
    for _ in 0..2 {
        // As cert-manager does: the files, and the bundle.
        let made = rcgen::generate_simple_self_signed([address.ip().to_string()]).unwrap();
        fs::write(dir.join("tls.crt"), made.cert.pem()).unwrap();
        fs::write(dir.join("tls.key"), made.signing_key.serialize_pem()).unwrap();
        let mut webhook =
            until("a webhook", async || registered(&site).await, |w| !w.is_null()).await;
        webhook["clientConfig"]["caBundle"] = json!(ByteString(made.cert.pem().into()));
        site.patch::<ValidatingWebhookConfiguration>("haulout", json!({"webhooks": [webhook]}))
            .await;
        is_called(&site).await;
    }
    fs::write(dir.join("tls.key"), "hunter2").unwrap();
    logged(&operator, "tls.key has no PEM key").await;
    is_called(&site).await;
    assert_eq!(operator.get("/readyz").await.0, 200);
    assert_eq!(operator.log().matches("serving a new webhook certificate").count(), 2);
    assert!(!operator.log().contains("hunter2") && site.find::<Secret>(SECRET).await.is_none());
}

#[tokio::test]
async fn as_installed_by_default_they_are_made_for_the_service() {
    let site = Site::with_values(&["n1"], json!({"webhook": {"enabled": true}})).await;
    let mut command = site.run_command(&site.kubeconfig_as(Identity::Operator));
    command.arg("--webhook-addr=127.0.0.1:0");
    let operator = Operator::start(command).await;
    let address: SocketAddr = operator.announced("webhook_address").await.parse().unwrap();

    // The lab routes no cluster IP, but the API server follows an alias by itself.
    let alias = json!({"type": "ExternalName", "externalName": "localhost"});
    let metadata = json!({"name": "haulout", "namespace": NAMESPACE});
    site.apply(&object("Service", &metadata, "spec", &alias)).await;
    let is_trusted = |webhook: &Value| webhook["clientConfig"]["caBundle"].is_string();
    let mut webhook = until("a bundle", async || registered(&site).await, is_trusted).await;
    webhook["clientConfig"]["service"]["port"] = address.port().into();
    site.patch::<ValidatingWebhookConfiguration>("haulout", json!({"webhooks": [webhook]})).await;
    is_called(&site).await;
}
