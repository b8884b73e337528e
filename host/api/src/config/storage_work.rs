//! The section `storageWork`.

use serde::Deserialize;

use crate::units::Duration;

/// The limits on stopping, starting, emptying and removing storage nodes, other than for a NodeDrain.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct StorageWork {
    /// How many failed calls one stage may retry.
    pub retries: u32,
    /// The pause before the first retry. With failures in a row it doubles six times, and to no
    /// more than a minute.
    pub backoff: Duration,
    /// How long a worker's storage may take to stop, or a storage node to be suspended.
    pub stop_timeout: Duration,
    /// How long it may take to be online and healthy again, or to be resumed.
    pub start_timeout: Duration,
    /// How long data may take to leave a storage node, and the node to be removed.
    pub move_timeout: Duration,
    /// How long the backend may rebalance afterwards.
    pub rebalance_timeout: Duration,
}

impl Default for StorageWork {
    fn default() -> Self {
        let minutes = |minutes: u64| Duration::from_secs(minutes * 60);
        Self {
            retries: 20,
            backoff: Duration::from_secs(1),
            stop_timeout: minutes(30),
            start_timeout: minutes(30),
            move_timeout: minutes(24 * 60),
            rebalance_timeout: minutes(24 * 60),
        }
    }
}
