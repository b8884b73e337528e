//! Waiting for conditions.

use std::{cell::Cell, fmt::Debug, sync::LazyLock, time::Duration};

use tokio::time::{Instant, sleep, sleep_until};

/// How long any wait lasts before it fails. Only a broken test pays for it.
pub(crate) static PATIENCE: LazyLock<Duration> = LazyLock::new(|| {
    // Someone who is mending a test does not want to wait as long as a busy CI machine needs.
    let seconds = std::env::var("HAULOUT_LAB_PATIENCE").ok().and_then(|it| it.parse().ok());
    Duration::from_secs(seconds.unwrap_or(90))
});
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(25);
const SLOWEST_POLL: Duration = Duration::from_millis(250);

/// What a probe given to [`eventually`] may return: `true`, `Some` and `Ok` end the wait.
pub trait Outcome {
    /// What the wait returns.
    type Value;

    /// The value, or a description of what was seen instead.
    fn reached(self) -> Result<Self::Value, String>;
}

impl Outcome for bool {
    type Value = ();

    fn reached(self) -> Result<(), String> {
        self.then_some(()).ok_or_else(|| "false".to_owned())
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;

    fn reached(self) -> Result<T, String> {
        self.ok_or_else(|| "None".to_owned())
    }
}

impl<T, E: Debug> Outcome for Result<T, E> {
    type Value = T;

    fn reached(self) -> Result<T, String> {
        self.map_err(|seen| format!("{seen:?}"))
    }
}

/// Repeats `probe` until it returns `true`, `Some` or `Ok`, and returns what is inside.
///
/// # Panics
///
/// After 90 seconds, naming `what` and the last value that `probe` returned.
pub async fn eventually<O: Outcome>(what: &str, mut probe: impl AsyncFnMut() -> O) -> O::Value {
    poll(what, async || probe().await.reached()).await
}

/// Repeats `observe` until its value satisfies `accept`, and returns that value.
///
/// # Panics
///
/// After 90 seconds, naming `what` and the last value observed.
pub async fn until<T: Debug>(
    what: &str,
    mut observe: impl AsyncFnMut() -> T,
    accept: impl Fn(&T) -> bool,
) -> T {
    eventually(what, async || {
        let seen = observe().await;
        if accept(&seen) { Ok(seen) } else { Err(seen) }
    })
    .await
}

thread_local! {
    static RENEWED_AT: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Starts the time limit of this thread's waits anew, for a test that itself holds the work up.
pub fn renew_patience() {
    RENEWED_AT.set(Some(Instant::now()));
}

async fn poll<T>(what: &str, mut probe: impl AsyncFnMut() -> Result<T, String>) -> T {
    let (began, mut last_seen) = (Instant::now(), "nothing".to_owned());
    let probing = async {
        loop {
            match probe().await {
                Ok(value) => return value,
                Err(seen) => last_seen = seen,
            }
            // Probing a slow wait as often as a quick one would take the CPU that it waits for.
            sleep((began.elapsed() / 8).clamp(POLL_INTERVAL, SLOWEST_POLL)).await;
        }
    };
    let deadline = || RENEWED_AT.get().map_or(began, |at| at.max(began)) + *PATIENCE;
    let waiting = async {
        while Instant::now() < deadline() {
            sleep_until(deadline()).await;
        }
    };
    tokio::select! {
        biased;
        value = probing => value,
        () = waiting => panic!("waited {:?} for {what}; last seen: {last_seen}", *PATIENCE),
    }
}
