//! What the API server would answer to an eviction, going by the pod's disruption budgets.

use std::sync::Arc;

use haulout_api::status::Blocker;

use super::{Departure, Survey, pod_blocker};
use crate::{
    cluster::{DisruptionBudget, Pod, PodPhase, Tenancy},
    replacement::AWAITING_REPLACEMENT,
    text,
};

/// Why a pod that must leave could not be evicted at this moment, if it were the first to go.
pub fn forecast(pod: &Pod, departure: &Departure, tenancy: &Tenancy) -> Option<Blocker> {
    match &departure.obstacle {
        // By the time that it is evicted, its budget has another pod to count.
        Some(obstacle) if obstacle.reason == AWAITING_REPLACEMENT => None,
        Some(obstacle) => Some(pod_blocker(pod, &obstacle.reason, &obstacle.message)),
        // A storage pod's budget, ours or its vendor's, yields only once the drain has come to it.
        None if departure.tier.storage => None,
        None => refusal(pod, &budgets_over(pod, tenancy), |_| 0),
    }
}

impl Survey<'_> {
    /// The [`forecast`] for one of its pods.
    pub(crate) fn forecast(&self, pod: &Pod, departure: &Departure) -> Option<Blocker> {
        forecast(pod, departure, self.scene.tenancy)
    }
}

/// The budgets that the API server would consult for a pod.
pub(super) fn budgets_over(pod: &Pod, tenancy: &Tenancy) -> Vec<Arc<DisruptionBudget>> {
    if pod.is_finished() || pod.phase == PodPhase::Pending || pod.grace_ends_at.is_some() {
        return Vec::new();
    }
    tenancy.disruption_budgets.iter().filter(|budget| budget.covers(pod)).cloned().collect()
}

/// Whether a budget lets a pod go without counting it.
pub(super) fn is_free(pod: &Pod, budget: &DisruptionBudget) -> bool {
    let is_met = budget.current_healthy >= budget.desired_healthy && budget.desired_healthy > 0;
    !pod.ready && (budget.always_allows_unhealthy || is_met)
}

/// The refusal that the API server would give.
pub(super) fn refusal(
    pod: &Pod,
    budgets: &[Arc<DisruptionBudget>],
    spent: impl Fn(&DisruptionBudget) -> usize,
) -> Option<Blocker> {
    let [budget] = budgets else {
        return (!budgets.is_empty()).then(|| {
            let message = format!(
                "it is under several PodDisruptionBudgets ({}), and Kubernetes evicts no such pod; \
                 narrow their selectors",
                text::list(budgets.iter().map(|budget| &budget.name))
            );
            pod_blocker(pod, "MultipleDisruptionBudgets", &message)
        });
    };
    let allowed = usize::try_from(budget.disruptions_allowed).unwrap_or(0);
    if is_free(pod, budget) || (budget.is_current && allowed > spent(budget)) {
        return None;
    }
    let message = format!(
        "PodDisruptionBudget {} allows no disruption now ({} healthy, {} required); \
         wait for replacements to become ready, or relax it",
        budget.name, budget.current_healthy, budget.desired_healthy
    );
    Some(pod_blocker(pod, "DisruptionBudget", &message))
}
