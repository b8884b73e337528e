//! Takes one subsystem through its migration: create it, check the paths, and continue it.

use std::collections::BTreeSet;
use std::time::Duration;

use haulout_sdk::driver::{FailureKind, Outcome, Progress, Wish};
use haulout_sdk::{Error, text};

use super::Call;
use super::subsystem::Subsystem;
use crate::api::{self, Migration, Node};
use crate::persistent_volumes::PersistentVolumes;

/// The words of the refusals that time, or another look, will clear.
const PASSING: [&str; 7] = [
    "is rebalancing",
    "data migration in progress",
    "is not active",
    "already exists targeting a different node",
    "past pre-create",
    "is already on node",
    "not in PHASE_PRE_CREATED",
];
/// The longest pause after a refusal.
const BREATHER: Duration = Duration::from_secs(5);

impl Call<'_> {
    pub(super) fn begin(&mut self, subsystem: &Subsystem, target: &Node) -> Outcome {
        if let Some(migration) = self.active_migration(subsystem.nqn)? {
            return self.tend(subsystem.nqn, &migration);
        }
        // One may have ended since the volumes were listed, and a new one would move them on again.
        if let Some(volume) = subsystem.volumes.first()
            && self.driver.api().reread(volume)?.storage_node_id != self.source.id
        {
            return Ok(Progress::working(self.tally()));
        }
        self.checks.sweep()?;
        self.memo.turn_to(subsystem.nqn);
        let known = PersistentVolumes::list()?;
        let users = known.users_of(subsystem.volumes.iter().copied());
        if !users.is_empty() {
            self.driver.path_check_image()?;
        }
        self.create(subsystem, &target.id, &users)
    }

    /// It may be anyone's, as a migration has no owner.
    pub(super) fn tend(&mut self, nqn: &str, migration: &Migration) -> Outcome {
        self.memo.turn_to(nqn);
        let subsystem = self.subsystems.iter().find(|it| it.nqn == nqn && !migration.is_ending());
        let Some(subsystem) = subsystem else { return Ok(self.working("a migration is ending")) };
        let is_wanted = match self.order.wish {
            Wish::Run => true,
            // One that waits would expire, and until then stop every shutdown in the cluster.
            Wish::Pause => !migration.is_waiting(),
            Wish::Cancel => false,
        };
        if !is_wanted || subsystem.is_kept() || !subsystem.may_go_to(&migration.target_node_id) {
            self.driver.api().cancel_migration(nqn, &migration.id)?;
            self.memo.migration = None;
            return Ok(self.working(&format!("calling off the move of {subsystem}")));
        }
        self.memo.migration = Some(migration.id.clone());
        let known = PersistentVolumes::list()?;
        let users = known.users_of(subsystem.volumes.iter().copied());
        if !migration.is_waiting() {
            return self.watch_copy(subsystem, migration, &users);
        }
        if self.checks.lacking(migration, &users).is_empty() {
            self.proceed(subsystem, migration, &users)
        } else {
            // Only creating it again tells its paths.
            self.create(subsystem, &migration.target_node_id, &users)
        }
    }

    /// The paths cannot be had once the copy has begun, so for a user that comes now it begins again.
    fn watch_copy(
        &mut self,
        subsystem: &Subsystem,
        migration: &Migration,
        users: &BTreeSet<&str>,
    ) -> Outcome {
        let unproven = self.checks.unfinished(migration, users);
        let is_late = |user: &&str| self.memo.has_checked(migration, user) != Some(true);
        let Some(worker) = unproven.into_iter().find(is_late) else {
            self.memo.note_checked(migration, users);
            return Ok(self.moving(subsystem, migration));
        };
        self.driver.api().cancel_migration(subsystem.nqn, &migration.id)?;
        self.memo.migration = None;
        Ok(self.working(&format!("{worker} has attached {subsystem}, so its move begins again")))
    }

    fn create(&mut self, subsystem: &Subsystem, target: &str, users: &BTreeSet<&str>) -> Outcome {
        let migration = match self.driver.api().create_migration(subsystem.nqn, target) {
            Ok(migration) => migration,
            Err(error) => return self.rebuffed(subsystem, target, error),
        };
        self.memo.migration = Some(migration.id.clone());
        for worker in self.checks.lacking(&migration, users) {
            if migration.connect_strings.is_empty() {
                return self.fail(subsystem, target, "simplyblock named no path to the target");
            }
            if let Err(failure) = self.checks.launch(subsystem.nqn, &migration, worker) {
                if failure.kind == FailureKind::Refused {
                    self.driver.api().cancel_migration(subsystem.nqn, &migration.id)?;
                }
                return Err(failure);
            }
        }
        self.proceed(subsystem, &migration, users)
    }

    /// A worker that lacked the new paths would lose the volumes at the cutover.
    fn proceed(
        &mut self,
        subsystem: &Subsystem,
        migration: &Migration,
        users: &BTreeSet<&str>,
    ) -> Outcome {
        let target = &migration.target_node_id;
        if let Some(failure) = self.checks.failure(migration, users) {
            return self.fail(subsystem, target, &failure);
        }
        let unchecked = self.checks.unfinished(migration, users);
        if !unchecked.is_empty() {
            let workers = text::list(unchecked);
            return Ok(self.working(&format!("checking the new paths of {subsystem} on {workers}")));
        }
        self.memo.note_checked(migration, users);
        match self.driver.api().continue_migration(subsystem.nqn, &migration.id) {
            Ok(()) => Ok(self.moving(subsystem, migration)),
            Err(error) => self.rebuffed(subsystem, target, error),
        }
    }

    fn rebuffed(&mut self, subsystem: &Subsystem, target: &str, error: Error) -> Outcome {
        let words = format!("{error:#}");
        match api::status(&error) {
            Some(400) if PASSING.iter().any(|passing| words.contains(passing)) => {
                Ok(self.breathe(&format!("{subsystem} cannot move yet: {words}")))
            }
            Some(400 | 422 | 500) => self.fail(subsystem, target, &words),
            _ => Err(error.context(format!("cannot move {subsystem}")).into()),
        }
    }

    /// Gives up this attempt, and leaves no migration behind.
    fn fail(&mut self, subsystem: &Subsystem, target: &str, reason: &str) -> Outcome {
        if let Some(id) = &self.memo.migration {
            self.driver.api().cancel_migration(subsystem.nqn, id)?;
        }
        self.memo.note_failure(target, reason);
        Ok(self.breathe(&format!("an attempt to move {subsystem} failed: {reason}")))
    }

    fn breathe(&self, detail: &str) -> Progress {
        self.working(detail).with_retry_after(self.driver.request_wait().min(BREATHER))
    }

    fn moving(&self, subsystem: &Subsystem, migration: &Migration) -> Progress {
        let id = &migration.target_node_id;
        let target = self.roster.get(id).map_or(id, |node| &node.hostname);
        self.working(&format!("moving {subsystem} to {target}")).with_job(&migration.id)
    }
}
