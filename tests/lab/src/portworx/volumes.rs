//! Volumes and snapshots, as a test makes and reads them.

use super::{
    Portworx,
    model::{Cluster, GIB, NewVolume},
};
use crate::{Lab, objects::split_name};

impl Portworx {
    /// A volume with two replicas in the emptiest pools, each of 10 GiB.
    ///
    /// Given `NAMESPACE/NAME`, it is called `NAME` and its claim goes in that namespace.
    pub fn add_volume(&self, name: &str) -> PortworxVolume<'_> {
        let (namespace, short_name) = split_name(name);
        let labels = [("namespace", namespace), ("pvc", short_name)];
        let spec = NewVolume {
            name: short_name.to_owned(),
            usage: 10 * GIB,
            level: 2,
            owner: self.api.tokens.is_some().then(|| "tenant".to_owned()),
            labels: labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into(),
            ..NewVolume::default()
        };
        PortworxVolume { portworx: self, claim: name.to_owned(), spec }
    }

    /// Adds many volumes of 1 MiB with no claims, named `pvc-` and a number.
    pub fn add_volumes(&self, count: usize, replicas: usize) {
        self.shared.change(|cluster| {
            for number in cluster.volumes.len()..cluster.volumes.len() + count {
                let spec = self.add_volume(&format!("pvc-{number:036}")).replicas(replicas).spec;
                add(cluster, NewVolume { usage: 1 << 20, ..spec });
            }
            self.api.render_volumes(cluster);
        });
    }

    /// Takes a snapshot on the nodes that the volume is on now, and returns its id.
    pub fn add_snapshot(&self, volume: &str, name: &str) -> String {
        self.derive(volume, name, true)
    }

    /// Makes a writable clone, which is a volume like any other, and returns its id.
    pub fn add_clone(&self, volume: &str, name: &str) -> String {
        self.derive(volume, name, false)
    }

    fn derive(&self, volume: &str, name: &str, is_snapshot: bool) -> String {
        self.shared.change(|cluster| {
            let parent = cluster.volume_named(volume);
            let members: Vec<_> = cluster.healthy_replicas(parent).collect();
            let spec = NewVolume {
                name: name.to_owned(),
                usage: parent.spec.usage / 100,
                level: members.len(),
                members,
                parent: Some(parent.id.clone()),
                is_snapshot,
                owner: parent.spec.owner.clone(),
                ..NewVolume::default()
            };
            add(cluster, spec)
        })
    }

    /// Deletes a volume or a snapshot as its owner would, which is no loss.
    pub fn remove_volume(&self, name: &str) {
        self.shared
            .change(|cluster| cluster.discard_volume(&cluster.volume_named(name).id.clone()));
    }

    /// The id of a volume or a snapshot.
    pub fn volume_id(&self, name: &str) -> String {
        self.shared.with(|cluster| cluster.volume_named(name).id.clone())
    }

    /// The nodes with a replica of it, in any state, in order of name.
    pub fn replicas_of(&self, name: &str) -> Vec<String> {
        self.shared.with(|cluster| {
            let replicas = cluster.volume_named(name).replicas.iter();
            sorted(replicas.map(|replica| cluster.node_of(replica.member)))
        })
    }

    /// The node through which a pod uses it.
    pub fn attached_on(&self, name: &str) -> Option<String> {
        self.shared.with(|cluster| {
            let attachment = cluster.volume_named(name).attachment.as_ref()?;
            Some(cluster.node_of(attachment.member).to_owned())
        })
    }

    /// Its labels' value for a key.
    pub fn volume_label(&self, name: &str, key: &str) -> Option<String> {
        self.shared.with(|cluster| cluster.volume_named(name).spec.labels.get(key).cloned())
    }

    /// The names of the snapshots, in order.
    pub fn snapshots(&self) -> Vec<String> {
        self.shared.with(|cluster| {
            let snapshots = cluster.volumes.values().filter(|volume| volume.spec.is_snapshot);
            sorted(snapshots.map(|snapshot| &*snapshot.spec.name))
        })
    }
}

/// See [`Portworx::add_volume`].
#[must_use = "nothing is created until `create` or `claimed`"]
pub struct PortworxVolume<'a> {
    portworx: &'a Portworx,
    claim: String,
    spec: NewVolume,
}

impl PortworxVolume<'_> {
    /// Sets the HA level.
    pub fn replicas(mut self, count: usize) -> Self {
        self.spec.level = count;
        self
    }

    /// Puts one replica on each of these nodes.
    pub fn on(mut self, nodes: &[&str]) -> Self {
        let find = |cluster: &mut Cluster| nodes.iter().map(|it| cluster.member_on(it)).collect();
        self.spec.members = self.portworx.shared.with(find);
        self.replicas(nodes.len())
    }

    /// Like [`on`](Self::on), as a storage class's `nodes` does it: no replica may go elsewhere.
    pub fn pinned_to(mut self, nodes: &[&str]) -> Self {
        self.spec.is_pinned = true;
        let ids: Vec<_> = nodes.iter().filter_map(|node| self.portworx.member_id(node)).collect();
        self.label("nodes", &ids.join(",")).on(nodes)
    }

    /// Sets how many GiB each replica takes.
    pub fn used_gib(mut self, gib: u64) -> Self {
        self.spec.usage = gib * GIB;
        self
    }

    /// Gives it an owner, such as `user` for [`Token::User`](super::Token::User).
    pub fn owner(mut self, name: &str) -> Self {
        self.spec.owner = Some(name.to_owned());
        self
    }

    /// Lets every caller see and use it.
    pub fn public(mut self) -> Self {
        self.spec.owner = None;
        self
    }

    /// Adds a label.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.spec.labels.insert(key.to_owned(), value.to_owned());
        self
    }

    /// Sets `spec.snapshot_schedule`, which takes no snapshots here.
    pub fn snapshot_schedule(mut self, schedule: &str) -> Self {
        schedule.clone_into(&mut self.spec.snapshot_schedule);
        self
    }

    /// Creates it in Portworx alone, and returns its id.
    pub fn create(self) -> String {
        self.portworx.shared.change(|cluster| add(cluster, self.spec))
    }

    /// Creates it with a PersistentVolume and a bound claim of its name, and returns its id.
    pub async fn claimed(self, lab: &Lab) -> String {
        let claim = lab.add_volume(&self.claim);
        let id = self.create();
        claim.csi("pxd.portworx.com", &id).await;
        id
    }
}

fn add(cluster: &mut Cluster, spec: NewVolume) -> String {
    let name = spec.name.clone();
    cluster.add_volume(spec).unwrap_or_else(|refusal| panic!("cannot place {name}: {refusal}"))
}

pub(super) fn sorted<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut names: Vec<_> = names.map(str::to_owned).collect();
    names.sort();
    names
}
