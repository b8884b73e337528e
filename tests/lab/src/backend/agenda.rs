//! Work that takes time.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;

/// The end of one piece of work.
pub(crate) trait Step: PartialEq {
    /// The kinds by which a test holds and paces work.
    type Work: Copy + Ord;

    fn work(&self) -> Self::Work;
}

pub(crate) struct Agenda<S: Step> {
    pub usual_duration: Duration,
    pub durations: BTreeMap<S::Work, Duration>,
    pub held: BTreeSet<S::Work>,
    steps: Vec<(Timestamp, S)>,
}

impl<S: Step> Default for Agenda<S> {
    fn default() -> Self {
        let (usual_duration, durations, held, steps) = Default::default();
        Self { usual_duration, durations, held, steps }
    }
}

impl<S: Step> Agenda<S> {
    pub fn has_begun(&self, work: S::Work) -> bool {
        self.steps.iter().any(|(_, step)| step.work() == work)
    }

    /// When time alone will next change something.
    pub fn next_due(&self, now: Timestamp) -> Option<Timestamp> {
        self.steps.iter().map(|&(due, _)| due).filter(|&due| due > now).min()
    }

    /// Does nothing if the step is already under way.
    pub fn add(&mut self, now: Timestamp, step: S) {
        if !self.contains(&step) {
            let duration = *self.durations.get(&step.work()).unwrap_or(&self.usual_duration);
            self.steps.push((now.checked_add(duration).unwrap_or(Timestamp::MAX), step));
        }
    }

    pub fn contains(&self, step: &S) -> bool {
        self.steps.iter().any(|(_, other)| other == step)
    }

    pub fn cancel(&mut self, step: &S) {
        self.steps.retain(|(_, other)| other != step);
    }

    pub fn take_due(&mut self, now: Timestamp) -> Vec<(Timestamp, S)> {
        let held = &self.held;
        self.steps
            .extract_if(.., |(due, step)| *due <= now && !held.contains(&step.work()))
            .collect()
    }

    pub fn put_back(&mut self, due: Timestamp, step: S) {
        self.steps.push((due, step));
    }
}
