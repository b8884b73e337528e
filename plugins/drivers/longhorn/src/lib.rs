//! Drives a Longhorn cluster through its Kubernetes resources.
//!
//! It writes only to Longhorn's nodes. Longhorn alone makes and drops replicas, as a second party
//! that dropped one might do so at the same moment, and take the last.

mod evacuation;
mod inventory;
mod objects;
mod placement;
mod survey;
mod switches;
#[cfg(test)]
mod tests;

use haulout_sdk::kubernetes::PODS;
use haulout_sdk::{Need, Plugin, SettingsError, driver};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::objects::{NODES, REPLICAS, VOLUMES};

type Result<T> = std::result::Result<T, driver::Failure>;

#[derive(Deserialize, JsonSchema)]
struct Longhorn {
    /// The namespace that Longhorn is installed in.
    #[serde(default = "default_namespace")]
    namespace: String,
}

fn default_namespace() -> String {
    "longhorn-system".into()
}

haulout_sdk::export_driver!(Longhorn: Placement, Evacuation);

impl Plugin for Longhorn {
    fn needs() -> Vec<Need> {
        vec![
            Need::get(NODES),
            Need::list(NODES),
            Need::patch(NODES),
            Need::list(VOLUMES),
            Need::list(REPLICAS),
            Need::list(PODS),
        ]
    }

    fn validate(&self) -> std::result::Result<(), SettingsError> {
        let is_allowed = |c: char| c == '-' || c.is_ascii_lowercase() || c.is_ascii_digit();
        if self.namespace.is_empty() || !self.namespace.chars().all(is_allowed) {
            let fix = "must be the name of Longhorn's namespace, such as longhorn-system";
            return Err(SettingsError::new(&["namespace"], fix));
        }
        Ok(())
    }
}
