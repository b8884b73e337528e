//! The part of `haulout status` that is about storage work.

use std::io;

use haulout_api::{
    config::Config,
    node_drain::{NodeDrain, Phase},
};
use haulout_core::{leftovers, node_drain, slots::Ledger, storage, text};
use haulout_operator::{cleanup, observe::Request};
use serde::Serialize;

use super::{age, explain};
use crate::{commands::follow, output};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Storage {
    storage_budgets: Vec<StorageBudget>,
    node_drains: Vec<NodeDrain>,
}

/// What Kubernetes knows of a backend's budget. Its other outages are known only to its driver.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StorageBudget {
    name: String,
    /// The configured tolerance. The backend may report a lower one.
    tolerance: Option<u32>,
    /// The nodes that have a slot.
    out: Vec<String>,
}

impl Storage {
    pub fn new(
        mut node_drains: Vec<NodeDrain>,
        node: Option<&String>,
        config: &Config,
        ledger: &Ledger,
    ) -> Self {
        let has_node =
            |drain: &NodeDrain, node| node_drain::Request::of(drain).nodes().contains(node);
        node_drains.retain(|drain| node.is_none_or(|node| has_node(drain, node)));
        let budgets = config.backends.iter().map(|backend| {
            let name = storage::budget_name(&backend.name);
            let slots = ledger.slots.iter().filter(|slot| slot.budgets.contains(&name));
            let out = slots.map(|slot| slot.node.clone()).collect();
            StorageBudget { tolerance: backend.tolerance, out, name }
        });
        Self { storage_budgets: budgets.collect(), node_drains }
    }

    pub fn is_idle(&self) -> bool {
        self.node_drains.is_empty()
    }

    pub fn budget_rows(&self) -> impl Iterator<Item = [String; 5]> {
        self.storage_budgets.iter().map(|StorageBudget { name, tolerance, out }| {
            let limit = tolerance.map(|limit| format!("/{limit}")).unwrap_or_default();
            [name.clone(), "-".into(), format!("{}{limit}", out.len()), "-".into(), out.join(", ")]
        })
    }

    /// Prints the requests and what they wait for, with an empty line after each part.
    pub fn print(&self) -> io::Result<()> {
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
        (_, Some(rival)) => explain(&name, &format!("{rival} runs it, and Haulout does not"), &[]),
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
