//! Conveniences on the records that the host passes in.

use std::time::Duration;

pub use crate::bindings::wit::types::{Controller, Node, Pod, PodPhase, Request, Taint, Workflow};

impl Node {
    /// The value of a label.
    pub fn label(&self, key: &str) -> Option<&str> {
        lookup(&self.labels, key)
    }

    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        lookup(&self.annotations, key)
    }
}

impl Pod {
    /// The value of a label.
    pub fn label(&self, key: &str) -> Option<&str> {
        lookup(&self.labels, key)
    }

    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        lookup(&self.annotations, key)
    }

    /// `namespace/name`.
    pub fn qualified_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// Whether it has succeeded or failed, and so will not run again.
    pub fn is_finished(&self) -> bool {
        matches!(self.phase, PodPhase::Succeeded | PodPhase::Failed)
    }
}

impl PodPhase {
    /// The name that Kubernetes uses, such as `Running`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "Pending",
            Self::Running => "Running",
            Self::Succeeded => "Succeeded",
            Self::Failed => "Failed",
            Self::Unknown => "Unknown",
        }
    }
}

impl Workflow {
    /// The name that configuration uses, such as `NodeMaintenance`.
    pub fn name(self) -> &'static str {
        match self {
            Self::NodeMaintenance => "NodeMaintenance",
            Self::MaintenanceRequest => "MaintenanceRequest",
            Self::Quarantine => "Quarantine",
            Self::NodeDrain => "NodeDrain",
            Self::WorkerDrain => "WorkerDrain",
            Self::StorageNodeOps => "StorageNodeOps",
            Self::ExternalDrain => "ExternalDrain",
        }
    }
}

pub(crate) fn lookup<'a>(pairs: &'a [(String, String)], key: &str) -> Option<&'a str> {
    pairs.iter().find(|(candidate, _)| candidate == key).map(|(_, value)| value.as_str())
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
