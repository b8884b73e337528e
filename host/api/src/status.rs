//! The parts of a status that every workflow reports in the same way.

use std::{collections::BTreeMap, fmt};

pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::{
    Condition, MicroTime, ObjectMeta, OwnerReference, Time,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    names::{EXTENSION_ANNOTATION, MAY_BE_US},
    stored::{Unreadable, admit, require_whole},
};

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
    /// Check, Budget, Backend, Pod, PersistentVolumeClaim, Volume, VolumeAttachment, Node, ConfigMap, Annotation, or the kind of a request.
    pub kind: String,
    /// The namespace of a pod or a claim.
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

/// How the calls to storage drivers stand in one stage of some work.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Effort {
    /// Rises with each stage and each retry by a person. It is part of the task id that drivers see.
    pub round: u32,
    /// How many calls have failed.
    pub failures: u32,
    /// How many of those came in a row. The pause before a retry doubles with each.
    pub failures_in_a_row: u32,
    /// When the latest came.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_at: Option<MicroTime>,
    /// The drivers' cursors, by function and member.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub cursors: BTreeMap<String, String>,
}

impl Effort {
    /// Whether nothing has been tried.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Begins a new round, in which no earlier answer counts.
    pub fn renew(&mut self) {
        *self = Self { round: self.round.wrapping_add(1), ..Self::default() };
    }
}

/// What an object's annotation keeps of its status, if that `was_dropped`.
///
/// One from a later release is an error even if it is not needed, as the next write would replace it.
pub(crate) fn kept_extension<T: Default + Serialize + DeserializeOwned>(
    meta: &ObjectMeta,
    was_dropped: bool,
) -> Result<Option<T>, Unreadable> {
    let json = meta.annotations.as_ref().and_then(|all| all.get(EXTENSION_ANNOTATION));
    match json.map_or(Ok(None), |json| read_extension(json, meta.uid.as_deref())) {
        Err(fault) if !was_dropped && !fault.may_be_newer() => Ok(None),
        kept => Ok(kept?.filter(|_| was_dropped)),
    }
}

/// A copy of the object brings the annotation along, so it counts only if it has the object's `uid`.
fn read_extension<T: Default + Serialize + DeserializeOwned>(
    json: &str,
    uid: Option<&str>,
) -> Result<Option<T>, Unreadable> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Header {
        format_version: u32,
    }
    let version_of = |json: &Value| {
        Header::deserialize(json).map(|it| it.format_version).map_err(Unreadable::damaged)
    };
    let kept: Value = json.parse().map_err(Unreadable::damaged)?;
    let owner = kept.pointer("/checkpoint/uid").and_then(Value::as_str);
    if owner.is_some() && owner != uid {
        return Ok(None);
    }
    admit(version_of(&kept)?, version_of(&json!(T::default()))?)?;
    let extension = T::deserialize(&kept).map_err(Unreadable::damaged)?;
    require_whole(&kept, &json!(extension))?;
    Ok((owner == uid).then_some(extension))
}

/// Another controller that has written any of these fields of an object's status.
pub fn rival<'a>(meta: &'a ObjectMeta, fields: &[&str]) -> Option<&'a str> {
    let writers = meta.managed_fields.iter().flatten().filter(|entry| {
        let status = entry.fields_v1.as_ref().map(|fields| &fields.0["f:status"]);
        status.is_some_and(|it| fields.iter().any(|field| !it[format!("f:{field}")].is_null()))
    });
    // A person who mends a status by hand is no controller.
    let mut managers = writers.filter_map(|entry| entry.manager.as_deref());
    managers.find(|name| !MAY_BE_US.contains(name) && !name.starts_with("kubectl"))
}
