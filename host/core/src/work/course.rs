//! What the loop around a workflow's steps decides, in the operator and the simulator alike.

use std::{collections::BTreeSet, time::Duration};

use super::{Memory, Setback};
use crate::{Procedure, Reading, backoff};

/// A status that has only news in it is stored at most this often.
pub const NEWS_INTERVAL: Duration = Duration::from_millis(500);

const FIRST_RETRY: Duration = Duration::from_millis(5);
const LONGEST_RETRY: Duration = Duration::from_millis(2560);
/// To lose a race this often in a row is nothing to tell of.
const QUIET_RETRIES: u32 = 5;

/// One request's way from its creation to its release.
#[derive(Debug, Default)]
pub struct Course {
    nodes: BTreeSet<String>,
    is_gone: bool,
    failures: u32,
}

/// How to go on after a call has failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Retry {
    /// How long to wait.
    pub pause: Duration,
    /// What to take then.
    pub reading: Reading,
    /// Whether people should hear of it.
    pub is_notable: bool,
}

impl Course {
    /// `nodes` are those that the request is known to have to do with.
    pub fn new(nodes: BTreeSet<String>) -> Self {
        Self { nodes, ..Self::default() }
    }

    /// The names of the nodes to observe.
    pub fn nodes(&self) -> &BTreeSet<String> {
        &self.nodes
    }

    /// Whether the API server has said that the request is gone, which no cached copy can undo.
    pub fn is_gone(&self) -> bool {
        self.is_gone
    }

    /// Returns the reading to take instead, if this one does not settle what the request is about.
    /// `named` are its nodes, if it was found, and `traces` those on which it has left something.
    pub fn take_in<P: Procedure>(
        &mut self,
        named: Option<Vec<String>>,
        reading: Reading,
        traces: impl FnOnce() -> Option<BTreeSet<String>>,
    ) -> Option<Reading> {
        let known = self.nodes.len();
        match named {
            Some(named) if P::ROAMS => {
                let before = std::mem::replace(&mut self.nodes, BTreeSet::from_iter(named));
                return (before != self.nodes).then_some(reading);
            }
            Some(named) => self.nodes.extend(named),
            None if reading == Reading::Cached => return Some(Reading::Records),
            None => {
                self.is_gone = true;
                self.nodes.extend(traces().into_iter().flatten());
            }
        }
        (self.nodes.len() > known).then_some(reading)
    }

    /// Notes that the steps have come to a wait, with no call failing.
    pub fn rested(&mut self) {
        self.failures = 0;
    }

    /// Notes that a call of a step at `reading` has failed. It `is_stale` if it only lost a race.
    pub fn failed(&mut self, reading: Reading, is_stale: bool, memory: &Memory) -> Retry {
        let earlier = self.failures;
        self.failures = earlier.saturating_add(if is_stale { 1 } else { 3 });
        // A write may have landed, whatever the reply said. After a failed read, a step on the caches
        // can at least report it.
        let was_read =
            reading > Reading::Cached && matches!(memory.setback, Some(Setback::Read(..)));
        Retry {
            pause: backoff(FIRST_RETRY, LONGEST_RETRY, earlier.saturating_add(1)),
            reading: if was_read { Reading::Cached } else { Reading::Records },
            is_notable: !is_stale || earlier >= QUIET_RETRIES,
        }
    }
}
