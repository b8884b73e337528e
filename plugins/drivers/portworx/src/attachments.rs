//! Keeps applications from using volumes through a node.

use haulout_sdk::driver::{Attachments, Failure, Outcome, Progress, Subject, Task};
use haulout_sdk::text;

use crate::api::job::{self, Job, State};
use crate::api::node;
use crate::api::volume::Volume;
use crate::note::Note;
use crate::survey::Survey;
use crate::{Portworx, Result};

/// Begins the issuer of our jobs. The task's id follows.
const ISSUER: &str = "haulout-";

impl Attachments for Portworx {
    fn detach(&self, task: &Task, subject: &Subject) -> Outcome {
        let (roster, member) = (self.roster()?, &subject.member);
        roster.member(subject)?;
        if task.recall()? != Some(Note::AttachmentsDisabled) {
            node::allow_attachments(member, false)?;
        }

        let survey = Survey::of(roster)?;
        survey.require_all()?;
        let attached = survey.volumes.iter().filter(|it| survey.roster.users(it).contains(member));
        let shared = text::list(attached.clone().filter(|it| it.is_shared()).map(Volume::name));
        let attached = text::list(attached.map(Volume::name));
        if attached.is_empty() {
            return Ok(Progress::done());
        }

        let node = &subject.node;
        let waiting = Progress::working(format!("waiting for {attached} to detach from {node}"));
        let waiting = waiting.noting(&Note::AttachmentsDisabled);
        let (jobs, issuer) = (our_jobs(member)?, format!("{ISSUER}{}", task.id));
        let active = jobs.iter().find(|job| job.is_active());
        match active.or_else(|| jobs.iter().find(|job| job.drain.issuer == issuer)) {
            // Nobody has asked the Eviction API about the pods on other nodes.
            None if !shared.is_empty() && !self.delete_pods_of_shared_volumes => {
                let message = format!(
                    "shared volume {shared} is served from {node} to pods elsewhere; stop those, or \
                     set `deletePodsOfSharedVolumes`"
                );
                return Ok(Progress::working(message).noting(&Note::AttachmentsDisabled));
            }
            None => job::submit(member, &issuer)?,
            Some(Job { id, state: state @ (State::Failed | State::Cancelled), drain }) => {
                let end = if *state == State::Failed { "failed" } else { "was cancelled" };
                return Err(Failure::refused(format!(
                    "Portworx job {id} {end} ({}) with {attached} still attached to {node}; \
                     unmount them, or reboot the node",
                    text::clip(&drain.status)
                )));
            }
            Some(job) => return Ok(waiting.with_job(&job.id)),
        }
        Ok(waiting)
    }

    fn allow(&self, _: &Task, subject: &Subject) -> Outcome {
        self.roster()?.member(subject)?;
        // A job that went on would delete the pods that come back.
        if let Some(job) = our_jobs(&subject.member)?.into_iter().find(Job::is_active) {
            // Portworx cancels only a job that has begun.
            if job.state != State::Pending {
                job::cancel(&job.id)?;
            }
            let message = format!("waiting for Portworx job {} to end", job.id);
            return Ok(Progress::working(message).with_job(job.id));
        }
        node::allow_attachments(&subject.member, true)?;
        Ok(Progress::done())
    }
}

fn our_jobs(member: &str) -> Result<Vec<Job>> {
    let mut jobs = job::list()?;
    jobs.retain(|Job { drain, .. }| drain.node_id == member && drain.issuer.starts_with(ISSUER));
    Ok(jobs)
}
