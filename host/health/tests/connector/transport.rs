//! Sockets, connections and retries.

use std::{
    fs,
    os::unix::{fs::PermissionsExt, net::UnixListener},
};

use haulout_api::config::intake::Intake;
use haulout_health::{Code, PublishError, Refusal, Socket, SocketError};
use tempfile::TempDir;

use crate::rig::{Rig, about, assert_refused};

#[tokio::test]
async fn only_a_dead_socket_is_replaced() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("events.sock");
    fs::write(&path, "precious").unwrap();
    assert!(matches!(Socket::bind(&path).await, Err(SocketError::Occupied)));
    assert_eq!(fs::read_to_string(&path).unwrap(), "precious");

    fs::remove_file(&path).unwrap();
    drop(UnixListener::bind(&path).unwrap());
    let socket = Socket::bind(&path).await.unwrap();
    assert!(matches!(Socket::bind(&path).await, Err(SocketError::Live)));
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o666);
    drop(socket);
    assert!(!path.exists());
    assert!(matches!(Socket::bind(&path.join("deeper")).await, Err(SocketError::Io(_))));
}

#[tokio::test]
async fn only_what_may_pass_is_tried_again_and_only_within_the_window() {
    let (rig, events) = (Rig::start(Intake::default()).await, [about("a")]);
    let token = rig.file("home/monitor/a/");
    let send = async |window, refusals: Vec<Refusal>| {
        *rig.state.refusals.lock() = refusals.into();
        let (publisher, mut retries) = (rig.remote_with(&token, window), 0);
        (publisher.publish_with_retries(&events, "key", |_| retries += 1).await, retries)
    };
    let busy = Refusal::Unavailable("busy".into());
    assert_eq!(send("1m", vec![busy.clone(); 2]).await, (Ok(()), 2));
    assert_refused(send("100ms", vec![busy; 5]).await.0, Code::Unavailable, "busy");
    let (outcome, retries) = send("1m", vec![Refusal::Full("no room".into())]).await;
    assert_refused(outcome, Code::ResourceExhausted, "no room");
    assert_eq!((retries, rig.nodes().len()), (0, 1));

    fs::write(&token, "two secrets\n").unwrap();
    let (Err(PublishError::Setup(why)), 0) = send("1m", vec![]).await else { panic!() };
    assert!(why.contains("has no token") && !why.contains("secrets"), "{why}");
}

#[tokio::test]
async fn a_relay_acknowledges_nothing_without_the_operator_and_a_client_comes_back() {
    let (mut rig, events) = (Rig::start(Intake::default()).await, [about("a")]);
    rig.add_socket("a").await;
    let publisher = rig.local("a", None);
    publisher.publish(&events, "").await.unwrap();
    rig.stop().await;
    let outcome = publisher.publish(&events, "").await;
    assert!(matches!(outcome, Err(PublishError::Unreachable(_))), "{outcome:?}");

    rig.add_relay("relay", "home/haulout-relay/a/").await;
    let outcome = rig.local("relay", None).publish(&events, "").await;
    assert_refused(outcome, Code::Unavailable, "no answer from 127.0.0.1");
    rig.add_socket("a").await;
    publisher.publish(&events, "").await.unwrap();
    assert_eq!(rig.nodes().len(), 2);
}
