//! What Kubernetes knows of Portworx's volumes.

use std::collections::{BTreeMap, BTreeSet};

use haulout_sdk::Result;
use haulout_sdk::kubernetes::{PERSISTENT_VOLUMES, Resource};
use serde::Deserialize;

pub const STORAGE_CLASSES: Resource = Resource::new("storage.k8s.io/v1", "storageclasses");

const CSI_DRIVERS: [&str; 2] = ["pxd.portworx.com", "com.openstorage.pxd"];

/// A PersistentVolume of Portworx's.
pub struct PersistentVolume {
    pub name: String,
    /// Its storage class, if that names the nodes for its replicas.
    pub pinned_by: Option<String>,
}

/// By the id or name of the Portworx volume.
pub fn list() -> Result<BTreeMap<String, PersistentVolume>> {
    let pinning = pinning_classes()?;
    let mut found = BTreeMap::new();
    for object in PERSISTENT_VOLUMES.in_cluster().list() {
        let Object { metadata, spec, .. } = object?;
        let csi = spec.csi.filter(|csi| CSI_DRIVERS.contains(&csi.driver.as_str()));
        let in_tree = spec.portworx_volume.map(|source| source.id);
        if let Some(handle) = csi.map(|csi| csi.volume_handle).or(in_tree) {
            let pinned_by = pinning.get(&spec.storage_class_name).cloned();
            found.insert(handle, PersistentVolume { name: metadata.name, pinned_by });
        }
    }
    Ok(found)
}

impl PersistentVolume {
    /// Whether its volume should exist now. Deletion takes the volume before the object.
    pub fn expects_volume(&self) -> Result<bool> {
        let object = PERSISTENT_VOLUMES.in_cluster().get::<Object>(&self.name)?;
        Ok(object.is_some_and(|Object { metadata, spec, status }| {
            let is_reclaimed = spec.persistent_volume_reclaim_policy == "Delete"
                && matches!(status.phase.as_str(), "Released" | "Failed");
            let is_deleted = metadata.deletion_timestamp.is_some() && status.phase != "Bound";
            !is_reclaimed && !is_deleted
        }))
    }
}

fn pinning_classes() -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Class {
        metadata: Metadata,
        #[serde(default)]
        parameters: BTreeMap<String, String>,
    }

    let mut names = BTreeSet::new();
    for class in STORAGE_CLASSES.in_cluster().list() {
        let Class { metadata, parameters } = class?;
        if parameters.get("nodes").is_some_and(|nodes| !nodes.is_empty()) {
            names.insert(metadata.name);
        }
    }
    Ok(names)
}

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    deletion_timestamp: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    csi: Option<Csi>,
    portworx_volume: Option<InTree>,
    storage_class_name: String,
    persistent_volume_reclaim_policy: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Csi {
    driver: String,
    volume_handle: String,
}

#[derive(Deserialize)]
struct InTree {
    #[serde(rename = "volumeID")]
    id: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
}
