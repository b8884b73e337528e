//! The part of `haulout status` that is about storage work.

use std::io;

use haulout_api::{
    config::Config,
    migration::StorageMigration,
    node_drain::{NodeDrain, Phase},
};
use haulout_core::{
    budgets::Fleet,
    leftovers, node_drain,
    slots::{Ledger, Slot},
    storage, text,
};
use haulout_operator::{cleanup, observe::Request};
use serde::Serialize;

use super::{age, explain, explain_rival};
use crate::{commands::follow, output};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    storage_budgets: Vec<StorageBudget>,
    storage_migrations: Vec<StorageMigration>,
    node_drains: Vec<NodeDrain>,
}

/// What Kubernetes knows of a backend's budget. Its other outages are known only to its driver.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StorageBudget {
    name: String,
    /// The configured tolerance, or its StorageCluster's limit if that is lower. The backend may report a lower one.
    tolerance: Option<u32>,
    /// The nodes that have a slot.
    out: Vec<String>,
    /// The migration that has a slot in order to change the backend as a whole.
    rollout: Option<String>,
}

impl Overview {
    pub fn new(
        (mut node_drains, mut storage_migrations): (Vec<NodeDrain>, Vec<StorageMigration>),
        node: Option<&String>,
        config: &Config,
        fleet: &Fleet,
        ledger: &Ledger,
    ) -> Self {
        let has_node =
            |drain: &NodeDrain, node| node_drain::Request::of(drain).nodes().contains(node);
        node_drains.retain(|drain| node.is_none_or(|node| has_node(drain, node)));
        storage_migrations.retain(|migration| {
            let mut nodes = migration.status.iter().flat_map(|status| &status.nodes);
            node.is_none_or(|node| nodes.any(|it| it.name == *node))
        });
        let budgets = config.backends.iter().map(|backend| {
            let name = storage::budget_name(&backend.name);
            let slots = ledger.slots.iter().filter(|slot| slot.budgets.contains(&name));
            let rollout = slots.clone().find_map(Slot::rollout).map(|owner| owner.name.clone());
            let out = slots.filter(|slot| slot.rollout().is_none()).map(|slot| slot.node.clone());
            let cluster = backend.storage_cluster.as_ref().zip(fleet.worker_limits.as_ref());
            let wished = cluster.and_then(|(cluster, limits)| limits.get(cluster).copied());
            let tolerance = backend.tolerance.into_iter().chain(wished).min();
            StorageBudget { tolerance, out: out.collect(), rollout, name }
        });
        Self { storage_budgets: budgets.collect(), storage_migrations, node_drains }
    }

    pub fn is_idle(&self) -> bool {
        self.node_drains.is_empty() && self.storage_migrations.is_empty()
    }

    pub fn budget_rows(&self) -> impl Iterator<Item = [String; 5]> {
        self.storage_budgets.iter().map(|StorageBudget { name, tolerance, out, rollout }| {
            let limit = tolerance.map(|limit| format!("/{limit}")).unwrap_or_default();
            let rollout = rollout.iter().map(|by| format!("(the whole backend, for {by})"));
            let takers: Vec<String> = out.iter().cloned().chain(rollout).collect();
            let slots = format!("{}{limit}", takers.len());
            [name.clone(), "-".into(), slots, "-".into(), takers.join(", ")]
        })
    }

    /// Prints the requests and what they wait for, with an empty line after each part.
    pub fn print(&self) -> io::Result<()> {
        if !self.storage_migrations.is_empty() {
            let header = ["MIGRATION", "BACKEND", "PHASE", "NODES", "MOVED", "AGE"];
            output::table(header, self.storage_migrations.iter().map(migration_row))?;
            output::line("")?;
        }
        self.storage_migrations.iter().try_for_each(explain_migration)?;
        if !self.node_drains.is_empty() {
            let header = ["NODEDRAIN", "NODES", "PHASE", "STEP", "MOVED", "VOLUMES", "AGE"];
            output::table(header, self.node_drains.iter().map(drain_row))?;
            output::line("")?;
        }
        self.node_drains.iter().try_for_each(explain_drain)
    }
}

/// How much has moved, as in `10 GiB/30 GiB`.
fn moved(total: u64, remaining: u64) -> String {
    format!("{}/{}", text::bytes(total.saturating_sub(remaining)), text::bytes(total))
}

fn migration_row(migration: &StorageMigration) -> [String; 6] {
    let status = migration.status.clone().unwrap_or_default();
    let nodes = status.progress.map(|it| format!("{}/{}", it.nodes_done, it.nodes_total));
    let bytes = status.progress.map(|it| moved(it.bytes_total, it.bytes_remaining));
    [
        migration.owner().name,
        status.backend,
        status.phase.to_string(),
        nodes.unwrap_or_default(),
        bytes.unwrap_or_default(),
        age(&migration.metadata),
    ]
    .map(|cell| output::or_dash(&cell))
}

/// One that has ended is explained too, because its message says which formats are unverified.
fn explain_migration(migration: &StorageMigration) -> io::Result<()> {
    let name = migration.owner().name;
    match &migration.status {
        Some(status) => explain(&name, &status.message, &status.blockers),
        None => explain(&name, &follow::ignored::<StorageMigration>(), &[]),
    }
}

fn drain_row(drain: &NodeDrain) -> [String; 7] {
    let status = drain.status.clone().unwrap_or_default();
    let step = status.step().map(|stage| stage.to_string());
    let progress = status.extension.progress.filter(|progress| progress.volumes_total > 0);
    let bytes = progress.map(|it| moved(it.bytes_total, it.bytes_remaining));
    let volumes = progress.map(|it| {
        format!("{}/{}", it.volumes_total.saturating_sub(it.volumes_remaining), it.volumes_total)
    });
    let nodes = text::list(node_drain::Request::of(drain).nodes());
    [
        drain.owner().name,
        nodes,
        status.phase.to_string(),
        step.unwrap_or_default(),
        bytes.unwrap_or_default(),
        volumes.unwrap_or_default(),
        age(&drain.metadata),
    ]
    .map(|cell| output::or_dash(&cell))
}

fn explain_drain(drain: &NodeDrain) -> io::Result<()> {
    let name = drain.owner().name;
    match (&drain.status, cleanup::rival(drain)) {
        (_, Some(rival)) => explain_rival(&name, rival),
        (None, _) => explain(&name, &follow::ignored::<NodeDrain>(), &[]),
        (Some(status), _) if status.phase == Phase::Completed => Ok(()),
        (Some(status), _) => {
            let outage = leftovers::outage(status).filter(|_| status.last_error.is_some());
            let outage = outage.map(|outage| format!(". Meanwhile {outage}")).unwrap_or_default();
            let summary = format!("{}{outage}", status.extension.message);
            explain(&name, &summary, &status.extension.blockers)
        }
    }
}
