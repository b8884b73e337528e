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
    versions: watch::Receiver<Known<K>>,
    _watch: AbortOnDropHandle<()>,
}

enum Known<K> {
    NotYet,
    Absent,
    Present(K),
}

impl<K> Single<K>
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    pub fn watch(api: Api<K>, name: &str) -> Self {
        let (sender, versions) = watch::channel(Known::NotYet);
        let mut listed = None;
        let named = Config::default().fields(&format!("metadata.name={name}"));
        let watch = follow(api, named, move |event| {
            sender.send_replace(match event {
                Event::Init => return listed = None,
                Event::InitApply(object) => return listed = Some(object),
                Event::InitDone => listed.take().map_or(Known::Absent, Known::Present),
                Event::Apply(object) => Known::Present(object),
                Event::Delete(_) => Known::Absent,
            });
        });
        Self { versions, _watch: AbortOnDropHandle::new(tokio::spawn(watch)) }
    }

    /// The object, once it is known whether there is one.
    pub async fn current(&mut self) -> Option<K> {
        match &*self.versions.wait_for(|known| !matches!(known, Known::NotYet)).await.ok()? {
            Known::Present(object) => Some(object.clone()),
            Known::NotYet | Known::Absent => None,
        }
    }

    /// Returns when there is a later version than [`Self::current`] gave.
    pub async fn changed(&mut self) {
        if self.versions.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}
