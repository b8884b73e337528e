//! When the last good version stands in, and when it must not.

use haulout_test_guests::{CHANGE_FREEZE, PROBE};
use serde_json::{Value, json};

use super::{
    mock::{Fault, Mock},
    rig::*,
};
use crate::support::{shell::haulout, steps::*};

fn with(entry: &Value, key: &str, value: Value) -> Value {
    let mut entry = entry.clone();
    entry[key] = value;
    entry
}

#[tokio::test]
async fn a_file_or_key_that_goes_bad_is_stood_in_for_until_it_is_removed() {
    let site = site().await;
    drop_file(&site, "dropped.wasm", PROBE);
    put_config_map(&site, "stored", "a.wasm", PROBE, false).await;
    let entry = json!({"name": "stored", "source": "configmap:stored/a.wasm"});
    let waiting = with(&entry, "settings", json!({"act": "wait"}));
    site.write_config(&config(std::slice::from_ref(&waiting))).await;
    let _operator = operator(&site, &[]).await;

    drop_file(&site, "dropped.wasm", &PROBE[..1000]);
    keeps(&site, "dropped", PROBE, "file:dropped.wasm is cut short").await;
    answers(&site, "dropped", PROBE_SAYS).await;

    // A version that refuses the settings does not get unrelated edits refused.
    put_config_map(&site, "stored", "a.wasm", CHANGE_FREEZE, false).await;
    keeps(&site, "stored", PROBE, "refuses its entry at settings").await;
    site.configure(&config(&[waiting, json!({"name": "capacity", "mode": "monitor"})])).await;

    put_config_map(&site, "stored", "a.wasm", b"<html>", false).await;
    keeps(&site, "stored", PROBE, "is not WebAssembly").await;
    site.configure(&config(&[with(&entry, "settings", json!({"act": "fail"}))])).await;
    answers(&site, "stored", "told to fail").await;
    let plan = haulout(&site, "plan n1").await.exits(1);
    plan.prints(&["Check stored: the operator runs its last good version"]);

    put_config_map(&site, "stored", "b.wasm", PROBE, false).await;
    is_broken(&site, "stored", "is not in that ConfigMap").await;
    put_config_map(&site, "stored", "a.wasm", b"", false).await;
    is_broken(&site, "stored", "is empty").await;
}

#[tokio::test]
async fn a_version_stands_in_only_within_its_repository_and_its_pin() {
    let (site, mock) = tokio::join!(site(), Mock::start());
    store_login(&site, &mock.host, PASSWORD).await;
    let first = mock.publish(PROBE, PROBE.len(), Fault::None);
    let second = mock.publish(CHANGE_FREEZE, CHANGE_FREEZE.len(), Fault::None);
    let at = |version: &str| mock.entry("vendor", version, "1m");
    site.write_config(&config(&[at(&format!("@{first}"))])).await;
    let _operator = operator(&site, &[]).await;
    runs(&site, "vendor", PROBE).await;

    // A version that loads for an edit that is refused has never been in force.
    let typo = json!({"name": "rule", "source": "builtin:cell"});
    site.write_config(&config(&[at(&format!("@{second}")), typo])).await;
    site.event("haulout", "InvalidConfiguration").await;
    let layer = format!("blobs/sha256:{}", sha256(CHANGE_FREEZE));
    haulout_lab::eventually("its pull", async || mock.shelf.lock().fetched.contains(&layer)).await;

    let (unpublished, absent) = (at(":v2"), "the registry has no such tag or digest");
    site.configure(&config(std::slice::from_ref(&unpublished))).await;
    keeps(&site, "vendor", PROBE, absent).await;

    site.configure(&config(&[with(&unpublished, "sha256", json!(sha256(CHANGE_FREEZE)))])).await;
    is_broken(&site, "vendor", absent).await;
    site.configure(&config(&[with(&at(":stable"), "sha256", json!(sha256(PROBE)))])).await;
    keeps(&site, "vendor", PROBE, "restore the component, or update the pin").await;

    site.configure(&config(&[at("-other:stable")])).await;
    is_broken(&site, "vendor", "check-other:stable cannot be pulled").await;
}
