//! Drives a Portworx cluster through its REST API and its Kubernetes objects.
//!
//! It wipes disks, so it keeps nothing in memory between calls, records its intent in the backend
//! before it acts, and does not act where it is in doubt.

mod api;
mod attachments;
mod checks;
mod cloud_drives;
mod conversion;
mod evacuation;
mod inventory;
mod machine;
mod membership;
mod note;
mod persistent_volumes;
mod power;
mod rebuild;
mod replication;
mod roster;
mod round;
mod storage_cluster;
mod survey;
mod targets;
#[cfg(test)]
mod tests;

use haulout_sdk::kubernetes::{CONFIG_MAPS, JOBS, NODES, PERSISTENT_VOLUMES, PODS};
use haulout_sdk::{Need, Plugin, SettingsError, driver};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::conversion::{PLACEMENT_STRATEGIES, SNAPSHOT_SCHEDULES};
use crate::persistent_volumes::STORAGE_CLASSES;
use crate::storage_cluster::STORAGE_CLUSTERS;

type Result<T> = std::result::Result<T, driver::Failure>;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Portworx {
    /// The cluster's `StorageCluster`. The host passes the one that the backend's entry names.
    storage_cluster: driver::StorageCluster,
    /// The image that wipes a node. The default comes from the `StorageCluster`.
    wiper_image: Option<String>,
    /// The service account that the wiper runs as, in the namespace of the `StorageCluster`.
    #[serde(default = "default_wiper_service_account")]
    wiper_service_account: String,
    /// Where the cloud-drive ConfigMap is. The default is `kube-system` or the cluster's namespace.
    cloud_drive_namespace: Option<String>,
    /// The most volumes whose replicas are copied at once.
    #[serde(default = "default_max_moves")]
    max_moves: usize,
    /// Lets Portworx detach a shared volume by deleting the pods that use it, on any node.
    #[serde(default)]
    delete_pods_of_shared_volumes: bool,
    /// The label of a Portworx node or pool that gives its format, if your release has one.
    format_label: Option<String>,
}

/// The operator makes the wiper's own account only to uninstall. This one may run privileged pods too.
fn default_wiper_service_account() -> String {
    "portworx".into()
}

fn default_max_moves() -> usize {
    4
}

haulout_sdk::export_driver!(
    Portworx: Checks, Power, Attachments, Replication, Evacuation, Membership, Rebuild, Conversion
);

impl Plugin for Portworx {
    fn needs() -> Vec<Need> {
        vec![
            Need::http(api::GATEWAY),
            Need::http(api::LEGACY),
            Need::get(STORAGE_CLUSTERS),
            Need::patch(STORAGE_CLUSTERS),
            Need::get(NODES),
            Need::list(NODES),
            Need::patch(NODES),
            Need::list(PODS),
            Need::get(JOBS),
            Need::create(JOBS),
            Need::delete(JOBS),
            Need::get(CONFIG_MAPS),
            Need::patch(CONFIG_MAPS),
            Need::get(PERSISTENT_VOLUMES),
            Need::list(PERSISTENT_VOLUMES),
            Need::list(STORAGE_CLASSES),
            Need::list(SNAPSHOT_SCHEDULES),
            Need::list(PLACEMENT_STRATEGIES),
        ]
    }

    fn validate(&self) -> std::result::Result<(), SettingsError> {
        let texts = [
            (&["storageCluster", "namespace"][..], Some(&self.storage_cluster.namespace)),
            (&["storageCluster", "name"], Some(&self.storage_cluster.name)),
            (&["wiperImage"], self.wiper_image.as_ref()),
            (&["wiperServiceAccount"], Some(&self.wiper_service_account)),
            (&["cloudDriveNamespace"], self.cloud_drive_namespace.as_ref()),
            (&["formatLabel"], self.format_label.as_ref()),
        ];
        if let Some((path, _)) = texts.iter().find(|(_, text)| text.is_some_and(String::is_empty)) {
            return Err(SettingsError::new(path, "must not be empty"));
        }
        if !(1..=round::MAX_VOLUMES).contains(&self.max_moves) {
            let message = format!("must be from 1 to {}", round::MAX_VOLUMES);
            return Err(SettingsError::new(&["maxMoves"], message));
        }
        Ok(())
    }
}

impl Portworx {
    /// The namespace of Portworx's pods.
    fn namespace(&self) -> &str {
        &self.storage_cluster.namespace
    }
}
