//! A node's `allowScheduling` and `evictionRequested`, and who set them.
//!
//! Each change carries an annotation in the same patch, so that no crash or lost reply can leave
//! the driver unsure of what is its own to undo.

use haulout_sdk::driver::{Failure, Outcome, Progress, Subject};
use haulout_sdk::kubernetes::{Conflict, Refused};
use serde_json::{Value, json};

use crate::Longhorn;
use crate::objects::{NODES, Node};

/// Names the [`Closer`].
pub const CLOSED_FOR: &str = "haulout.dev/closed-for";
/// Holds the id of the task that asked for the eviction, or [`WITHDRAWN`].
pub const EVICTION: &str = "haulout.dev/eviction";
/// No task has this id, as it is not fit for a label's value.
const WITHDRAWN: &str = "(withdrawn)";

/// The call that turned scheduling off.
#[derive(Clone, Copy)]
pub enum Closer {
    Placement,
    Evacuation,
}

impl Closer {
    fn name(self) -> &'static str {
        match self {
            Self::Placement => "placement",
            Self::Evacuation => "evacuation",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Eviction<'a> {
    None,
    Ours,
    /// Someone else asked for it.
    Foreign,
    /// The driver has taken its request back, and Longhorn may not have noticed yet.
    Withdrawn,
    /// Someone else has taken back the request of this task.
    Overruled(&'a str),
}

#[derive(Clone, Copy)]
pub enum Change<'a> {
    Close(Closer),
    /// Undoes `Close`. An eviction of someone else's keeps the node closed, as Longhorn demands.
    Reopen,
    /// Asks for the eviction in the name of a task.
    Request(&'a str),
    Withdraw,
    /// Removes the last trace of a request.
    Forget,
}

impl Node {
    pub fn is_closed_by_us(&self) -> bool {
        self.metadata.annotations.contains_key(CLOSED_FOR)
    }

    pub fn is_closed_for(&self, closer: Closer) -> bool {
        self.metadata.annotations.get(CLOSED_FOR).is_some_and(|it| it == closer.name())
    }

    pub fn eviction(&self) -> Eviction<'_> {
        let note = self.metadata.annotations.get(EVICTION).map(String::as_str);
        match (self.spec.eviction_requested, note) {
            (true, None | Some(WITHDRAWN)) => Eviction::Foreign,
            (true, Some(_)) => Eviction::Ours,
            (false, None) => Eviction::None,
            (false, Some(WITHDRAWN)) => Eviction::Withdrawn,
            (false, Some(task)) => Eviction::Overruled(task),
        }
    }
}

impl Longhorn {
    /// Changes a node that is still as it was read, and then answers `progress`.
    pub(crate) fn change(&self, node: &Node, change: Change, progress: Progress) -> Outcome {
        let (spec, annotations): (Value, Value) = match change {
            Change::Close(by) => {
                (json!({"allowScheduling": false}), json!({CLOSED_FOR: by.name()}))
            }
            Change::Reopen => (
                json!({"allowScheduling": !node.spec.eviction_requested}),
                json!({CLOSED_FOR: null, EVICTION: null}),
            ),
            Change::Request(task) => (json!({"evictionRequested": true}), json!({EVICTION: task})),
            Change::Withdraw => (json!({"evictionRequested": false}), json!({EVICTION: WITHDRAWN})),
            Change::Forget => (json!({}), json!({EVICTION: null})),
        };
        let version = &node.metadata.resource_version;
        let metadata = json!({"resourceVersion": version, "annotations": annotations});
        let patch = json!({"metadata": metadata, "spec": spec});
        match NODES.in_namespace(&self.namespace).patch(node.name(), &patch) {
            Ok(_) => Ok(progress),
            Err(error) if error.is::<Conflict>() || asks_for_patience(&error) => {
                Ok(Progress::working(format!("waiting for Longhorn to update {}", node.name())))
            }
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) fn no_such(&self, Subject { member, .. }: &Subject) -> Failure {
        Failure::invalid(format!("Longhorn has no node {member} in namespace {}", self.namespace))
    }
}

/// Longhorn's webhook refuses every edit of a node until its status lists the disks of its spec.
fn asks_for_patience(error: &haulout_sdk::Error) -> bool {
    error.downcast_ref::<Refused>().is_some_and(|it| it.to_string().contains("retry later"))
}
