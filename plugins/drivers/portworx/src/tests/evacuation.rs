use haulout_sdk::driver::{Evacuation, Order, Replication, Wish};

use super::*;

impl World {
    fn step(&mut self, order: &Order) -> Outcome {
        self.call(|driver, task, subject| driver.evacuate(task, subject, order))
    }

    fn evacuate(&mut self, order: &Order) -> Outcome {
        self.finish(|driver, task, subject| driver.evacuate(task, subject, order))
    }

    fn layout(&self) -> String {
        self.px.borrow().layout()
    }

    fn log(&self) -> String {
        self.px.borrow().log.join(", ")
    }
}

fn to(targets: &[&str]) -> Order {
    Order { targets: targets.iter().map(|&id| id.into()).collect(), ..Order::new(Wish::Run) }
}

const EACH_LEVEL: [(&str, &str); 3] = [("v1", "a"), ("v2", "ab"), ("v3", "abc")];

#[test]
fn moves_are_queued_then_made_a_few_at_a_time() {
    let (mut world, order) = (World::with_volumes(&EACH_LEVEL), to(&["d"]));
    assert_eq!((world.step(&order).unwrap().state, world.log()), (State::Queued, String::new()));
    assert_eq!(world.step(&order).unwrap().retry_after, None);
    assert_eq!(world.log(), "v3 -a, v1 +d");
    assert!(world.evacuate(&order).unwrap().is_done());
    assert_eq!(world.layout(), "v1:d v2:bd v3:bcd");
}

#[test]
fn no_lost_reply_or_cursor_leaves_a_wrong_level_or_repeats_a_change() {
    for wish in [Wish::Run, Wish::Pause, Wish::Cancel] {
        for lost in 1..=14 {
            let (mut world, mut order) = (World::with_volumes(&EACH_LEVEL), to(&["d"]));
            let forgetful = |driver: &Portworx, subject: &Subject, order: &Order| {
                driver.evacuate(&testing::task("t1"), subject, order)
            };
            world.px.borrow_mut().writes_until_loss = lost;
            let outcome = world.finish(|driver, _, subject| forgetful(driver, subject, &order));
            assert_fails(outcome, FailureKind::Unavailable, "no reply");

            order.wish = wish;
            let end = world.finish(|driver, _, subject| forgetful(driver, subject, &order));
            let state = [State::Done, State::Paused, State::Cancelled][wish as usize];
            assert_eq!(end.unwrap().state, state);
            let levels: Vec<_> = world.layout().split(' ').map(|it| it.len() - 3).collect();
            assert_eq!(levels, [1, 2, 3], "{wish:?} after write {lost}: {}", world.log());
            assert!(wish != Wish::Run || world.px.borrow().log.len() == 6, "{}", world.log());
        }
    }
}

#[test]
fn a_pause_finishes_what_has_begun_and_starts_nothing() {
    let mut world = World::with_volumes(&[("v1", "a"), ("v2", "a"), ("v3", "a")]);
    world.pass_first_call();
    assert_waits(world.step(&to(&["b"])), "pvc-v1 and pvc-v2");
    assert!(world.step(&to(&["b"])).unwrap().retry_after.is_some());
    assert_eq!(world.evacuate(&Order::new(Wish::Pause)).unwrap().state, State::Paused);
    assert_eq!(world.layout(), "v1:b v2:b v3:a");
}

#[test]
fn targets_are_chosen_by_the_order_and_by_the_room_that_is_left() {
    let mut world = World::with_volumes(&[("v1", "a"), ("v2", "a"), ("v3", "a")]);
    world.px.borrow_mut().fill("b", 75);
    world.px.borrow_mut().fill("c", 78);
    let order = Order { avoid: vec!["d".into()], ..to(&[]) };
    world.pass_first_call();
    world.driver.max_moves = 3;
    for _ in 0..2 {
        assert_waits(world.step(&order), "has room for one");
        assert_eq!(world.log(), "v1 +b, v2 +c");
    }
    let order = Order { destinations: vec![("v3".into(), "d".into())], ..to(&["b"]) };
    world.evacuate(&order).unwrap();
    assert_eq!(world.layout(), "v1:b v2:c v3:d");
}

#[test]
fn a_third_replica_is_dropped_only_if_it_can_be_spared_and_replaced() {
    let mut world = World::with_volumes(&[("v3", "abc")]);
    world.px.borrow_mut().fill("d", 85);
    assert_fails(world.evacuate(&to(&[])), FailureKind::Refused, "volume pvc-v3");
    assert_eq!(world.layout(), "v3:abc");

    world.px.borrow_mut().fill("d", 0);
    world.px.borrow_mut().node("c")["status"] = "STATUS_OFFLINE".into();
    world.step(&to(&[])).unwrap();
    assert_waits(world.step(&to(&[])), "pvc-v3");
    assert_eq!(world.log(), "");
}

#[test]
fn a_volume_that_portworx_refuses_starves_no_other() {
    let volumes = [("v1", "a"), ("v2", "abc"), ("v3", "a"), ("v4", "a")];
    let mut world = World::with_volumes(&volumes);
    world.px.borrow_mut().stubborn = vec!["v1".into(), "v2".into()];
    let words = "volume pvc-v2: cannot drop a replica: endpoint `gateway` answered 500: policy";
    assert_fails(world.evacuate(&to(&["d"])), FailureKind::Unavailable, words);
    world.evacuate(&Order::new(Wish::Cancel)).unwrap();
    assert_eq!(world.layout(), "v1:a v2:abc v3:d v4:d");
}

#[test]
fn snapshots_go_last_and_only_by_consent() {
    let mut world = World::with_volumes(&[("v1", "a")]);
    world.px.borrow_mut().add_child("clone", "a", false);
    world.px.borrow_mut().add_child("here", "ab", true);
    world.px.borrow_mut().add_child("there", "b", true);
    assert_fails(world.step(&to(&["c"])), FailureKind::Refused, "a replica of pvc-here;");
    assert_eq!(world.log(), "");
    world.evacuate(&Order { delete_snapshots: true, ..to(&["c"]) }).unwrap();
    assert_eq!(world.layout(), "clone:c there:b v1:c");
    assert!(world.log().ends_with("/v1/volumes/here"));
}

#[test]
fn nothing_moves_past_an_aggregated_volume_or_a_doubt() {
    let mut world = World::with_volumes(&[("v1", "a"), ("v2", "a")]);
    world.px.borrow_mut().volume("v2")["replica_sets"] =
        json!([{"nodes": ["b"]}, {"nodes": ["a"]}]);
    assert_fails(
        world.step(&to(&[])),
        FailureKind::Refused,
        "pvc-v2 cannot leave node-a: it is agg",
    );

    let mut world = World::new(json!({}));
    world.add(persistent_volume("pv", "hidden"));
    assert_fails(world.step(&to(&[])), FailureKind::Denied, "PersistentVolume pv");
    assert_eq!(world.step(&Order::new(Wish::Cancel)).unwrap().state, State::Cancelled);
}

#[test]
fn portworx_places_a_volume_that_has_a_strategy() {
    let placed = |members, favourite: &str, order: &Order| {
        let mut world = World::with_volumes(&[("v1", members)]);
        world.px.borrow_mut().volume("v1")["spec"]["placement_strategy"] = json!({});
        world.px.borrow_mut().favourite = favourite.into();
        (world.evacuate(order).map_err(|failure| failure.message).err(), world.layout())
    };
    assert_eq!(placed("a", "d", &to(&[])), (None, "v1:d".into()));
    assert_eq!(placed("a", "d", &to(&["c"])), (None, "v1:c".into()));
    let (failure, layout) = placed("abc", "a", &to(&[]));
    assert!(failure.unwrap().contains("back on node-a") && layout == "v1:abc");
    let (failure, layout) = placed("a", "d", &Order { avoid: vec!["d".into()], ..to(&[]) });
    assert!(failure.unwrap().contains("leaving too") && layout == "v1:a");
}

#[test]
fn levels_are_lowered_off_the_member_and_raised_onto_its_successor() {
    let mut world = World::with_volumes(&[("v1", "a"), ("v3", "abc")]);
    let ids = ["v1", "v3", "deleted"].map(String::from);
    let outcome = world.call(|driver, task, subject| driver.lower(task, subject, &ids));
    assert_fails(outcome, FailureKind::EndangersData, "only replica of volume pvc-v1");

    let lower = |driver: &Portworx, task: &_, subject: &_| driver.lower(task, subject, &ids[1..]);
    world.px.borrow_mut().node("b")["status"] = "STATUS_STORAGE_DOWN".into();
    assert_waits(world.call(lower), "pvc-v3");
    assert_eq!(world.log(), "");
    world.px.borrow_mut().node("b")["status"] = "STATUS_OK".into();
    world.finish(lower).unwrap();

    world.px.borrow_mut().nodes.remove("a");
    world.px.borrow_mut().join("e", "node-a");
    world.finish(|driver, task, subject| driver.raise(task, subject, &ids[1..], 3)).unwrap();
    assert_eq!(world.log(), "v3 -a, v3 +e");
}

#[test]
fn nothing_that_undoes_a_drop_can_overtake_it() {
    let ids = ["v3".to_owned()];
    let raise = |driver: &Portworx, task: &_, subject: &_| driver.raise(task, subject, &ids, 3);
    let cancel = Order::new(Wish::Cancel);
    let cancel = |driver: &Portworx, task: &_, subject: &_| driver.evacuate(task, subject, &cancel);
    for is_lowering in [true, false] {
        let mut world = World::with_volumes(&[("v3", "abc")]);
        world.pass_first_call();
        let undo: &dyn Fn(&Portworx, &Task, &Subject) -> Outcome = if is_lowering {
            world.call(|driver, task, subject| driver.lower(task, subject, &ids)).unwrap();
            &raise
        } else {
            world.step(&to(&[])).unwrap();
            &cancel
        };
        // The drop does not show, and Portworx is too busy to be asked for it again.
        world.px.borrow_mut().stubborn = ids.to_vec();
        for _ in 0..2 {
            assert_waits(world.call(undo), "pvc-v3");
        }
        world.px.borrow_mut().stubborn.clear();
        world.finish(undo).unwrap();
        assert_eq!((world.log(), world.layout()), ("v3 -a, v3 +a".into(), "v3:abc".into()));
    }
}

#[test]
fn a_volume_that_the_token_may_not_read_is_not_taken_for_a_deleted_one() {
    let (mut world, ids) = (World::new(json!({})), ["hidden".to_owned()]);
    let raise = |driver: &Portworx, task: &_, subject: &_| driver.raise(task, subject, &ids, 3);
    assert!(world.call(raise).unwrap().is_done());
    world.px.borrow_mut().can("/v1/volumes/inspect/hidden", 403, "{}");
    assert_fails(world.call(raise), FailureKind::Denied, "may not see every volume");
}

#[test]
fn labels_that_another_move_has_left_are_named() {
    let mut world = World::with_volumes(&[("v1", "a")]);
    world.px.borrow_mut().volume("v1")["locator"]["volume_labels"] =
        json!({"haulout.dev/ha-level": "1", "haulout.dev/leaving": "b"});
    assert_fails(world.step(&to(&[])), FailureKind::Refused, "an unfinished move off b");
    world.pass_first_call();
    assert_waits(world.step(&Order { avoid: vec!["b".into()], ..to(&[]) }), "pvc-v1");
}
