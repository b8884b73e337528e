//! The ValidationRequest resource.

use std::{collections::BTreeMap, fmt, ops::Not};

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    status::{Blocker, Condition, MicroTime, Time, kept_extension},
    stored::{Unreadable, Version},
};

/// Keeps a request in place until its tests have been removed and its gates lifted.
pub const FINALIZER: &str = "nvsentinel.nvidia.com/validation-request";
/// The most nodes in one request.
pub const MAX_NODES: usize = 256;

/// Which nodes to test, and how.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "nvsentinel.nvidia.com",
    version = "v1alpha1",
    kind = "ValidationRequest",
    category = "haulout",
    doc = "Tests nodes, and keeps pods off them until they pass. Deleting it lifts that gate.",
    status = "ValidationRequestStatus",
    derive = "PartialEq",
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Waiting for","type":"string","jsonPath":".status.blockers[0].name"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.message","priority":1}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.nodes == oldSelf.nodes && has(self.tests) == has(oldSelf.tests) && (!has(self.tests) || self.tests == oldSelf.tests)",
    "message": "nodes and tests cannot change: create another ValidationRequest",
}]))]
pub struct ValidationRequestSpec {
    /// The nodes. One that does not exist is skipped.
    #[schemars(length(min = 1, max = MAX_NODES))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub nodes: Vec<NodeRef>,
    /// The tests, from the configuration. Its default ones, by default.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 63)))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub tests: Vec<String>,
}

/// One node.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NodeRef {
    /// Its name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

/// Where a request stands.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ValidationRequestStatus {
    /// The stage that it has reached.
    pub phase: Phase,
    /// When it began to run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Time>,
    /// When it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completion_time: Option<Time>,
    /// Succeeded, which is Unknown until it has ended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// What was left out.
    #[serde(skip_serializing_if = "Skipped::is_empty")]
    pub skipped: Skipped,
    /// The tests and nodes that run together.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub test_groups: Vec<TestGroup>,
    /// What Haulout adds to the vendor's fields.
    #[serde(flatten)]
    pub extension: Extension,
}

/// The stage of a request, a group or an attempt.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a comment here would turn the CRD's enum into a oneOf")]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
}

impl Phase {
    /// Every phase.
    pub const ALL: [Self; 4] = [Self::Pending, Self::Running, Self::Succeeded, Self::Failed];

    /// Whether nothing follows it.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// What a request has left out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Skipped {
    /// Nodes that are gone, or that someone has uncordoned.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    /// Tests that had too few nodes, and may be ignored then.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<String>,
}

impl Skipped {
    fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.tests.is_empty()
    }
}

/// Tests that one object runs, on some nodes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TestGroup {
    /// Its name within the request.
    pub name: String,
    /// What runs it.
    pub provider: String,
    /// The stage that it has reached.
    pub phase: Phase,
    /// Its nodes.
    pub nodes: Vec<String>,
    /// Its tests.
    pub tests: Vec<String>,
    /// Each time that it was run, the latest last.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
}

/// One run of a group.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Attempt {
    /// The name of the provider's object.
    pub object_name: String,
    /// The stage that it has reached.
    pub phase: Phase,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_reason: Option<FailureReason>,
    /// The nodes that it failed on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_nodes: Vec<String>,
    /// When it began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Time>,
    /// When it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_time: Option<Time>,
}

/// Why an attempt failed. Only too few nodes is never retried.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a comment here would turn the CRD's enum into a oneOf")]
pub enum FailureReason {
    TestFailed,
    TestTimeout,
    NodeReadinessViolation,
    NodeDeleted,
    BatchMinimumNotMet,
}

/// The fields of a status that the vendor's CRD does not have.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Extension {
    /// The format of this status. A release that knows only earlier ones leaves the request alone.
    pub format_version: Version<1>,
    /// Why it failed, as a stable word for programs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// One line on what is happening.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When it fails if it has not finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<MicroTime>,
    /// The nodes that it has let go without passing them: someone uncordoned them, or they passed
    /// the same tests for a later request.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waived: Vec<String>,
    /// What it waits for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Blocker>,
    /// What the operator needs in order to resume. It is not for people to rely on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Checkpoint>,
}

/// What a request stores so that any operator can carry on where another stopped.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Checkpoint {
    /// The request's UID.
    pub uid: String,
    /// Orders requests that were created within the same second.
    pub arrival: i64,
    /// Its tests, with the default ones filled in.
    pub tests: Vec<String>,
    /// The UID of each node that it is bound to. Another of the same name is left alone.
    pub nodes: BTreeMap<String, String>,
    /// The providers' objects that may exist.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<TestObject>,
}

/// The object of one attempt.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TestObject {
    /// The group that it runs.
    pub group: String,
    /// Its apiVersion.
    pub api_version: String,
    /// The plural of its kind.
    pub resource: String,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Whether it has been seen, so that its absence is a failure.
    #[serde(skip_serializing_if = "Not::not")]
    pub was_seen: bool,
}

impl ValidationRequest {
    /// Puts back what the vendor's CRD drops from a status that we wrote.
    pub fn restore_status(&mut self) -> Result<(), Unreadable> {
        if let Some(kept) = kept_extension(&self.metadata, self.checkpoint().is_none())? {
            self.status.get_or_insert_default().extension = kept;
        }
        Ok(())
    }

    /// What it has stored, if it has been seen.
    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        self.status.as_ref()?.extension.checkpoint.as_ref()
    }

    /// The phase that it is in.
    pub fn phase(&self) -> Phase {
        self.status.as_ref().map(|status| status.phase).unwrap_or_default()
    }

    /// The names that it gives for nodes, as far as a node can have them.
    pub fn node_names(&self) -> impl Iterator<Item = &String> {
        let names = self.spec.nodes.iter().map(|node| &node.name).take(MAX_NODES);
        names.filter(|name| crate::labels::is_object_name(name))
    }
}
