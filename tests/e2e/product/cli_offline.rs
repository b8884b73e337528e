//! The commands that need no cluster, and the habits that all commands share.

use std::{fs, io, os::unix::fs::symlink, process::Stdio};

use haulout_test_guests::{CHANGE_FREEZE, CORE_MODULE, TICKETS};
use k8s_openapi::ByteString;
use serde_json::json;
use tokio::process::Command;

use super::{
    shell::{Ended, HAULOUT, file_with, offline, run},
    steps::{gzip, object},
};

const RULE: &str = "\
plugins:
  - name: rule
    source: builtin:cel
    settings:
      expression: 'true'
";

async fn check(text: &str) -> Ended {
    let file = file_with(text);
    run(offline(&["config", "check"]).arg(file.path())).await
}

/// A ConfigMap with `config` as a block, which begins on its line 7.
fn manifest(name: &str, config: &str) -> String {
    let block = config.trim_end().replace('\n', "\n    ");
    let head = format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n");
    format!("{head}data:\n  config.yaml: |\n    {block}\n")
}

#[tokio::test]
async fn crds_prints_the_same_as_yaml_and_as_json() {
    let printed = run(&mut offline(&["crds"])).await.exits(0);
    printed.complains(&["do not apply nodedrains.storagenode.io where its vendor"]);
    let yaml: Vec<serde_json::Value> = serde_saphyr::from_multiple(&printed.out).unwrap();
    let json = run(&mut offline(&["crds", "-o", "json"])).await.exits(0).json();
    assert_eq!(json!(yaml), json!(haulout_api::crds()));
    assert_eq!(json, json!({"apiVersion": "v1", "kind": "List", "items": yaml}));
}

#[tokio::test]
async fn config_check_accepts_what_the_operator_would() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let map = manifest("haulout", RULE);
    let list = format!("apiVersion: v1\nkind: List\nitems:\n- {}", map.replace('\n', "\n  "));
    for text in [RULE, &windows(RULE), &map, &windows(&map), &list] {
        check(text).await.exits(0).prints(&["The configuration is valid: 8 plugins"]);
    }
    for text in ["", "# nothing yet\n"] {
        check(text).await.exits(0).prints(&["The configuration is valid: 7 plugins"]);
    }
}

#[tokio::test]
async fn config_check_counts_lines_from_the_top_of_the_file() {
    let (misspelt, unparsed) =
        (RULE.replace("source", "sorce"), RULE.replace("'true'", "'true &&'"));
    let after_another =
        format!("{}---\n{}", manifest("other", "a: b"), manifest("haulout", &misspelt));
    let data = json!({"config.yaml": misspelt});
    let quoted = object("ConfigMap", &json!({"name": "haulout"}), "data", &data);
    for (text, error) in [
        (&misspelt, r#"line 3: plugins[0].sorce: unknown key "sorce"; did you mean "source"?"#),
        (&unparsed, "line 5: plugins[0].settings.expression: plugin rule: "),
        (&manifest("haulout", &misspelt), "line 9: plugins[0].sorce"),
        (&manifest("haulout", &unparsed), "line 11: plugins[0].settings.expression"),
        (&after_another, "line 17: plugins[0].sorce"),
        (&quoted, "within config.yaml, line 3: plugins[0].sorce"),
        (&manifest("hualout", RULE), r#"only the ConfigMap named haulout, not "hualout""#),
        (&RULE.replace("source: ", "source:\u{a0}"), "replace the no-break space on line 3"),
    ] {
        check(text).await.exits(1).complains(&[error]);
    }

    let file = file_with(&misspelt);
    let piped = run(offline(&["config", "check", "-"]).stdin(file.reopen().unwrap())).await;
    piped.exits(1).complains(&["standard input: line 3"]);
    let absent = run(&mut offline(&["config", "check", "/dev/null/config.yaml"])).await;
    absent.exits(2).complains(&["cannot read /dev/null/config.yaml"]);
}

#[tokio::test]
async fn config_check_asks_the_plugins_it_can_reach_and_names_the_others() {
    let config = |source: &str| {
        format!("plugins:\n- name: freeze\n  source: {source}\n  settings:\n    exempt: n1\n")
    };
    let (file, directory) = (file_with(config("file:freeze.wasm")), tempfile::tempdir().unwrap());
    let mut command = offline(&["config", "check"]);
    let unreached = run(command.arg(file.path())).await.exits(0);
    unreached.prints(&["1 more not checked"]).complains(&["plugin freeze", "pass --plugin-dir"]);

    command.arg("--plugin-dir").arg(directory.path());
    run(&mut command)
        .await
        .exits(1)
        .complains(&["plugin freeze cannot load: file:freeze.wasm is not in"]);
    fs::write(directory.path().join("freeze.wasm"), CHANGE_FREEZE).unwrap();
    run(&mut command).await.exits(1).complains(&["line 5: plugins[0].settings.exempt"]);

    let map = manifest("haulout", &config("configmap:code/freeze.wasm"));
    check(&map).await.exits(0).complains(&["pass --cluster"]);
    let data = json!({"freeze.wasm": ByteString(gzip(CHANGE_FREEZE))});
    let code = object("ConfigMap", &json!({"name": "code"}), "binaryData", &data);
    check(&format!("{map}---\n{code}")).await.exits(1).complains(&["line 11: plugins[0].settings"]);
}

#[tokio::test]
async fn plugin_inspect_describes_a_component_or_says_what_is_wrong_with_it() {
    let inspect = async |bytes: &[u8], flags: &[&str]| {
        let file = file_with(bytes);
        run(offline(&["plugin", "inspect"]).arg(file.path()).args(flags)).await
    };
    inspect(TICKETS, &[]).await.exits(0).prints(&[
        "Name: tickets",
        "Kind: preflight",
        "Needs: kubernetes: get configmaps; http: api",
        r#"configMap "change-tickets""#,
    ]);
    let plain = inspect(TICKETS, &["-ojson"]).await.json();
    assert_eq!(plain["bytes"], TICKETS.len());
    assert_eq!(inspect(&gzip(TICKETS), &["-oyaml"]).await.yaml(), plain);
    inspect(CORE_MODULE, &[]).await.exits(2).complains(&["is a core WebAssembly module"]);

    let builtin = async |name| run(&mut offline(&["plugin", "inspect", name])).await;
    builtin("builtin:cel").await.exits(0).prints(&["expression (required)"]);
    builtin("builtin:capacty").await.exits(2).complains(&[r#"did you mean "capacity"?"#]);
    let all = run(&mut offline(&["plugin", "list", "--bundled"])).await;
    all.exits(0).prints(&[
        "\ncapacity preflight",
        "\npod-annotations annotation",
        "\nrule-sets quarantine",
    ]);
}

#[tokio::test]
async fn it_answers_to_the_name_of_a_kubectl_plugin() {
    let directory = tempfile::tempdir().unwrap();
    let link = directory.path().join("kubectl-haulout");
    symlink(HAULOUT, &link).unwrap();
    let help = run(Command::new(link).args(["drain", "--help"])).await;
    help.exits(0).prints(&["Usage: kubectl haulout drain"]);
}

#[tokio::test]
async fn a_closed_standard_output_ends_it_quietly() {
    for args in [&["crds"][..], &["crds", "-ojson"], &["plugin", "inspect", "builtin:webhook"]] {
        let (_, writer) = io::pipe().unwrap();
        let child = offline(args).stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
        let ended = child.wait_with_output().await.unwrap();
        assert_eq!((ended.status.code(), &*String::from_utf8_lossy(&ended.stderr)), (Some(2), ""));
    }
}
