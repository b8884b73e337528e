//! A backend's budget, and whether data has somewhere to go.

use haulout_api::labels::Selector;

use super::*;
use crate::{
    budgets::Fleet,
    fixtures::{inventory, node, owner, volume},
    slots::Ledger,
};

const FIVE: [&str; 5] = ["a", "b", "c", "d", "e"];

/// Why node `a` may not go down, with this configured tolerance and these nodes in maintenance.
fn shortage(inventory: &Inventory, tolerance: Option<u32>, taken: &[&str]) -> Option<String> {
    let (name, node_selector) = ("store".into(), Selector::default());
    let backend = Backend {
        name,
        node_selector,
        manage: true,
        tolerance,
        storage_cluster: None,
        driver: Ok(Profile::default()),
    };
    let ledger = taken.iter().fold(Ledger::default(), |ledger, name| {
        let budgets = inventory.member(name).is_none().then(|| budget_name("store"));
        ledger.with_claim(&owner(name), &node(name), Vec::from_iter(budgets))
    });
    let budget = Budget::of(&backend, inventory, &Fleet::default(), &ledger);
    budget.shortage(&[&node("a")]).map(|blocker| blocker.reason)
}

#[test]
fn a_node_that_is_down_in_maintenance_or_being_rebuilt_counts_once() {
    let mut store = inventory(&FIVE, []);
    assert_eq!(shortage(&store, None, &[]), None);
    assert_eq!(shortage(&store, None, &["b"]).unwrap(), "Tolerance");
    assert_eq!(shortage(&store, None, &["removed"]).unwrap(), "Tolerance");
    store.members[1].state = MemberState::Offline;
    assert_eq!(shortage(&store, None, &[]).unwrap(), "Tolerance");
    assert_eq!(shortage(&store, Some(2), &["b"]), None);
    assert_eq!(shortage(&store, Some(2), &["c"]).unwrap(), "Tolerance");
    store.members[0].state = MemberState::Offline;
    assert_eq!(shortage(&store, None, &[]), None, "it is down already");
}

#[test]
fn a_storageless_node_counts_only_if_it_votes() {
    let mut store = inventory(&FIVE, []);
    store.members[1].pools.clear();
    assert_eq!(shortage(&store, None, &["b"]), None);
    store.voters.push(Voter { member: "b".into(), healthy: true });
    assert_eq!(shortage(&store, None, &["b"]).unwrap(), "Tolerance");
}

#[test]
fn no_configured_tolerance_outbids_the_backend_its_quorum_or_a_last_replica() {
    let mut store = inventory(&FIVE, [volume("db", &["a", "b"], 1)]);
    store.voters = ["a", "c", "e"].map(|id| Voter { member: id.into(), healthy: true }).into();
    assert_eq!(shortage(&store, Some(3), &["b"]).unwrap(), "LastReplica");
    assert_eq!(shortage(&store, Some(3), &["c"]).unwrap(), "Quorum");
    assert_eq!(shortage(&store, Some(3), &["d"]), None);
    store.tolerance = Some(1);
    assert_eq!(shortage(&store, Some(3), &["d"]).unwrap(), "Tolerance");
}

/// Why the data on `a` cannot go to these targets.
fn obstacle(inventory: &Inventory, targets: &[&str]) -> Option<&'static str> {
    let targets: Vec<String> = targets.iter().map(ToString::to_string).collect();
    let exodus = Exodus {
        inventory,
        sources: &["a".into()],
        targets: &targets,
        deletes_snapshots: false,
        discard: &[],
    };
    exodus.obstacle(exodus.lowers_replication()).map(|stranded| stranded.reason)
}

#[test]
fn each_volume_must_fit_whole_in_one_pool_beside_the_others() {
    let mut store = inventory(&FIVE, [volume("x", &["a"], 60), volume("y", &["a"], 60)]);
    assert_eq!(obstacle(&store, &["b", "c"]), None);
    assert_eq!(obstacle(&store, &["b"]), Some("NoRoomOnTargets"));
    store.members[1].pools = vec![Pool { size: 50, used: 0, room: 50 }; 4];
    assert_eq!(obstacle(&store, &["b", "c"]), Some("NoRoomOnTargets"));
}

#[test]
fn a_target_that_is_closed_down_or_at_its_limit_takes_nothing() {
    let spoilers: [fn(&mut Member); 3] = [
        |it| it.open = false,
        |it| it.state = MemberState::Offline,
        |it| it.max_replicas = Some(1),
    ];
    for spoil in spoilers {
        let mut store = inventory(&FIVE, [volume("x", &["a"], 1), volume("y", &["b"], 1)]);
        assert_eq!(obstacle(&store, &["b"]), None);
        spoil(&mut store.members[1]);
        assert_eq!(obstacle(&store, &["b"]), Some("NoRoomOnTargets"));
    }
}

#[test]
fn a_third_replica_needs_a_target_unless_there_are_just_three_nodes() {
    let triple = || [volume("x", &["a", "b", "c"], 1)];
    assert_eq!(obstacle(&inventory(&FIVE[..3], triple()), &[]), None);
    assert_eq!(obstacle(&inventory(&FIVE, triple()), &["b", "c"]), Some("NoTargetForVolume"));
    let pinned = Volume { pinned: Some("it is told to stay".into()), ..volume("x", &["a"], 1) };
    assert_eq!(obstacle(&inventory(&FIVE, [pinned]), &[]), Some("VolumePinned"));
}

#[test]
fn a_surplus_replica_needs_no_room_and_a_group_needs_it_in_one_place() {
    let mut store = inventory(&["a", "b", "c", "d"], [volume("x", &["a", "b", "c", "d"], 1)]);
    store.volumes[0].replication = 3;
    assert_eq!(obstacle(&store, &[]), None);

    store.volumes = vec![volume("x", &["a"], 60), volume("y", &["a"], 60)];
    assert_eq!(obstacle(&store, &[]), None);
    store.volumes.iter_mut().for_each(|volume| volume.group = Some("nqn".into()));
    assert_eq!(obstacle(&store, &[]), Some("NoRoomOnTargets"));
}

#[test]
fn a_node_that_runs_but_ails_counts_against_others_and_gets_no_free_pass() {
    let mut store = inventory(&FIVE, []);
    store.members[0].healthy = false;
    assert_eq!(shortage(&store, None, &[]), None);
    assert_eq!(shortage(&store, None, &["b"]).unwrap(), "Tolerance");
    store.members[0].healthy = true;
    store.members[1].healthy = false;
    assert_eq!(shortage(&store, None, &[]).unwrap(), "Tolerance");
}

#[test]
fn calm_begins_anew_with_each_return_and_each_doubt() {
    let mut dealings = Dealings::default();
    let mut calm_after = |second: i64, change: fn(&mut Inventory)| {
        let (mut store, at) = (inventory(&FIVE, []), Timestamp::from_second(second).unwrap());
        change(&mut store);
        let (backend, outcome) = ("store".into(), Ok(Arc::new(store)));
        dealings.finished_reading(Arc::new(Reading {
            backend,
            outcome,
            began_at: at,
            finished_at: at,
        }));
        dealings.calm_since("store").map(Timestamp::as_second)
    };
    assert_eq!(calm_after(1, |it| it.members[0].healthy = false), Some(1));
    assert_eq!(calm_after(2, |_| {}), Some(2));
    assert_eq!(calm_after(3, |it| it.members[1].healthy = false), Some(2));
    assert_eq!(calm_after(4, |it| it.rebalancing = true), None);
    assert_eq!(calm_after(5, |_| {}), Some(5));
    assert_eq!(calm_after(6, |it| drop(it.members.pop())), Some(6));
}
