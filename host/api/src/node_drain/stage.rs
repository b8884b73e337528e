//! The stages and phases of a NodeDrain, and the limits on each stage.

#![expect(missing_docs, reason = "a comment on a variant would turn the CRD's enum into a oneOf")]

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::Duration;

/// The stages, in the order in which they run. Each is the type of a condition.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Stage {
    PreflightPassed,
    K8sNodeCordoned,
    VolumeAttachmentsDrained,
    VolumeRepl3Reduced,
    PoolDrainComplete,
    PXStopped,
    NodesRemovedFromCluster,
    NodeWipeComplete,
    CloudDriveConfigMapCleared,
    StorageProvisioned,
    PXRestarted,
    KVDBHealthy,
    VolumeRepl3Restored,
    NodeUncordoned,
    DrainCompleted,
}

impl Stage {
    /// Every stage, in order.
    pub const ALL: [Self; 15] = [
        Self::PreflightPassed,
        Self::K8sNodeCordoned,
        Self::VolumeAttachmentsDrained,
        Self::VolumeRepl3Reduced,
        Self::PoolDrainComplete,
        Self::PXStopped,
        Self::NodesRemovedFromCluster,
        Self::NodeWipeComplete,
        Self::CloudDriveConfigMapCleared,
        Self::StorageProvisioned,
        Self::PXRestarted,
        Self::KVDBHealthy,
        Self::VolumeRepl3Restored,
        Self::NodeUncordoned,
        Self::DrainCompleted,
    ];
}

/// Where a drain stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    NotStarted,
    ReducingVolumeReplicas,
    Pending,
    Running,
    Paused,
    Cancelled,
    Drained,
    RestoringVolumeReplicas,
    NodeWipeRunning,
    PxRestarting,
    DeletingOfflineNodes,
    Completed,
    Failed,
    Unknown,
}

impl Phase {
    /// Every phase.
    pub const ALL: [Self; 14] = [
        Self::NotStarted,
        Self::ReducingVolumeReplicas,
        Self::Pending,
        Self::Running,
        Self::Paused,
        Self::Cancelled,
        Self::Drained,
        Self::RestoringVolumeReplicas,
        Self::NodeWipeRunning,
        Self::PxRestarting,
        Self::DeletingOfflineNodes,
        Self::Completed,
        Self::Failed,
        Self::Unknown,
    ];

    /// Whether nothing more happens without a restart or a deletion.
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Completed | Self::Cancelled | Self::Failed)
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// The configuration's section `nodeDrain`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// How many failed calls one stage may retry.
    pub retries: u32,
    /// The pause before the first retry. With failures in a row it doubles six times, and to no
    /// more than a minute.
    pub backoff: Duration,
    /// How long each stage may take, where that differs from its default.
    pub timeouts: BTreeMap<Stage, Duration>,
    /// How long a StorageMigration that has started may get no further between two NodeDrains.
    pub migration_timeout: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            retries: 20,
            backoff: Duration::from_secs(1),
            timeouts: BTreeMap::new(),
            migration_timeout: Duration::from_secs(6 * 3600),
        }
    }
}

impl Settings {
    /// How long a stage may take. `evictions` is the time allowed for evicting a node's pods.
    pub fn timeout(&self, stage: Stage, evictions: Option<Duration>) -> Option<Duration> {
        let minutes = |minutes: u64| Some(Duration::from_secs(minutes * 60));
        self.timeouts.get(&stage).copied().or(match stage {
            Stage::VolumeAttachmentsDrained => evictions,
            Stage::PreflightPassed
            | Stage::K8sNodeCordoned
            | Stage::CloudDriveConfigMapCleared
            | Stage::NodeUncordoned => minutes(10),
            Stage::PXStopped
            | Stage::NodesRemovedFromCluster
            | Stage::NodeWipeComplete
            | Stage::StorageProvisioned
            | Stage::PXRestarted => minutes(30),
            Stage::VolumeRepl3Reduced | Stage::KVDBHealthy => minutes(60),
            Stage::PoolDrainComplete | Stage::VolumeRepl3Restored | Stage::DrainCompleted => {
                minutes(24 * 60)
            }
        })
    }
}
