//! Keeps the plugins in step with the ConfigMaps and the plugin directory.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::{Notify, watch};

use super::{
    Inventories, Loader, PluginSet, Sources, configuration, last_good, removals::Removals,
};
use crate::{observe::Topic, run::Context};

/// Listing a small directory costs less than being wrong about inotify on a network or mounted volume.
const SCAN_INTERVAL: Duration = Duration::from_millis(250);

/// The current [`PluginSet`].
#[derive(Default)]
pub(crate) struct Live {
    /// The set, and when the scan that it reflects began.
    latest: watch::Sender<(Arc<PluginSet>, Option<Instant>)>,
    rescan: Notify,
    /// The readings that their drivers have made.
    pub inventories: Inventories,
}

impl Live {
    pub fn current(&self) -> Arc<PluginSet> {
        self.latest.borrow().0.clone()
    }

    /// The set after a scan that begins now, so that a check dropped a moment ago is in it.
    pub async fn rescanned(&self) -> Arc<PluginSet> {
        let asked_at = Some(Instant::now());
        self.rescan.notify_one();
        self.when(|_, scanned_at| scanned_at >= asked_at).await;
        self.current()
    }

    /// Returns once the configuration has been read.
    pub async fn configured(&self) {
        self.when(|_, scanned_at| scanned_at.is_some()).await;
    }

    /// Returns once its plugins have loaded too.
    pub async fn settled(&self) {
        self.when(|set, _| set.is_settled).await;
    }

    async fn when(&self, holds: impl Fn(&PluginSet, Option<Instant>) -> bool) {
        let _ = self.latest.subscribe().wait_for(|(set, scanned_at)| holds(set, *scanned_at)).await;
    }
}

pub(crate) async fn keep_loaded(
    context: Arc<Context>,
    mut loader: Loader,
    directory: Option<PathBuf>,
) {
    let Context { caches, plugins: live, .. } = &*context;
    let inbox = caches.topics.inbox([Topic::ConfigMaps]);
    caches.folders.synced().await;
    loader.resume(last_good(&caches.folders.all()));
    let (mut wanted, mut sources) = (configuration(&[]), Sources::default());
    let (mut removals, mut has_loaded) = (Removals::default(), true);
    loop {
        inbox.take();
        let (began, folders, path) = (Instant::now(), caches.folders.all(), directory.clone());
        let scan = tokio::task::spawn_blocking(move || Sources::scan(path.as_deref(), folders));
        let Ok(mut scanned) = scan.await else { return };
        removals.delay(&sources, &mut scanned, began);
        if scanned.folders() != sources.folders() {
            wanted = configuration(scanned.folders());
        }
        let has_changed = has_loaded || scanned != sources;
        sources = scanned;
        let set = if has_changed { loader.update(&wanted, &sources) } else { live.current() };
        if has_changed {
            loader.remember();
        }
        live.latest.send_replace((set, Some(began)));
        caches.topics.publish(has_changed.then_some(Topic::Plugins));
        let must_poll = directory.is_some() || removals.are_pending();
        has_loaded = tokio::select! {
            () = loader.loaded() => true,
            () = inbox.ready() => false,
            () = live.rescan.notified() => false,
            () = tokio::time::sleep(SCAN_INTERVAL), if must_poll => false,
        };
    }
}
