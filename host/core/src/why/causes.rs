//! What lies behind each kind of wait.

use std::collections::BTreeSet;

use haulout_api::status::Blocker;

use super::{Account, Finding, Inquiry};
use crate::{
    budgets::{self, Domain, Usage, pause},
    cluster::{DisruptionBudget, Pod, Uid},
    maintenance,
};

/// Of things that are alike, so many are gone into.
const MOST_SHOWN: usize = 5;

impl<'a> Inquiry<'a> {
    pub(super) fn waits(&mut self, account: &'a Account, node: &str) -> Vec<Finding> {
        some_of(account.blockers.iter(), |blocker| self.wait(account, blocker, node))
    }

    fn wait(&mut self, account: &Account, blocker: &Blocker, node: &str) -> Finding {
        let mut finding = Finding::new(format!("it waits for {blocker}"));
        let is_named = |it: &&Account| {
            it.owner.kind == blocker.kind
                && [&*it.owner.name, it.owner.address().1].contains(&&*blocker.name)
        };
        if let Some(other) = self.evidence.accounts.iter().find(is_named) {
            finding.causes.push(self.work(other, other.nodes.first().map_or(node, String::as_str)));
            return finding;
        }
        let allowing =
            |flag: &str| format!("haulout drain {node} --name {} {flag}", account.owner.name);
        let is_editable = account.owner.kind == maintenance::KIND;
        match (&*blocker.kind, &*blocker.reason) {
            (budgets::BLOCKER_KIND, reason) if reason != pause::REASON => {
                finding.causes = self.occupants(blocker, node);
                finding
            }
            ("Pod", "DisruptionBudget") => {
                Finding { causes: self.disruption_budgets(blocker), ..finding }
            }
            ("Pod", "UnmanagedPod") if is_editable => {
                finding.with_remedy("to evict it for good", allowing("--force"))
            }
            ("Pod", "EmptyDirData") if is_editable => {
                finding.with_remedy("to give that data up", allowing("--delete-emptydir-data"))
            }
            ("Pod", _) => {
                let (namespace, pod) =
                    (blocker.namespace.as_deref().unwrap_or_default(), &blocker.name);
                finding.with_remedy(
                    "to look into it",
                    format!("kubectl describe pod -n {namespace} {pod}"),
                )
            }
            ("Check", "CheckError") => {
                finding.with_remedy("to see the plugin", "haulout plugin list".into())
            }
            _ => finding,
        }
    }

    /// The other nodes that fill a budget.
    fn occupants(&mut self, blocker: &Blocker, node: &str) -> Vec<Finding> {
        let super::Evidence { config, fleet, ledger, .. } = self.evidence;
        let in_force = budgets::in_force(&config.budgets);
        let mut counted: BTreeSet<Uid> = BTreeSet::new();
        if let Some(budget) = in_force.iter().find(|budget| budget.name == blocker.name) {
            let own = fleet.nodes.get(node).and_then(|node| Domain::of(budget, node));
            for (domain, count) in Usage::of(budget, fleet, ledger).domains {
                let uids = match (&*blocker.reason, Some(domain) == own) {
                    ("OtherDomain", false) | ("MaxParallel", true) => count.parallel,
                    ("MaxUnavailable", true) => count.unavailable,
                    _ => continue,
                };
                counted.extend(uids.into_iter().cloned());
            }
        } else {
            let slots = ledger.slots.iter().filter(|slot| slot.budgets.contains(&blocker.name));
            counted.extend(slots.map(|slot| slot.uid.clone()));
        }
        let slotted =
            ledger.slots.iter().filter(|it| counted.contains(&it.uid) && it.rollout().is_none());
        let mut others: Vec<(&str, &str)> =
            slotted.map(|it| (&*it.node, "has a slot, and ")).collect();
        for it in fleet.nodes.values().filter(|it| counted.contains(&it.uid)) {
            if others.iter().all(|(name, _)| *name != it.name) {
                others.push((&it.name, "counts in it, and "));
            }
        }
        others.retain(|(name, _)| *name != node);
        some_of(others.into_iter(), |(name, role)| self.node(name, role))
    }

    fn disruption_budgets(&self, blocker: &Blocker) -> Vec<Finding> {
        let is_it = |it: &&Pod| {
            Some(&it.namespace) == blocker.namespace.as_ref() && it.name == blocker.name
        };
        let pod = self.evidence.pods.iter().map(|pod| &**pod).find(is_it);
        let budgets = self.evidence.disruption_budgets.iter();
        budgets
            .filter(|it| pod.is_some_and(|pod| it.covers(pod)))
            .map(|it| self.disruption_budget(it))
            .collect()
    }

    fn disruption_budget(&self, budget: &DisruptionBudget) -> Finding {
        let DisruptionBudget { namespace, name, .. } = budget;
        let pods = self.evidence.pods.iter().filter(|pod| budget.covers(pod));
        let unready =
            pods.filter(|it| !it.ready && !it.is_finished() && it.grace_ends_at.is_none());
        let causes = some_of(unready.collect::<Vec<_>>().into_iter(), |pod| {
            let text = format!("pod {namespace}/{} is {:?}, and not ready", pod.name, pod.phase);
            Finding::new(text).with_remedy(
                "to see why",
                format!("kubectl describe pod -n {namespace} {}", pod.name),
            )
        });
        let subject = format!("PodDisruptionBudget {namespace}/{name}");
        if causes.is_empty() {
            let text = format!("{subject} has no pod to spare, although none is unready");
            Finding::new(text)
                .with_remedy("to relax it", format!("kubectl edit pdb -n {namespace} {name}"))
        } else {
            Finding { causes, ..Finding::new(format!("{subject} lacks ready pods")) }
        }
    }
}

fn some_of<T>(
    all: impl ExactSizeIterator<Item = T>,
    explain: impl FnMut(T) -> Finding,
) -> Vec<Finding> {
    let more = all.len().checked_sub(MOST_SHOWN).filter(|more| *more > 0);
    let rest = more.map(|more| Finding::new(format!("and {more} more")));
    all.take(MOST_SHOWN).map(explain).chain(rest).collect()
}
