//! The budgets and pod labels that guard storage workers, as a cleanup finds them.

use std::{collections::BTreeMap, sync::Arc};

use haulout_api::names::WORKER_LABEL;
use serde::Serialize;

use crate::{
    cluster::{DisruptionBudget, Node, Pod, Uid},
    holds::Holds,
};

/// What guards one worker. With no operator to relax it, it refuses every drain.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GuardLeft {
    /// The worker's name. It is empty if nothing tells it any longer.
    pub node: String,
    /// Its PodDisruptionBudgets.
    pub budgets: Vec<Named>,
    /// The pods that carry its label.
    pub pods: Vec<Named>,
    /// Whether someone else's drain may be waiting on it, and would then evict running storage.
    pub holds_back_drain: bool,
}

/// One object in a namespace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Named {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: Uid,
}

/// Gathers them by worker.
pub fn find(
    nodes: &[Arc<Node>],
    budgets: &[Arc<DisruptionBudget>],
    pods: &[Arc<Pod>],
) -> Vec<GuardLeft> {
    let nodes: BTreeMap<&Uid, &Node> = nodes.iter().map(|node| (&node.uid, &**node)).collect();
    let named = |namespace: &String, name: &String, uid: &Uid| Named {
        namespace: namespace.clone(),
        name: name.clone(),
        uid: uid.clone(),
    };
    let mut found: BTreeMap<&Uid, GuardLeft> = BTreeMap::new();
    for pod in pods {
        let Some(uid) = pod.labels.get(WORKER_LABEL) else { continue };
        let left = found.entry(uid).or_default();
        left.node = nodes.get(uid).map(|node| node.name.clone()).unwrap_or_default();
        left.pods.push(named(&pod.namespace, &pod.name, &pod.uid));
    }
    for budget in budgets {
        let Some(guard) = &budget.guard else { continue };
        let left = found.entry(&guard.node_uid).or_default();
        left.node.clone_from(&guard.node);
        left.budgets.push(named(&budget.namespace, &budget.name, &budget.uid));
        let is_wanted = nodes.get(&guard.node_uid).is_some_and(|node| {
            node.unschedulable && Holds::of(node).map_or(true, |it| it.has_foreign_cordon())
        });
        left.holds_back_drain |= is_wanted && guard.min_available != 0 && !left.pods.is_empty();
    }
    let mut found: Vec<_> = found.into_values().collect();
    found.sort_by(|a, b| a.node.cmp(&b.node));
    found
}
