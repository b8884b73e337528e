use haulout_sdk::testing::{Host, configure, json, node, pod};
use haulout_sdk::{Verdict, Workflow};

use super::*;

fn host() -> Host {
    Host::new(node("n").label("pool", "gpu"))
        .pod(pod("shop", "web").spec(json!({"priority": 5})))
        .workflow(Workflow::NodeDrain)
        .reason("CHG-7")
        .now(3_600_000)
}

fn check(host: &mut Host, expression: &str) -> Result<Answer> {
    host.check::<Cel>(json!({"expression": expression}))
}

fn refusal(expression: &str) -> String {
    let error = configure::<Cel>(json!({"expression": expression})).err().expect(expression);
    assert_eq!(error.path, ["expression"]);
    error.message
}

#[test]
fn a_label_test_works_on_a_node_without_labels() {
    let settings = json!({
        "expression": r#"!("example.com/database" in node.metadata.labels)"#,
        "message": "database nodes need a change ticket",
    });
    let answer = |node| Host::new(node).check::<Cel>(settings.clone()).unwrap();
    assert_eq!(answer(node("n")), Answer::pass());
    assert_eq!(
        answer(node("n").label("example.com/database", "")),
        Answer::fail("database nodes need a change ticket")
    );
}

#[test]
fn every_variable_has_its_value() {
    for expression in [
        "node.metadata.labels.pool == 'gpu' && size(node.metadata.annotations) == 0",
        "pods.all(p, p.spec.priority + 1 == 6 && !('a' in p.metadata.annotations))",
        "workflow == 'NodeDrain' && reason.matches('^CHG-[0-9]+$')",
        "now.getHours() == 1 && now.getHours('Europe/Berlin') == 2",
        "node.spec.?unschedulable.orValue(false) == false && optional.of(1).hasValue()",
        "type(reason) == string && reason.lowerAscii().split('-')[0] == 'chg'",
    ] {
        assert_eq!(check(&mut host(), expression).unwrap(), Answer::pass(), "{expression}");
    }
}

#[test]
fn only_what_the_expression_uses_is_read() {
    for (expression, reads) in [
        ("reason != ''", vec![]),
        ("[1].all(node, node > 0)", vec![]),
        ("has(node.spec)", vec!["get nodes"]),
        ("pods.all(pods, has(pods.spec))", vec!["list pods"]),
    ] {
        let mut host = host();
        assert_eq!(check(&mut host, expression).unwrap(), Answer::pass());
        assert_eq!(host.reads(), reads, "{expression}");
    }
}

#[test]
fn an_expression_on_the_clock_is_asked_again() {
    let answer = check(&mut host(), "now.getHours() > 20").unwrap();
    assert_eq!(answer.verdict(), Verdict::Wait(Some(10_000)));
    assert_eq!(answer.message(), "`now.getHours() > 20` is false");
    let by_function = check(&mut host(), "now() != now").unwrap();
    assert_eq!(by_function.verdict(), Verdict::Wait(Some(10_000)));
}

#[test]
fn mistakes_are_refused_with_the_settings() {
    assert!(refusal("node.metadata ==").starts_with("not valid CEL at 1:17"));
    assert!(refusal("nodes.spec == 1").contains("did you mean `node`?"));
    assert!(refusal("pods.all(p, true) && p.ready").contains("unknown variable `p`"));
    assert!(refusal("{'a': cluster}.a").contains("the variables are `node`"));
    assert!(refusal("nonesuch(node)").contains("unknown function `nonesuch`"));
}

#[test]
fn an_expression_that_fails_is_an_error() {
    let error = check(&mut host(), "node.spec.absent").unwrap_err().to_string();
    assert!(error.contains("test for it first"), "{error}");
}
