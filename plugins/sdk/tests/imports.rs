//! The wrappers around the host's interfaces, driven through the fake host.

#![cfg(test)]

use haulout_sdk::kubernetes::{Metadata, NODES, PODS};
use haulout_sdk::log::Level;
use haulout_sdk::testing::{Host, json, node, pod};
use haulout_sdk::{Answer, Need, Plugin, Preflight, Request, Result, files, http, log};
use schemars::JsonSchema;
use serde::Deserialize;

/// Makes the one call that its settings name, and answers with the outcome.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Probe {
    ListPods { labels: String, fields: String },
    GetNode(String),
    Fetch(String),
    Read(String),
    ListFiles(String),
}

#[derive(Deserialize)]
struct Named {
    metadata: Metadata,
}

impl Plugin for Probe {
    fn needs() -> Vec<Need> {
        vec![Need::list(PODS), Need::http("api"), Need::files("data")]
    }
}

impl Preflight for Probe {
    fn check(&self, _: &Request) -> Result<Answer> {
        log::info("probing");
        Ok(Answer::wait(match self {
            Self::ListPods { labels, fields } => {
                let pods = PODS.in_cluster().labels(labels).fields(fields).page_size(2).list();
                pods.map(|pod| pod.map(|Named { metadata }| metadata.name))
                    .collect::<Result<_>>()?
            }
            Self::GetNode(name) => NODES.in_cluster().get::<Named>(name)?.is_some().to_string(),
            Self::Fetch(path) => http::get("api", path).fetch()?,
            Self::Read(path) => format!("{:?}", files::read_to_string("data", path)?),
            Self::ListFiles(path) => format!("{:?}", files::list("data", path)?),
        }))
    }
}

fn probe(host: &mut Host, call: serde_json::Value) -> String {
    host.check::<Probe>(call).map_or_else(|error| format!("{error:#}"), |answer| answer.message())
}

fn list_pods(host: &mut Host, labels: &str, fields: &str) -> String {
    probe(host, json!({"listPods": {"labels": labels, "fields": fields}}))
}

fn cluster() -> Host {
    Host::new(node("n1"))
        .pod(pod("x", "a").label("app", "db"))
        .object(pod("x", "b").label("app", "web").on_node("n2"))
        .object(pod("y", "c").phase("Failed"))
}

#[test]
fn a_list_follows_its_pages() {
    let mut host = cluster();
    assert_eq!(list_pods(&mut host, "", ""), "abc");
    assert_eq!(host.reads(), ["list pods", "list pods"]);
    assert_eq!(host.logs(), [(Level::Info, "probing".into())]);
}

#[test]
fn selectors_narrow_a_list() {
    for (labels, fields, names) in [
        ("app", "", "ab"),
        ("!app", "", "c"),
        ("app!=db", "", "bc"),
        ("app in (db, web),app notin (db)", "", "b"),
        ("", "spec.nodeName=n1", "a"),
        ("", "spec.nodeName!=,status.phase!=Failed", "ab"),
        ("a b", "", "cannot list pods: `a b` is not a valid selector"),
    ] {
        assert_eq!(list_pods(&mut cluster(), labels, fields), names, "{labels} {fields}");
    }
}

#[test]
fn an_outage_is_an_error_and_not_an_empty_list() {
    let mut host = cluster().api_outage("timed out");
    assert_eq!(list_pods(&mut host, "", ""), "cannot list pods: timed out");
}

#[test]
fn an_undeclared_read_fails_the_call() {
    assert!(probe(&mut cluster(), json!({"getNode": "n1"})).contains("does not declare"));
    let mut host = cluster().grant(Need::get(NODES));
    assert_eq!(probe(&mut host, json!({"getNode": "n1"})), "true");
    assert_eq!(probe(&mut host, json!({"getNode": "n9"})), "false");
}

#[test]
fn fetch_names_the_endpoint_in_every_error() {
    let mut host = cluster()
        .reply("api", "/ok", 200, json!("fine"))
        .reply("api", "/busy", 503, "try later\n")
        .reply("api", "/html", 200, "<html>");
    let mut fetch = |path| probe(&mut host, json!({"fetch": path}));
    assert_eq!(fetch("/ok"), "fine");
    assert_eq!(fetch("/busy"), "endpoint `api` answered 503: try later");
    assert!(fetch("/html").starts_with("endpoint `api` gave an unexpected reply"));
    assert!(fetch("/gone").starts_with("cannot reach endpoint `api`"));
}

#[test]
fn a_missing_file_is_none() {
    let mut host = cluster().file("data", "a/b.txt", "hello").file("data", "c.bin", [0xff]);
    assert_eq!(probe(&mut host, json!({"read": "a/b.txt"})), r#"Some("hello")"#);
    assert_eq!(probe(&mut host, json!({"read": "z"})), "None");
    assert!(probe(&mut host, json!({"read": "c.bin"})).contains("is not UTF-8"));
    assert_eq!(probe(&mut host, json!({"listFiles": ""})), r#"Some(["a", "c.bin"])"#);
    assert_eq!(probe(&mut host, json!({"listFiles": "z"})), "None");
}
