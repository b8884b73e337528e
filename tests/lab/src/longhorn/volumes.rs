//! Volumes, as a test makes and reads them.

use super::{
    Longhorn,
    model::{State, Volume},
};
use crate::{Lab, objects::split_name};

impl Longhorn {
    /// A detached volume that has been written to, with a replica on each of the first two nodes.
    ///
    /// Given `NAMESPACE/NAME`, it is called `NAME` and its claim goes in that namespace.
    pub fn add_volume(&self, name: &str) -> LonghornVolume<'_> {
        let nodes = self.shared.cluster.lock().hosts.keys().take(2).cloned().collect();
        let volume = Volume { name: split_name(name).1.into(), ..Volume::default() };
        LonghornVolume { longhorn: self, claim: name.into(), nodes, volume }
    }

    /// The nodes with a replica of it, in any state, in order of name.
    pub fn replicas_of(&self, volume: &str) -> Vec<String> {
        let mut cluster = self.shared.cluster.lock();
        let replicas = &cluster.volume(volume).replicas;
        let mut nodes: Vec<_> = replicas.iter().map(|replica| replica.node.clone()).collect();
        nodes.sort();
        nodes
    }

    /// Changes its `numberOfReplicas`. Longhorn adds replicas while it is attached, and drops none.
    pub async fn set_replicas(&self, volume: &str, count: usize) {
        self.shared.change(|cluster| cluster.volume(volume).wanted = count);
        self.shared.publish().await;
    }
}

/// See [`Longhorn::add_volume`].
#[must_use = "nothing is created until `create` or `claimed`"]
pub struct LonghornVolume<'a> {
    longhorn: &'a Longhorn,
    claim: String,
    nodes: Vec<String>,
    volume: Volume,
}

impl LonghornVolume<'_> {
    /// Puts one replica on each of these nodes.
    pub fn on(self, nodes: &[&str]) -> Self {
        Self { nodes: nodes.iter().map(|&node| node.into()).collect(), ..self }
    }

    /// Keeps it attached on a node, with no pod.
    pub fn attached_to(mut self, node: &str) -> Self {
        self.volume.standing_user = Some(node.into());
        self
    }

    /// Gives it the data locality `strict-local`, so that it cannot move.
    pub fn strict_local(mut self) -> Self {
        self.volume.is_strict_local = true;
        self
    }

    /// Creates it in Longhorn alone, and waits until its objects are there.
    pub async fn create(self) {
        let Self { longhorn, nodes, mut volume, .. } = self;
        volume.wanted = nodes.len();
        longhorn.shared.change(|cluster| {
            for node in &nodes {
                assert!(cluster.hosts.contains_key(node), "Longhorn has no node {node}");
                volume.add_replica(node, State::Healthy);
            }
            cluster.volumes.push(volume);
        });
        longhorn.shared.publish().await;
    }

    /// Creates it with a PersistentVolume and a bound claim of its name.
    pub async fn claimed(mut self, lab: &Lab) {
        let (namespace, name) = split_name(&self.claim);
        self.volume.claim = Some((namespace.into(), name.into()));
        lab.add_volume(&self.claim).csi("driver.longhorn.io", name).await;
        self.create().await;
    }
}
