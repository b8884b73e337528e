//! Where plugins come from, and how they change and go while the operator runs.

use std::{fs, os::unix::fs::symlink};

use haulout_test_guests::{ACT_LABEL, CHANGE_FREEZE, POLICY_PROBE, PROBE};
use k8s_openapi::api::core::v1::ConfigMap;

use super::{shell::haulout, steps::*};
use crate::support::{NAMESPACE, Site};

/// Labels a node so that the probe and the freeze check each hold it, in different words.
async fn make_objectionable(site: &Site, node: &str) {
    label(site, node, ACT_LABEL, Some("wait")).await;
    label(site, node, "example.com/freeze", Some("q4")).await;
}

#[tokio::test]
async fn a_dropped_file_or_labelled_config_map_runs_changes_and_goes() {
    let site = Site::new(&["n1"]).await;
    make_objectionable(&site, "n1").await;
    let _operator = site.operator().await;

    // No wait between the two: the request must not outrun the file.
    drop_file(&site, "dropped.wasm", PROBE);
    site.request("n1").await;
    assert_eq!(site.blocked("n1", "dropped", "CheckWaiting").await, "told to wait");
    drop_file(&site, "dropped.wasm", &gzip(CHANGE_FREEZE));
    check_says(&site, "n1", "dropped", "under a change freeze").await;

    put_config_map(&site, "unlabelled", "bystander.wasm", PROBE, false).await;
    put_config_map(&site, "plain", "plain.wasm", PROBE, true).await;
    put_config_map(&site, "packed", "packed.wasm.gz", &gzip(PROBE), true).await;
    check_says(&site, "n1", "plain", "told to wait").await;
    check_says(&site, "n1", "packed", "told to wait").await;
    assert!(checks(&site, "n1").await.iter().all(|check| check.name != "bystander"));
    put_config_map(&site, "plain", "plain.wasm", CHANGE_FREEZE, true).await;
    check_says(&site, "n1", "plain", "under a change freeze").await;

    site.delete::<ConfigMap>(&format!("{NAMESPACE}/plain")).await;
    check_is_gone(&site, "n1", "plain").await;
    put_config_map(&site, "packed", "packed.wasm.gz", &gzip(PROBE), false).await;
    check_is_gone(&site, "n1", "packed").await;
    assert!(!is_cordoned(&site, "n1").await);
    remove_file(&site, "dropped.wasm");
    drained(&site, "n1").await;
}

#[tokio::test]
async fn an_entry_follows_its_source_and_obeys_its_pin() {
    let (site, _operator) = site_with_probe(&["n1"]).await;
    make_objectionable(&site, "n1").await;
    let inspect = format!("plugin inspect {}/probe.wasm -o json", site.plugin_dir().display());
    let digest = haulout(&site, &inspect).await.json()["sha256"].as_str().unwrap().to_owned();
    let wrong = "ab".repeat(32);
    site.configure(&probes(&[
        &format!("name: pinned, sha256: {digest}"),
        &format!("name: mispinned, sha256: {wrong}"),
        "name: plain, source: 'configmap:plain/a.wasm'",
        &format!("name: packed, source: 'configmap:packed/a.gz', sha256: {digest}"),
        "name: picky, settings: {act: wait}",
        "name: late, source: 'file:late.wasm'",
    ]))
    .await;
    site.request("n1").await;

    check_says(&site, "n1", "pinned", "told to wait").await;
    let mismatch = format!("file:probe.wasm has the sha256 {digest}, not {wrong}; restore");
    held_by_error(&site, "n1", "mispinned", &mismatch).await;
    held_by_error(&site, "n1", "late", "file:late.wasm is not in ").await;
    held_by_error(&site, "n1", "plain", "configmap:plain/a.wasm is missing; create").await;
    put_config_map(&site, "plain", "b.wasm", PROBE, false).await;
    held_by_error(&site, "n1", "plain", "is not in that ConfigMap; add the key").await;

    drop_file(&site, "late.wasm", PROBE);
    put_config_map(&site, "plain", "a.wasm", PROBE, false).await;
    put_config_map(&site, "packed", "a.gz", &gzip(PROBE), false).await;
    for name in ["late", "plain", "packed"] {
        check_says(&site, "n1", name, "told to wait").await;
    }

    for name in ["late.wasm", "probe.wasm"] {
        drop_file(&site, name, CHANGE_FREEZE);
    }
    check_says(&site, "n1", "late", "under a change freeze").await;
    for (name, cause) in [("pinned", &*format!("not {digest}")), ("picky", "refuses its entry")] {
        let note = event_says(&site, "haulout-state", "PluginUpdateFailed", cause).await;
        assert_has(&note, &[&format!("plugin {name} keeps its last good version")]);
        check_says(&site, "n1", name, "told to wait").await;
    }
    remove_file(&site, "late.wasm");
    held_by_error(&site, "n1", "late", "put it there").await;
}

/// Updates the plugin directory as the kubelet updates a mounted ConfigMap.
fn mount(site: &Site, version: &str, files: &[(&str, &[u8])]) {
    let root = site.plugin_dir();
    let previous = fs::read_link(root.join("..data"));
    fs::create_dir(root.join(version)).unwrap();
    for (name, bytes) in files {
        fs::write(root.join(version).join(name), bytes).unwrap();
    }
    symlink(version, root.join("..data_tmp")).unwrap();
    fs::rename(root.join("..data_tmp"), root.join("..data")).unwrap();
    for (name, _) in files.iter().filter(|(name, _)| !root.join(name).is_symlink()) {
        symlink(format!("..data/{name}"), root.join(name)).unwrap();
    }
    for link in fs::read_dir(&root).unwrap().map(|entry| entry.unwrap().path()) {
        if !link.exists() {
            fs::remove_file(link).unwrap();
        }
    }
    if let Ok(previous) = previous {
        fs::remove_dir_all(root.join(previous)).unwrap();
    }
}

#[tokio::test]
async fn the_symlink_swap_of_a_mounted_volume_is_followed() {
    let site = Site::new(&["n1"]).await;
    make_objectionable(&site, "n1").await;
    mount(&site, "..v1", &[("first.wasm", PROBE)]);
    let _operator = site.operator().await;
    site.request("n1").await;
    check_says(&site, "n1", "first", "told to wait").await;

    mount(&site, "..v2", &[("first.wasm", CHANGE_FREEZE), ("second.wasm", PROBE)]);
    check_says(&site, "n1", "first", "under a change freeze").await;
    check_says(&site, "n1", "second", "told to wait").await;

    mount(&site, "..v3", &[]);
    drained(&site, "n1").await;
}

#[tokio::test]
async fn a_dropped_file_replaces_nothing_and_a_dropped_policy_needs_an_entry() {
    let site = Site::new(&["n1"]).await;
    site.add_deployment("web", 1).label(ACT_LABEL, "block").await;
    drop_file(&site, "capacity.wasm", PROBE);
    drop_file(&site, "policy.wasm", POLICY_PROBE);
    let _operator = site.operator().await;
    site.request("n1").await;

    assert!(check_says(&site, "n1", "file:capacity.wasm", "passed").await.passed);
    site.blocked("n1", "capacity", "CheckWaiting").await;
    event_says(&site, "haulout-state", "PluginInactive", "policy does not run: only a preflight")
        .await;
    assert!(check_says(&site, "n1", "evictable-pods", "no pod is unsafe").await.passed);

    site.configure(&probes(&["name: policy, source: 'file:policy.wasm'"])).await;
    let pod = site.pods_on("n1").await.remove(0);
    assert_has(&site.blocked("n1", &pod, "ProbeBlocked").await, &["told to block", "policy"]);
}
