//! Storage drivers.
//!
//! Implement [`Plugin`] and [`Inventory`], add whichever other traits the backend can honour, and
//! name those in [`export_driver!`](crate::export_driver).
//!
//! A method that takes a [`Task`] asks for a state, not for an action. It looks at the backend, takes
//! at most a short step towards that state, and returns. The host repeats it until it is done, and
//! may repeat it afterwards. Any reply may be lost, so look before each write whether it was made.

mod cursor;
pub(crate) mod export;
mod outcome;

use schemars::JsonSchema;
use serde::Deserialize;

pub use self::cursor::Cursor;
pub use self::outcome::Outcome;
use crate::backend::{Cluster, Volume};
pub use crate::bindings::conversion::Assessment;
pub use crate::bindings::evacuation::{Order, Wish};
pub use crate::bindings::inventory::{PodSelector, Reading, Traits};
pub use crate::bindings::wit::driver::{Failure, FailureKind, Progress, State, Subject, Task};
use crate::{Finding, Plugin, Request};

/// Reads the backend. The one trait that a driver must have. It may not write.
pub trait Inventory: Plugin {
    /// How the host must treat this backend's nodes. It may use no import but the log.
    fn describe_backend(&self) -> Traits;

    /// The backend as it is now. Never answer from memory: the host wipes disks on the strength of it.
    fn read(&self) -> Result<Reading, Failure>;
}

/// The backend's own preflight checks. It may not write.
pub trait Checks: Inventory {
    /// Runs the checks that apply to the workflow, if any do, for a node that has a member.
    ///
    /// An [`Answer`](crate::Answer) converts into findings.
    fn check(&self, request: &Request) -> Result<Vec<Finding>, Failure>;
}

/// Stops and starts a member, and keeps its data.
pub trait Power: Inventory {
    /// Done when the member is offline.
    fn stop(&self, task: &Task, subject: &Subject) -> Outcome;

    /// Done when it is online and no earlier `stop` can still take effect.
    fn start(&self, task: &Task, subject: &Subject) -> Outcome;
}

/// Controls whether applications can use volumes through a member.
pub trait Attachments: Inventory {
    /// Done when none is attached there, and none can be. The host has evicted their pods by then.
    fn detach(&self, task: &Task, subject: &Subject) -> Outcome;

    /// Done when volumes can be attached there again.
    fn allow(&self, task: &Task, subject: &Subject) -> Outcome;
}

/// Controls whether new replicas are placed on a member.
pub trait Placement: Inventory {
    /// Done when none will be.
    fn close(&self, task: &Task, subject: &Subject) -> Outcome;

    /// Done when they may be.
    fn open(&self, task: &Task, subject: &Subject) -> Outcome;
}

/// Changes how many replicas volumes have. A volume that no longer exists counts as done.
pub trait Replication: Inventory {
    /// Done when none of the volumes has a replica on the member, each having given that one up.
    ///
    /// No replica may be dropped unless all the volume's others are healthy, and there is one.
    fn lower(&self, task: &Task, subject: &Subject, volumes: &[String]) -> Outcome;

    /// Done when each volume has at least `count` healthy replicas. The member is the first choice.
    fn raise(&self, task: &Task, subject: &Subject, volumes: &[String], count: u32) -> Outcome;
}

/// Moves the data off a member.
pub trait Evacuation: Inventory {
    /// Done when the member has no replica, and each volume that had one is back at its replication.
    ///
    /// The host follows the state that is returned, so someone may also pause or cancel in the backend.
    fn evacuate(&self, task: &Task, subject: &Subject, order: &Order) -> Outcome;
}

/// Takes a member out of the backend for good.
pub trait Membership: Inventory {
    /// Says whether the backend would let the member go once its data had left. It may not write.
    ///
    /// The default suits a backend with no rules of its own, such as on failure domains.
    fn vet(&self, _subject: &Subject) -> Result<Vec<Finding>, Failure> {
        Ok(Vec::new())
    }

    /// Done when the backend no longer lists it. Fails with `endangers-data` while it has a replica.
    fn remove(&self, task: &Task, subject: &Subject) -> Outcome;
}

/// Gives a node a new, empty store. The subject is the member that was removed from it.
pub trait Rebuild: Inventory {
    /// Done when the node's drives are blank. Fails with `endangers-data` while it has any member.
    fn wipe(&self, task: &Task, subject: &Subject) -> Outcome;

    /// Done when no wipe can still begin. The host calls it when the work has failed during `wipe`,
    /// as nothing then watches the node. One that is running may be left to end.
    ///
    /// The default suits a `wipe` that leaves nothing queued.
    fn call_off(&self, _task: &Task, _subject: &Subject) -> Outcome {
        Ok(Progress::done())
    }

    /// Done when the backend has forgotten the member's cloud drives. Called only if it had some.
    fn release_drives(&self, task: &Task, subject: &Subject) -> Outcome;

    /// Done when the backend lists a member on the node again, most likely under a new id.
    fn provision(&self, task: &Task, subject: &Subject) -> Outcome;
}

/// Readies the backend so that rebuilt members come back in a new format.
pub trait Conversion: Inventory {
    /// Says what a conversion would meet. It may not write.
    fn assess(&self) -> Result<Assessment, Failure>;

    /// Done when a member that is rebuilt from now on gets the new format, and all are online.
    fn prepare(&self, task: &Task) -> Outcome;

    /// Done when what only the conversion needed is gone. With `mixed`, some keep the old format.
    fn finish(&self, task: &Task, mixed: bool) -> Outcome;
}

/// The vendor's resource that a backend's entry names.
///
/// The host passes it as the setting `storageCluster`. A driver that has no use for it leaves the
/// field out.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct StorageCluster {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl Reading {
    /// A reading that is known to have every volume.
    pub fn new(cluster: Cluster, volumes: impl IntoIterator<Item = Volume>) -> Self {
        Self { cluster, volumes: volumes.into_iter().collect(), doubt: None }
    }
}

impl PodSelector {
    /// The pods in a namespace that have all of these labels.
    pub fn new(namespace: &str, labels: &[(&str, &str)]) -> Self {
        let mut labels: Vec<_> =
            labels.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        labels.sort();
        Self { namespace: namespace.into(), labels }
    }
}

impl Order {
    /// An order that leaves the targets to the driver, and deletes nothing.
    pub fn new(wish: Wish) -> Self {
        let (targets, avoid, destinations, keep, discard) = Default::default();
        Self { wish, targets, avoid, destinations, keep, discard, delete_snapshots: false }
    }

    /// Whether a volume must stay for now.
    pub fn keeps(&self, volume: &str) -> bool {
        self.keep.iter().any(|id| id == volume)
    }

    /// Whether a volume is to be deleted, not moved.
    pub fn discards(&self, volume: &str) -> bool {
        self.discard.iter().any(|id| id == volume)
    }

    /// Whether a member may receive a volume.
    pub fn allows(&self, volume: &str, member: &str) -> bool {
        let is_member = |id: &String| id == member;
        let wanted = match crate::types::lookup(&self.destinations, volume) {
            Some(destination) => destination == member,
            None => self.targets.is_empty() || self.targets.iter().any(is_member),
        };
        wanted && !self.avoid.iter().any(is_member)
    }
}
