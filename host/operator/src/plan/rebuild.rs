//! A dry run of a NodeDrain.

use haulout_api::{
    config::Workflow,
    names::{CONFIG_MAP, FINALIZER},
    node_drain::{DELETE_SNAPSHOTS_ANNOTATION, NodeDrain, NodeDrainSpec, STORE_MIGRATION},
    status::Blocker,
};
use haulout_core::{
    cluster::Node,
    drain::{Brief, Scene},
    node_drain::{self, Request},
    storage::{Exodus, Inventory, Member, Volume, VolumeKind},
    text,
};
use kube::ResourceExt;
use serde::Serialize;

use super::{Forecast, Rehearsal, undecided};
use crate::{api::ApiError, observe::Direct, plugins::PluginSet};

/// What a user may say about a rebuild.
#[derive(Debug, Default)]
pub struct RebuildTerms {
    /// The Kubernetes node.
    pub node: String,
    /// The nodes that may receive its data, by name or by id. If it is empty, any may.
    pub targets: Vec<String>,
    /// Whether its snapshots may be deleted.
    pub deletes_snapshots: bool,
}

/// What a NodeDrain would do to a node's storage.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rebuild {
    /// The entry under `backends` that has the node.
    pub backend: String,
    /// The request that was rehearsed.
    pub spec: NodeDrainSpec,
    /// The data that would be copied to other nodes.
    pub bytes_to_move: u64,
    /// The data that would lose a replica for a time, and be copied back.
    pub bytes_to_restore: u64,
    /// What is on the node, the largest first.
    pub volumes: Vec<VolumeForecast>,
    /// The members among which the driver would choose.
    pub targets: Vec<Target>,
}

/// What a rebuild would do with one volume.
#[derive(Debug, Serialize)]
pub struct VolumeForecast {
    /// The backend's id for it.
    pub id: String,
    /// What people call it.
    pub name: String,
    /// The size of one replica.
    pub bytes: u64,
    /// How many replicas it has, and would end with.
    pub replication: u32,
    /// What would become of its replica on the node.
    pub action: VolumeAction,
}

/// What becomes of a replica.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum VolumeAction {
    /// It is copied to a target.
    Move,
    /// It is dropped, and made again once the node is back.
    Lower,
    /// It is a snapshot, and is lost.
    Delete,
    /// It is a snapshot that nobody has agreed to lose.
    Blocked,
    /// It is the backend's own, and left to the driver.
    System,
}

/// A member that may be given data.
#[derive(Debug, Serialize)]
pub struct Target {
    /// The backend's id for it.
    pub id: String,
    /// What people call it.
    pub node: String,
    /// The bytes that its pools can still take.
    pub room: u64,
    /// How it stands, in the backend's words.
    pub status: String,
}

/// Works out what a NodeDrain would meet if it were made now. `None` if there is no such node.
pub async fn rebuild(
    direct: &Direct,
    plugins: &PluginSet,
    terms: &RebuildTerms,
) -> Result<Option<Forecast>, ApiError> {
    let mut rehearsal = Rehearsal::new(direct, plugins, Workflow::NodeDrain).await?;
    let Some(node) = rehearsal.visit(direct, &terms.node).await? else { return Ok(None) };
    for backend in plugins.backends().iter().filter(|backend| backend.covers(&node)) {
        rehearsal.read(&backend.name).await;
    }
    let mut forecast = Forecast::of(&node, plugins);
    let (backend, mut drain) = match request(&rehearsal, &node, terms) {
        Ok(found) => found,
        Err(blockers) => return Ok(Some(Forecast { blockers, ..forecast })),
    };
    let drains = rehearsal.drains.clone();
    let others: Vec<_> = drains.iter().map(Request::of).collect();
    let plan = loop {
        let step = node_drain::step(&Request::of(&drain), &others, rehearsal.seen(), rehearsal.now);
        let has_ended = step.status.as_ref().is_none_or(|status| status.phase.is_terminal());
        // Its first step finds the node, and it is storing that which would wake the next.
        let was_bound = std::mem::replace(&mut drain.status, step.status).is_some();
        if has_ended || (!rehearsal.answer(&step.plan).await && was_bound) {
            break step.plan;
        }
    };
    let status = drain.status.unwrap_or_default();
    forecast.checks = status.preflight.map(|preflight| preflight.checks).unwrap_or_default();
    forecast.blockers = status.extension.blockers;
    forecast.blockers.extend(status.last_error.map(|it| refusal(&node, &it.reason, &it.message)));
    if !forecast.take_slot(&plan, &node) && forecast.blockers.is_empty() {
        forecast.blockers.push(undecided(&backend));
    }
    let (seen, site) = (rehearsal.seen(), &rehearsal.sites[0]);
    let brief = Brief { keeps_storage_pods: true, ..Brief::new(&seen.config.drain, "") };
    forecast.add_pods(Scene::of(site, seen, brief), &rehearsal);
    let inventory = rehearsal.inventory(&backend).and_then(Result::ok);
    forecast.rebuild = inventory.map(|it| Rebuild::of(backend, drain.spec, terms, it));
    Ok(Some(forecast))
}

/// The backend that has a node, and the NodeDrain that a user would write for it.
fn request(
    rehearsal: &Rehearsal,
    node: &Node,
    terms: &RebuildTerms,
) -> Result<(String, NodeDrain), Vec<Blocker>> {
    let (plugins, mut unread) = (rehearsal.plugins, Vec::new());
    for backend in plugins.backends() {
        let inventory = match rehearsal.inventory(&backend.name) {
            Some(Ok(inventory)) if inventory.members_on(&node.name).next().is_some() => inventory,
            Some(Err(failure)) => {
                unread.push(failure.blocker(&backend.name));
                continue;
            }
            _ => continue,
        };
        let id = |member: &Member| member.id.clone();
        let ids = |name: &String| match inventory.members_on(name).map(id).collect::<Vec<_>>() {
            ids if ids.is_empty() => vec![name.clone()],
            ids => ids,
        };
        let spec = NodeDrainSpec {
            type_: STORE_MIGRATION.into(),
            source_nodes: ids(&node.name),
            target_nodes: terms.targets.iter().flat_map(ids).collect(),
            is_storageless_node: !inventory.members_on(&node.name).any(|it| inventory.stores(it)),
            restart: None,
        };
        // With no creation time, the request is last in the queue.
        let mut drain = NodeDrain::new("", spec);
        drain.finalizers_mut().push(FINALIZER.into());
        let consent = terms.deletes_snapshots.to_string();
        drain.annotations_mut().insert(DELETE_SNAPSHOTS_ANNOTATION.into(), consent);
        return Ok((backend.name.clone(), drain));
    }
    if let Some(error) = plugins.refusal.as_ref().filter(|_| plugins.document.is_none()) {
        let message = format!("it is refused, so no backend is known: {error}");
        unread.push(text::blocker("ConfigMap", CONFIG_MAP, "InvalidConfiguration", &message));
    } else if unread.is_empty() {
        let message =
            "no entry under `backends` has a member on it, so it has no storage to rebuild";
        unread.push(refusal(node, "NoMember", message));
    }
    Err(unread)
}

fn refusal(node: &Node, reason: &str, message: &str) -> Blocker {
    text::blocker("Node", &node.name, reason, message)
}

impl Rebuild {
    fn of(
        backend: String,
        spec: NodeDrainSpec,
        terms: &RebuildTerms,
        inventory: &Inventory,
    ) -> Self {
        let (sources, targets) = (&spec.source_nodes, &spec.target_nodes);
        let exodus = Exodus {
            targets,
            deletes_snapshots: terms.deletes_snapshots,
            ..Exodus::of(inventory, sources)
        };
        let lowers = exodus.lowers_replication();
        let rest = exodus.volumes().filter_map(|volume| match volume.kind {
            VolumeKind::Data => None,
            VolumeKind::Snapshot if exodus.deletes_snapshots => {
                Some((volume, VolumeAction::Delete))
            }
            VolumeKind::Snapshot => Some((volume, VolumeAction::Blocked)),
            VolumeKind::System => Some((volume, VolumeAction::System)),
        });
        let lowered =
            exodus.third_replicas().filter(|_| lowers).map(|it| (it, VolumeAction::Lower));
        let moved = exodus.moving(lowers).map(|it| (it, VolumeAction::Move));
        let mut volumes: Vec<_> =
            moved.chain(lowered).chain(rest).map(VolumeForecast::of).collect();
        volumes.sort_by(|a, b| (b.bytes, &a.name).cmp(&(a.bytes, &b.name)));
        let bytes = |action| {
            let volumes = volumes.iter().filter(|volume| volume.action == action);
            volumes.fold(0_u64, |sum, volume| sum.saturating_add(volume.bytes))
        };
        let needs_targets = exodus.moving(lowers).next().is_some();
        let mut targets: Vec<_> =
            exodus.receivers().filter(|_| needs_targets).map(Target::of).collect();
        targets.sort_by(|a, b| a.node.cmp(&b.node));
        let (bytes_to_move, bytes_to_restore) =
            (bytes(VolumeAction::Move), bytes(VolumeAction::Lower));
        Self { backend, spec, bytes_to_move, bytes_to_restore, volumes, targets }
    }
}

impl VolumeForecast {
    fn of((volume, action): (&Volume, VolumeAction)) -> Self {
        let (id, name) = (volume.id.clone(), volume.label().into());
        Self { id, name, bytes: volume.used, replication: volume.replication, action }
    }
}

impl Target {
    fn of(member: &Member) -> Self {
        let room = member.pools.iter().fold(0_u64, |sum, pool| sum.saturating_add(pool.room));
        let (id, node) = (member.id.clone(), member.label().into());
        Self { id, node, room, status: member.status.clone() }
    }
}
