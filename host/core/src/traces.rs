//! Everything that our work has left in a cluster, gathered by whom it belongs to.

use std::{collections::BTreeMap, sync::Arc};

use haulout_api::{
    names::{FINALIZER, LEFTOVERS_ANNOTATION},
    status::ObjectMeta,
    storage_nodes::{StorageNodeOps, ops::Stage},
    worker_drain::WorkerDrain,
};
use serde::Serialize;

use crate::{
    Unreadable,
    cluster::{Node, Uid},
    guards_left::GuardLeft,
    holds::{Holds, Owner},
    leftovers, maintenance, migration, node_drain, node_ops,
    slots::Ledger,
    worker_drain,
};

const STORAGE_KINDS: [&str; 4] =
    [node_drain::KIND, migration::KIND, worker_drain::KIND, node_ops::KIND];

/// A request of any kind.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claimant {
    owner: Owner,
    nodes: Vec<String>,
    reason: String,
    is_protected: bool,
    leftovers: Vec<String>,
}

impl Claimant {
    /// One that is deleted, and kept only by someone else's finalizer, is no longer ours.
    pub fn maintenance(request: maintenance::Request) -> Option<Self> {
        let leftovers = request.status.as_ref().map(leftovers::of_maintenance).unwrap_or_default();
        let maintenance::Request { owner, node_name, reason, is_protected, .. } = request;
        let nodes = vec![node_name];
        (is_protected || !request.is_withdrawn).then_some(Self {
            owner,
            nodes,
            reason,
            is_protected,
            leftovers,
        })
    }

    /// One that we have never taken up may be its vendor's.
    pub fn drain(request: &node_drain::Request) -> Option<Self> {
        request.filing.is_protected.then(|| Self {
            owner: request.filing.owner.clone(),
            nodes: request.nodes(),
            reason: String::new(),
            is_protected: true,
            leftovers: request.status.map(leftovers::of_drain).unwrap_or_default(),
        })
    }

    /// It has no finalizer, and no node but through its NodeDrains.
    pub fn migration(request: &migration::Request) -> Option<Self> {
        (!request.filing.is_withdrawn).then(|| Self {
            owner: request.filing.owner.clone(),
            nodes: Vec::new(),
            reason: String::new(),
            is_protected: false,
            leftovers: request.status.map(leftovers::of_migration).unwrap_or_default(),
        })
    }

    /// One that has let go of its finalizer is only a record.
    pub fn worker_drain(drain: &WorkerDrain) -> Option<Self> {
        is_protected(&drain.metadata).then(|| Self {
            owner: Owner::of(worker_drain::KIND, &drain.metadata),
            nodes: vec![worker_drain::node_name(drain).into()],
            reason: String::new(),
            is_protected: true,
            leftovers: drain.status.as_ref().map(leftovers::of_worker_drain).unwrap_or_default(),
        })
    }

    /// One that has ended is only a record, and one that we have never taken up may be its vendor's.
    pub fn operation(ops: &StorageNodeOps) -> Option<Self> {
        let is_protected = is_protected(&ops.metadata);
        let is_open = ops.checkpoint().is_some_and(|checkpoint| checkpoint.stage != Stage::Ended);
        (is_protected || (is_open && ops.metadata.deletion_timestamp.is_none())).then(|| Self {
            owner: Owner::of(node_ops::KIND, &ops.metadata),
            nodes: Vec::from_iter(node_ops::node_name(ops).map(Into::into)),
            reason: format!("{} {}", ops.spec.action, ops.spec.storage_node_ref),
            is_protected,
            leftovers: Vec::from_iter(ops.status.as_ref().and_then(leftovers::of_operation)),
        })
    }
}

fn is_protected(metadata: &ObjectMeta) -> bool {
    metadata.finalizers.iter().flatten().any(|finalizer| finalizer == FINALIZER)
}

/// What there is of one piece of work on one node.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[expect(clippy::struct_excessive_bools, reason = "a crash or an edit can leave any of them")]
pub struct Trace {
    /// The node's name. It is empty for work that has no node.
    pub node: String,
    /// The request, which may be gone.
    pub owner: Owner,
    /// Why it was made.
    pub reason: String,
    /// Whether the request still exists.
    pub request: bool,
    /// Whether it has our finalizer.
    pub finalizer: bool,
    /// Whether the node carries its hold.
    pub hold: bool,
    /// Whether it claims a slot.
    pub slot: bool,
    /// What it has done to the storage, and only a running operator can undo or finish.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub leftovers: Vec<String>,
}

/// Every trace, and the nodes on which there may be more.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Traces {
    /// By node.
    pub found: Vec<Trace>,
    /// The nodes whose holds cannot be read.
    pub unreadable: BTreeMap<String, Unreadable>,
    /// The nodes that work was abandoned on, and what it left.
    pub abandoned: BTreeMap<String, String>,
    /// What guards the storage workers' pods.
    pub guards: Vec<GuardLeft>,
}

impl Traces {
    /// Gathers them from the three places where they are kept.
    pub fn find(nodes: &[Arc<Node>], requests: &[Claimant], ledger: &Ledger) -> Self {
        let (mut found, mut unreadable) = (BTreeMap::new(), BTreeMap::new());
        for request in requests {
            let nowhere = request.nodes.is_empty().then_some("");
            for node in request.nodes.iter().map(String::as_str).chain(nowhere) {
                entry(&mut found, node, &request.owner).reason.clone_from(&request.reason);
            }
        }
        for node in nodes {
            match Holds::of(node) {
                Ok(holds) => holds.all().iter().for_each(|hold| {
                    let trace = entry(&mut found, &node.name, &hold.owner);
                    trace.hold = true;
                    trace.reason.clone_from(&hold.reason);
                }),
                Err(fault) => drop(unreadable.insert(node.name.clone(), fault)),
            }
        }
        for slot in &ledger.slots {
            for owner in &slot.claims {
                let node = if slot.rollout().is_some() { "" } else { &slot.node };
                entry(&mut found, node, owner).slot = true;
            }
        }
        for trace in found.values_mut() {
            match requests.iter().find(|request| request.owner == trace.owner) {
                Some(request) => {
                    (trace.request, trace.finalizer) = (true, request.is_protected);
                    trace.leftovers.clone_from(&request.leftovers);
                }
                None if STORAGE_KINDS.contains(&&*trace.owner.kind) => {
                    trace.leftovers.push(leftovers::UNKNOWN.into());
                }
                None => {}
            }
        }
        let mut found: Vec<Trace> = found.into_values().collect();
        // Lifting a hold would let pods back onto a node whose storage is down.
        let down = found.iter().filter(|it| it.owner.kind == worker_drain::KIND);
        let down: Vec<_> =
            down.filter(|it| !it.leftovers.is_empty()).map(|it| it.node.clone()).collect();
        for trace in found.iter_mut().filter(|trace| trace.hold && down.contains(&trace.node)) {
            trace.leftovers.push(leftovers::UNDER_CORDON.into());
        }
        let abandoned = abandoned(nodes.iter().map(|node| &**node));
        Self { found, unreadable, abandoned, guards: Vec::new() }
    }

    /// Keeps the work that bears on these nodes. It is lifted whole, so its other nodes stay too.
    pub fn narrow(&mut self, nodes: &[String]) {
        let named = self.found.iter().filter(|trace| nodes.contains(&trace.node));
        let owners: Vec<Owner> = named.map(|trace| trace.owner.clone()).collect();
        self.found.retain(|trace| owners.contains(&trace.owner));
        let is_kept = |node: &String| {
            nodes.contains(node) || self.found.iter().any(|trace| trace.node == *node)
        };
        self.unreadable.retain(|node, _| is_kept(node));
        self.abandoned.retain(|node, _| is_kept(node));
        self.guards.retain(|guard| nodes.contains(&guard.node));
    }

    /// Whether this release knows the kind of a trace's work.
    pub fn knows(trace: &Trace) -> bool {
        trace.owner.kind == maintenance::KIND || STORAGE_KINDS.contains(&&*trace.owner.kind)
    }

    /// Whether a trace can be removed with no operator, and with no knowledge but this release's.
    ///
    /// Work of another kind may have stopped storage, which an uncordon would not start.
    pub fn can_lift(&self, trace: &Trace) -> bool {
        let mut parts = self.found.iter().filter(|other| other.owner == trace.owner);
        Self::knows(trace) && parts.all(|part| !self.unreadable.contains_key(&part.node))
    }

    /// Whether the guards can go without force: no storage is left half changed, which the next
    /// drain of any other worker would add to.
    pub fn can_unguard(&self) -> bool {
        self.found.iter().all(|trace| trace.leftovers.is_empty())
    }
}

/// The nodes that work was abandoned on, and what it left.
pub fn abandoned<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> BTreeMap<String, String> {
    let note = |node: &Node| {
        Some((node.name.clone(), node.annotations.get(LEFTOVERS_ANNOTATION)?.clone()))
    };
    nodes.into_iter().filter_map(note).collect()
}

fn entry<'a>(
    found: &'a mut BTreeMap<(String, String, Uid), Trace>,
    node: &str,
    owner: &Owner,
) -> &'a mut Trace {
    found.entry((node.into(), owner.name.clone(), owner.uid.clone())).or_insert_with(|| Trace {
        node: node.into(),
        owner: owner.clone(),
        reason: String::new(),
        request: false,
        finalizer: false,
        hold: false,
        slot: false,
        leftovers: Vec::new(),
    })
}

#[cfg(test)]
mod tests {
    use haulout_api::maintenance::{NodeMaintenance, NodeMaintenanceSpec};

    use haulout_api::{
        config::Marks,
        names::HOLDS_ANNOTATION,
        worker_drain::{WorkerDrainSpec, WorkerDrainStatus, WorkerMember},
    };
    use jiff::Timestamp;

    use super::*;
    use crate::{
        fixtures::{apply, node, owner},
        holds::Hold,
        maintenance::Request,
    };

    fn held(name: &str, owner: Owner) -> Arc<Node> {
        let (mut node, since, marks) = (node(name), Timestamp::UNIX_EPOCH, Marks::default());
        let hold = Hold {
            owner,
            reason: "kernel".into(),
            since,
            cordon: true,
            marks,
            overridden: false,
            stop_storage: false,
        };
        let edit = Holds::of(&node).unwrap().place(hold);
        apply(&mut node, edit);
        Arc::new(node)
    }

    fn request(name: &str, node: &str, is_protected: bool, is_withdrawn: bool) -> Option<Claimant> {
        let spec = NodeMaintenanceSpec { node_name: node.into(), ..Default::default() };
        let request = Request::of(&NodeMaintenance::new(name, spec));
        Claimant::maintenance(Request { owner: owner(name), is_protected, is_withdrawn, ..request })
    }

    #[test]
    fn each_part_is_found_whether_or_not_the_others_remain() {
        let ledger = Ledger::default().with_claim(&owner("whole"), &node("n1"), vec![]).with_claim(
            &owner("slot"),
            &node("n3"),
            vec![],
        );
        let nodes = [held("n1", owner("whole")), held("n2", owner("hold"))];
        let requests = [
            request("whole", "n1", true, false),
            request("new", "n4", false, false),
            request("stuck", "n5", true, true),
            request("theirs", "n6", false, true),
        ];
        let requests: Vec<_> = requests.into_iter().flatten().collect();
        let traces = Traces::find(&nodes, &requests, &ledger);
        let parts = |t: &Trace| (t.owner.name.clone(), [t.request, t.finalizer, t.hold, t.slot]);
        let expected = [
            ("whole", [true, true, true, true]),
            ("hold", [false, false, true, false]),
            ("slot", [false, false, false, true]),
            ("new", [true, false, false, false]),
            ("stuck", [true, true, false, false]),
        ];
        let found: Vec<_> = traces.found.iter().map(parts).collect();
        assert_eq!(found, expected.map(|(name, parts)| (name.to_owned(), parts)));
        assert!(traces.found.iter().all(|trace| traces.can_lift(trace)));
    }

    #[test]
    fn a_drain_that_is_gone_may_have_left_anything_and_is_kept_whole() {
        let drain = Owner { kind: node_drain::KIND.into(), ..owner("batch") };
        let nodes = [held("n1", drain.clone()), held("n2", drain), held("n3", owner("other"))];
        let mut traces = Traces::find(&nodes, &[], &Ledger::default());
        traces.narrow(&["n1".into()]);
        let found: Vec<_> = traces.found.iter().map(|t| (&*t.node, t.leftovers.concat())).collect();
        assert_eq!(found, ["n1", "n2"].map(|node| (node, leftovers::UNKNOWN.into())));
    }

    #[test]
    fn a_hold_over_stopped_storage_is_half_done_until_that_is_back() {
        for is_back in [false, true] {
            let mut drain = WorkerDrain::new("n1", WorkerDrainSpec::default());
            let members = vec![WorkerMember { stopped: true, ..WorkerMember::default() }];
            drain.metadata.finalizers = Some(vec![FINALIZER.into()]);
            drain.status = Some(WorkerDrainStatus { members, is_back, ..Default::default() });
            let requests = [request("a", "n1", true, false), Claimant::worker_drain(&drain)];
            let requests: Vec<_> = requests.into_iter().flatten().collect();
            let traces = Traces::find(&[held("n1", owner("a"))], &requests, &Ledger::default());
            let clean: Vec<_> = traces.found.iter().map(|it| it.leftovers.is_empty()).collect();
            assert_eq!(clean, [is_back; 2]);
            assert_eq!(traces.can_unguard(), is_back);
        }
    }

    #[test]
    fn what_is_not_understood_is_not_lifted() {
        let mut damaged = node("n2");
        damaged.annotations.insert(HOLDS_ANNOTATION.into(), "{".into());
        let nodes = [held("n1", Owner { kind: "Later".into(), ..owner("a") }), Arc::new(damaged)];
        let traces =
            Traces::find(&nodes, request("b", "n2", true, false).as_slice(), &Ledger::default());
        assert_eq!(traces.found.iter().map(|t| traces.can_lift(t)).collect::<Vec<_>>(), [false; 2]);
        assert_eq!(traces.unreadable.keys().collect::<Vec<_>>(), ["n2"]);
    }
}
