use haulout_sdk::Verdict;
use haulout_sdk::testing::{Host, configure, json, node};
use serde_json::Value;

use super::*;

fn query(status: u16, reply: impl ToString) -> Result<Answer> {
    let mut host = Host::new(node("n1")).reply("prometheus", "/api/v1/query", status, reply);
    let answer = host.check::<Prometheus>(json!({"query": "busy{node='$node'}"}));
    assert_eq!(host.requests()[0].query, [("query".into(), "busy{node='n1'}".into())]);
    answer
}

fn result(kind: &str, result: &Value) -> Value {
    json!({"status": "success", "data": {"resultType": kind, "result": result}})
}

#[test]
fn a_query_waits_while_it_returns_series_whatever_their_value() {
    assert_eq!(query(200, result("vector", &json!([]))).unwrap().verdict(), Verdict::Pass);
    let series = json!([{"metric": {"__name__": "busy", "node": "n1"}, "value": [1.5, "0"]}]);
    assert_eq!(
        query(200, result("vector", &series)).unwrap(),
        Answer::wait(
            r#"waiting for `busy{node='n1'}` to return nothing; it returns busy{node="n1"}"#
        )
        .named("query")
    );
}

#[test]
fn an_answer_that_proves_nothing_is_an_error() {
    let mut partial = result("vector", &json!([]));
    partial["warnings"] = json!(["store unreachable"]);
    let refused = json!({"status": "error", "errorType": "bad_data", "error": "parse error"});
    for (status, reply, cause) in [
        (200, partial.to_string(), "store unreachable"),
        (200, result("scalar", &json!([1.5, "1"])).to_string(), "returns a scalar"),
        (400, refused.to_string(), "refused the request: parse error"),
        (500, result("vector", &json!([])).to_string(), "answered 500"),
        (200, r#"{"status": "success"}"#.into(), "not as Prometheus does"),
        (401, "Unauthorized".into(), "check its URL and token"),
    ] {
        let error = query(status, reply).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn only_firing_alerts_that_match_hold_the_node() {
    let alert = |name, state, node, severity| {
        let labels = json!({"alertname": name, "node": node, "severity": severity});
        json!({"labels": labels, "annotations": {}, "state": state, "value": "1e+00"})
    };
    let alerts = [
        alert("DiskFull", "firing", "n1", "warning"),
        alert("CephDegraded", "firing", "n2", "critical"),
        alert("Flapping", "pending", "n1", "critical"),
    ];
    let reply = json!({"status": "success", "data": {"alerts": alerts}});
    let mut host = Host::new(node("n1")).reply("prometheus", "/api/v1/alerts", 200, reply);
    for (filter, names) in [
        (json!({}), Some("CephDegraded and DiskFull")),
        (json!({"names": ["CephDegraded", "Flapping"]}), Some("CephDegraded")),
        (json!({"nodeLabel": "node"}), Some("DiskFull")),
        (json!({"nodeLabel": "node", "matchLabels": {"severity": "critical"}}), None),
    ] {
        let wait = |names| Answer::wait(format!("waiting for {names} to stop firing"));
        let answer = host.check::<Prometheus>(json!({"alerts": filter})).unwrap();
        assert_eq!(answer, names.map_or(Answer::pass(), wait).named("alerts"));
    }
}

#[test]
fn settings_must_ask_for_something() {
    let refusal = |settings| configure::<Prometheus>(settings).err().unwrap();
    assert!(refusal(json!({})).message.contains("nothing to check"));
    assert_eq!(refusal(json!({"query": "$node"})).path, ["query"]);
    assert_eq!(refusal(json!({"alerts": {"name": []}})).path, ["alerts", "name"]);
}
