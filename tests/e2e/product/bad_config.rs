//! Configurations that the operator refuses, and odd ones that it accepts.

use haulout_lab::{eventually, until};
use k8s_openapi::api::core::v1::ConfigMap;
use rustix::process::Signal;

use super::{shell::haulout, steps::*};
use crate::support::{NAMESPACE, Site};

/// Each would let the node go if any part of it took effect.
const INVALID: [(&str, &str); 7] = [
    (
        "plugins: []\nbugdets: []\n",
        r#"line 2: bugdets: unknown key "bugdets"; did you mean "budgets"?"#,
    ),
    ("# mine\nplugins: 7\n", "line 2: plugins: invalid type: integer `7`, expected a list"),
    (
        "plugins:\n- name: capacity\n- name: capacity\n",
        r#"line 3: plugins[1].name: "capacity" is used twice"#,
    ),
    (
        "plugins:\n- name: rule\n  source: builtin:cel\n  settings:\n    expression: 'true &&'\n",
        "line 5: plugins[0].settings.expression: plugin rule: ",
    ),
    (
        "plugins:\n- name: rule\n  source: builtin:cell\n",
        r#"line 3: plugins[0].source: no bundled plugin is called "cell"; did you mean "cel"?"#,
    ),
    ("plugins:\n- name: a\n   mode: b\n", "line 3: not valid YAML"),
    ("plugins: []\nplugins: []\n", "line 2: not valid YAML"),
];

#[tokio::test]
async fn an_invalid_edit_is_refused_whole_and_the_last_good_one_outlives_a_restart() {
    let (site, mut operator) = site_with_probe(&["n1"]).await;
    let good = probes(&[GATE]);
    site.configure(&good).await;
    site.request("n1").await;
    site.blocked("n1", "gate", "CheckWaiting").await;

    for (yaml, cause) in INVALID {
        site.write_config(yaml).await;
        let note = event_says(&site, "haulout", "InvalidConfiguration", cause).await;
        assert_has(&note, &["config.yaml is refused, and the last good one stays in force"]);
    }
    site.delete::<ConfigMap>(&format!("{NAMESPACE}/haulout-state")).await;
    site.wait_for(&format!("{NAMESPACE}/haulout-state"), |_: &ConfigMap| true).await;
    assert!(operator.metric("haulout_config_refused").await > 0.0);
    haulout(&site, "status").await.prints(&["Problem: the configuration is refused: line 2"]);
    let plan = haulout(&site, "plan n1").await.exits(1);
    plan.prints(&["Check gate: told to wait"]).complains(&["uses the last good one"]);

    operator.end_with(Signal::TERM).await;
    let operator = site.operator().await;
    site.release("n1").await;
    site.request("n1").await;
    site.blocked("n1", "gate", "CheckWaiting").await;

    // Going back to the text in force changes nothing, but is still announced.
    let announced = site.events("haulout", "ConfigurationApplied").await.len();
    site.write_config(&good).await;
    let applied = async || site.events("haulout", "ConfigurationApplied").await;
    until("word that it is in force", applied, |all| all.len() > announced).await;
    eventually("no refusal", async || operator.metric("haulout_config_refused").await < 1.0).await;
    assert!(!is_cordoned(&site, "n1").await);

    site.delete::<ConfigMap>(&format!("{NAMESPACE}/haulout")).await;
    drained(&site, "n1").await;
}

#[tokio::test]
async fn with_no_good_one_work_is_held_and_odd_text_is_accepted() {
    let site = Site::new(&["n1"]).await;
    put_config_map(&site, "haulout", "config.yml", b"plugins: []", false).await;
    let _operator = site.operator().await;
    site.request("n1").await;

    let cause = r#"has the key "config.yml" but not "config.yaml"; rename it"#;
    held_by_error(&site, "n1", "config.yaml", cause).await;
    assert_has(
        &event_says(&site, "haulout", "InvalidConfiguration", cause).await,
        &["planned work waits"],
    );
    for (yaml, cause) in &INVALID[2..5] {
        site.write_config(yaml).await;
        held_by_error(&site, "n1", "config.yaml", cause).await;
    }
    assert!(!is_cordoned(&site, "n1").await);

    let rule =
        "plugins:\n- name: rule\n  source: builtin:cel\n  settings:\n    expression: 'false'\n";
    site.configure(&format!("\u{feff}{}", rule.replace('\n', "\r\n"))).await;
    site.blocked("n1", "rule", "CheckFailed").await;
    site.configure("# plugins:\n#   - name: rule\n").await;
    drained(&site, "n1").await;
    site.configure("").await;
}
