//! The cluster in the host's terms.

use haulout_sdk::backend::{Cluster, Member, MemberState, Pool, Replica, Volume};
use haulout_sdk::driver::{Inventory, PodSelector, Reading, Traits};

use crate::objects::{Disk, Node};
use crate::survey::{self, COMPONENT, INSTANCE_MANAGER, Survey};
use crate::{Longhorn, Result};

impl Inventory for Longhorn {
    fn describe_backend(&self) -> Traits {
        // These do the copying, so they must outlast an evacuation.
        let components = [INSTANCE_MANAGER, "backing-image-manager"];
        Traits {
            pods: components.map(|it| PodSelector::new(&self.namespace, &[(COMPONENT, it)])).into(),
            needs_stop: false,
            stops_under_applications: false,
            needs_disruption_budget: false,
            starts_under_cordon: false,
            // A rebuild that is due counts as one that has begun.
            moves_only_known_volumes: false,
            rebalancing_lag: 0,
        }
    }

    fn read(&self) -> Result<Reading> {
        let survey = self.survey()?;
        let cluster = Cluster {
            rebalancing: survey.volumes.iter().any(|volume| survey.is_rebuilding(volume)),
            ..Cluster::new(survey.nodes.values().map(|node| member(&survey, node)))
        };
        let volumes = survey.volumes.iter().map(|it| volume(&survey, it));
        Ok(Reading { doubt: survey.doubt(), ..Reading::new(cluster, volumes) })
    }
}

fn member(survey: &Survey, node: &Node) -> Member {
    let (state, disks) = (survey.state(node), &node.status.disk_status);
    let broken = disks.iter().find(|(_, disk)| !disk.conditions.hold("Ready"));
    let status = match (state, broken) {
        (MemberState::Online, None) => "ready".into(),
        (MemberState::Online, Some((name, _))) => format!("without its disk {name}"),
        (MemberState::Starting, _) => "waiting for its instance manager".into(),
        (MemberState::Stopping, _) => "losing its instance manager".into(),
        (MemberState::Offline, _) => "without an instance manager".into(),
        (MemberState::Faulty, _) => match node.status.conditions.objection("Ready") {
            Some(why) => format!("not ready: {why}"),
            None => "not ready".into(),
        },
    };
    Member {
        healthy: state == MemberState::Online && broken.is_none(),
        status,
        pools: disks.iter().map(|(name, disk)| pool(node, name, disk)).collect(),
        open: node.spec.allow_scheduling,
        failure_domain: Some(node.status.zone.clone()).filter(|zone| !zone.is_empty()),
        ..Member::new(node.name(), node.name(), state)
    }
}

fn pool(node: &Node, name: &str, disk: &Disk) -> Pool {
    let size = bytes(disk.storage_maximum);
    let free = bytes(disk.storage_available).min(size);
    let is_usable = node.is_schedulable() && disk.conditions.hold("Schedulable");
    let spec = node.spec.disks.get(name).filter(|spec| is_usable && spec.allow_scheduling);
    let room = spec.map_or(0, |spec| free.saturating_sub(bytes(spec.storage_reserved)));
    Pool { size, used: size - free, room }
}

fn volume(survey: &Survey, volume: &survey::Volume) -> Volume {
    let status = &volume.object.status;
    let replicas = volume.replicas.iter();
    let replicas = replicas.map(|it| Replica::new(&it.object.spec.node, it.is_healthy));
    let user = survey.nodes.get(&status.current_node);
    Volume {
        name: volume.name(),
        used: bytes(status.actual_size),
        replication: volume.wanted().try_into().unwrap_or(u32::MAX),
        attached_to: user.map(|node| node.name().into()).into_iter().collect(),
        persistent_volume: Some(status.kubernetes_status.pv_name.clone())
            .filter(|name| !name.is_empty()),
        pinned: volume.pin().map(Into::into),
        ..Volume::new(&volume.id, replicas)
    }
}

fn bytes(count: i64) -> u64 {
    count.try_into().unwrap_or(0)
}
