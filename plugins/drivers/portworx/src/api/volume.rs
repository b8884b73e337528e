//! Volumes and snapshots.
//!
//! A list of them runs to tens of megabytes, so only the fields and labels that are used are kept.

use haulout_sdk::http::{Method, Request};
use haulout_sdk::{Context, Result, http};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{GATEWAY, fetch, get, integer, path, put, status};

/// The most replicas that a volume can have.
pub const MAX_LEVEL: usize = 3;

#[derive(Deserialize)]
pub struct Volume {
    pub id: String,
    #[serde(default, deserialize_with = "integer")]
    pub usage: u64,
    #[serde(default)]
    locator: Locator,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    source: Source,
    #[serde(default)]
    readonly: bool,
    #[serde(default)]
    in_trashcan: bool,
    #[serde(default)]
    status: String,
    #[serde(default)]
    attached_on: String,
    #[serde(default)]
    attached_state: String,
    #[serde(default)]
    state: String,
    #[serde(default)]
    replica_sets: Vec<ReplicaSet>,
    #[serde(default)]
    runtime_state: Vec<RuntimeEntry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Locator {
    name: String,
    volume_labels: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Labels {
    #[serde(rename = "haulout.dev/ha-level")]
    level: String,
    #[serde(rename = "haulout.dev/leaving")]
    leaving: String,
    #[serde(rename = "haulout.dev/dropping")]
    dropping: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    #[serde(deserialize_with = "integer")]
    ha_level: u64,
    shared: bool,
    sharedv4: bool,
    snapshot_interval: u32,
    snapshot_schedule: String,
    placement_strategy: Option<IgnoredAny>,
    #[serde(rename = "proxy_spec")]
    proxy: Option<IgnoredAny>,
    ownership: Ownership,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ownership {
    owner: String,
    acls: Acls,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Acls {
    groups: Option<IgnoredAny>,
    collaborators: Option<IgnoredAny>,
    public: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Source {
    parent: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ReplicaSet {
    nodes: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RuntimeEntry {
    runtime_state: Runtime,
}

/// The state of one replica set. Its lists are node ids with commas between.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Runtime {
    #[serde(rename = "RuntimeState")]
    state: String,
    #[serde(rename = "ReplicaSetCurrMid")]
    current: Option<String>,
    #[serde(rename = "ReplNewNodeMid")]
    joining: String,
    #[serde(rename = "PXReplReAddNodeMid")]
    rejoining: String,
    #[serde(rename = "ReplRemoveMids")]
    leaving: String,
}

impl Runtime {
    /// The nodes whose replicas are being made or dropped. The set may not list them.
    fn changing(&self) -> impl Iterator<Item = &str> {
        [&self.joining, &self.rejoining, &self.leaving].into_iter().flat_map(|list| ids(list))
    }

    fn lags(&self, node: &str) -> bool {
        let is_current = self.current.as_ref().is_none_or(|list| ids(list).any(|id| id == node));
        !is_current || self.changing().any(|id| id == node)
    }
}

fn ids(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|id| !id.is_empty())
}

/// What a volume's labels record while it is being moved.
#[derive(Clone, Copy)]
pub struct Intent<'a> {
    /// The level that it must end at.
    pub level: usize,
    /// The node that it is leaving.
    pub source: &'a str,
    /// Whether that node's replica may have been dropped, although the volume does not show it yet.
    pub is_dropping: bool,
}

impl Volume {
    pub fn name(&self) -> &str {
        if self.locator.name.is_empty() { &self.id } else { &self.locator.name }
    }

    pub fn level(&self) -> usize {
        self.spec.ha_level.try_into().unwrap_or(usize::MAX)
    }

    pub fn intent(&self) -> Option<Intent<'_>> {
        let Labels { level, leaving, dropping } = &self.locator.volume_labels;
        let level = level.parse().ok().filter(|level| (1..=MAX_LEVEL).contains(level))?;
        let intent = Intent { level, source: leaving, is_dropping: !dropping.is_empty() };
        // A snapshot that is taken during a move may inherit the labels.
        (!leaving.is_empty() && !self.is_snapshot()).then_some(intent)
    }

    /// A clone has a parent too, and a volume in the trash can is one that its owner may want back.
    pub fn is_snapshot(&self) -> bool {
        self.readonly && !self.source.parent.is_empty() && !self.in_trashcan
    }

    pub fn is_aggregated(&self) -> bool {
        self.replica_sets.len() > 1
    }

    /// Whether pods on other nodes may use it through the node that it is attached on.
    pub fn is_shared(&self) -> bool {
        self.spec.shared || self.spec.sharedv4
    }

    /// Whether its data lives outside Portworx's pools.
    pub fn is_proxy(&self) -> bool {
        self.spec.proxy.is_some()
    }

    /// Whether only its owner and an administrator may read it.
    pub fn is_private(&self) -> bool {
        let Ownership { owner, acls } = &self.spec.ownership;
        !owner.is_empty() && acls.groups.or(acls.collaborators).or(acls.public).is_none()
    }

    pub fn has_placement_strategy(&self) -> bool {
        self.spec.placement_strategy.is_some()
    }

    pub fn has_snapshot_schedule(&self) -> bool {
        // A schedule that was switched off is left as an empty YAML list.
        self.spec.snapshot_interval > 0 || !matches!(self.spec.snapshot_schedule.trim(), "" | "[]")
    }

    /// The id or address of the node through which an application uses it.
    pub fn attachment(&self) -> Option<&str> {
        let in_use =
            self.state == "VOLUME_STATE_ATTACHED" && self.attached_state != "ATTACH_STATE_INTERNAL";
        (in_use && !self.attached_on.is_empty()).then_some(&self.attached_on)
    }

    /// Each node with a replica, whole or not, and whether that is known to be current.
    pub fn replicas(&self) -> Vec<(&str, bool)> {
        let mut replicas = Vec::new();
        for (index, ReplicaSet { nodes }) in self.replica_sets.iter().enumerate() {
            let Some(RuntimeEntry { runtime_state: runtime }) = self.runtime_state.get(index)
            else {
                replicas.extend(nodes.iter().map(|node| (node.as_str(), false)));
                continue;
            };
            // In a set that is not clean, any replica may be the stale one unless Portworx names it.
            let is_explained =
                runtime.changing().next().is_some() || nodes.iter().any(|node| runtime.lags(node));
            let is_known = self.status != "VOLUME_STATUS_DOWN"
                && (runtime.state == "clean" || is_explained && runtime.state != "resync_failed");
            replicas.extend(nodes.iter().map(|node| (&**node, is_known && !runtime.lags(node))));
            let unlisted = runtime.changing().filter(|id| !nodes.iter().any(|node| node == id));
            replicas.extend(unlisted.map(|node| (node, false)));
        }
        replicas
    }

    pub fn is_on(&self, node: &str) -> bool {
        self.replicas().iter().any(|&(holder, _)| holder == node)
    }

    /// Whether it has just the replicas that its level asks for, and each is current.
    pub fn is_settled(&self) -> bool {
        !self.replica_sets.is_empty()
            && self.replica_sets.iter().all(|set| set.nodes.len() == self.level())
            && self.replicas().iter().all(|&(_, is_current)| is_current)
    }

    pub fn is_resyncing(&self) -> bool {
        self.runtime_state.iter().any(|RuntimeEntry { runtime_state: runtime }| {
            runtime.state == "resync" || !runtime.joining.is_empty()
        })
    }

    /// Adds a replica: on this node, or where Portworx likes.
    pub fn raise(&self, target: Option<&str>) -> Result<()> {
        self.set_level(self.level() + 1, target).context("cannot add a replica")
    }

    /// Drops the replica on this node.
    pub fn lower(&self, node: &str) -> Result<()> {
        self.set_level(self.level().saturating_sub(1), Some(node)).context("cannot drop a replica")
    }

    fn set_level(&self, level: usize, change: Option<&str>) -> Result<()> {
        // Without a `replica_set`, Portworx would reuse the one that the volume was made with.
        let change = change.map_or_else(|| json!({}), |node| json!({"nodes": [node]}));
        let spec = json!({"ha_level": level.to_string(), "replica_set": change});
        put(&self.path()?, &json!({"spec": spec}))
    }

    /// Writes or removes the labels of a move.
    pub fn record(&self, intent: Option<Intent>) -> Result<()> {
        let (level, source) =
            intent.map(|it| (it.level.to_string(), it.source)).unwrap_or_default();
        let dropping = if intent.is_some_and(|it| it.is_dropping) { "true" } else { "" };
        // An empty value removes a label.
        let labels = json!({
            "haulout.dev/ha-level": level,
            "haulout.dev/leaving": source,
            "haulout.dev/dropping": dropping,
        });
        put(&self.path()?, &json!({"labels": labels})).context("cannot change its labels")
    }

    pub fn delete(&self) -> Result<()> {
        let request = Request::new(Method::Delete, GATEWAY, &self.path()?);
        fetch::<IgnoredAny>(&request).map(drop).context("cannot delete it")
    }

    fn path(&self) -> Result<String> {
        path("/v1/volumes", &self.id)
    }
}

#[derive(Deserialize)]
struct Inspection {
    volume: Volume,
}

/// The volumes that the token may read. It may or may not have the snapshots.
pub fn list() -> Result<Vec<Volume>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Reply {
        #[serde(default)]
        volumes: Vec<Inspection>,
    }

    let request = http::post(GATEWAY, "/v1/volumes/inspectwithfilters").json(&json!({}))?;
    let Reply { volumes } = fetch(&request).context("cannot list the volumes")?;
    Ok(volumes.into_iter().map(|entry| entry.volume).collect())
}

pub fn ids_of_volumes() -> Result<Vec<String>> {
    list_ids("/v1/volumes").context("cannot list the volumes' ids")
}

pub fn ids_of_snapshots() -> Result<Vec<String>> {
    list_ids("/v1/volumes/snapshots").context("cannot list the snapshots")
}

fn list_ids(path: &str) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Reply {
        #[serde(default, alias = "volume_snapshot_ids")]
        volume_ids: Vec<String>,
    }

    Ok(get::<Reply>(path)?.volume_ids)
}

/// A volume as the nodes that serve it see it now, or `None` if there is no such volume.
pub fn inspect(id: &str) -> Result<Option<Volume>> {
    let request = http::get(GATEWAY, &path("/v1/volumes/inspect", id)?);
    match fetch::<Inspection>(&request.query("options.deep", "true")) {
        Ok(Inspection { volume }) => Ok(Some(volume)),
        Err(error) if status(&error) == Some(404) => Ok(None),
        Err(error) => Err(error.context(format!("cannot inspect volume {id}"))),
    }
}
