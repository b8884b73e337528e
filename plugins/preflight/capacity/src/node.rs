//! The parts of a Node that scheduling looks at.

use haulout_sdk::kubernetes::{Condition, Metadata, is_ready};
use serde::Deserialize;

use crate::resources::Resources;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Node {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    unschedulable: bool,
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    allocatable: Resources,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

impl Node {
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.get(key).map(String::as_str)
    }

    pub fn allocatable(&self) -> &Resources {
        &self.status.allocatable
    }

    pub fn takes_pods(&self) -> bool {
        is_ready(&self.status.conditions)
            && !self.spec.unschedulable
            && self.metadata.deletion_timestamp.is_none()
    }

    /// The taints that keep a pod away unless it tolerates them.
    pub fn hard_taints(&self) -> impl Iterator<Item = &Taint> {
        self.spec.taints.iter().filter(|taint| taint.effect != "PreferNoSchedule")
    }
}
