//! What the operator knows of the cluster, and how it hears of changes.

mod cache;
mod direct;
mod filed;
mod single;
mod slim;
mod topics;

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Weak},
};

pub use cache::{Address, Cache, Slim, Versioned};
pub use direct::Direct;
pub use filed::{Filed, Request};
use haulout_api::{migration::StorageMigration, names::SLOTS_MAP, node_drain::NodeDrain};
use haulout_core::{
    budgets::Fleet,
    cluster::{Attachment, DisruptionBudget, Node, Pod, Tenancy},
    work::Standing,
};
use haulout_runtime::Collection;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject},
    core::PartialObjectMeta,
    runtime::watcher::{Config, Event},
};
use parking_lot::Mutex;
pub(crate) use single::Single;
pub(crate) use slim::MAY_BE_US;
pub use slim::{Claim, DaemonSet, Folder, LEDGER_KEY, Slots};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
pub use topics::{Inbox, Topic, Topics};

/// A watch on something that a plugin read. It ends when the last work that cares drops it.
pub(crate) type ReadWatch = Arc<AbortOnDropHandle<()>>;

/// Watched copies of everything that the workflows read.
pub(crate) struct Caches {
    pub topics: Topics,
    pub direct: Direct,
    pub requests: Cache<Filed>,
    /// Empty while their controller is off.
    pub drains: Cache<Filed<NodeDrain>>,
    /// Likewise.
    pub migrations: Cache<Filed<StorageMigration>>,
    pub serves_drains: bool,
    pub nodes: Cache<Node>,
    pub folders: Cache<Folder>,
    slots: Cache<Slots>,
    pods: Cache<Pod>,
    attachments: Cache<Attachment>,
    disruption_budgets: Cache<DisruptionBudget>,
    daemon_sets: Cache<DaemonSet>,
    claims: Cache<Claim>,
    /// Built once for each change, however many requests wait on it.
    fleet: Mutex<(Inbox, Arc<Fleet>)>,
    read_watches: Mutex<HashMap<Collection, Weak<AbortOnDropHandle<()>>>>,
}

impl Caches {
    pub fn new(client: Client, namespace: &str, serves_drains: bool) -> Self {
        let topics = Topics::default();
        Self {
            fleet: Mutex::new((topics.inbox([Topic::Fleet]), Arc::default())),
            topics,
            direct: Direct { client, namespace: namespace.into() },
            requests: Cache::default(),
            drains: Cache::default(),
            migrations: Cache::default(),
            serves_drains,
            nodes: Cache::default(),
            folders: Cache::default(),
            slots: Cache::default(),
            pods: Cache::default(),
            attachments: Cache::default(),
            disruption_budgets: Cache::default(),
            daemon_sets: Cache::default(),
            claims: Cache::default(),
            read_watches: Mutex::default(),
        }
    }

    /// Starts the watches, which run until the set is dropped.
    pub fn watch(&self) -> JoinSet<()> {
        let Direct { client, namespace } = &self.direct;
        let mut tasks = JoinSet::new();
        tasks.spawn(self.watch_all(&self.requests, ""));
        if self.serves_drains {
            tasks.spawn(self.watch_all(&self.drains, ""));
            tasks.spawn(self.watch_all(&self.migrations, ""));
        }
        tasks.spawn(self.watch_all(&self.nodes, ""));
        tasks.spawn(self.watch_all(&self.pods, "spec.nodeName!="));
        tasks.spawn(self.watch_all(&self.attachments, ""));
        tasks.spawn(self.watch_all(&self.disruption_budgets, ""));
        tasks.spawn(self.watch_all(&self.daemon_sets, ""));
        tasks.spawn(self.watch_all(&self.claims, ""));
        let maps = || Api::namespaced(client.clone(), namespace);
        let named =
            |test: &str| Config::default().fields(&format!("metadata.name{test}{SLOTS_MAP}"));
        tasks.spawn(self.slots.watch(maps(), named("="), self.topics.clone()));
        tasks.spawn(self.folders.watch(maps(), named("!="), self.topics.clone()));
        tasks
    }

    fn watch_all<T: Slim>(
        &self,
        cache: &Cache<T>,
        fields: &str,
    ) -> impl Future<Output = ()> + use<T> {
        let field_selector = (!fields.is_empty()).then(|| fields.into());
        let config = Config { field_selector, ..Config::default() };
        cache.watch(Api::all(self.direct.client.clone()), config, self.topics.clone())
    }

    pub async fn synced(&self) {
        if self.serves_drains {
            tokio::join!(self.drains.synced(), self.migrations.synced());
        }
        tokio::join!(
            self.requests.synced(),
            self.nodes.synced(),
            self.pods.synced(),
            self.attachments.synced(),
            self.disruption_budgets.synced(),
            self.daemon_sets.synced(),
            self.claims.synced(),
            self.slots.synced(),
            self.folders.synced(),
        );
    }

    pub fn slots(&self) -> Option<Versioned<Slots>> {
        self.slots.get(&self.direct.namespace, SLOTS_MAP)
    }

    pub fn fleet(&self) -> Arc<Fleet> {
        let (changes, built) = &mut *self.fleet.lock();
        if !changes.take().is_empty() {
            *built = Arc::new(fleet(self.nodes.all(), &self.requests.all(), &self.drains.all()));
        }
        built.clone()
    }

    pub fn occupants(&self, node: &str) -> (Vec<Arc<Pod>>, Vec<Arc<Attachment>>) {
        (self.pods.within(&[node]), self.attachments.within(&[node]))
    }

    /// A node's occupants, with the cached objects that bear on them.
    pub fn tenancy(&self, (pods, attachments): (Vec<Arc<Pod>>, Vec<Arc<Attachment>>)) -> Tenancy {
        let claims =
            pods.iter().flat_map(|pod| pod.claims.iter().map(|claim| (&pod.namespace, claim)));
        let volumes = claims.filter_map(|(namespace, name)| {
            let volume = self.claims.get(namespace, name)?.value.0.clone()?;
            Some(((namespace.clone(), name.clone()), volume))
        });
        Tenancy {
            disruption_budgets: (namespaces(&pods).iter())
                .flat_map(|namespace| self.disruption_budgets.within(&["", namespace]))
                .collect(),
            daemon_sets: (pods.iter().filter_map(|pod| pod.daemon_set()))
                .filter(|(namespace, name)| self.daemon_sets.get(namespace, name).is_some())
                .collect(),
            volumes: volumes.collect(),
            pods,
            attachments,
        }
    }

    /// Makes sure that changes in a collection are published, for as long as the result is kept.
    pub fn announce(&self, collection: &Collection) -> Option<ReadWatch> {
        if slim::is_announced(collection) {
            return None;
        }
        let mut watches = self.read_watches.lock();
        watches.retain(|_, watch| watch.strong_count() > 0);
        watches.get(collection).and_then(Weak::upgrade).or_else(|| {
            let watch =
                Arc::new(AbortOnDropHandle::new(tokio::spawn(self.watch_metadata(collection))));
            watches.insert(collection.clone(), Arc::downgrade(&watch));
            Some(watch)
        })
    }

    fn watch_metadata(&self, collection: &Collection) -> impl Future<Output = ()> + use<> {
        let Collection { api_version, resource, namespace } = collection.clone();
        let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
        let (group, version) = (group.into(), version.into());
        let kind =
            ApiResource { group, version, api_version, kind: String::new(), plural: resource };
        let client = self.direct.client.clone();
        let api: Api<PartialObjectMeta<DynamicObject>> = match namespace {
            Some(namespace) => Api::namespaced_with(client, &namespace, &kind),
            None => Api::all_with(client, &kind),
        };
        let (topics, topic) = (self.topics.clone(), Topic::Collection(collection.clone()));
        cache::follow(api, Config::default(), move |event| {
            if !matches!(event, Event::Init | Event::InitApply(_)) {
                topics.publish([topic.clone()]);
            }
        })
    }
}

pub(crate) fn namespaces(pods: &[Arc<Pod>]) -> BTreeSet<String> {
    let distinct: BTreeSet<&String> = pods.iter().map(|pod| &pod.namespace).collect();
    distinct.into_iter().cloned().collect()
}

fn fleet(
    nodes: Vec<Arc<Node>>,
    requests: &[Arc<Filed>],
    drains: &[Arc<Filed<NodeDrain>>],
) -> Fleet {
    fn standings<R: Request>(all: &[Arc<Filed<R>>]) -> impl Iterator<Item = Standing> {
        all.iter().flat_map(|filed| &filed.0).map(R::standing)
    }
    let nodes = nodes.into_iter().map(|node| (node.name.clone(), node)).collect();
    let mut fleet = Fleet { nodes, ..Fleet::default() };
    for standing in standings(requests).chain(standings(drains)) {
        match standing {
            Standing::Waiting(waiter) => fleet.waiters.extend([waiter]),
            Standing::Holding(uids) => fleet.held.extend(uids),
            Standing::Aside => {}
        }
    }
    fleet
}
