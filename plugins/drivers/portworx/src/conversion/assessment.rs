//! The prerequisites of a conversion that can be read from outside the nodes.

use std::collections::BTreeSet;

use haulout_sdk::driver::Assessment;
use haulout_sdk::kubernetes::{Metadata, Resource, UnknownResource};
use haulout_sdk::{Answer, text};
use serde::Deserialize;

use super::NEW_FORMAT;
use crate::api::node::{GIB, Node, Pool};
use crate::api::volume::{MAX_LEVEL, Volume};
use crate::checks::{ailment, fail_on, wait_on};
use crate::machine::{METADATA_NODE, Machine, SKIP};
use crate::roster::Roster;
use crate::storage_cluster::StorageCluster;
use crate::survey::Survey;
use crate::{Portworx, Result};

pub const SNAPSHOT_SCHEDULES: Resource =
    Resource::new("stork.libopenstorage.org/v1alpha1", "volumesnapshotschedules");
pub const PLACEMENT_STRATEGIES: Resource =
    Resource::new("portworx.io/v1beta2", "volumeplacementstrategies");

/// The first release that can run in mixed mode.
const FIRST_VERSION: (u32, u32) = (3, 7);
const KVDB_SIZE: usize = 3;
/// Portworx's: accepts that KVDB runs on two members while a node is away.
const FORCE_ACK: &str = "portworx.io/migrate-storev1-to-v2-force-ack";

impl Portworx {
    pub(super) fn assessment(&self) -> Result<Assessment> {
        let survey = self.survey()?;
        let (roster, cluster) = (&survey.roster, &survey.roster.cluster);
        let skipped = Machine::list(&format!("{SKIP}=true"))?;
        let exempt = skipped.iter().flat_map(|machine| roster.on(machine.name()));
        let exempt: Vec<_> = exempt.map(|node| node.id.clone()).collect();

        let external = (!cluster.has_internal_kvdb())
            .then(|| "a cluster with an external KVDB cannot be converted".into());
        let autopilot = cluster.spec.autopilot.enabled.then(|| {
            "Autopilot may move replicas too; set spec.autopilot.enabled to false in the \
             StorageCluster"
                .into()
        });
        let findings = Answer::all([
            fail_on("KVDBInternal", external),
            wait_on("KVDBMembersHealthy", unhealthy_voters(roster)?),
            fail_on("EnoughKVDBNodes", few_kvdb_nodes(roster)?),
            wait_on("AllNodesOnline", roster.nodes().find_map(ailment)),
            fail_on("PortworxVersionSupported", roster.nodes().find_map(old_version)),
            fail_on("AutopilotDisabled", autopilot),
            fail_on("SnapshotSchedulesSuspended", schedules(&survey)?),
            fail_on("NoPinnedVolumes", pinned(&survey, &exempt)),
            fail_on("NoOperatorMigration", rival(cluster)),
            fail_on("RoomForReserve", no_room_for_reserve(roster, &exempt)),
            self.wiper_configured(cluster),
        ]);
        Ok(Assessment {
            format: NEW_FORMAT.into(),
            findings: findings.into(),
            exempt,
            chooses_targets: !list_if_installed(PLACEMENT_STRATEGIES)?.is_empty(),
        })
    }
}

fn unhealthy_voters(roster: &Roster) -> Result<Option<String>> {
    let voters = roster.voters()?;
    let down = voters.iter().filter(|voter| !voter.healthy);
    let names = text::list(down.map(|voter| roster.name(&voter.member)));
    Ok((!names.is_empty()).then(|| format!("KVDB is unhealthy on {names}")))
}

/// With three storage nodes there is never a spare, and the host asks for the user's consent.
fn few_kvdb_nodes(roster: &Roster) -> Result<Option<String>> {
    let machines = Machine::list(METADATA_NODE)?;
    let labelled = |value| -> BTreeSet<_> {
        let machines = machines.iter().filter(|it| it.label(METADATA_NODE) == Some(value));
        machines.map(Machine::name).collect()
    };
    let (chosen, barred) = (labelled("true"), labelled("false"));
    let storage = || roster.nodes().filter(|node| !node.is_storageless());
    let eligible = if chosen.is_empty() {
        storage().filter(|node| !barred.contains(node.name())).count()
    } else {
        roster.nodes().filter(|node| chosen.contains(node.name())).count()
    };
    let is_accepted = roster.cluster.annotation(FORCE_ACK) == Some("true");
    Ok((eligible <= KVDB_SIZE && storage().count() > KVDB_SIZE && !is_accepted).then(|| {
        format!(
            "only {eligible} nodes may run KVDB; give at least 4 the label {METADATA_NODE}=true, or \
             the StorageCluster the annotation {FORCE_ACK}=true"
        )
    }))
}

/// With no spare node, third replicas must fit back into pools that the new format makes smaller.
fn no_room_for_reserve(roster: &Roster, exempt: &[String]) -> Option<String> {
    let storage: Vec<_> = roster.nodes().filter(|node| !node.is_storageless()).collect();
    // The vendor gives only the two ends of the scale.
    let reserve = |pool: &Pool| if pool.size < 1024 * GIB { 6 } else { 45 };
    let leaving =
        storage.iter().filter(|it| storage.len() <= MAX_LEVEL && !exempt.contains(&it.id));
    let mut pools = leaving.flat_map(|node| node.pools.iter().map(move |pool| (node.name(), pool)));
    let (name, pool) = pools.find(|(_, pool)| pool.room() < reserve(pool) * GIB)?;
    Some(format!(
        "a pool on {name} has no room for the {} GiB that {NEW_FORMAT} may reserve; expand it",
        reserve(pool)
    ))
}

fn old_version(node: &Node) -> Option<String> {
    let version = node.version().unwrap_or("of an unknown version");
    let mut numbers = version.split(['.', '-']).map(|number| number.parse().ok());
    let release = numbers.next().flatten().zip(numbers.next().flatten());
    let (name, (major, minor)) = (node.name(), FIRST_VERSION);
    // A node that is down may report no labels, and is waited for anyway.
    let is_old = release.map_or(node.is_ok(), |release| release < FIRST_VERSION);
    is_old.then(|| format!("Portworx on {name} is {version}; upgrade to {major}.{minor} or later"))
}

fn schedules(survey: &Survey) -> Result<Option<String>> {
    let active = list_if_installed(SNAPSHOT_SCHEDULES)?.into_iter().filter(|it| !it.spec.suspend);
    let names =
        text::list(active.map(|it| format!("{}/{}", it.metadata.namespace, it.metadata.name)));
    if !names.is_empty() {
        return Ok(Some(format!("set spec.suspend to true in VolumeSnapshotSchedule {names}")));
    }
    let scheduled =
        survey.volumes.iter().filter(|it| it.has_snapshot_schedule() && !it.is_snapshot());
    let names = text::list(scheduled.map(Volume::name));
    Ok((!names.is_empty()).then(|| {
        format!(
            "switch off the schedule of volume {names} with `pxctl volume snap-interval-update`"
        )
    }))
}

fn pinned(survey: &Survey, exempt: &[String]) -> Option<String> {
    let must_move = |volume: &&Volume| {
        volume.replicas().iter().any(|(member, _)| !exempt.iter().any(|id| id == member))
    };
    let pins = survey.volumes.iter().filter(must_move);
    let pins =
        text::list(pins.filter_map(|it| Some(format!("{} ({})", it.name(), survey.pin(it)?))));
    (!pins.is_empty()).then(|| format!("these volumes cannot move: {pins}"))
}

fn rival(cluster: &StorageCluster) -> Option<String> {
    const TRIGGER: &str = "portworx.io/migrate-v1-to-v2";
    let has_ended = cluster.status.conditions.iter().any(|condition| {
        condition.r#type == "PXStoreMigration"
            && matches!(condition.status.as_str(), "Completed" | "Skipped" | "Failed")
    });
    (cluster.annotation(TRIGGER).is_some() && !has_ended).then(|| {
        format!("the annotation {TRIGGER} asks Portworx's operator to convert the cluster")
    })
}

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    suspend: bool,
}

fn list_if_installed(resource: Resource) -> Result<Vec<Object>> {
    match resource.in_cluster().list().collect::<haulout_sdk::Result<_>>() {
        Err(error) if error.is::<UnknownResource>() => Ok(Vec::new()),
        objects => Ok(objects?),
    }
}
