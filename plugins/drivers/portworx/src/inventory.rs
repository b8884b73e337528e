//! The cluster in the host's terms.

use std::collections::BTreeMap;

use haulout_sdk::backend::{Cluster, Member, Pool, Replica, Volume, VolumeKind};
use haulout_sdk::driver::{Inventory, PodSelector, Reading, Traits};

use crate::api::node::{self, Node};
use crate::api::volume;
use crate::conversion::FORMATS;
use crate::machine::{FORMAT, Machine};
use crate::rebuild::WIPER_POD;
use crate::survey::Survey;
use crate::{Portworx, Result};

impl Inventory for Portworx {
    fn describe_backend(&self) -> Traits {
        let pods = [("name", "portworx"), ("kvdb", "true"), WIPER_POD];
        Traits {
            pods: pods.map(|label| PodSelector::new(self.namespace(), &[label])).into(),
            needs_stop: false,
            stops_under_applications: false,
            needs_disruption_budget: false,
            starts_under_cordon: true,
            moves_only_known_volumes: false,
            rebalancing_lag: 0,
        }
    }

    fn read(&self) -> Result<Reading> {
        let survey = self.survey()?;
        let identity = &survey.roster.identity;
        let cluster = Cluster {
            problem: (identity.status != node::OK)
                .then(|| format!("Portworx gives its status as `{}`", identity.status)),
            rebalancing: survey.volumes.iter().any(volume::Volume::is_resyncing),
            voters: survey.roster.voters()?,
            details: vec![("cluster".into(), identity.name.clone())],
            ..Cluster::new(self.members(&survey)?)
        };
        let volumes = survey.volumes.iter().map(|volume| describe(&survey, volume)).collect();
        Ok(Reading { cluster, volumes, doubt: survey.doubt().map(Into::into) })
    }
}

impl Portworx {
    fn members(&self, survey: &Survey) -> Result<Vec<Member>> {
        let machines = Machine::list(FORMAT)?;
        let declared: BTreeMap<_, _> =
            machines.iter().filter_map(|it| Some((it.name(), it.label(FORMAT)?))).collect();
        let (cluster, holders) = (&survey.roster.cluster, survey.holders());
        // If they cannot be read, any member may have some, and a preflight check says why.
        let drives = cluster.has_cloud_storage().then(|| self.cloud_drives(cluster).ok());

        let member = |node: &Node| {
            let has_storage = !node.is_storageless() || holders.contains(node.id.as_str());
            let domain = Some(node.cluster_domain.as_str()).filter(|domain| !domain.is_empty());
            Member {
                node: Some(node.scheduler_node_name.clone()).filter(|name| !name.is_empty()),
                healthy: node.is_ok(),
                status: node.status().into(),
                pools: if has_storage { pools(node) } else { Vec::new() },
                failure_domain: domain.or(node.zone()).map(Into::into),
                format: self.format(node, declared.get(node.name()).copied()).map(Into::into),
                cloud_drives: drives.as_ref().is_some_and(|records| {
                    records.as_ref().is_none_or(|it| it.iter().any(|record| record.has(&node.id)))
                }),
                details: Vec::from_iter(node.version().map(|it| ("version".into(), it.into()))),
                ..Member::new(&node.id, "", node.state())
            }
        };
        Ok(survey.roster.nodes().map(member).collect())
    }

    /// No field gives the format, so it is known only where labels name one, and agree.
    fn format(&self, node: &Node, declared: Option<&str>) -> Option<&'static str> {
        let own = node.all_labels().filter(|&(key, _)| Some(key) == self.format_label.as_ref());
        let values: Vec<_> = own.map(|(_, value)| value.as_str()).chain(declared).collect();
        let mut named = FORMATS.into_iter().filter(|format| values.contains(format));
        named.next().filter(|_| named.next().is_none())
    }
}

/// Pools that go unreported show as one of size 0, lest the member pass for storageless.
fn pools(node: &Node) -> Vec<Pool> {
    if node.pools.is_empty() {
        return vec![Pool::new(0, 0)];
    }
    node.pools.iter().map(|it| Pool { size: it.size, used: it.used, room: it.room() }).collect()
}

fn describe(survey: &Survey, volume: &volume::Volume) -> Volume {
    let level = volume.intent().map_or(volume.level(), |intent| intent.level);
    let replicas = survey.roster.replicas(volume).map(|(id, healthy)| Replica::new(id, healthy));
    Volume {
        name: volume.name().into(),
        kind: if survey.is_snapshot(volume) { VolumeKind::Snapshot } else { VolumeKind::Data },
        used: volume.usage,
        replication: level.try_into().unwrap_or(u32::MAX),
        attached_to: survey.roster.users(volume).into(),
        persistent_volume: survey.persistent_volume(volume).map(|it| it.name.clone()),
        pinned: survey.pin(volume),
        ..Volume::new(&volume.id, replicas)
    }
}
