//! Bearer tokens, from Secrets on a real API server.

use haulout_api::names::SECRET_URL_ANNOTATION;
use haulout_lab::{Identity, Lab};
use haulout_runtime::Fault;
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

use crate::{
    server::{Server, fetching},
    support::{Probe, ask, assert_mentions, parsed},
};

fn grant(server: &Server, key: &str) -> Value {
    let (url, secret) = (format!("{}/v1", server.origin), json!({"name": "tickets", "key": key}));
    json!({"http": [{"name": "api", "url": url, "bearerSecret": secret}]})
}

async fn store_token(lab: &Lab, token: &str, url: &str) {
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "tickets", "namespace": "default", "annotations": {SECRET_URL_ANNOTATION: url}},
        "stringData": {"token": token, "blank": "\n"},
    });
    lab.apply(&secret.to_string()).await;
}

#[tokio::test]
async fn the_current_token_reaches_the_server_and_never_the_plugin() {
    let (lab, server) = (Lab::start_api_only().await, Server::start().await);
    let probe = Probe::in_lab(&lab, Identity::Admin).await.granted(grant(&server, "token"));
    let plugin = probe.configure(json!({})).await;

    for token in ["first-s3cret", "other-s3cret"] {
        store_token(&lab, &format!("{token}\n"), &server.origin).await;
        let reply = parsed(ask(&plugin, "http").await);

        let sent = server.requests().pop().unwrap();
        assert_eq!(sent["headers"]["authorization"], format!("Bearer {token}"));
        assert_eq!(reply["headers"]["x-echo"], "Bearer ************");
        assert_mentions(&reply["body"], "Bearer ************");
        assert!(!reply.to_string().contains("s3cret"), "{reply}");
    }
}

#[tokio::test]
async fn nothing_is_sent_unless_the_secret_allows_it() {
    let (lab, server) = (Lab::start_api_only().await, Server::start().await);
    let probe = Probe::in_lab(&lab, Identity::Admin).await.granted(grant(&server, "token"));
    let refused = async |probe: &Probe, reason: &str| {
        let fault = probe.run(fetching("tickets")).await.unwrap_err();
        assert!(matches!(fault, Fault::Credential { .. }), "{fault}");
        assert!(!format!("{fault:?}").contains("s3cret"), "{fault}");
        assert_mentions(&fault, "default/tickets");
        assert_mentions(&fault, reason);
    };

    refused(&probe, "does not exist").await;
    let origin = &server.origin;
    for url in
        [format!("{origin}/v"), format!("{origin}/v1/other"), origin.replace("http", "https")]
    {
        store_token(&lab, "s3cret", &url).await;
        refused(&probe, &format!("may not be sent to {origin}/v1/tickets")).await;
    }
    lab.annotate::<Secret>("tickets", SECRET_URL_ANNOTATION, None).await;
    refused(&probe, SECRET_URL_ANNOTATION).await;

    store_token(&lab, "s3cret", &format!("{origin}/v0, {origin}/v1/")).await;
    refused(&probe.clone().granted(grant(&server, "absent")), r#"has no key "absent""#).await;
    refused(&probe.clone().granted(grant(&server, "blank")), "has no usable token").await;
    let unprivileged = Probe::in_lab(&lab, Identity::Unprivileged).await;
    refused(&unprivileged.granted(grant(&server, "token")), "may get Secrets").await;
    assert!(server.requests().is_empty());

    assert_eq!(parsed(probe.run(fetching("tickets")).await)["status"], 200);
}
