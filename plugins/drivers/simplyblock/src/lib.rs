//! Drives a simplyblock cluster through its REST API.
//!
//! That API accepts requests that it then drops, and refuses others without a reason. So the driver
//! checks the backend's rules itself, to have a true message, and believes only what it reads back.

mod api;
mod evacuation;
mod inventory;
mod membership;
mod note;
mod persistent_volumes;
mod placement;
mod power;
mod roster;
mod sent;
#[cfg(test)]
mod tests;
mod workers;

use std::time::Duration;

use haulout_sdk::kubernetes::{JOBS, NODES, PERSISTENT_VOLUMES};
use haulout_sdk::{Need, Plugin, SettingsError, driver};
use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::api::Api;
use crate::persistent_volumes::VOLUME_ATTACHMENTS;

type Result<T> = std::result::Result<T, driver::Failure>;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Simplyblock {
    /// The cluster's UUID, as in `status.uuid` of its `StorageCluster`.
    cluster_id: String,
    /// The host passes the one that the backend's entry names. Its namespace has simplyblock's pods.
    storage_cluster: Option<driver::StorageCluster>,
    /// How long the cluster must say that it is not rebalancing before that is believed.
    #[serde(default = "half_a_minute")]
    #[schemars(with = "String")]
    rebalancing_lag: SignedDuration,
    /// How long a shutdown or a restart may take to show, before it is sent again.
    #[serde(default = "half_a_minute")]
    #[schemars(with = "String")]
    request_wait: SignedDuration,
    /// The `simplyblock-rebalancer` image of your release. Volumes in use cannot move without it.
    path_check_image: Option<String>,
    /// How the names of simplyblock's own volumes begin.
    #[serde(default = "default_system_volume_prefix")]
    system_volume_prefix: String,
}

fn half_a_minute() -> SignedDuration {
    SignedDuration::from_secs(30)
}

fn default_system_volume_prefix() -> String {
    "sb-fio-baseline-".into()
}

haulout_sdk::export_driver!(Simplyblock: Power, Placement, Evacuation, Membership);

impl Plugin for Simplyblock {
    fn needs() -> Vec<Need> {
        vec![
            Need::http(api::ENDPOINT),
            Need::get(NODES),
            Need::list(NODES),
            Need::patch(NODES),
            Need::list(PERSISTENT_VOLUMES),
            Need::list(VOLUME_ATTACHMENTS),
            Need::list(JOBS),
            Need::create(JOBS),
            Need::delete(JOBS),
        ]
    }

    fn validate(&self) -> std::result::Result<(), SettingsError> {
        let id = &self.cluster_id;
        let is_uuid = id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
            && id.chars().all(|c| c == '-' || c.is_ascii_hexdigit());
        let rules = [
            ("clusterId", is_uuid, "must be the cluster's UUID, not its name"),
            ("rebalancingLag", !self.rebalancing_lag.is_negative(), "must not be negative"),
            ("requestWait", self.request_wait.is_positive(), "must be more than zero"),
            ("pathCheckImage", self.path_check_image.as_deref() != Some(""), "must not be empty"),
            (
                "systemVolumePrefix",
                !self.system_volume_prefix.is_empty(),
                "must not be empty, as every volume would then count as simplyblock's own",
            ),
        ];
        match rules.into_iter().find(|(_, holds, _)| !holds) {
            Some((key, _, message)) => Err(SettingsError::new(&[key], message)),
            None => Ok(()),
        }
    }
}

impl Simplyblock {
    fn api(&self) -> Api<'_> {
        Api { cluster: &self.cluster_id }
    }

    /// The namespace of simplyblock's pods.
    fn namespace(&self) -> &str {
        self.storage_cluster.as_ref().map_or("simplyblock", |cluster| &cluster.namespace)
    }

    fn request_wait(&self) -> Duration {
        self.request_wait.unsigned_abs()
    }
}
