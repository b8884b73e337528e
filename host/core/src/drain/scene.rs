//! What a drain works from: the node, and what it has been asked to do there.

use std::sync::Arc;

use haulout_api::drain::DrainSettings;

use super::Patience;
use crate::{
    cluster::{Node, Tenancy},
    plugin::Question,
    slots::Ledger,
    work::{Observed, Site},
};

/// How some work wants its nodes emptied.
#[derive(Debug, Clone, Copy)]
pub struct Brief<'a> {
    /// The drain's rules.
    pub settings: &'a DrainSettings,
    /// The requester's reason.
    pub reason: &'a str,
    /// Whether the storage drivers' own pods stay.
    pub keeps_storage_pods: bool,
    /// Whether those that have finished do.
    pub keeps_finished_pods: bool,
    /// Whether the node's data is to be moved too.
    pub evacuates: bool,
    /// The drain rules, for work that a health event began.
    pub patience: Option<&'a Patience>,
}

impl<'a> Brief<'a> {
    /// A drain of all pods, which leaves the data where it is.
    pub fn new(settings: &'a DrainSettings, reason: &'a str) -> Self {
        let (keeps_storage_pods, keeps_finished_pods, evacuates, patience) = Default::default();
        Self { settings, reason, keeps_storage_pods, keeps_finished_pods, evacuates, patience }
    }
}

/// A node that is to be emptied, and the terms on which.
#[derive(Debug, Clone, Copy)]
pub struct Scene<'a> {
    /// The node.
    pub node: &'a Arc<Node>,
    /// What is on it.
    pub tenancy: &'a Tenancy,
    /// The slots, if they can be read.
    pub ledger: Option<&'a Ledger>,
    /// The revision of the set of plugins.
    pub plugins: u64,
    /// The terms.
    pub brief: Brief<'a>,
}

impl<'a> Scene<'a> {
    /// A site as a step sees it.
    pub fn of(Site { node, tenancy }: &'a Site, seen: Observed<'a>, brief: Brief<'a>) -> Self {
        Self { node, tenancy, ledger: seen.ledger.ok(), plugins: seen.plugins, brief }
    }

    /// The scene as plugins see it, given which of the tenancy's pods leave.
    pub(crate) fn question(&self, leaves: impl IntoIterator<Item = bool>) -> Question {
        Question {
            node: self.node.clone(),
            pods: self.tenancy.pods.iter().cloned().zip(leaves).collect(),
            departing: self.ledger.map(|ledger| ledger.others(self.node)).unwrap_or_default(),
            reason: self.brief.reason.into(),
            plugins: self.plugins,
            evacuates: self.brief.evacuates,
        }
    }
}
