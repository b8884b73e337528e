//! How much of one configured budget is in use.

use std::collections::{BTreeMap, BTreeSet};

use haulout_api::{config::Budget, status::Blocker};

use super::{BLOCKER_KIND, Domain, Fleet};
use crate::{
    cluster::{Node, Uid},
    slots::Ledger,
    text,
};

/// A budget's nodes, counted in each of its domains.
#[derive(Debug)]
pub struct Usage<'a> {
    pub(super) budget: &'a Budget,
    /// Each domain that has a node or a slot.
    pub domains: BTreeMap<Domain<'a>, Count<'a>>,
    /// The nodes that count against others, and have no slot to share: their work has yet to claim
    /// one unasked, or a cache still shows it after its end.
    unrecorded: BTreeSet<&'a Uid>,
}

/// The nodes of one domain.
#[derive(Debug, Default)]
pub struct Count<'a> {
    /// How many there are.
    pub covered: usize,
    /// Those that count towards `maxParallel`.
    pub parallel: BTreeSet<&'a Uid>,
    /// Those that count towards `maxUnavailable`.
    pub unavailable: BTreeSet<&'a Uid>,
}

/// A limit that has been reached.
#[derive(Clone, Copy)]
pub(super) enum Shortage<'n> {
    Parallel(Domain<'n>, usize),
    Unavailable(Domain<'n>, usize),
    OtherDomain,
}

impl<'a> Count<'a> {
    /// Returns whether the node is new to it.
    fn take_out(&mut self, node: &'a Uid) -> bool {
        self.unavailable.insert(node);
        self.parallel.insert(node)
    }
}

impl<'a> Usage<'a> {
    /// Counts the nodes that a budget covers.
    pub fn of(budget: &'a Budget, fleet: &'a Fleet, ledger: &'a Ledger) -> Self {
        let mut domains: BTreeMap<Domain, Count> = BTreeMap::new();
        let mut is_active: BTreeMap<&Uid, bool> = BTreeMap::new();
        for slot in &ledger.slots {
            is_active.insert(&slot.uid, !slot.is_resting());
            for domain in Domain::recorded(budget, slot).filter(|_| !slot.is_resting()) {
                domains.entry(domain).or_default().take_out(&slot.uid);
            }
        }
        for node in fleet.nodes.values() {
            let Some(domain) = Domain::of(budget, node) else { continue };
            let count = domains.entry(domain).or_default();
            count.covered += 1;
            if is_active.get(&node.uid).copied().unwrap_or_else(|| fleet.held.contains(&node.uid)) {
                count.take_out(&node.uid);
            } else if node.is_unavailable() {
                count.unavailable.insert(&node.uid);
            }
        }
        let unrecorded = fleet.held.iter().filter(|uid| !is_active.contains_key(uid)).collect();
        Self { budget, domains, unrecorded }
    }

    /// Counts a node as out. Unless it `was_admitted` here, other work cannot share its place.
    pub(super) fn reserve(&mut self, node: &'a Node, was_admitted: bool) {
        let Some(domain) = Domain::of(self.budget, node) else { return };
        if self.domains.entry(domain).or_default().take_out(&node.uid) && !was_admitted {
            self.unrecorded.insert(&node.uid);
        }
    }

    /// Forgets that any node is out but these.
    pub(super) fn only_of(mut self, nodes: &[&Uid]) -> Self {
        for Count { parallel, unavailable, .. } in self.domains.values_mut() {
            parallel.retain(|uid| nodes.contains(uid));
            unavailable.retain(|uid| nodes.contains(uid));
        }
        Self { unrecorded: BTreeSet::new(), ..self }
    }

    fn by_domain<'n>(&self, nodes: &[&'n Node]) -> BTreeMap<Domain<'n>, Vec<&'n Node>> {
        let mut wanted: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for &node in nodes {
            if let Some(domain) = Domain::of(self.budget, node) {
                wanted.entry(domain).or_default().push(node);
            }
        }
        wanted
    }

    pub(super) fn shortage<'n>(&self, nodes: &[&'n Node]) -> Option<Shortage<'n>> {
        let (wanted, nobody) = (self.by_domain(nodes), Count::default());
        wanted.iter().find_map(|(&domain, nodes)| {
            let count = self.domains.get(&domain).unwrap_or(&nobody);
            let is_doubtful = |node: &Node| self.unrecorded.contains(&node.uid);
            let doubtful = nodes.iter().filter(|node| is_doubtful(node)).count();
            let added =
                nodes.iter().filter(|it| !count.parallel.contains(&it.uid) || is_doubtful(it));
            let exceeds = |in_use: usize, added: usize, limit| {
                added > 0 && in_use.saturating_sub(doubtful) + added > limit
            };
            added.clone().next()?;
            if self.budget.one_domain_at_a_time && (wanted.len() > 1 || self.is_busy_beside(domain))
            {
                return Some(Shortage::OtherDomain);
            }
            let most = self.budget.max_parallel.of(count.covered);
            if exceeds(count.parallel.len(), added.clone().count(), most) {
                return Some(Shortage::Parallel(domain, most));
            }
            let most = self.budget.max_unavailable?.of(count.covered);
            let available = added.filter(|node| !node.is_unavailable()).count();
            exceeds(count.unavailable.len(), available, most)
                .then_some(Shortage::Unavailable(domain, most))
        })
    }

    fn is_busy_beside(&self, domain: Domain) -> bool {
        self.domains.iter().any(|(other, count)| *other != domain && !count.parallel.is_empty())
    }

    /// The most of these nodes that could ever be out at once, if that is not all of them.
    pub(super) fn overflow(&self, nodes: &[&Node]) -> Option<usize> {
        let (budget, wanted) = (self.budget, self.by_domain(nodes));
        let fitting = wanted.iter().map(|(domain, nodes)| {
            let covered = self.domains.get(domain).map_or(0, |count| count.covered);
            let limits = budget.max_unavailable.into_iter().chain([budget.max_parallel]);
            limits.map(|share| share.of(covered)).fold(nodes.len(), usize::min)
        });
        let most = if budget.one_domain_at_a_time { fitting.max()? } else { fitting.sum() };
        (most < wanted.values().map(Vec::len).sum()).then_some(most)
    }

    // The holders go unnamed, or every waiter's status would be rewritten with each release.
    pub(super) fn explain(&self, shortage: Shortage) -> Blocker {
        let key = self.budget.topology_key.as_deref().unwrap_or_default();
        let nodes = |domain, limit| match domain {
            Domain::Labelled(value) => format!("{} with {key}={value}", text::count(limit, "node")),
            Domain::Whole | Domain::Alone(_) => text::count(limit, "node"),
        };
        let (reason, message) = match shortage {
            Shortage::Parallel(domain, limit) => (
                "MaxParallel",
                format!(
                    "it allows {} out at once, and no slot is free for this request yet; \
                     release another node or raise maxParallel",
                    nodes(domain, limit)
                ),
            ),
            Shortage::Unavailable(domain, limit) => (
                "MaxUnavailable",
                format!(
                    "it allows {} to be NotReady, cordoned or in maintenance, and has no room for \
                     another; bring one back or raise maxUnavailable",
                    nodes(domain, limit)
                ),
            ),
            Shortage::OtherDomain => (
                "OtherDomain",
                format!(
                    "it lets the nodes of one {key} out at a time, and it is another's turn; \
                     release those"
                ),
            ),
        };
        text::blocker(BLOCKER_KIND, &self.budget.name, reason, &message)
    }
}
