use haulout_sdk::driver::{
    Evacuation, FailureKind, Order, Outcome, Placement, State, Subject, Task, Wish,
};
use haulout_sdk::testing::{json, subject, task};

use super::{HOME, World, replica, unfinished};
use crate::Longhorn;
use crate::objects::{NODES, REPLICAS, VOLUMES};

/// `allowScheduling` and `evictionRequested`.
const OPEN: (bool, bool) = (true, false);
const CLOSED: (bool, bool) = (false, false);
const EVICTING: (bool, bool) = (false, true);

impl World {
    /// Repeats a call about node `a` until it writes nothing, checking the webhook's rule.
    fn settle(&mut self, call: impl Fn(&Longhorn, &Task, &Subject) -> Outcome) -> Outcome {
        for _ in 0..8 {
            let outcome =
                self.host.drive(&self.driver, |it| call(it, &task("t1"), &subject("a", "a")));
            assert_ne!(self.switches(), (true, true));
            if self.host.writes().is_empty() {
                return outcome;
            }
        }
        panic!("it keeps writing")
    }

    fn order(&mut self, order: &Order) -> Outcome {
        self.settle(|driver, task, subject| driver.evacuate(task, subject, order))
    }

    #[track_caller]
    fn expect(&mut self, wish: Wish, state: State, switches: (bool, bool)) -> String {
        let progress = self.order(&Order::new(wish)).unwrap();
        assert_eq!((progress.state, self.switches()), (state, switches), "{progress:?}");
        progress.message
    }

    fn switches(&self) -> (bool, bool) {
        let spec = &self.host.stored(NODES, HOME, "a").unwrap()["spec"];
        (spec["allowScheduling"] == true, spec["evictionRequested"] == true)
    }

    fn set_switches(&mut self, (allows, evicts): (bool, bool)) {
        let spec = json!({"allowScheduling": allows, "evictionRequested": evicts});
        self.edit(NODES, "a", &json!({"spec": spec}));
    }

    #[track_caller]
    fn assert_no_trace(&self) {
        let metadata = &self.host.stored(NODES, HOME, "a").unwrap()["metadata"];
        assert!(!metadata.to_string().contains("haulout"), "{metadata}");
    }

    fn finish_move(&mut self) {
        self.edit(REPLICAS, "db-c", &json!({"spec": {"healthyAt": "now"}}));
        self.drop_replica("db-a");
    }
}

#[test]
fn it_is_done_once_the_disks_are_empty_and_the_node_stays_closed() {
    let mut world = World::new();
    assert!(world.expect(Wish::Run, State::Working, EVICTING).ends_with("to move db"));
    world.add(replica("c"));
    world.drop_replica("db-a");
    for (field, words) in [("scheduledReplica", "as empty"), ("scheduledBackingImage", "images x")]
    {
        let disk = |value| json!({"status": {"diskStatus": {"d1": {field: value}}}});
        world.edit(NODES, "a", &disk(json!({"x": 1})));
        assert!(world.expect(Wish::Run, State::Working, EVICTING).ends_with(words));
        world.edit(NODES, "a", &disk(json!(null)));
    }
    world.expect(Wish::Run, State::Done, CLOSED);
    assert!(world.settle(Longhorn::open).unwrap().is_done());
    assert_eq!(world.switches(), OPEN);
    world.assert_no_trace();
}

#[test]
fn it_is_not_done_while_a_volume_lacks_the_replica_that_left() {
    let mut world = World::new();
    world.add(unfinished("c"));
    world.drop_replica("db-a");
    assert!(world.order(&Order::new(Wish::Run)).unwrap().message.ends_with("to rebuild db"));
}

#[test]
fn undoing_restores_only_what_the_driver_changed_even_if_replies_are_lost() {
    for before in [OPEN, CLOSED, EVICTING] {
        for closes in [false, true] {
            let mut world = World::new();
            world.set_switches(before);
            world.host = world.host.losing_write_replies();
            if closes {
                assert!(world.settle(Longhorn::close).unwrap().is_done());
            }
            world.expect(Wish::Run, State::Working, EVICTING);
            world.expect(Wish::Cancel, State::Cancelled, (before.0 && !closes, before.1));
            assert!(world.settle(Longhorn::open).unwrap().is_done());
            assert_eq!(world.switches(), before);
            world.assert_no_trace();
        }
    }
}

#[test]
fn opening_ends_the_drivers_eviction_and_not_someone_elses() {
    let mut world = World::new();
    world.expect(Wish::Run, State::Working, EVICTING);
    assert!(world.settle(Longhorn::open).unwrap().is_done());
    assert_eq!(world.switches(), OPEN);

    world.settle(Longhorn::close).unwrap();
    world.set_switches(EVICTING);
    assert!(world.settle(Longhorn::open).unwrap().is_done());
    assert_eq!(world.switches(), EVICTING);
    world.assert_no_trace();
}

#[test]
fn a_move_that_has_begun_ends_before_a_pause_or_a_cancellation() {
    for (wish, state, after) in
        [(Wish::Pause, State::Paused, CLOSED), (Wish::Cancel, State::Cancelled, OPEN)]
    {
        let mut world = World::new();
        world.expect(Wish::Run, State::Working, EVICTING);
        world.add(unfinished("c"));
        assert!(world.expect(wish, State::Working, EVICTING).contains("finish moving db"));
        world.finish_move();
        world.expect(wish, state, after);
    }
}

#[test]
fn a_move_that_begins_just_after_the_withdrawal_is_seen_through() {
    let mut world = World::new();
    world.expect(Wish::Run, State::Working, EVICTING);
    world.edit(REPLICAS, "db-a", &json!({"spec": {"evictionRequested": true}}));
    world.expect(Wish::Cancel, State::Working, CLOSED);
    world.add(unfinished("c"));
    world.expect(Wish::Cancel, State::Working, EVICTING);
    world.finish_move();
    world.expect(Wish::Cancel, State::Cancelled, OPEN);
}

#[test]
fn someone_who_withdraws_the_request_in_longhorn_wins() {
    let mut world = World::new();
    world.expect(Wish::Run, State::Working, EVICTING);
    world.add(unfinished("c"));
    world.set_switches(CLOSED);
    assert!(world.expect(Wish::Run, State::Cancelled, CLOSED).contains("someone"));
    world.expect(Wish::Cancel, State::Cancelled, OPEN);
    world.assert_no_trace();
}

#[test]
fn a_volume_that_cannot_move_is_named_with_the_cause() {
    let failure = json!([{"type": "Scheduled", "status": "False", "message": "disks are full"}]);
    for (patch, words) in [
        (json!({"status": {"conditions": failure}}), "db: no node can take it (disks are full)"),
        (json!({"spec": {"dataLocality": "strict-local"}}), "db: its data locality"),
    ] {
        let mut world = World::new();
        world.edit(VOLUMES, "db", &patch);
        let message = world.expect(Wish::Run, State::Working, EVICTING);
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn nothing_is_evicted_under_an_order_that_longhorn_might_break() {
    let (mut world, run) = (World::new(), || Order::new(Wish::Run));
    let failure = world.order(&Order { targets: vec!["b".into()], ..run() }).unwrap_err();
    assert!(failure.kind == FailureKind::Refused && failure.message.contains("db to c"));
    let kept = world.order(&Order { keep: vec!["db".into()], ..run() }).unwrap();
    assert!(kept.message.contains("must stay"), "{kept:?}");
    let avoiding = Order { avoid: vec!["c".into()], ..run() };
    assert!(world.order(&avoiding).unwrap().message.contains("to be closed"));
    assert_eq!(world.switches(), OPEN);

    world.edit(NODES, "c", &json!({"spec": {"allowScheduling": false}}));
    world.order(&avoiding).unwrap();
    assert_eq!(world.switches(), EVICTING);
}
