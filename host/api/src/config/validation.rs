//! The section `validation`: the tests that a node can be put through, and when it is.

use std::{collections::BTreeMap, sync::LazyLock};

use haulout_cel::Expression;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    Marks, Taint,
    quarantine::ConditionStatus,
    suggest,
    validate::{self, At, Verdict},
};
use crate::{
    labels::{Selector, is_key},
    template::Template,
    units::Duration,
};

/// The provider that needs no entry. It runs each test as a Job on one node.
pub const JOB_PROVIDER: &str = "k8s-job-provider";

/// How nodes are tested.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Validation {
    /// The tests, by name.
    pub tests: BTreeMap<String, Test>,
    /// Those that run for a request that names none.
    pub default_tests: Vec<String>,
    /// What runs them, by name.
    pub providers: BTreeMap<String, Provider>,
    /// What must be true of a node before and while it is tested.
    pub readiness_criteria: Vec<Criterion>,
    /// How many of one request's groups run at once.
    pub max_concurrent_groups: usize,
    /// How long after its creation a request fails. 0 for never.
    pub deadline: Duration,
    /// What keeps pods off a node until it has passed.
    pub scheduling_gate: Gate,
    /// Tests nodes that join the cluster.
    pub new_node_validation: Option<NewNodes>,
    /// Tests a node that was drained for a health event, once that has cleared.
    pub after_repair: Option<Trigger>,
    /// Tests a node before its NodeMaintenance is released.
    pub before_release: Option<Trigger>,
}

impl Default for Validation {
    fn default() -> Self {
        Self {
            tests: BTreeMap::new(),
            default_tests: Vec::new(),
            providers: BTreeMap::new(),
            readiness_criteria: Vec::new(),
            max_concurrent_groups: 3,
            deadline: Duration::from_secs(6 * 3600),
            scheduling_gate: Gate::default(),
            new_node_validation: None,
            after_repair: None,
            before_release: None,
        }
    }
}

/// One test.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Test {
    /// What runs it.
    pub provider: String,
    /// Its container's image.
    pub image: Option<String>,
    /// Its container's command.
    pub command: Vec<String>,
    /// Its container's environment.
    pub env: Vec<Map<String, Value>>,
    /// Its container's requests and limits.
    pub resources: Option<Map<String, Value>>,
    /// Whether it takes all of a request's nodes at once.
    pub supports_batching_nodes: bool,
    /// How many it needs.
    pub minimum_nodes_per_batch: usize,
    /// What it means to have fewer.
    pub batch_failure_policy: BatchFailurePolicy,
    /// A threshold for the provider to enforce.
    #[serde(rename = "bandwidthGBps")]
    pub bandwidth: Option<String>,
    /// Another.
    pub goodput_ratio: Option<String>,
}

impl Default for Test {
    fn default() -> Self {
        Self {
            provider: JOB_PROVIDER.into(),
            image: None,
            command: Vec::new(),
            env: Vec::new(),
            resources: None,
            supports_batching_nodes: false,
            minimum_nodes_per_batch: 1,
            batch_failure_policy: BatchFailurePolicy::Fail,
            bandwidth: None,
            goodput_ratio: None,
        }
    }
}

/// What becomes of a test that has too few nodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BatchFailurePolicy {
    /// It fails.
    Fail,
    /// It is skipped.
    Ignore,
}

/// A kind of object that runs tests.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Provider {
    /// The object for one attempt. A Job, by default.
    pub template: Option<Template>,
    /// The plural of its kind, where an `s` does not make it.
    pub resource: Option<String>,
    /// Where its objects go, unless the template says. The operator's namespace, by default.
    pub namespace: Option<String>,
    /// Whether one object can run several tests.
    pub supports_test_batching: bool,
    /// How many failed attempts are followed by another.
    pub retries: usize,
    /// How long one attempt may take.
    pub timeout_seconds: u32,
    /// The condition of an object whose tests have passed.
    pub successful_condition: Outcome,
    /// The condition of one whose tests have failed.
    pub failed_condition: Outcome,
}

impl Default for Provider {
    fn default() -> Self {
        let is_true = |type_: &str| Outcome { type_: type_.into(), status: ConditionStatus::True };
        Self {
            template: None,
            resource: None,
            namespace: None,
            supports_test_batching: false,
            retries: 5,
            timeout_seconds: 1800,
            successful_condition: is_true("Complete"),
            failed_condition: is_true("Failed"),
        }
    }
}

impl Provider {
    /// What its template may refer to.
    pub const INPUTS: [&str; 15] = [
        "ValidationRequestName",
        "TestGroupName",
        "Namespace",
        "TimeoutSeconds",
        "NodeName",
        "NodeNames",
        "NodeCount",
        "Tests",
        "Image",
        "Command",
        "Env",
        "Resources",
        "Tolerations",
        "BandwidthGBps",
        "GoodputRatio",
    ];
}

/// A condition that ends an attempt.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outcome {
    /// Its type.
    #[serde(rename = "type")]
    pub type_: String,
    /// Its status.
    #[serde(default)]
    pub status: ConditionStatus,
}

/// Something that must be true of a node.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Criterion {
    /// What status calls it.
    pub name: String,
    /// In CEL.
    pub expression: String,
}

impl Criterion {
    /// The variables that its expression may use.
    pub const VARIABLES: [&str; 2] = ["node", "resourceSlices"];
}

/// What a node carries while it has tests to pass.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gate {
    /// Whether it is cordoned.
    pub cordon: bool,
    /// Its taints, which the tests tolerate.
    pub taints: Vec<Taint>,
}

impl Default for Gate {
    fn default() -> Self {
        Self { cordon: true, taints: Vec::new() }
    }
}

/// Which nodes are tested on some occasion, and how.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Trigger {
    /// The nodes. All, by default.
    pub node_selector: Selector,
    /// The tests. The default ones, by default.
    pub tests: Vec<String>,
}

/// Which nodes count as new, and how they are tested.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct NewNodes {
    /// The nodes. All, by default.
    pub node_selector: Selector,
    /// A node that is older than this is not new.
    pub max_age: Duration,
    /// What else must be true of it.
    pub criteria: Vec<Criterion>,
    /// How long nodes are collected for one request.
    pub batch_period_seconds: u32,
    /// The tests. The default ones, by default.
    pub new_node_tests: Vec<String>,
    /// The node condition that says that a node has had its request.
    pub condition: String,
}

impl Default for NewNodes {
    fn default() -> Self {
        Self {
            node_selector: Selector::default(),
            max_age: Duration::from_secs(1800),
            criteria: Vec::new(),
            batch_period_seconds: 600,
            new_node_tests: Vec::new(),
            condition: "NewNodeValidationRequested".into(),
        }
    }
}

impl Validation {
    /// The provider of this name.
    pub fn provider(&self, name: &str) -> Option<&Provider> {
        static JOBS: LazyLock<Provider> = LazyLock::new(Provider::default);
        self.providers.get(name).or((name == JOB_PROVIDER).then_some(&JOBS))
    }

    /// The tests that `named` stands for.
    pub fn or_default<'a>(&'a self, named: &'a [String]) -> &'a [String] {
        if named.is_empty() { &self.default_tests } else { named }
    }

    /// Why the tests that `named` stands for cannot be run.
    pub fn objection(&self, named: &[String]) -> Option<String> {
        let (tests, known) = (self.or_default(named), self.tests.keys().map(String::as_str));
        let unknown = tests.iter().find(|test| !self.tests.contains_key(*test));
        let repeated = tests.iter().enumerate().find(|(index, it)| tests[..*index].contains(it));
        Some(match (unknown, repeated) {
            _ if self.tests.is_empty() => {
                "no test is configured; add one to validation.tests".into()
            }
            _ if tests.is_empty() => "name a test, or set validation.defaultTests".into(),
            (Some(test), _) => {
                format!("there is no test {test:?}; {}", suggest(test, &known.collect::<Vec<_>>()))
            }
            (None, Some((_, test))) => format!("{test:?} is named twice; keep one"),
            (None, None) => return None,
        })
    }

    pub(super) fn validate(&self, at: &At) -> Verdict {
        for (name, provider) in &self.providers {
            provider.validate(&at.key("providers").key(name))?;
        }
        self.tests
            .iter()
            .try_for_each(|(name, it)| self.test(&at.key("tests").key(name), name, it))?;
        let tests =
            |at: At, named| self.objection(named).map_or(Ok(()), |why| at.require(false, why));
        if !self.default_tests.is_empty() {
            tests(at.key("defaultTests"), &self.default_tests)?;
        }
        criteria(&at.key("readinessCriteria"), &self.readiness_criteria)?;
        at.key("maxConcurrentGroups").within(self.max_concurrent_groups, 1, 64)?;
        let gate = Marks { taints: self.scheduling_gate.taints.clone(), ..Marks::default() };
        validate::marks(&at.key("schedulingGate"), &gate)?;
        for (key, trigger) in
            [("afterRepair", &self.after_repair), ("beforeRelease", &self.before_release)]
        {
            let Some(trigger) = trigger else { continue };
            validate::selector(&at.key(key).key("nodeSelector"), &trigger.node_selector)?;
            tests(at.key(key).key("tests"), &trigger.tests)?;
        }
        let (at, Some(new)) = (at.key("newNodeValidation"), &self.new_node_validation) else {
            return Ok(());
        };
        validate::selector(&at.key("nodeSelector"), &new.node_selector)?;
        validate::timeout(&at.key("maxAge"), new.max_age)?;
        criteria(&at.key("criteria"), &new.criteria)?;
        at.key("batchPeriodSeconds").within(new.batch_period_seconds, 0, 86_400)?;
        let is_kubelets = ["Ready", "MemoryPressure", "DiskPressure", "PIDPressure"];
        at.key("condition").require(
            is_key(&new.condition) && !is_kubelets.contains(&&*new.condition),
            "give a condition's type that nothing else sets",
        )?;
        tests(at.key("newNodeTests"), &new.new_node_tests)
    }

    fn test(&self, at: &At, name: &str, test: &Test) -> Verdict {
        validate::dns_label(at, name)?;
        let Some(provider) = self.provider(&test.provider) else {
            let known: Vec<&str> =
                self.providers.keys().map(|it| &**it).chain([JOB_PROVIDER]).collect();
            let why = format!("there is no such provider; {}", suggest(&test.provider, &known));
            return at.key("provider").require(false, why);
        };
        let is_job = provider.template.is_none();
        at.require(!is_job || test.image.is_some(), "a test that runs as a Job needs an image")?;
        at.key("supportsBatchingNodes").require(
            !(is_job && test.supports_batching_nodes),
            "the default Job runs on one node; give the test's provider a template",
        )?;
        let at = at.key("minimumNodesPerBatch");
        at.within(test.minimum_nodes_per_batch, 1, crate::validation::MAX_NODES)?;
        at.require(
            test.supports_batching_nodes || test.minimum_nodes_per_batch == 1,
            "must be 1 without supportsBatchingNodes",
        )
    }
}

impl Provider {
    fn validate(&self, at: &At) -> Verdict {
        self.namespace.iter().try_for_each(|it| validate::dns_label(&at.key("namespace"), it))?;
        at.key("retries").within(self.retries, 0, 10)?;
        at.key("timeoutSeconds").within(self.timeout_seconds, 1, 7 * 86_400)?;
        at.key("failedCondition").require(
            self.failed_condition != self.successful_condition,
            "is the same as successfulCondition; change one",
        )?;
        match &self.template {
            Some(template) => {
                validate::template(at, template, self.resource.as_deref(), &Self::INPUTS)
            }
            None => at.require(
                !self.supports_test_batching && self.resource.is_none(),
                "supportsTestBatching and resource need a template: the default Job runs one test",
            ),
        }
    }
}

fn criteria(at: &At, criteria: &[Criterion]) -> Verdict {
    at.each_named(
        criteria,
        |it| &it.name,
        |at, criterion| {
            let parsed = Expression::parse(&criterion.expression, &Criterion::VARIABLES);
            parsed.map(drop).or_else(|why| at.key("expression").require(false, why))
        },
    )
}
