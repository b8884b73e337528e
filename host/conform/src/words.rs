//! How answers and writes are put in a failure's message.

use std::fmt;

use haulout_core::storage::{Failure, Progress, State};

use crate::{ledger::Change, wire::Trace};

/// The flaw of a write that should not have been sent.
pub(crate) fn unsafe_write(change: &Change, when: &str, occasion: &str) -> String {
    format!(
        "it sent {change} {when}{occasion}; look first whether that is needed, or if it can do no \
         harm, pass --repeatable '{}'",
        change.path
    )
}

/// An answer in the WIT's words, to follow "it".
pub(crate) struct Said<'a>(pub &'a Result<Progress, Failure>, pub &'a Trace);

impl fmt::Display for Said<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0, &self.1.fault) {
            (_, Some(fault)) => fault.fmt(f),
            (Err(failure), None) => write!(f, "failed as {} ({failure})", failure.kind.label()),
            (Ok(progress), None) => write!(f, "answered {}", state_name(progress.state)),
        }
    }
}

pub(crate) fn state_name(state: State) -> String {
    format!("{state:?}").to_lowercase()
}
