//! A node that two different checks each hold in their own words, and what the operator lists.

use std::{fs, os::unix::fs::symlink, path::Path};

use haulout_lab::{Identity, until};
use haulout_test_guests::ACT_LABEL;
use serde_json::{Value, json};

use crate::support::{NAMESPACE, Operator, Site, shell::haulout, steps::*};

/// What `PROBE` says of the node, and what `CHANGE_FREEZE` says.
pub const PROBE_SAYS: &str = "told to wait";
pub const FREEZE_SAYS: &str = "under a change freeze";
pub const USER: &str = "ci";
pub const PASSWORD: &str = "correct horse";

/// A site whose node is `n1`, and a cache that no other test pulls into.
pub async fn site() -> Site {
    let site = Site::new(&["n1"]).await;
    label(&site, "n1", ACT_LABEL, Some("wait")).await;
    label(&site, "n1", "example.com/freeze", Some("q4")).await;
    let shared = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled");
    fs::create_dir_all(&shared).unwrap();
    fs::create_dir(site.dir().join("cache")).unwrap();
    symlink(shared, site.dir().join("cache/compiled")).unwrap();
    site
}

pub async fn operator(site: &Site, flags: &[&str]) -> Operator {
    let mut command = site.run_command(&site.kubeconfig_as(Identity::Operator));
    command.args(flags).env("HAULOUT_CACHE", site.dir().join("cache"));
    let operator = Operator::start(command).await;
    operator.leading().await;
    operator
}

/// The files in which the operator has cached pulled plugins.
pub fn cached(site: &Site) -> Vec<std::path::PathBuf> {
    let files = fs::read_dir(site.dir().join("cache/pulled")).into_iter().flatten();
    let whole = files.flatten().filter(|file| !file.file_name().to_string_lossy().starts_with('.'));
    whole.map(|file| file.path()).collect()
}

pub fn config(entries: &[Value]) -> String {
    json!({"plugins": entries}).to_string()
}

pub fn sha256(bytes: &[u8]) -> String {
    haulout_registry::digest(bytes).replace("sha256:", "")
}

pub fn docker_config(host: &str, password: &str) -> String {
    json!({"auths": {host: {"username": USER, "password": password}}}).to_string()
}

/// Writes the pull secret `registry-login`.
pub async fn store_login(site: &Site, host: &str, password: &str) {
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "kubernetes.io/dockerconfigjson",
        "metadata": {"name": "registry-login", "namespace": NAMESPACE},
        "stringData": {".dockerconfigjson": docker_config(host, password)},
    });
    site.apply(&secret.to_string()).await;
}

async fn listed(site: &Site, name: &str, what: &str, accept: impl Fn(&Value) -> bool) -> Value {
    let listing = async || {
        let all = haulout(site, "plugin list -o json").await.out;
        let all: Vec<Value> = serde_json::from_str(&all).unwrap_or_default();
        all.into_iter().find(|plugin| plugin["name"] == name).unwrap_or_default()
    };
    until(&format!("plugin {name} {what}"), listing, accept).await
}

fn says(text: &Value, words: &str) -> bool {
    text.as_str().is_some_and(|text| text.contains(words))
}

/// Waits until a plugin runs this component, with nothing amiss.
pub async fn runs(site: &Site, name: &str, component: &[u8]) {
    let digest = sha256(component);
    listed(site, name, "to run", |p| p["sha256"] == digest && p["updateError"].is_null()).await;
}

/// Waits until a plugin's update has failed with `words`, and asserts that `component` stands in.
pub async fn keeps(site: &Site, name: &str, component: &[u8], words: &str) {
    let what = format!("to fail its update with {words:?}");
    let plugin = listed(site, name, &what, |p| says(&p["updateError"], words)).await;
    assert_eq!([&plugin["state"], &plugin["sha256"]], ["Ready", &sha256(component)]);
}

/// Waits until a plugin has no version to run, for a reason with `words` in it.
pub async fn is_broken(site: &Site, name: &str, words: &str) {
    let what = format!("to be broken with {words:?}");
    listed(site, name, &what, |p| p["state"] == "Broken" && says(&p["message"], words)).await;
}

/// Makes a new request for `n1`, and waits for a check's answer to it.
pub async fn answers(site: &Site, check: &str, words: &str) {
    site.request("n1").await;
    check_says(site, "n1", check, words).await;
    assert!(!is_cordoned(site, "n1").await);
    site.release("n1").await;
}
