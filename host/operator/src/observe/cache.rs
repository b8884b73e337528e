//! A watched copy of one kind of object, cut down to what we read.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
    mem,
    ops::Bound,
    pin::pin,
    sync::Arc,
    time::Duration,
};

use futures::StreamExt;
use kube::{
    Api, Resource, ResourceExt,
    runtime::watcher::{self, Event},
};
use parking_lot::RwLock;
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tracing::warn;

use super::{
    Address, Topic, Topics,
    address::{ByName, Key, address_in, key, node_in},
};
use crate::api::ApiError;

/// The form in which we keep one kind of object.
pub trait Slim: Send + Sync + Sized + 'static {
    /// The form in which it arrives.
    type Raw: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static;

    /// How many to list at a time. The client holds three copies of a page's text.
    const PAGE: u32 = 500;

    /// Cuts an object down.
    fn slim(raw: Self::Raw) -> Self;

    /// The node to file it under, if any.
    fn node(_: &Self::Raw) -> Option<&str> {
        None
    }

    /// Whether it is one of the few that [`Cache::marked`] finds without a look at the others.
    fn is_marked(&self) -> bool {
        false
    }

    /// Whether a new version differs only in what was cut away.
    fn is_same(&self, _: &Self) -> bool {
        false
    }

    /// Who should hear of a change.
    fn topics(address: &Address, old: Option<&Self>, new: Option<&Self>) -> Vec<Topic>;
}

/// An object, and the resource version at which it was read.
#[derive(Debug)]
pub struct Versioned<T> {
    /// The object.
    pub value: Arc<T>,
    /// Its resource version.
    pub version: String,
}

impl<T> Clone for Versioned<T> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), version: self.version.clone() }
    }
}

impl<T: Slim> Versioned<T> {
    /// Cuts an object down, keeping its version.
    pub fn of(raw: T::Raw) -> Self {
        Self { version: raw.resource_version().unwrap_or_default(), value: Arc::new(T::slim(raw)) }
    }

    /// The cached object, or our own reading of it while the cache lags behind that.
    pub fn latest(cached: Option<Self>, own: Option<&Self>) -> Option<Self> {
        let rank = |object: &Self| (object.version.len(), object.version.clone());
        cached.map(|cached| own.filter(|own| rank(own) > rank(&cached)).cloned().unwrap_or(cached))
    }
}

/// All the objects of one kind.
#[derive(Debug)]
pub struct Cache<T> {
    objects: Arc<RwLock<Objects<T>>>,
    is_synced: watch::Sender<bool>,
}

#[derive(Debug)]
struct Objects<T> {
    all: BTreeMap<Key, Versioned<T>>,
    marked: BTreeMap<Key, Arc<T>>,
    /// The keys of those that are filed under a node.
    by_name: BTreeSet<ByName>,
}

impl<T> Default for Objects<T> {
    fn default() -> Self {
        Self { all: BTreeMap::new(), marked: BTreeMap::new(), by_name: BTreeSet::new() }
    }
}

fn from(start: &str) -> (Bound<&str>, Bound<&str>) {
    (Bound::Included(start), Bound::Unbounded)
}

fn address_of<T: Slim>(raw: &T::Raw) -> Address {
    [T::node(raw).unwrap_or_default().into(), raw.namespace().unwrap_or_default(), raw.name_any()]
}

impl<T: Slim> Objects<T> {
    /// The copy that is here, unless the object has changed. No one hears of a heartbeat or a new
    /// list, so whoever has kept that copy would otherwise keep it beside its equal.
    fn share(&self, address: &Address, raw: T::Raw) -> Versioned<T> {
        let Some(known) = self.all.get(&*key(address)) else { return Versioned::of(raw) };
        if raw.meta().resource_version.as_ref() == Some(&known.version) {
            return known.clone();
        }
        let mut new = Versioned::of(raw);
        if known.value.is_same(&new.value) {
            new.value = known.value.clone();
        }
        new
    }

    /// Returns what was at the address before.
    fn set(&mut self, address: &Address, new: Option<&Versioned<T>>) -> Option<Versioned<T>> {
        let key = Key::from(key(address));
        let (named, is_known) = (ByName(key.clone()), self.all.contains_key(&key));
        if new.is_some() && !is_known && !address[0].is_empty() {
            self.by_name.replace(named);
        } else if new.is_none() && self.by_name.get(&named).is_some_and(|it| it.0 == key) {
            self.by_name.remove(&named);
        }
        match new.filter(|new| new.value.is_marked()) {
            Some(new) => self.marked.insert(key.clone(), new.value.clone()),
            None => self.marked.remove(&key),
        };
        match new {
            Some(new) => self.all.insert(key, new.clone()),
            None => self.all.remove(&key),
        }
    }
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self { objects: Arc::default(), is_synced: watch::Sender::new(false) }
    }
}

impl<T: Slim> Cache<T> {
    /// One object that is not filed under a node.
    pub fn get(&self, namespace: &str, name: &str) -> Option<Versioned<T>> {
        self.objects.read().all.get(&*key(&["", namespace, name])).cloned()
    }

    /// Every object.
    pub fn all(&self) -> Vec<Arc<T>> {
        self.objects.read().all.values().map(|object| object.value.clone()).collect()
    }

    /// The objects that are [marked](Slim::is_marked).
    pub fn marked(&self) -> Vec<Arc<T>> {
        self.objects.read().marked.values().cloned().collect()
    }

    /// The same, each with the node under which it is filed.
    pub fn marked_by_node(&self) -> Vec<(String, Arc<T>)> {
        self.objects.read().marked.iter().map(|(key, it)| (node_in(key), it.clone())).collect()
    }

    /// The objects whose address begins with `prefix`, in order.
    pub fn within(&self, prefix: &[&str]) -> Vec<Arc<T>> {
        let start = key(prefix);
        (self.objects.read().all.range::<str, _>(from(&start)))
            .take_while(|(key, _)| key.starts_with(&*start))
            .map(|(_, object)| object.value.clone())
            .collect()
    }

    /// Those filed under any node whose namespace and name begin with `prefix`, each after its node.
    pub fn on_any_node(&self, prefix: &[&str]) -> Vec<(String, Arc<T>)> {
        let (start, objects) = (key(prefix), self.objects.read());
        (objects.by_name.range::<str, _>(from(&start)))
            .take_while(|named| named.text().starts_with(&start))
            .filter_map(|ByName(key)| Some((node_in(key), objects.all.get(key)?.value.clone())))
            .collect()
    }

    /// Cuts down an object that was read directly, unless this version of it is here already.
    pub fn share(&self, raw: T::Raw) -> Arc<T> {
        self.objects.read().share(&address_of::<T>(&raw), raw).value
    }

    /// Returns once the first list is in.
    pub async fn synced(&self) {
        let _ = self.is_synced.subscribe().wait_for(|synced| *synced).await;
    }

    /// A task that keeps this cache current for ever.
    pub fn watch(
        &self,
        api: Api<T::Raw>,
        config: watcher::Config,
        topics: Topics,
    ) -> impl Future<Output = ()> + use<T> {
        let (objects, is_synced) = (self.objects.clone(), self.is_synced.clone());
        let news = |address: &Address, old: Option<&Versioned<T>>, new: Option<&Versioned<T>>| {
            if old.map(|old| Arc::as_ptr(&old.value)) == new.map(|new| Arc::as_ptr(&new.value)) {
                return Vec::new();
            }
            T::topics(address, old.map(|old| &*old.value), new.map(|new| &*new.value))
        };
        let mut listed = Objects::default();
        follow(api, config.page_size(T::PAGE), move |event| {
            let (address, new) = match event {
                Event::Init => return listed = Objects::default(),
                Event::InitApply(raw) => {
                    let address = address_of::<T>(&raw);
                    let object = objects.read().share(&address, raw);
                    return drop(listed.set(&address, Some(&object)));
                }
                Event::InitDone => {
                    let old = mem::replace(&mut *objects.write(), mem::take(&mut listed)).all;
                    let new = &objects.read().all;
                    let addresses =
                        new.keys().chain(old.keys().filter(|it| !new.contains_key(*it)));
                    topics.publish(
                        addresses.flat_map(|it| news(&address_in(it), old.get(it), new.get(it))),
                    );
                    is_synced.send_replace(true);
                    return;
                }
                Event::Apply(raw) => {
                    let address = address_of::<T>(&raw);
                    let object = objects.read().share(&address, raw);
                    (address, Some(object))
                }
                Event::Delete(raw) => (address_of::<T>(&raw), None),
            };
            let old = objects.write().set(&address, new.as_ref());
            topics.publish(news(&address, old.as_ref(), new.as_ref()));
        })
    }
}

/// Lists and watches for ever, through outages.
pub(super) async fn follow<K>(
    api: Api<K>,
    config: watcher::Config,
    mut on_event: impl FnMut(Event<K>),
) where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let resource = api.resource_url().to_owned();
    let mut events = pin!(watcher::watcher(api, config));
    let (mut reported, mut has_listed) = (None, false);
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => on_event(Event::Init),
            Ok(event) => {
                (reported, has_listed) = (None, true);
                on_event(event);
            }
            // The server ends a watch that has fallen behind, and the watcher lists again.
            Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
            Err(error) => {
                // A kind that is not installed has no objects, until it is.
                if !has_listed
                    && matches!(&error, watcher::Error::InitialListFailed(kube::Error::Api(it)) if it.code == 404)
                {
                    has_listed = true;
                    on_event(Event::InitDone);
                }
                let error = match error {
                    watcher::Error::InitialListFailed(cause)
                    | watcher::Error::WatchStartFailed(cause)
                    | watcher::Error::WatchFailed(cause) => ApiError::from(cause).to_string(),
                    other => other.to_string(),
                };
                if reported.replace(error.clone()).as_ref() != Some(&error) {
                    warn!(resource, error, "a watch is down, and will be retried");
                }
                // kube's own back-off grows to a minute, in which work would not see the cluster
                // return. There are few watches, so a short pause burdens nobody.
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use haulout_core::cluster::{Node, Pod};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_is_found_by_its_name_and_a_namesake_on_another_node_takes_its_place() {
        let pods = Cache::<Pod>::default();
        let file = |address: [&str; 3], exists: bool| {
            let pod = Versioned { value: Arc::default(), version: "1".into() };
            pods.objects.write().set(&address.map(Into::into), exists.then_some(&pod));
        };
        let nodes = |prefix: &[&str]| -> Vec<String> {
            pods.on_any_node(prefix).into_iter().map(|(node, _)| node).collect()
        };
        file(["n2", "shop", "db"], true);
        file(["n1", "shop", "db-1"], true);
        file(["n3", "shops", "db"], true);
        assert_eq!(nodes(&["shop"]), ["n2", "n1"]);
        assert_eq!(nodes(&["shop", "db"]), ["n2"]);

        file(["n4", "shop", "db"], true);
        file(["n2", "shop", "db"], false);
        assert_eq!(nodes(&["shop", "db"]), ["n4"]);
        file(["n4", "shop", "db"], false);
        assert_eq!(pods.objects.read().by_name.len(), 2);
    }

    #[test]
    fn a_heartbeat_makes_no_second_copy_of_a_node() {
        let raw = |version: &str, status: &str, at: &str| {
            let ready = json!({"type": "Ready", "status": status, "lastHeartbeatTime": at});
            let metadata = json!({"name": "n1", "resourceVersion": version});
            let node = json!({"metadata": metadata, "status": {"conditions": [ready]}});
            serde_json::from_str(&node.to_string()).unwrap()
        };
        let (mut nodes, address) = (Objects::<Node>::default(), ["", "", "n1"].map(Into::into));
        let first = nodes.share(&address, raw("1", "True", "2026-01-05T09:00:00Z"));
        nodes.set(&address, Some(&first));

        let beat = nodes.share(&address, raw("2", "True", "2026-01-05T09:05:00Z"));
        assert!(Arc::ptr_eq(&beat.value, &first.value));
        assert_eq!(beat.version, "2");
        let change = nodes.share(&address, raw("3", "False", "2026-01-05T09:05:00Z"));
        assert_ne!(change.value.health, first.value.health);
    }
}
