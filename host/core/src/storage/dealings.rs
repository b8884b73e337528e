//! What one piece of work has asked of the storage drivers, and what they said.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;

use super::{Call, Failure, Inventory, Look, Progress, Reading, Subject};
use crate::preflight::Finding;

/// The readings and the calls. Safe to lose: both are safe to repeat.
#[derive(Debug, Default)]
pub struct Dealings {
    readings: BTreeMap<String, Arc<Reading>>,
    /// For each backend, since when every reading has shown it at rest, with no member returning
    /// and no call of ours.
    calm_since: BTreeMap<String, Timestamp>,
    look: Option<Look>,
    vetting: Option<Vetting>,
    is_vetting: bool,
    being_read: BTreeSet<String>,
    /// By [`Call::key`].
    exchanges: BTreeMap<String, Exchange>,
    /// The members with a call in flight, and since when.
    busy: BTreeMap<Option<String>, Timestamp>,
}

/// What a driver said of letting a member go.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Vetting {
    /// The member.
    pub subject: Subject,
    /// What it said.
    pub outcome: Result<Vec<Finding>, Failure>,
    /// When.
    pub finished_at: Timestamp,
}

/// A call, and its latest answer.
#[derive(Debug)]
pub(crate) struct Exchange {
    call: Call,
    pub outcome: Result<Progress, Failure>,
    pub first_asked_at: Timestamp,
    pub finished_at: Timestamp,
}

impl Dealings {
    /// Notes that an [`Effect::Inventory`](crate::Effect::Inventory) or an
    /// [`Effect::Assess`](crate::Effect::Assess) has begun.
    pub fn began_reading(&mut self, backend: &str) {
        self.being_read.insert(backend.into());
    }

    /// Notes the result of the second.
    pub fn finished_look(&mut self, look: Look) {
        self.being_read.remove(&look.reading.backend);
        self.look = Some(look);
    }

    /// Notes the result of the first.
    pub fn finished_reading(&mut self, reading: Arc<Reading>) {
        self.being_read.remove(&reading.backend);
        self.note(reading);
    }

    /// Keeps a reading, unless a later one is known.
    pub(crate) fn note(&mut self, reading: Arc<Reading>) {
        let backend = reading.backend.clone();
        let known = self.readings.get(&backend);
        if known.is_some_and(|known| known.began_at > reading.began_at) {
            return;
        }
        let before = known.and_then(|known| known.outcome.as_deref().ok());
        let follows_calls = Some(reading.began_at) >= self.last_answered_at();
        match reading.outcome.as_deref() {
            Ok(now) if follows_calls && !now.rebalancing && now.problem.is_none() => {
                let since = self.calm_since.entry(backend.clone()).or_insert(reading.finished_at);
                if before.is_some_and(|before| has_changed_members(before, now)) {
                    *since = reading.finished_at;
                }
            }
            _ => drop(self.calm_since.remove(&backend)),
        }
        self.readings.insert(backend, reading);
    }

    pub(crate) fn calm_since(&self, backend: &str) -> Option<Timestamp> {
        self.calm_since.get(backend).copied()
    }

    /// Notes that an [`Effect::Vet`](crate::Effect::Vet) has begun.
    pub fn began_vetting(&mut self) {
        self.is_vetting = true;
    }

    /// Notes its result.
    pub fn finished_vetting(&mut self, vetting: Vetting) {
        (self.is_vetting, self.vetting) = (false, Some(vetting));
    }

    pub(crate) fn vetting(&self, subject: &Subject) -> Option<&Vetting> {
        self.vetting.as_ref().filter(|vetting| vetting.subject == *subject)
    }

    pub(crate) fn is_vetting(&self) -> bool {
        self.is_vetting
    }

    /// Drops the readings, which can be large, for work that has no more use for them.
    pub fn forget_readings(&mut self) {
        self.readings.clear();
        self.calm_since.clear();
        self.look = None;
    }

    /// Notes that an [`Effect::Drive`](crate::Effect::Drive) has begun.
    pub fn began(&mut self, call: &Call, now: Timestamp) {
        self.busy.insert(member_of(call), now);
    }

    /// Notes its result.
    pub fn finished(&mut self, call: Call, outcome: Result<Progress, Failure>, now: Timestamp) {
        // What it set moving may have come and gone between two readings.
        self.calm_since.remove(&call.backend);
        let asked_at = self.busy.remove(&member_of(&call)).unwrap_or(now);
        let first_asked_at = self.exchange(&call).map_or(asked_at, |it| it.first_asked_at);
        let exchange = Exchange { call, outcome, first_asked_at, finished_at: now };
        self.exchanges.insert(exchange.call.key(), exchange);
    }

    /// The latest reading of a backend.
    pub fn reading(&self, backend: &str) -> Option<&Reading> {
        self.readings.get(backend).map(|reading| &**reading)
    }

    pub(crate) fn shared_reading(&self, backend: &str) -> Option<Arc<Reading>> {
        self.readings.get(backend).cloned()
    }

    pub(crate) fn look(&self, backend: &str) -> Option<&Look> {
        self.look.as_ref().filter(|look| look.reading.backend == backend)
    }

    pub(crate) fn is_reading(&self, backend: &str) -> bool {
        self.being_read.contains(backend)
    }

    /// Whether any call about the same member is in flight. Two could take effect in either order.
    pub(crate) fn is_busy(&self, call: &Call) -> bool {
        self.busy.contains_key(&member_of(call))
    }

    /// Whether no call at all is.
    pub(crate) fn is_idle(&self) -> bool {
        self.busy.is_empty()
    }

    /// Whether the latest answer to any call was a failure.
    pub(crate) fn has_failing_call(&self) -> bool {
        self.exchanges.values().any(|exchange| exchange.outcome.is_err())
    }

    /// The latest answer to this very order in this very task.
    pub(crate) fn exchange(&self, call: &Call) -> Option<&Exchange> {
        let is_same = |it: &&Exchange| (&it.call.task, &it.call.order) == (&call.task, &call.order);
        self.exchanges.get(&call.key()).filter(is_same)
    }

    pub(crate) fn last_answered_at(&self) -> Option<Timestamp> {
        self.exchanges.values().map(|exchange| exchange.finished_at).max()
    }
}

fn member_of(call: &Call) -> Option<String> {
    call.order.parts().2.map(|subject| subject.member.clone())
}

/// Whether a member has come back or left for good, either of which sets data moving.
fn has_changed_members(before: &Inventory, now: &Inventory) -> bool {
    let was_healthy: BTreeSet<&String> =
        before.members.iter().filter(|it| it.healthy).map(|it| &it.id).collect();
    now.members.len() < before.members.len()
        || now.members.iter().any(|it| it.healthy && !was_healthy.contains(&it.id))
}
