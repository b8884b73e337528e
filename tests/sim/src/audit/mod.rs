//! The invariants. Each is judged from the world as it truly is, at the moment at which a write
//! lands, and none with the core's own logic.
//!
//! The operator cannot act on what it cannot know. So a change by someone else counts against it
//! only if it came more than [`GRACE`] before the step began, or at all before it where the step
//! must rest on a direct reading. Its own changes always count.

mod budgets;
mod holds;
mod leftovers;
mod outline;
mod pods;
mod rolls;
mod status;
mod storage;
mod waits;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use haulout_api::node_drain::NodeDrain;
use haulout_core::{cluster::Node, holds::Owner};
pub use outline::Audited;

use crate::{
    Coverage, Millis,
    history::Fault,
    world::{Act, Resource, World, index_of},
};

/// How old an answer or a reading may be when it is acted on: a second, after a quarter in which
/// it may have been shared, with a quarter for a clock's unnoticed jump, and some latency.
const GRACE: Millis = 1650;

/// Something that must hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Invariant {
    /// No configured budget is exceeded by our action.
    Budgets,
    /// Nor is a backend's tolerance, and no volume loses its last healthy replica.
    Tolerance,
    /// Nor is the circuit breaker's limit.
    Breaker,
    /// We lift only what we set and no hold asks for, yield to an uncordon, and spare a namesake.
    Holds,
    /// Nothing is cordoned, evicted, stopped or moved for planned work before the checks pass.
    Preflight,
    /// Only the pod that was seen leaves, from a node that we hold, and past no budget unasked.
    Evictions,
    /// `Drained` means that the machine may be switched off.
    Drained,
    /// No node is removed or wiped while it has a replica, and no snapshot is deleted unasked.
    Data,
    /// Intent is stored before its effect, survives a restart, and takes effect once.
    Intent,
    /// Each wait is named truly, in a status and in an Event, and one on a backend has a deadline.
    Waits,
    /// Once things settle, nothing is written.
    Rest,
    /// Work that is withdrawn leaves nothing behind, and waits for no check.
    Leftovers,
    /// No step panics.
    NoPanic,
}

/// An invariant that was broken.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Violation {
    /// Which.
    pub invariant: Invariant,
    /// How.
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.invariant, self.detail)
    }
}

/// What the audit remembers. Work is known by its UID.
#[derive(Default)]
pub struct Audit {
    pub violation: Option<Violation>,
    pub coverage: Coverage,
    /// The work that has ever had its finalizer.
    pub protected: BTreeSet<String>,
    /// The waits that this leader has stored, and those that have had an Event: the work, and the
    /// reason. A crash between a status and its Events loses those.
    pub stored_waits: BTreeSet<(String, String)>,
    announced: BTreeSet<(String, String)>,
    /// The tests that were created while two replicas led. Each goes only with its request.
    contested_jobs: BTreeSet<String>,
    /// Whether any clock has been set.
    pub has_skew: bool,
    /// When the breaker should have counted each node since its last reset, by the true clock.
    pub cordons: BTreeMap<usize, Millis>,
    /// The last of those times at which two replicas led.
    contested_cordon_at: Option<Millis>,
    nodes: Vec<Dossier>,
    /// When each piece of work decided to claim its slots.
    claims: BTreeMap<String, Millis>,
    /// Each claim, by the limits that were in force for it.
    pub admissions: Vec<Act>,
    /// The calls that each piece of work has ever stored its intent to make.
    intents: BTreeSet<(String, &'static str)>,
    /// When the driver last told each piece of work that it was not done.
    stalled_at: BTreeMap<String, Millis>,
    /// The work for which a call to the driver has failed.
    pub hindered: BTreeSet<String>,
    /// The work whose claims were in a ledger that someone deleted, or were freed while two replicas led.
    lost_claims: BTreeSet<String>,
    /// The operations that have freed their slot with their storage running, whatever their status says.
    stood_down: BTreeSet<String>,
    /// The work that a person has dropped as it stood.
    dropped: BTreeSet<String>,
    /// When each drain began, by its name.
    began_at: BTreeMap<String, Millis>,
    /// The pods beside which a replacement has been ready.
    replaced: BTreeSet<String>,
    /// When work that knew of a pause last took or freed a slot.
    paused_at: Option<Millis>,
    /// When two replicas last led at once.
    two_leaders_until: Option<Millis>,
}

/// What is known of one node.
#[derive(Default)]
struct Dossier {
    holds: Vec<holds::Held>,
    /// The taints and labels that we have set.
    our_marks: BTreeSet<String>,
    /// The work that has asked for a cordon which someone else has lifted.
    overridden: BTreeSet<String>,
    /// Whether the cordon that someone last lifted was not ours. Once it is back, nothing tells of that.
    lost_foreign_cordon: bool,
    /// The work that held an earlier Node of this name.
    bereaved: BTreeSet<String>,
    /// When each piece of work ceased to hold it.
    released_at: BTreeMap<String, Millis>,
    /// When someone else last changed whether it is available.
    disturbed_at: Millis,
    /// When a fault that calls for a repair was last known to be open.
    faulty_until: Millis,
    /// The rolls that have seen its action through.
    rolled_by: BTreeSet<String>,
    is_out: bool,
    slot: budgets::Terms,
}

impl Audit {
    pub fn new(nodes: usize) -> Self {
        Self { nodes: (0..nodes).map(|_| Dossier::default()).collect(), ..Self::default() }
    }
}

impl Act {
    /// Whether the step must have known of something that others did at this time.
    fn knows_of(&self, time: Millis) -> bool {
        time + GRACE < self.decided_at
    }
}

impl World {
    pub fn violate(&mut self, invariant: Invariant, detail: String) {
        if self.audit.violation.is_none() {
            self.note(|| format!("VIOLATION of {invariant:?}: {detail}"));
            self.audit.violation = Some(Violation { invariant, detail });
        }
    }

    /// Reports the breach, if there is one.
    fn require(&mut self, invariant: Invariant, act: &Act, breach: Option<String>) {
        if let Some(breach) = breach {
            self.violate(invariant, format!("{} {breach}", act.owner));
        }
    }

    pub fn note_two_leaders(&mut self, overlap: Millis) {
        if overlap > 0 {
            self.audit.two_leaders_until = Some(self.now + overlap);
        }
    }

    pub fn has_had_two_leaders(&self) -> bool {
        self.audit.two_leaders_until.is_some()
    }

    /// Whether two replicas led when the step began, or have since.
    fn is_contested(&self, act: &Act) -> bool {
        self.audit.two_leaders_until.is_some_and(|until| act.decided_at <= until)
    }

    /// Someone else has cordoned or uncordoned a node, or switched it on or off.
    pub fn note_foreign_change(&mut self, node: usize) {
        self.audit.nodes[node].disturbed_at = self.now;
    }

    /// Someone else has lifted a cordon, which may not have been ours.
    pub fn note_uncordon(&mut self, node: usize, was_foreign: bool) {
        let dossier = &mut self.audit.nodes[node];
        dossier.lost_foreign_cordon = was_foreign;
        for hold in dossier.holds.iter().filter(|hold| hold.cordon) {
            if dossier.overridden.insert(hold.owner.uid.clone()) {
                dossier.released_at.insert(hold.owner.uid.clone(), self.now);
            }
        }
    }

    pub fn note_lost_node(&mut self, node: usize) {
        // The record of its cordon goes with it, so a new leader may not count that.
        self.audit.cordons.remove(&node);
        let old = std::mem::take(&mut self.audit.nodes[node]);
        let dossier = &mut self.audit.nodes[node];
        let holders = old.holds.into_iter().map(|hold| hold.owner.uid);
        dossier.bereaved = holders.collect();
        dossier.released_at = old.released_at;
        dossier.released_at.extend(dossier.bereaved.iter().map(|uid| (uid.clone(), self.now)));
        dossier.bereaved.extend(old.bereaved);
        (dossier.disturbed_at, dossier.faulty_until) = (self.now, self.now);
        // Whatever was done to its storage stays as it is: a namesake is left alone.
        self.storage.bays[node].is_left_as_is = true;
    }

    /// A request has been removed together with its finalizer, so nothing is rolled back.
    pub fn note_purge(&mut self, owner: &Owner, nodes: &[String]) {
        self.audit.dropped.insert(owner.uid.clone());
        for node in nodes.iter().map(|name| index_of(name)) {
            self.storage.bays[node].is_left_as_is = true;
        }
    }

    pub fn note_abandonment(&mut self, drain: &NodeDrain) {
        self.note(|| format!("> abandons {}", drain.name()));
        self.note_purge(&drain.owner(), &haulout_core::Procedure::nodes(drain));
    }

    /// A monitor has been told that its oldest event is stored, having sent it for this Node.
    pub fn note_acknowledgement(&mut self, node: usize, addressee: Option<&Node>) {
        let is_same = addressee.zip(self.node(node)).is_some_and(|(then, now)| then.uid == now.uid);
        let machine = &mut self.machines[node];
        let Some((fault, is_healthy)) = machine.outbox.pop_front() else { return };
        if fault == Fault::Drain {
            self.audit.nodes[node].faulty_until = self.now;
        }
        if is_healthy {
            machine.faults.remove(&fault);
        } else if is_same {
            machine.faults.insert(fault);
        } else if self.node(node).is_some_and(|it| holds::records(it, fault)) {
            self.machines[node].faults.insert(fault);
        }
    }
}
