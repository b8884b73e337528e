//! The section `quarantine`: what is done about a fault once a rule has matched it.

use serde::Deserialize;
use serde_json::Value;

use super::{
    intake::Intake,
    validate::{self, At, Verdict},
};
use crate::{
    drain::DrainSettings,
    health::RecommendedAction,
    labels::{Selector, is_key},
    template::Template,
    units::Duration,
};

/// How faults are taken in, and how their nodes are taken out.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Quarantine {
    /// Whether to only report what the rules would do.
    pub dry_run: bool,
    /// Whether to leave every pod where it is, whatever the rules say.
    pub cordon_only: bool,
    /// How many faults one node may have open.
    pub max_open_faults: usize,
    /// Stops quarantines when too many come at once.
    pub circuit_breaker: CircuitBreaker,
    /// Overrides the section `drain` for these drains.
    pub drain: DrainSettings,
    /// How each pod leaves. The first that matches counts, and with none the pod is evicted.
    pub drain_rules: Vec<DrainRule>,
    /// The node conditions that are faults.
    pub node_conditions: Vec<ConditionRule>,
    /// What to create for a drained node.
    pub repairs: Vec<Repair>,
    /// Who may publish events, and how many.
    pub intake: Intake,
}

impl Default for Quarantine {
    fn default() -> Self {
        Self {
            dry_run: false,
            cordon_only: false,
            max_open_faults: 256,
            circuit_breaker: CircuitBreaker::default(),
            drain: DrainSettings::default(),
            drain_rules: Vec::new(),
            node_conditions: Vec::new(),
            repairs: Vec::new(),
            intake: Intake::default(),
        }
    }
}

/// The limit on how many nodes faults may cordon in a short time.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct CircuitBreaker {
    /// Whether there is a limit.
    pub enabled: bool,
    /// The part of the population at which it trips.
    pub percentage: usize,
    /// A number of nodes at which it trips, if that is lower. 0 for none.
    pub max_nodes: usize,
    /// How long a cordon counts.
    pub duration: Duration,
    /// The population. By default the GPU nodes or, where there are none, all nodes.
    pub node_selector: Option<Selector>,
}

impl Default for CircuitBreaker {
    fn default() -> Self {
        let duration = Duration::from_secs(300);
        Self { enabled: true, percentage: 50, max_nodes: 0, duration, node_selector: None }
    }
}

/// How some pods leave a quarantined node.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct DrainRule {
    /// What status calls it.
    pub name: String,
    /// The pods' namespace, in which `*` stands for any text and `?` for one character.
    pub namespace: Option<String>,
    /// Their labels.
    #[serde(default)]
    pub pod_selector: Selector,
    /// The kinds of their controllers. Any, by default.
    #[serde(default)]
    pub owner_kinds: Vec<String>,
    /// What is done with them.
    pub mode: DrainMode,
    /// For `DeleteAfterTimeout`, how long after the fault they are deleted.
    pub timeout: Option<Duration>,
}

impl DrainRule {
    /// The timeout of a rule that gives none.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
}

/// What a drain rule does with its pods.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum DrainMode {
    /// Evict them.
    Immediate,
    /// Wait until they finish.
    AllowCompletion,
    /// Wait until they finish, and at the timeout delete them, past any disruption budget.
    DeleteAfterTimeout,
    /// Leave them running.
    Skip,
}

/// A node condition that stands for a fault.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ConditionRule {
    /// The condition's type, which becomes the event's `checkName`.
    #[serde(rename = "type")]
    pub type_: String,
    /// The status that means a fault.
    #[serde(default)]
    pub status: ConditionStatus,
    /// How long it must have had that status.
    #[serde(rename = "for")]
    pub lasts: Option<Duration>,
    /// The event's `isFatal`. True by default.
    pub is_fatal: Option<bool>,
    /// The event's `componentClass`. `Node` by default.
    pub component_class: Option<String>,
    /// The event's `recommendedAction`.
    #[serde(default)]
    pub recommended_action: RecommendedAction,
}

/// The status of a condition.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Value")]
#[expect(missing_docs, reason = "Kubernetes defines these")]
pub enum ConditionStatus {
    #[default]
    True,
    False,
    Unknown,
}

/// Without quotes, YAML makes booleans of two of them.
impl TryFrom<Value> for ConditionStatus {
    type Error = &'static str;

    fn try_from(written: Value) -> Result<Self, Self::Error> {
        match (written.as_bool(), written.as_str()) {
            (Some(true), _) | (_, Some("True")) => Ok(Self::True),
            (Some(false), _) | (_, Some("False")) => Ok(Self::False),
            (_, Some("Unknown")) => Ok(Self::Unknown),
            _ => Err("use True, False or Unknown"),
        }
    }
}

/// A resource that has a drained node repaired.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Repair {
    /// What status calls it, and a part of the resource's name.
    pub name: String,
    /// The recommended actions that it serves, custom ones included.
    pub actions: Vec<String>,
    /// The plural of the template's kind, where an `s` does not make it.
    pub resource: Option<String>,
    /// The resource.
    pub template: Template,
}

impl Repair {
    /// What its template may refer to.
    pub const INPUTS: [&str; 12] = [
        "NodeName",
        "NodeUID",
        "RecommendedActionName",
        "HealthEventID",
        "EntityType",
        "EntityValue",
        "HealthEvent.Agent",
        "HealthEvent.ComponentClass",
        "HealthEvent.CheckName",
        "HealthEvent.Message",
        "HealthEvent.ErrorCode",
        "HealthEvent.Metadata.",
    ];
}

impl Quarantine {
    pub(super) fn validate(&self, at: &At) -> Verdict {
        at.key("maxOpenFaults").within(self.max_open_faults, 1, 1024)?;
        self.circuit_breaker.validate(&at.key("circuitBreaker"))?;
        validate::drain(&at.key("drain"), &self.drain)?;
        at.key("drainRules").each_named(&self.drain_rules, |it| &it.name, drain_rule)?;
        at.key("nodeConditions").each(&self.node_conditions, |at, rule| {
            let at_type = at.key("type");
            at_type
                .require(is_key(&rule.type_), "give a condition's type, such as KernelDeadlock")?;
            let alike = self.node_conditions.iter().filter(|other| other.type_ == rule.type_);
            at_type.require(alike.count() == 1, "another entry has the same type; keep one")?;
            at.key("recommendedAction").require(
                rule.recommended_action != RecommendedAction::CUSTOM,
                "a condition cannot call for a custom action; choose another",
            )
        })?;
        at.key("repairs").each_named(&self.repairs, |it| &it.name, |at, it| self.repair(at, it))?;
        self.intake.validate(&at.key("intake"))
    }

    fn repair(&self, at: &At, repair: &Repair) -> Verdict {
        validate::dns_label(&at.key("name"), &repair.name)?;
        let at_actions = at.key("actions");
        at_actions.require(!repair.actions.is_empty(), "name an action, such as RESTART_BM")?;
        at_actions.each(&repair.actions, |at, action| {
            let alike = self.repairs.iter().filter(|other| other.actions.contains(action));
            at.require(alike.count() == 1, "another repair serves this action; keep one")?;
            // Any word may be a custom action, but hardly one that is a slip away from a known one.
            let is_slip =
                |known: &&&str| strsim::damerau_levenshtein(known, &action.to_uppercase()) <= 1;
            if action.len() <= 64
                && !RecommendedAction::NAMES.contains(&action.as_str())
                && let Some(known) = RecommendedAction::NAMES.iter().find(is_slip)
            {
                return at
                    .require(false, format!("unknown action {action:?}; did you mean {known:?}?"));
            }
            at.require(action != "CUSTOM", "name the custom action itself")
        })?;
        validate::template(at, &repair.template, repair.resource.as_deref(), &Repair::INPUTS)
    }
}

impl CircuitBreaker {
    fn validate(&self, at: &At) -> Verdict {
        at.key("percentage").within(self.percentage, 1, 100)?;
        let (least, most) = (Duration::from_secs(1), Duration::from_secs(24 * 3600));
        at.key("duration").within(self.duration, least, most)?;
        self.node_selector.iter().try_for_each(|it| validate::selector(&at.key("nodeSelector"), it))
    }
}

fn drain_rule(at: &At, rule: &DrainRule) -> Verdict {
    let is_legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-*?".contains(c);
    let is_pattern = |it: &String| (1..=63).contains(&it.len()) && it.chars().all(is_legal);
    at.key("namespace").require(
        rule.namespace.as_ref().is_none_or(is_pattern),
        "write a namespace's name, with * for any text and ? for one character",
    )?;
    validate::selector(&at.key("podSelector"), &rule.pod_selector)?;
    let Some(timeout) = rule.timeout else { return Ok(()) };
    at.key("timeout").require(
        rule.mode == DrainMode::DeleteAfterTimeout,
        "applies only to the mode DeleteAfterTimeout; remove it",
    )?;
    validate::timeout(&at.key("timeout"), timeout)
}
