//! Small objects for tests.

use std::sync::LazyLock;

use haulout_api::{
    config::{Config, Document},
    labels::Labels,
    node_drain::{Condition, NodeDrainStatus, Reason, Stage},
    status::Time,
};

use crate::{
    Reading,
    budgets::Fleet,
    cluster::{Claims, Controller, DisruptionBudget, Node, Pod},
    holds::Owner,
    slots::Ledger,
    storage::{Inventory, Member, Pool, Replica, Volume},
    work::{Memory, Observed},
};

pub fn config(yaml: &str) -> Config {
    Document::parse(yaml).unwrap().config
}

/// What a step sees in caches that hold nothing.
pub fn nothing_cached(memory: &Memory) -> Observed<'_> {
    static EMPTY: LazyLock<(Fleet, Config, Claims)> =
        LazyLock::new(|| (Fleet::default(), config(""), Claims::new()));
    let (fleet, config, claims) = &*EMPTY;
    Observed {
        reading: Reading::Cached,
        sites: &[],
        ledger: Ok(Ledger::empty()),
        fleet,
        config,
        backends: &[],
        claims,
        plugins: 0,
        memory,
    }
}

pub fn labels(pairs: &[(&str, &str)]) -> Labels {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

pub fn owner(name: &str) -> Owner {
    Owner { kind: "NodeMaintenance".into(), name: name.into(), uid: format!("uid-{name}") }
}

pub fn node(name: &str) -> Node {
    Node { name: name.into(), uid: format!("uid-{name}"), ..Node::default() }
}

/// A ready pod of the ReplicaSet, and with the `app` label, that its name begins with.
pub fn pod(name: &str) -> Pod {
    let app = name.split('-').next().unwrap();
    Pod {
        namespace: "shop".into(),
        name: name.into(),
        uid: format!("uid-{name}"),
        labels: labels(&[("app", app)]),
        controller: Some(Controller {
            api_version: "apps/v1".into(),
            kind: "ReplicaSet".into(),
            name: app.into(),
            uid: format!("uid-{app}"),
        }),
        ready: true,
        ..Pod::default()
    }
}

pub fn budget(name: &str, app: &str, allowed: i32) -> DisruptionBudget {
    DisruptionBudget {
        namespace: "shop".into(),
        name: name.into(),
        uid: format!("uid-{name}"),
        selector: Some(format!("app={app}").parse().unwrap()),
        is_current: true,
        disruptions_allowed: allowed,
        ..DisruptionBudget::default()
    }
}

/// A healthy member on the node of its own name, with room for 100 bytes.
pub fn member(id: &str) -> Member {
    let (id, node) = (id.into(), Some(id.into()));
    let pools = vec![Pool { size: 100, used: 0, room: 100 }];
    Member { id, node, pools, healthy: true, open: true, ..Member::default() }
}

/// A volume with a healthy replica on each of these members.
pub fn volume(id: &str, members: &[&str], used: u64) -> Volume {
    let replicas = members.iter().map(|it| Replica { member: it.to_string(), healthy: true });
    let replication = members.len().try_into().unwrap();
    Volume { id: id.into(), used, replication, replicas: replicas.collect(), ..Volume::default() }
}

pub fn inventory(members: &[&str], volumes: impl Into<Vec<Volume>>) -> Inventory {
    let members = members.iter().copied().map(member).collect();
    Inventory { members, volumes: volumes.into(), ..Inventory::default() }
}

/// A NodeDrain that has begun this stage, having passed all those before it.
pub fn drain_at(stage: Stage) -> NodeDrainStatus {
    let conditions = Stage::ALL.into_iter().filter(|it| *it <= stage).map(|type_| {
        let reason = if type_ == stage { Reason::InProgress } else { Reason::Succeeded };
        let (status, message) = (reason.status(), String::new());
        let last_transition_time = Time(jiff::Timestamp::UNIX_EPOCH);
        Condition { type_, status, reason, message, last_transition_time }
    });
    NodeDrainStatus { conditions: conditions.collect(), ..NodeDrainStatus::default() }
}
