//! Spares those who wait for a slot a step for each change in a queue that they stay stuck in.

use std::sync::Arc;

use haulout_api::status::Blocker;
use haulout_core::{
    budgets::{self, Queue, Waiter},
    slots::Ledger,
};
use parking_lot::Mutex;

use crate::{
    observe::{Inbox, Topic, Topics},
    run::Context,
};

/// The changes that concern every waiter.
pub(super) const TOPICS: [Topic; 2] = [Topic::Fleet, Topic::Slots];

/// The queue, worked out once for each change.
pub(crate) struct SharedQueue(Mutex<(Inbox, Arc<Queue>)>);

impl SharedQueue {
    pub fn new(topics: &Topics) -> Self {
        let changes = topics.inbox(TOPICS.into_iter().chain([Topic::Plugins]));
        Self(Mutex::new((changes, Arc::default())))
    }

    fn current(&self, context: &Context) -> Arc<Queue> {
        let (changes, queue) = &mut *self.0.lock();
        if !changes.take().is_empty() {
            let (caches, plugins, empty) =
                (&context.caches, context.plugins.current(), Ledger::default());
            let slots = caches.slots();
            let ledger = slots.as_ref().map_or(Ok(&empty), |slots| slots.value.0.as_ref());
            let built =
                ledger.map(|it| budgets::queue(&plugins.config().budgets, &caches.fleet(), it));
            *queue = Arc::new(built.unwrap_or_default());
        }
        queue.clone()
    }
}

/// The budgets that are known to be full for a waiter. Only its own step can tell that of a backend.
pub(super) fn obstacles(context: &Context, waiter: &Waiter) -> Option<Vec<Blocker>> {
    let plugins = context.plugins.current();
    let may_have_storage = |name: &String| {
        let node = context.caches.nodes.get("", name);
        node.is_none_or(|node| plugins.backends().iter().any(|it| it.covers(&node.value)))
    };
    if waiter.is_storage_only || waiter.nodes.iter().any(may_have_storage) {
        return None;
    }
    context.queue.current(context).get(&waiter.arrival).filter(|it| !it.is_empty()).cloned()
}
