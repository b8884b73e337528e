//! What happens to a cluster, as data that can be stored, shrunk and replayed.

use std::fmt;

use haulout_api::{
    config::{ConfigError, Document},
    storage_nodes::ops,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Bug, Millis, world::Watch};

pub(crate) const MAX_NODES: usize = 6;

/// A cluster, and all that is done to it. Running it twice gives the same outcome.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct History {
    /// The seed of every latency, and so of the order in which tasks interleave.
    pub timing: u64,
    /// A deliberate bug in the simulated operator.
    pub bug: Option<Bug>,
    pub(crate) setup: Setup,
    /// Each action, with how long after the last it comes.
    pub(crate) steps: Vec<(Millis, Action)>,
}

/// What stays the same throughout a history.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "they are independent choices")]
pub(crate) struct Setup {
    pub nodes: usize,
    pub storage: Option<Flavour>,
    /// How many of the last nodes only mount volumes.
    pub storageless: usize,
    pub replicas: usize,
    pub starts_under_cordon: bool,
    /// Whether a check holds a node while the backend is degraded or rebalancing.
    pub checks_storage: bool,
    /// Whether the controller `worker-drain` is on.
    pub follows_cordons: bool,
    /// Whether nodes are tested when new, repaired or released.
    pub validates: bool,
    /// Whether MaintenanceRequests go to an NVSentinel installation.
    pub publishes: bool,
    /// Whether the controller `eviction-guard` is on.
    pub guards: bool,
    /// Whether there is a pod that asks to be replaced first.
    pub replaces: bool,
    /// The configuration at the start.
    pub terms: Terms,
}

/// A kind of storage system.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Flavour {
    /// It must be stopped before a reboot, and its pods need our guard, as with simplyblock.
    Stopped,
    /// It may just be switched off, and has a quorum, as with Portworx.
    Voting,
}

/// The part of the configuration that is edited.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "they are independent choices")]
pub(crate) struct Terms {
    pub max_parallel: u32,
    pub max_unavailable: Option<u32>,
    /// The `maxParallel` of a second budget, over the odd nodes.
    pub pool: Option<u32>,
    /// Whether odd and even nodes may not be out together.
    pub one_pool: bool,
    /// Whether the first budget pauses between nodes.
    pub pauses: bool,
    pub tolerance: u32,
    /// Whether a taint and a label go with each cordon.
    pub marks: bool,
    pub force_delete: bool,
    /// Whether a drain rule waits for the web pods, and then deletes them.
    pub patient: bool,
}

/// Something that happens. A number is a node's, unless it is named.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) enum Action {
    Maintain(usize),
    Evacuate(usize),
    Request(usize),
    Validate(usize, usize),
    Rebuild(usize),
    /// The same, with the snapshots given up.
    RebuildAnyway(usize),
    Migrate,
    Operate(usize, ops::Action),
    ForceRestart(usize),
    /// Of this node's pool, with no action. From node 2 up, it goes on after one failure.
    Roll(usize),
    /// The same, waiting for each node to be switched off and on.
    RollReboots(usize),
    /// Done to the first request of this kind for this node.
    Edit(Workflow, usize, Edit),

    Fault(usize, Fault),
    Recover(usize, Fault),
    Deadlock(usize, bool),
    BreakRules(bool),
    ResetBreaker,

    Cordon(usize),
    /// A cordon, and evictions for as long as it lasts.
    Drain(usize),
    Uncordon(usize),
    /// An autoscaler's taint, and evictions for as long as it lasts. Only where there is a guard.
    Disrupt(usize, bool),
    /// Someone else sets the very taint and label that go with our cordon.
    Mark(usize),
    Replace {
        node: usize,
        gap: Millis,
    },
    Power(usize, bool),
    /// A pod is bound to the node, whatever its cordon.
    Intrude(usize),
    /// The web pods' budget allows no disruption, or one again.
    Protect(bool),
    Veto(usize, Option<Veto>),
    FailTests(bool),
    Pin(bool),
    Configure(Terms),
    LoseLedger,

    /// The node's storage goes down by itself, or someone starts it.
    Storage(usize, bool),
    NewVolume(usize),
    Snapshot(usize),
    Backend(Condition),

    /// Befalls the operator's write or driver call after this many others.
    Trap(u32, Mishap),
    /// Befalls its direct reading after this many others.
    TrapRead(u32, Mishap),
    /// A watch of both replicas delivers nothing. It then replays what it missed, or lists anew.
    Stall {
        watch: Watch,
        lasts: Millis,
        relists: bool,
    },
    Crash,
    /// The standby takes over, and both lead for this long.
    Usurp(Millis),
    /// The leader's clock is set this far from the true time.
    Skew(i64),
    /// Every clock jumps ahead, and no timer does.
    Leap(Millis),
}

/// A kind of request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Workflow {
    NodeMaintenance,
    MaintenanceRequest,
    QuarantineDrain,
    ValidationRequest,
    NodeDrain,
    StorageMigration,
    WorkerDrain,
    StorageNodeOps,
    ExternalDrain,
    NodeRoll,
}

/// What a person does to a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Edit {
    Delete,
    /// Deletes it, and removes its finalizer by hand.
    Purge,
    Retry,
    /// Pauses or resumes it, or changes whether it evacuates.
    Toggle,
    Cancel,
}

/// A fault, by what its rule asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Fault {
    Drain,
    Cordon,
    Taint,
    Expel,
}

/// How a check holds a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Veto {
    Wait,
    Fail,
    Error,
}

/// How the backend behaves from now on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Condition {
    #[default]
    Well,
    Unreachable,
    /// It can be read, and refuses every change.
    Refusing,
    /// It accepts changes, and gets nowhere with them.
    Hung,
    /// Its inventory has no volumes, and says that it may be incomplete.
    Secretive,
}

/// What goes wrong with one call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Mishap {
    /// It takes effect, and the replica dies.
    Crash,
    LostRequest,
    LostReply,
    Conflict,
    Slow(Millis),
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            nodes: 4,
            storage: None,
            storageless: 0,
            replicas: 2,
            starts_under_cordon: true,
            checks_storage: false,
            follows_cordons: false,
            validates: false,
            publishes: false,
            guards: false,
            replaces: false,
            terms: Terms::default(),
        }
    }
}

impl Default for Terms {
    fn default() -> Self {
        Self {
            max_parallel: 1,
            max_unavailable: None,
            pool: None,
            one_pool: false,
            pauses: false,
            tolerance: 1,
            marks: false,
            force_delete: false,
            patient: false,
        }
    }
}

impl Action {
    /// The highest node that it names.
    pub fn node(self) -> Option<usize> {
        match self {
            Self::Validate(one, other) => Some(one.max(other)),
            Self::Maintain(node)
            | Self::Evacuate(node)
            | Self::Request(node)
            | Self::Rebuild(node)
            | Self::RebuildAnyway(node)
            | Self::Operate(node, _)
            | Self::ForceRestart(node)
            | Self::Roll(node)
            | Self::RollReboots(node)
            | Self::Edit(_, node, _)
            | Self::Fault(node, _)
            | Self::Recover(node, _)
            | Self::Deadlock(node, _)
            | Self::Cordon(node)
            | Self::Drain(node)
            | Self::Uncordon(node)
            | Self::Disrupt(node, _)
            | Self::Mark(node)
            | Self::Replace { node, .. }
            | Self::Power(node, _)
            | Self::Intrude(node)
            | Self::Veto(node, _)
            | Self::Storage(node, _)
            | Self::NewVolume(node)
            | Self::Snapshot(node) => Some(node),
            _ => None,
        }
    }
}

impl History {
    /// Reads the YAML that [`fmt::Display`] writes.
    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        let history: Self = Document::read_tree(text, json!(Document::read_yaml(text)?.pop()))?;
        history.flaw().map_or(Ok(history), |flaw| Err(ConfigError::whole(flaw)))
    }

    /// How many actions it has.
    pub fn length(&self) -> usize {
        self.steps.len()
    }

    pub(crate) fn flaw(&self) -> Option<String> {
        let Setup { nodes, storageless, replicas, .. } = self.setup;
        let highest = self.steps.iter().filter_map(|(_, action)| action.node()).max();
        if !(3..=MAX_NODES).contains(&nodes) {
            Some(format!("setup.nodes is {nodes}; use from 3 to {MAX_NODES}"))
        } else if replicas == 0 || replicas.saturating_add(storageless) > nodes {
            Some("setup.replicas must be from 1 to the number of nodes that store data".into())
        } else {
            let missing = highest.filter(|node| *node >= nodes)?;
            Some(format!("a step names node {missing}, and the last is {}", nodes - 1))
        }
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "timing: {}", self.timing)?;
        if let Some(bug) = self.bug {
            writeln!(f, "bug: {bug:?}")?;
        }
        writeln!(f, "setup: {}", flow(&changes(json!(self.setup), &json!(Setup::default()))))?;
        writeln!(f, "steps:")?;
        self.steps.iter().try_for_each(|step| writeln!(f, "  - {}", flow(&json!(step))))
    }
}

/// The fields that differ from their defaults.
fn changes(value: serde_json::Value, defaults: &serde_json::Value) -> serde_json::Value {
    let serde_json::Value::Object(fields) = value else { return value };
    let changed = fields.into_iter().filter(|(key, value)| defaults[key] != *value);
    changed.map(|(key, value)| (key.clone(), changes(value, &defaults[&key]))).collect()
}

/// JSON as YAML's flow style. No string in a history needs quotes.
fn flow(value: &serde_json::Value) -> String {
    value.to_string().replace('"', "").replace(':', ": ").replace(',', ", ")
}
