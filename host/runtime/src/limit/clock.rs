//! Time slices and time limits.
//!
//! Guest code checks the engine's epoch in every loop and function. A thread advances the epoch,
//! upon which the guest yields to Tokio. So a guest that spins is just a future that is slow to
//! finish, like one that waits in an import, and one timeout covers both.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread::{self, Thread},
    time,
};

use haulout_api::units::Duration;
use wasmtime::{Engine, Store, UpdateDeadline};

use crate::Fault;

/// How long a guest keeps its thread before other tasks get a turn.
const SLICE: time::Duration = time::Duration::from_millis(2);

/// Advances an engine's epoch while any call runs, and sleeps otherwise.
pub(crate) struct Clock {
    running: Arc<AtomicUsize>,
    // After `running`, so that the thread finds that gone when this wakes it.
    ticker: Ticker,
}

impl Clock {
    pub fn start(engine: Engine) -> io::Result<Self> {
        let running = Arc::new(AtomicUsize::new(0));
        let watched = Arc::downgrade(&running);
        let thread = thread::Builder::new().name("plugin-clock".into()).spawn(move || {
            while let Some(calls) = watched.upgrade().map(|calls| calls.load(Ordering::SeqCst)) {
                if calls == 0 {
                    // Returns at once if a call began since the last time, so calls in quick
                    // succession find the thread awake and need no system call to wake it.
                    thread::park();
                }
                thread::sleep(SLICE);
                engine.increment_epoch();
            }
        })?;
        Ok(Self { running, ticker: Ticker(thread.thread().clone()) })
    }

    /// Makes a store's guest yield at the end of every slice.
    pub fn attach<T>(store: &mut Store<T>) {
        // Unlike a plain wake-up, Tokio's yield lets timers and sockets be polled first.
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        Self::renew_slice(store);
    }

    pub fn renew_slice<T>(store: &mut Store<T>) {
        store.set_epoch_deadline(1);
    }

    /// Drives guest code for at most `limit`, and fails with `overdue` after that.
    pub async fn run<T>(
        &self,
        limit: Duration,
        overdue: fn(Duration) -> Fault,
        call: impl Future<Output = wasmtime::Result<T>>,
    ) -> wasmtime::Result<T> {
        let _running = Running::on(self);
        tokio::time::timeout(limit.get(), call).await.map_err(|_| overdue(limit))?
    }
}

/// The thread, which is woken on drop so that it can end.
struct Ticker(Thread);

impl Drop for Ticker {
    fn drop(&mut self) {
        self.0.unpark();
    }
}

/// Keeps the clock ticking.
struct Running<'a>(&'a Clock);

impl<'a> Running<'a> {
    fn on(clock: &'a Clock) -> Self {
        clock.running.fetch_add(1, Ordering::SeqCst);
        clock.ticker.0.unpark();
        Self(clock)
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, Ordering::SeqCst);
    }
}
