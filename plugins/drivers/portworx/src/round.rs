//! One call's work on many volumes, in which trouble with one does not hold up the others.

use std::time::Duration;

use haulout_sdk::driver::{Failure, FailureKind, Outcome, Progress};
use haulout_sdk::{Context, text};

use crate::api::volume::Volume;
use crate::roster::Roster;
use crate::{Result, api};

/// The most volumes that one call writes to, so that it ends within its time limit.
pub const MAX_VOLUMES: usize = 64;
/// The pause after a call that found nothing to do but wait for Portworx.
pub const IDLE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Round {
    /// The volumes that were sent a write, accepted or not.
    written: usize,
    /// Those that got further.
    advanced: Vec<String>,
    /// Those that Portworx is at work on, or must mend first.
    awaited: Vec<String>,
    obstacle: Option<Failure>,
}

impl Round {
    pub fn is_full(&self) -> bool {
        self.written >= MAX_VOLUMES
    }

    /// Takes note of a write, and says whether it was accepted.
    ///
    /// Portworx answers every refusal of an update with a 500, permanent or not. Any other failure
    /// would meet the next volume too, and ends the call.
    pub fn wrote(&mut self, volume: &Volume, reply: haulout_sdk::Result<()>) -> Result<bool> {
        let name = volume.name();
        let Err(error) = reply else {
            if self.advanced.last().is_none_or(|last| last != name) {
                self.written += 1;
                self.advanced.push(name.into());
            }
            return Ok(true);
        };
        let is_its_own = matches!(api::status(&error), Some(400 | 404 | 409 | 500));
        let failure = Failure::from(error.context(format!("volume {name}")));
        if !is_its_own {
            return Err(failure);
        }
        self.written += 1;
        self.meet(failure);
        Ok(false)
    }

    /// Drops the replica that a volume's labels mark, and says whether that was accepted.
    ///
    /// A drop may not show until it is over, so it is repeated until then, lest whatever undoes it
    /// come first. A refusal proves that none is under way only on the first try.
    pub fn drop_marked(
        &mut self,
        roster: &Roster,
        volume: &Volume,
        is_first_try: bool,
    ) -> Result<bool> {
        let Some(intent) = volume.intent() else { return Ok(false) };
        let can_spare = roster.can_spare(volume, intent.source);
        if can_spare && self.wrote(volume, volume.lower(intent.source))? {
            return Ok(true);
        }
        if is_first_try {
            let name = volume.name();
            self.advanced.retain(|advanced| advanced != name);
            volume.record(None).with_context(|| format!("volume {name}"))?;
        }
        if !(is_first_try && can_spare) {
            self.wait_for(volume);
        }
        Ok(false)
    }

    pub fn wait_for(&mut self, volume: &Volume) {
        self.awaited.push(volume.name().into());
    }

    /// Keeps the first obstacle, but prefers one that may pass: it may be the cause of the others.
    pub fn meet(&mut self, obstacle: Failure) {
        let may_pass = |it: &Failure| it.kind == FailureKind::Unavailable;
        if self.obstacle.as_ref().is_none_or(|first| !may_pass(first) && may_pass(&obstacle)) {
            self.obstacle = Some(obstacle);
        }
    }

    /// `None` if there was nothing to do. An obstacle is a failure only once all else is at rest.
    pub fn outcome(mut self, doing: &str) -> Option<Outcome> {
        let is_idle = self.advanced.is_empty();
        if is_idle && self.awaited.is_empty() {
            return self.obstacle.map(Err);
        }
        self.awaited.sort();
        let awaited = match text::list(&self.awaited) {
            names if names.is_empty() => names,
            names => format!(": waiting for the replicas of {names} to be in sync"),
        };
        let obstacle = self.obstacle.map(|it| format!("; {}", it.message)).unwrap_or_default();
        let progress = Progress::working(format!("{doing}{awaited}{obstacle}"));
        Some(Ok(if is_idle { progress.with_retry_after(IDLE) } else { progress }))
    }
}
