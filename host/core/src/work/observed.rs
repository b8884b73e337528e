//! What a step looks at, and what its controller remembers for it.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
    time::Duration,
};

use haulout_api::config::Config;
use jiff::Timestamp;

use super::Objects;
use crate::{
    Plan, Reading, Unreadable,
    budgets::Fleet,
    cluster::{Claims, Node, Tenancy},
    drain::{Evictions, Rulings},
    effect::after,
    maintenance_request::Outbox,
    preflight::{Checks, Run},
    slots::Ledger,
    storage::{Backend, Dealings, Routes},
    validation::Readiness,
};

/// Everything that a step may look at.
#[derive(Debug, Clone, Copy)]
pub struct Observed<'a> {
    /// How much of this came straight from the API server.
    pub reading: Reading,
    /// The nodes that have the names that the request gives, whether or not they were meant.
    pub sites: &'a [Site],
    /// The slots.
    pub ledger: Result<&'a Ledger, &'a Unreadable>,
    /// The other nodes and requests.
    pub fleet: &'a Fleet,
    /// The configuration in force.
    pub config: &'a Config,
    /// The storage systems in it.
    pub backends: &'a [Backend],
    /// The claims. Only work that moves data is shown any.
    pub claims: &'a Claims,
    /// The revision of the set of plugins.
    pub plugins: u64,
    /// What has come of this request's earlier effects.
    pub memory: &'a Memory,
}

impl<'a> Observed<'a> {
    /// The node of this name, if there is one.
    pub fn site(&self, name: &str) -> Option<&'a Site> {
        self.sites.iter().find(|site| site.node.name == name)
    }

    /// What to report for a step that is unsure. Nothing that it concluded stands, but calls that keep
    /// failing must be named, beside what is `stored`.
    pub(crate) fn fallback<'s, S>(&self, stored: Option<&'s S>) -> Option<&'s S> {
        stored.filter(|_| self.memory.setback.is_some())
    }

    /// The backend of this name, if there is one.
    pub fn backend(&self, name: &str) -> Option<&'a Backend> {
        self.backends.iter().find(|backend| backend.name == name)
    }
}

/// A node, and what is on it.
#[derive(Debug, Clone, Default)]
pub struct Site {
    /// The node.
    pub node: Arc<Node>,
    /// What is on it.
    pub tenancy: Tenancy,
}

/// What a controller remembers between steps. Losing it costs a few repeated calls and no more.
#[derive(Debug, Default)]
pub struct Memory {
    nodes: BTreeMap<String, NodeMemory>,
    /// What the storage drivers have said.
    pub storage: Dealings,
    /// Where the policies let the data on each backend go.
    pub routes: BTreeMap<String, Routes>,
    /// The objects that the work names.
    pub objects: Objects,
    /// What has come of a request's health event.
    pub outbox: Outbox,
    /// When the API server itself last showed us the nodes.
    pub confirmed_at: Option<Timestamp>,
    /// The call that has been failing, if one has.
    pub setback: Option<Setback>,
}

/// The part of that which is about one node.
#[derive(Debug, Default)]
pub struct NodeMemory {
    /// The preflight checks' answers.
    pub checks: Checks,
    /// The annotation policies' answers.
    pub rulings: Rulings,
    /// The removals that have been tried.
    pub evictions: Evictions,
    /// Whether it meets the criteria for being tested.
    pub readiness: Option<Readiness>,
}

impl Memory {
    /// What is remembered of a node.
    pub fn of(&self, node: &str) -> &NodeMemory {
        static NOTHING: LazyLock<NodeMemory> = LazyLock::new(NodeMemory::default);
        self.nodes.get(node).unwrap_or(&NOTHING)
    }

    /// The same, to add to.
    pub fn of_mut(&mut self, node: &str) -> &mut NodeMemory {
        self.nodes.entry(node.into()).or_default()
    }

    /// Notes the sites that a reading from `now` has shown, or why it has failed.
    pub fn observed(&mut self, reading: Reading, sites: Result<&[Site], String>, now: Timestamp) {
        let sites = match sites {
            Ok(sites) => sites,
            Err(why) => return self.setback = Some(Setback::Read(reading, why)),
        };
        self.setback.take_if(|it| matches!(it, Setback::Read(failed, _) if reading >= *failed));
        if reading > Reading::Cached {
            self.confirmed_at = Some(now);
        }
        for Site { node, tenancy } in sites {
            self.of_mut(&node.name).evictions.prune(tenancy, now);
        }
    }

    /// Notes a plan that was made with no call under way. Returns whether to step again at once, as
    /// the status tells of a failing call that is wanted no longer.
    pub fn planned(&mut self, plan: &Plan, is_pending: bool) -> bool {
        if !plan.effects.is_empty() {
            return false;
        }
        let had_setback = self.setback.take().is_some();
        if !had_setback && !is_pending && plan.wake_at.is_none() {
            self.storage.forget_readings();
        }
        had_setback
    }

    /// Notes the result of an [`Effect::Check`](crate::Effect::Check).
    pub fn checked(&mut self, mut run: Run) {
        run.storage.drain(..).for_each(|reading| self.storage.note(reading));
        let node = run.question.node.clone();
        self.of_mut(&node.name).checks.finished(run);
    }

    /// Notes that something that a check read has changed.
    pub fn stir(&mut self) {
        self.nodes.values_mut().for_each(|node| node.checks.stir());
    }
}

/// Whether the wall clock was set between two looks at it, which a steady clock found `elapsed` apart.
///
/// A [`Memory`] must then be dropped: its old answers would pass for fresh, or its short waits for long.
pub fn has_clock_jumped(then: Timestamp, now: Timestamp, elapsed: Duration) -> bool {
    const TOLERANCE: Duration = Duration::from_millis(250);
    now.duration_since(after(then, elapsed)).unsigned_abs() > TOLERANCE
}

/// A call to the API server that failed, and why.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Setback {
    /// An [`Effect::Read`](crate::Effect::Read).
    Read(Reading, String),
    /// A write to the node, the ledger or the finalizer.
    Write(String),
}
