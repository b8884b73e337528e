//! What simplyblock checks before it lets a node go.

use std::collections::{BTreeMap, BTreeSet};

use super::{Cluster, Node, Refusal, Ruling, Status};

impl Cluster {
    fn peers(&self, index: usize) -> impl Iterator<Item = &Node> + Clone {
        let id = &self.nodes[index].id;
        self.nodes.iter().filter(move |peer| peer.id != *id && peer.status != Status::Removed)
    }

    pub(super) fn busy_peer(&self, index: usize) -> Option<&Node> {
        self.peers(index).find(|peer| matches!(peer.status, Status::InShutdown | Status::InRestart))
    }

    /// It counts nodes and not workers, and a suspended one as lost.
    pub(super) fn guard_tolerance(&self, index: usize) -> Ruling {
        let peers = self.peers(index).filter(|peer| peer.status.counts());
        let lost = peers.clone().filter(|peer| peer.status != Status::Online).count();
        let spare = (peers.count() + 1).saturating_sub(self.data_chunks + self.parity);
        refuse_if(lost >= self.parity || self.is_rebalancing && spare <= lost)
    }

    pub(super) fn guard_shutdown(&self, index: usize) -> Ruling {
        let Node { id, status, .. } = &self.nodes[index];
        let reason = if let Some(peer) = self.busy_peer(index) {
            format!("Node {} is in a transition; try again later", peer.id)
        } else if self.has_device_tasks && self.parity < 2 {
            format!("Node {id} has migration tasks; try again later")
        } else if !(status.serves() || *status == Status::Down) {
            format!("Node {id} is not online, suspended or down")
        } else {
            return Ok(());
        };
        Err(Refusal::Conflict(reason))
    }

    pub(super) fn guard_removal(&self, index: usize) -> Ruling {
        let peers = self.peers(index);
        refuse_if(!self.nodes[index].status.serves())?;
        refuse_if(peers.clone().any(|peer| peer.status != Status::Online))?;
        self.guard_tolerance(index)?;
        refuse_if(self.volumes.iter().any(|volume| volume.node == index))?;
        refuse_if(self.snapshots.iter().any(|snapshot| snapshot.node == index))?;
        let is_involved = |source, target| source == index || target == index;
        let mut active = self.migrations.iter().filter(|it| it.is_active());
        refuse_if(self.has_device_tasks || active.any(|it| is_involved(it.source, it.target)))?;

        let workers: BTreeSet<_> = peers.clone().map(|peer| (&peer.worker, peer.domain)).collect();
        refuse_if(peers.count() < self.data_chunks + self.parity || workers.len() <= self.parity)?;
        if workers.iter().any(|(worker, _)| **worker == self.nodes[index].worker) {
            return Ok(());
        }
        let mut domains = BTreeMap::<_, usize>::new();
        for domain in workers.iter().filter_map(|&(_, domain)| domain) {
            *domains.entry(domain).or_default() += 1;
        }
        let sizes = domains.values().min().zip(domains.values().max());
        refuse_if(sizes.is_some_and(|(&least, &most)| least < 2 || most - least > 1))
    }
}

fn refuse_if(condition: bool) -> Ruling {
    if condition { Err(Refusal::Unexplained) } else { Ok(()) }
}
