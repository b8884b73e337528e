//! Registries that send the wrong thing, or nothing.

use haulout_lab::eventually;
use haulout_test_guests::{CHANGE_FREEZE, PROBE};
use serde_json::json;

use super::{
    mock::{Fault, Mock, TOKEN},
    rig::*,
};
use crate::support::{shell::haulout, steps::*};

const FAILED: &str = r#"haulout_plugin_update_failed{plugin="vendor"}"#;

#[tokio::test]
async fn each_bad_update_is_reported_three_ways_and_the_last_good_version_answers() {
    let (site, mock) = tokio::join!(site(), Mock::start());
    store_login(&site, &mock.host, PASSWORD).await;
    mock.publish(PROBE, PROBE.len(), Fault::None);
    site.write_config(&config(&[mock.entry("vendor", ":stable", "2s")])).await;
    let operator = operator(&site, &[]).await;
    runs(&site, "vendor", PROBE).await;

    let newer =
        r#"(component (instance $i) (export "haulout:plugin/preflight@0.2.0" (instance $i)))"#;
    let (newer, next) = (wat::parse_str(newer).unwrap(), CHANGE_FREEZE);
    for (layer, size, fault, words) in [
        (next, next.len(), Fault::AlteredLayer, "the layer has the digest sha256:"),
        (next, next.len(), Fault::Silence, "did not finish within 2s; check that it is well"),
        (next, next.len(), Fault::TruncatedLayer, "the layer is cut short; push it again"),
        (next, next.len(), Fault::StalledLayer, "allow more time with registry.timeout"),
        (next, next.len(), Fault::EndlessLayer, "the layer is larger than its manifest says"),
        (next, 1 << 40, Fault::EndlessLayer, "larger than the 67108864 bytes allowed"),
        (next, next.len(), Fault::EndlessManifest, "the manifest is larger than the 4194304"),
        (next, next.len(), Fault::RefusedLogin, "the registry refused the login; check the"),
        (next, next.len(), Fault::Outage, "answered 503 Service Unavailable (UNAVAILABLE)"),
        (&newer, newer.len(), Fault::None, "was built for haulout:plugin/preflight@0.2.0, but"),
    ] {
        mock.publish(layer, size, fault);
        keeps(&site, "vendor", PROBE, words).await;
        event_says(&site, "haulout-state", "PluginUpdateFailed", words).await;
        assert!(operator.metric(FAILED).await > 0.0, "{fault:?}");
        answers(&site, "vendor", PROBE_SAYS).await;
    }
    let listing = haulout(&site, "plugin list").await;
    listing.prints(&["Ready,UpdateFailed", "vendor: the last good version stays in force: oci://"]);
    haulout(&site, "status").await.prints(&["Problem: plugin vendor keeps its last good version"]);
    assert!(operator.metric("haulout_plugin_broken").await < 1.0);

    site.configure(&config(&[mock.entry("vendor", ":stable", "1m")])).await;
    mock.publish(next, next.len(), Fault::None);
    runs(&site, "vendor", next).await;
    answers(&site, "vendor", FREEZE_SAYS).await;
    assert!(operator.metric(FAILED).await < 1.0);
    assert!(!mock.shelf.lock().has_leaked);
    assert!(![PASSWORD, TOKEN, "Basic "].iter().any(|secret| operator.log().contains(secret)));

    // A tag that stays put costs no download, and makes no news.
    let state = async || site.events("haulout-state", "PluginLoaded").await;
    event_says(&site, "haulout-state", "PluginLoaded", &sha256(next)).await;
    let (events, requests) = (state().await, mock.shelf.lock().requests);
    mock.shelf.lock().fetched.clear();
    eventually("two more look-ups", async || mock.shelf.lock().requests >= requests + 6).await;
    assert_eq!(mock.shelf.lock().fetched, [""; 0]);
    assert_eq!(state().await, events);
}

#[tokio::test]
async fn a_hanging_pull_holds_work_but_no_other_plugin_or_edit() {
    let (site, mock) = tokio::join!(site(), Mock::start());
    store_login(&site, &mock.host, PASSWORD).await;
    let digest = mock.publish(PROBE, PROBE.len(), Fault::Silence);
    // It outlasts any wait of a test.
    let hanging = mock.entry("vendor", ":stable", "30m");
    site.write_config(&config(std::slice::from_ref(&hanging))).await;
    let _operator = operator(&site, &[]).await;

    drop_file(&site, "freeze.wasm", CHANGE_FREEZE);
    site.configure(&config(&[hanging, json!({"name": "own", "source": "file:freeze.wasm"})])).await;
    site.request("n1").await;
    check_says(&site, "n1", "own", FREEZE_SAYS).await;
    assert!(!check_says(&site, "n1", "vendor", "still being compiled or pulled").await.passed);

    let mut secure = mock.entry("vendor", ":stable", "1m");
    secure["registry"] = json!({});
    site.configure(&config(&[secure])).await;
    is_broken(&site, "vendor", "does not speak TLS; check its port, or allow plain HTTP with")
        .await;

    // A registry that answers a digest with some other manifest.
    let wanted = format!("sha256:{}", "ab".repeat(32));
    mock.publish(PROBE, PROBE.len(), Fault::None);
    let manifest = mock.shelf.lock().files["manifests/stable"].clone();
    mock.shelf.lock().files.insert(format!("manifests/{wanted}"), manifest);
    site.configure(&config(&[mock.entry("vendor", &format!("@{wanted}"), "1m")])).await;
    let words = format!("the manifest has the digest {digest:.19}…, not {wanted:.19}…");
    held_by_error(&site, "n1", "vendor", &words).await;
    event_says(&site, "haulout-state", "PluginBroken", &words).await;
    assert!(!is_cordoned(&site, "n1").await);
}

#[tokio::test]
async fn wrong_settings_are_refused_however_slow_or_unwell_the_registry_is() {
    let (site, mock) = tokio::join!(site(), Mock::start());
    store_login(&site, &mock.host, PASSWORD).await;
    mock.publish(PROBE, PROBE.len(), Fault::None);
    drop_file(&site, "freeze.wasm", CHANGE_FREEZE);
    let operator = operator(&site, &[]).await;
    site.configure(&config(&[json!({"name": "own", "source": "file:freeze.wasm"})])).await;

    mock.shelf.lock().delay = std::time::Duration::from_millis(1500);
    let mut wrong = mock.entry("vendor", ":stable", "1m");
    wrong["settings"] = json!({"typo": true});
    site.write_config(&config(&[wrong])).await;
    event_says(&site, "haulout", "InvalidConfiguration", "plugins[0].settings").await;

    mock.shelf.lock().delay = std::time::Duration::ZERO;
    mock.publish(PROBE, PROBE.len(), Fault::Outage);
    let requests = mock.shelf.lock().requests;
    eventually("two failed pulls", async || mock.shelf.lock().requests >= requests + 6).await;
    assert!(operator.metric("haulout_config_refused").await > 0.0);
    answers(&site, "own", FREEZE_SAYS).await;
}
