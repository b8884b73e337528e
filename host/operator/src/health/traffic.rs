//! Keeps the writes for faults from getting in each other's way.

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::{self, OwnedMutexGuard, Semaphore, SemaphorePermit},
    time::sleep,
};

/// How many calls to the API server are in flight at once.
const WIDTH: usize = 64;
/// A pause in the batches of this length is a lull.
const QUIET: Duration = Duration::from_millis(100);
/// How many of those lengths something waits for one.
const PATIENCE: usize = 100;

pub(super) struct Traffic {
    desks: Mutex<HashMap<String, Weak<sync::Mutex<()>>>>,
    calls: Semaphore,
    entered: AtomicU64,
    left: AtomicU64,
}

impl Default for Traffic {
    fn default() -> Self {
        let (desks, entered, left) = Default::default();
        Self { desks, calls: Semaphore::new(WIDTH), entered, left }
    }
}

/// A batch that is being taken in.
pub(super) struct Busy<'a>(&'a Traffic);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.left.fetch_add(1, Relaxed);
    }
}

impl Traffic {
    pub fn enter(&self) -> Busy<'_> {
        self.entered.fetch_add(1, Relaxed);
        Busy(self)
    }

    /// Waits for a burst to pass, so that its cordons come before the Events that tell of them.
    pub async fn lull(self: Arc<Self>) {
        for _ in 0..PATIENCE {
            let left = self.left.load(Relaxed);
            sleep(QUIET).await;
            if self.entered.load(Relaxed) == left {
                return;
            }
        }
    }

    /// The sole right, in this replica, to write a node's faults. Callers get it in order.
    pub async fn desk(&self, node: &str) -> OwnedMutexGuard<()> {
        let desk = {
            let mut desks = self.desks.lock();
            if desks.len() == desks.capacity() {
                desks.retain(|_, desk| desk.strong_count() > 0);
            }
            desks.get(node).and_then(Weak::upgrade).unwrap_or_else(|| {
                let desk = Arc::default();
                desks.insert(node.into(), Arc::downgrade(&desk));
                desk
            })
        };
        desk.lock_owned().await
    }

    /// The right to make one call. It is `None` only for a closed semaphore, which this never is.
    pub async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        self.calls.acquire().await.ok()
    }
}
