//! What Portworx asks of a node before a NodeDrain cordons it.

use haulout_sdk::driver::Checks;
use haulout_sdk::{Answer, Finding, Request, Workflow, text};

use crate::api::node::{Node, Pool};
use crate::roster::Roster;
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
        if roster.cluster.has_cloud_storage() {
            let failure = self.cloud_drives(&roster.cluster).err();
            answers.push(wait_on("CloudDriveConfigMapReachable", failure.map(|it| it.message)));
        }
        Ok(Answer::all(answers).into())
    }
}

/// A check that waits while there is an obstacle.
pub fn wait_on(check: &str, obstacle: Option<String>) -> Answer {
    obstacle.map_or_else(Answer::pass, Answer::wait).named(check)
}

pub fn ailment(node: &Node) -> Option<String> {
    (!node.is_ok()).then(|| format!("Portworx on {} is {}", node.name(), node.status()))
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
