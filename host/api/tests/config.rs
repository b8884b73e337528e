//! The configuration as users write it, well and badly.

use haulout_api::{
    config::{Config, Document, Mode, Source},
    units::{Duration, Share},
};

const SAMPLE: &str = "\
plugins:
  - name: tickets
    source: configmap:checks/tickets.wasm
    limits: {timeout: 5s}
    settings: {queue: null, enabled: no}
    grants:
      kubernetes: [{apiGroups: [''], resources: [configmaps], verbs: [get], namespaces: [ops]}]
  - {name: capacity, mode: disabled}
budgets:
  - {name: gpus, maxParallel: 2, maxUnavailable: 20%}
drain:
  deadline: 0
";

#[test]
fn a_full_configuration_is_read() {
    let config = Document::parse(SAMPLE).unwrap().config;
    let [tickets, capacity] = &config.plugins[..] else { panic!("{config:?}") };
    let source = Source::ConfigMap { name: "checks".into(), key: "tickets.wasm".into() };
    assert_eq!(tickets.source, Some(source));
    assert_eq!(tickets.limits().timeout, Duration::from_secs(5));
    assert_eq!(tickets.settings.as_ref().unwrap()["enabled"], "no");
    assert_eq!(capacity.mode, Mode::Disabled);
    assert_eq!(config.budgets[0].max_unavailable, Some(Share::Percent(20)));
    assert_eq!(config.drain.time_allowed(), None);
}

#[test]
fn a_bom_and_windows_line_ends_change_nothing() {
    let windows = format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"));
    assert_eq!(Document::parse(&windows).unwrap().config, Document::parse(SAMPLE).unwrap().config);
    let error = Document::parse(&windows.replace("maxParallel", "maxParalel")).unwrap_err();
    assert_eq!(error.line, Some(10));
}

#[test]
fn text_that_says_nothing_is_the_default() {
    for text in ["", "\n", "\u{feff}", "# nothing\n", "---\n", "{}", "plugins:\n#  - name: x\n"] {
        assert_eq!(Document::parse(text).unwrap().config, Config::default(), "{text:?}");
    }
}

#[test]
fn each_fault_is_named_with_its_line_and_fix() {
    for (from, to, expected) in [
        ("budgets:", "budget:", r#"line 9: budget: unknown key "budget"; did you mean "budgets"?"#),
        (
            "mode: disabled",
            "mode: Disabled",
            r#"line 8: plugins[1].mode: unknown value "Disabled"; did"#,
        ),
        (
            "timeout: 5s",
            "timeout: 5",
            r#"line 4: plugins[0].limits.timeout: "5" is not a duration"#,
        ),
        ("timeout: 5s", "timeout: 1h", "line 4: plugins[0].limits.timeout: 1h is out of range"),
        (
            "name: capacity,",
            "name: tickets,",
            r#"line 8: plugins[1].name: "tickets" is used twice"#,
        ),
        ("name: capacity,", "name: capacty,", r#"line 8: plugins[1]: "capacty" needs a source"#),
        (
            "name: gpus",
            "name: 7",
            "line 10: budgets[0].name: invalid type: integer `7`, expected a string; put",
        ),
        ("maxParallel: 2, ", "", "line 10: budgets[0]: missing key `maxParallel`"),
        ("20%", "120%", r#"line 10: budgets[0].maxUnavailable: "120%" is not a number of nodes"#),
        (
            "configmap:checks/",
            "file:../",
            "line 3: plugins[0].source: \"file:../tickets.wasm\" is not",
        ),
        (
            "[configmaps]",
            "[secrets]",
            "line 7: plugins[0].grants.kubernetes[0].resources[0]: plugins never",
        ),
        (
            "[configmaps]",
            "['*']",
            "line 7: plugins[0].grants.kubernetes[0].resources[0]: \"*\" cannot",
        ),
        (
            "[configmaps]",
            "[serviceaccounts/token]",
            "line 7: plugins[0].grants.kubernetes[0].resources[0]:",
        ),
        (
            "[get]",
            "[delete]",
            "line 7: plugins[0].grants.kubernetes[0].verbs[0]: delete can be granted only to a driver",
        ),
        ("[ops]", "null", "line 7: plugins[0].grants.kubernetes[0].namespaces: has no value"),
        ("  deadline: 0", "  deadline: 0\n  deadline: 1h", "line 13: not valid YAML: "),
        (
            "  deadline: 0",
            "  podSelector: {matchLabel: {a: b}}",
            "line 12: drain.podSelector.matchLabel: unknown key",
        ),
        (
            "drain:\n  deadline: 0",
            "cordon:\n  taints: [{key: a, effect: NoExecute}]",
            "line 12: cordon.taints[0].effect: use NoSchedule",
        ),
        ("drain:", "---\ndrain:", "there are several YAML documents"),
    ] {
        assert!(SAMPLE.contains(from), "{from}");
        let error = Document::parse(&SAMPLE.replace(from, to)).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{to}\n     got: {error}\nexpected: {expected}");
    }
}

#[test]
fn a_password_in_a_url_is_refused_without_being_repeated() {
    let text = "plugins: [{name: a, source: 'builtin:webhook', grants: {http: [{name: b, url: 'https://u:hunter2@h/'}]}}]";
    let error = Document::parse(text).unwrap_err().to_string();
    assert!(error.contains("bearerSecret") && !error.contains("hunter2"), "{error}");
}

#[test]
fn a_faulty_oci_entry_is_named_with_its_fix() {
    let source = "source: 'oci://registry.example.com/check:1'";
    for (entry, expected) in [
        ("source: 'oci://me:hunter2@r.example/c:1'".into(), "source: not a valid reference: leave"),
        ("source: 'file:a.wasm', registry: {}".into(), "registry: applies only to an oci://"),
        (format!("{source}, registry: {{plainHTTP: true}}"), r#"did you mean "plainHttp"?"#),
        (format!("{source}, registry: {{pullSecret: ops/login}}"), "give the name alone"),
        (format!("{source}, registry: {{plainHttp: true, caBundle: a}}"), "has no effect"),
        (format!("{source}, registry: {{refresh: 10ms}}"), "refresh: use 1s or more"),
        (format!("{source}, registry: {{timeout: 0}}"), "out of range; use from 1s to 30m"),
    ] {
        let text = format!("plugins: [{{name: a, {entry}}}]");
        let error = Document::parse(&text).unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn oversized_and_explosive_text_is_refused() {
    let huge = "#".repeat(Document::MAX_BYTES + 1);
    let deep = format!("plugins: {}{}", "[".repeat(50_000), "]".repeat(50_000));
    let levels =
        (1..12).map(|n| format!("l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 9].join(",")));
    let aliased = format!("l0: &l0 x\n{}", levels.collect::<String>());
    assert!(Document::parse(&huge).unwrap_err().message.contains("larger than 512 KiB"));
    for text in [deep, aliased] {
        assert!(Document::parse(&text).unwrap_err().message.contains("not valid YAML"));
    }
}
