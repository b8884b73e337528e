//! The storage backends of a case's node, as the `storage` import shows them.

use std::collections::BTreeMap;

use haulout_api::units::ByteSize;
use haulout_operator::plugins::ask::pairs;
use haulout_runtime::wit;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::source::{Flaw, each, require, require_values, typed};

const DEFAULT_POOL: wit::Pool = wit::Pool { size: 1 << 40, used: 0, room: 1 << 40 };

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Backend {
    name: String,
    #[serde(default)]
    evacuates: bool,
    problem: Option<String>,
    #[serde(default)]
    rebalancing: bool,
    tolerance: Option<u32>,
    members: Vec<Value>,
    #[serde(default)]
    voters: Vec<Value>,
    #[serde(default)]
    volumes: Vec<Value>,
    #[serde(default)]
    details: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Member {
    id: String,
    node: Option<String>,
    state: Option<State>,
    healthy: Option<bool>,
    status: Option<String>,
    pools: Option<Vec<Pool>>,
    open: Option<bool>,
    max_replicas: Option<u32>,
    failure_domain: Option<String>,
    format: Option<String>,
    #[serde(default)]
    cloud_drives: bool,
    #[serde(default)]
    details: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Online,
    Starting,
    Stopping,
    Offline,
    Faulty,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pool {
    size: ByteSize,
    used: Option<ByteSize>,
    room: Option<ByteSize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[expect(clippy::struct_field_names, reason = "the keys are those of the WIT")]
struct Volume {
    id: String,
    name: Option<String>,
    kind: Option<VolumeKind>,
    used: Option<ByteSize>,
    replication: Option<u32>,
    replicas: Vec<Value>,
    #[serde(default)]
    survives_outage: bool,
    #[serde(default)]
    attached_to: Vec<String>,
    persistent_volume: Option<String>,
    group: Option<String>,
    pinned: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum VolumeKind {
    Data,
    Snapshot,
    System,
}

/// A replica or a voter.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Part {
    member: String,
    healthy: Option<bool>,
}

/// The members of one backend, by id.
struct Members<'a>(BTreeMap<&'a str, &'a wit::Member>);

/// Reads one backend, and refuses what the operator would never show to a check of `node`.
pub(crate) fn view(tree: Value, node: &str) -> Result<wit::View, Flaw> {
    let backend: Backend = strictly(tree)?;
    let members = each("members", backend.members, member)?;
    let mut by_id = Members(BTreeMap::new());
    each("members", &members, |member| {
        let is_new = by_id.0.insert(&member.id, member).is_none();
        require(is_new, "id", "another member has this id; give each its own")
    })?;
    let is_here = |member: &wit::Member| member.node.as_deref() == Some(node);
    let advice = format!("a check sees only the backends of its node; give one `node: {node}`");
    require(members.iter().any(is_here), "members", advice)?;

    let voters = each("voters", backend.voters, |tree| {
        by_id.part(tree).map(|wit::Replica { member, healthy }| wit::Voter { member, healthy })
    })?;
    let volumes = each("volumes", backend.volumes, |tree| {
        let volume = by_id.volume(tree)?;
        let is_seen = volume.replicas.iter().any(|it| by_id.get(&it.member).is_ok_and(is_here));
        let advice = format!("a check sees only the volumes with a replica on {node}; add one");
        require(is_seen, "replicas", advice).map(|()| volume)
    })?;
    let Backend { name, evacuates, problem, rebalancing, tolerance, details, .. } = backend;
    let details = pairs(&details);
    let cluster = wit::Cluster { problem, rebalancing, tolerance, members, voters, details };
    Ok(wit::View { name, cluster, volumes, evacuates })
}

/// The ids of the members on `node` that have a replica of a PersistentVolume.
pub(crate) fn holders(views: &[wit::View], node: &str, persistent_volume: &str) -> Vec<String> {
    let is_it = |it: &&wit::Volume| it.persistent_volume.as_deref() == Some(persistent_volume);
    let found = views.iter().find_map(|view| Some((view, view.volumes.iter().find(is_it)?)));
    let Some((view, volume)) = found else { return Vec::new() };
    let here = view.cluster.members.iter().filter(|it| it.node.as_deref() == Some(node));
    let ids = here.map(|member| member.id.clone());
    ids.filter(|id| volume.replicas.iter().any(|replica| replica.member == *id)).collect()
}

/// Refuses an id that no backend has, unless the case describes no backend.
pub(crate) fn require_member(views: &[wit::View], id: &str) -> Result<(), Flaw> {
    let mut members = views.iter().flat_map(|view| &view.cluster.members);
    if views.is_empty() || members.any(|member| member.id == id) {
        return Ok(());
    }
    Err(unknown_member(id))
}

fn unknown_member(id: &str) -> Flaw {
    Flaw::new(format!("no member has the id {id:?}; add it under `members`"))
}

/// A key left without a value would silently take its default.
fn strictly<T: DeserializeOwned>(tree: Value) -> Result<T, Flaw> {
    require_values(&tree)?;
    typed(tree)
}

fn bytes(size: ByteSize) -> u64 {
    size.get() as u64
}

fn member(tree: Value) -> Result<wit::Member, Flaw> {
    let member: Member = strictly(tree)?;
    let (state, word) = match member.state.unwrap_or(State::Online) {
        State::Online => (wit::MemberState::Online, "online"),
        State::Starting => (wit::MemberState::Starting, "starting"),
        State::Stopping => (wit::MemberState::Stopping, "stopping"),
        State::Offline => (wit::MemberState::Offline, "offline"),
        State::Faulty => (wit::MemberState::Faulty, "faulty"),
    };
    let is_online = state == wit::MemberState::Online;
    let healthy = member.healthy.unwrap_or(is_online);
    require(is_online || !healthy, "healthy", "only an online member can be; remove this")?;
    let pool = |Pool { size, used, room }| {
        let (size, used) = (bytes(size), used.map_or(0, bytes));
        wit::Pool { size, used, room: room.map_or(size.saturating_sub(used), bytes) }
    };
    Ok(wit::Member {
        id: member.id,
        node: member.node,
        state,
        healthy,
        status: member.status.unwrap_or_else(|| word.into()),
        pools: member.pools.map_or(vec![DEFAULT_POOL], |it| it.into_iter().map(pool).collect()),
        open: member.open.unwrap_or(true),
        max_replicas: member.max_replicas,
        failure_domain: member.failure_domain,
        format: member.format,
        cloud_drives: member.cloud_drives,
        details: pairs(&member.details),
    })
}

impl Members<'_> {
    fn get(&self, id: &str) -> Result<&wit::Member, Flaw> {
        self.0.get(id).copied().ok_or_else(|| unknown_member(id))
    }

    /// Reads a member's id, or a map with `member` and `healthy`.
    fn part(&self, tree: Value) -> Result<wit::Replica, Flaw> {
        let Part { member, healthy } =
            strictly(if tree.is_object() { tree } else { json!({"member": tree}) })?;
        let is_online = self.get(&member)?.state == wit::MemberState::Online;
        Ok(wit::Replica { member, healthy: healthy.unwrap_or(is_online) })
    }

    fn volume(&self, tree: Value) -> Result<wit::Volume, Flaw> {
        let volume: Volume = strictly(tree)?;
        let replicas = each("replicas", volume.replicas, |tree| self.part(tree))?;
        each("attachedTo", &volume.attached_to, |id| self.get(id))?;
        let count = replicas.len().try_into().unwrap_or(u32::MAX);
        Ok(wit::Volume {
            name: volume.name.unwrap_or_else(|| volume.id.clone()),
            id: volume.id,
            kind: match volume.kind.unwrap_or(VolumeKind::Data) {
                VolumeKind::Data => wit::VolumeKind::Data,
                VolumeKind::Snapshot => wit::VolumeKind::Snapshot,
                VolumeKind::System => wit::VolumeKind::System,
            },
            used: volume.used.map_or(0, bytes),
            replication: volume.replication.unwrap_or(count),
            replicas,
            survives_outage: volume.survives_outage,
            attached_to: volume.attached_to,
            persistent_volume: volume.persistent_volume,
            group: volume.group,
            pinned: volume.pinned,
        })
    }
}
