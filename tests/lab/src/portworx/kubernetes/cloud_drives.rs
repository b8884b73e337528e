//! The cloud-drive ConfigMap: its entries, its locks, and what others do to it.

use std::collections::BTreeMap;

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client, api::PostParams, runtime::watcher::Event};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use crate::portworx::model::{Cluster, GIB, MemberRef};

/// The name of the cloud-drive ConfigMap.
pub const CLOUD_DRIVES: &str = "px-cloud-drive-pxcluster";

const ENTRIES: &str = "cloud-drive";
const OWNER: &str = "px-owner";
const EXPIRATION: &str = "px-expiration";
const KEYED: &str = "px-lock";
/// Go's `UnixDate`.
const DATE: &str = "%a %b %e %H:%M:%S UTC %Y";
/// Who holds a lock that the simulator takes.
const HOLDER: &str = "7c1d3a52-66f0-4b0e-a1c9-0d5e8f2b4a37";

type Data = BTreeMap<String, String>;

/// A way in which Portworx locks the cloud-drive ConfigMap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    /// The keys `px-owner` and `px-expiration`.
    Owner,
    /// An item in the list under `px-lock`.
    Keyed,
}

pub(in crate::portworx) struct DriveSets {
    pub namespace: &'static str,
    /// What the simulator has tried to write, which the audit passes over.
    own_writes: Mutex<Vec<Data>>,
    last_seen: Mutex<Option<Data>>,
}

impl DriveSets {
    pub fn new(namespace: &'static str) -> Self {
        Self { namespace, own_writes: Mutex::default(), last_seen: Mutex::default() }
    }

    /// The ConfigMap of a new cluster.
    pub fn manifest(cluster: &Cluster) -> Value {
        let entries = Value::from(entries_of_members(cluster).collect::<Map<_, _>>());
        json!({ "data": { ENTRIES: entries.to_string(), "px-generation": "1" } })
    }

    /// Leaves only the given lock, or none.
    pub async fn set_lock(
        &self,
        client: Client,
        lock: Option<(Lock, Timestamp)>,
    ) -> kube::Result<()> {
        let mut map =
            Api::<ConfigMap>::namespaced(client.clone(), self.namespace).get(CLOUD_DRIVES).await?;
        let data = map.data.get_or_insert_default();
        data.retain(|key, _| !is_lock(key));
        match lock {
            Some((Lock::Owner, until)) => {
                data.insert(OWNER.into(), HOLDER.into());
                data.insert(EXPIRATION.into(), until.strftime(DATE).to_string());
            }
            Some((Lock::Keyed, until)) => {
                let locks = json!([{ "owner": HOLDER, "key": ENTRIES, "expiration": until }]);
                data.insert(KEYED.into(), locks.to_string());
            }
            None => {}
        }
        self.replace(client, &map).await
    }

    pub(super) async fn replace(&self, client: Client, map: &ConfigMap) -> kube::Result<()> {
        self.own_writes.lock().extend(map.data.clone());
        let api = Api::namespaced(client, self.namespace);
        api.replace(CLOUD_DRIVES, &PostParams::default(), map).await.map(drop)
    }

    /// Judges one change, and tells the model which entries there are.
    pub(super) fn audit(&self, cluster: &mut Cluster, event: &Event<ConfigMap>) {
        let after = match event {
            Event::Apply(map) | Event::InitApply(map) => map.data.clone().unwrap_or_default(),
            Event::Delete(_) => Data::new(),
            Event::Init | Event::InitDone => return,
        };
        cluster.drive_sets = Some(entries(&after).into_iter().map(|(id, _)| id).collect());
        let before = self.last_seen.lock().replace(after.clone());
        let mut own_writes = self.own_writes.lock();
        if let Some(place) = own_writes.iter().position(|data| *data == after) {
            own_writes.drain(..=place);
        } else if let Some(before) = before.filter(|before| *before != after) {
            judge(cluster, &before, &after);
        }
    }
}

fn judge(cluster: &mut Cluster, before: &Data, after: &Data) {
    let mut blame = |what: String| cluster.ledger.violation(format!("{CLOUD_DRIVES} {what}"));
    if locks(before).any(|(owner, until)| owner == HOLDER && until > cluster.now) {
        blame("was written under a live lock".into());
    }
    for key in before.keys().filter(|key| !is_lock(key) && !after.contains_key(*key)) {
        blame(format!("lost its key {key}"));
    }
    let (old, new) = (entries(before), entries(after));
    for (id, _) in new.iter().filter(|&(id, entry)| old.get(id) != Some(entry)) {
        blame(format!("had the entry of member {id} altered"));
    }
    for id in old.keys().filter(|id| !new.contains_key(*id)) {
        cluster.release_drives(id);
    }
}

/// The ConfigMap with the entries of new members, if it lacks any. An error is when a lock expires.
pub(super) fn plan(cluster: &Cluster, map: &ConfigMap) -> Result<Option<ConfigMap>, Timestamp> {
    let mut data = map.data.clone().unwrap_or_default();
    let mut all = entries(&data);
    let missing: Vec<_> =
        entries_of_members(cluster).filter(|(id, _)| !all.contains_key(id)).collect();
    if missing.is_empty() {
        return Ok(None);
    }
    if let Some(until) = locks(&data).map(|(_, until)| until).find(|&until| until > cluster.now) {
        return Err(until);
    }
    all.extend(missing);
    data.insert(ENTRIES.into(), Value::from(all).to_string());
    Ok(Some(ConfigMap { data: Some(data), ..map.clone() }))
}

fn is_lock(key: &str) -> bool {
    [OWNER, EXPIRATION, KEYED].contains(&key)
}

/// Each lock's owner and expiry.
fn locks(data: &Data) -> impl Iterator<Item = (String, Timestamp)> + use<> {
    let owned = data.get(OWNER).filter(|owner| !owner.is_empty()).and_then(|owner| {
        let until = DateTime::strptime(DATE, data.get(EXPIRATION)?).ok()?;
        Some((owner.clone(), TimeZone::UTC.to_timestamp(until).ok()?))
    });
    let keyed: Vec<Value> = parse(data, KEYED);
    let keyed = keyed.into_iter().filter_map(|lock| {
        Some((lock["owner"].as_str()?.to_owned(), lock["expiration"].as_str()?.parse().ok()?))
    });
    owned.into_iter().chain(keyed)
}

fn entries(data: &Data) -> Map<String, Value> {
    parse(data, ENTRIES)
}

fn parse<T: serde::de::DeserializeOwned + Default>(data: &Data, key: &str) -> T {
    data.get(key).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

fn entries_of_members(cluster: &Cluster) -> impl Iterator<Item = (String, Value)> {
    cluster.voters().map(|member| (cluster[member].id.clone(), entry(cluster, member)))
}

/// It has fields that no public type has, and a number that a float would round.
fn entry(cluster: &Cluster, member: MemberRef) -> Value {
    let (node, member) = (cluster.node_of(member), &cluster[member]);
    let drives = member.pools.iter().map(|pool| {
        let id = format!("vol-{}", pool.uuid);
        let drive = json!({
            "ID": id,
            "Type": "gp3",
            "Size": pool.size.div_ceil(GIB),
            "Path": "/dev/xvdf",
            "PXType": "data",
            "State": "In Use",
            "ThroughputClass": 125,
        });
        (id, drive)
    });
    json!({
        "NodeID": member.id,
        "SchedulerNodeName": node,
        "InstanceID": format!("i-{node}"),
        "Zone": "zone-a",
        "State": "In Use",
        "NodeIndex": member.machine,
        "labels": {},
        "Configs": drives.collect::<Map<_, _>>(),
        "LeaseEpoch": 1_798_761_600_000_000_001_u64,
    })
}
