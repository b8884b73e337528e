//! Plugins that misbehave, and files that are not plugins.

use std::fs;

use haulout_lab::until;
use haulout_test_guests::{ACT_LABEL, CORE_MODULE, POLICY_PROBE, PROBE, WRONG_WORLD};

use super::{shell::haulout, steps::*};
use crate::support::Site;

/// The act, the outcome that its metric counts, and what the user is told.
const HOSTILE: [(&str, &str, &str); 8] = [
    ("loop", "timeout", "it did not answer within 1s; fix it, or raise limits.timeout"),
    ("trap", "trap", "it crashed: "),
    ("recurse", "stack", "it overflowed its stack; fix the recursion"),
    ("allocate", "memory", "it needed more than 64Mi of memory; fix it, or raise limits.memory"),
    ("flood", "log", "it logged more than 64Ki in one call; have it log less, or raise limits.log"),
    ("huge", "output", "it handed the host more than 1Mi at once; fix it, or raise limits.output"),
    ("get", "denied", "to grants.kubernetes"),
    ("nothing", "contract", "report this to its author"),
];

#[tokio::test]
async fn a_hostile_check_holds_its_node_while_other_checks_and_nodes_go_on() {
    let (site, operator) = site_with_probe(&["good"]).await;
    let only_loop = format!("nodeSelector: {{matchLabels: {{{ACT_LABEL}: loop}}}}");
    let not_loop = format!("{{key: {ACT_LABEL}, operator: NotIn, values: [loop]}}");
    let not_loop = format!("nodeSelector: {{matchExpressions: [{not_loop}]}}");
    site.configure(&probes(&[
        &format!("name: hasty, {only_loop}, limits: {{timeout: 1s}}"),
        &format!("name: hostile, {not_loop}, grants: {{log: true}}"),
        "name: sound, settings: {act: pass}",
    ]))
    .await;
    for (act, ..) in HOSTILE {
        site.add_node(act).label(ACT_LABEL, act).await;
        site.request(act).await;
    }

    for (act, outcome, words) in HOSTILE {
        let plugin = if act == "loop" { "hasty" } else { "hostile" };
        let message = held_by_error(&site, act, plugin, words).await;
        event_says(&site, act, "CheckError", &format!("Check {plugin}: {message}")).await;
        assert!(check_says(&site, act, "sound", "passed").await.passed);
        let series =
            format!(r#"haulout_plugin_calls_total{{plugin="{plugin}",outcome="{outcome}""#);
        assert!(operator.metric(&series).await > 0.0, "{series}");
        assert!(!is_cordoned(&site, act).await);
    }
    drain(&site, "good").await;
    assert_eq!(operator.get("/readyz").await.0, 200);

    label(&site, "trap", ACT_LABEL, None).await;
    drained(&site, "trap").await;
}

#[tokio::test]
async fn a_policy_that_fails_or_breaks_keeps_pods_in_place() {
    let site = Site::new(&["n1", "n2"]).await;
    site.add_pod("web").on("n1").managed().await;
    drop_file(&site, "policy.wasm", POLICY_PROBE);
    let _operator = site.operator().await;
    let policy = |act: &str| {
        probes(&[&format!("name: mine, source: 'file:policy.wasm', settings: {{act: {act}}}")])
    };
    let held = async |words: &str| {
        let message = async || site.blocked("n1", "web", "PolicyError").await;
        until(words, message, |message| message.contains(words)).await;
    };
    site.configure(&policy("error")).await;
    site.request("n1").await;
    held("policy mine cannot say whether it may go: told to err").await;

    site.configure(&policy("wait")).await;
    site.blocked("n1", "web", "PolicyWait").await;
    remove_file(&site, "policy.wasm");
    held("file:policy.wasm is not in ").await;
    assert_eq!(site.pods_on("n1").await, ["web"]);

    drop_file(&site, "policy.wasm", POLICY_PROBE);
    site.configure(&policy("proceed")).await;
    drained(&site, "n1").await;
}

#[tokio::test]
async fn a_file_that_cannot_load_holds_work_by_name_until_it_is_mended() {
    let site = Site::new(&["n1", "n2"]).await;
    let operator = site.operator().await;
    drain(&site, "n2").await;
    let (large, too_large) = (vec![0; 64 << 20], "is 64 MiB or more, counted after gzip is undone");
    let (packed, bomb) = (gzip(PROBE), gzip(&large));
    let files = [
        ("empty", &[][..], "is empty; copy the component again"),
        ("half", &PROBE[..PROBE.len() / 2], "is cut short, as if half written; copy it again"),
        ("half-packed", &packed[..packed.len() / 2], "is cut short"),
        ("page", b"<html>404</html>", "is not WebAssembly; give a compiled component"),
        ("module", CORE_MODULE, "is a core WebAssembly module, not a component; make one"),
        ("world", WRONG_WORLD, "exports none of haulout:plugin/preflight,"),
        ("large", &large, too_large),
        ("bomb", &bomb, too_large),
    ];
    for (name, bytes, _) in files {
        drop_file(&site, &format!("{name}.wasm"), bytes);
    }
    drop_file(&site, "README.md", b"not a plugin, and not named like one");
    put_config_map(&site, "stored", "stored.wasm.gz", &bomb, true).await;
    site.request("n1").await;

    for (name, _, cause) in files {
        let cause = format!("file:{name}.wasm {cause}");
        held_by_error(&site, "n1", name, &cause).await;
        event_says(&site, "haulout-state", "PluginBroken", &cause).await;
        assert!(operator.metric(&format!(r#"haulout_plugin_broken{{plugin="{name}""#)).await > 0.0);
    }
    held_by_error(&site, "n1", "stored", too_large).await;
    haulout(&site, "status").await.prints(&["Problem: plugin empty cannot load: file:empty.wasm"]);
    haulout(&site, "plugin list").await.prints(&["file:page.wasm - - enforce Broken"]);
    site.release("n2").await;
    assert!(!is_cordoned(&site, "n1").await && !is_cordoned(&site, "n2").await);

    for (name, ..) in files {
        fs::write(site.plugin_dir().join(format!("{name}.wasm")), PROBE).unwrap();
    }
    put_config_map(&site, "stored", "stored.wasm.gz", &packed, true).await;
    drained(&site, "n1").await;
    assert!(operator.metric("haulout_plugin_broken").await < 1.0);
}

#[tokio::test]
async fn a_plugin_directory_that_cannot_be_read_holds_work() {
    let site = Site::new(&["n1"]).await;
    fs::remove_dir(site.plugin_dir()).unwrap();
    let _operator = site.operator().await;
    site.request("n1").await;

    held_by_error(&site, "n1", "--plugin-dir", "create it, or correct --plugin-dir").await;
    site.event("haulout-state", "PluginBroken").await;
    haulout(&site, "plan n1").await.exits(1).prints(&["the operator cannot load it: cannot read"]);

    fs::create_dir(site.plugin_dir()).unwrap();
    drained(&site, "n1").await;
}
