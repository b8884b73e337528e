//! What a test can learn about the cluster, and what it must answer for.

use std::{collections::BTreeMap, fmt, mem, thread};

use serde::{Deserialize, Serialize};

use super::{Effect, Format, Loss, Portworx, volumes::sorted};
use crate::{Request, until};

/// How the cluster has fared.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    /// The true format of each node that has a member.
    pub formats: BTreeMap<String, Format>,
    /// The nodes whose member is missing or not online, or lacks the pools that it should have.
    pub unfit_nodes: Vec<String>,
    /// How many volumes there are, snapshots aside.
    pub volumes: usize,
    /// The volumes that are gone, or not healthy at their original level.
    pub flaws: Vec<String>,
    /// The losses that no one has taken.
    pub losses: Vec<Loss>,
    /// The violations that no one has taken.
    pub violations: Vec<String>,
}

impl Verdict {
    /// Whether there is no flaw, loss or violation.
    pub fn is_whole(&self) -> bool {
        self.flaws.is_empty() && self.losses.is_empty() && self.violations.is_empty()
    }

    /// Whether every node is back in service as PX-StoreV2.
    pub fn is_converted(&self) -> bool {
        self.unfit_nodes.is_empty() && self.formats.values().all(|&format| format == Format::V2)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.formats.iter().try_for_each(|(node, format)| writeln!(f, "{node}: {format}"))?;
        self.unfit_nodes.iter().try_for_each(|node| writeln!(f, "not in service: {node}"))?;
        self.flaws.iter().try_for_each(|flaw| writeln!(f, "flaw: {flaw}"))?;
        self.losses.iter().try_for_each(|loss| writeln!(f, "loss: {loss:?}"))?;
        self.violations.iter().try_for_each(|text| writeln!(f, "violation: {text}"))?;
        let (flaws, losses, violations) =
            (self.flaws.len(), self.losses.len(), self.violations.len());
        write!(f, "volumes: {}, not whole: {flaws}, ", self.volumes)?;
        write!(f, "losses: {losses}, violations: {violations}")
    }
}

impl Portworx {
    /// The id of the node's member, unless it has been removed.
    pub fn member_id(&self, node: &str) -> Option<String> {
        self.shared.with(|cluster| {
            let member = cluster.member_on(node);
            cluster.is_listed(member).then(|| cluster[member].id.clone())
        })
    }

    /// The true format of the node's latest member.
    pub fn format_of(&self, node: &str) -> Format {
        self.shared.with(|cluster| cluster[cluster.member_on(node)].format)
    }

    /// Whether Portworx is in service on the node.
    pub fn is_online(&self, node: &str) -> bool {
        self.shared.with(|cluster| cluster.is_online(cluster.member_on(node)))
    }

    /// Whether the node's latest member has pools.
    pub fn has_pools(&self, node: &str) -> bool {
        self.shared.with(|cluster| !cluster[cluster.member_on(node)].pools.is_empty())
    }

    /// Whether new volumes may be attached on the node.
    pub fn accepts_attachments(&self, node: &str) -> bool {
        self.shared.with(|cluster| cluster[cluster.member_on(node)].accepts_attachments)
    }

    /// The nodes with a seat in KVDB, healthy or not, in order.
    pub fn kvdb_nodes(&self) -> Vec<String> {
        self.shared.with(|cluster| sorted(cluster.kvdb.seats.iter().map(|&it| cluster.node_of(it))))
    }

    /// Every request to either server, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.api.faults.requests.lock().clone()
    }

    /// Whether the OpenAPI document was found.
    pub fn checks_openapi(&self) -> bool {
        self.api.checks_openapi()
    }

    /// Every effect so far, in order. A request that changed nothing leaves none.
    pub fn journal(&self) -> Vec<Effect> {
        self.shared.with(|cluster| cluster.ledger.effects())
    }

    /// Waits until the journal has this effect.
    pub async fn wait_for(&self, effect: &Effect) {
        until(&format!("{effect:?}"), async || self.journal(), |all| all.contains(effect)).await;
    }

    /// Panics if the same effect befell the same member twice, rolls aside.
    #[track_caller]
    pub fn assert_nothing_twice(&self) {
        let repeats = self.shared.with(|cluster| cluster.ledger.repeats());
        assert!(repeats.is_empty(), "{repeats:?} happened again in {:#?}", self.journal());
    }

    /// Checks that nothing has happened twice, and lets all that has happened do so once more: for
    /// work that has been undone, and begins again.
    #[track_caller]
    pub fn allow_replay(&self) {
        self.assert_nothing_twice();
        self.shared.with(|cluster| cluster.ledger.allow_replay());
    }

    /// How things stand now.
    pub fn verdict(&self) -> Verdict {
        self.shared.with(|cluster| {
            let listed = cluster.machines.iter().filter(|it| cluster.is_listed(it.member));
            let unfit = cluster.machines.iter().filter(|it| {
                !cluster.is_online(it.member) || cluster[it.member].pools.len() != it.drives.len()
            });
            Verdict {
                formats: listed.map(|it| (it.name.clone(), cluster[it.member].format)).collect(),
                unfit_nodes: sorted(unfit.map(|machine| &*machine.name)),
                volumes: cluster.volumes.values().filter(|it| !it.spec.is_snapshot).count(),
                flaws: cluster.flaws(),
                losses: cluster.ledger.losses.clone(),
                violations: cluster.ledger.violations.clone(),
            }
        })
    }

    /// Panics unless, right now, every volume is there and healthy at its original level, and there
    /// is no loss or violation.
    #[track_caller]
    pub fn assert_whole(&self) {
        let verdict = self.verdict();
        assert!(verdict.is_whole(), "Portworx is not whole:\n{verdict}");
    }

    /// Returns the losses so far, and forgives them.
    pub fn take_losses(&self) -> Vec<Loss> {
        self.shared.with(|cluster| mem::take(&mut cluster.ledger.losses))
    }

    /// Returns the violations so far, and forgives them.
    pub fn take_violations(&self) -> Vec<String> {
        self.shared.with(|cluster| mem::take(&mut cluster.ledger.violations))
    }
}

impl Drop for Portworx {
    fn drop(&mut self) {
        let verdict = self.verdict();
        if verdict.losses.is_empty() && verdict.violations.is_empty() {
            return;
        }
        // In a test that has already failed, this may well be why.
        eprintln!("Portworx came to harm:\n{verdict}");
        assert!(thread::panicking(), "{:?} {:?}", verdict.losses, verdict.violations);
    }
}
