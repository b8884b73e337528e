//! The cluster in the host's terms.

use std::collections::BTreeMap;

use haulout_sdk::backend::{Cluster, Member, MemberState, Replica, Volume, VolumeKind};
use haulout_sdk::driver::{Inventory, PodSelector, Reading, Traits};

use crate::api::{Migration, Node, Snapshot, Status};
use crate::evacuation::PATH_CHECK_POD;
use crate::persistent_volumes::PersistentVolumes;
use crate::roster::{Roster, UNREADABLE};
use crate::workers::Workers;
use crate::{Result, Simplyblock};

/// How the names of the snapshots begin that a migration takes, and deletes at its end.
const MIGRATION_SNAPSHOT: &str = "_mig_";

impl Inventory for Simplyblock {
    fn describe_backend(&self) -> Traits {
        let pods = [
            ("role", "simplyblock-storage-node"),
            ("app", "simplyblock-webappapi"),
            ("foundationdb.org/fdb-cluster-name", "simplyblock-fdb-cluster"),
            PATH_CHECK_POD,
        ];
        Traits {
            pods: pods.map(|label| PodSelector::new(self.namespace(), &[label])).into(),
            needs_stop: true,
            stops_under_applications: true,
            needs_disruption_budget: true,
            starts_under_cordon: true,
            moves_only_known_volumes: true,
            rebalancing_lag: self.rebalancing_lag.as_millis().try_into().unwrap_or(u64::MAX),
        }
    }

    fn read(&self) -> Result<Reading> {
        let (roster, workers) = (self.roster()?, Workers::list()?);
        let members = roster.nodes.iter().map(|node| member(&roster, node, workers.of(node)));
        let mut cluster = self.cluster(&roster, members.collect());
        let volumes = self.volumes(&roster, &cluster.members)?;
        // A policy sees only one node's volumes, and so cannot tell that another is at its limit.
        for member in &mut cluster.members {
            let held =
                volumes.iter().filter(|it| it.kind != VolumeKind::Snapshot && it.is_on(&member.id));
            if member.max_replicas.is_some_and(|most| held.count() >= most as usize) {
                member.pools.iter_mut().for_each(|pool| pool.room = 0);
            }
        }
        Ok(Reading::new(cluster, volumes))
    }
}

impl Simplyblock {
    fn cluster(&self, roster: &Roster, members: Vec<Member>) -> Cluster {
        let mut details = vec![("uuid".into(), self.cluster_id.to_lowercase())];
        let Some(cluster) = &roster.cluster else {
            // What is not known counts as the worse.
            let problem = Some(UNREADABLE.into());
            return Cluster { problem, rebalancing: true, details, ..Cluster::new(members) };
        };
        let scheme = format!("{}x{}", cluster.data_chunks, cluster.parity_chunks);
        details.push(("status".into(), cluster.status.clone()));
        details.push(("erasureCodingScheme".into(), scheme));
        let is_out = |node: &Node| !matches!(node.status, Status::Online | Status::InCreation);
        let is_sound = match cluster.status.as_str() {
            "active" => true,
            "degraded" => roster.nodes.iter().any(is_out),
            _ => false,
        };
        Cluster {
            problem: (!is_sound).then(|| format!("simplyblock's cluster is {}", cluster.status)),
            rebalancing: cluster.is_re_balancing,
            tolerance: Some(cluster.max_fault_tolerance).filter(|&count| count > 0),
            details,
            ..Cluster::new(members)
        }
    }

    fn volumes(&self, roster: &Roster, members: &[Member]) -> Result<Vec<Volume>> {
        let (api, pools) = (self.api(), self.api().pools()?);
        let (listed, snapshots) = (api.volumes_in(&pools)?, api.snapshots_in(&pools)?);
        let known = PersistentVolumes::list()?;
        let is_ha = roster.cluster.as_ref().is_none_or(|cluster| cluster.ha);
        let mut targets = BTreeMap::new();
        for volume in listed.iter().filter(|volume| volume.migrating) {
            if !targets.contains_key(&volume.nqn) {
                let active = api.migrations(&volume.nqn)?.into_iter().find(Migration::is_active);
                targets.insert(&volume.nqn, active.map(|migration| migration.target_node_id));
            }
        }
        let volumes = listed.iter().filter(|volume| !volume.is_in_deletion()).map(|volume| {
            let (home, users) = (&volume.storage_node_id, known.users_of([volume]));
            let is_healthy = volume.is_online() && roster.get(home).is_some_and(Node::serves);
            let is_system = volume.name.starts_with(&self.system_volume_prefix);
            let attached = members.iter().filter(|it| users.iter().any(|user| it.is_on(user)));
            let target = targets.get(&volume.nqn).and_then(Option::as_ref).filter(|it| *it != home);
            let arriving = target.map(|target| Replica::new(target, false));
            Volume {
                replication: 1,
                name: volume.name.clone(),
                kind: if is_system { VolumeKind::System } else { VolumeKind::Data },
                used: volume.size,
                survives_outage: is_ha && volume.high_availability,
                attached_to: attached.map(|member| member.id.clone()).collect(),
                persistent_volume: known.name_of(volume).cloned(),
                group: Some(volume.nqn.clone()),
                ..Volume::new(
                    &volume.id,
                    [Replica::new(home, is_healthy)].into_iter().chain(arriving),
                )
            }
        });
        let mut volumes: Vec<_> = volumes.collect();
        let by_id: BTreeMap<_, _> = volumes.iter().map(|it| (it.id.as_str(), it)).collect();
        let snapshots = snapshots.iter().filter(|it| it.status != "in_deletion");
        let snapshots =
            snapshots.map(|it| snapshot(it, it.volume_id().and_then(|id| by_id.get(id)).copied()));
        let snapshots: Vec<_> = snapshots.collect();
        volumes.extend(snapshots);
        Ok(volumes)
    }
}

/// It is where its volume is. Once that is deleted, the API does not say where.
fn snapshot(snapshot: &Snapshot, volume: Option<&Volume>) -> Volume {
    let is_system = snapshot.name.starts_with(MIGRATION_SNAPSHOT);
    Volume {
        name: snapshot.name.clone(),
        kind: if is_system { VolumeKind::System } else { VolumeKind::Snapshot },
        used: snapshot.used_size,
        survives_outage: volume.is_some_and(|volume| volume.survives_outage),
        group: volume.and_then(|volume| volume.group.clone()),
        ..Volume::new(&snapshot.id, volume.into_iter().flat_map(|it| it.replicas.clone()))
    }
}

fn member(roster: &Roster, node: &Node, worker: Option<&str>) -> Member {
    let state = match node.status {
        Status::Online | Status::Suspended => MemberState::Online,
        Status::InRestart | Status::InCreation => MemberState::Starting,
        Status::InShutdown => MemberState::Stopping,
        Status::Offline => MemberState::Offline,
        _ => MemberState::Faulty,
    };
    let cluster = roster.cluster.as_ref();
    let is_new =
        node.status == Status::InCreation || cluster.is_some_and(|it| it.status == "unready");
    Member {
        node: worker.map(Into::into),
        healthy: node.is_healthy(),
        status: node.status.to_string(),
        pools: if is_new { Vec::new() } else { vec![node.pool(cluster)] },
        open: node.status != Status::Suspended,
        max_replicas: node.max_volumes(),
        failure_domain: node.domain().map(|domain| domain.to_string()),
        details: details(node),
        ..Member::new(&node.id, "", state)
    }
}

/// Under the names that the vendor's resources give them.
fn details(node: &Node) -> Vec<(String, String)> {
    let number = |value: Option<u32>| value.map(|value| value.to_string());
    let devices = node.online_device_count.zip(node.device_count);
    let tenths_of_gib = node.spdk_mem.map(|bytes| bytes.saturating_mul(10) >> 30);
    let details = [
        ("hostname", Some(node.hostname.clone())),
        ("mgmtIp", Some(node.mgmt_ip.clone())),
        ("cpu", number(node.cpu_spdk_count)),
        ("memory", tenths_of_gib.map(|tenths| format!("{}.{} GiB", tenths / 10, tenths % 10))),
        ("devices", devices.map(|(online, all)| format!("{online}/{all}"))),
        ("rpcPort", number(node.rpc_port)),
        ("lvolPort", number(node.lvol_subsys_port)),
        ("nvmfPort", number(node.nvmf_port)),
    ];
    details.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()
}
