//! The Portworx Operator's `StorageCluster`.

use std::collections::BTreeMap;

use haulout_sdk::driver::Failure;
use haulout_sdk::kubernetes::{Condition, Conflict, Resource};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use crate::machine::Taint;
use crate::{Portworx, Result};

pub const STORAGE_CLUSTERS: Resource =
    Resource::new("core.libopenstorage.org/v1", "storageclusters");

/// An object that is written back with every field that it came with.
pub type Fields = Map<String, Value>;

#[derive(Deserialize)]
pub struct StorageCluster {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub namespace: String,
    pub name: String,
    resource_version: String,
    annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub image: String,
    pub image_pull_secret: String,
    pub custom_image_registry: String,
    pub runtime_options: Fields,
    pub placement: Placement,
    pub security: Switch,
    pub autopilot: Switch,
    /// Overrides for some nodes.
    pub nodes: Vec<Fields>,
    env: Vec<Variable>,
    kvdb: Kvdb,
    cloud_storage: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Placement {
    pub tolerations: Vec<Fields>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Switch {
    pub enabled: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Variable {
    name: String,
    value: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Kvdb {
    internal: bool,
    endpoints: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub cluster_uid: String,
    pub conditions: Vec<Condition>,
}

impl Portworx {
    pub fn storage_cluster(&self) -> Result<StorageCluster> {
        let (namespace, name) = (self.namespace(), &self.storage_cluster.name);
        STORAGE_CLUSTERS.in_namespace(namespace).get(name)?.ok_or_else(|| {
            Failure::unavailable(format!(
                "StorageCluster {namespace}/{name} does not exist; correct the backend's \
                 `storageCluster`"
            ))
        })
    }
}

impl StorageCluster {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.get(key).map(String::as_str)
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        let variable = self.spec.env.iter().find(|variable| variable.name == name);
        variable.map(|variable| variable.value.as_str())
    }

    /// What Portworx calls the cluster.
    pub fn cluster_id(&self) -> &str {
        let id = self.annotation("portworx.io/cluster-id").filter(|id| !id.is_empty());
        id.unwrap_or(&self.metadata.name)
    }

    pub fn has_internal_kvdb(&self) -> bool {
        self.spec.kvdb.internal || self.spec.kvdb.endpoints.is_empty()
    }

    pub fn has_cloud_storage(&self) -> bool {
        self.spec.cloud_storage.is_some()
            || self.spec.nodes.iter().any(|node| node.contains_key("cloudStorage"))
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.spec.placement.tolerations.iter().any(|toleration| {
            let field = |name| toleration.get(name).and_then(Value::as_str).unwrap_or_default();
            let matches = |name, value: &str| field(name).is_empty() || field(name) == value;
            matches("effect", &taint.effect)
                && match field("operator") {
                    "Exists" => matches("key", &taint.key),
                    _ => field("key") == taint.key && field("value") == taint.value,
                }
        })
    }

    /// Applies a merge patch, unless the object has changed since it was read.
    pub fn patch(&self, annotations: &Fields, spec: &Fields) -> Result<()> {
        let Metadata { namespace, name, resource_version, .. } = &self.metadata;
        let metadata = json!({"resourceVersion": resource_version, "annotations": annotations});
        let patch = json!({"metadata": metadata, "spec": spec});
        match STORAGE_CLUSTERS.in_namespace(namespace).patch(name, &patch) {
            Err(error) if !error.is::<Conflict>() => Err(error.into()),
            _ => Ok(()),
        }
    }
}
