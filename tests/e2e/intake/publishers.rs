//! Who may publish over TLS, about what, and how much.

use std::{
    fs,
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use haulout_api::health::{HealthEvent, RecommendedAction};
use haulout_health::Code;
use haulout_lab::eventually;
use k8s_openapi::api::core::v1::Pod;
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P384_SHA384_FIXED_SIGNING, EcdsaKeyPair},
};
use serde_json::{Value, json};

use super::{BATCHES, VIOLATIONS, assert_counted, assert_refused, cordon_becomes, faults};
use crate::support::{
    Site,
    events::{self, Monitor, fault, pod_token, token},
    steps::event_says,
};

const MONITOR: &str = "haulout-system/monitor";
const ANALYZER: &str = "system:serviceaccount:default:analyzer";

/// A token as the lab would have issued it two hours ago. None that it issues lasts under ten minutes.
fn aged(site: &Site, token: &Path) -> PathBuf {
    let token = fs::read_to_string(token).unwrap();
    let parts: Vec<&str> = token.split('.').collect();
    let mut claims: Value = serde_json::from_slice(&BASE64.decode(parts[1]).unwrap()).unwrap();
    for time in ["iat", "nbf", "exp"] {
        claims[time] = (claims[time].as_i64().unwrap() - 7200).into();
    }
    let signed = format!("{}.{}", parts[0], BASE64.encode(claims.to_string()));
    let key = fs::read_to_string(site.kubeconfig().with_file_name("service-account.key")).unwrap();
    let (key, random) = (rcgen::KeyPair::from_pem(&key).unwrap(), SystemRandom::new());
    let key =
        EcdsaKeyPair::from_pkcs8(&ECDSA_P384_SHA384_FIXED_SIGNING, &key.serialize_der(), &random);
    let signature = key.unwrap().sign(&random, signed.as_bytes()).unwrap();
    events::file(site, &format!("{signed}.{}", BASE64.encode(signature)))
}

#[tokio::test]
async fn a_token_reaches_its_own_node_and_only_the_allowlist_goes_further() {
    let site = Site::new(&["n1", "n2"]).await;
    // The audit mode of this configuration is for sockets alone.
    let allowing = |entry| json!({"quarantine": {"intake": {"crossNodeServiceAccounts": [entry]}}});
    let (operator, _) = events::operator(&site, allowing(ANALYZER)).await;
    let (own, tenant, analyzer) = tokio::join!(
        pod_token(&site, MONITOR, "n1"),
        pod_token(&site, "default/tenant", "n1"),
        pod_token(&site, "default/analyzer", "n1"),
    );
    let send = async |token: &Path, node: &str| {
        Monitor::over_tls(&site, &operator, token).await.try_send(&[fault(node, "Xid")]).await
    };

    let unbound = json!({"boundObjectRef": null});
    let elsewhere = token(&site, MONITOR, json!({"audiences": ["elsewhere"]})).await;
    let refused = [
        (own.clone(), "n2", Code::PermissionDenied, "may report only on n1"),
        (elsewhere, "n1", Code::Unauthenticated, "is invalid for the target audiences"),
        (aged(&site, &own), "n1", Code::Unauthenticated, "has expired"),
        (events::file(&site, "no-such-token"), "n1", Code::Unauthenticated, "not valid"),
        (token(&site, MONITOR, unbound.clone()).await, "n1", Code::PermissionDenied, "no pod"),
        (token(&site, "default/analyzer", unbound).await, "n2", Code::PermissionDenied, "no pod"),
        (tenant.clone(), "n1", Code::PermissionDenied, "health-publisher=true"),
        (analyzer.clone(), "", Code::InvalidArgument, "name the node"),
        (analyzer.clone(), "n3", Code::InvalidArgument, "n3"),
    ];
    for (token, node, code, words) in &refused {
        assert_refused(send(token, node).await, *code, words);
    }
    assert_eq!([faults(&site, "n1").await, faults(&site, "n2").await], ["", ""]);
    let violations = [
        ("node_mismatch", 1),
        ("token_invalid", 3),
        ("unbound_token", 1),
        ("unbound_cross_node_token", 1),
        ("publisher_label_absent", 1),
        ("missing_node_name", 1),
    ];
    assert_counted(&operator, VIOLATIONS, &violations).await;
    assert_counted(&operator, BATCHES, &[("unauthorized", 7), ("unknown_node", 1)]).await;

    site.write_config(&events::config(allowing("default:analyzer"))).await;
    event_says(&site, "haulout", "InvalidConfiguration", "crossNodeServiceAccounts").await;
    let label = json!({"nvsentinel.nvidia.com/health-publisher": "true"});
    site.patch::<Pod>("default/tenant", json!({"metadata": {"labels": label}})).await;
    eventually("the label to count", async || send(&tenant, "").await).await;
    cordon_becomes(&site, "n1", true).await;
    send(&analyzer, "n2").await.unwrap();
    cordon_becomes(&site, "n2", true).await;
    for (token, ..) in &refused {
        assert!(!operator.log().contains(&fs::read_to_string(token).unwrap()));
    }
}

#[tokio::test]
async fn a_bad_batch_stores_nothing_and_a_noisy_publisher_stops_no_other() {
    let site = Site::new(&["n1", "n2"]).await;
    let intake = json!({"crossNodeServiceAccounts": [ANALYZER], "maxMessageSize": "64Ki",
        "maxEventsPerBatch": 500, "eventsPerSecond": 1, "burst": 500});
    let (operator, local) =
        events::operator(&site, json!({"quarantine": {"intake": intake}})).await;
    let noisy = pod_token(&site, "default/analyzer", "n1").await;
    let noisy = Monitor::over_tls(&site, &operator, &noisy).await;

    let good = fault("n2", "Good");
    let custom = HealthEvent { recommended_action: RecommendedAction::CUSTOM, ..good.clone() };
    let long = HealthEvent { message: "x".repeat(5 << 20), ..good.clone() };
    for (batch, code, words) in [
        (vec![good.clone(), custom], Code::InvalidArgument, "event 1: customRecommendedAction"),
        (vec![good.clone(), fault("n3", "Xid")], Code::InvalidArgument, "n3"),
        (vec![good.clone(), long], Code::ResourceExhausted, "larger than 64Ki"),
        (vec![good.clone(); 501], Code::InvalidArgument, "500 is the most"),
    ] {
        assert_refused(noisy.try_send(&batch).await, code, words);
    }
    assert_refused(noisy.0.publish(&[good], "").await, Code::InvalidArgument, "idempotency-key");
    assert_eq!(faults(&site, "n2").await, "");

    noisy.try_send(&vec![fault("n2", "Noise"); 400]).await.unwrap();
    let more = noisy.try_send(&vec![fault("n2", "Noise"); 400]).await;
    assert_refused(more, Code::ResourceExhausted, "eventsPerSecond");
    local.send(fault("n1", "Xid")).await;
    cordon_becomes(&site, "n1", true).await;
    let results = [("invalid", 2), ("unknown_node", 1), ("too_large", 2), ("rate_limited", 1)];
    assert_counted(&operator, BATCHES, &results).await;
    assert!(operator.get("/metrics").await.1.contains("haulout_health_token_reviews_total 1\n"));
}
