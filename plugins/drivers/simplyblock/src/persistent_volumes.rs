//! What Kubernetes knows of simplyblock's volumes.

use std::collections::{BTreeMap, BTreeSet};

use haulout_sdk::Result;
use haulout_sdk::kubernetes::{Metadata, PERSISTENT_VOLUMES, Resource};
use serde::Deserialize;

use crate::api::Volume;

pub const VOLUME_ATTACHMENTS: Resource = Resource::new("storage.k8s.io/v1", "volumeattachments");

const CSI_DRIVER: &str = "csi.simplyblock.io";

pub struct PersistentVolumes {
    /// Their names, by the id of simplyblock's volume.
    names: BTreeMap<String, Vec<String>>,
    /// By name, the workers to which each is attached or being attached.
    users: BTreeMap<String, Vec<String>>,
}

impl PersistentVolumes {
    pub fn list() -> Result<Self> {
        let (mut names, mut users) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for object in PERSISTENT_VOLUMES.in_cluster().list() {
            let PersistentVolume { metadata, spec } = object?;
            // A handle is `CLUSTER:POOL:VOLUME`.
            if let Some(csi) = spec.csi.filter(|csi| csi.driver == CSI_DRIVER)
                && let Some(id) = csi.volume_handle.rsplit(':').next()
            {
                names.entry(id.to_owned()).or_default().push(metadata.name);
            }
        }
        for object in VOLUME_ATTACHMENTS.in_cluster().list() {
            let Attachment { spec } = object?;
            if let Some(name) = spec.source.persistent_volume_name {
                users.entry(name).or_default().push(spec.node_name);
            }
        }
        Ok(Self { names, users })
    }

    pub fn name_of(&self, volume: &Volume) -> Option<&String> {
        self.names.get(&volume.id)?.first()
    }

    /// The workers that use any of these volumes.
    pub fn users_of<'a>(&self, volumes: impl IntoIterator<Item = &'a Volume>) -> BTreeSet<&str> {
        let names = volumes.into_iter().filter_map(|volume| self.names.get(&volume.id)).flatten();
        names.filter_map(|name| self.users.get(name)).flatten().map(String::as_str).collect()
    }
}

#[derive(Deserialize)]
struct PersistentVolume {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Deserialize)]
struct Spec {
    csi: Option<Csi>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Csi {
    driver: String,
    volume_handle: String,
}

#[derive(Deserialize)]
struct Attachment {
    spec: AttachmentSpec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AttachmentSpec {
    node_name: String,
    source: Source,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source {
    persistent_volume_name: Option<String>,
}
