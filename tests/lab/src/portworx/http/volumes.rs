//! The gateway's calls about volumes.

use std::collections::{BTreeMap, HashMap};

use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Api,
    gateway::{Answer, Body, Context, Failure, blame, reply},
    parameter,
    render::{self, Health},
};
use crate::portworx::model::{Cluster, Placement, Volume};

pub(super) const LIST_ROUTE: &str = "/v1/volumes/inspectwithfilters";

/// Each volume's checked entry in the list, by id, with all that it was made from.
pub(super) type Rendered = HashMap<String, (Volume, Health, String)>;

impl Api {
    /// Renders and checks the volumes that have changed, so that a long list is served quickly.
    pub(in crate::portworx) fn render_volumes(&self, cluster: &mut Cluster) {
        let mut rendered = self.rendered.lock();
        let mut check = Ok(());
        for (id, volume) in &cluster.volumes {
            let health = Health::of(cluster, volume);
            if rendered.get(id).is_some_and(|old| old.0 == *volume && old.1 == health) {
                continue;
            }
            let mut list = json!({ "volumes": [null] });
            list["volumes"][0] = render::volume(cluster, self.dialect, volume);
            if let Some(openapi) = self.openapi {
                check = check.and(openapi.check_reply(("POST", LIST_ROUTE), StatusCode::OK, &list));
            }
            rendered.insert(id.clone(), (volume.clone(), health, list["volumes"][0].to_string()));
        }
        blame(cluster, ("POST", LIST_ROUTE), check);
    }
}

/// What the caller may not read is left out without a word.
fn listed<'a>(call: &'a Context) -> impl Iterator<Item = &'a Volume> {
    let readable = call.cluster.volumes.values().filter(|volume| call.caller.may_use(volume));
    readable.filter(|volume| !(volume.spec.is_snapshot && call.api.dialect.hides_snapshots))
}

fn find<'a>(call: &'a Context) -> Result<&'a Volume, Failure> {
    let id = call.id;
    match call.cluster.volumes.get(id) {
        None => Err(Failure::not_found(format!("Volume id {id} not found"))),
        Some(volume) if call.caller.may_use(volume) => Ok(volume),
        Some(_) => Err(Failure::denied(format!("Access denied to volume {id}"))),
    }
}

pub(super) fn ids(call: &mut Context) -> Answer {
    reply(json!({ "volume_ids": listed(call).map(|volume| &volume.id).collect::<Vec<_>>() }))
}

pub(super) fn list(call: &mut Context) -> Answer {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Filter {
        name: String,
        labels: BTreeMap<String, String>,
    }
    let Filter { name, labels } = call.body()?;
    let matches = |volume: &&Volume| {
        (name.is_empty() || volume.spec.name == name)
            && labels.iter().all(|(key, value)| volume.spec.labels.get(key) == Some(value))
    };
    call.api.render_volumes(call.cluster);
    let rendered = call.api.rendered.lock();
    let entries: Vec<_> = listed(call).filter(matches).map(|it| &*rendered[&it.id].2).collect();
    if entries.is_empty() {
        return reply(json!({}));
    }
    Ok(Body::Checked(format!(r#"{{"volumes":[{}]}}"#, entries.join(","))))
}

pub(super) fn inspect(call: &mut Context) -> Answer {
    reply(render::volume(call.cluster, call.api.dialect, find(call)?))
}

pub(super) fn snapshots(call: &mut Context) -> Answer {
    let parent = parameter(call.request, "volume_id").filter(|id| !id.is_empty());
    let snapshots = call.cluster.volumes.values().filter(|volume| {
        volume.spec.is_snapshot
            && call.caller.may_use(volume)
            && (parent.is_none() || volume.spec.parent == parent)
    });
    reply(json!({ "volume_snapshot_ids": snapshots.map(|it| &it.id).collect::<Vec<_>>() }))
}

pub(super) fn update(call: &mut Context) -> Answer {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Update {
        labels: BTreeMap<String, String>,
        spec: Spec,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Spec {
        ha_level: Option<Value>,
        replica_set: Option<Placement>,
    }
    let Update { labels, spec } = call.body()?;
    find(call)?;
    if let Some(level) = spec.ha_level {
        // The gateway takes a 64-bit integer with or without quotes.
        let level = level.to_string().trim_matches('"').parse();
        let level = level.map_err(|_| Failure::invalid("ha_level is not a number"))?;
        let outcome = call.cluster.set_level(call.id, level, spec.replica_set);
        outcome.map_err(|why| Failure::internal(format!("Failed to update volume: {why}")))?;
    }
    call.cluster.relabel(call.id, labels);
    reply(json!({}))
}

/// A volume that does not exist counts as deleted.
pub(super) fn delete(call: &mut Context) -> Answer {
    if call.cluster.volumes.contains_key(call.id) {
        find(call)?;
    }
    let outcome = call.cluster.delete_volume(call.id);
    outcome.map_err(|why| Failure::internal(format!("Failed to delete volume: {why}")))?;
    reply(json!({}))
}
