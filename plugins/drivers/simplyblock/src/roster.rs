//! The cluster and its storage nodes, with which every call begins.

use haulout_sdk::driver::{Failure, Subject};
use haulout_sdk::text;

use crate::api::{Cluster, Node, Status};
use crate::{Result, Simplyblock};

pub const UNREADABLE: &str =
    "simplyblock answers 500 about its cluster, as it does while it removes a node";

pub struct Roster {
    /// `None` while it is [`UNREADABLE`].
    pub cluster: Option<Cluster>,
    /// Without those that were removed.
    pub nodes: Vec<Node>,
}

impl Simplyblock {
    pub fn roster(&self) -> Result<Roster> {
        let (cluster, mut nodes) = (self.api().cluster()?, self.api().nodes()?);
        nodes.retain(|node| node.status != Status::Removed);
        Ok(Roster { cluster, nodes })
    }
}

impl Roster {
    pub fn get(&self, id: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.id == id)
    }

    pub fn member(&self, Subject { member, node, .. }: &Subject) -> Result<&Node> {
        self.get(member).ok_or_else(|| {
            Failure::invalid(format!("simplyblock has no storage node {member} on {node}"))
        })
    }

    pub fn peers<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Node> + Clone {
        self.nodes.iter().filter(|peer| peer.id != node.id)
    }

    /// The backend lets one node at a time stop or start.
    pub fn busy_peer<'a>(&'a self, node: &'a Node) -> Option<&'a Node> {
        self.peers(node).find(|peer| matches!(peer.status, Status::InShutdown | Status::InRestart))
    }

    /// Why no volume can begin to move and no node be removed just now.
    pub fn unrest(&self) -> Option<String> {
        match &self.cluster {
            None => Some(UNREADABLE.into()),
            Some(it) if it.status != "active" => Some(format!("the cluster is {}", it.status)),
            Some(it) => it.is_re_balancing.then(|| "the cluster is rebalancing".into()),
        }
    }
}

/// Such as `a_8080 is offline and b_8080 is suspended`.
pub fn conditions(nodes: &[&Node]) -> String {
    text::list(nodes.iter().map(|node| node.condition()))
}
