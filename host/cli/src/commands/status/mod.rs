//! `haulout status`

mod health;
mod storage;
mod workers;

use std::io;

use haulout_api::{
    config::Budget,
    maintenance::{NodeMaintenance, NodeMaintenanceStatus},
    status::{Blocker, ObjectMeta},
};
use haulout_core::{
    budgets::{self, Fleet, Usage},
    slots::Ledger,
    traces,
};
use haulout_operator::{
    cleanup, leader,
    plugins::{self, Inventory},
};
use jiff::Timestamp;
use kube::ResourceExt;
use serde::Serialize;

use self::{health::Health, storage::Overview, workers::Workers};
use super::{follow, release::to_mend};
use crate::{
    Verdict,
    connect::{Connection, node_name},
    output::{self, Output},
};

#[derive(clap::Args)]
pub struct Args {
    /// Show only the faults and the requests of this node
    #[arg(value_parser = node_name)]
    node: Option<String>,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    leader: Option<String>,
    /// What is wrong with the operator, its configuration or its plugins.
    problems: Vec<String>,
    budgets: Vec<BudgetReport>,
    requests: Vec<NodeMaintenance>,
    #[serde(flatten)]
    storage: Overview,
    #[serde(flatten)]
    workers: Workers,
    #[serde(flatten)]
    health: Health,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct BudgetReport {
    name: String,
    nodes: usize,
    max_parallel: usize,
    max_unavailable: Option<usize>,
    unavailable: usize,
    /// The nodes that have a slot. A quarantined one that is done draining is only unavailable.
    out: Vec<String>,
}

pub async fn execute(connection: &Connection, args: Args) -> anyhow::Result<Verdict> {
    let direct = connection.open().await?;
    let requests = follow::requests_for(&direct, args.node.as_deref()).await?;
    let drains = direct.drains().await;
    let filed = drains.clone().unwrap_or_default();
    let requested = (cleanup::visible(drains)?, cleanup::visible(direct.migrations().await)?);
    let leader = leader::current(&direct.client, &direct.namespace);
    let (leader, folders, fleet, slots) =
        tokio::try_join!(leader, direct.folders(), direct.fleet(&filed), direct.slots())?;

    let inventory = Inventory::published(&folders).unwrap_or_default();
    let mut problems = Vec::from_iter(leader.is_none().then(|| follow::no_operator(&direct)));
    problems.extend(
        inventory.config_error.map(|error| format!("the configuration is refused: {error}")),
    );
    problems.extend(inventory.plugins.iter().filter_map(plugins::Listing::problem));
    let ledger = slots.map_or_else(|| Ok(Ledger::default()), |slots| slots.value.0.clone());
    problems.extend(ledger.as_ref().err().map(|fault| format!("the record of slots {fault}")));
    let abandoned = traces::abandoned(fleet.nodes.values().map(|node| &**node));
    problems.extend(abandoned.iter().map(|(node, note)| to_mend(node, note)));

    let (document, ledger) =
        (plugins::last_good(&folders).unwrap_or_default(), ledger.unwrap_or_default());
    let budgets = budgets::in_force(&document.config.budgets);
    let budgets = budgets.iter().map(|budget| BudgetReport::of(budget, &fleet, &ledger)).collect();
    let storage = Overview::new(requested, args.node.as_ref(), &document.config, &fleet, &ledger);
    let workers = Workers::read(&direct, args.node.as_deref()).await?;
    let nodes: Vec<_> = fleet.nodes.values().cloned().collect();
    problems.extend(health::unreadable(&nodes));
    let health = Health::read(&direct, args.node.as_deref(), &document.config, &nodes).await?;
    let report = Report { leader, problems, budgets, requests, storage, workers, health };
    args.output.print(&report, Report::print)?;
    Ok(Verdict::Yes)
}

impl BudgetReport {
    fn of(budget: &Budget, fleet: &Fleet, ledger: &Ledger) -> Self {
        let usage = Usage::of(budget, fleet, ledger);
        let out = fleet.nodes.values().filter(|node| usage.parallel.contains(&node.uid));
        Self {
            name: budget.name.clone(),
            nodes: usage.covered,
            max_parallel: budget.max_parallel.of(usage.covered),
            max_unavailable: budget.max_unavailable.map(|share| share.of(usage.covered)),
            unavailable: usage.unavailable.len(),
            out: out.map(|node| node.name.clone()).collect(),
        }
    }

    fn row(&self) -> [String; 5] {
        let limit = self.max_unavailable.map(|limit| format!("/{limit}")).unwrap_or_default();
        let slots = format!("{}/{}", self.out.len(), self.max_parallel);
        let unavailable = format!("{}{limit}", self.unavailable);
        [self.name.clone(), self.nodes.to_string(), slots, unavailable, self.out.join(", ")]
    }
}

impl Report {
    fn print(&self) -> io::Result<()> {
        if !self.requests.is_empty() {
            output::table(
                ["NAME", "NODE", "PHASE", "EVICTED", "AGE", "REASON"],
                self.requests.iter().map(row),
            )?;
            output::line("")?;
        } else if self.storage.is_idle() && self.workers.is_idle() && self.health.is_idle() {
            output::line("No maintenance is in progress.\n")?;
        }
        for request in &self.requests {
            let Some(status) = &request.status else { continue };
            explain_progress(&request.name_any(), status)?;
        }
        self.health.print()?;
        self.storage.print()?;
        self.workers.print()?;
        output::table(
            ["BUDGET", "NODES", "SLOTS", "UNAVAILABLE", "OUT"],
            self.budgets.iter().map(BudgetReport::row).chain(self.storage.budget_rows()),
        )?;
        for problem in &self.problems {
            output::line("")?;
            output::untrusted(0, format_args!("Problem: {problem}"))?;
        }
        Ok(())
    }
}

/// Prints what a request is doing and what it waits for, and an empty line.
fn explain(name: &str, summary: &str, blockers: &[Blocker]) -> io::Result<()> {
    output::untrusted(0, format_args!("{name}: {summary}"))?;
    blockers.iter().try_for_each(|blocker| output::untrusted(2, blocker))?;
    output::line("")
}

/// Explains a drain that has ended badly or has to wait.
fn explain_progress(name: &str, status: &NodeMaintenanceStatus) -> io::Result<()> {
    match status.reason {
        Some(_) => explain(name, &status.message, &status.blockers),
        None if status.blockers.is_empty() => Ok(()),
        None => explain(name, "waiting for", &status.blockers),
    }
}

fn explain_rival(name: &str, rival: &str) -> io::Result<()> {
    explain(name, &format!("{rival} runs it, and Haulout does not"), &[])
}

fn age(metadata: &ObjectMeta) -> String {
    time_since(metadata.creation_timestamp.as_ref().map_or_else(Timestamp::now, |time| time.0))
}

fn time_since(then: Timestamp) -> String {
    match Timestamp::now().duration_since(then).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

fn row(request: &NodeMaintenance) -> [String; 6] {
    let status = request.status.clone().unwrap_or_default();
    let evicted = status.progress.map(|p| format!("{}/{}", p.departed(), p.total));
    let (node, reason) = (request.spec.node_name.clone(), request.spec.reason.clone());
    [
        request.name_any(),
        node,
        status.phase.to_string(),
        evicted.unwrap_or_else(|| "-".into()),
        age(&request.metadata),
        reason,
    ]
}
