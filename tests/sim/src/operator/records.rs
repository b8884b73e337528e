//! What one worker observes, from the caches or from the API server.

use std::{collections::BTreeSet, rc::Rc};

use haulout_core::{Reading, budgets::Fleet, cluster::Node, slots::Ledger, work::Site};

use super::{
    Operator, Work,
    replica::{Occupants, fleet, occupants},
};
use crate::world::{ApiError, ONLY, Tables, Versioned, World, index_of};

/// The objects that a worker writes, as it last read or wrote them.
pub struct Records<W> {
    pub request: Option<Versioned<W>>,
    pub nodes: Vec<Versioned<Node>>,
    pub slots: Option<Versioned<Ledger>>,
    /// What a reading of the fleet listed, if the latest was one.
    pub listed: Option<Tables>,
}

/// A node, if there is one of that name, and what is on it.
type Found = (Option<Versioned<Node>>, Occupants);

/// The calls that make up a direct reading. They are sent together, and served in any order, and then
/// the request is read.
#[derive(Clone, Copy)]
enum Part {
    Request,
    Slots,
    Node(usize),
    Occupants(usize),
    Fleet,
}

/// The cached object, or our own reading of it while the cache lags behind that.
fn latest<T>(cached: Option<&Versioned<T>>, own: Option<&Versioned<T>>) -> Option<Versioned<T>> {
    cached.map(|cached| own.filter(|own| own.version > cached.version).unwrap_or(cached).clone())
}

impl<W: Work> Records<W> {
    pub fn new() -> Self {
        Self { request: None, nodes: Vec::new(), slots: None, listed: None }
    }

    pub fn node(&self, name: &str) -> Option<&Versioned<Node>> {
        self.nodes.iter().find(|node| node.value.name == name)
    }

    /// Brings the records up to date, and returns the rest of what a step looks at.
    pub async fn refresh(
        &mut self,
        operator: &Operator,
        name: &str,
        nodes: &BTreeSet<String>,
        reading: Reading,
    ) -> Result<(Vec<Site>, Rc<Fleet>), ApiError> {
        let names: Vec<&String> = nodes.iter().collect();
        let (mut next, mut found) = self.cached(operator, name, &names);
        for part in parts(operator, reading, names.len()) {
            let look = |World { api, .. }: &World| match part {
                Part::Request => next.request = api.tables.get(name).cloned(),
                Part::Slots => next.slots = api.tables.get(ONLY).cloned(),
                Part::Node(at) => found[at].0 = api.tables.get(names[at]).cloned(),
                Part::Occupants(at) => found[at].1 = occupants(&api.tables, index_of(names[at])),
                Part::Fleet => next.listed = Some(api.tables.clone()),
            };
            operator.read(look).await?;
        }
        let mut sites = Vec::new();
        for (node, occupants) in found {
            let Some(node) = node else { continue };
            let name = &node.value.name;
            let mut tenancy = operator.state().tenancy(index_of(name), occupants);
            if reading >= Reading::Everything && tenancy.worker_drain.is_some() {
                tenancy.worker_drain =
                    operator.read(|it| it.api.tables.value(name).cloned()).await?;
            }
            sites.push(Site { node: node.value.clone(), tenancy });
            next.nodes.push(node);
        }
        let listed =
            next.listed.as_ref().map(|listed| Rc::new(fleet(listed, &operator.state().cache)));
        *self = next;
        Ok((sites, listed.unwrap_or_else(|| operator.state().fleet())))
    }

    fn cached(&self, operator: &Operator, name: &str, nodes: &[&String]) -> (Self, Vec<Found>) {
        let cache = &operator.state().cache;
        let request = latest(cache.get(name), self.request.as_ref());
        let slots = latest(cache.get(ONLY), self.slots.as_ref());
        let found = nodes
            .iter()
            .map(|it| (latest(cache.get(it), self.node(it)), occupants(cache, index_of(it))));
        (Self { request, slots, ..Self::new() }, found.collect())
    }
}

fn parts(operator: &Operator, reading: Reading, nodes: usize) -> Vec<Part> {
    let mut parts = Vec::new();
    if reading >= Reading::Records {
        parts.extend([Part::Request, Part::Slots].into_iter().chain((0..nodes).map(Part::Node)));
    }
    if reading >= Reading::Everything {
        parts.extend((0..nodes).map(Part::Occupants));
    }
    parts.extend((reading >= Reading::Fleet).then_some(Part::Fleet));
    parts.sort_by_cached_key(|_| operator.sim.random(0..64));
    parts.sort_by_key(|part| matches!(part, Part::Request));
    parts
}
