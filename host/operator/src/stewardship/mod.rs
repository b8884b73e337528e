//! What the leader does for storage workers unasked: it reads their backends now and then, files
//! their drains, guards their pods, and shows it all in the vendor's resources.

mod chores;
mod mirroring;
mod tending;

use std::{sync::Arc, time::Duration};

use futures::future::{OptionFuture, join_all};
use haulout_core::{storage::Backend, work::IDLE_POLL};
use jiff::Timestamp;
use tokio::time::sleep;

use crate::{Controller, observe::Topic, plugins::PluginSet, run::Context};

/// The pause before a write that failed is tried again.
const RETRY: Duration = Duration::from_secs(1);
/// A backend that could not be read is tried again sooner, as its workers may be unguarded.
const AFTER_FAILURE: Duration = Duration::from_secs(5);

/// Runs until it is dropped.
pub(crate) async fn serve(context: &Arc<Context>) {
    let mirrors = context.caches.mirrors();
    let mirroring = OptionFuture::from(mirrors.then(|| mirroring::run(context)));
    let reading = OptionFuture::from(mirrors.then(|| keep_reading(context)));
    tokio::join!(tending::run(context), mirroring, reading);
}

/// Sees that no backend goes unread for long. Any work's reading will do.
async fn keep_reading(context: &Context) {
    let inbox = context.caches.topics.inbox([Topic::Plugins]);
    let follows_cordons = context.caches.serves(Controller::WorkerDrain);
    loop {
        inbox.take();
        let plugins = context.plugins.current();
        let backends = plugins.backends().iter().filter(|backend| {
            backend.driver.is_ok() && (follows_cordons || backend.storage_cluster.is_some())
        });
        let readers = join_all(backends.map(|backend| read_for_ever(context, &plugins, backend)));
        tokio::select! {
            () = inbox.ready() => {}
            _ = readers => inbox.ready().await,
        }
    }
}

async fn read_for_ever(context: &Context, plugins: &PluginSet, backend: &Backend) {
    let mut pause = IDLE_POLL;
    loop {
        let since = Timestamp::now() - pause;
        let reading =
            context.plugins.inventories.read(plugins, &backend.name, since, &context.metrics).await;
        pause = if reading.outcome.is_ok() { IDLE_POLL } else { AFTER_FAILURE };
        let age = Timestamp::now().duration_since(reading.finished_at).unsigned_abs();
        sleep(pause.saturating_sub(age)).await;
    }
}
