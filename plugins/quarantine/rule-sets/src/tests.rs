//! What the cases cannot see: which reads a rule costs, and limits too long to write out.

use haulout_sdk::quarantine::Match;
use haulout_sdk::testing::{Host, configure, fault, json, node};
use serde_json::Value;

use super::*;

fn host() -> Host {
    let spec = json!({
        "providerID": "aws:///eu-west-1a/i-1",
        "taints": [{"key": "gpu", "effect": "NoSchedule"}],
    });
    Host::new(node("n").label("pool", "gpu").spec(spec))
}

fn set(name: &str, rules: &[(&str, &str)]) -> Value {
    let rules = rules.iter().map(|(kind, it)| json!({"kind": kind, "expression": it}));
    json!({"name": name, "match": {"all": rules.collect::<Value>()}})
}

fn judge(host: &mut Host, sets: &[Value]) -> Vec<Ruling> {
    host.judge::<Rulebook>(json!({"ruleSets": sets}), &fault("agent", "check")).unwrap()
}

#[test]
fn the_defaults_ask_the_api_server_nothing() {
    let mut host = host();
    let rulings = host.judge::<Rulebook>(json!({}), &fault("nic-health-monitor", "link")).unwrap();
    assert_eq!(rulings, [Match::new("NIC health monitor fatal error ruleset").drain().into()]);
    assert_eq!(host.reads(), [""; 0]);
}

#[test]
fn the_node_is_read_once_and_only_for_what_the_record_lacks() {
    for (expression, reads) in [
        ("node.metadata.name == 'n' && node.metadata.labels.pool == 'gpu'", 0),
        ("node.spec.taints == [{'key': 'gpu', 'effect': 'NoSchedule'}]", 0),
        ("!has(node.spec.unschedulable) && !('a' in node.metadata.annotations)", 0),
        ("node.spec.providerID.startsWith('aws') && !('a' in node.metadata.annotations)", 1),
        ("node.spec.taints.all(taint, !has(taint.timeAdded))", 1),
        ("'providerID' in node.spec && !has(node.status)", 1),
    ] {
        let mut host = host();
        let sets = ["a", "b"].map(|name| set(name, &[("Node", expression)]));
        let both = ["a", "b"].map(|name| Ruling::from(Match::new(name)));
        assert_eq!(judge(&mut host, &sets), both, "{expression}");
        assert_eq!(host.reads().len(), reads, "{expression}");
    }
}

#[test]
fn an_outage_fails_only_the_sets_that_turn_on_the_whole_node() {
    let far = ("Node", "has(node.spec.providerID)");
    let mut host = host().api_outage("etcd is down");
    assert_eq!(judge(&mut host, &[set("settled", &[far, ("HealthEvent", "false")])]), []);
    assert_eq!(host.reads(), [""; 0]);

    let rulings = judge(&mut host, &[set("far", &[far]), set("near", &[("Node", "true")])]);
    let why = "match.all[0]: cannot read the node: etcd is down";
    assert_eq!(rulings, [Ruling::failed("far", why), Match::new("near").into()]);
}

#[test]
fn the_event_has_exactly_the_fields_that_a_rule_may_name() {
    let mut fields = view::EVENT_FIELDS.map(|field| format!("has(event.{field})")).join(" && ");
    fields += " && size(event) == 18";
    assert_eq!(
        judge(&mut host(), &[set("a", &[("HealthEvent", &fields)])]),
        [Match::new("a").into()]
    );
}

#[test]
fn what_the_host_would_refuse_at_a_fault_is_refused_at_load() {
    let valid = set("a", &[("Node", "true")]);
    let with = |key: &str, value| {
        let mut set = valid.clone();
        set[key] = value;
        vec![set]
    };
    for (sets, path) in [
        (vec![valid.clone(); MOST_SETS + 1], ""),
        (with("name", json!("a".repeat(254))), "ruleSets.0.name"),
        (with("validation", json!({"tests": vec!["a"; 17]})), "ruleSets.0.validation.tests"),
        (with("label", json!({"key": "a", "value": "b".repeat(64)})), "ruleSets.0.label.value"),
    ] {
        let error = configure::<Rulebook>(json!({"ruleSets": sets})).err().expect(path);
        assert_eq!(error.path.join("."), path);
    }
    for key in ["-a", "a.", "a b", "é", "/a", "a/", "a/b/c", "Example.com/a", "a..b/c", "a_b/c"] {
        let settings = json!({"ruleSets": with("label", json!({"key": key}))});
        let error = configure::<Rulebook>(settings).err().expect(key);
        assert_eq!(error.path.join("."), "ruleSets.0.label.key");
    }
}
