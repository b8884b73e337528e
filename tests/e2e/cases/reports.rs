//! What `plugin test` finds, prints and exits with.

use std::{fs, os::unix::fs::PermissionsExt};

use haulout_test_guests::{CORE_MODULE, PROBE, TICKETS};
use serde_json::json;

use super::Desk;
use crate::support::shell::{offline, run};

const PASSING: &str = "name: fine\nlimits: {timeout: 5m}\nexpect: {verdict: pass}\n";

#[tokio::test]
async fn a_failure_shows_its_place_the_difference_and_the_log() {
    let desk = Desk::with("a.wasm", PROBE);
    let failing = "name: mistaken
settings: {act: log, message: \"two\\nlines\\e[2J\"}
limits: {timeout: 5m}
expect: {verdict: wait, messageContains: logged}";
    desk.put("cases/a.yaml", format!("{PASSING}---\n{failing}"));

    let text = desk.haulout("plugin test a.wasm").await.exits(1);
    text.prints(&["pass ", " MiB fine\nFAIL ", " ms ", "mistaken\n cases/a.yaml:5 "]);
    text.prints(&["- verdict: wait\n + verdict: pass\n message: logged\n"]);
    text.prints(&[r"info: two\nlines\u{1b}[2J", "1 passed, 1 failed"]);

    let report = desk.haulout("plugin test a.wasm -o json").await.exits(1).json();
    assert_eq!([&report["passed"], &report["failed"]], [1, 1]);
    let case = &report["cases"][1];
    let facts = [&case["file"], &case["line"], &case["passed"], &case["answer"]["verdict"]];
    assert_eq!(json!(facts), json!(["cases/a.yaml", 5, false, "pass"]));
    assert!(case["seconds"].as_f64().unwrap() > 0.0);
    let yaml = desk.haulout("plugin test a.wasm -o yaml").await.exits(1).yaml();
    assert_eq!(yaml["cases"][1]["difference"], case["difference"]);

    let one = desk.haulout("plugin test a.wasm --filter fin -v").await.exits(0);
    one.prints(&["message: passed", "1 passed, 0 failed"]);
}

#[tokio::test]
async fn memory_is_the_peak_of_each_case() {
    let desk = Desk::with("a.wasm", PROBE);
    desk.put("cases/a.yaml", format!("settings: {{act: allocate, bytes: 20000000}}\n{PASSING}"));
    desk.put("cases/b.yaml", PASSING);
    let report = desk.haulout("plugin test a.wasm -o json").await.exits(0).json();
    let [freed, idle] = [0, 1].map(|index| report["cases"][index]["memoryBytes"].as_u64().unwrap());
    assert!(idle > 0 && (19_000_000..22_000_000).contains(&(freed - idle)), "{freed}, {idle}");
}

#[tokio::test]
async fn a_request_with_no_reply_fails_a_case_that_the_plugin_passes() {
    let desk = Desk::with("a.wasm", PROBE);
    let case = "settings: {act: http, http: {path: /b, query: [[c, d e]]}}
grants: {http: [{name: api, url: 'https://api.invalid'}]}";
    desk.put("cases/a.yaml", format!("{PASSING}{case}\nhttp: [{{endpoint: api, path: /a}}]"));
    let request = r#"{endpoint: api, method: GET, path: "/b", query: {c: "d e"}}"#;
    let ended = desk.haulout("plugin test a.wasm").await.exits(1);
    ended.prints(&["verdict: pass", &format!("no canned reply for {request}")]);

    desk.put("cases/a.yaml", format!("{PASSING}{case}\nhttp: [{request}]"));
    desk.haulout("plugin test a.wasm").await.exits(0);
}

#[tokio::test]
async fn cases_come_from_the_files_and_folders_that_are_named() {
    let desk = Desk::with("a.wasm", PROBE);
    for file in ["cases/b.YML", "cases/a/deep.yaml", "other.txt"] {
        desk.put(file, PASSING);
    }
    for stray in ["cases/README.md", "cases/.b.yaml"] {
        desk.put(stray, "not: a case");
    }
    let report = desk.haulout("plugin test a.wasm other.txt cases -o json").await.exits(0).json();
    let files: Vec<_> = report["cases"].as_array().unwrap().iter().map(|c| &c["file"]).collect();
    assert_eq!(files, ["other.txt", "cases/a/deep.yaml", "cases/b.YML"]);
}

#[tokio::test]
async fn a_plugins_folder_is_found_from_inside_from_outside_and_from_its_cases() {
    let desk = Desk::with("gate/cases/a.yaml", PASSING.as_bytes());
    desk.put("gate/pyproject.toml", "project.name = 'gate'\ntool.haulout.kind = 'preflight'");
    for source in ["plugin.py", "wit/empty", "vendor/haulout-sdk/empty"] {
        desk.put(&format!("gate/{source}"), "");
    }
    // It can build only once, so the later runs succeed only by leaving its output as it is.
    let script = r#"#!/bin/sh
        [ "$1" = --version ] && echo 0.25.1 && exit
        until [ "$1" = --output ]; do shift; done
        /bin/mv "$PATH/probe.wasm" "$2""#;
    let tool = desk.put("tools/componentize-py", script);
    fs::set_permissions(&tool, fs::Permissions::from_mode(0o755)).unwrap();
    desk.put("tools/probe.wasm", PROBE);
    for (folder, paths, file) in [
        ("gate", &[][..], "cases/a.yaml"),
        ("gate/cases", &["a.yaml"], "a.yaml"),
        (".", &["gate"], "gate/cases/a.yaml"),
        (".", &["gate/cases/a.yaml"], "gate/cases/a.yaml"),
    ] {
        let mut command = offline(&["plugin", "test", "-ojson"]);
        command.env("PATH", tool.parent().unwrap());
        let ended = run(command.args(paths).current_dir(desk.0.path().join(folder))).await;
        assert_eq!(ended.exits(0).json()["cases"][0]["file"], file);
    }
}

#[tokio::test]
async fn a_run_that_would_prove_nothing_is_an_error() {
    let desk = Desk::with("a.wasm", PROBE);
    desk.put("module.wasm", CORE_MODULE);
    desk.put("good.yaml", PASSING);
    desk.put("none/README.md", "");
    desk.put("blank.yaml", "# name: fine\n---\n");
    desk.put("idle.yaml", format!("{PASSING}---\nname: idle\n"));
    desk.put("typo.yaml", format!("{PASSING}---\n{PASSING}nod: {{}}\n"));
    desk.put("broken.yaml", format!("{PASSING}node: [\n"));
    desk.put(
        "ca.yaml",
        format!("{PASSING}grants:\n  http: [{{name: a, url: 'https://a.invalid', caBundle: b}}]"),
    );
    for row in [
        "a.wasm => cannot read cases from cases",
        "a.wasm none => there are no cases in none",
        "a.wasm blank.yaml => there are no cases in blank.yaml",
        r#"a.wasm good.yaml --filter other => no case has "other" in its name"#,
        "a.wasm good.yaml idle.yaml => idle.yaml: line 5: expect: say which `verdict`",
        r#"a.wasm typo.yaml => typo.yaml: line 8: nod: unknown key "nod"; did you mean "node"?"#,
        "a.wasm broken.yaml => not valid YAML",
        "a.wasm a.wasm => a.wasm: it is not UTF-8",
        "a.wasm ca.yaml => ca.yaml: line 5: grants.http[0].caBundle: holds no certificate",
        "module.wasm good.yaml => module.wasm is a core WebAssembly module",
        r#"builtin:capacty good.yaml => did you mean "capacity"?"#,
        "good.yaml => name a .wasm file before the cases",
    ] {
        let (arguments, complaint) = row.split_once(" => ").unwrap();
        let ended = desk.haulout(&format!("plugin test {arguments}")).await.exits(2);
        assert_eq!(ended.complains(&[complaint]).out, "");
    }
}

#[tokio::test]
async fn the_manuals_first_case_passes() {
    let manual = include_str!("../../../docs/testing-plugins.md");
    let desk = Desk::with("tickets.wasm", TICKETS);
    let case = manual.split("```").find_map(|block| block.strip_prefix("yaml")).unwrap();
    desk.put("cases/open.yaml", format!("{case}limits: {{timeout: 5m}}"));
    desk.haulout("plugin test tickets.wasm cases/").await.exits(0).prints(&["1 passed"]);
}
