//! What a driver may answer, and the tap on what it sends.

use std::sync::{Arc, Mutex};

use haulout_runtime::{
    Ability, ConfigureError, Delivery, Fault, Goal, HttpFate, Kind, Options, Plugin, Tap, Write,
    wit,
};
use haulout_test_guests::DRIVER_PROBE;
use serde_json::{Value, json};

use crate::{
    server::Server,
    support::{Probe, assert_mentions, compile, request, target},
};

async fn driver() -> Probe {
    Probe::of(compile(DRIVER_PROBE, Options::default()).await)
}

pub fn subject() -> wit::DriverSubject {
    wit::DriverSubject { member: "m-n1".into(), node: "n1".into(), node_uid: "uid-n1".into() }
}

async fn pursue(plugin: &Plugin, goal: Goal) -> Result<Result<wit::Progress, wit::Failure>, Fault> {
    plugin.act(&wit::Task { id: "t".into(), cursor: None, now: 0 }, &goal).await.result
}

/// What the probe says when it is told to stop a member: its act's report, or its failure.
pub async fn stop(plugin: &Plugin) -> Result<Result<String, String>, Fault> {
    let answer = pursue(plugin, Goal::Stop(subject())).await?;
    Ok(answer.map(|progress| progress.message).map_err(|failure| failure.message))
}

/// Deals every request the same fate, and notes the writes.
pub struct Fixed {
    pub fate: HttpFate,
    pub writes: Mutex<Vec<Write>>,
}

impl Fixed {
    pub fn new(fate: HttpFate) -> Arc<Self> {
        Arc::new(Self { fate, writes: Mutex::default() })
    }
}

impl Tap for Fixed {
    fn http(&self, _: &wit::HttpRequest) -> HttpFate {
        self.fate.clone()
    }

    fn kubernetes(&self, write: &Write) -> Delivery {
        self.writes.lock().unwrap().push(write.clone());
        if let HttpFate::Sent(delivery) = self.fate { delivery } else { Delivery::Whole }
    }
}

#[tokio::test]
async fn a_driver_is_known_by_its_exports_and_can_do_no_more() {
    let probe = driver().await;
    let plugin = probe.configure(json!({})).await;
    assert_eq!(plugin.compiled().kind(), Kind::Driver);
    let lacking = Ability::ALL.into_iter().filter(|it| !plugin.compiled().abilities().contains(it));
    assert_eq!(lacking.collect::<Vec<_>>(), [Ability::Placement]);
    assert_eq!(plugin.traits().unwrap().pods[0].namespace, "default");

    let unable = pursue(&plugin, Goal::Close(subject())).await;
    assert_eq!(unable, Err(Fault::Unable(Ability::Placement)));
    assert_eq!(probe.run(json!({})).await, Err(Fault::WrongKind(Kind::Preflight)));
    let check = Probe::new().await.configure(json!({})).await;
    assert_eq!(check.inventory().await.result, Err(Fault::WrongKind(Kind::Driver)));
    assert_eq!(check.traits(), None);

    let nosy = probe.configure(json!({"act": "pods"})).await;
    assert_eq!(nosy.inventory().await.result, Err(Fault::NoNode("target")));
    assert_eq!(stop(&nosy).await, Err(Fault::NoNode("target")));
    let findings = nosy.check_backend(&request("pass"), target()).await.result.unwrap().unwrap();
    assert_eq!(findings[0].message, "1");

    let watcher = probe.read_only().configure(json!({})).await;
    assert_eq!(stop(&watcher).await, Err(Fault::ReadOnly));
    assert!(watcher.inventory().await.result.unwrap().is_ok());
}

#[tokio::test]
async fn an_answer_that_breaks_the_contract_is_a_fault_and_a_failure_is_not() {
    let probe = driver().await;
    let with = async |settings: Value| probe.configure(settings).await;

    assert!(stop(&with(json!({"cursorBytes": 4096})).await).await.unwrap().is_ok());
    let fault = stop(&with(json!({"cursorBytes": 4097})).await).await.unwrap_err();
    assert_mentions(fault, "a cursor of 4097 bytes");

    let paused = with(json!({"paused": true})).await;
    assert_mentions(stop(&paused).await.unwrap_err(), "only an evacuation");
    let order = wit::Order {
        wish: wit::Wish::Pause,
        targets: Vec::new(),
        avoid: Vec::new(),
        destinations: Vec::new(),
        keep: Vec::new(),
        discard: Vec::new(),
        delete_snapshots: false,
    };
    let progress = pursue(&paused, Goal::Evacuate(subject(), order)).await.unwrap().unwrap();
    assert_eq!(progress.state, wit::State::Paused);

    let twins = with(json!({"members": ["n1", "n2", "n1"]})).await;
    assert_mentions(twins.inventory().await.result.unwrap_err(), "listed the member m-n1 twice");
    let verbose = with(json!({"members": ["n".repeat(300)]})).await;
    assert_mentions(verbose.inventory().await.result.unwrap_err(), "over 253 bytes");
    let greedy = probe.try_configure(json!({"everyPod": true})).await.unwrap_err();
    assert_mentions(greedy, "named its pods without a namespace or a label");

    let failing = with(json!({"act": {"fail": format!("down\n{}", "x".repeat(5000))}})).await;
    let message = stop(&failing).await.unwrap().unwrap_err();
    assert!(message.starts_with(r"down\nxx") && message.len() < 1100, "{message}");
}

#[tokio::test]
async fn a_tap_loses_a_reply_after_delivery_or_answers_in_the_servers_place() {
    let server = Server::start().await;
    let probe = driver().await.granted(json!({"http": [{"name": "api", "url": server.origin}]}));
    let through = async |fate| {
        let plugin = probe.tapped(json!({"act": {"post": "stop"}}), Fixed::new(fate)).await;
        (stop(&plugin).await.unwrap(), server.requests().len())
    };

    assert_eq!(through(HttpFate::Sent(Delivery::Whole)).await, (Ok("200".into()), 1));
    let (lost, sent) = through(HttpFate::Sent(Delivery::ReplyLost)).await;
    assert_mentions(lost.unwrap_err(), "NoReply");
    assert_eq!(sent, 2);
    let denial = wit::HttpResponse { status: 401, headers: Vec::new(), body: Vec::new() };
    assert_eq!(through(HttpFate::Canned(Ok(denial))).await, (Ok("401".into()), 2));
    let (dropped, sent) = through(HttpFate::Sent(Delivery::Dropped)).await;
    assert_mentions(dropped.unwrap_err(), "NoReply");
    assert_eq!(sent, 2);
}

#[tokio::test]
async fn other_kinds_read_storage_by_grant_and_get_none_of_a_drivers() {
    let probe = Probe::new().await;
    assert_eq!(probe.act("storage").await, Err(Fault::NoStorageGrant));
    let call =
        probe.clone().granted(json!({"storage": true})).call(json!({"act": "storage"})).await;
    assert!(call.reads.unwatchable);
    assert_mentions(&call.result.unwrap()[0].message, "the backend fast cannot be read");

    let write = json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "delete"]});
    let secret = json!({"namespace": "vendor", "name": "api", "key": "token"});
    let endpoint = json!({"name": "api", "url": "http://127.0.0.1", "bearerSecret": secret});
    for (grants, at) in [
        (json!({"kubernetes": [write]}), "kubernetes.0.verbs.1"),
        (json!({"http": [endpoint]}), "http.0.bearerSecret.namespace"),
    ] {
        let error = probe.clone().granted(grants).try_configure(json!({})).await.unwrap_err();
        assert!(matches!(&error, ConfigureError::Grant { path, .. } if path.join(".") == at));
        assert_mentions(error, "under backends");
    }
}
