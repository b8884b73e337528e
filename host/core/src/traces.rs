//! Everything that our work has left in a cluster, gathered by whom it belongs to.

use std::{collections::BTreeMap, sync::Arc};

use serde::Serialize;

use crate::{
    Unreadable,
    cluster::{Node, Uid},
    holds::{Holds, Owner},
    maintenance::{KIND, Request},
    slots::Ledger,
};

/// What there is of one piece of work on one node.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[expect(clippy::struct_excessive_bools, reason = "a crash or an edit can leave any of them")]
pub struct Trace {
    /// The node's name.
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
}

/// Every trace, and the nodes on which there may be more.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Traces {
    /// By node.
    pub found: Vec<Trace>,
    /// The nodes whose holds cannot be read.
    pub unreadable: BTreeMap<String, Unreadable>,
}

impl Traces {
    /// Gathers them from the three places where they are kept.
    pub fn find(nodes: &[Arc<Node>], requests: &[Request], ledger: &Ledger) -> Self {
        let (mut found, mut unreadable) = (BTreeMap::new(), BTreeMap::new());
        // One that is deleted, and kept only by someone else's finalizer, is no longer ours.
        for request in requests.iter().filter(|it| it.is_protected || !it.is_withdrawn) {
            let trace = entry(&mut found, &request.node_name, &request.owner);
            (trace.request, trace.finalizer) = (true, request.is_protected);
            trace.reason.clone_from(&request.reason);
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
                entry(&mut found, &slot.node, owner).slot = true;
            }
        }
        Self { found: found.into_values().collect(), unreadable }
    }

    /// Whether a trace can be removed with no operator, and with no knowledge but this release's.
    ///
    /// Work of another kind may have stopped storage, which an uncordon would not start.
    pub fn can_lift(&self, trace: &Trace) -> bool {
        trace.owner.kind == KIND && !self.unreadable.contains_key(&trace.node)
    }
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
    })
}

#[cfg(test)]
mod tests {
    use haulout_api::maintenance::{NodeMaintenance, NodeMaintenanceSpec};

    use haulout_api::{config::Marks, names::HOLDS_ANNOTATION};
    use jiff::Timestamp;

    use super::*;
    use crate::{
        fixtures::{apply, node, owner},
        holds::Hold,
    };

    fn held(name: &str, owner: Owner) -> Arc<Node> {
        let (mut node, since, marks) = (node(name), Timestamp::UNIX_EPOCH, Marks::default());
        let hold =
            Hold { owner, reason: "kernel".into(), since, cordon: true, marks, overridden: false };
        let edit = Holds::of(&node).unwrap().place(hold);
        apply(&mut node, edit);
        Arc::new(node)
    }

    fn request(name: &str, node: &str, is_protected: bool, is_withdrawn: bool) -> Request {
        let spec = NodeMaintenanceSpec { node_name: node.into(), ..Default::default() };
        let request = Request::of(&NodeMaintenance::new(name, spec));
        Request { owner: owner(name), is_protected, is_withdrawn, ..request }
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
    fn what_is_not_understood_is_not_lifted() {
        let mut damaged = node("n2");
        damaged.annotations.insert(HOLDS_ANNOTATION.into(), "{".into());
        let nodes = [held("n1", Owner { kind: "Later".into(), ..owner("a") }), Arc::new(damaged)];
        let traces = Traces::find(&nodes, &[request("b", "n2", true, false)], &Ledger::default());
        assert_eq!(traces.found.iter().map(|t| traces.can_lift(t)).collect::<Vec<_>>(), [false; 2]);
        assert_eq!(traces.unreadable.keys().collect::<Vec<_>>(), ["n2"]);
    }
}
