use haulout_sdk::driver::{Evacuation, FailureKind, Order, Outcome, State, Wish};
use haulout_sdk::kubernetes::JOBS;
use haulout_sdk::testing::{json, object};
use serde_json::Value;

use super::{World, assert_fails, assert_waits};

const CONTINUE: &str = "POST subsystems/n1/migrations/m0/continue";
const CANCEL: &str = "DELETE subsystems/n1/migrations/m0/";

/// `db` and `logs` share the subsystem `n1` on `a`. The peers have less room from `b` to `d`.
fn world() -> World {
    let world = World::new(&["a", "b", "c", "d"]);
    for name in ["db", "logs"] {
        world.sb().add_volume(name, "a", "n1", 100);
    }
    world.sb().node("c")["capacity"]["size_used"] = json!(100);
    world.sb().node("d")["capacity"]["size_used"] = json!(200);
    world
}

fn run() -> Order {
    Order::new(Wish::Run)
}

fn ids(ids: &[&str]) -> Vec<String> {
    ids.iter().map(|&id| id.into()).collect()
}

fn bound(destinations: &[(&str, &str)]) -> Order {
    let destinations = destinations.iter().map(|&(id, to)| (id.into(), to.into())).collect();
    Order { destinations, ..run() }
}

impl World {
    fn evacuate(&mut self, order: &Order) -> Outcome {
        self.call(|driver, task, subject| driver.evacuate(task, subject, order))
    }

    fn targets(&self) -> Vec<Value> {
        self.sb().migrations.iter().map(|it| it["target_node_id"].clone()).collect()
    }

    /// The Jobs that the last call created.
    fn launched(&self) -> Vec<Value> {
        let creates = self.host.writes().iter().filter(|write| write.verb == "create");
        creates.map(|write| write.body.clone()).collect()
    }

    fn end_job(&mut self, job: &Value, condition: &str) {
        let name = job["metadata"]["name"].as_str().unwrap();
        let uid = self.host.stored(JOBS, "simplyblock", name).unwrap()["metadata"]["uid"].clone();
        let delete =
            |_: &_| Ok(JOBS.in_namespace("simplyblock").delete(name, uid.as_str().unwrap())?);
        self.host.drive(&self.driver, delete).unwrap();
        let status = json!({"conditions": [{"type": condition, "status": "True"}]});
        self.add(object(JOBS, name).namespace("simplyblock").with(job.clone()).status(status));
    }
}

#[test]
fn the_target_has_most_room_of_those_that_the_order_and_the_limits_allow() {
    let target = |order: Order, key: &str, value: Value| {
        let mut world = world();
        world.sb().node("b")[key] = value;
        world.evacuate(&order).unwrap();
        world.targets()
    };
    let ordered = |order| target(order, "status", json!("online"));
    assert_eq!(ordered(run()), ["b"]);
    assert_eq!(ordered(Order { avoid: ids(&["b"]), ..run() }), ["c"]);
    assert_eq!(ordered(Order { targets: ids(&["d"]), ..run() }), ["d"]);
    assert_eq!(ordered(Order { targets: ids(&["c"]), ..bound(&[("logs", "d")]) }), ["d"]);
    assert_eq!(ordered(bound(&[("db", "c"), ("logs", "d")])), [""; 0]);
    assert_eq!(ordered(Order { keep: ids(&["logs"]), ..run() }), [""; 0]);
    assert_eq!(target(run(), "lvols_max", json!(1)), ["c"]);
    assert_eq!(target(run(), "status", json!("suspended")), ["c"]);
    assert_eq!(target(run(), "capacity", json!({"size_total": 0, "size_used": 0})), ["c"]);

    let mut world = world();
    world.sb().volumes[0]["size"] = json!(801);
    assert_fails(world.evacuate(&run()), FailureKind::Refused, "may take db and logs");
}

#[test]
fn each_retry_takes_another_target_until_the_volume_is_refused_by_name() {
    let mut world = world();
    for _ in 0..3 {
        assert_waits(world.evacuate(&run()), "2 of 2 volumes left to move: moving db and logs");
        world.sb().end_migration("failed");
    }
    let words =
        "cannot move db and logs off a_8081 in 3 attempts: its migration ended as failed: disk";
    assert_fails(world.evacuate(&run()), FailureKind::Refused, words);
    assert_eq!(world.targets(), ["b", "c", "d"]);

    world.task.id = "restarted".into();
    world.evacuate(&run()).unwrap();
    world.sb().end_migration("done");
    assert!(world.evacuate(&run()).unwrap().is_done());
}

#[test]
fn only_a_refusal_that_will_not_pass_uses_up_an_attempt() {
    let mut world = world();
    world.sb().refusal = Some((400, "Cluster c is rebalancing"));
    (0..5).for_each(|_| assert_waits(world.evacuate(&run()), "cannot move yet"));
    world.sb().refusal = Some((500, "oops"));
    (0..3).for_each(|_| assert_waits(world.evacuate(&run()), "failed"));
    assert_fails(world.evacuate(&run()), FailureKind::Refused, "500: oops");
}

#[test]
fn the_cutover_waits_for_a_path_check_on_every_user_even_a_late_one() {
    let mut world = world();
    world.attach("db", "compute");
    assert_waits(world.evacuate(&run()), "checking the new paths of db and logs on compute");
    let job = world.launched().remove(0);
    let paths = &job["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"];
    let wanted = json!([{
        "nqn": "n1", "ip": "$$(HOME); reboot", "port": 1, "transport": "tcp", "nrIoQueues": 2,
        "reconnectDelay": 3, "ctrlLossTmo": 60, "fastIOFailTmo": 4, "keepAliveTmo": 5,
    }]);
    assert_eq!(serde_json::from_str::<Value>(paths.as_str().unwrap()).unwrap(), wanted);

    world.end_job(&job, "Complete");
    world.attach("logs", "late");
    world.task.cursor = None;
    assert_waits(world.evacuate(&run()), "on late");
    world.end_job(&world.launched()[0], "Complete");
    assert_eq!(world.writes(), ["POST subsystems/n1/migrations/ b"; 2]);

    world.sb().cluster["is_re_balancing"] = json!(true);
    assert_waits(world.evacuate(&run()), "moving db and logs to b_8081");
    assert_eq!(world.writes(), [CONTINUE]);
    world.sb().end_migration("done");
    assert!(world.evacuate(&run()).unwrap().is_done());
    assert_eq!(world.host.writes().iter().filter(|write| write.verb == "delete").count(), 2);
}

#[test]
fn a_failed_path_check_calls_the_migration_off_and_without_an_image_none_begins() {
    let mut world = world();
    world.attach("db", "compute");
    let image = world.driver.path_check_image.take();
    assert_fails(world.evacuate(&run()), FailureKind::Refused, "`pathCheckImage`");
    world.driver.path_check_image = image;
    world.evacuate(&run()).unwrap();
    world.end_job(&world.launched()[0], "Failed");
    assert_waits(world.evacuate(&run()), "on compute; see Job simplyblock/sb-path-check-");
    assert_eq!(world.writes(), ["POST subsystems/n1/migrations/ b", CANCEL]);
}

#[test]
fn a_move_in_flight_is_called_off_when_the_order_changes() {
    let keep = Order { keep: ids(&["db"]), ..run() };
    let avoid = Order { avoid: ids(&["b"]), ..run() };
    for (order, state, targets) in [
        (bound(&[("db", "d")]), State::Working, &["b", "d"][..]),
        (avoid, State::Working, &["b", "c"]),
        (keep, State::Working, &["b"]),
        (Order::new(Wish::Cancel), State::Cancelled, &["b"]),
    ] {
        let mut world = world();
        world.evacuate(&run()).unwrap();
        world.task.cursor = None;
        world.sb().volumes[0]["migrating"] = json!(true);
        assert_waits(world.evacuate(&order), "calling off");
        assert_eq!(world.evacuate(&order).unwrap().state, state);
        assert_eq!(world.targets(), targets);
    }
}

#[test]
fn a_pause_lets_a_copy_end_but_leaves_no_migration_waiting() {
    let (mut copying, mut waiting, pause) = (world(), world(), Order::new(Wish::Pause));
    copying.evacuate(&run()).unwrap();
    assert_waits(copying.evacuate(&pause), "moving");

    waiting.sb().loses_replies = true;
    assert_fails(waiting.evacuate(&run()), FailureKind::Unavailable, "no reply");
    waiting.sb().loses_replies = false;
    assert_waits(waiting.evacuate(&pause), "calling off");
    assert_eq!(waiting.evacuate(&pause).unwrap().state, State::Paused);
    assert_eq!(waiting.writes()[1..], [CANCEL]);
}

#[test]
fn only_what_may_be_discarded_is_deleted_and_only_once_the_rest_has_left() {
    let mut world = world();
    world.sb().add_volume("bench", "a", "n2", 500);
    let order = Order { discard: ids(&["bench", "logs"]), delete_snapshots: true, ..run() };
    world.evacuate(&order).unwrap();
    assert_eq!(world.writes(), ["POST subsystems/n1/migrations/ b", CONTINUE]);
    world.sb().end_migration("done");
    assert_waits(world.evacuate(&Order { keep: ids(&["bench"]), ..order.clone() }), "must stay");
    assert_waits(world.evacuate(&order), "bench to be deleted");
    assert!(world.evacuate(&order).unwrap().is_done());
    assert_eq!(world.writes(), ["DELETE storage-pools/p/volumes/bench/"]);
}
