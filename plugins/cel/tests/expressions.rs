//! The language, and the limits that keep it safe outside a sandbox.

#![allow(clippy::unwrap_used, reason = "helpers fail the test that calls them")]

use haulout_cel::{Expression, NOW};
use serde_json::json;

fn parse(source: &str) -> Result<Expression, String> {
    Expression::parse(source, &["node", "event"])
}

fn test(source: &str) -> Result<bool, String> {
    let node = json!({
        "metadata": {"name": "n", "labels": {"a/b": "c"}, "created": "1970-01-01T00:50:00Z"},
        "status": {"allocatable": {"gpu": "8", "memory": "1.5Gi"}, "port": 10250},
    });
    let event = json!({"action": 15.0, "codes": null, "metadata": null, "sizes": [1.0, 2.5]});
    parse(source)?.test(&[("node", &node), ("event", &event)], 3_600_000)
}

#[test]
fn the_language_has_what_rules_and_criteria_are_written_in() {
    for source in [
        "event.action == 15 && 15 == event.action && event.action != 24 && event.action > 14",
        "event.action in [15, 24] && 1 in event.sizes && !(2 in event.sizes)",
        "node.status.port + 1 == 10251 && node.status.port < 10250.5",
        "event.codes == null && event.sizes != null && node.metadata != null",
        "!has(event.metadata.key) && !has(node.spec) && has(node.metadata.labels)",
        "node.metadata.labels['a/b'] == 'c' && size(node.metadata.labels) == 1",
        "node['metadata'].name == 'n' && size(node) == 2",
        "node.?spec.?unschedulable.orValue(true) && optional.of(1).optMap(x, x + 1).value() == 2",
        "'A-b'.lowerAscii().split('-') == ['a', 'b'] && strings.quote('a') == '\"a\"'",
        "'%s!'.format([node.metadata.name]).matches('^n!$') && type(1) == int",
        "now() - timestamp(node.metadata.created) == duration('10m')",
        "quantity(node.status.allocatable.gpu) > 0",
        "quantity(node.status.allocatable.memory) == 1610612736",
        "quantity('300m') == 0.3 && quantity('-2k') == -2000 && quantity('12e3') == 12000",
        "quantity('1E') == 1e18 && quantity('1E-3') == 0.001",
    ] {
        assert_eq!(test(source), Ok(true), "{source}");
        assert_eq!(test(&format!("!({source})")), Ok(false), "{source}");
    }
}

#[test]
fn a_mistake_is_refused_with_its_place() {
    for (source, refusal) in [
        ("node.metadata ==", "not valid CEL at 1:17"),
        ("", "not valid CEL at 1:1"),
        ("true &&\n  'é' == nodes.x", "unknown variable `nodes` at 2:10; did you mean `node`?"),
        ("[1].all(p, true) && p", "variable `p` at 1:21; the variables are `node`, `event`"),
        ("now > timestamp(0)", "unknown variable `now`"),
        ("node.name.beginsWith('a')", "unknown function `beginsWith` at 1:21"),
        ("sets.contains([1], [1])", "unknown variable `sets` at 1:1"),
        ("now(1) == 1", "unknown function `now`"),
        ("Thing{a: 1}", "unknown type `Thing`"),
    ] {
        let error = parse(source).unwrap_err();
        assert!(error.contains(refusal), "{source}: {error}");
    }
}

#[test]
fn what_cannot_be_evaluated_is_an_error_and_never_false() {
    for (source, cause) in [
        ("node.metadata.name", "must be true or false, but its type is string"),
        ("node.spec.absent", "test for it first"),
        ("'79' in event.codes", "null"),
        ("1 / 0 == 1", "Division by zero"),
        ("9223372036854775807 + 1 > 0", "Overflow"),
        ("duration('-9999999999h') > duration('0')", "duration"),
        ("node.metadata.name.matches('(')", "not a valid regex"),
    ] {
        let error = test(source).unwrap_err();
        assert!(error.contains(cause), "{source}: {error}");
    }
    for text in ["", "Gi", "1GB", "1.2.3", "1e", "inf", "NaN", "1e999", "1 Gi", "1é"] {
        let error = test(&format!("quantity('{text}') > 0")).unwrap_err();
        assert!(error.contains("is not a quantity"), "{text}: {error}");
    }
}

#[test]
fn it_tells_what_it_reads() {
    let shadowed = parse("[1].all(node, node > 0) && event.a").unwrap();
    assert!(shadowed.mentions("event") && !shadowed.mentions("node") && !shadowed.mentions(NOW));
    assert!(parse("now() > timestamp(0)").unwrap().mentions(NOW));
    for (source, stays) in [
        ("'a' in node.metadata.labels && node.?metadata['labels'].b == event.c", true),
        ("node.metadata.labels.exists(key, key == node.metadata.name)", false),
        ("node.metadata[event.field] == 1", false),
        ("[node].all(n, has(n.metadata.labels))", false),
    ] {
        let known: &[&[&str]] = &[&["metadata", "labels"]];
        assert_eq!(parse(source).unwrap().stays_within("node", known), stays, "{source}");
    }
}

#[test]
fn an_unknown_field_is_refused_unless_it_is_asked_for() {
    let check = |source| parse(source).unwrap().require_fields("event", &["isFatal", "agent"]);
    assert_eq!(check("event.isFatal && node.anything"), Ok(()));
    assert_eq!(check("has(event.newer) && event.newer > 1"), Ok(()));
    let refusal = "unknown field `isfatal` at 1:2; did you mean `isFatal`?";
    assert_eq!(check("!event.isfatal"), Err(refusal.into()));
    assert!(check("has(event.labels.a)").is_err());
}

#[test]
fn no_length_or_nesting_overflows_a_small_stack() {
    let attempts = || {
        assert!(parse(&"true && ".repeat(2000)).unwrap_err().contains("longer than"));
        for (before, after) in [
            ("(", ")"),
            ("[", "] != []"),
            ("!(", ")"),
            ("{1: ", "}[1]"),
            ("dyn(", ")"),
            ("[1].all(x, ", ")"),
            ("false ? false : ", ""),
            ("", " == true"),
            ("", ".a"),
            ("", "[0]"),
        ] {
            let nested = |depth| format!("{}true{}", before.repeat(depth), after.repeat(depth));
            let refusal = parse(&nested(8000 / (before.len() + after.len()))).unwrap_err();
            assert!(refusal.starts_with("nested more than"), "{before} {after}: {refusal}");
            let deepest = (1..=40).rev().map(nested).find(|it| parse(it).is_ok()).unwrap();
            let outcome = test(&deepest);
            assert!(!outcome.is_err_and(|error| error.contains("crashed")), "{deepest}");
        }
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(attempts).unwrap().join().unwrap();
}

#[test]
fn no_truncation_of_an_expression_crashes_or_passes() {
    let source = r#"[node].exists(p, {'é': [-1, 0x1u, 2.e3, b"\xff", '\u00e9']}[?"é"] == p.?x)"#;
    for (end, _) in source.char_indices() {
        let error = test(&source[..end]).unwrap_err();
        assert!(!error.contains("crashed"), "{}", &source[..end]);
    }
}
