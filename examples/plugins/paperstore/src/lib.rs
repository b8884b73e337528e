//! A driver for Paperstore, a storage system that exists only on paper.
//!
//! All of it is one `ConfigMap`, so it needs no server. Each call reads that, takes at most one step,
//! and writes it back unless someone else has written first. Nothing is kept in a cursor.

mod data;
mod members;
mod state;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use haulout_sdk::driver::{Failure, Inventory, Outcome, Progress, Reading, Traits};
use haulout_sdk::kubernetes::{CONFIG_MAPS, Conflict, Metadata, Objects};
use haulout_sdk::{Context, Need, Plugin, Result};
use serde_json::json;

use crate::state::State;

const KEY: &str = "state.json";

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Paperstore {
    /// The namespace of the state.
    namespace: String,
    /// The name of the object that holds it.
    config_map: String,
}

impl Default for Paperstore {
    fn default() -> Self {
        Self { namespace: "paperstore".into(), config_map: "paperstore".into() }
    }
}

haulout_sdk::export_driver!(
    Paperstore: Power, Attachments, Replication, Evacuation, Membership, Rebuild
);

impl Plugin for Paperstore {
    fn needs() -> Vec<Need> {
        vec![Need::get(CONFIG_MAPS), Need::patch(CONFIG_MAPS)]
    }
}

impl Inventory for Paperstore {
    fn describe_backend(&self) -> Traits {
        Traits {
            pods: Vec::new(),
            needs_stop: true,
            stops_under_applications: false,
            needs_disruption_budget: false,
            starts_under_cordon: true,
            moves_only_known_volumes: false,
            rebalancing_lag: 0,
        }
    }

    fn read(&self) -> Result<Reading, Failure> {
        Ok(self.load()?.0.reading())
    }
}

#[derive(serde::Deserialize)]
struct ConfigMap {
    metadata: Metadata,
    #[serde(default)]
    data: BTreeMap<String, String>,
}

impl Paperstore {
    /// Lets `act` look at the state and change it. It must say `done` only of what it found.
    fn step(&self, act: impl FnOnce(&mut State) -> Outcome) -> Outcome {
        let (found, version) = self.load()?;
        let mut state = found.clone();
        let progress = act(&mut state)?;
        if state == found {
            return Ok(progress);
        }
        // With the version as a precondition, a step that arrives late or twice does nothing.
        let text = serde_json::to_string_pretty(&state).context("cannot encode the state")?;
        let patch = json!({"metadata": {"resourceVersion": version}, "data": {KEY: text}});
        match self.config_maps().patch(&self.config_map, &patch) {
            Ok(_) => Ok(progress),
            Err(error) if error.is::<Conflict>() => {
                Ok(Progress::working("someone else changed the state first"))
            }
            Err(error) => Err(error.into()),
        }
        .map(|progress| progress.with_retry_after(Duration::ZERO))
    }

    /// The state and its version. A missing one is an error, never a backend without volumes.
    fn load(&self) -> Result<(State, String)> {
        let place = format!("ConfigMap {}/{}", self.namespace, self.config_map);
        let ConfigMap { metadata, data } = (self.config_maps().get(&self.config_map)?)
            .with_context(|| format!("{place} does not exist; create it"))?;
        let text = data.get(KEY).with_context(|| format!("{place} has no key {KEY}; add it"))?;
        let state = serde_json::from_str(text).with_context(|| format!("{place}: {KEY}"))?;
        Ok((state, metadata.resource_version))
    }

    fn config_maps(&self) -> Objects {
        CONFIG_MAPS.in_namespace(&self.namespace)
    }
}
