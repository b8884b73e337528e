//! What a PodDisruptionBudget would allow if all of its pods were healthy.

use std::fmt;

use haulout_sdk::kubernetes::{Condition, Metadata};
use haulout_sdk::selector::LabelSelector;
use haulout_sdk::{Pod, text};
use serde::Deserialize;

const USE_A_COUNT: &str = "use a whole number for minAvailable instead, below the number of pods";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Budget {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    /// Absent, it selects no pod. Empty, it selects the whole namespace.
    selector: Option<LabelSelector>,
    min_available: Option<Amount>,
    max_unavailable: Option<Amount>,
    unhealthy_pod_eviction_policy: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: i64,
    disruptions_allowed: i32,
    current_healthy: i32,
    desired_healthy: i32,
    /// The replicas that the pods' controllers want or, with a whole `minAvailable`, the pods.
    expected_pods: i32,
    conditions: Vec<Condition>,
}

/// Whether a budget will allow an eviction, given time.
pub enum Outlook {
    Allows,
    Never {
        cause: String,
        fix: &'static str,
    },
    /// It depends on a status that the disruption controller has yet to write.
    Unknown,
}

impl Budget {
    pub fn name(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    pub fn covers(&self, pod: &Pod) -> bool {
        let selects = |selector: &LabelSelector| selector.matches(|key| pod.label(key));
        pod.namespace == self.metadata.namespace && self.spec.selector.as_ref().is_some_and(selects)
    }

    /// Whether a pod that is not ready may be evicted without spending the budget.
    pub fn lets_unready_pods_go(&self) -> bool {
        let Status { current_healthy, desired_healthy, .. } = self.status;
        self.spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow")
            || (current_healthy >= desired_healthy && desired_healthy > 0)
    }

    pub fn outlook(&self) -> Outlook {
        let never = |cause, fix| Outlook::Never { cause, fix };
        let is_current = self.status.observed_generation >= self.metadata.generation;
        let expected = self.status.expected_pods;
        if is_current && self.status.disruptions_allowed > 0 {
            return Outlook::Allows;
        }
        // A failed sync leaves `observedGeneration` behind for good, so this comes before it.
        if let Some(failure) = self.status.conditions.iter().find(|c| c.reason == "SyncFailed") {
            let cause =
                format!("Kubernetes cannot count its pods ({})", text::clip(&failure.message));
            return never(cause, USE_A_COUNT);
        }
        match (&self.spec.max_unavailable, &self.spec.min_available) {
            (None, None) => never("it sets no limit".into(), "set minAvailable or maxUnavailable"),
            (Some(max), _) if max.of(100) == 0 => {
                never(format!("its maxUnavailable is {max}"), "raise it")
            }
            (_, Some(min @ Amount::Percent(_))) if min.of(100) >= 100 => {
                never(format!("its minAvailable is {min}"), "lower it")
            }
            _ if !is_current => Outlook::Unknown,
            (Some(_), _) | (_, Some(Amount::Percent(_))) if expected == 0 => {
                never("its pods have no controller with a replica count".into(), USE_A_COUNT)
            }
            // The status has not caught up with the pod that we see.
            _ if expected == 0 => Outlook::Unknown,
            (_, Some(min)) if min.of(expected) >= expected.into() => never(
                format!("its minAvailable of {min} leaves none of {expected} to spare"),
                "add a replica, or lower minAvailable",
            ),
            _ => Outlook::Allows,
        }
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Amount {
    Count(i32),
    Percent(Percent),
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Percent(u8);

impl TryFrom<String> for Percent {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let percent = text.strip_suffix('%').and_then(|digits| digits.parse().ok());
        percent.map(Self).ok_or("not a percentage")
    }
}

impl Amount {
    /// As a number of pods. Kubernetes rounds up, for both fields.
    fn of(&self, pods: i32) -> i64 {
        match *self {
            Self::Count(count) => count.into(),
            Self::Percent(Percent(percent)) => (i64::from(percent) * i64::from(pods) + 99) / 100,
        }
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(Percent(percent)) => write!(f, "{percent}%"),
        }
    }
}
