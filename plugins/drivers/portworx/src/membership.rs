//! Removes a node from the cluster.

use haulout_sdk::driver::{Failure, Membership, Outcome, Progress, Subject, Task};
use haulout_sdk::text;

use crate::Portworx;
use crate::api::node;
use crate::note::Note;
use crate::survey::Survey;

const DECOMMISSION: &str = "STATUS_DECOMMISSION";

impl Membership for Portworx {
    fn remove(&self, task: &Task, subject: &Subject) -> Outcome {
        let (roster, Subject { member, node, .. }) = (self.roster()?, subject);
        if roster.get(member).is_none() {
            return Ok(Progress::done());
        }
        let status = roster.member(subject)?.status().to_owned();
        let removing = Progress::working(format!("waiting for Portworx to forget {node}"));
        let agreed = Note::RemovalAgreed { task: task.id.clone() };
        let removing = removing.noting(&agreed);
        if task.recall::<Note>()?.map_or(status == DECOMMISSION, |note| note == agreed) {
            return Ok(removing);
        }

        Survey::of(roster)?.require_empty(member)?;
        let still_up = Progress::working(format!("waiting for Portworx on {node} to be offline"));
        if !matches!(status.as_str(), "STATUS_OFFLINE" | "STATUS_MAINTENANCE" | DECOMMISSION) {
            return Ok(still_up);
        }

        let objection = node::remove(member)?;
        let says = |words| objection.contains(words);
        let refusal = format!("Portworx will not remove {node}: {}", text::clip(&objection));
        if says("without data loss") {
            Err(Failure::endangers_data(refusal))
        } else if objection.is_empty() || says("remove is pending") {
            Ok(removing)
        } else if says("must be offline") {
            Ok(still_up)
        } else if says("does not exist") && self.roster()?.get(member).is_none() {
            // Any failure to look the node up reads the same, so only the list can tell.
            Ok(Progress::done())
        } else {
            Err(Failure::unavailable(refusal))
        }
    }
}
