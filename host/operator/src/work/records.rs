//! What one worker observes, from the caches or from the API server.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use futures::future::try_join_all;
use haulout_api::node_drain::NodeDrain;
use haulout_core::{
    Reading,
    budgets::Fleet,
    cluster::{Claims, Node, Pod},
    holds::Owner,
    work::{Memory, Observed, Site},
};

use super::Work;
use crate::{
    Controller,
    api::ApiError,
    observe::{Caches, Filed, Illegible, Slots, Versioned},
    plugins::PluginSet,
    run::Context,
};

/// The objects that a worker writes, as it last read or wrote them.
pub(super) struct Records<W> {
    pub request: Option<Versioned<Filed<W>>>,
    pub nodes: Vec<Versioned<Node>>,
    pub slots: Option<Versioned<Slots>>,
    /// The pods on those nodes, so that what is remembered of one holds no second copy.
    pods: Vec<Arc<Pod>>,
    /// Every NodeDrain, if the latest reading listed them.
    drains: Option<Drains>,
}

type Drains = Vec<Arc<Filed<NodeDrain>>>;

/// The other requests.
#[derive(Clone, Copy)]
pub(crate) struct Peers<'a> {
    pub context: &'a Context,
    listed: Option<&'a Drains>,
}

impl Peers<'_> {
    /// Every NodeDrain: at [`Reading::Fleet`], as the API server itself has them.
    pub fn drains(self) -> Drains {
        self.listed.cloned().unwrap_or_else(|| self.context.caches.drains.all())
    }
}

impl<W: Work> Records<W> {
    pub fn new() -> Self {
        Self { request: None, nodes: Vec::new(), slots: None, pods: Vec::new(), drains: None }
    }

    pub fn peers<'a>(&'a self, context: &'a Context) -> Peers<'a> {
        Peers { context, listed: self.drains.as_ref() }
    }

    pub fn node(&self, name: &str) -> Option<&Versioned<Node>> {
        self.nodes.iter().find(|node| node.value.name == name)
    }

    /// Brings the records up to date, and returns the rest of what a step looks at.
    pub async fn refresh(
        &mut self,
        caches: &Caches,
        owner: &Owner,
        nodes: &BTreeSet<String>,
        reading: Reading,
    ) -> Result<(Vec<Site>, Arc<Fleet>), ApiError> {
        let (direct, (namespace, name)) = (&caches.direct, owner.address());
        let slots = async {
            match reading {
                Reading::Cached => Ok(Versioned::latest(caches.slots(), self.slots.as_ref())),
                _ => direct.slots().await,
            }
        };
        let sites = nodes.iter().map(|name| self.site(caches, name, reading));
        let listed = async {
            if reading < Reading::Fleet {
                return Ok(None);
            }
            let serves_drains = caches.serves(Controller::NodeDrain);
            let drains = if serves_drains { direct.drains().await? } else { Vec::new() };
            let (nodes, requests) = tokio::try_join!(caches.listed_nodes(), direct.requests())?;
            Ok(Some((Arc::new(caches.fleet_of(nodes, &requests, &drains)), drains)))
        };
        let (slots, sites, listed) = tokio::try_join!(slots, try_join_all(sites), listed)?;
        // Last, so that no node shows an effect of a status that another leader has stored since.
        let request = match reading {
            Reading::Cached => {
                Versioned::latest(W::cache(caches).get(namespace, name), self.request.as_ref())
            }
            _ => direct.request(owner).await?,
        };
        // The cached fleet is taken last: while it is shared, a change in it costs a copy.
        let (fleet, drains) = listed.unzip();
        let fleet = fleet.unwrap_or_else(|| caches.fleet());
        let (nodes, mut sites): (_, Vec<Site>) = sites.into_iter().flatten().unzip();
        let known: HashMap<_, _> = self.pods.iter().map(|pod| (&pod.uid, pod)).collect();
        let mut pods = Vec::new();
        for pod in sites.iter_mut().flat_map(|site| &mut site.tenancy.pods) {
            if let Some(same) = known.get(&pod.uid).filter(|same| **same == pod) {
                pod.clone_from(same);
            }
            pods.push(pod.clone());
        }
        *self = Self { request, nodes, slots, pods, drains };
        Ok((sites, fleet))
    }

    /// A request that cannot be read, and without which a step would be a guess: not knowing what
    /// one says is not the same as its being gone.
    pub fn obstacle(&self, caches: &Caches, owner: &Owner) -> Option<Illegible> {
        let own = self.request.as_ref().filter(|filed| filed.value.owner() == *owner);
        let request = match own.map(|filed| &filed.value.0) {
            Some(Err(illegible)) => return Some(illegible.clone()),
            request => request.and_then(|request| request.as_ref().ok()),
        };
        let workers =
            self.nodes.iter().filter_map(|it| caches.worker_drains.get("", &it.value.name));
        Filed::first_illegible(workers.map(|filed| filed.value))
            .or_else(|| W::illegible_peer(request, caches))
    }

    async fn site(
        &self,
        caches: &Caches,
        name: &str,
        reading: Reading,
    ) -> Result<Option<(Versioned<Node>, Site)>, ApiError> {
        let node = async {
            match reading {
                Reading::Cached => {
                    Ok(Versioned::latest(caches.nodes.get("", name), self.node(name)))
                }
                _ => caches.direct.get(name).await,
            }
        };
        let occupants = async {
            match reading {
                Reading::Everything | Reading::Fleet => caches.direct.occupants(name).await,
                Reading::Cached | Reading::Records => Ok(caches.occupants(name)),
            }
        };
        let (node, occupants) = tokio::try_join!(node, occupants)?;
        let mut tenancy = caches.tenancy(name, occupants);
        // Whether its storage is stopped is part of whether a node is drained.
        if reading >= Reading::Everything && tenancy.worker_drain.is_some() {
            tenancy.worker_drain = caches.direct.worker_drain(name).await?;
        }
        Ok(node.map(|node| (node.clone(), Site { node: node.value, tenancy })))
    }
}

/// What a step looks at, under the operator and in a plan alike.
pub(crate) fn observed<'a>(
    reading: Reading,
    sites: &'a [Site],
    slots: Option<&'a Versioned<Slots>>,
    fleet: &'a Fleet,
    plugins: &'a PluginSet,
    memory: &'a Memory,
) -> Observed<'a> {
    static NO_CLAIMS: Claims = Claims::new();
    let ledger = Slots::ledger(slots);
    let (config, backends, plugins) = (plugins.config(), plugins.backends(), plugins.revision);
    Observed {
        reading,
        sites,
        ledger,
        fleet,
        config,
        backends,
        claims: &NO_CLAIMS,
        plugins,
        memory,
    }
}
