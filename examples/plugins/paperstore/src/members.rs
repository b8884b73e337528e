//! A member's life: stopped and started, fenced, removed, and made anew.

use haulout_sdk::driver::{
    Attachments, Failure, Membership, Outcome, Power, Progress, Rebuild, Subject, Task,
};
use haulout_sdk::text;

use crate::Paperstore;
use crate::state::{Member, State};

impl Power for Paperstore {
    fn stop(&self, _: &Task, Subject { member: id, .. }: &Subject) -> Outcome {
        self.step(|state| {
            let member = state.member(id)?;
            if member.stopped {
                return Ok(Progress::done());
            }
            member.stopped = true;
            Ok(Progress::working(format!("stopping {id}")))
        })
    }

    fn start(&self, task: &Task, Subject { member: id, .. }: &Subject) -> Outcome {
        self.step(|state| {
            let member = state.member(id)?;
            // It may look online while a `stop` is still on its way. Any write makes that one fail.
            if !member.stopped && member.started_by.as_ref() == Some(&task.id) {
                return Ok(Progress::done());
            }
            (member.stopped, member.started_by) = (false, Some(task.id.clone()));
            Ok(Progress::working(format!("starting {id}")))
        })
    }
}

impl Attachments for Paperstore {
    fn detach(&self, _: &Task, Subject { member: id, .. }: &Subject) -> Outcome {
        self.step(|state| {
            let was_fenced = std::mem::replace(&mut state.member(id)?.fenced, true);
            if detach_all(state, id) == 0 && was_fenced {
                return Ok(Progress::done());
            }
            Ok(Progress::working(format!("detaching the volumes of {id}")))
        })
    }

    fn allow(&self, _: &Task, Subject { member: id, .. }: &Subject) -> Outcome {
        self.step(|state| {
            let member = state.member(id)?;
            if !member.fenced {
                return Ok(Progress::done());
            }
            member.fenced = false;
            Ok(Progress::working(format!("allowing attachments on {id}")))
        })
    }
}

/// Returns how many there were.
fn detach_all(state: &mut State, member: &str) -> usize {
    let volumes = state.volumes.values_mut();
    volumes.filter_map(|volume| volume.attached_to.take_if(|id| id == member)).count()
}

impl Membership for Paperstore {
    fn remove(&self, _: &Task, Subject { member: id, .. }: &Subject) -> Outcome {
        self.step(|state| {
            // Not `invalid`: this is what a repeated call finds.
            if !state.members.contains_key(id) {
                return Ok(Progress::done());
            }
            if state.volumes_on(id).next().is_some() {
                let volumes = text::list(state.volumes_on(id).map(|(name, _)| name));
                let message = format!("{id} has a replica of {volumes}; evacuate it first");
                return Err(Failure::endangers_data(message));
            }
            detach_all(state, id);
            state.members.remove(id);
            Ok(Progress::working(format!("removing {id}")))
        })
    }
}

impl Rebuild for Paperstore {
    fn wipe(&self, _: &Task, Subject { node, .. }: &Subject) -> Outcome {
        self.step(|state| {
            // Any member, as a call that is repeated late would find the node's new one.
            if let Some(id) = state.member_on(node) {
                let message = format!("node {node} runs member {id}; remove that first");
                return Err(Failure::endangers_data(message));
            }
            match state.drives.get_mut(node) {
                Some(drive) if !drive.blank => {
                    (drive.blank, drive.wipes) = (true, drive.wipes.saturating_add(1));
                    Ok(Progress::working(format!("wiping the drive of {node}")))
                }
                _ => Ok(Progress::done()),
            }
        })
    }

    /// No member has cloud drives, so there are none to forget.
    fn release_drives(&self, _: &Task, _: &Subject) -> Outcome {
        Ok(Progress::done())
    }

    fn provision(&self, _: &Task, Subject { member: old, node, .. }: &Subject) -> Outcome {
        self.step(|state| {
            if state.member_on(node).is_some() {
                return Ok(Progress::done());
            }
            if let Some(drive) = state.drives.get_mut(node)
                && !std::mem::take(&mut drive.blank)
            {
                let message = format!("the drive of {node} has an old store; wipe it first");
                return Err(Failure::refused(message));
            }
            let mut id = format!("{old}-new");
            while state.members.contains_key(&id) {
                id += "-new";
            }
            state.members.insert(id, Member { node: node.clone(), ..Member::default() });
            Ok(Progress::working(format!("making a member on {node}")))
        })
    }
}
