//! Suspends and resumes storage nodes. A suspended one serves its volumes, and gets no new ones.

use haulout_sdk::Context;
use haulout_sdk::driver::{Outcome, Placement, Progress, Subject, Task};

use crate::Simplyblock;
use crate::api::{Node, Status};

impl Placement for Simplyblock {
    fn close(&self, _: &Task, subject: &Subject) -> Outcome {
        let roster = self.roster()?;
        let node = roster.member(subject)?;
        match &node.status {
            Status::Suspended => Ok(Progress::done()),
            Status::Online => self.switch(node, "suspend", &Status::Suspended),
            status => Ok(Progress::working(format!("waiting to suspend {node}: it is {status}"))),
        }
    }

    /// A node that is down is not suspended, and comes back open.
    fn open(&self, _: &Task, subject: &Subject) -> Outcome {
        let roster = self.roster()?;
        let node = roster.member(subject)?;
        match node.status {
            Status::Suspended => self.switch(node, "resume", &Status::Online),
            _ => Ok(Progress::done()),
        }
    }
}

impl Simplyblock {
    /// An error may hide an effect, and a repeat is an error, so the node is read again either way.
    fn switch(&self, node: &Node, action: &str, wanted: &Status) -> Outcome {
        let reply = self.api().switch(&node.id, action);
        if self.api().node(&node.id)?.status == *wanted {
            return Ok(Progress::done());
        }
        reply.with_context(|| format!("cannot {action} {node}"))?;
        Ok(Progress::working(format!("waiting for {node} to be {wanted}")))
    }
}
