//! What keeps one backend from sparing the node.

use std::collections::{BTreeMap, BTreeSet};

use haulout_sdk::backend::{Cluster, Member, MemberState, Replica, Volume, VolumeKind};
use haulout_sdk::storage::View;
use haulout_sdk::text;

/// Where a member runs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// On the node in question.
    Here,
    Departing,
    Staying,
}

/// A backend, seen from the node.
pub struct Backend<'a> {
    cluster: &'a Cluster,
    volumes: &'a [Volume],
    evacuates: bool,
    places: BTreeMap<&'a str, Place>,
    /// The members that keep data or have a vote. Nobody rests on the others.
    bearers: BTreeSet<&'a str>,
}

impl<'a> Backend<'a> {
    pub fn new(view: &'a View, node: &str, departing: &[String]) -> Self {
        let View { cluster, volumes, evacuates, .. } = view;
        let place = |member: &Member| match &member.node {
            Some(name) if name == node => Place::Here,
            Some(name) if departing.contains(name) => Place::Departing,
            _ => Place::Staying,
        };
        let places = cluster.members.iter().map(|member| (&*member.id, place(member))).collect();
        // A member that is down may report no pools, so its replicas count as well.
        let bearers = (cluster.members.iter().filter(|member| !member.pools.is_empty()))
            .map(|member| &*member.id)
            .chain(cluster.voters.iter().map(|voter| &*voter.member))
            .chain(volumes.iter().flat_map(|volume| &volume.replicas).map(|copy| &*copy.member))
            .collect();
        Self { cluster, volumes, evacuates: *evacuates, places, bearers }
    }

    /// Each thing in the way, with its fix.
    pub fn obstacles(&self) -> Vec<String> {
        if !self.needs_node() {
            return Vec::new();
        }
        let problem = self.cluster.problem.as_ref();
        let problem = problem.map(|it| format!("it reports {}; mend that first", text::clip(it)));
        [problem, self.sick_peers(), self.quorum(), self.rebalancing(), self.last_replicas()]
            .into_iter()
            .chain([self.replicas_on_departing_nodes()])
            .flatten()
            .collect()
    }

    /// Whether the backend loses anything by the node. If two broken nodes waited for each other,
    /// neither could be repaired.
    fn needs_node(&self) -> bool {
        let is_down = |it: &Member| matches!(it.state, MemberState::Offline | MemberState::Faulty);
        let is_here = |member| self.place(member) == Place::Here;
        self.own().any(|member| self.evacuates || !is_down(member))
            || self.cluster.voters.iter().any(|voter| voter.healthy && is_here(&voter.member))
            || self.replicas().any(|replica| replica.healthy && is_here(&replica.member))
    }

    fn sick_peers(&self) -> Option<String> {
        let budget_decides = self.cluster.tolerance.is_some_and(|nodes| nodes > 1);
        let matters = |member: &str| match self.place(member) {
            Place::Here => false,
            Place::Departing if budget_decides => false,
            _ => self.bearers.contains(member),
        };
        let mut sick = BTreeMap::new();
        for voter in self.cluster.voters.iter().filter(|voter| !voter.healthy) {
            sick.insert(&*voter.member, "an unhealthy voter".into());
        }
        for member in self.cluster.members.iter().filter(|member| !member.healthy) {
            sick.insert(&*member.id, format!("not healthy ({})", text::clip(&member.status)));
        }
        let sick = sick.into_iter().filter(|(member, _)| matters(member));
        let sick = sick.map(|(member, what)| format!("{} is {what}", self.describe(member)));
        listed(sick).map(|sick| format!("{sick}; bring that back first, or remove it for good"))
    }

    /// A voter without pools takes no storage slot, so no budget keeps two of them from leaving.
    fn quorum(&self) -> Option<String> {
        let voters = &self.cluster.voters;
        let at = |place| voters.iter().filter(move |voter| self.place(&voter.member) == place);
        let healthy = |place| at(place).filter(|voter| voter.healthy).count();
        if healthy(Place::Here) == 0 || healthy(Place::Staying) > voters.len() / 2 {
            return None;
        }
        let leaving = listed(at(Place::Departing).map(|voter| self.describe(&voter.member)))?;
        Some(format!("its voters would lose their majority; wait for {leaving} to be back"))
    }

    fn rebalancing(&self) -> Option<String> {
        let mut stale = self.replicas().filter(|replica| !replica.healthy).peekable();
        let is_for_node = self.own().any(|member| !member.healthy)
            || (stale.peek().is_some() && stale.all(|it| self.place(&it.member) == Place::Here));
        (self.cluster.rebalancing && !is_for_node)
            .then(|| "it is rebalancing; wait for that to end".into())
    }

    fn last_replicas(&self) -> Option<String> {
        let last = self.at_risk().filter(|volume| {
            !self.evacuates
                && self.at(volume, Place::Here).any(|replica| replica.healthy)
                && self.at(volume, Place::Departing).next().is_none()
        });
        let names = listed(last.map(|volume| &volume.name))?;
        Some(format!(
            "the node has the last healthy replica of {names}; add or repair one on another node"
        ))
    }

    /// A move needs a copy to read from, so this holds an evacuation too.
    fn replicas_on_departing_nodes(&self) -> Option<String> {
        let resting = self.at_risk().filter_map(|volume| {
            let other = self.at(volume, Place::Departing).next()?;
            let matters = self.evacuates || self.at(volume, Place::Here).any(|it| it.healthy);
            matters.then(|| format!("{} ({})", volume.name, self.describe(&other.member)))
        });
        let names = listed(resting)?;
        Some(format!(
            "no healthy replica would be left of {names}, as the node of another is being taken out \
             of service; wait for that node to be back"
        ))
    }

    /// The users' volumes that have no healthy replica on a node that stays.
    fn at_risk(&self) -> impl Iterator<Item = &Volume> {
        self.volumes.iter().filter(|volume| {
            volume.kind == VolumeKind::Data
                && !volume.survives_outage
                && !self.at(volume, Place::Staying).any(|replica| replica.healthy)
        })
    }

    fn at(&self, volume: &'a Volume, place: Place) -> impl Iterator<Item = &'a Replica> {
        volume.replicas.iter().filter(move |replica| self.place(&replica.member) == place)
    }

    fn replicas(&self) -> impl Iterator<Item = &Replica> {
        self.volumes.iter().flat_map(|volume| &volume.replicas)
    }

    /// The node's members that keep data or have a vote.
    fn own(&self) -> impl Iterator<Item = &Member> {
        self.cluster.members.iter().filter(|member| {
            self.place(&member.id) == Place::Here && self.bearers.contains(&*member.id)
        })
    }

    fn place(&self, member: &str) -> Place {
        self.places.get(member).copied().unwrap_or(Place::Staying)
    }

    fn describe(&self, id: &str) -> String {
        match self.cluster.member(id).and_then(|member| member.node.as_ref()) {
            Some(node) => format!("member {id} on {node}"),
            None => format!("member {id}"),
        }
    }
}

fn listed(items: impl Iterator<Item: std::fmt::Display>) -> Option<String> {
    let mut items = items.peekable();
    items.peek().is_some().then(|| text::list(items))
}
