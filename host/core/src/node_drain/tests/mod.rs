//! Decisions that the Portworx simulator cannot be made to call for.

mod setbacks;
mod world;

use std::time::Duration;

use haulout_api::{
    names::UNFIT_TAINT,
    node_drain::{Phase, Stage},
};

use self::world::World;
use crate::{
    fixtures::{member, volume},
    storage::{Ability, Failure, FailureKind, Member},
};

type Spoil = fn(&mut World);

fn failure(kind: FailureKind) -> Failure {
    Failure { kind, message: "no".into() }
}

#[test]
fn a_vacant_node_is_wiped_on_a_reading_that_follows_each_call() {
    let mut world = World::at(Stage::NodeWipeComplete);
    world.run_for(Duration::from_secs(1));
    assert_eq!(world.journal[..6], ["read", "wipe/a", "read", "wipe/a", "read", "wipe/a"]);
}

#[test]
fn nothing_is_wiped_while_a_reading_shows_a_replica_a_member_or_a_doubt() {
    let cases: [(Spoil, &str); 4] = [
        (|it| it.inventory.volumes.push(volume("db", &["a", "b"], 1)), "ReplicaRemains"),
        (
            |it| it.inventory.members.push(Member { id: "new".into(), ..member("a") }),
            "MemberOnNode",
        ),
        (|it| it.inventory.members.push(Member { node: None, ..member("new") }), "MemberOnNode"),
        (|it| it.inventory.doubt = Some("the token is a guest's".into()), "BackendDenied"),
    ];
    for (spoil, reason) in cases {
        let mut world = World::at(Stage::NodeWipeComplete);
        spoil(&mut world);
        world.run_for(Duration::from_mins(20));
        assert_eq!(world.status().last_error.as_ref().unwrap().reason, reason);
        assert_eq!(world.count("wipe"), 0);
    }
}

#[test]
fn a_failure_is_retried_only_if_it_may_pass() {
    for (kind, retries, retryable) in [
        (FailureKind::Unavailable, 20, true),
        (FailureKind::Denied, 20, true),
        (FailureKind::Refused, 0, true),
        (FailureKind::EndangersData, 0, true),
        (FailureKind::Invalid, 0, false),
    ] {
        let mut world = World::at(Stage::PoolDrainComplete);
        world.failure = Some(failure(kind));
        world.run_for(Duration::from_hours(1));
        let error = world.status().last_error.as_ref().unwrap();
        assert_eq!((&*error.reason, error.retryable), (kind.reason(), retryable));
        assert_eq!((error.retries, world.calls()), (retries, retries as usize + 1));
    }
}

#[test]
fn each_outage_begins_with_short_pauses() {
    let mut world = World::at(Stage::PoolDrainComplete);
    for outage in 1..=2 {
        world.failure = Some(failure(FailureKind::Unavailable));
        // The pauses are of 1, 2, 4 and 8 seconds.
        world.run_for(Duration::from_secs(20));
        assert_eq!(world.status().retries[&Stage::PoolDrainComplete], 5 * outage);
        world.failure = None;
        world.run_for(Duration::from_mins(1));
        assert_eq!(world.status().phase, Phase::Running);
    }
}

#[test]
fn a_taint_takes_the_cordons_place_for_storage_that_cannot_start_under_one() {
    for starts_under_cordon in [true, false] {
        let mut world = World::at(Stage::StorageProvisioned);
        world.profile.starts_under_cordon = starts_under_cordon;
        world.run_for(Duration::from_secs(1));
        let is_unfit = world.node.taints.iter().any(|it| it.taint.key == UNFIT_TAINT);
        assert_eq!(
            (world.node.unschedulable, is_unfit),
            (starts_under_cordon, !starts_under_cordon)
        );
        assert!(world.calls() > 0 && !world.status().extension.sources[0].overridden);
    }
}

#[test]
fn a_backend_that_could_not_see_the_drain_through_is_refused_in_preflight() {
    let cases: [(Spoil, &str, &str); 4] = [
        (
            |it| it.profile.abilities.retain(|ability| *ability != Ability::Rebuild),
            "DriverLacksInterface",
            "does not export rebuild",
        ),
        (|it| it.is_managed = false, "BackendUnmanaged", "manage: false"),
        (
            |it| it.inventory.members.push(Member { id: "twin".into(), ..member("a") }),
            "NodeShared",
            "also runs twin",
        ),
        (|it| it.inventory.members[0].node = None, "NodeNotFound", "on no Kubernetes node"),
    ];
    for (spoil, reason, words) in cases {
        let mut world = World::at(Stage::PreflightPassed);
        spoil(&mut world);
        world.run_for(Duration::from_secs(1));
        let error = world.status().last_error.as_ref().unwrap();
        assert!(error.reason == reason && error.message.contains(words), "{error:?}");
        assert!(!world.node.unschedulable && world.ledger.slots.is_empty());
    }
}
