//! What Portworx asks of a node before a NodeDrain cordons it.

use haulout_sdk::driver::Checks;
use haulout_sdk::{Answer, Finding, Request, Workflow, text};

use crate::api::node::{Node, Pool};
use crate::machine::SKIP;
use crate::roster::Roster;
use crate::storage_cluster::StorageCluster;
use crate::{Portworx, Result};

impl Checks for Portworx {
    fn check(&self, Request { workflow, node, .. }: &Request) -> Result<Vec<Finding>> {
        if *workflow != Workflow::NodeDrain {
            return Ok(Vec::new());
        }
        let roster = self.roster()?;
        let mut answers = vec![wait_on("KVDBQuorumHealthy", lost_quorum(&roster)?)];

        let sources: Vec<_> = roster.on(&node.name).filter(|it| !it.is_storageless()).collect();
        if !sources.is_empty() {
            answers.push(wait_on("SourceNodeHealthy", sources.iter().copied().find_map(ailment)));
            let shortage = sources.iter().copied().find_map(shortage);
            answers.push(wait_on("SufficientFreeSpaceForDrain", shortage));
        }

        let unready = (!node.ready).then(|| format!("node {} is not Ready", node.name));
        answers.push(wait_on("KubernetesNodeReady", unready));

        // These would otherwise be found out only once the node had been removed.
        answers.push(self.wiper_configured(&roster.cluster));
        answers.push(fail_on("AllNodesIdentified", nameless(&roster)));
        let is_exempt = node.labels.iter().any(|(key, value)| key == SKIP && value == "true");
        let exempt = is_exempt.then(|| format!("node {} has the label {SKIP}=true", node.name));
        answers.push(fail_on("NodeNotExempt", exempt));
        if roster.cluster.has_cloud_storage() {
            let failure = self.cloud_drives(&roster.cluster).err();
            answers.push(wait_on("CloudDriveConfigMapReachable", failure.map(|it| it.message)));
        }
        Ok(Answer::all(answers).into())
    }
}

impl Portworx {
    pub fn wiper_configured(&self, cluster: &StorageCluster) -> Answer {
        fail_on("WiperConfigured", self.wiper_image(cluster).err().map(|it| it.message))
    }
}

/// A check that fails on an obstacle.
pub fn fail_on(check: &str, obstacle: Option<String>) -> Answer {
    obstacle.map_or_else(Answer::pass, Answer::fail).named(check)
}

/// A check that waits while there is an obstacle.
pub fn wait_on(check: &str, obstacle: Option<String>) -> Answer {
    obstacle.map_or_else(Answer::pass, Answer::wait).named(check)
}

pub fn ailment(node: &Node) -> Option<String> {
    (!node.is_ok()).then(|| format!("Portworx on {} is {}", node.name(), node.status()))
}

fn nameless(roster: &Roster) -> Option<String> {
    let ids = text::list(roster.on("").map(|node| &node.id));
    (!ids.is_empty()).then(|| {
        format!("Portworx node {ids} matches no Kubernetes node, and so may be this one; remove it")
    })
}

fn lost_quorum(roster: &Roster) -> Result<Option<String>> {
    let voters = roster.voters()?;
    let down: Vec<_> = voters.iter().filter(|voter| !voter.healthy).collect();
    let names = text::list(down.iter().map(|voter| roster.name(&voter.member)));
    let is_lost = !down.is_empty() && down.len() * 2 >= voters.len();
    Ok(is_lost.then(|| format!("KVDB has no quorum: it is unhealthy on {names}")))
}

fn shortage(node: &Node) -> Option<String> {
    let name = node.name();
    if node.pools.is_empty() {
        return Some(format!("Portworx does not report the pools on {name}"));
    }
    let is_short = |pool: &Pool| pool.size.saturating_sub(pool.used) < pool.size.div_ceil(10);
    (node.pools.iter().any(is_short))
        .then(|| format!("a pool on {name} is less than 10% free; expand it or free some space"))
}
