//! The leader's list of its plugins. It lets the command line show those that exist only in the
//! operator's own directory.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use haulout_api::{
    config::{Mode, Source},
    names::STATE_MAP,
    stored::Version,
};
use haulout_core::text;
use serde::{Deserialize, Serialize};

use super::{Entry, PluginSet, Policy, State, sources::find};
use crate::observe::Folder;

pub(super) const INVENTORY_KEY: &str = "plugins.json";

/// What an operator has loaded.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Inventory {
    /// Its format. A command from an earlier release reads none of it.
    pub version: Version<1>,
    /// Its plugin directory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin_dir: Option<PathBuf>,
    /// Why it refused the latest configuration, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_error: Option<String>,
    /// The terms on which it loads plugins.
    #[serde(flatten)]
    pub policy: Policy,
    /// Its plugins.
    pub plugins: Vec<Listing>,
}

/// One plugin in an inventory.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Listing {
    /// Its name.
    pub name: String,
    /// Where it comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// Its kind, if that is known.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// The version that it gives for itself.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// The digest of the component that answers.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub sha256: String,
    /// Whether its answers count.
    pub mode: Mode,
    /// Whether we may change its backend, if it is under `backends`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manage: Option<bool>,
    /// `Ready`, `Loading`, `Broken` or `Inactive`.
    pub state: String,
    /// Why it is broken or inactive.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Why its latest version is not in force, while the last good one answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub update_error: Option<String>,
}

impl Listing {
    fn of(entry: &Entry) -> Self {
        let (state, message, compiled) = match &entry.state {
            State::Ready(plugin) => ("Ready", "", Some(plugin.compiled())),
            State::Loading => ("Loading", "", None),
            State::Broken(why) => ("Broken", why.as_str(), None),
            State::Inactive(why) => ("Inactive", *why, None),
        };
        Self {
            name: entry.spec.name.clone(),
            source: entry.spec.source.clone(),
            kind: entry.kind.map(|kind| kind.to_string()).unwrap_or_default(),
            version: compiled.map(|c| text::clip(&c.descriptor().version, 64)).unwrap_or_default(),
            sha256: compiled.map(|compiled| compiled.digest().into()).unwrap_or_default(),
            mode: entry.spec.mode,
            manage: entry.spec.backend.as_ref().map(|terms| terms.manage),
            state: state.into(),
            message: message.into(),
            update_error: entry.update_error.clone(),
        }
    }

    /// Whether it failed to load.
    pub fn is_broken(&self) -> bool {
        self.state == "Broken"
    }

    /// What to tell a person, if it failed to load or to update.
    pub fn problem(&self) -> Option<String> {
        let Self { name, message, sha256, .. } = self;
        match &self.update_error {
            Some(why) => Some(format!(
                "plugin {name} keeps its last good version, with sha256 {sha256:.12}: {why}"
            )),
            None => self.is_broken().then(|| format!("plugin {name} cannot load: {message}")),
        }
    }

    /// Whether it is not meant to run.
    pub fn is_inactive(&self) -> bool {
        self.state == "Inactive"
    }
}

impl Inventory {
    /// The inventory of a set.
    pub fn of(set: &PluginSet, plugin_dir: Option<&Path>) -> Self {
        Self {
            version: Version,
            plugin_dir: plugin_dir.and_then(|dir| std::path::absolute(dir).ok()),
            config_error: set.refusal.as_ref().map(|error| text::clip(&error.to_string(), 900)),
            policy: (*set.policy).clone(),
            plugins: set.entries.iter().map(Listing::of).collect(),
        }
    }

    /// The inventory that the leader last published.
    pub fn published(folders: &[Arc<Folder>]) -> Option<Self> {
        serde_json::from_slice(find(folders, STATE_MAP)?.files.get(INVENTORY_KEY)?).ok()
    }
}

#[cfg(test)]
mod tests {
    use haulout_formats::fixtures::{assert_filled, assert_kept, versions};
    use serde_json::json;

    use super::*;

    #[test]
    fn every_released_list_loads_whole_and_a_later_one_does_not() {
        let load = |sample: &serde_json::Value| Inventory::deserialize(sample);
        let (earlier, mut latest) = versions("plugin-list", &json!(Inventory::default().version));
        for sample in earlier.iter().chain([&latest]) {
            assert_kept(sample, &json!(load(sample).unwrap()));
        }
        assert_filled(&load(&latest).unwrap(), "Inventory");
        latest["version"] = json!(earlier.len() + 2);
        assert!(load(&latest).unwrap_err().to_string().contains("later release"));
    }
}
