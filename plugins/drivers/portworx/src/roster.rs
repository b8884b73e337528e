//! The members of the cluster that the `StorageCluster` describes.

use std::collections::BTreeMap;

use haulout_sdk::backend::Voter;
use haulout_sdk::driver::{Failure, Subject};

use crate::api::node::{self, Identity, Node};
use crate::api::volume::Volume;
use crate::api::{GATEWAY, kvdb};
use crate::machine::Machine;
use crate::storage_cluster::StorageCluster;
use crate::{Portworx, Result};

pub struct Roster {
    pub cluster: StorageCluster,
    pub identity: Identity,
    nodes: BTreeMap<String, Node>,
    /// From each node's addresses to its id.
    addresses: BTreeMap<String, Vec<String>>,
}

impl Portworx {
    pub fn roster(&self) -> Result<Roster> {
        let (cluster, identity) = (self.storage_cluster()?, node::identity()?);
        require_same(&cluster, &identity)?;
        let mut nodes = node::list()?;
        name_the_nameless(&mut nodes)?;
        let mut addresses = BTreeMap::<_, Vec<_>>::new();
        for Node { id, mgmt_ip, data_ip, .. } in &nodes {
            for address in [mgmt_ip].into_iter().chain((data_ip != mgmt_ip).then_some(data_ip)) {
                addresses.entry(address.clone()).or_default().push(id.clone());
            }
        }
        let nodes = nodes.into_iter().map(|node| (node.id.clone(), node)).collect();
        Ok(Roster { cluster, identity, nodes, addresses })
    }
}

/// Another cluster's gateway would say of every node here that it has no member and no data.
fn require_same(cluster: &StorageCluster, Identity { id, name, .. }: &Identity) -> Result<()> {
    if id.is_empty() && name.is_empty() {
        return Err(Failure::unavailable("Portworx does not say which cluster it is"));
    }
    let (wanted, uid) = (cluster.cluster_id(), &cluster.status.cluster_uid);
    if name == wanted || id == wanted || (!uid.is_empty() && id == uid) {
        return Ok(());
    }
    Err(Failure::refused(format!(
        "endpoint `{GATEWAY}` serves Portworx cluster `{name}`, but the StorageCluster is for \
         `{wanted}`; correct the URL or `storageCluster`"
    )))
}

fn name_the_nameless(nodes: &mut [Node]) -> Result<()> {
    if nodes.iter().all(|node| !node.scheduler_node_name.is_empty()) {
        return Ok(());
    }
    let machines = Machine::list("")?;
    for node in nodes.iter_mut().filter(|node| node.scheduler_node_name.is_empty()) {
        let known_as = [&node.hostname, &node.mgmt_ip, &node.data_ip];
        let mut matches = machines.iter().filter(|it| known_as.iter().any(|a| it.answers_to(a)));
        if let (Some(machine), None) = (matches.next(), matches.next()) {
            node.scheduler_node_name = machine.name().into();
        }
    }
    Ok(())
}

impl Roster {
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values()
    }

    pub fn get(&self, id: &str) -> Option<&Node> {
        self.nodes.get(id)
    }

    /// The members on a Kubernetes node.
    pub fn on<'a>(&'a self, machine: &'a str) -> impl Iterator<Item = &'a Node> {
        self.nodes().filter(move |node| node.scheduler_node_name == machine)
    }

    /// The subject's member, which must be on the subject's node.
    pub fn member(&self, Subject { member, node, .. }: &Subject) -> Result<&Node> {
        match self.get(member) {
            Some(found) if found.scheduler_node_name == *node => Ok(found),
            Some(_) => Err(Failure::invalid(format!("Portworx node {member} is not on {node}"))),
            None => Err(Failure::invalid(format!("Portworx has no node {member}"))),
        }
    }

    /// Empty with an external KVDB.
    pub fn voters(&self) -> Result<Vec<Voter>> {
        if !self.cluster.has_internal_kvdb() {
            return Ok(Vec::new());
        }
        Ok(kvdb::voters()?)
    }

    /// What people call a member.
    pub fn name<'a>(&'a self, id: &'a str) -> &'a str {
        self.get(id).map_or(id, Node::name)
    }

    /// The members through which an application uses a volume.
    pub fn users(&self, volume: &Volume) -> &[String] {
        let Some(place) = volume.attachment() else { return &[] };
        match self.get(place) {
            Some(node) => std::slice::from_ref(&node.id),
            None => self.addresses.get(place).map_or(&[], Vec::as_slice),
        }
    }

    /// Each member with a replica of a volume, and whether that is current and reachable.
    pub fn replicas<'a>(&self, volume: &'a Volume) -> impl Iterator<Item = (&'a str, bool)> {
        let is_online = |id| self.get(id).is_some_and(Node::is_online);
        volume.replicas().into_iter().map(move |(id, current)| (id, current && is_online(id)))
    }

    /// Whether a volume is at rest, and has other replicas than this member's, all of them healthy.
    pub fn can_spare(&self, volume: &Volume, member: &str) -> bool {
        let mut others = self.replicas(volume).filter(|&(id, _)| id != member).peekable();
        volume.is_settled() && others.peek().is_some() && others.all(|(_, healthy)| healthy)
    }
}
