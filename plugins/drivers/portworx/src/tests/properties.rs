//! What must hold whatever Portworx replies. Each property here is a fuzz target too.

use haulout_formats::driver::{Harm, Reply, judge_call, judge_reading, serve, sorted};
use haulout_formats::{Dice, check};
use haulout_sdk::driver::{Attachments, Evacuation, Membership, Order, Rebuild, Replication, Wish};
use haulout_sdk::http::Method;
use haulout_sdk::testing::json;
use serde_json::Value;

use super::World;
use super::fake::Fake;
use crate::api::GATEWAY;

const NODES: &str = "/v1/nodes/filters";
const VOLUMES: &str = "/v1/volumes/inspectwithfilters";

/// Member `a` has this status, and the only replica of `v1`.
fn bodies(status: &str) -> Value {
    let mut px = Fake::new();
    px.node("a")["status"] = json!(status);
    px.fill("a", 10);
    let volumes = [px.add("v1", "a").clone(), px.add("v2", "bc").clone()];
    let healthy = json!({"is_healthy": true});
    json!({
        "/v1/clusters/inspectcurrent": {"cluster": {"name": "Px-1", "status": "STATUS_OK"}},
        NODES: {"nodes": px.nodes.values().collect::<Vec<_>>()},
        "/v1/service/kvdb/memberinfo": {"kvdb_member_info": {"b": healthy, "c": healthy}},
        "/v1/jobs": {"jobs": [{"id": "j1", "state": "DONE", "drain_attachments": {"node_id": "a"}}]},
        "/v1/volumes": {"volume_ids": ["v1", "v2"]},
        "/v1/volumes/snapshots": {},
        "/v1/volumes/inspect/v1": {"volume": volumes[0]},
        "/v1/volumes/v1": {},
        VOLUMES: {"volumes": volumes.map(|volume| json!({"volume": volume}))},
    })
}

fn world(bodies: &Value, harm: Option<(Harm, &mut Dice)>) -> (World, Option<Reply>) {
    let world = World::new(json!({}));
    let host = world.host.clone().serve(GATEWAY, |_| None).serve(crate::api::LEGACY, |_| None);
    let (host, reply) = serve(host, GATEWAY, bodies, harm);
    (World { host, ..world }, reply)
}

#[test]
fn neither_order_nor_a_new_field_changes_a_reading() {
    check(40, &["read"], |dice| {
        let mut reworded = bodies("STATUS_OK");
        dice.reword(&mut reworded[NODES]["nodes"]);
        dice.reword(&mut reworded[VOLUMES]["volumes"]);
        let [reading, other] = [bodies("STATUS_OK"), reworded].map(|bodies| {
            let World { mut host, driver, .. } = world(&bodies, None).0;
            sorted(host.read(&driver).unwrap())
        });
        assert_eq!(reading, other);
        "read"
    });
}

#[test]
fn no_broken_reply_gets_a_member_with_a_last_replica_removed_wiped_or_called_empty() {
    check(400, &["failed", "waited"], |dice| {
        let (mut world, reply) = world(&bodies("STATUS_OFFLINE"), Some((Harm::Evident, dice)));
        let outcome = match dice.below(4) {
            0 => world.call(Membership::remove),
            1 => world.call(Rebuild::wipe),
            2 => world.call(|px, task, it| px.lower(task, it, &["v1".into()])),
            _ => world.call(|px, task, it| px.evacuate(task, it, &Order::new(Wish::Run))),
        };
        assert!(world.host.writes().is_empty(), "{reply:?}");
        for request in world.host.requests() {
            let names_it = String::from_utf8_lossy(&request.body).contains(r#""nodes":["a"]"#);
            assert!(request.method != Method::Delete && !names_it, "{request:?} after {reply:?}");
        }
        let Ok(progress) = outcome else { return "failed" };
        assert!(!progress.is_done(), "{reply:?}");
        "waited"
    });
}

#[test]
fn any_reply_gives_a_sound_answer_or_a_failure() {
    check(400, &["read", "failed"], |dice| {
        let (mut world, reply) = world(&bodies("STATUS_OK"), Some((Harm::Any, dice)));
        world.pass_first_call();
        let order = Order::new(dice.pick(&[Wish::Run, Wish::Pause, Wish::Cancel]));
        let outcome = match dice.below(4) {
            0 => world.call(|px, task, it| px.raise(task, it, &["v1".into()], 3)),
            1 => world.call(Attachments::allow),
            _ => world.call(|px, task, it| px.evacuate(task, it, &order)),
        };
        judge_call(&world.host, &outcome, &reply);
        judge_reading(&world.host.read(&world.driver), &reply)
    });
}
