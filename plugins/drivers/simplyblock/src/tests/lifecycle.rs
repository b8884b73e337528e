use haulout_sdk::Verdict;
use haulout_sdk::driver::{FailureKind, Membership, Placement, Power};
use haulout_sdk::testing::{json, subject};

use super::{World, assert_fails, assert_waits};

const SHUTDOWN: &str = "POST storage-nodes/a/shutdown?force=false";
const FORCED: &str = "POST storage-nodes/a/shutdown?force=true";
const RESTART: &str = "POST storage-nodes/a/restart";
const REQUEST_WAIT: u64 = 30_000;

#[test]
fn a_shutdown_is_sent_only_when_it_is_safe_and_forced_only_on_a_worker_that_is_down() {
    let sent = |parity: u32, statuses: [&str; 3]| {
        let mut world = World::new(&["a", "a2", "b", "c", "d"]);
        world.sb().cluster["distr_npcs"] = json!(parity);
        world.sb().cluster["max_fault_tolerance"] = json!(parity);
        ["a", "a2", "b"].iter().zip(statuses).for_each(|(id, status)| world.set(id, status));
        assert_waits(world.call(Power::stop), "shut");
        world.writes().pop()
    };
    for (parity, statuses, wanted) in [
        (1, ["online", "online", "online"], Some(SHUTDOWN)),
        (1, ["suspended", "online", "in_creation"], Some(SHUTDOWN)),
        (1, ["down", "online", "online"], Some(SHUTDOWN)),
        (1, ["online", "offline", "online"], Some(FORCED)),
        (1, ["unreachable", "online", "online"], Some(FORCED)),
        (1, ["unreachable", "online", "offline"], None),
        (1, ["online", "offline", "suspended"], None),
        (1, ["online", "in_shutdown", "online"], None),
        (1, ["online", "unreachable", "online"], None),
        (1, ["online", "online", "offline"], None),
        (1, ["in_restart", "online", "online"], None),
        (2, ["online", "offline", "online"], Some(SHUTDOWN)),
        (2, ["online", "online", "offline"], None),
        (3, ["online", "online", "offline"], Some(SHUTDOWN)),
        (3, ["online", "online", "in_restart"], None),
    ] {
        assert_eq!(sent(parity, statuses).as_deref(), wanted, "{parity} {statuses:?}");
    }

    let mut world = World::new(&["a", "a2", "b", "c"]);
    world.set("a2", "offline");
    world.sb().cluster["is_re_balancing"] = json!(true);
    assert_waits(world.call(Power::stop), "rebalancing");
}

#[test]
fn a_refused_or_dropped_shutdown_is_repeated_after_the_wait_with_its_reason_shown() {
    let mut world = World::new(&["a", "b", "c"]);
    world.sb().add_volume("db", "b", "nqn", 1);
    world.sb().volumes[0]["migrating"] = json!(true);
    for (refusal, reason) in [
        (Some((409, "it has a task")), "409: it has a task"),
        (Some((500, "oops")), "500: oops"),
        (None, "had no effect; simplyblock drops every shutdown while it migrates db"),
    ] {
        world.sb().refusal = refusal;
        for pause in [REQUEST_WAIT - 1, 1] {
            assert_waits(world.call(Power::stop), reason);
            world.task.now += pause;
        }
        assert_eq!(world.writes(), [SHUTDOWN]);
    }
    world.sb().refusal = Some((401, "Invalid token"));
    assert_fails(world.call(Power::stop), FailureKind::Denied, "Invalid token");
}

#[test]
fn lost_replies_and_cursors_repeat_nothing() {
    let mut world = World::new(&["a", "b", "c"]);
    world.host = world.host.clone().losing_write_replies();
    world.sb().loses_replies = true;
    for (status, stops) in [("online", true), ("offline", false)] {
        world.set("a", status);
        for _ in 0..2 {
            world.task.cursor = None;
            let outcome = if stops { world.call(Power::stop) } else { world.call(Power::start) };
            assert_waits(outcome, "a_8081");
        }
    }
    world.set("a", "online");
    assert!(world.call(Power::start).unwrap().is_done());
    for _ in 0..2 {
        assert!(world.call(Placement::close).unwrap().is_done());
    }
    assert_eq!(world.writes(), [SHUTDOWN, RESTART, "POST storage-nodes/a/suspend"]);
}

#[test]
fn a_start_outwaits_a_shutdown_that_may_land_and_restarts_only_an_offline_node() {
    let mut world = World::new(&["a", "b", "c"]);
    world.call(Power::stop).unwrap();
    world.task.cursor = None;
    assert_waits(world.call(Power::start), "an earlier shutdown may yet begin");
    world.task.now += REQUEST_WAIT;
    assert!(world.call(Power::start).unwrap().is_done());
    for status in ["in_shutdown", "unreachable", "down"] {
        world.set("a", status);
        assert_waits(world.call(Power::start), status);
    }
    world.set("a", "offline");
    world.set("b", "in_restart");
    assert_waits(world.call(Power::start), "b_8081 is in_restart");
    assert_eq!(world.writes(), [SHUTDOWN]);

    world.set("b", "online");
    world.call(Power::start).unwrap();
    world.task.now += REQUEST_WAIT;
    assert_waits(world.call(Power::start), "left it offline");
    assert_waits(world.call(Power::stop), "an earlier restart may yet begin");
    assert_eq!(world.writes(), [RESTART, RESTART]);
}

impl World {
    /// The checks that do not pass, each with whether it fails and does not just wait.
    fn objections(&mut self, id: &str) -> Vec<(String, bool)> {
        let findings = self.host.ask(&self.driver, |it, _| it.vet(&subject(id, id))).unwrap();
        let objections = findings.into_iter().filter(|it| it.verdict != Verdict::Pass);
        objections.map(|it| (it.check, it.verdict == Verdict::Fail)).collect()
    }
}

#[test]
fn vetting_knows_the_rules_that_the_backend_does_not_explain() {
    let ids = ["a", "b", "c", "d", "d2", "e", "f", "g"];
    let mut world = World::new(&ids);
    world.sb().cluster["enable_failure_domain"] = json!(true);
    for (id, domain) in ids.iter().zip([0, 0, 1, 1, 1, 2, 2, 2]) {
        world.sb().node(id)["failure_domain"] = json!(domain);
    }
    assert_eq!(world.objections("a"), [("FailureDomainsBalanced".into(), true)]);
    assert_eq!((world.objections("d2"), world.objections("g")), (vec![], vec![]));
    assert_fails(world.call(Membership::remove), FailureKind::Refused, "would have 1, 2, 3 hosts");

    world.set("b", "suspended");
    world.sb().cluster["is_re_balancing"] = json!(true);
    let waits = [("StorageNodesOnline".into(), false), ("ClusterAtRest".into(), false)];
    assert_eq!(world.objections("g"), waits);
    assert_eq!(world.writes(), [""; 0]);

    let mut world = World::new(&["a", "b"]);
    world.driver.path_check_image = None;
    world.sb().add_volume("db", "a", "nqn", 1);
    world.attach("db", "compute");
    let fails = [("EnoughNodesRemain".into(), true), ("PathCheckConfigured".into(), true)];
    assert_eq!(world.objections("a"), fails);
}

#[test]
fn a_removal_is_done_only_when_the_node_is_removed_and_a_refusal_fails() {
    let mut world = World::new(&["a", "b", "c"]);
    world.sb().add_volume("db", "a", "nqn", 1);
    assert_fails(world.call(Membership::remove), FailureKind::EndangersData, "still has db");
    world.sb().volumes.clear();
    world.sb().refusal = Some((500, "no"));
    assert_fails(world.call(Membership::remove), FailureKind::Unavailable, "cannot remove a_8081");
    world.sb().refusal = None;
    assert_waits(world.call(Membership::remove), "to remove a_8081");
    world.sb().cluster = json!(null);
    assert_waits(world.call(Membership::remove), "to remove a_8081");
    assert_eq!(world.writes(), ["DELETE storage-nodes/a/"; 2]);
    world.set("a", "removed");
    assert!(world.call(Membership::remove).unwrap().is_done());
}
