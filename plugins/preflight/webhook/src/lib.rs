//! Asks an HTTP endpoint whether a node may go.

use haulout_sdk::target::{self, Resident};
use haulout_sdk::{Answer, Context, Need, Plugin, Preflight, Request, Result, Verdict, http, text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

const DEFAULT_ENDPOINT: &str = "webhook";

#[derive(Deserialize, JsonSchema)]
struct Webhook {
    /// The name of the HTTP grant to post to. The default is `webhook`.
    endpoint: Option<String>,
}

haulout_sdk::export_preflight!(Webhook);

impl Plugin for Webhook {
    fn needs() -> Vec<Need> {
        vec![Need::http(DEFAULT_ENDPOINT)]
    }
}

impl Preflight for Webhook {
    fn check(&self, request: &Request) -> Result<Answer> {
        let endpoint = self.endpoint.as_deref().unwrap_or(DEFAULT_ENDPOINT);
        let reply: Value = http::post(endpoint, "").json(&body(request))?.fetch()?;
        answer(&reply, endpoint).with_context(|| {
            format!(
                "endpoint `{endpoint}` answered {}; it must send a `verdict` of pass, wait or fail, \
                 and may add a `message` and whole `retryAfterSeconds`",
                text::clip(&reply.to_string())
            )
        })
    }
}

/// `None` if the reply is malformed.
fn answer(reply: &Value, endpoint: &str) -> Option<Answer> {
    let optional = |field| reply.get(field).filter(|value| !value.is_null());
    let retry_after = match optional("retryAfterSeconds") {
        Some(seconds) => Some(seconds.as_u64()?.max(1).saturating_mul(1000)),
        None => None,
    };
    let verdict = match reply.get("verdict")?.as_str()? {
        "pass" => Verdict::Pass,
        "wait" => Verdict::Wait(retry_after),
        "fail" => Verdict::Fail,
        _ => return None,
    };
    let message = optional("message").map_or(Some(""), Value::as_str)?;
    Some(if message.is_empty() && verdict != Verdict::Pass {
        Answer::new(verdict, format!("endpoint `{endpoint}` holds the node and gave no reason"))
    } else {
        Answer::new(verdict, text::clip(message))
    })
}

fn body(Request { node, workflow, reason, .. }: &Request) -> Value {
    let taints = (node.taints.iter())
        .map(|taint| json!({"key": taint.key, "value": taint.value, "effect": taint.effect}));
    json!({
        "workflow": workflow.name(),
        "reason": reason,
        "node": {
            "name": node.name,
            "uid": node.uid,
            "labels": map(&node.labels),
            "annotations": map(&node.annotations),
            "taints": taints.collect::<Value>(),
            "unschedulable": node.unschedulable,
            "ready": node.ready,
        },
        "pods": target::pods().iter().map(pod).collect::<Value>(),
    })
}

/// Without annotations: those of a full node can pass the sandbox's limit on output.
fn pod(Resident { pod, leaves }: &Resident) -> Value {
    let controller = pod.controller.as_ref().map(|controller| {
        json!({"apiVersion": controller.api_version, "kind": controller.kind, "name": controller.name})
    });
    json!({
        "namespace": pod.namespace,
        "name": pod.name,
        "uid": pod.uid,
        "labels": map(&pod.labels),
        "controller": controller,
        "phase": pod.phase.name(),
        "ready": pod.ready,
        "terminating": pod.terminating,
        "leaves": leaves,
    })
}

fn map(pairs: &[(String, String)]) -> Value {
    pairs.iter().cloned().collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use haulout_sdk::testing::{Host, node, pod};

    use super::*;

    fn check(status: u16, reply: &str) -> Result<Answer> {
        Host::new(node("n")).reply("webhook", "", status, reply).check::<Webhook>(json!({}))
    }

    #[test]
    fn the_request_describes_the_node_and_its_pods() {
        let mut host = Host::new(node("n").label("pool", "gpu"))
            .pod(pod("shop", "web").controller("ReplicaSet", "web-1"))
            .reason("kernel")
            .grant(Need::http("gate"))
            .reply("gate", "", 200, json!({"verdict": "pass"}));
        assert_eq!(host.check::<Webhook>(json!({"endpoint": "gate"})).unwrap(), Answer::pass());

        let [request] = host.requests() else { panic!("{:?}", host.requests()) };
        assert_eq!(request.method, http::Method::Post);
        let expected = json!({
            "workflow": "NodeMaintenance",
            "reason": "kernel",
            "node": {
                "name": "n", "uid": "uid-n", "labels": {"pool": "gpu"}, "annotations": {},
                "taints": [], "unschedulable": false, "ready": true,
            },
            "pods": [{
                "namespace": "shop", "name": "web", "uid": "uid-shop-web", "labels": {},
                "controller": {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-1"},
                "phase": "Running", "ready": true, "terminating": false, "leaves": true,
            }],
        });
        assert_eq!(serde_json::from_slice::<Value>(&request.body).unwrap(), expected);
    }

    #[test]
    fn each_verdict_is_passed_on() {
        for (reply, answer) in [
            (r#"{"verdict": "pass", "extra": 1}"#, Answer::pass()),
            (r#"{"verdict": "fail", "message": "no"}"#, Answer::fail("no")),
            (
                r#"{"verdict": "wait"}"#,
                Answer::wait("endpoint `webhook` holds the node and gave no reason"),
            ),
            (
                r#"{"verdict": "wait", "message": "soon", "retryAfterSeconds": 5}"#,
                Answer::wait_for(Duration::from_secs(5), "soon"),
            ),
        ] {
            assert_eq!(check(200, reply).unwrap(), answer);
        }
    }

    #[test]
    fn any_other_reply_is_an_error() {
        for status in [202, 302, 500] {
            assert!(check(status, r#"{"verdict": "pass"}"#).is_err(), "{status}");
        }
        for reply in [
            "",
            "{}",
            r#"["pass", null, null]"#,
            r#"{"verdict": "PASS"}"#,
            r#"{"verdict": 0}"#,
            r#"{"verdict": {"pass": null}}"#,
            r#"{"verdict": "wait", "retryAfterSeconds": -1}"#,
        ] {
            assert!(check(200, reply).is_err(), "{reply}");
        }
    }
}
