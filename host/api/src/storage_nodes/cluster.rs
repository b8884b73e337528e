//! The StorageCluster resource.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How many of a backend's workers may be drained at once.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "storage.simplyblock.io",
    version = "v1alpha1",
    kind = "StorageCluster",
    namespaced,
    doc = "A storage system. The entry under `backends` that names it is read for its status.",
    status = "StorageClusterStatus",
    derive = "PartialEq",
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.status"}"#,
    printcolumn = r#"{"name":"UUID","type":"string","jsonPath":".status.uuid"}"#,
    printcolumn = r#"{"name":"Configured","type":"boolean","jsonPath":".status.configured"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct StorageClusterSpec {
    /// The most workers that may be down at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_fault_tolerance: Option<i32>,
    /// The same. If both are set the smaller counts, and if neither is, 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_concurrent_worker_restarts: Option<i32>,
}

/// What the backend last said of itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct StorageClusterStatus {
    /// The backend's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uuid: Option<String>,
    /// Its state, in its own words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    /// Whether it has been read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub configured: Option<bool>,
    /// Whether it is moving data between its nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rebalancing: Option<bool>,
    /// Data and parity chunks, as in `2x1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub erasure_coding_scheme: Option<String>,
    /// How many nodes it can lose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_fault_tolerance: Option<i32>,
    /// The worker limit in force.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_concurrent_worker_restarts: Option<i32>,
    /// How many storage nodes it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage_nodes: Option<i32>,
}

impl StorageCluster {
    /// How many workers may be down at once, as far as this resource says.
    pub fn worker_limit(&self) -> u32 {
        let positive = |count: Option<i32>| u32::try_from(count?).ok().filter(|count| *count > 0);
        let set = [self.spec.max_fault_tolerance, self.spec.max_concurrent_worker_restarts];
        let wished = set.into_iter().filter_map(positive).min().unwrap_or(1);
        let borne = positive(self.status.as_ref().and_then(|it| it.max_fault_tolerance));
        borne.map_or(wished, |borne| wished.min(borne))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worker_limit_is_the_least_of_what_is_set() {
        for (tolerance, restarts, reported, limit) in [
            (None, None, None, 1),
            (None, None, Some(2), 1),
            (Some(3), None, None, 3),
            (Some(3), Some(2), Some(4), 2),
            (None, Some(3), Some(2), 2),
            (Some(0), Some(2), Some(0), 2),
            (Some(-1), None, None, 1),
        ] {
            let spec = StorageClusterSpec {
                max_fault_tolerance: tolerance,
                max_concurrent_worker_restarts: restarts,
            };
            let mut cluster = StorageCluster::new("fast", spec);
            cluster.status.get_or_insert_default().max_fault_tolerance = reported;
            assert_eq!(cluster.worker_limit(), limit, "{cluster:?}");
        }
    }
}
