//! A watched copy of one object, whole. It needs rights to that name alone.

use std::fmt::Debug;

use kube::{
    Api, Resource,
    runtime::watcher::{Config, Event},
};
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::cache::follow;

/// One object, for as long as this is kept.
pub(crate) struct Single<K> {
    /// Empty until the first list is in. After that, the object if it exists.
    versions: watch::Receiver<Option<Option<K>>>,
    _watch: AbortOnDropHandle<()>,
}

impl<K> Single<K>
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    pub fn watch(api: Api<K>, name: &str) -> Self {
        let (sender, versions) = watch::channel(None);
        let mut listed = None;
        let named = Config::default().fields(&format!("metadata.name={name}"));
        let watch = follow(api, named, move |event| match event {
            Event::Init => listed = None,
            Event::InitApply(object) => listed = Some(object),
            Event::InitDone => drop(sender.send_replace(Some(listed.take()))),
            Event::Apply(object) => drop(sender.send_replace(Some(Some(object)))),
            Event::Delete(_) => drop(sender.send_replace(Some(None))),
        });
        Self { versions, _watch: AbortOnDropHandle::new(tokio::spawn(watch)) }
    }

    /// The object, once it is known whether there is one.
    pub async fn current(&mut self) -> Option<K> {
        self.versions.wait_for(Option::is_some).await.ok()?.clone()?
    }

    /// Returns when there is a later version than [`Self::current`] gave.
    pub async fn changed(&mut self) {
        if self.versions.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}
