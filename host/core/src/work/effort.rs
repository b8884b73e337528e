//! Repeating a driver's call until it is done, within the limits of `storageWork`.

use std::time::Duration;

use haulout_api::status::{Blocker, Effort};
use jiff::Timestamp;

use super::{ACTIVE_POLL, Turn, Wait, backend_blocker};
use crate::{
    effect::after,
    preflight::whole_micros,
    storage::{Call, Failure, Order, Progress, State},
};

const MOST_DOUBLINGS: u32 = 6;
const LONGEST_BACKOFF: Duration = Duration::from_mins(1);

/// Why work fails.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Fault {
    /// A stable word for programs.
    pub reason: &'static str,
    /// The cause.
    pub message: String,
}

/// How an order stands.
#[derive(Default)]
pub(crate) struct Pressure {
    /// The driver's latest word, unless that was a failure.
    pub state: Option<State>,
    /// What the order waits for.
    pub wait: Wait,
    /// Set while its latest failure is one that ends the work. A call may be due all the same.
    pub fault: Option<Fault>,
    /// The call to [send](Turn::send) now, if the work's own guards allow it.
    pub due: Option<Call>,
}

impl Pressure {
    pub fn is_done(&self) -> bool {
        self.state == Some(State::Done)
    }
}

impl Turn<'_> {
    /// Takes the latest answer to an order into `effort`, and says what is to be done about it.
    pub fn press(&mut self, effort: &mut Effort, backend: &str, order: Order) -> Pressure {
        if let Err(blocker) = self.driver(backend) {
            return Pressure { wait: Some(blocker), ..Pressure::default() };
        }
        let task = format!("haulout-{}-{}", self.owner.uid, effort.round);
        let mut call = Call { backend: backend.into(), task, cursor: None, order };
        let (followed, mut pressure) = (self.follow(&call), Pressure::default());
        match followed.answer {
            Some((Ok(progress), at)) => {
                if effort.failed_at.as_ref().is_some_and(|failed_at| failed_at.0 < at) {
                    effort.failures_in_a_row = 0;
                }
                match &progress.cursor {
                    Some(cursor) => effort.cursors.insert(call.key(), cursor.clone()),
                    None => effort.cursors.remove(&call.key()),
                };
                (pressure.state, pressure.wait) = (Some(progress.state), working(&call, progress));
            }
            Some((Err(failure), at)) => {
                let reason = failure.kind.reason();
                pressure.wait = Some(backend_blocker(backend, reason, &failure.message));
                pressure.fault = (self.count_failure(effort, failure, at))
                    .then(|| Fault { reason, message: format!("backend {backend}: {failure}") });
            }
            None => {}
        }
        let pause = backoff(self.seen.config.storage_work.backoff.get(), effort.failures_in_a_row);
        let retry_at = effort.failed_at.as_ref().map(|failed_at| after(failed_at.0, pause));
        if followed.is_due && (pause.is_zero() || retry_at.is_none_or(|at| self.is_due(at))) {
            call.cursor = effort.cursors.get(&call.key()).cloned();
            pressure.due = Some(call);
        }
        pressure
    }

    /// Whether an order fails because its member is gone, so that nothing is left to take back.
    /// The driver and a reading must both say so: a backend that is coming up may list too little.
    pub fn is_removed(&mut self, pressure: &Pressure, backend: &str, member: &str) -> bool {
        let reading = pressure.fault.as_ref().and_then(|_| self.poll(backend, ACTIVE_POLL));
        reading.is_some_and(|it| it.outcome.as_ref().is_ok_and(|it| it.member(member).is_none()))
    }

    /// Counts a failure once, however many steps see it. Returns whether it ends the work.
    fn count_failure(&self, effort: &mut Effort, failure: &Failure, at: Timestamp) -> bool {
        let (at, retries) = (whole_micros(at), self.seen.config.storage_work.retries);
        if effort.failed_at.as_ref().is_none_or(|counted| counted.0 < at.0) {
            effort.failed_at = Some(at);
            effort.failures = effort.failures.saturating_add(1);
            effort.failures_in_a_row = effort.failures_in_a_row.saturating_add(1);
        }
        !failure.kind.is_transient() || effort.failures > retries
    }
}

/// The pause after this many failures in a row.
pub(crate) fn backoff(first: Duration, failures: u32) -> Duration {
    failures.checked_sub(1).map_or(Duration::ZERO, |doublings| {
        first.saturating_mul(1 << doublings.min(MOST_DOUBLINGS)).min(LONGEST_BACKOFF.max(first))
    })
}

/// What a driver says that a call waits for, unless it is over.
pub(crate) fn working(call: &Call, progress: &Progress) -> Option<Blocker> {
    let (ability, function, _) = call.order.parts();
    let said = match progress.state {
        State::Done | State::Cancelled => return None,
        _ if progress.message.is_empty() => &format!("{ability}.{function} is not done"),
        _ => &progress.message,
    };
    Some(backend_blocker(&call.backend, "BackendWorking", said))
}
