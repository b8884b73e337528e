//! Batches that are invalid, and publishers that ask too much.

use futures::{StreamExt, stream::FuturesUnordered};
use haulout_api::{
    config::intake::Intake,
    health::{HealthEvent, RecommendedAction},
    units::ByteSize,
};
use haulout_health::{Code, PublishError, Refusal};

use crate::rig::{Rig, about, assert_refused};

#[tokio::test]
async fn a_batch_is_refused_whole_and_the_connection_goes_on() {
    let max_message_size = ByteSize::kib(64);
    let rig =
        Rig::start(Intake { max_message_size, max_events_per_batch: 3, ..Intake::default() }).await;
    let publisher = rig.remote("home/monitor/a/");
    let after_a_good_one = async |event| publisher.publish(&[about("a"), event], "key").await;
    let saying = |length| HealthEvent { message: "x".repeat(length), ..about("a") };
    let custom = HealthEvent { recommended_action: RecommendedAction::CUSTOM, ..about("a") };
    for (event, code, words) in [
        (custom, Code::InvalidArgument, "event 1: customRecommendedAction"),
        (saying(40 << 10), Code::InvalidArgument, "event 1: message"),
        (saying(8 << 20), Code::ResourceExhausted, "larger than 64Ki"),
        (about("b\n\u{1b}"), Code::PermissionDenied, r#"event 1 is about node "b\n\u{1b}""#),
        (about(&"é".repeat(20_000)), Code::PermissionDenied, "may report only on a"),
    ] {
        assert_refused(after_a_good_one(event).await, code, words);
    }
    let outcome = publisher.publish(&vec![about("a"); 4], "key").await;
    assert_refused(outcome, Code::InvalidArgument, "4 events, and 3 is the most");
    rig.state.refusals.lock().push_back(Refusal::UnknownNode("it has gone".into()));
    assert_refused(after_a_good_one(about("a")).await, Code::InvalidArgument, "it has gone");
    assert_eq!(rig.nodes(), [""; 0]);

    publisher.publish(&vec![about("a"); 3], "key").await.unwrap();
    let results = ["invalid", "too_large", "unauthorized", "unknown_node", "stored"];
    assert_eq!(results.map(|result| rig.batches(result)), [2, 2, 2, 1, 1]);
}

#[tokio::test]
async fn a_publisher_past_its_rate_is_told_to_wait_while_another_goes_on() {
    let mut rig =
        Rig::start(Intake { events_per_second: 1, burst: 500, ..Intake::default() }).await;
    rig.add_relay("relay", "home/haulout-relay/a/").await;
    let (noisy, batch) = (rig.local("relay", None), vec![about(""); 500]);
    noisy.publish(&batch, "").await.unwrap();
    let refusal = noisy.publish(&batch, "").await.unwrap_err();
    assert!(refusal.is_transient(), "{refusal:?}");
    assert_refused(Err(refusal), Code::Unavailable, "eventsPerSecond");
    rig.local("relay", Some("home/monitor/a/")).publish(&batch, "").await.unwrap();

    rig.state.settings.lock().events_per_second = 0;
    noisy.publish(&batch, "").await.unwrap();
    assert_eq!([rig.batches("rate_limited"), rig.batches("stored")], [1, 3]);
}

#[tokio::test]
async fn connections_past_a_limit_are_closed_until_one_is_free() {
    for settings in [
        Intake { max_connections: 2, ..Intake::default() },
        Intake { max_connections_per_address: 2, ..Intake::default() },
    ] {
        let (rig, events) = (Rig::start(settings).await, [about("a")]);
        let [first, second, third] = [(); 3].map(|()| rig.remote("home/monitor/a/"));
        first.publish(&events, "key").await.unwrap();
        second.publish(&events, "key").await.unwrap();
        let outcome = third.publish(&events, "key").await;
        assert!(matches!(outcome, Err(PublishError::Unreachable(_))), "{outcome:?}");
        assert_eq!(rig.metric("connections_refused_total"), 1);
        drop(first);
        rig.until("connections", 1).await;
        third.publish(&events, "key").await.unwrap();
    }
}

#[tokio::test]
async fn batches_that_are_under_way_together_are_bounded_and_give_their_room_back() {
    let mut rig = Rig::start(Intake { events_per_second: 0, ..Intake::default() }).await;
    rig.add_relay("relay", "home/haulout-relay/a/").await;
    let publisher = rig.local("relay", None);
    let batch = vec![HealthEvent { message: "x".repeat(30 << 10), ..about("") }; 32];
    let pause = rig.state.pause.lock().await;
    let mut calls: FuturesUnordered<_> = (0..18).map(|_| publisher.publish(&batch, "")).collect();
    assert_refused(calls.next().await.unwrap(), Code::Unavailable, "16 MiB");
    drop(pause);
    calls.count().await;
    publisher.publish(&batch, "").await.unwrap();
}
