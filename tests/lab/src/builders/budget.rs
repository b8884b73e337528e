//! PodDisruptionBudgets.

use futures::future::LocalBoxFuture;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use serde_json::{Value, json};

use crate::{Lab, objects::split_name};

impl Lab {
    /// A budget over the pods labelled `app=NAME`, which allows no disruption until told otherwise.
    pub fn add_pdb(&self, name: &str) -> BudgetBuilder<'_> {
        let selector = json!({ "app": split_name(name).1 });
        BudgetBuilder {
            lab: self,
            name: name.to_owned(),
            selector,
            spec: json!({ "maxUnavailable": 0 }),
        }
    }

    /// Applies a merge patch to a budget's spec, and waits until its status has caught up.
    pub async fn update_pdb(&self, name: &str, spec: Value) -> PodDisruptionBudget {
        self.patch::<PodDisruptionBudget>(name, json!({ "spec": spec })).await;
        self.wait_for(name, is_current).await
    }
}

/// See [`Lab::add_pdb`]. It has settled once its status is current, so add its pods first.
#[must_use = "nothing is created until this is awaited"]
pub struct BudgetBuilder<'a> {
    lab: &'a Lab,
    name: String,
    selector: Value,
    spec: Value,
}

impl BudgetBuilder<'_> {
    /// Covers the pods with this label instead.
    pub fn selecting(mut self, key: &str, value: &str) -> Self {
        self.selector = json!({ key: value });
        self
    }

    /// Lets this many pods be unavailable.
    pub fn max_unavailable(mut self, pods: u32) -> Self {
        self.spec = json!({ "maxUnavailable": pods });
        self
    }

    /// Keeps this many pods available.
    pub fn min_available(mut self, pods: u32) -> Self {
        self.spec = json!({ "minAvailable": pods });
        self
    }
}

impl<'a> IntoFuture for BudgetBuilder<'a> {
    type Output = PodDisruptionBudget;
    type IntoFuture = LocalBoxFuture<'a, PodDisruptionBudget>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { lab, name, selector, mut spec } = self;
        spec["selector"]["matchLabels"] = selector;
        Box::pin(async move {
            lab.create::<PodDisruptionBudget>(&name, json!({ "spec": spec })).await;
            lab.wait_for(&name, |budget| is_current(budget) || has_failed(budget)).await
        })
    }
}

fn is_current(budget: &PodDisruptionBudget) -> bool {
    budget.status.as_ref().is_some_and(|s| s.observed_generation == budget.metadata.generation)
}

/// A budget that cannot be computed, such as `maxUnavailable` over a DaemonSet, is never current.
fn has_failed(budget: &PodDisruptionBudget) -> bool {
    let mut conditions = budget.status.iter().flat_map(|status| &status.conditions).flatten();
    conditions.any(|condition| condition.reason == "SyncFailed")
}
