//! Turns scheduling off and on. A node that someone else had closed stays closed.

use haulout_sdk::driver::{Outcome, Placement, Progress, Subject, Task};

use crate::objects::{NODES, Node};
use crate::switches::{Change, Closer, Eviction};
use crate::{Longhorn, Result};

impl Placement for Longhorn {
    fn close(&self, _: &Task, subject: &Subject) -> Outcome {
        let node = self.node(subject)?;
        // Taking over from an evacuation keeps its cancellation from opening the node.
        if node.spec.allow_scheduling || node.is_closed_for(Closer::Evacuation) {
            return self.change(&node, Change::Close(Closer::Placement), Progress::done());
        }
        Ok(Progress::done())
    }

    fn open(&self, task: &Task, subject: &Subject) -> Outcome {
        let node = self.node(subject)?;
        if !matches!(node.eviction(), Eviction::None | Eviction::Foreign) {
            let survey = self.survey()?;
            let node = survey.nodes.get(&subject.member).ok_or_else(|| self.no_such(subject))?;
            let step = self.wind_down(task, &survey, node)?;
            return Ok(step.unwrap_or_else(|| Progress::working("the eviction has ended")));
        }
        if node.is_closed_by_us() {
            return self.change(&node, Change::Reopen, Progress::done());
        }
        Ok(Progress::done())
    }
}

impl Longhorn {
    fn node(&self, subject: &Subject) -> Result<Node> {
        let node = NODES.in_namespace(&self.namespace).get(&subject.member)?;
        node.ok_or_else(|| self.no_such(subject))
    }
}
