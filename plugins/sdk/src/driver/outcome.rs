//! What a call comes to: progress, or a failure that says whether to repeat it.

use std::time::Duration;

use super::{Failure, FailureKind, Progress, State};
use crate::types::millis;
use crate::{Error, http, kubernetes};

/// The answer to a call that takes a [`Task`](super::Task).
pub type Outcome = Result<Progress, Failure>;

/// The host stores a message whenever it changes, so leave out clocks and counters.
impl Progress {
    /// A reading of the backend has shown the state that was asked for.
    pub fn done() -> Self {
        Self::new(State::Done, "")
    }

    /// Accepted, and not yet begun.
    pub fn queued(message: impl Into<String>) -> Self {
        Self::new(State::Queued, message)
    }

    /// Under way. The message says what it waits for.
    pub fn working(message: impl Into<String>) -> Self {
        Self::new(State::Working, message)
    }

    /// An evacuation starts no further move.
    pub fn paused(message: impl Into<String>) -> Self {
        Self::new(State::Paused, message)
    }

    /// An evacuation has ended, and nothing of it is still in flight.
    pub fn cancelled(message: impl Into<String>) -> Self {
        Self::new(State::Cancelled, message)
    }

    fn new(state: State, message: impl Into<String>) -> Self {
        Self { state, message: message.into(), cursor: None, job: None, retry_after: None }
    }

    /// Leaves at most 4 KiB for the next call. Losing it must never cost data or repeat an effect.
    #[must_use]
    pub fn with_cursor(self, cursor: impl Into<String>) -> Self {
        Self { cursor: Some(cursor.into()), ..self }
    }

    /// Names the backend's job.
    #[must_use]
    pub fn with_job(self, job: impl Into<String>) -> Self {
        Self { job: Some(job.into()), ..self }
    }

    /// Sets the soonest that another call is worth making.
    #[must_use]
    pub fn with_retry_after(self, wait: Duration) -> Self {
        Self { retry_after: Some(millis(wait)), ..self }
    }

    /// Whether the state that was asked for has been reached.
    pub fn is_done(&self) -> bool {
        self.state == State::Done
    }
}

/// A message names the member or volume concerned, the backend's own words, and the fix.
impl Failure {
    /// No answer, or one that made no sense. The host retries.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Unavailable, message: message.into() }
    }

    /// The credential was not accepted, or does not reach far enough. The host retries.
    pub fn denied(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Denied, message: message.into() }
    }

    /// The backend will not do it until someone acts. The work fails, and can be restarted.
    pub fn refused(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Refused, message: message.into() }
    }

    /// It would lose data or quorum. The work fails, and can be restarted.
    pub fn endangers_data(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::EndangersData, message: message.into() }
    }

    /// It can never be done, as for a member that does not exist.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Invalid, message: message.into() }
    }
}

/// Lets `?` work on any error of this SDK.
///
/// HTTP 401 and 403 are `denied`, and a write that the API server refuses is `refused`. A failure
/// that was given [context](crate::Context) keeps its kind. All else is `unavailable`.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let kind = if let Some(failure) = error.downcast_ref::<Self>() {
            failure.kind
        } else if let Some(http::BadStatus { status: 401 | 403, .. }) = error.downcast_ref() {
            FailureKind::Denied
        } else if error.is::<kubernetes::Refused>() {
            FailureKind::Refused
        } else {
            FailureKind::Unavailable
        };
        let causes = error.chain().map(|cause| match cause.downcast_ref::<Self>() {
            Some(failure) => failure.message.clone(),
            None => cause.to_string(),
        });
        Self { kind, message: causes.collect::<Vec<_>>().join(": ") }
    }
}
