//! An entry under `backends`.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Grants, LimitSettings, Limits, PluginEntry, RegistrySettings, Source};
use crate::{
    labels::Selector,
    units::{ByteSize, Duration},
};

/// A storage system, and the driver that speaks to it.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct BackendEntry {
    /// What status, logs and metrics call it.
    pub name: String,
    /// Where its driver is.
    pub source: Source,
    /// How to pull that, if the source is `oci://`.
    pub registry: Option<RegistrySettings>,
    /// The digest that the driver must have.
    pub sha256: Option<String>,
    /// The nodes that may belong to it, which are held while it cannot be read. All, by default.
    #[serde(default)]
    pub node_selector: Selector,
    /// The vendor's resource that it serves, if any.
    pub storage_cluster: Option<StorageCluster>,
    /// Whether we may change it, as opposed to only reading and counting.
    #[serde(default = "yes")]
    pub manage: bool,
    /// How many of its nodes may be down at once.
    pub tolerance: Option<u32>,
    /// The driver's own settings, which it validates itself.
    pub settings: Option<Map<String, Value>>,
    /// Bounds on each call.
    #[serde(default)]
    pub limits: LimitSettings,
    /// What the driver may reach.
    #[serde(default)]
    pub grants: Grants,
}

/// The resource by which a vendor's operator knows a storage system.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StorageCluster {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl BackendEntry {
    /// The key of [`Self::storage_cluster`], in the entry and in the settings that a driver gets.
    pub const STORAGE_CLUSTER: &str = "storageCluster";

    /// The entry on which its driver is loaded like any plugin.
    pub fn driver(&self) -> PluginEntry {
        let Self { name, source, registry, sha256, node_selector, mut settings, grants, .. } =
            self.clone();
        if let Some(StorageCluster { namespace, name }) = &self.storage_cluster {
            let cluster = json!({"namespace": namespace, "name": name});
            settings.get_or_insert_default().insert(Self::STORAGE_CLUSTER.into(), cluster);
        }
        // One call may read every volume of a backend, and answer with all of them.
        let roomy = Limits {
            timeout: Duration::from_secs(60),
            memory: ByteSize::mib(256),
            output: ByteSize::mib(32),
            ..Limits::default()
        };
        PluginEntry {
            name,
            source: Some(source),
            registry,
            sha256,
            node_selector,
            settings,
            limits: self.limits.or(roomy).into(),
            grants,
            ..PluginEntry::default()
        }
    }
}

fn yes() -> bool {
    true
}
