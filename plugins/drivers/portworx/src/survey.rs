//! Every volume, and the evidence that there are no others.
//!
//! Portworx silently leaves out of a list what the caller may not read, and no call that only reads
//! says whether the caller may read everything. So the list is held against all else that is known.

use std::collections::{BTreeMap, BTreeSet};

use haulout_sdk::driver::Failure;
use haulout_sdk::text;

use crate::api::node::{GIB, Node};
use crate::api::volume::{self, Volume};
use crate::api::{self, job};
use crate::machine::Machine;
use crate::persistent_volumes::{self, PersistentVolume};
use crate::roster::Roster;
use crate::{Portworx, Result};

/// The most volumes that are believed to come or go between two lists.
const MAX_CHURN: usize = 32;
/// More than a pool uses for itself.
const POOL_OVERHEAD: u64 = 64 * GIB;
const USE_ADMIN_TOKEN: &str = "use a token with the role system.admin and the group `*`";

pub struct Survey {
    pub roster: Roster,
    pub volumes: Vec<Volume>,
    persistent_volumes: BTreeMap<String, PersistentVolume>,
    /// Why the token falls short, or seems to.
    denial: Option<String>,
    /// What the volumes that were seen do not account for.
    gap: Option<String>,
}

impl Portworx {
    pub fn survey(&self) -> Result<Survey> {
        Survey::of(self.roster()?)
    }
}

impl Survey {
    pub fn of(roster: Roster) -> Result<Self> {
        let (volumes, persistent_volumes) = (volume::list()?, persistent_volumes::list()?);
        let mut survey = Self { roster, volumes, persistent_volumes, denial: None, gap: None };
        survey.add_unlisted()?;
        survey.find_persistent_volumes()?;
        survey.test_role()?;
        survey.denial = survey.denial.take().or_else(|| survey.only_public());
        let surplus = survey.surplus_in_service()?;
        survey.gap = survey.gap.take().or_else(|| survey.unplaced()).or(surplus);
        Ok(survey)
    }

    /// Why there may be more volumes than these.
    pub fn doubt(&self) -> Option<&str> {
        self.denial.as_deref().or(self.gap.as_deref())
    }

    /// For what must not happen while a volume may be unseen.
    pub fn require_all(&self) -> Result<()> {
        self.doubt().map_or(Ok(()), |doubt| Err(Failure::denied(doubt)))
    }

    /// For putting things back, which a stale PersistentVolume should not prevent.
    pub fn require_rights(&self) -> Result<()> {
        self.denial.as_ref().map_or(Ok(()), |denial| Err(Failure::denied(denial)))
    }

    /// Fails unless it is certain that a member, listed or removed, has no replica.
    pub fn require_empty(&self, member: &str) -> Result<()> {
        let held = text::list(self.on(member).map(Volume::name));
        if !held.is_empty() {
            let name = self.roster.name(member);
            return Err(Failure::endangers_data(format!(
                "Portworx node {name} still has a replica of {held}; move or delete them"
            )));
        }
        self.require_all()?;
        self.surplus(member).map_or(Ok(()), |surplus| Err(Failure::denied(surplus)))
    }

    /// Reads those of these volumes that were not listed. Only a 404 shows that one is gone.
    pub fn include(&mut self, ids: &[String]) -> Result<()> {
        let listed: BTreeSet<_> = self.volumes.iter().map(|volume| &volume.id).collect();
        let unlisted: Vec<_> = ids.iter().filter(|id| !listed.contains(id)).collect();
        for id in unlisted {
            self.look_up(id)?;
            self.require_rights()?;
        }
        Ok(())
    }

    pub fn on<'a>(&'a self, member: &'a str) -> impl Iterator<Item = &'a Volume> {
        self.volumes.iter().filter(move |volume| volume.is_on(member))
    }

    /// The ids of the members that have any replica.
    pub fn holders(&self) -> BTreeSet<&str> {
        self.volumes.iter().flat_map(Volume::replicas).map(|(member, _)| member).collect()
    }

    pub fn persistent_volume(&self, volume: &Volume) -> Option<&PersistentVolume> {
        self.persistent_volumes.get(&volume.id).or(self.persistent_volumes.get(volume.name()))
    }

    /// A snapshot that is in use as a volume counts as data.
    pub fn is_snapshot(&self, volume: &Volume) -> bool {
        volume.is_snapshot()
            && volume.attachment().is_none()
            && self.persistent_volume(volume).is_none()
    }

    /// Why a volume cannot be moved, if it cannot.
    pub fn pin(&self, volume: &Volume) -> Option<String> {
        if let Some(class) = self.persistent_volume(volume).and_then(|it| it.pinned_by.as_ref()) {
            return Some(format!("the parameter `nodes` of StorageClass {class} fixes its nodes"));
        }
        (volume.is_aggregated() && !self.is_snapshot(volume))
            .then(|| "it is aggregated over several replica sets; move it with pxctl".into())
    }

    /// Adds the snapshots, which the list may lack, and the volumes that were made since.
    fn add_unlisted(&mut self) -> Result<()> {
        let listed: BTreeSet<_> = self.volumes.iter().map(|volume| &volume.id).collect();
        let unlisted = |ids: Vec<String>| -> BTreeSet<_> {
            ids.into_iter().filter(|id| !listed.contains(id)).collect()
        };
        let (volumes, snapshots) =
            (unlisted(volume::ids_of_volumes()?), unlisted(volume::ids_of_snapshots()?));
        if volumes.difference(&snapshots).count() > MAX_CHURN {
            return Err(Failure::unavailable("Portworx's two lists of its volumes disagree"));
        }
        for id in volumes.union(&snapshots) {
            self.look_up(id)?;
        }
        Ok(())
    }

    fn find_persistent_volumes(&mut self) -> Result<()> {
        let seen: BTreeSet<_> = self.volumes.iter().flat_map(|it| [&it.id, it.name()]).collect();
        let handles = self.persistent_volumes.keys();
        let unseen: Vec<_> = handles.filter(|it| !seen.contains(it.as_str())).cloned().collect();
        let mut missing = Vec::new();
        // The first are looked up however many there are, as a 403 would explain them all.
        for (index, handle) in unseen.iter().enumerate() {
            let is_churn = index < MAX_CHURN
                && api::is_plain(handle)
                && (self.look_up(handle)? || !self.persistent_volumes[handle].expects_volume()?);
            if !is_churn {
                missing.push(self.persistent_volumes[handle].name.clone());
            }
        }
        if !missing.is_empty() {
            self.gap = Some(format!(
                "Portworx shows no volume for PersistentVolume {}; {USE_ADMIN_TOKEN}, or delete \
                 the PersistentVolume if its volume is gone",
                text::list(missing)
            ));
        }
        Ok(())
    }

    /// Adds one volume, and says whether it could be read.
    fn look_up(&mut self, id: &str) -> Result<bool> {
        match volume::inspect(id) {
            Ok(Some(volume)) => {
                self.volumes.push(volume);
                return Ok(true);
            }
            Ok(None) => {}
            Err(error) if api::is_denied(&error) => self.deny(&error),
            Err(error) => return Err(error.into()),
        }
        Ok(false)
    }

    /// Guests and ordinary users may list nodes and volumes, but not jobs.
    fn test_role(&mut self) -> Result<()> {
        match job::list() {
            Err(error) if api::is_denied(&error) => self.deny(&error),
            reply => drop(reply?),
        }
        Ok(())
    }

    fn deny(&mut self, error: &haulout_sdk::Error) {
        let doubt = format!("the token may not see every volume ({error:#}); {USE_ADMIN_TOKEN}");
        self.denial.get_or_insert(doubt);
    }

    fn unplaced(&self) -> Option<String> {
        let unplaced = self.volumes.iter().filter(|it| !it.is_proxy() && it.replicas().is_empty());
        let names = text::list(unplaced.map(Volume::name));
        (!names.is_empty()).then(|| format!("Portworx does not say where the data of {names} is"))
    }

    /// A list of public volumes is what any token gets, so it earns no allowance for overhead.
    fn only_public(&self) -> Option<String> {
        if !self.is_secured() || self.volumes.iter().any(Volume::is_private) {
            return None;
        }
        let mut listed = BTreeMap::<_, u64>::new();
        for volume in &self.volumes {
            for (member, _) in volume.replicas() {
                let bytes = listed.entry(member).or_default();
                *bytes = bytes.saturating_add(volume.usage);
            }
        }
        let uses_more = |node: &Node| {
            let used = node.pools.iter().fold(0, |sum, pool| pool.used.saturating_add(sum));
            used > listed.get(node.id.as_str()).copied().unwrap_or_default()
        };
        self.roster.nodes().any(uses_more).then(|| {
            format!(
                "the token sees no private volume, and the pools hold more than it sees; \
                 {USE_ADMIN_TOKEN}, and if no volume has an owner, make one as another user"
            )
        })
    }

    /// Portworx frees a dropped replica's space later. So a surplus on a cordoned node, which may
    /// just have been emptied, holds up only that node's evacuation and removal.
    fn surplus_in_service(&self) -> Result<Option<String>> {
        let holders = self.holders();
        for node in self.roster.nodes().filter(|node| !holders.contains(node.id.as_str())) {
            if let Some(surplus) = self.surplus(&node.id)
                && !Machine::is_cordoned(node.name())?
            {
                return Ok(Some(surplus));
            }
        }
        Ok(None)
    }

    /// For a member that shows no replica: why it may have some that are hidden.
    pub fn surplus(&self, member: &str) -> Option<String> {
        let node = self.roster.get(member)?;
        (node.pools.iter().any(|pool| pool.used > POOL_OVERHEAD) && self.is_secured()).then(|| {
            format!(
                "a pool on {} holds data, yet Portworx shows no replica there; {USE_ADMIN_TOKEN}, \
                 or wait until the space has been freed",
                node.name()
            )
        })
    }

    fn is_secured(&self) -> bool {
        self.roster.cluster.spec.security.enabled || self.roster.nodes().any(Node::is_secured)
    }
}
