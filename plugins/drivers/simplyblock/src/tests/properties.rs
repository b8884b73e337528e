//! What must hold whatever simplyblock replies. Each property here is a fuzz target too.

use haulout_formats::driver::{Harm, Reply, judge_call, judge_reading, serve, sorted};
use haulout_formats::{Dice, check};
use haulout_sdk::driver::{Evacuation, Membership, Order, Power, Wish};
use haulout_sdk::http::Method;
use haulout_sdk::testing::json;
use serde_json::Value;

use super::World;
use super::fake::{CLUSTER, Fake};
use crate::api::ENDPOINT;

const LISTS: [&str; 2] = ["storage-nodes/", "storage-pools/p/volumes/"];

fn path(rest: &str) -> String {
    format!("/api/v2/clusters/{CLUSTER}/{rest}")
}

/// Storage node `a` has the volume `v1`, which has begun to move to `b`.
fn bodies() -> Value {
    let mut sb = Fake::new(&["a", "b", "c", "d"]);
    sb.add_volume("v1", "a", "q1", 10);
    sb.add_volume("v2", "b", "q2", 10);
    sb.volumes[0]["migrating"] = json!(true);
    sb.node("a")["spdk_mem"] = json!(1 << 30);
    let migration = json!({
        "id": "m1", "source_node_id": "a", "target_node_id": "b", "phase": "pre_created",
        "status": "running", "error_message": "",
    });
    let snapshot =
        json!({"id": "s1", "name": "s", "status": "online", "used_size": 1, "lvol": "/v2/"});
    let bodies = [
        ("", sb.cluster),
        (LISTS[0], json!(sb.nodes)),
        (LISTS[1], json!(sb.volumes)),
        ("storage-pools/", json!([{"id": "p"}])),
        ("storage-pools/p/snapshots/", json!([snapshot])),
        ("storage-pools/p/volumes/v1/", sb.volumes[0].clone()),
        ("subsystems/q1/migrations/", json!([migration])),
        ("subsystems/q1/migrations/m1/continue", json!({})),
    ];
    bodies.into_iter().map(|(rest, body)| (path(rest), body)).collect()
}

fn world(bodies: &Value, harm: Option<(Harm, &mut Dice)>) -> (World, Option<Reply>) {
    let world = World::new(&[]);
    let (host, reply) = serve(world.host.clone().serve(ENDPOINT, |_| None), ENDPOINT, bodies, harm);
    (World { host, ..world }, reply)
}

#[test]
fn neither_order_nor_a_new_field_changes_a_reading() {
    check(40, &["read"], |dice| {
        let mut reworded = bodies();
        for list in LISTS {
            dice.reword(&mut reworded[path(list)]);
        }
        let [reading, other] = [bodies(), reworded].map(|bodies| {
            let World { mut host, driver, .. } = world(&bodies, None).0;
            sorted(host.read(&driver).unwrap())
        });
        assert_eq!(reading, other);
        "read"
    });
}

#[test]
fn no_broken_reply_gets_a_node_with_a_volume_removed_or_called_empty() {
    check(400, &["failed", "waited"], |dice| {
        let (mut world, reply) = world(&bodies(), Some((Harm::Evident, dice)));
        let outcome = if dice.flip() {
            world.call(Membership::remove)
        } else {
            world.call(|sb, task, it| sb.evacuate(task, it, &Order::new(Wish::Run)))
        };
        let mut deleted = world.host.requests().iter().filter(|it| it.method == Method::Delete);
        assert!(deleted.all(|it| it.path.contains("/migrations/")), "{reply:?}");
        let Ok(progress) = outcome else { return "failed" };
        assert!(!progress.is_done(), "{reply:?}");
        "waited"
    });
}

#[test]
fn any_reply_gives_a_sound_answer_or_a_failure() {
    check(400, &["read", "failed"], |dice| {
        let (mut world, reply) = world(&bodies(), Some((Harm::Any, dice)));
        let order = Order::new(dice.pick(&[Wish::Run, Wish::Pause, Wish::Cancel]));
        let outcome = match dice.below(4) {
            0 => world.call(Power::stop),
            1 => world.call(Membership::remove),
            _ => world.call(|sb, task, it| sb.evacuate(task, it, &order)),
        };
        judge_call(&world.host, &outcome, &reply);
        judge_reading(&world.host.read(&world.driver), &reply)
    });
}
