//! How a node's pods are evicted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{labels::Selector, units::Duration};

/// Rules for evicting a node's pods. A request's rules override the configuration's, one by one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(!deny_unknown_fields)]
pub struct DrainSettings {
    /// Whether to evict pods that nothing will recreate. If unset, they hold the drain unless an
    /// annotation policy waives that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evict_unmanaged_pods: Option<bool>,
    /// Whether to evict pods with emptyDir volumes, whose data is lost. If unset, they hold the
    /// drain unless an annotation policy waives that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delete_empty_dir_data: Option<bool>,
    /// How long each pod has to stop, at least 1s. By default, the pod's own grace period.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_period: Option<Duration>,
    /// Evict only these pods, and leave the others running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_selector: Option<Selector>,
    /// How long after the cordon the drain fails, forcing nothing. 1h by default; 0 for never.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Duration>,
    /// Stop waiting for a pod that is still terminating this long after its grace period ended.
    /// By default, and with 0, the drain keeps waiting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip_wait_for_delete_timeout: Option<Duration>,
    /// What to do about an evicted pod past its grace period while the node is unreachable:
    /// wait (the default), ignore it, or forceDelete it although it may still be running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreachable_pods: Option<UnreachablePods>,
}

/// What to do about pods that cannot finish terminating because their kubelet is silent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "a comment here would turn the CRD's enum into a oneOf")]
pub enum UnreachablePods {
    #[default]
    Wait,
    Ignore,
    ForceDelete,
}

impl DrainSettings {
    const DEFAULT_DEADLINE: Duration = Duration::from_secs(3600);

    /// These settings, with `defaults` wherever they are silent.
    #[must_use]
    pub fn or(&self, defaults: &Self) -> Self {
        Self {
            evict_unmanaged_pods: self.evict_unmanaged_pods.or(defaults.evict_unmanaged_pods),
            delete_empty_dir_data: self.delete_empty_dir_data.or(defaults.delete_empty_dir_data),
            grace_period: self.grace_period.or(defaults.grace_period),
            pod_selector: self.pod_selector.clone().or_else(|| defaults.pod_selector.clone()),
            deadline: self.deadline.or(defaults.deadline),
            skip_wait_for_delete_timeout: (self.skip_wait_for_delete_timeout)
                .or(defaults.skip_wait_for_delete_timeout),
            unreachable_pods: self.unreachable_pods.or(defaults.unreachable_pods),
        }
    }

    /// How long the drain may take, if there is a limit.
    pub fn time_allowed(&self) -> Option<Duration> {
        Some(self.deadline.unwrap_or(Self::DEFAULT_DEADLINE)).filter(|d| !d.get().is_zero())
    }

    /// The grace period to send with an eviction. Never 0, which would remove the Pod object while
    /// its containers still run.
    pub fn grace_seconds(&self) -> Option<u32> {
        let seconds = self.grace_period?.get().as_millis().div_ceil(1000);
        Some(u32::try_from(seconds).unwrap_or(u32::MAX).max(1))
    }

    /// Whether nothing is set.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
