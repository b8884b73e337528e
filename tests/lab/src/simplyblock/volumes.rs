//! Volumes and snapshots, as a test makes and reads them.

use super::{
    Simplyblock,
    model::{GIB, Snapshot, Volume},
};
use crate::{Lab, objects::split_name};

impl Simplyblock {
    /// A volume of 10 GiB in a subsystem of its own, on the first storage node.
    ///
    /// Given `NAMESPACE/NAME`, it is called `NAME` and its claim goes in that namespace. One whose
    /// name begins with `sb-fio-baseline-` is the vendor's, and may be deleted.
    pub fn add_volume(&self, name: &str) -> SimplyblockVolume<'_> {
        SimplyblockVolume { owner: self, claim: name.into(), node: 0, gib: 10, subsystem: None }
    }

    /// Takes a snapshot of a volume, and returns its id.
    pub fn add_snapshot(&self, volume: &str, name: &str) -> String {
        self.shared.change(|cluster| {
            let id = cluster.dice.uuid();
            let Volume { id: volume, node, .. } = cluster.volume_named(volume);
            let (node, volume) = (*node, Some(volume.clone()));
            cluster.snapshots.push(Snapshot { id: id.clone(), name: name.into(), node, volume });
            id
        })
    }

    /// Deletes a volume as its owner would, which is no harm. Its snapshots stay.
    pub fn remove_volume(&self, name: &str) {
        self.shared.change(|it| it.discard_volume(&it.volume_named(name).id.clone()));
    }

    /// Deletes a snapshot as its owner would.
    pub fn remove_snapshot(&self, name: &str) {
        self.shared.change(|cluster| cluster.snapshots.retain(|snapshot| snapshot.name != name));
    }

    /// The id of the storage node that has a volume.
    pub fn node_of(&self, volume: &str) -> String {
        self.shared.with(|cluster| cluster.nodes[cluster.volume_named(volume).node].id.clone())
    }

    /// The names of a storage node's volumes, oldest first.
    pub fn volumes_on(&self, id: &str) -> Vec<String> {
        self.shared.with(|it| it.volumes_on(it.node_named(id)).map(|it| it.name.clone()).collect())
    }

    /// How many migrations are active, those in `pre_created` included.
    pub fn active_migrations(&self) -> usize {
        self.shared.with(|cluster| cluster.migrations.iter().filter(|it| it.is_active()).count())
    }
}

/// See [`Simplyblock::add_volume`].
#[must_use = "nothing is created until `create` or `claimed`"]
pub struct SimplyblockVolume<'a> {
    owner: &'a Simplyblock,
    claim: String,
    node: usize,
    gib: u64,
    subsystem: Option<String>,
}

impl SimplyblockVolume<'_> {
    /// Puts it on the storage node with this id.
    pub fn on(self, id: &str) -> Self {
        Self { node: self.owner.shared.with(|cluster| cluster.node_named(id)), ..self }
    }

    /// Sets its size in GiB.
    pub fn size(self, gib: u64) -> Self {
        Self { gib, ..self }
    }

    /// Shares a subsystem with the other volumes that give this name. They must be on one node.
    pub fn subsystem(self, name: &str) -> Self {
        Self { subsystem: Some(name.into()), ..self }
    }

    /// Creates it in simplyblock alone, and returns its id.
    pub fn create(self) -> String {
        self.owner.shared.change(|cluster| {
            let id = cluster.dice.uuid();
            let nqn = format!("{}:lvol:{}", cluster.nqn(), self.subsystem.as_ref().unwrap_or(&id));
            assert!(cluster.volumes_in(&nqn).all(|it| it.node == self.node), "{nqn} is elsewhere");
            cluster.volumes.push(Volume {
                id: id.clone(),
                name: split_name(&self.claim).1.into(),
                node: self.node,
                size: self.gib * GIB,
                nqn,
                is_shared: self.subsystem.is_some(),
            });
            id
        })
    }

    /// Creates it with a PersistentVolume and a bound claim of its name, and returns its id.
    pub async fn claimed(self, lab: &Lab) -> String {
        let claim = lab.add_volume(&self.claim);
        let home = self.owner.shared.with(|cluster| format!("{}:{}", cluster.id, cluster.pool));
        let id = self.create();
        claim.csi("csi.simplyblock.io", &format!("{home}:{id}")).await;
        id
    }
}
