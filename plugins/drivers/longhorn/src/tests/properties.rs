//! What must hold whatever Longhorn's objects say. Each property here is a fuzz target too.

use haulout_formats::driver::{judge_call, judge_reading, sorted};
use haulout_formats::{Dice, check};
use haulout_sdk::driver::{Evacuation, Order, Outcome, Wish};
use haulout_sdk::kubernetes::{PODS, Resource};
use haulout_sdk::testing::{self, Host, json, object};
use serde_json::Value;

use super::{HOME, World};
use crate::objects::{NODES, REPLICAS, VOLUMES};

const KINDS: [(Resource, &[&str]); 4] = [
    (NODES, &["a", "b", "c"]),
    (PODS, &["a", "b", "c"]),
    (VOLUMES, &["db"]),
    (REPLICAS, &["db-a", "db-b"]),
];

/// The usual world, after an edit of the list of each kind's objects.
fn world(mut edit: impl FnMut(usize, &mut Value)) -> World {
    let usual = World::new();
    let mut host = Host::new(testing::node("a"));
    for (index, (resource, names)) in KINDS.into_iter().enumerate() {
        let stored = names.iter().map(|name| usual.host.stored(resource, HOME, name));
        let mut list = json!(stored.collect::<Vec<_>>());
        edit(index, &mut list);
        for item in list.as_array().unwrap() {
            host = host.object(object(resource, "").with(item.clone()));
        }
    }
    World { host, ..usual }
}

/// The world in which one object's spec or status has been harmed. The API server vets the rest.
fn harmed<'a>(dice: &mut Dice<'a>, harm: fn(&mut Dice<'a>, &mut Value)) -> (World, Value) {
    let (kind, mut cause) = (dice.below(KINDS.len()), Value::Null);
    let world = world(|index, list| {
        if index == kind {
            let item = &mut list[dice.below(KINDS[kind].1.len())];
            let part =
                if item["status"].is_null() { "spec" } else { dice.pick(&["spec", "status"]) };
            harm(dice, &mut item[part]);
            cause = item.clone();
        }
    });
    (world, cause)
}

fn evacuate(World { host, driver }: &mut World, wish: Wish) -> Outcome {
    let (task, subject) = (testing::task("t1"), testing::subject("a", "a"));
    host.drive(driver, |it| it.evacuate(&task, &subject, &Order::new(wish)))
}

#[test]
fn neither_order_nor_a_new_field_changes_a_reading() {
    check(40, &["read"], |dice| {
        assert_eq!(sorted(world(|_, list| dice.reword(list)).read()), sorted(World::new().read()));
        "read"
    });
}

#[test]
fn no_field_of_the_wrong_type_gets_a_node_with_a_replica_called_empty() {
    check(250, &["failed", "waited"], |dice| {
        let (mut world, cause) = harmed(dice, Dice::retype);
        // The fake host drops a null, and a replica without a node is one that has yet to be placed.
        let is_unplaced = cause["metadata"]["name"] == "db-a" && cause["spec"]["nodeID"].is_null();
        let Ok(progress) = evacuate(&mut world, Wish::Run) else { return "failed" };
        assert!(is_unplaced || !progress.is_done(), "{cause}");
        "waited"
    });
}

#[test]
fn any_object_gives_a_sound_answer_or_a_failure_and_only_the_subject_is_written() {
    check(250, &["read", "failed"], |dice| {
        let (mut world, cause) = harmed(dice, Dice::damage);
        let outcome = evacuate(&mut world, dice.pick(&[Wish::Run, Wish::Pause, Wish::Cancel]));
        judge_call(&world.host, &outcome, &cause);
        for write in world.host.writes() {
            assert_eq!(write.to_string(), "patch nodes a", "{cause}");
        }
        judge_reading(&world.host.read(&world.driver), &cause)
    });
}
