//! Volumes and snapshots.

use super::{Cluster, Effect, Harm, Refusal, Ruling, Step};

/// How the names of the vendor's own benchmark volumes begin.
const SYSTEM_PREFIX: &str = "sb-fio-baseline-";

pub(in crate::simplyblock) struct Volume {
    pub id: String,
    pub name: String,
    pub node: usize,
    pub size: u64,
    pub nqn: String,
    /// Whether its subsystem was made for several volumes.
    pub is_shared: bool,
}

pub(in crate::simplyblock) struct Snapshot {
    pub id: String,
    pub name: String,
    pub node: usize,
    /// The id of its volume, until that is deleted.
    pub volume: Option<String>,
}

impl Cluster {
    pub fn find_volume(&self, id: &str) -> Ruling<&Volume> {
        let found = self.volumes.iter().find(|volume| volume.id == id);
        found.ok_or_else(|| Refusal::Unknown(format!("LVol {id} not found")))
    }

    pub fn volumes_on(&self, node: usize) -> impl Iterator<Item = &Volume> {
        self.volumes.iter().filter(move |volume| volume.node == node)
    }

    pub fn volumes_in<'a>(&'a self, nqn: &'a str) -> impl Iterator<Item = &'a Volume> {
        self.volumes.iter().filter(move |volume| volume.nqn == nqn)
    }

    pub fn is_in_deletion(&self, volume: &Volume) -> bool {
        self.agenda.contains(&Step::Deletion(volume.id.clone()))
    }

    pub fn delete_volume(&mut self, id: &str) -> Ruling {
        let volume = self.find_volume(id)?;
        if self.active_migration(&volume.nqn).is_some() {
            return Err(Refusal::Precondition(format!("LVol {id} is being migrated")));
        }
        if !self.is_in_deletion(volume) {
            let volume = volume.name.clone();
            if !volume.starts_with(SYSTEM_PREFIX) {
                self.ledger.blame(Harm::VolumeDeleted { volume: volume.clone() });
            }
            self.ledger.record(Effect::Deleted { volume });
            self.schedule(Step::Deletion(id.into()));
        }
        Ok(())
    }

    /// Its snapshots stay where they are.
    pub fn discard_volume(&mut self, id: &str) {
        self.volumes.retain(|volume| volume.id != id);
        for snapshot in &mut self.snapshots {
            snapshot.volume.take_if(|volume| volume == id);
        }
    }
}
