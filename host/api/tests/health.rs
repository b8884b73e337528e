//! The sections `quarantine` and `validation`, as users write them.

use haulout_api::config::{Document, quarantine::ConditionStatus};

#[test]
fn a_conditions_status_needs_no_quotes() {
    let text =
        "quarantine: {nodeConditions: [{type: A, status: False}, {type: B, status: 'True'}]}";
    let rules = Document::parse(text).unwrap().config.quarantine.node_conditions;
    assert!(rules.iter().map(|it| it.status).eq([ConditionStatus::False, ConditionStatus::True]));
}

#[test]
fn a_mistake_is_refused_with_its_place_and_its_fix() {
    let repair = |actions: &str, more: &str| {
        let template = format!("{{apiVersion: a.io/v1, kind: Reboot{more}}}");
        format!(
            "quarantine: {{repairs: [{{name: r, actions: [{actions}], template: {template}}}]}}"
        )
    };
    assert!(Document::parse(&repair("RESTART_VM, RESTART_BM, reseat-cable", "")).is_ok());
    for (text, words) in [
        (
            repair("RESTART_BN", ""),
            "actions[0]: unknown action \"RESTART_BN\"; did you mean \"RESTART_BM\"?",
        ),
        (repair("NONE", ", spec: {node: '{{ .Node }}'}"), "template.spec.node: unknown input"),
        (repair("NONE", ", metadata: {name: x}"), "template.metadata: the operator names"),
        (
            "quarantine: {drainRules: [{name: a, mode: Immediate, timeout: 1h}]}".into(),
            "timeout: applies only",
        ),
        ("quarantine: {circuitBreaker: {percentage: 0}}".into(), "use from 1 to 100"),
        ("validation: {afterRepair: {}}".into(), "afterRepair.tests: no test is configured"),
        (
            "validation: {tests: {diag: {}}}".into(),
            "tests.diag: a test that runs as a Job needs an image",
        ),
        (
            "validation: {readinessCriteria: [{name: a, expression: 'node =='}]}".into(),
            "not valid CEL at 1:8",
        ),
    ] {
        let error = Document::parse(&text).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
