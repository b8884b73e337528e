use haulout_sdk::driver::{
    Attachments, Evacuation, FailureKind, Membership, Order, Power, Rebuild, Replication, State,
    Subject, Task, Wish,
};
use haulout_sdk::testing::{Host, node, object, subject, task};

use super::*;

type Call<'a> = &'a dyn Fn(&Paperstore, &Task, &Subject) -> Outcome;

fn host_with(state: &str) -> Host {
    let stored = object(CONFIG_MAPS, "paperstore").namespace("paperstore");
    Host::new(node("worker-1")).object(stored.with(json!({"data": {KEY: state}})))
}

fn sample() -> Host {
    host_with(include_str!("../deploy/paperstore.yaml").split_once("state.json: |").unwrap().1)
}

fn once(host: &mut Host, member: &str, call: Call) -> Outcome {
    let subject = subject(member, &format!("worker-{}", &member[1..2]));
    host.drive(&Paperstore::default(), |driver| call(driver, &task("t1"), &subject))
}

/// Repeats a call as the host would, though with no cursor, and then once more.
fn settle(host: &mut Host, member: &str, call: Call) -> Result<State, FailureKind> {
    for _ in 0..20 {
        match once(host, member, call).map(|it| it.state).map_err(|failure| failure.kind) {
            Ok(State::Working) | Err(FailureKind::Unavailable) => {}
            end => {
                assert_eq!(host.writes(), [], "the end is what a reading shows");
                return end;
            }
        }
    }
    Ok(State::Working)
}

fn evacuate(order: Order) -> impl Fn(&Paperstore, &Task, &Subject) -> Outcome {
    move |driver, task, subject| driver.evacuate(task, subject, &order)
}

fn lower(volume: &str) -> impl Fn(&Paperstore, &Task, &Subject) -> Outcome {
    move |driver, task, subject| driver.lower(task, subject, &[volume.into(), "gone".into()])
}

/// Each volume as `name replication: members`, with a `?` after an unhealthy replica.
fn layout(host: &mut Host) -> Vec<String> {
    let volumes = host.read(&Paperstore::default()).unwrap().volumes;
    let line = |volume: haulout_sdk::backend::Volume| {
        let head = format!("{} {}:", volume.name, volume.replication);
        volume.replicas.iter().fold(head, |line, replica| {
            format!("{line} {}{}", replica.member, if replica.healthy { "" } else { "?" })
        })
    };
    volumes.into_iter().map(line).collect()
}

#[test]
fn a_member_is_rebuilt_whether_or_not_replies_are_lost() {
    for mut host in [sample(), sample().losing_write_replies()] {
        let steps: [Call; 7] = [
            &Paperstore::detach,
            &lower("ledger"),
            &evacuate(Order::new(Wish::Run)),
            &Paperstore::stop,
            &Paperstore::remove,
            &Paperstore::wipe,
            &Paperstore::provision,
        ];
        for step in steps {
            assert_eq!(settle(&mut host, "m1", step), Ok(State::Done));
        }
        let raise: Call = &|driver, task, on| driver.raise(task, on, &["ledger".into()], 3);
        assert_eq!(settle(&mut host, "m1-new", raise), Ok(State::Done));
        let expected =
            ["ledger 3: m1-new m2 m3", "logs 2: m3 m4", "orders 2: m2 m4", "scratch 1: m3"];
        assert_eq!(layout(&mut host), expected);

        assert_eq!(settle(&mut host, "m1", &Paperstore::wipe), Err(FailureKind::EndangersData));
        let stored = host.stored(CONFIG_MAPS, "paperstore", "paperstore").unwrap();
        let state: state::State =
            serde_json::from_str(stored["data"][KEY].as_str().unwrap()).unwrap();
        assert_eq!(state.drives["worker-1"].wipes, 1);
        assert_eq!(state.volumes["orders"].attached_to, None);
    }
}

#[test]
fn nothing_that_endangers_data_is_done() {
    let mut host = sample();
    assert_eq!(settle(&mut host, "m2", &Paperstore::stop), Ok(State::Done));
    let before = layout(&mut host);
    let calls: [Call; 4] =
        [&Paperstore::remove, &Paperstore::wipe, &lower("scratch"), &lower("ledger")];
    for call in calls {
        assert_eq!(settle(&mut host, "m1", call), Err(FailureKind::EndangersData));
    }
    assert_eq!(layout(&mut host), before);

    // The copy is made, but the old replica stays while another is down.
    assert_eq!(settle(&mut host, "m1", &evacuate(Order::new(Wish::Run))), Ok(State::Working));
    assert_eq!(layout(&mut host)[0], "ledger 3: m1 m2? m3 m4");
}

#[test]
fn an_unknown_member_is_invalid() {
    let calls: [Call; 7] = [
        &Paperstore::stop,
        &Paperstore::start,
        &Paperstore::detach,
        &Paperstore::allow,
        &lower("ledger"),
        &|driver, task, subject| driver.raise(task, subject, &[], 2),
        &evacuate(Order::new(Wish::Run)),
    ];
    for call in calls {
        assert_eq!(settle(&mut sample(), "m9", call), Err(FailureKind::Invalid));
    }
    let astray = evacuate(Order { targets: vec!["m9".into()], ..Order::new(Wish::Run) });
    assert_eq!(settle(&mut sample(), "m1", &astray), Err(FailureKind::Invalid));
}

#[test]
fn a_pause_finishes_the_move_in_flight_and_a_cancel_drops_it() {
    let (mut host, run) = (sample(), evacuate(Order::new(Wish::Run)));
    once(&mut host, "m1", &run).unwrap();
    assert_eq!(layout(&mut host)[0], "ledger 3: m1 m2 m3 m4?");
    assert_eq!(settle(&mut host, "m1", &evacuate(Order::new(Wish::Pause))), Ok(State::Paused));
    let paused = layout(&mut host);
    assert_eq!([&paused[0], &paused[2]], ["ledger 3: m2 m3 m4", "orders 2: m1 m2"]);

    once(&mut host, "m1", &run).unwrap();
    assert_ne!(layout(&mut host), paused);
    assert_eq!(settle(&mut host, "m1", &evacuate(Order::new(Wish::Cancel))), Ok(State::Cancelled));
    assert_eq!(layout(&mut host), paused);
}

#[test]
fn data_goes_only_where_the_order_allows() {
    let mut host = sample();
    let crowded = Order { avoid: vec!["m4".into()], ..Order::new(Wish::Run) };
    assert_eq!(settle(&mut host, "m1", &evacuate(crowded)), Err(FailureKind::Refused));

    let (targets, destinations) = (vec!["m4".into()], vec![("scratch".into(), "m2".into())]);
    let order = Order { targets, destinations, ..Order::new(Wish::Run) };
    assert_eq!(settle(&mut host, "m1", &evacuate(order)), Ok(State::Done));
    assert_eq!(layout(&mut host)[2..], ["orders 2: m2 m4", "scratch 1: m2"]);
}

#[test]
fn start_writes_once_even_to_a_member_that_looks_online() {
    let mut host = sample();
    assert!(!once(&mut host, "m1", &Paperstore::start).unwrap().is_done());
    assert_eq!(host.writes()[0].body["metadata"]["resourceVersion"], "1");
    assert!(once(&mut host, "m1", &Paperstore::start).unwrap().is_done());
}

#[test]
fn a_state_that_cannot_be_read_is_not_an_empty_backend() {
    for (mut host, cause) in [
        (Host::new(node("worker-1")), "paperstore/paperstore does not exist"),
        (host_with(r#"{"drives": {}, "members": {}}"#), "missing field `volumes`"),
        (sample().api_outage("timed out"), "timed out"),
    ] {
        let failure = host.read(&Paperstore::default()).unwrap_err();
        assert_eq!(failure.kind, FailureKind::Unavailable);
        assert!(failure.message.contains(cause), "{}", failure.message);
    }
}
