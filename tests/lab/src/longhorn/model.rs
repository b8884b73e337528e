//! What Longhorn decides, apart from how it learns and tells of it.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;

/// The default of the Setting `replica-replenishment-wait-interval`.
const REPLENISHMENT_WAIT: Duration = Duration::from_mins(10);

/// The Setting `node-drain-policy`: when a cordoned node's instance manager loses its PDB.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DrainPolicy {
    /// Once each of its volumes has a healthy replica under another PDB.
    #[default]
    BlockIfContainsLastReplica,
    /// Likewise, but detached volumes do not count.
    AllowIfReplicaIsStopped,
    /// Whatever its replicas.
    AlwaysAllow,
    /// Once it has no replica. Longhorn evicts them all.
    BlockForEviction,
    /// As by default, and Longhorn evicts the replicas that are in the way.
    BlockForEvictionIfContainsLastReplica,
}

impl DrainPolicy {
    pub(super) fn value(self) -> &'static str {
        match self {
            Self::BlockIfContainsLastReplica => "block-if-contains-last-replica",
            Self::AllowIfReplicaIsStopped => "allow-if-replica-is-stopped",
            Self::AlwaysAllow => "always-allow",
            Self::BlockForEviction => "block-for-eviction",
            Self::BlockForEvictionIfContainsLastReplica => {
                "block-for-eviction-if-contains-last-replica"
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Cluster {
    pub policy: DrainPolicy,
    pub rebuild_time: Duration,
    pub holds_rebuilds: bool,
    pub hosts: BTreeMap<String, Host>,
    pub volumes: Vec<Volume>,
    /// The volumes that have lost their last healthy replica.
    pub harm: Vec<String>,
}

#[derive(Clone, Copy, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub(super) struct Host {
    pub is_ready: bool,
    pub is_cordoned: bool,
    pub allows_scheduling: bool,
    pub wants_eviction: bool,
    /// Whether its instance manager is ready.
    pub is_serving: bool,
    /// Whether that has a PDB.
    pub is_guarded: bool,
}

impl Host {
    fn takes_replicas(self) -> bool {
        self.is_ready && self.is_serving && self.allows_scheduling && !self.is_cordoned
    }
}

#[derive(Debug, Default)]
pub(super) struct Volume {
    pub name: String,
    /// `NAMESPACE` and `NAME`.
    pub claim: Option<(String, String)>,
    pub wanted: usize,
    pub is_strict_local: bool,
    /// The node of a pod that uses it.
    pub user: Option<String>,
    /// Where it is attached while no pod uses it.
    pub standing_user: Option<String>,
    /// Where it is attached.
    pub engine: Option<String>,
    pub replicas: Vec<Replica>,
    /// Whether it needs another replica, and no node can take one.
    pub lacks_place: bool,
    pub is_faulted: bool,
    pub replicas_made: usize,
}

#[derive(Debug)]
pub(super) struct Replica {
    pub name: String,
    pub node: String,
    pub state: State,
    pub is_evicting: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Healthy,
    Filling(Instant),
    Failed(Instant),
}

type Hosts = BTreeMap<String, Host>;

impl Cluster {
    /// Draws the consequences of what is known, and returns when a copy is next due to finish.
    pub fn advance(&mut self, now: Instant) -> Option<Instant> {
        let time = (!self.holds_rebuilds).then_some(self.rebuild_time);
        for volume in &mut self.volumes {
            volume.mark_evictions(&self.hosts, self.policy);
            volume.attach(&self.hosts);
            let is_lost = volume.healthy().all(|it| !self.hosts[&it.node].is_serving);
            if is_lost && !volume.is_faulted {
                self.harm.push(volume.name.clone());
            }
            // Its last replicas stay as they are, as Longhorn salvages them when they return.
            volume.is_faulted = is_lost;
            volume.engine.take_if(|_| is_lost);
            volume.update_replicas(&self.hosts, now, time);
            volume.replenish(&self.hosts, now);
        }
        for node in self.hosts.keys().cloned().collect::<Vec<_>>() {
            let host = self.hosts[&node];
            let is_guarded = match (host.is_serving, host.is_cordoned) {
                (false, _) => host.is_guarded,
                (true, false) => true,
                (true, true) => host.is_guarded && !self.can_spare(&node),
            };
            self.hosts.insert(node, Host { is_guarded, ..host });
        }
        Some(self.volumes.iter().filter_map(Volume::filling_since).min()? + time?)
    }

    pub fn is_rebuilding(&self) -> bool {
        self.volumes.iter().any(|volume| volume.filling_since().is_some())
    }

    /// Describes the volumes that have not exactly their replicas, all healthy and within reach.
    pub fn flawed(&self) -> Vec<String> {
        let is_flawed = |volume: &&Volume| {
            let good = volume.healthy().filter(|it| self.hosts[&it.node].is_serving).count();
            good != volume.wanted || volume.replicas.len() != good
        };
        self.volumes.iter().filter(is_flawed).map(|volume| format!("{volume:?}")).collect()
    }

    pub fn volume(&mut self, name: &str) -> &mut Volume {
        let found = self.volumes.iter_mut().find(|volume| volume.name == name);
        found.unwrap_or_else(|| panic!("Longhorn has no volume {name}"))
    }

    fn can_spare(&self, node: &str) -> bool {
        self.volumes.iter().all(|volume| {
            let is_allowed = match self.policy {
                DrainPolicy::AlwaysAllow => true,
                DrainPolicy::BlockForEviction => false,
                DrainPolicy::AllowIfReplicaIsStopped if volume.engine.is_none() => true,
                _ => volume.is_guarded_beyond(node, &self.hosts),
            };
            volume.engine.as_deref() != Some(node) && (is_allowed || !volume.is_on(node))
        })
    }
}

impl Volume {
    pub fn add_replica(&mut self, node: &str, state: State) {
        self.replicas_made += 1;
        let name = format!("{}-r-{}", self.name, self.replicas_made);
        self.replicas.push(Replica { name, node: node.into(), state, is_evicting: false });
    }

    pub fn healthy(&self) -> impl Iterator<Item = &Replica> {
        self.replicas.iter().filter(|replica| replica.state == State::Healthy)
    }

    fn is_on(&self, node: &str) -> bool {
        self.replicas.iter().any(|replica| replica.node == node)
    }

    fn filling_since(&self) -> Option<Instant> {
        self.replicas.iter().find_map(|replica| match replica.state {
            State::Filling(since) => Some(since),
            _ => None,
        })
    }

    fn is_guarded_beyond(&self, node: &str, hosts: &Hosts) -> bool {
        let is_safe = |host: Host| host.is_guarded && host.is_serving;
        self.healthy().any(|replica| replica.node != node && is_safe(hosts[&replica.node]))
    }

    fn mark_evictions(&mut self, hosts: &Hosts, policy: DrainPolicy) {
        for index in 0..self.replicas.len() {
            let node = &self.replicas[index].node;
            let by_policy = policy == DrainPolicy::BlockForEviction
                || (policy == DrainPolicy::BlockForEvictionIfContainsLastReplica
                    && !self.is_guarded_beyond(node, hosts));
            let host = hosts[node];
            self.replicas[index].is_evicting =
                host.is_ready && (host.wants_eviction || (host.is_cordoned && by_policy));
        }
    }

    fn attach(&mut self, hosts: &Hosts) {
        let is_evicting = self.replicas.iter().any(|replica| replica.is_evicting);
        let helper = hosts.iter().find(|(_, it)| is_evicting && it.is_serving && !it.is_cordoned);
        let user = self.user.as_ref().or(self.standing_user.as_ref());
        self.engine = user.or(helper.map(|(node, _)| node)).cloned();
    }

    /// Fails, finishes and drops replicas. A copy takes `time`, or for ever.
    fn update_replicas(&mut self, hosts: &Hosts, now: Instant, time: Option<Duration>) {
        let is_attached = self.engine.is_some();
        for replica in &mut self.replicas {
            let is_running = is_attached && hosts[&replica.node].is_serving;
            replica.state = match replica.state {
                State::Healthy if is_attached && !is_running => State::Failed(now),
                State::Filling(_) if !is_running => State::Failed(now),
                State::Filling(since) if time.is_some_and(|it| since + it <= now) => State::Healthy,
                state => state,
            };
        }
        let healthy = self.healthy().count();
        if healthy > self.wanted
            && let Some(index) = self.replicas.iter().position(|replica| replica.is_evicting)
        {
            self.replicas.remove(index);
        }
        let is_whole = healthy >= self.wanted;
        self.replicas.retain(|it| !(matches!(it.state, State::Failed(_)) && is_whole));
    }

    /// Begins one copy at a time, into a failed replica if it can.
    fn replenish(&mut self, hosts: &Hosts, now: Instant) {
        self.lacks_place = false;
        let staying = self.healthy().filter(|replica| !replica.is_evicting).count();
        if self.engine.is_none() || staying >= self.wanted || self.filling_since().is_some() {
            return;
        }
        let mut is_patient = false;
        for replica in self.replicas.iter_mut().filter(|replica| !replica.is_evicting) {
            let State::Failed(since) = replica.state else { continue };
            if hosts[&replica.node].takes_replicas() {
                replica.state = State::Filling(now);
                return;
            }
            is_patient |= now < since + REPLENISHMENT_WAIT;
        }
        if is_patient {
            return;
        }
        let place = hosts.iter().find(|(node, host)| host.takes_replicas() && !self.is_on(node));
        match place.filter(|_| !self.is_strict_local) {
            Some((node, _)) => self.add_replica(node, State::Filling(now)),
            None => self.lacks_place = true,
        }
    }
}
