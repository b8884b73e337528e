//! The ConfigMap in which Portworx records each node's cloud drives.

use std::collections::BTreeMap;
use std::time::Duration;

use haulout_sdk::driver::{Failure, Outcome, Progress, Subject, Task};
use haulout_sdk::kubernetes::{CONFIG_MAPS, Conflict, Metadata};
use haulout_sdk::{Context, text};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::note::Note;
use crate::storage_cluster::StorageCluster;
use crate::{Portworx, Result};

const KEY: &str = "cloud-drive";
/// The longer of the two locks' leases. A holder renews its lock within it.
const LEASE: Duration = Duration::from_mins(1);
const LOCK_POLL: Duration = Duration::from_millis(250);

pub struct Record {
    object: ConfigMap,
    /// By node id, each exactly as Portworx wrote it.
    entries: BTreeMap<String, Box<RawValue>>,
}

#[derive(Deserialize)]
struct ConfigMap {
    metadata: Metadata,
    #[serde(default)]
    data: BTreeMap<String, String>,
}

impl Portworx {
    /// The ConfigMap from each namespace that has it. It is a failure if none does.
    pub fn cloud_drives(&self, cluster: &StorageCluster) -> Result<Vec<Record>> {
        let id: String = cluster.cluster_id().chars().filter(char::is_ascii_alphanumeric).collect();
        let name = format!("px-cloud-drive-{}", id.to_lowercase());
        let mut namespaces = match &self.cloud_drive_namespace {
            Some(namespace) => vec![namespace.as_str()],
            None => vec!["kube-system", self.namespace()],
        };
        namespaces.dedup();

        let mut records = Vec::new();
        for namespace in &namespaces {
            if let Some(object) = CONFIG_MAPS.in_namespace(namespace).get::<ConfigMap>(&name)? {
                let entries = object.value(KEY).map(serde_json::from_str).transpose();
                let entries = entries.with_context(|| {
                    format!("key `{KEY}` of ConfigMap {namespace}/{name} is not a JSON object")
                })?;
                records.push(Record { entries: entries.unwrap_or_default(), object });
            }
        }
        if records.is_empty() {
            let places = namespaces.join(" or ");
            return Err(Failure::unavailable(format!(
                "there is no ConfigMap {name} in {places}; set `cloudDriveNamespace`"
            )));
        }
        Ok(records)
    }
}

impl Record {
    pub fn has(&self, member: &str) -> bool {
        self.entries.contains_key(member)
    }

    /// Removes a member's entry, once nobody holds a lock.
    pub fn forget(mut self, task: &Task, Subject { member, node, .. }: &Subject) -> Outcome {
        #[derive(Deserialize)]
        struct Entry {
            #[serde(rename = "SchedulerNodeName")]
            node: String,
        }

        let Metadata { namespace, name, resource_version, .. } = &self.object.metadata;
        if let Some(entry) = self.entries.remove(member)
            && let Ok(Entry { node: user }) = serde_json::from_str(entry.get())
            && !user.is_empty()
            && user != *node
        {
            return Err(Failure::endangers_data(format!(
                "ConfigMap {namespace}/{name} gives the drives of {member} to {user}, not {node}"
            )));
        }
        if let Some(waiting) = self.object.wait_for_locks(task, task.recall()?) {
            return Ok(waiting);
        }

        // Taking a lock changes the version, so this cannot overlap the work of a holder.
        let entries = serde_json::to_string(&self.entries).context("cannot encode the entries")?;
        let patch =
            json!({"metadata": {"resourceVersion": resource_version}, "data": {KEY: entries}});
        match CONFIG_MAPS.in_namespace(namespace).patch(name, &patch) {
            Err(error) if !error.is::<Conflict>() => Err(error.into()),
            _ => Ok(Progress::working(format!("removing {node} from ConfigMap {name}"))),
        }
    }
}

impl ConfigMap {
    fn value(&self, key: &str) -> Option<&str> {
        self.data.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// Each lock's owner, and its expiry if that can be understood.
    fn locks(&self) -> Vec<(String, Option<Timestamp>)> {
        #[derive(Deserialize)]
        struct Lock {
            owner: String,
            expiration: Timestamp,
        }

        let expiry = self.value("px-expiration").and_then(unix_date);
        let mut locks = Vec::from_iter(self.value("px-owner").map(|owner| (owner.into(), expiry)));
        match self.value("px-lock").map(serde_json::from_str::<Option<Vec<Lock>>>) {
            Some(Ok(list)) => {
                locks.extend(list.into_iter().flatten().map(|it| (it.owner, Some(it.expiration))));
            }
            Some(Err(_)) => locks.push(("an unknown owner".into(), None)),
            None => {}
        }
        locks
    }

    /// A lock whose expiry is unclear is live until the ConfigMap has gone unchanged for a lease.
    fn wait_for_locks(&self, task: &Task, note: Option<Note>) -> Option<Progress> {
        let Metadata { name, resource_version, .. } = &self.metadata;
        let since = match note {
            Some(Note::Locked { version, since }) if version == *resource_version => since,
            _ => task.now,
        };
        let is_quiet = Duration::from_millis(task.now.saturating_sub(since)) > LEASE;

        // The older lock's expiry is cut to whole seconds.
        let now = i64::try_from(task.now).unwrap_or(i64::MAX) - 1000;
        let (owner, _) = self
            .locks()
            .into_iter()
            .find(|(_, expiry)| expiry.map_or(!is_quiet, |expiry| now < expiry.as_millisecond()))?;
        let message = format!("waiting for {} to unlock ConfigMap {name}", text::clip(&owner));
        let waiting = Progress::working(message).with_retry_after(LOCK_POLL);
        Some(waiting.noting(&Note::Locked { version: resource_version.clone(), since }))
    }
}

/// A time as `date` prints it. The abbreviations of other zones than UTC are ambiguous.
fn unix_date(text: &str) -> Option<Timestamp> {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let time = DateTime::strptime("%a %b %d %H:%M:%S UTC %Y", text).ok()?;
    Offset::UTC.to_timestamp(time).ok()
}
