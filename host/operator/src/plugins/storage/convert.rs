//! Between the WIT's storage types and the core's, which mirror them.

use std::time::Duration;

use haulout_core::{
    storage::{
        self, Assessment, Evacuation, Failure, FailureKind, Inventory, Order, Progress, State,
        Subject, Wish,
    },
    text,
};
use haulout_runtime::{Goal, wit};

use crate::plugins::ask;

/// Maps each of these variants of an enum to its namesake in another.
macro_rules! namesake {
    ($value:expr, $from:ty => $to:ty: $($variant:ident),+) => {
        match $value { $(<$from>::$variant => <$to>::$variant),+ }
    };
}

/// Defines the conversions of members, voters and volumes from the types of one module to those of
/// another, so that the two directions cannot drift apart.
macro_rules! mirror {
    ($name:ident: $from:ident => $to:ident) => {
        mod $name {
            use super::{$from as from, $to as to};

            pub fn member(it: from::Member) -> to::Member {
                let pool = |from::Pool { size, used, room }| to::Pool { size, used, room };
                to::Member {
                    id: it.id,
                    node: it.node,
                    state: namesake!(it.state, from::MemberState => to::MemberState:
                        Online, Starting, Stopping, Offline, Faulty),
                    healthy: it.healthy,
                    status: it.status,
                    pools: it.pools.into_iter().map(pool).collect(),
                    open: it.open,
                    max_replicas: it.max_replicas,
                    failure_domain: it.failure_domain,
                    format: it.format,
                    cloud_drives: it.cloud_drives,
                    details: it.details,
                }
            }

            pub fn voter(from::Voter { member, healthy }: from::Voter) -> to::Voter {
                to::Voter { member, healthy }
            }

            pub fn volume(it: from::Volume) -> to::Volume {
                let replica = |from::Replica { member, healthy }| to::Replica { member, healthy };
                to::Volume {
                    id: it.id,
                    name: it.name,
                    kind: namesake!(it.kind, from::VolumeKind => to::VolumeKind:
                        Data, Snapshot, System),
                    used: it.used,
                    replication: it.replication,
                    replicas: it.replicas.into_iter().map(replica).collect(),
                    survives_outage: it.survives_outage,
                    attached_to: it.attached_to,
                    persistent_volume: it.persistent_volume,
                    group: it.group,
                    pinned: it.pinned,
                }
            }
        }
    };
}

mirror!(inward: wit => storage);
mirror!(outward: storage => wit);

pub(super) fn inventory(wit::Reading { cluster, volumes, doubt }: wit::Reading) -> Inventory {
    Inventory {
        problem: cluster.problem,
        rebalancing: cluster.rebalancing,
        tolerance: cluster.tolerance,
        members: cluster.members.into_iter().map(inward::member).collect(),
        voters: cluster.voters.into_iter().map(inward::voter).collect(),
        details: cluster.details,
        volumes: volumes.into_iter().map(inward::volume).collect(),
        doubt,
    }
}

/// A backend as it bears on a node.
pub(super) fn view(name: &str, inventory: &Inventory, node: &str, evacuates: bool) -> wit::View {
    let here: Vec<_> = inventory.members_on(node).collect();
    let volumes = inventory
        .volumes
        .iter()
        .filter(|volume| here.iter().any(|member| volume.is_on(&member.id)));
    wit::View {
        name: name.into(),
        cluster: wit::Cluster {
            problem: inventory.problem.clone(),
            rebalancing: inventory.rebalancing,
            tolerance: inventory.tolerance,
            members: inventory.members.iter().cloned().map(outward::member).collect(),
            voters: inventory.voters.iter().cloned().map(outward::voter).collect(),
            details: inventory.details.clone(),
        },
        volumes: volumes.cloned().map(outward::volume).collect(),
        evacuates,
    }
}

pub(super) fn subject(Subject { member, node, node_uid }: Subject) -> wit::DriverSubject {
    wit::DriverSubject { member, node, node_uid }
}

pub(super) fn goal(order: Order) -> Goal {
    let on = subject;
    match order {
        Order::Stop(it) => Goal::Stop(on(it)),
        Order::Start(it) => Goal::Start(on(it)),
        Order::Detach(it) => Goal::Detach(on(it)),
        Order::AllowAttachments(it) => Goal::Allow(on(it)),
        Order::Close(it) => Goal::Close(on(it)),
        Order::Open(it) => Goal::Open(on(it)),
        Order::Lower(it, volumes) => Goal::Lower { subject: on(it), volumes },
        Order::Raise(it, volumes, count) => Goal::Raise { subject: on(it), volumes, count },
        Order::Evacuate(it, terms) => {
            let Evacuation { wish, targets, avoid, destinations, keep, discard, delete_snapshots } =
                terms;
            let wish = namesake!(wish, Wish => wit::Wish: Run, Pause, Cancel);
            let order =
                wit::Order { wish, targets, avoid, destinations, keep, discard, delete_snapshots };
            Goal::Evacuate(on(it), order)
        }
        Order::Remove(it) => Goal::Remove(on(it)),
        Order::Wipe(it) => Goal::Wipe(on(it)),
        Order::CallOff(it) => Goal::CallOff(on(it)),
        Order::ReleaseDrives(it) => Goal::ReleaseDrives(on(it)),
        Order::Provision(it) => Goal::Provision(on(it)),
        Order::Prepare => Goal::Prepare,
        Order::Finish { mixed } => Goal::Finish { mixed },
    }
}

pub(super) fn progress(it: wit::Progress) -> Progress {
    Progress {
        state: namesake!(it.state, wit::State => State: Queued, Working, Paused, Cancelled, Done),
        message: text::line(&it.message),
        cursor: it.cursor,
        job: it.job,
        retry_after: it.retry_after.map(Duration::from_millis),
    }
}

pub(super) fn failure(it: &wit::Failure) -> Failure {
    Failure {
        kind: namesake!(it.kind, wit::FailureKind => FailureKind:
            Unavailable, Denied, Refused, EndangersData, Invalid),
        message: text::line(&it.message),
    }
}

pub(super) fn assessment(it: wit::Assessment) -> Assessment {
    Assessment {
        format: it.format,
        findings: it.findings.into_iter().map(ask::finding).collect(),
        exempt: it.exempt,
        chooses_targets: it.chooses_targets,
    }
}
