//! The parts of a status that every workflow reports in the same way.

use std::fmt;

pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::{
    Condition, MicroTime, ObjectMeta, OwnerReference, Time,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The latest answers of the preflight checks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreflightStatus {
    /// Passed once no enforced check holds the node.
    pub verdict: PreflightVerdict,
    /// Each check's answer.
    pub checks: Vec<CheckStatus>,
    /// When these answers were given. A run that changes none of them is not recorded.
    pub last_evaluated: Time,
}

/// The outcome of preflight as a whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a comment here would turn the CRD's enum into a oneOf")]
pub enum PreflightVerdict {
    Passed,
    Failed,
}

/// One check's answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CheckStatus {
    /// The plugin's name, followed by the check's if the plugin has several.
    pub name: String,
    /// Whether it passed. One that is only monitored may be false without holding the node.
    pub passed: bool,
    /// What it found.
    pub message: String,
    /// When it gave this answer.
    pub last_run: Time,
}

/// How far the eviction of a node's pods has come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    /// Pods that have left or must leave, late arrivals included.
    pub total: u32,
    /// Pods that must leave and have not finished doing so.
    pub remaining: u32,
    /// Pods that stay on the node, such as those of DaemonSets.
    pub skipped: u32,
}

impl Progress {
    /// How many pods have left.
    pub fn departed(self) -> u32 {
        self.total.saturating_sub(self.remaining)
    }
}

/// Something that work is waiting for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Blocker {
    /// Check, Budget, Backend, Pod, VolumeAttachment, Node, ConfigMap, Annotation, or the kind of a request.
    pub kind: String,
    /// The namespace of a pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Which one.
    pub name: String,
    /// Why, as a stable word for programs.
    pub reason: String,
    /// Why, and what would clear it.
    pub message: String,
}

impl Blocker {
    /// The blocking thing, as in `Pod shop/web-0`.
    pub fn subject(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{} {namespace}/{}", self.kind, self.name),
            None => format!("{} {}", self.kind, self.name),
        }
    }

    /// Whether both are the same wait, however it is worded.
    pub fn is_same_wait(&self, other: &Self) -> bool {
        (&self.kind, &self.namespace, &self.name, &self.reason)
            == (&other.kind, &other.namespace, &other.name, &other.reason)
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.subject(), self.message)
    }
}
