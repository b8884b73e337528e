//! Stops and starts Portworx on a node, by the label that its pod obeys.

use std::time::Duration;

use haulout_sdk::backend::MemberState;
use haulout_sdk::driver::{Outcome, Power, Progress, Subject, Task};

use crate::Portworx;
use crate::machine::{Machine, SERVICE};
use crate::note::Note;

/// How long a `stop` that has shown no effect may still have one.
const STOP_GRACE: Duration = Duration::from_secs(30);

impl Power for Portworx {
    fn stop(&self, _: &Task, subject: &Subject) -> Outcome {
        let (roster, machine) = (self.roster()?, Machine::of(subject)?);
        let member = roster.member(subject)?;
        if member.state() == MemberState::Offline && machine.label(SERVICE) == Some("stop") {
            return Ok(Progress::done());
        }
        machine.relabel(&[(SERVICE, Some("stop"))])?;
        Ok(Progress::working(format!("waiting for Portworx on {} to stop", subject.node)))
    }

    fn start(&self, task: &Task, subject: &Subject) -> Outcome {
        let (machine, node) = (Machine::of(subject)?, &subject.node);
        // The label must be able to change while Portworx is silent: this may be the node it lacks.
        let roster = self.roster();
        let member = roster.as_ref().ok().map(|roster| roster.member(subject)).transpose()?;
        let waiting = format!("waiting for Portworx on {node} to start");

        if machine.label(SERVICE) == Some("stop") {
            // Reversed any sooner, the stop could land after the member had been seen online.
            let has_stopped = member.is_some_and(|it| it.state() == MemberState::Offline);
            let since = match task.recall()? {
                Some(Note::StopPending { since }) => since,
                _ => task.now,
            };
            if !has_stopped && Duration::from_millis(task.now.saturating_sub(since)) < STOP_GRACE {
                let message =
                    format!("waiting for the stop of Portworx on {node} to run its course");
                return Ok(Progress::working(message).noting(&Note::StopPending { since }));
            }
            machine.relabel(&[(SERVICE, Some("start"))])?;
            return Ok(Progress::working(waiting));
        }

        let roster = roster?;
        if roster.member(subject)?.is_online() {
            if machine.label(SERVICE) == Some("start") {
                machine.relabel(&[(SERVICE, None)])?;
            }
            return Ok(Progress::done());
        }
        machine.relabel(&[(SERVICE, Some("start"))])?;
        Ok(Progress::working(match machine.barrier(&roster.cluster) {
            Some(barrier) => format!("{waiting}: {barrier}"),
            None => waiting,
        }))
    }
}
