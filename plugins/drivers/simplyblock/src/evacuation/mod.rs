//! Moves a storage node's volumes to others.
//!
//! One subsystem moves at a time: a migration raises the cluster's rebalancing flag, and the backend
//! creates no other under that.

mod memo;
mod migration;
mod path_check;
mod subsystem;

use std::collections::BTreeSet;

use haulout_sdk::driver::{Evacuation, Failure, Order, Outcome, Progress, Subject, Task, Wish};
use haulout_sdk::text;

pub use self::memo::Memo;
pub use self::path_check::POD_LABEL as PATH_CHECK_POD;
use self::path_check::PathChecks;
use self::subsystem::{Obstacle, Subsystem};
use crate::api::{Migration, Node, Volume};
use crate::note::Note;
use crate::roster::Roster;
use crate::{Result, Simplyblock};

/// How often a subsystem's move may fail.
const ATTEMPTS: usize = 3;

impl Evacuation for Simplyblock {
    fn evacuate(&self, task: &Task, subject: &Subject, order: &Order) -> Outcome {
        let roster = &self.roster()?;
        let (source, volumes) = (roster.member(subject)?, &self.api().volumes()?);
        let subsystems = &Subsystem::all_on(source, volumes, order);
        let checks = PathChecks::list(self, source)?;
        let memo = Memo::recall(task)?;
        let mut call =
            Call { driver: self, roster, source, volumes, subsystems, order, checks, memo };
        let progress = call.step()?;
        Ok(progress.noting(&Note::Evacuation(call.memo)))
    }
}

/// One call, and what it has read.
struct Call<'a> {
    driver: &'a Simplyblock,
    roster: &'a Roster,
    source: &'a Node,
    /// All of the cluster's.
    volumes: &'a [Volume],
    /// Those on the source.
    subsystems: &'a [Subsystem<'a>],
    order: &'a Order,
    checks: PathChecks<'a>,
    memo: Memo,
}

impl<'a> Call<'a> {
    fn step(&mut self) -> Outcome {
        self.memo.total = self.memo.total.max(self.left());
        for nqn in self.suspects() {
            if let Some(migration) = self.active_migration(&nqn)? {
                return self.tend(&nqn, &migration);
            }
        }
        if self.order.wish == Wish::Run && self.left() > 0 {
            return self.begin_next();
        }
        self.checks.sweep()?;
        match self.order.wish {
            Wish::Pause => Ok(Progress::paused(self.tally())),
            Wish::Cancel => Ok(Progress::cancelled(self.tally())),
            Wish::Run => self.discard(),
        }
    }

    /// The subsystems that may be migrating, each of which costs a request. To come to rest, all count.
    fn suspects(&self) -> Vec<String> {
        let is_suspect = |volume: &&Volume| {
            volume.migrating
                || self.order.wish != Wish::Run && volume.storage_node_id == self.source.id
        };
        let others = self.volumes.iter().filter(is_suspect).map(|volume| &volume.nqn);
        let others: BTreeSet<_> =
            others.filter(|&nqn| self.memo.nqn.as_ref() != Some(nqn)).collect();
        self.memo.nqn.iter().chain(others).cloned().collect()
    }

    /// Also notes how the last migration ended, if it has.
    fn active_migration(&mut self, nqn: &str) -> Result<Option<Migration>> {
        let mut migrations = self.driver.api().migrations(nqn)?;
        migrations.retain(|migration| migration.source_node_id == self.source.id);
        migrations.iter().filter(|it| !it.is_active()).for_each(|it| self.memo.note_end(it));
        Ok(migrations.into_iter().find(Migration::is_active))
    }

    fn begin_next(&mut self) -> Outcome {
        let unrest = (!self.source.serves()).then(|| self.source.condition());
        if let Some(why) = unrest.or_else(|| self.roster.unrest()) {
            return Ok(self.working(&why));
        }
        let mut queue: Vec<_> = self.movers().collect();
        queue.sort_by_key(|it| !self.memo.is_about(it.nqn));
        let mut obstacles = Vec::new();
        for subsystem in queue {
            let failed = self.memo.failed_targets(subsystem.nqn);
            if failed.len() >= ATTEMPTS && !subsystem.is_kept() {
                let (source, reason) = (self.source, &self.memo.reason);
                return Err(Failure::refused(format!(
                    "cannot move {subsystem} off {source} in {ATTEMPTS} attempts: {reason}"
                )));
            }
            match subsystem.choose_target(self.roster, self.volumes, failed) {
                Ok(target) => return self.begin(subsystem, target),
                Err(obstacle) => obstacles.push(obstacle),
            }
        }
        match obstacles.into_iter().max() {
            Some(Obstacle::Lasting(why)) => Err(Failure::refused(why)),
            Some(Obstacle::Passing(why)) => Ok(self.working(&why)),
            None => Ok(Progress::working(self.tally())),
        }
    }

    /// Only volumes that the user has agreed to lose are left, and those that are going anyway.
    fn discard(&self) -> Outcome {
        let left = self.volumes.iter().filter(|it| it.storage_node_id == self.source.id);
        let names = text::list(left.clone().map(|volume| &volume.name));
        if left.count() == 0 {
            return Ok(Progress::done());
        }
        for volume in self.subsystems.iter().flat_map(|subsystem| &subsystem.volumes) {
            let failure =
                |error: haulout_sdk::Error| error.context(format!("cannot delete {}", volume.name));
            self.driver.api().delete(volume).map_err(failure)?;
        }
        Ok(Progress::working(format!("waiting for {names} to be deleted")))
    }

    fn movers(&self) -> impl Iterator<Item = &'a Subsystem<'a>> + use<'a> {
        self.subsystems.iter().filter(|subsystem| !subsystem.is_discarded())
    }

    fn left(&self) -> usize {
        self.movers().map(|subsystem| subsystem.volumes.len()).sum()
    }

    fn tally(&self) -> String {
        format!("{} of {} volumes left to move", self.left(), self.memo.total)
    }

    fn working(&self, detail: &str) -> Progress {
        Progress::working(format!("{}: {detail}", self.tally()))
    }
}
