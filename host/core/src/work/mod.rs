//! What all workflows share: what a step looks at, what it returns, and the moves open to it.

mod admission;
mod backends;
mod course;
mod effort;
mod emptying;
mod itinerary;
mod objects;
mod observed;
mod release;
mod report;
mod restart;
mod stopping;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use course::{Course, NEWS_INTERVAL, Retry};
use haulout_api::{
    names::FINALIZER,
    status::{MicroTime, ObjectMeta},
};
use jiff::Timestamp;
pub use objects::{Address, Objects, Unread, credential_in};
pub use observed::{Memory, NodeMemory, Observed, Setback, Site, has_clock_jumped};
pub use release::{abandon, sweep};
pub use report::Notice;

pub use self::backends::{IDLE_POLL, pause_between_calls};
pub(crate) use self::{
    admission::unreadable_ledger,
    backends::{ACTIVE_POLL, RECOVERING, STOPPING, Wait, backend_blocker, elapsed},
    effort::{Fault, Tally, working},
    itinerary::CLAIM_KIND,
    release::unreadable_holds,
    report::{
        DEADLINE_EXCEEDED, DRAINING, PAUSED, TESTING, awaited, new_waits, set_condition,
        tidy_blockers,
    },
    restart::{new_restart, restart_notice},
    stopping::STORAGE_IN_USE,
};
use crate::{
    Effect, Plan, Reading,
    budgets::{Arrival, Waiter},
    cluster::Uid,
    drain::Brief,
    effect::after,
    holds::Owner,
    preflight::whole_micros,
};

/// The outcome of a step.
#[derive(Debug, Clone, PartialEq)]
pub struct Step<S> {
    /// The next status, or `None` to leave it as it is.
    pub status: Option<S>,
    /// What to do once it is stored.
    pub plan: Plan,
}

/// What a request means to the others that want slots.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    /// It may take its slots at any moment.
    Waiting(Waiter),
    /// It holds the nodes with these UIDs.
    Holding(Vec<Uid>),
    /// It has the slot of the node with this UID, and no cordon.
    Claiming(Uid),
    /// It is blocked by something else, or has ended.
    Aside,
}

/// What a request's metadata says.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Filing {
    /// Its identity.
    pub owner: Owner,
    /// Its place in the queue.
    pub arrival: Arrival,
    /// Whether it has our finalizer.
    pub is_protected: bool,
    /// Whether it has been deleted.
    pub is_withdrawn: bool,
}

impl Filing {
    /// Reads the metadata of a resource whose status has stored `sequence` as its arrival.
    pub fn of(kind: &str, meta: &ObjectMeta, sequence: Option<i64>) -> Self {
        let version = || meta.resource_version.as_ref()?.parse().ok();
        Self {
            owner: Owner::of(kind, meta),
            arrival: Arrival {
                created_at: meta.creation_timestamp.as_ref().map_or(Timestamp::MAX, |t| t.0),
                sequence: sequence.or_else(version).unwrap_or_default(),
            },
            is_protected: meta.finalizers.iter().flatten().any(|name| name == finalizer(kind)),
            is_withdrawn: meta.deletion_timestamp.is_some(),
        }
    }
}

/// The finalizer that keeps a request of this kind in place. A vendor's kind has its vendor's.
pub fn finalizer(kind: &str) -> &'static str {
    match kind {
        crate::maintenance_request::KIND => haulout_api::maintenance_request::FINALIZER,
        crate::validation::KIND => haulout_api::validation::FINALIZER,
        _ => FINALIZER,
    }
}

/// The step cannot go on from a cache, and needs this reading.
pub(crate) struct Unsure(pub Reading);

impl From<Unsure> for Plan {
    fn from(Unsure(reading): Unsure) -> Self {
        Self { effects: vec![Effect::Read(reading)], wake_at: None }
    }
}

/// One step of one piece of work, and the plan that it has made so far.
pub(crate) struct Turn<'a> {
    pub owner: &'a Owner,
    pub seen: Observed<'a>,
    pub now: Timestamp,
    pub brief: Brief<'a>,
    pub plan: Plan,
}

impl<'a> Turn<'a> {
    pub fn new(owner: &'a Owner, seen: Observed<'a>, now: Timestamp) -> Self {
        Self { owner, seen, now, brief: Brief::new(&seen.config.drain, ""), plan: Plan::default() }
    }

    /// The same, with the reason that its holds give and its plugins are told.
    pub fn because(mut self, reason: &'a str) -> Self {
        self.brief.reason = reason;
        self
    }

    pub fn confirm(&self, needed: Reading) -> Result<(), Unsure> {
        if self.seen.reading >= needed { Ok(()) } else { Err(Unsure(needed)) }
    }

    /// Whether `time` has come. If it has not, the work is woken then.
    pub fn is_due(&mut self, time: Timestamp) -> bool {
        self.plan.is_due(time, self.now)
    }

    /// The deadline for something that begins now.
    pub fn deadline_in(&self, allowed: Duration) -> MicroTime {
        whole_micros(after(self.now, allowed))
    }

    /// The failure of work that is past its deadline. If it is not, it is woken then.
    pub fn overdue(
        &mut self,
        deadline: Option<&MicroTime>,
        awaited: impl FnOnce() -> String,
    ) -> Option<Fault> {
        self.is_due(deadline?.0).then(|| Fault {
            reason: DEADLINE_EXCEEDED,
            message: format!("the deadline passed while waiting for {}", awaited()),
        })
    }

    /// Keeps at least half of the time `allowed` before a deadline, during a wait that does not count.
    pub fn put_off(&mut self, deadline: &mut MicroTime, allowed: Duration) {
        if self.is_due(deadline.0.checked_sub(allowed / 2).unwrap_or(deadline.0)) {
            *deadline = self.deadline_in(allowed);
        }
    }
}
