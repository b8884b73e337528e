//! What `plugin new` makes builds, passes its cases and works in an operator.

use std::{fs, path::Path};

use super::{in_repository, loaded, plugin, plugin_command, replace_in, scaffold};
use crate::{
    conform::{Toy, config, conform, site_for_toys},
    support::{
        Site,
        shell::run,
        steps::{assert_has, drained, drop_file, is_cordoned, label},
    },
};

const LABEL: &str = "example.com/do-not-drain";

async fn a_new_check_blocks_a_drain(name: &str, lang: &str) {
    let (_parent, dir) = scaffold(name, "preflight", lang).await;
    let file = format!("{name}.wasm");
    let built = plugin(&dir.join("cases"), "build").await.exits(0);
    built.prints(&[&format!("dist/{file}"), "haulout plugin test"]);
    assert!(!built.err.contains("warning"), "{}", built.err);
    let built_at = || fs::metadata(dir.join("dist").join(&file)).unwrap().modified().unwrap();
    let first = built_at();
    plugin(&dir, "test").await.exits(0).prints(&["3 passed, 0 failed"]);
    assert_eq!(built_at(), first, "nothing changed, so nothing is built again");
    assert!(!dir.join("__pycache__").exists());
    let described = inspect(&dir, name).await;
    assert_eq!([&described["name"], &described["version"]], [name, "0.1.0"]);
    assert_eq!(described["settingsSchema"]["properties"]["label"]["default"], LABEL);

    let site = Site::new(&[]).await;
    site.add_node("worker-1").label(LABEL, "true").await;
    let _operator = site.operator().await;
    drop_file(&site, &file, &fs::read(dir.join("dist").join(&file)).unwrap());
    loaded(&site, name).await;
    site.request("worker-1").await;
    let message = site.blocked("worker-1", name, "CheckFailed").await;
    assert_has(&message, &[&format!("kubectl label node worker-1 {LABEL}-")]);
    assert!(!is_cordoned(&site, "worker-1").await);

    label(&site, "worker-1", LABEL, None).await;
    drained(&site, "worker-1").await;
    site.release("worker-1").await;
    assert!(!is_cordoned(&site, "worker-1").await);
}

async fn inspect(dir: &Path, name: &str) -> serde_json::Value {
    let file = format!("dist/{name}.wasm");
    run(plugin_command(dir, "inspect").args([&file, "--output=json"])).await.exits(0).json()
}

// The names are each a keyword or a module of the language, or otherwise awkward in it.

#[tokio::test]
async fn a_new_rust_check_blocks_a_drain() {
    a_new_check_blocks_a_drain("2nd--Try", "rust").await;
}

#[tokio::test]
async fn a_new_python_check_blocks_a_drain() {
    a_new_check_blocks_a_drain("os.path", "python").await;
}

#[tokio::test]
async fn a_new_javascript_check_blocks_a_drain() {
    a_new_check_blocks_a_drain("haulout-sdk", "js").await;
}

#[tokio::test]
async fn a_new_rust_policy_passes_its_cases_until_it_is_changed() {
    let (_parent, dir) = scaffold("self", "annotation", "rust").await;
    plugin(&dir, "test").await.exits(0).prints(&["3 passed, 0 failed"]);

    replace_in(&dir.join("src/lib.rs"), "DoNotEvict", "Changed");
    plugin(&dir, "test").await.exits(1).prints(&["2 passed, 1 failed"]);
    replace_in(&dir.join("Cargo.toml"), "\"annotation\"", "\"preflight\"");
    plugin(&dir, "build").await.exits(2).complains(&["kind annotation", "says preflight"]);
}

#[tokio::test]
async fn a_new_driver_builds_conforms_and_is_not_run_on_cases() {
    let (_parent, dir) = scaffold("array", "driver", "rust").await;
    let built = plugin(&dir, "build").await.exits(0);
    built.prints(&["dist/array.wasm (driver,", "haulout plugin conform"]);
    assert!(!built.err.contains("warning"), "{}", built.err);
    assert_eq!(inspect(&dir, "array").await["needs"], serde_json::json!(["http: api"]));

    let (site, toy) = (site_for_toys().await, Toy::start().await);
    drop_file(&site, "array.wasm", &fs::read(dir.join("dist/array.wasm")).unwrap());
    let checked =
        conform(&site, &config(&[toy.entry("array.wasm")]), "--member m1 --destroy").await;
    checked.exits(0).prints(&["pass lost-replies stop start", "10 passed"]);

    let advice = ["cargo test", "haulout plugin conform"];
    plugin(&dir, "test").await.exits(2).complains(&advice);
    run(plugin_command(&dir, "test").arg("dist/array.wasm")).await.exits(2).complains(&advice);
}

/// The probe hands the template's cases on to the template, so that one build serves both.
fn wrap_in_probe(dir: &Path, probe: &str, extension: &str, cases: &str) {
    let (probes, source) =
        (in_repository("tests/e2e/authoring/probe"), dir.join("plugin").with_extension(extension));
    fs::rename(&source, dir.join("sample").with_extension(extension)).unwrap();
    fs::copy(probes.join(probe).with_extension(extension), source).unwrap();
    fs::copy(probes.join(cases), dir.join("cases").join(cases)).unwrap();
}

async fn a_new_policy_and_its_sdk_pass_their_cases(lang: &str, extension: &str) {
    let (_parent, dir) = scaffold("probe", "annotation", lang).await;
    wrap_in_probe(&dir, "plugin", extension, "sdk.yaml");

    plugin(&dir, "test").await.exits(0).prints(&["28 passed, 0 failed"]);
    let described = inspect(&dir, "probe").await;
    let needs =
        ["kubernetes: list widgets.example.com", "http: api", "files: data", "storage", "log"];
    assert_eq!(described["needs"], serde_json::json!(needs));
    let mode = &described["settingsSchema"]["properties"]["mode"];
    assert_eq!([&mode["default"], &mode["description"]], ["safe", "How to go about it."]);
}

#[tokio::test]
async fn a_new_python_policy_and_its_sdk_pass_their_cases() {
    a_new_policy_and_its_sdk_pass_their_cases("python", "py").await;
}

#[tokio::test]
async fn a_new_javascript_policy_and_its_sdk_pass_their_cases() {
    a_new_policy_and_its_sdk_pass_their_cases("js", "js").await;
}

#[tokio::test]
async fn new_rust_rules_pass_their_cases() {
    let (_parent, dir) = scaffold("match", "quarantine", "rust").await;
    plugin(&dir, "test").await.exits(0).prints(&["3 passed, 0 failed"]);
    assert_eq!(inspect(&dir, "match").await["kind"], "quarantine");
}

async fn new_rules_and_their_sdk_pass_their_cases(lang: &str, extension: &str) {
    let (_parent, dir) = scaffold("probe", "quarantine", lang).await;
    wrap_in_probe(&dir, "rules", extension, "rules.yaml");
    plugin(&dir, "test").await.exits(0).prints(&["6 passed, 0 failed"]);
}

#[tokio::test]
async fn new_python_rules_and_their_sdk_pass_their_cases() {
    new_rules_and_their_sdk_pass_their_cases("python", "py").await;
}

#[tokio::test]
async fn new_javascript_rules_and_their_sdk_pass_their_cases() {
    new_rules_and_their_sdk_pass_their_cases("js", "js").await;
}

#[test]
fn the_manual_shows_the_templates_as_they_are() {
    let read = |path: &str| fs::read_to_string(in_repository(path)).unwrap();
    let manual = read("docs/writing-plugins.md");
    for (lang, source) in [("rust", "src/lib.rs"), ("python", "plugin.py"), ("js", "plugin.js")] {
        let (_, rest) = manual.split_once(&format!("```{lang}\n")).unwrap();
        let (first_block, _) = rest.split_once("```").unwrap();
        let template = read(&format!("plugins/scaffold/templates/preflight/{lang}/{source}"));
        assert_has(&template, &[first_block]);
    }
}
