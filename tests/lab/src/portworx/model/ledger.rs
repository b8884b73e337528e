//! What has happened, and what should not have.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Cluster, Format, MemberRef};

/// Something that took effect. Nodes have their Kubernetes names, and volumes their own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the fields are names, as said above")]
pub enum Effect {
    /// A volume was raised to `level` by a replica on the node.
    Raised { volume: String, node: String, level: usize },
    /// A volume was lowered to `level` by giving up its replica on the node.
    Lowered { volume: String, node: String, level: usize },
    /// A volume or a snapshot was deleted.
    Deleted { volume: String },
    /// New attachments were forbidden.
    AttachmentsDisabled { node: String },
    /// They were allowed again.
    AttachmentsEnabled { node: String },
    /// An attachment job was submitted.
    AttachmentJob { node: String },
    /// An attachment job deleted a pod, named `NAMESPACE/NAME`.
    PodDeleted { pod: String },
    /// A rebalance job was submitted.
    Rebalance,
    /// Portworx stopped, or entered maintenance, on request.
    Stopped { node: String },
    /// Portworx came online on request.
    Started { node: String },
    /// Portworx restarted because the `StorageCluster` changed.
    Rolled { node: String },
    /// The removal of the node's member was accepted.
    Removed { node: String },
    /// Portworx was uninstalled, and its data kept.
    Uninstalled { node: String },
    /// The node's drives and identity were wiped.
    Wiped { node: String },
    /// The cloud-drive entry of the node's member was cleared.
    DrivesReleased { node: String },
    /// The node joined as a new member.
    Joined { node: String, format: Format },
}

/// Harm that a client did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are the names of a volume and a node")]
pub enum Loss {
    /// The volume's only complete copy was destroyed.
    LastReplica { volume: String, node: String },
    /// The volume's only usable copy was stopped or given up, though another may come back.
    LastHealthyReplica { volume: String, node: String },
    /// The volume was deleted.
    Volume { volume: String },
    /// Half of the storage members or more were down once this node was.
    Quorum { node: String },
    /// Half of KVDB or more was down once this node was.
    KvdbQuorum { node: String },
}

#[derive(Default)]
pub(in crate::portworx) struct Ledger {
    /// Each with the member that it befell, since a rebuilt node starts afresh.
    effects: Vec<(Effect, Option<MemberRef>)>,
    /// How many of them, from the first, may happen again.
    repeatable: usize,
    pub losses: Vec<Loss>,
    pub violations: Vec<String>,
    /// The volumes that a client deleted.
    pub(super) deleted: Vec<String>,
}

impl Ledger {
    pub fn record(&mut self, effect: Effect, member: Option<MemberRef>) {
        self.effects.push((effect, member));
    }

    /// A client that retries is blamed once.
    pub fn violation(&mut self, text: String) {
        if !self.violations.contains(&text) {
            self.violations.push(text);
        }
    }

    pub fn effects(&self) -> Vec<Effect> {
        self.effects.iter().map(|(effect, _)| effect.clone()).collect()
    }

    pub fn allow_replay(&mut self) {
        self.repeatable = self.effects.len();
    }

    pub fn repeats(&self) -> Vec<Effect> {
        let mut seen = BTreeSet::new();
        let repeats = self.effects[self.repeatable..].iter().filter(|entry| !seen.insert(*entry));
        let asked_for = repeats.filter(|(effect, _)| !matches!(effect, Effect::Rolled { .. }));
        asked_for.map(|(effect, _)| effect.clone()).collect()
    }
}

impl Cluster {
    /// Records an effect on a member, given its node's name.
    pub(super) fn record(&mut self, member: MemberRef, effect: impl FnOnce(String) -> Effect) {
        self.ledger.record(effect(self.node_of(member).to_owned()), Some(member));
    }
}
