//! The one count of nodes that are out of service by our doing.
//!
//! The ledger is a single object, replaced by compare-and-swap, so a node gets its slot in every
//! budget or in none. It grows with the nodes that are out, up to a limit, and not with the queue.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    cluster::{Node, Uid},
    holds::Owner,
    migration, node_ops,
    versioned::{Format, Unreadable},
    worker_drain,
};

/// Every node that has a slot.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    /// The slots, oldest first.
    pub slots: Vec<Slot>,
    /// For each budget that pauses between nodes, when a slot was last taken or freed in it.
    #[serde(default, rename = "changedAt", skip_serializing_if = "BTreeMap::is_empty")]
    pub changed_at: BTreeMap<String, Timestamp>,
}

/// One node's slot, shared by all the work that claims it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    /// The node's name.
    pub node: String,
    /// The node's UID.
    pub uid: Uid,
    /// The budgets and domains that covered the node then, so that relabelling it frees nothing.
    pub budgets: Vec<String>,
    /// The slot lasts until the last of these lets go.
    pub claims: Vec<Owner>,
    /// The claims, past or present, of quarantines that have given up their part in `maxParallel`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resting: Vec<Uid>,
}

impl Slot {
    /// Whether it counts in storage budgets alone, so that a broken node holds up no other work.
    pub fn is_resting(&self) -> bool {
        let rests = |it: &Owner| self.resting.contains(&it.uid) || it.kind == worker_drain::KIND;
        !self.resting.is_empty() && self.claims.iter().all(rests)
    }

    /// The migration that has it, if it is for a change to a whole backend and not for a node.
    pub fn rollout(&self) -> Option<&Owner> {
        self.claims.iter().find(|claim| claim.kind == migration::KIND)
    }

    /// About how long it is when stored. Each waiter asks this of every slot, so none is encoded.
    fn bytes(&self) -> usize {
        const PUNCTUATION: usize = 32;
        let claim = |Owner { kind, name, uid }: &Owner| kind.len() + name.len() + uid.len();
        let claims = self.claims.iter().map(|it| claim(it) + PUNCTUATION);
        let words = [&self.node, &self.uid].into_iter().chain(&self.budgets).chain(&self.resting);
        PUNCTUATION + claims.chain(words.map(|it| it.len() + 3)).sum::<usize>()
    }
}

impl Ledger {
    /// So many fit in a ConfigMap, unless their names are very long.
    pub const MOST_SLOTS: usize = 1000;
    /// The rest of a ConfigMap's MiB is for the work that joins a slot, which is never refused.
    const MOST_BYTES: usize = 448 << 10;

    /// The ledger in which no node is out.
    pub fn empty() -> &'static Self {
        static EMPTY: Ledger = Ledger { slots: Vec::new(), changed_at: BTreeMap::new() };
        &EMPTY
    }

    /// Reads a stored ledger.
    pub fn decode(json: &str) -> Result<Self, Unreadable> {
        Format::Slots.decode(json)
    }

    /// The form in which it is stored.
    pub fn encode(&self) -> String {
        Format::Slots.encode(self)
    }

    /// The first slot that `owner` claims.
    pub fn slot_of(&self, owner: &Owner) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.claims.contains(owner))
    }

    fn slot_for(&self, node: &Node) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.uid == node.uid)
    }

    /// Whether each of the nodes has a slot that is not resting, and so does not queue again.
    pub fn has_admitted(&self, nodes: &[&Node]) -> bool {
        nodes.iter().all(|node| self.slot_for(node).is_some_and(|slot| !slot.is_resting()))
    }

    /// Whether it could hold a slot for each of the nodes.
    pub fn has_room_for(&self, nodes: &[&Node]) -> bool {
        let new = nodes.iter().filter(|node| self.slot_for(node).is_none()).count();
        let bytes = || self.slots.iter().map(Slot::bytes).sum::<usize>();
        new == 0 || (self.slots.len() + new <= Self::MOST_SLOTS && bytes() <= Self::MOST_BYTES)
    }

    /// The work other than `owner` that claims a node's slot. An operation is on a storage node, which
    /// outlives its Node, so one that began under a namesake counts too.
    pub fn rivals<'a>(
        &'a self,
        owner: &'a Owner,
        node: &'a Node,
    ) -> impl Iterator<Item = &'a Owner> {
        self.slots.iter().filter(|slot| slot.node == node.name).flat_map(move |slot| {
            let is_rival = move |claim: &&Owner| {
                *claim != owner && (slot.uid == node.uid || claim.kind == node_ops::KIND)
            };
            slot.claims.iter().filter(is_rival)
        })
    }

    /// The names of the nodes with a slot, other than `node`.
    pub fn others(&self, node: &Node) -> BTreeSet<String> {
        let others = self.slots.iter().filter(|it| it.uid != node.uid && it.rollout().is_none());
        others.map(|slot| slot.node.clone()).collect()
    }

    /// The ledger with `owner` claiming a slot for `node` too. The budgets say whether it may.
    #[must_use]
    pub fn with_claim(&self, owner: &Owner, node: &Node, budgets: Vec<String>) -> Self {
        let mut ledger = self.clone();
        match ledger.slots.iter_mut().find(|slot| slot.uid == node.uid) {
            Some(slot) if slot.claims.contains(owner) => {}
            Some(slot) => {
                slot.claims.push(owner.clone());
                // The first claim may have been made before the node's backend was read.
                for budget in budgets {
                    if !slot.budgets.contains(&budget) {
                        slot.budgets.push(budget);
                    }
                }
            }
            None => ledger.slots.push(Slot {
                node: node.name.clone(),
                uid: node.uid.clone(),
                budgets,
                claims: vec![owner.clone()],
                resting: Vec::new(),
            }),
        }
        ledger
    }

    /// The ledger with `owner`'s slot for a deleted node in these budgets alone, or else freed.
    #[must_use]
    pub fn narrowed(mut self, owner: &Owner, node: &Uid, budgets: &[String]) -> Self {
        self.slots.retain_mut(|slot| {
            if slot.uid == *node && slot.claims.contains(owner) {
                slot.budgets.retain(|budget| budgets.contains(budget));
                slot.claims.retain(|claim| claim != owner || !budgets.is_empty());
            }
            !slot.claims.is_empty()
        });
        self
    }

    /// The ledger with `owner`'s claim at rest, unless it has none that is not.
    pub fn with_rest(&self, owner: &Owner) -> Option<Self> {
        let is_active = |it: &Slot| it.claims.contains(owner) && !it.resting.contains(&owner.uid);
        let (index, mut ledger) = (self.slots.iter().position(is_active)?, self.clone());
        let Slot { claims, resting, .. } = &mut ledger.slots[index];
        resting.retain(|uid| claims.iter().any(|claim| claim.uid == *uid));
        resting.push(owner.uid.clone());
        Some(ledger)
    }

    /// Whether a node's slot [is resting](Slot::is_resting).
    pub fn is_resting(&self, node: &Node) -> bool {
        self.slot_for(node).is_some_and(Slot::is_resting)
    }

    /// The ledger without `owner`'s claim.
    #[must_use]
    pub fn without_claim(&self, owner: &Owner) -> Self {
        let mut ledger = self.clone();
        ledger.slots.retain_mut(|slot| {
            slot.claims.retain(|claim| claim != owner);
            !slot.claims.is_empty()
        });
        ledger
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{node, owner};

    #[test]
    fn a_node_keeps_one_slot_until_its_last_claim_goes() {
        let ledger = Ledger::default()
            .with_claim(&owner("a"), &node("n1"), vec!["gpus".into()])
            .with_claim(&owner("b"), &node("n1"), vec![])
            .without_claim(&owner("a"));
        let stored = concat!(
            r#"{"version":1,"slots":[{"node":"n1","uid":"uid-n1","budgets":["gpus"],"#,
            r#""claims":[{"kind":"NodeMaintenance","name":"b","uid":"uid-b"}]}]}"#
        );
        assert_eq!(ledger.encode(), stored);
        assert_eq!(Ledger::decode(stored).unwrap().without_claim(&owner("b")), Ledger::default());
    }
}
