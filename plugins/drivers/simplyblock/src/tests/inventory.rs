use haulout_sdk::backend::{MemberState, VolumeKind};
use haulout_sdk::driver::{FailureKind, Power, Reading};
use haulout_sdk::testing::{json, node};

use super::{World, assert_fails};

impl World {
    fn read(&mut self) -> Reading {
        self.host.read(&self.driver).unwrap()
    }
}

#[test]
fn each_status_has_its_state_and_only_a_new_node_has_no_pool() {
    use MemberState::{Faulty, Offline, Online, Starting, Stopping};
    let mut world = World::new(&["a"]);
    for (status, wanted) in [
        ("online", (Online, true, true, 1)),
        ("suspended", (Online, false, false, 1)),
        ("in_shutdown", (Stopping, false, true, 1)),
        ("offline", (Offline, false, true, 1)),
        ("in_restart", (Starting, false, true, 1)),
        ("in_creation", (Starting, false, true, 0)),
        ("unreachable", (Faulty, false, true, 1)),
        ("in_removal", (Faulty, false, true, 1)),
    ] {
        world.set("a", status);
        let it = world.read().cluster.members.remove(0);
        assert_eq!((it.state, it.healthy, it.open, it.pools.len()), wanted, "{status}");
        assert_eq!(it.status, status);
    }
    world.sb().cluster["status"] = json!("unready");
    assert_eq!(world.read().cluster.members[0].pools, []);
    world.set("a", "removed");
    assert_eq!(world.read().cluster.members, []);
}

#[test]
fn a_degraded_cluster_is_a_problem_only_if_no_node_explains_it() {
    let mut world = World::new(&["a", "b"]);
    for (cluster, node, is_problem) in [
        ("active", "online", false),
        ("degraded", "offline", false),
        ("degraded", "online", true),
        ("suspended", "offline", true),
    ] {
        world.sb().cluster["status"] = json!(cluster);
        world.set("b", node);
        assert_eq!(world.read().cluster.problem.is_some(), is_problem, "{cluster} {node}");
    }
}

#[test]
fn a_cluster_that_answers_500_is_read_with_the_worst_assumed() {
    let mut world = World::new(&["a"]);
    assert_eq!(world.read().cluster.members[0].pools[0].room, 900);
    world.sb().cluster = json!(null);
    let cluster = world.read().cluster;
    assert_eq!((cluster.rebalancing, cluster.tolerance, cluster.details.len()), (true, None, 1));
    assert_eq!(cluster.members[0].pools[0].room, 0);
    assert!(cluster.problem.unwrap().contains("answers 500"));
}

#[test]
fn a_secret_that_was_not_blanked_stops_every_call_and_is_not_repeated() {
    let mut world = World::new(&["a", "b"]);
    world.sb().cluster["secret"] = json!("hunter2");
    let stop = world.call(Power::stop);
    assert!(!format!("{stop:?}").contains("hunter2"));
    assert_fails(stop, FailureKind::Denied, "redact: [secret]");
    assert_fails(world.host.read(&world.driver), FailureKind::Denied, "redact: [secret]");
}

#[test]
fn a_worker_is_found_by_name_or_address_and_never_guessed() {
    let mut world = World::new(&["a", "b", "c", "d"]);
    world.add(node("other").status(json!({"addresses": [{"address": "ip-b"}]})));
    for name in ["c.example.com", "d.east", "d.west"] {
        world.add(node(name));
    }
    let members = world.read().cluster.members;
    let workers: Vec<_> = members.iter().map(|member| member.node.as_deref()).collect();
    assert_eq!(workers, [Some("a"), Some("other"), Some("c.example.com"), None]);
}

#[test]
fn volumes_have_their_claims_and_groups_and_snapshots_follow_them() {
    let mut world = World::new(&["a", "b"]);
    for name in ["db", "sb-fio-baseline-1", "going"] {
        world.sb().add_volume(name, "b", "nqn", 7);
    }
    world.sb().volumes[2]["status"] = json!("in_deletion");
    let snapshot =
        |lvol| json!({"id": "s", "name": "s", "status": "online", "used_size": 1, "lvol": lvol});
    world.sb().snapshots = vec![snapshot(json!("/pools/p/volumes/db/")), snapshot(json!(null))];
    world.attach("db", "a");

    let volumes = world.read().volumes;
    let seen: Vec<_> = volumes.iter().map(|it| (it.kind, it.is_on("b"))).collect();
    let (data, system, snapshot) = (VolumeKind::Data, VolumeKind::System, VolumeKind::Snapshot);
    assert_eq!(seen, [(data, true), (system, true), (snapshot, true), (snapshot, false)]);
    let db = &volumes[0];
    assert_eq!(
        (db.persistent_volume.as_deref(), db.group.as_deref()),
        (Some("pv-db"), Some("nqn"))
    );
    assert!(db.survives_outage && db.attached_to == ["a"]);
}
