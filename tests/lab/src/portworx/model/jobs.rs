//! Attachment jobs and rebalance jobs.

use jiff::Timestamp;

use super::{Cluster, Consumer, Effect, MemberRef, Refusal, Step, Work};

pub(in crate::portworx) struct Job {
    pub id: String,
    pub kind: JobKind,
    pub state: JobState,
    pub created: Timestamp,
    /// Whether it has got as far as deleting pods.
    is_deleting: bool,
}

pub(in crate::portworx) enum JobKind {
    Attachments { member: MemberRef, issuer: String, volumes: usize },
    Rebalance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::portworx) enum JobState {
    Pending,
    Running,
    Done,
    Paused,
    Cancelled,
    Failed,
}

impl Cluster {
    /// Every call makes a new job. No volume here is sharedv4, so `only_sharedv4` drains none.
    pub fn drain_attachments(
        &mut self,
        member: MemberRef,
        issuer: String,
        only_sharedv4: bool,
    ) -> usize {
        self.accept_attachments(member, false);
        self.record(member, |node| Effect::AttachmentJob { node });
        let volumes = if only_sharedv4 { 0 } else { self.attachments_on(member).count() };
        self.add_job(JobKind::Attachments { member, issuer, volumes }, Step::Drain)
    }

    /// An unscoped rebalance, which finds nothing to move.
    pub fn rebalance(&mut self) -> usize {
        self.ledger.record(Effect::Rebalance, None);
        self.add_job(JobKind::Rebalance, Step::Rebalance)
    }

    fn add_job(&mut self, kind: JobKind, step: fn(usize) -> Step) -> usize {
        let (id, index) = (self.dice.uuid(), self.jobs.len());
        let (state, created) = (JobState::Pending, self.now);
        self.jobs.push(Job { id, kind, state, created, is_deleting: false });
        self.schedule(step(index));
        index
    }

    pub fn set_job_state(&mut self, index: usize, wanted: JobState) -> Result<(), Refusal> {
        use JobState::{Cancelled, Paused, Running};
        let job = &mut self.jobs[index];
        if !matches!(
            (job.state, wanted),
            (Running, Paused | Cancelled) | (Paused, Running | Cancelled)
        ) {
            return Err(format!("Job {} cannot go from {:?} to {wanted:?}", job.id, job.state));
        }
        job.state = wanted;
        Ok(())
    }

    /// How many volumes a job has yet to detach.
    pub fn volumes_left(&self, job: &Job) -> usize {
        match job.kind {
            JobKind::Attachments { member, volumes, .. } if job.state != JobState::Done => {
                self.attachments_on(member).count().min(volumes)
            }
            _ => 0,
        }
    }

    /// The pods that running jobs want deleted.
    pub fn doomed_pods(&self) -> Vec<Consumer> {
        let jobs = self.jobs.iter().filter(|job| job.is_deleting && job.state == JobState::Running);
        let members = jobs.filter_map(|job| match job.kind {
            JobKind::Attachments { member, .. } => Some(member),
            JobKind::Rebalance => None,
        });
        let attachments = members.flat_map(|member| self.attachments_on(member));
        attachments.flat_map(|attachment| attachment.pods.clone()).collect()
    }

    pub(super) fn follow_jobs(&mut self) {
        for index in 0..self.jobs.len() {
            let job = &self.jobs[index];
            self.jobs[index].state = match job.state {
                JobState::Pending => JobState::Running,
                JobState::Running if job.is_deleting && self.volumes_left(job) == 0 => {
                    JobState::Done
                }
                other => other,
            };
        }
    }

    pub(super) fn finish_job(&mut self, index: usize) -> bool {
        let job = &mut self.jobs[index];
        match (job.state, &job.kind) {
            (JobState::Paused, _) => return false,
            (JobState::Running, JobKind::Rebalance) => job.state = JobState::Done,
            (JobState::Running, _) if self.failing.contains(&Work::AttachmentJob) => {
                job.state = JobState::Failed;
            }
            (JobState::Running, _) => job.is_deleting = true,
            _ => {}
        }
        true
    }
}
