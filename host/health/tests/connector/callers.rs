//! Who is let in, and what that costs the API server.

use std::fs;

use futures::future::try_join_all;
use haulout_api::config::intake::{Enforcement, Intake};
use haulout_health::{Code, Refusal};
use tokio::task::JoinSet;

use crate::rig::{Rig, about, assert_refused};

#[tokio::test]
async fn a_token_is_reviewed_once_and_a_receipt_outlasts_it() {
    let rig = Rig::start(Intake::default()).await;
    let (file, events) = (rig.file("home/monitor/a/first\n"), [about("")]);
    let publisher = rig.remote_with(&file, "1m");
    try_join_all((0..600).map(|_| publisher.publish(&events, "key"))).await.unwrap();
    assert_eq!(rig.nodes(), vec!["a"; 600]);
    assert_eq!([rig.metric("token_reviews_total"), rig.metric("connections")], [1, 1]);

    fs::write(&file, "home/monitor/a/second").unwrap();
    publisher.publish(&events, "key").await.unwrap();
    publisher.publish(&events, "other").await.unwrap();
    rig.remote("home/monitor/b/first").publish(&events, "key").await.unwrap();
    assert_eq!(rig.metric("token_reviews_total"), 3);
    let receipts: Vec<_> = rig.state.stored.lock()[599..].iter().map(|it| it.1.clone()).collect();
    assert!(receipts[0].is_some() && receipts[0] == receipts[1], "{receipts:?}");
    assert!(!receipts[2..].contains(&receipts[0]), "{receipts:?}");

    rig.state.settings.lock().audience = "another".into();
    for _ in 0..2 {
        let outcome = publisher.publish(&events, "key").await;
        assert_refused(outcome, Code::Unauthenticated, "with the audience another");
    }
    assert_eq!([rig.metric("token_reviews_total"), rig.violations("token_invalid")], [4, 2]);
}

#[tokio::test]
async fn unknown_tokens_from_one_connection_hold_nobody_else_up() {
    let mut rig = Rig::start(Intake::default()).await;
    rig.add_relay("relay", "home/haulout-relay/a/").await;
    let mut flood = JoinSet::new();
    for index in 0..50 {
        let caller = rig.local("relay", Some(&format!("stuck/{index}")));
        flood.spawn(async move { caller.publish(&[about("a")], "").await });
    }
    rig.until("token_reviews_total", 2).await;
    rig.remote("home/monitor/b/").publish(&[about("b")], "key").await.unwrap();
    rig.local("relay", None).publish(&[about("a")], "").await.unwrap();
    assert_eq!(rig.metric("token_reviews_total"), 3);
    for outcome in flood.join_all().await {
        assert_refused(outcome, Code::Unavailable, "not reviewed within");
    }
    assert_eq!(rig.violations("validator_timeout"), 50);
}

#[tokio::test]
async fn a_relay_is_answered_as_the_socket_of_its_node() {
    let cross_node_service_accounts = vec!["system:serviceaccount:ops:analyzer".into()];
    let mut rig = Rig::start(Intake { cross_node_service_accounts, ..Intake::default() }).await;
    rig.add_socket("a").await;
    rig.add_relay("relay", "home/haulout-relay/a/").await;
    for socket in ["a", "relay"] {
        let send = async |token, node| rig.local(socket, token).publish(&[about(node)], "").await;
        let configure = |mode, fail_open_on_unavailable| {
            let mut settings = rig.state.settings.lock();
            *settings = Intake { mode, fail_open_on_unavailable, ..settings.clone() };
        };
        configure(Enforcement::Enforce, false);
        send(None, "").await.unwrap();
        send(Some("ops/analyzer/a/"), "b").await.unwrap();
        assert_refused(send(None, "b").await, Code::PermissionDenied, "may report only on a");
        let carried_off = send(Some("ops/analyzer/b/"), "b").await;
        assert_refused(carried_off, Code::PermissionDenied, "this is the socket of a");
        assert_refused(send(Some("outage"), "a").await, Code::Unavailable, "connection refused");
        rig.state.refusals.lock().push_back(Refusal::Full("no room".into()));
        assert_refused(send(None, "a").await, Code::ResourceExhausted, "no room");
        configure(Enforcement::Enforce, true);
        send(Some("outage"), "a").await.unwrap();
        assert_refused(send(Some("outage"), "b").await, Code::Unavailable, "connection refused");
        configure(Enforcement::Audit, false);
        send(Some("nonsense"), "c").await.unwrap();
    }
    assert_eq!(rig.nodes(), ["a", "b", "a", "c"].repeat(2));
    let reasons =
        ["node_mismatch", "node_claim_mismatch", "validator_unavailable", "token_invalid"];
    assert_eq!(reasons.map(|reason| rig.violations(reason)), [2, 2, 6, 2]);
    assert_eq!(rig.metric("decisions_total{decision=\"cross_node\"}"), 2);
    assert_eq!(rig.metric("node_claim_total{result=\"verified\"}"), 2);

    rig.add_relay("impostor", "home/monitor/a/").await;
    let outcome = rig.local("impostor", None).publish(&[about("b")], "").await;
    assert_refused(outcome, Code::Unavailable, "ServiceAccount home/haulout-relay");
    assert_eq!(rig.violations("untrusted_relay"), 1);
}

#[tokio::test]
async fn a_tenant_needs_the_label_and_everyone_a_key() {
    let rig = Rig::start(Intake::default()).await;
    let send = async |token, key| rig.remote(token).publish(&[about("a")], key).await;
    assert_refused(send("team/job/a/", "k").await, Code::PermissionDenied, "health-publisher=true");
    assert_refused(send("team/unseen/a/", "k").await, Code::Unavailable, "try again");
    let (longest, too_long) = ("k".repeat(128), "k".repeat(129));
    for key in ["", "a b", "a/b", &too_long] {
        assert_refused(
            send("team/labelled/a/", key).await,
            Code::InvalidArgument,
            "idempotency-key",
        );
    }
    send("team/labelled/a/", &longest).await.unwrap();
    assert_eq!((rig.nodes().len(), rig.violations("publisher_label_absent")), (1, 1));
}
