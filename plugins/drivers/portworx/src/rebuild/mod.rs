//! Wipes a removed member's node, and lets Portworx back onto it.
//!
//! A node label records that the wiper has succeeded. It is written before the Job may be deleted,
//! so there is no moment at which a repeated `wipe` finds neither.

mod wiper;

use haulout_sdk::driver::{Failure, Outcome, Progress, Rebuild, Subject, Task};
use haulout_sdk::text;

pub use self::wiper::POD_LABEL as WIPER_POD;
use self::wiper::Wiper;
use crate::machine::{
    ENABLED, ENABLED_BEFORE, FORMAT, MIGRATED, Machine, PORTWORX_PODS, SERVICE, WIPED,
};
use crate::roster::Roster;
use crate::survey::Survey;
use crate::{Portworx, Result};

impl Rebuild for Portworx {
    fn wipe(&self, task: &Task, subject: &Subject) -> Outcome {
        let (wiper, Subject { member, node, .. }) = (Wiper::new(self, subject)?, subject);
        let (machine, roster) = (Machine::of(subject)?, self.roster()?);
        if let Err(failure) = require_vacant(&roster, subject) {
            // A wiper that has yet to run would meet whatever has come onto the node.
            if let Some(job) = wiper.job()?.filter(|job| !job.has_ended()) {
                wiper.delete(&job)?;
            }
            return Err(failure);
        }
        if machine.label(WIPED) == Some(member) {
            return Ok(Progress::done());
        }
        let (name, namespace) = (&wiper.name, self.namespace());
        let wiping =
            Progress::working(format!("waiting for Job {namespace}/{name} to wipe {node}"));

        if let Some(job) = wiper.job()? {
            if job.condition("Complete").is_some() {
                machine.relabel(&[(WIPED, Some(member)), (FORMAT, None)])?;
                return Ok(Progress::done());
            }
            match job.condition("Failed") {
                Some(failure) if job.is_from(task) => {
                    return Err(Failure::refused(format!(
                        "Job {namespace}/{name} failed to wipe {node} ({}); read its pod's log, \
                         and restart to run it again",
                        text::clip(&failure.message)
                    )));
                }
                Some(_) => wiper.delete(&job)?,
                None => {}
            }
            return Ok(wiping);
        }

        // A pod that stayed would install Portworx again under the wiper's feet.
        let evicting = Progress::working(format!(
            "waiting for the Portworx pod to leave {node}, which it does if the StorageCluster's \
             placement honours {ENABLED}=false"
        ));
        let before = machine.label(ENABLED_BEFORE);
        let is_barred = before.is_some() && machine.label(ENABLED) == Some("false");
        if is_barred && !self.pods(PORTWORX_PODS, Some(node))?.is_empty() {
            return Ok(evicting);
        }
        if wiper.has_pod()? {
            return Ok(Progress::working(format!("waiting for an earlier wiper to leave {node}")));
        }

        self.wiper_image(&roster.cluster)?;
        let survey = Survey::of(roster)?;
        survey.require_empty(member)?;
        if !is_barred {
            let before = before.or(machine.label(ENABLED)).or(Some(""));
            machine.relabel(&[
                (ENABLED, Some("false")),
                (ENABLED_BEFORE, before),
                (FORMAT, None),
            ])?;
            return Ok(evicting);
        }
        wiper.create(task, &survey.roster.cluster)?;
        Ok(wiping)
    }

    fn call_off(&self, _: &Task, subject: &Subject) -> Outcome {
        let wiper = Wiper::new(self, subject)?;
        let Some(job) = wiper.job()?.filter(|job| !job.has_ended()) else {
            return Ok(Progress::done());
        };
        // One that runs is stopped only for a member's sake: half a wipe helps nobody.
        let is_occupied = || self.roster().is_ok_and(|it| require_vacant(&it, subject).is_err());
        if wiper.has_started()? && !is_occupied() {
            return Ok(Progress::done());
        }
        wiper.delete(&job)?;
        Ok(Progress::working(format!("deleting Job {}", wiper.name)))
    }

    fn release_drives(&self, task: &Task, subject: &Subject) -> Outcome {
        let roster = self.roster()?;
        require_removed(&roster, subject)?;
        let records = self.cloud_drives(&roster.cluster)?;
        match records.into_iter().find(|record| record.has(&subject.member)) {
            Some(record) => record.forget(task, subject),
            None => Ok(Progress::done()),
        }
    }

    fn provision(&self, _: &Task, subject: &Subject) -> Outcome {
        let (wiper, Subject { member, node, .. }) = (Wiper::new(self, subject)?, subject);
        let (machine, roster) = (Machine::of(subject)?, self.roster()?);
        let has_member = roster.on(node).next().is_some();
        if machine.label(WIPED) != Some(member) {
            // A finished conversion takes the label away.
            if has_member && roster.get(member).is_none() {
                return Ok(Progress::done());
            }
            let message = format!("{node} has not been wiped of Portworx node {member}");
            return Err(Failure::refused(message));
        }

        if let Some(job) = wiper.job()? {
            wiper.delete(&job)?;
        }
        if wiper.job()?.is_some() || wiper.has_pod()? {
            return Ok(Progress::working(format!("waiting for the wiper to leave {node}")));
        }
        let waiting = format!("waiting for Portworx to join from {node}");
        if let Some(before) = machine.label(ENABLED_BEFORE) {
            machine.relabel(&[
                (ENABLED, Some(before).filter(|value| !value.is_empty())),
                (ENABLED_BEFORE, None),
                (SERVICE, None),
                (MIGRATED, Some("true")),
            ])?;
            return Ok(Progress::working(waiting));
        }
        Ok(match machine.barrier(&roster.cluster) {
            _ if has_member => Progress::done(),
            Some(barrier) => Progress::working(format!("{waiting}: {barrier}")),
            None => Progress::working(waiting),
        })
    }
}

fn require_removed(roster: &Roster, Subject { member, .. }: &Subject) -> Result<()> {
    match roster.get(member) {
        Some(_) => Err(Failure::endangers_data(format!("Portworx still lists node {member}"))),
        None => Ok(()),
    }
}

/// Fails unless it is certain that no member is on the node.
fn require_vacant(roster: &Roster, subject: &Subject) -> Result<()> {
    require_removed(roster, subject)?;
    let node = &subject.node;
    let message = match (roster.on(node).next(), roster.on("").next()) {
        (Some(member), _) => format!("Portworx node {} is on {node}", member.id),
        (None, Some(member)) => {
            format!(
                "Portworx does not say where its node {} is, and it may be on {node}",
                member.id
            )
        }
        (None, None) => return Ok(()),
    };
    Err(Failure::endangers_data(message))
}
