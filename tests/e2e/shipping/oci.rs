//! Pushing to a real registry and pulling from it, with `oras` on the other side.

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
};

use haulout_lab::eventually;
use haulout_test_guests::{CHANGE_FREEZE, CORE_MODULE, PROBE, WRONG_WORLD};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{registry::Registry, rig::*};
use crate::support::{
    shell::{haulout, offline},
    steps::*,
};

#[tokio::test]
async fn oras_reads_what_we_push_and_we_read_what_it_pushes() {
    let registry = Registry::start().await;
    fs::write(registry.path("f.wasm.gz"), gzip(CHANGE_FREEZE)).unwrap();
    let pushed = registry.haulout("plugin push f.wasm.gz oci://~/team/f:1 --ca-file ca.pem").await;
    let digest = registry.oras("resolve ~/team/f:1").await.trim().to_owned();
    let source = format!("source: oci://{}/team/f:1@{digest}", registry.host);
    pushed.exits(0).prints(&[&format!("Digest: {digest}"), r#"name: "change-freeze""#, &source]);
    assert_eq!(registry.push(CHANGE_FREEZE, "team/f:again").await, digest);

    let fetch = async |line| serde_json::from_str::<Value>(&registry.oras(line).await).unwrap();
    let manifest = fetch("manifest fetch ~/team/f:1").await;
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(manifest["layers"][0]["mediaType"], "application/wasm");
    let about = fetch("manifest fetch-config ~/team/f:1").await;
    assert_eq!([&about["architecture"], &about["os"]], ["wasm", "wasip2"]);
    assert_eq!(about["layerDigests"], json!([format!("sha256:{}", sha256(CHANGE_FREEZE))]));
    assert_has(&about["component"]["exports"].to_string(), &["haulout:plugin/preflight@0.1"]);
    registry.oras("pull ~/team/f:1 --output out").await;
    assert!(fs::read(registry.path("out/change-freeze.wasm")).unwrap() == CHANGE_FREEZE);

    fs::write(registry.path("p.wasm"), PROBE).unwrap();
    fs::write(registry.path("about.json"), "{}").unwrap();
    let about = "--config about.json:application/vnd.wasm.config.v0+json";
    registry.oras(&format!("push ~/theirs:1 {about} p.wasm:application/wasm")).await;
    let theirs = registry.haulout("plugin inspect oci://~/theirs:1 --ca-file ca.pem -o json").await;
    let theirs = theirs.exits(0).json();
    assert_eq!(theirs["sha256"], sha256(PROBE));
    assert_eq!(theirs["digest"], registry.oras("resolve ~/theirs:1").await.trim());

    registry.oras("push ~/theirs:tar p.wasm").await;
    let tar = registry.haulout("plugin inspect oci://~/theirs:tar --ca-file ca.pem").await;
    tar.exits(2).complains(&["not a Wasm artifact, as no layer has the type application/wasm"]);
}

#[tokio::test]
async fn a_push_says_what_it_lacks_and_uploads_only_plugins() {
    let registry = Registry::start().await;
    for (name, bytes) in [("p.wasm", PROBE), ("m.wasm", CORE_MODULE), ("w.wasm", WRONG_WORLD)] {
        fs::write(registry.path(name), bytes).unwrap();
    }
    fs::remove_file(registry.path("config.json")).unwrap();
    for (line, words) in [
        ("m.wasm ~/team/p:1 --ca-file ca.pem", "m.wasm is a core WebAssembly module"),
        ("w.wasm ~/team/p:1 --ca-file ca.pem", "w.wasm exports none of"),
        ("p.wasm ~/team/p --ca-file ca.pem", "end with :TAG"),
        ("p.wasm ~/team/p:1 --ca-file p.wasm", "cannot read p.wasm"),
        ("p.wasm ~/team/p:1 --ca-file htpasswd", "the CA bundle holds no certificate"),
        ("p.wasm ~/team/p:1", "is not trusted (UnknownIssuer); give its CA with --ca-file"),
        ("p.wasm ~/team/p:1 --ca-file ca.pem", "give a login with `docker login`, or --username"),
    ] {
        registry.haulout(&format!("plugin push {line}")).await.exits(2).complains(&[words]);
    }
    let push_with = async |password: &str| {
        fs::write(registry.path("password"), format!("{password}\n")).unwrap();
        let mut command = offline(&["plugin", "push", "-u", USER, "--password-stdin"]);
        command.stdin(File::open(registry.path("password")).unwrap());
        registry.client(command, "p.wasm ~/team/p:1 --ca-file ca.pem").await
    };
    push_with("hunter2").await.exits(2).complains(&["the registry refused the login"]);
    assert!(!registry.path("data/docker").exists());
    push_with(PASSWORD).await.exits(0);
    assert!(registry.path("data/docker").exists());

    let stored = json!({"auths": {&registry.host: {}}, "credsStore": "vault"});
    fs::write(registry.path("config.json"), stored.to_string()).unwrap();
    let line = "plugin push p.wasm ~/team/p:2 --ca-file ca.pem";
    registry.haulout(line).await.exits(2).complains(&["docker-credential-vault gave no login"]);
    let (helper, login) =
        (registry.path("docker-credential-vault"), json!({"Username": USER, "Secret": PASSWORD}));
    let script =
        format!("#!/bin/sh\nread -r host\n[ $host = {} ] && echo '{login}'", registry.host);
    fs::write(&helper, script).unwrap();
    fs::set_permissions(&helper, Permissions::from_mode(0o755)).unwrap();
    let mut command = offline(&[]);
    command.env("PATH", registry.path(""));
    registry.client(command, line).await.exits(0);
}

#[tokio::test]
async fn a_tag_is_followed_a_digest_is_not_and_both_outlive_the_registry() {
    let (site, mut registry) = tokio::join!(site(), Registry::start());
    let digest = registry.push(PROBE, "team/check:stable").await;
    let tagged = registry.entry("tagged", "team/check:stable");
    let fixed = registry.entry("fixed", &format!("team/check:stable@{digest}"));
    let (mut anonymous, mut wary) = (tagged.clone(), tagged.clone());
    (anonymous["name"], anonymous["registry"]) = (json!("anon"), json!({"caBundle": registry.ca}));
    (wary["name"], wary["registry"]) = (json!("wary"), json!({}));
    site.write_config(&config(&[tagged.clone(), fixed.clone(), anonymous, wary])).await;
    let mut running = operator(&site, &[]).await;

    is_broken(&site, "anon", "give a login with registry.pullSecret").await;
    is_broken(&site, "wary", "give its CA with registry.caBundle").await;
    is_broken(&site, "tagged", "Secret registry-login is not in namespace haulout-system").await;
    store_login(&site, "registry.example.com", PASSWORD).await;
    is_broken(&site, "tagged", &format!("has no login for {}", registry.host)).await;
    store_login(&site, &registry.host, "hunter2").await;
    is_broken(&site, "tagged", "the registry refused the login").await;
    answers(&site, "tagged", "the registry refused the login").await;
    store_login(&site, &registry.host, PASSWORD).await;
    runs(&site, "tagged", PROBE).await;

    registry.push(CHANGE_FREEZE, "team/check:stable").await;
    let both = config(&[tagged.clone(), fixed.clone()]);
    site.configure(&both).await;
    runs(&site, "tagged", CHANGE_FREEZE).await;
    runs(&site, "fixed", PROBE).await;
    haulout(&site, "plan n1").await.exits(1).prints(&[FREEZE_SAYS, PROBE_SAYS]);
    let file = registry.path("config.yaml").display().to_string();
    fs::write(&file, &both).unwrap();
    let check = async |flags: &str| haulout(&site, &format!("config check {file}{flags}")).await;
    check(" --cluster").await.exits(0).prints(&["valid: 9 plugins,"]);
    check("").await.exits(0).complains(&["plugin fixed and its settings were not checked; pass"]);

    registry.stop().await;
    let down = "the registry cannot be reached (Connection refused";
    keeps(&site, "tagged", CHANGE_FREEZE, down).await;
    check(" --cluster").await.exits(1).complains(&[down]);
    check(" --cluster --no-pull").await.exits(0).prints(&["2 more not checked"]);
    eventually("both versions to be cached", async || {
        let files: Vec<_> = cached(&site).iter().filter_map(|path| fs::read(path).ok()).collect();
        [PROBE, CHANGE_FREEZE].iter().all(|bytes| files.iter().any(|file| file.ends_with(bytes)))
    })
    .await;
    running.end_with(Signal::TERM).await;
    let restarted = operator(&site, &[]).await;
    answers(&site, "tagged", FREEZE_SAYS).await;
    answers(&site, "fixed", PROBE_SAYS).await;
    let failed = async |name| {
        restarted.metric(&format!(r#"haulout_plugin_update_failed{{plugin="{name}""#)).await > 0.0
    };
    eventually("the tag's look-up to fail", async || failed("tagged").await).await;
    assert!(!failed("fixed").await);

    // Settings can still be changed and are still judged, and a plugin that is removed leaves the cache.
    let mut changed = fixed;
    changed["settings"] = json!({"act": "fail"});
    let mut mistyped = tagged;
    mistyped["settings"] = json!({"no-such-setting": 1});
    site.write_config(&config(&[changed.clone(), mistyped])).await;
    let note = event_says(&site, "haulout", "InvalidConfiguration", "plugins[1].settings").await;
    assert_has(&note, &["so says its last good version", down]);
    site.configure(&config(&[changed])).await;
    answers(&site, "fixed", "told to fail").await;
    eventually("one file to be cached", async || cached(&site).len() == 1).await;
}
