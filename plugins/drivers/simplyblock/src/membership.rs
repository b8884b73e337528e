//! Removes a storage node from the cluster.

use std::collections::BTreeMap;

use haulout_sdk::driver::{Failure, Membership, Outcome, Progress, Subject, Task};
use haulout_sdk::{Answer, Finding, Verdict, text};

use crate::api::{self, Cluster, Node, Status};
use crate::persistent_volumes::PersistentVolumes;
use crate::roster::{Roster, conditions};
use crate::{Result, Simplyblock};

const MIN_HOSTS_PER_DOMAIN: usize = 2;

impl Membership for Simplyblock {
    fn vet(&self, subject: &Subject) -> Result<Vec<Finding>> {
        let roster = self.roster()?;
        let node = roster.member(subject)?;
        let image = verdict("PathCheckConfigured", self.lack_of_image(node)?.map(Answer::fail));
        Ok(Answer::all([guards(&roster, node), image]).into())
    }

    fn remove(&self, _: &Task, subject: &Subject) -> Outcome {
        let roster = self.roster()?;
        let Some(node) = roster.get(&subject.member) else { return Ok(Progress::done()) };
        let volumes = self.api().volumes()?;
        let held = volumes.iter().filter(|volume| volume.storage_node_id == node.id);
        let (going, staying): (Vec<_>, Vec<_>) = held.partition(|volume| volume.is_in_deletion());
        if !staying.is_empty() {
            let names = text::list(staying.iter().map(|volume| &volume.name));
            return Err(Failure::endangers_data(format!("{node} still has {names}")));
        }
        let removing = Progress::working(format!("waiting for simplyblock to remove {node}"));
        if roster.cluster.is_none() || !going.is_empty() {
            return Ok(removing);
        }
        let guards = guards(&roster, node);
        let gravest = guards.findings().iter().find(|it| it.verdict == guards.verdict());
        match gravest.map(|finding| (finding.verdict, &finding.message)) {
            Some((Verdict::Fail, why)) => return Err(Failure::refused(why)),
            Some((Verdict::Wait(_), why)) => {
                return Ok(Progress::working(format!("waiting to remove {node}: {why}")));
            }
            _ => {}
        }
        self.api().remove(&node.id).map(|()| removing).map_err(|error| {
            let hint = match api::status(&error) {
                Some(500) => " (look for its tasks, and for snapshots of deleted volumes)",
                _ => "",
            };
            error.context(format!("cannot remove {node}{hint}")).into()
        })
    }
}

impl Simplyblock {
    fn lack_of_image(&self, node: &Node) -> Result<Option<String>> {
        let Err(Failure { message, .. }) = self.path_check_image() else { return Ok(None) };
        let volumes = self.api().volumes()?;
        let held = volumes.iter().filter(|volume| volume.storage_node_id == node.id);
        let is_used = !PersistentVolumes::list()?.users_of(held).is_empty();
        Ok(is_used.then_some(message))
    }
}

fn verdict(check: &str, objection: Option<Answer>) -> Answer {
    objection.unwrap_or_else(Answer::pass).named(check)
}

/// The backend's rules, which it enforces with a bare 500.
fn guards(roster: &Roster, node: &Node) -> Answer {
    // This also satisfies its check of the fault tolerance.
    let mut out: Vec<_> = roster.peers(node).filter(|it| it.status != Status::Online).collect();
    out.extend((!node.serves()).then_some(node));
    let out = (!out.is_empty()).then(|| format!("{}; all must be online", conditions(&out)));
    let judge = |rule: fn(&Roster, &Cluster, &Node) -> Option<String>| {
        rule(roster, roster.cluster.as_ref()?, node).map(Answer::fail)
    };
    Answer::all([
        verdict("StorageNodesOnline", out.map(Answer::wait)),
        verdict("ClusterAtRest", roster.unrest().map(Answer::wait)),
        verdict("EnoughNodesRemain", judge(shortage)),
        verdict("FailureDomainsBalanced", judge(imbalance)),
    ])
}

/// The hosts that would remain, each with its failure domain.
fn other_hosts<'a>(roster: &'a Roster, node: &'a Node) -> BTreeMap<&'a str, Option<i64>> {
    roster.peers(node).map(|peer| (peer.mgmt_ip.as_str(), peer.domain())).collect()
}

fn shortage(roster: &Roster, cluster: &Cluster, node: &Node) -> Option<String> {
    let (nodes, hosts) = (roster.peers(node).count(), other_hosts(roster, node).len());
    let least_hosts = if cluster.ha { cluster.tolerance().saturating_add(1) } else { 1 };
    let least_nodes = cluster.stripe_width().max(least_hosts);
    (nodes < least_nodes || hosts < least_hosts).then(|| {
        format!(
            "the cluster needs {least_nodes} storage nodes on {least_hosts} hosts, and without \
             {node} would have {nodes} on {hosts}; add a node first"
        )
    })
}

fn imbalance(roster: &Roster, cluster: &Cluster, node: &Node) -> Option<String> {
    let domain = node.domain().filter(|_| cluster.enable_failure_domain)?;
    if roster.peers(node).any(|peer| peer.shares_host_with(node)) {
        return None;
    }
    let mut sizes = BTreeMap::<_, usize>::new();
    for domain in other_hosts(roster, node).into_values().flatten() {
        *sizes.entry(domain).or_default() += 1;
    }
    let (least, most) = (*sizes.values().min()?, *sizes.values().max()?);
    (least < MIN_HOSTS_PER_DOMAIN || most - least > 1).then(|| {
        let sizes: Vec<_> = sizes.values().map(usize::to_string).collect();
        format!(
            "without {node}, the failure domains would have {} hosts; each needs \
             {MIN_HOSTS_PER_DOMAIN}, and they may differ by 1; add a host to domain {domain} first",
            sizes.join(", ")
        )
    })
}
