//! The leader's account of its configuration and plugins, kept in the state ConfigMap.
//!
//! It carries the last good configuration across restarts, and lets the command line show plugins
//! that exist only in the operator's own directory.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use haulout_api::{
    config::{Mode, Source},
    names::{CONFIG_KEY, CONFIG_MAP, STATE_MAP},
};
use haulout_core::{maintenance::Notice, text};
use k8s_openapi::api::core::v1::ObjectReference;
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::{Entry, PluginSet, State, sources::find};
use crate::{
    api::ApiError,
    effects,
    observe::{Folder, Slim, Topic},
    run::Context,
};

const INVENTORY_KEY: &str = "plugins.json";

/// What an operator has loaded.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Inventory {
    /// Its plugin directory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin_dir: Option<PathBuf>,
    /// Why it refused the latest configuration, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_error: Option<String>,
    /// Its plugins.
    pub plugins: Vec<Listing>,
}

/// One plugin in an inventory.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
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
    /// `Ready`, `Loading`, `Broken` or `Inactive`.
    pub state: String,
    /// Why it is broken or inactive.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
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
            state: state.into(),
            message: message.into(),
        }
    }

    /// Whether it failed to load.
    pub fn is_broken(&self) -> bool {
        self.state == "Broken"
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
            plugin_dir: plugin_dir.and_then(|dir| std::path::absolute(dir).ok()),
            config_error: set.refusal.as_ref().map(|error| text::clip(&error.to_string(), 900)),
            plugins: set.entries.iter().map(Listing::of).collect(),
        }
    }

    /// The inventory that the leader last published.
    pub fn published(folders: &[Arc<Folder>]) -> Option<Self> {
        serde_json::from_slice(find(folders, STATE_MAP)?.files.get(INVENTORY_KEY)?).ok()
    }
}

/// Keeps the state ConfigMap current, with an Event for each change worth knowing of.
pub(crate) async fn publish(context: &Context, plugin_dir: Option<&Path>) {
    let inbox = context.caches.topics.inbox([Topic::Plugins, Topic::ConfigMaps]);
    loop {
        inbox.take();
        match publish_once(context, plugin_dir).await {
            Ok(()) => inbox.ready().await,
            Err(ApiError::Conflict(_)) => tokio::time::sleep(Duration::from_millis(100)).await,
            Err(error) => {
                warn!(%error, "cannot store the last good configuration in ConfigMap {STATE_MAP}");
                context.metrics.api_call_failed();
                tokio::time::sleep(Duration::from_secs(2)).await;
            }
        }
    }
}

async fn publish_once(context: &Context, plugin_dir: Option<&Path>) -> Result<(), ApiError> {
    let (set, namespace) = (context.plugins.current(), &*context.writer.namespace);
    let inventory = Inventory::of(&set, plugin_dir);
    let json = serde_json::to_string_pretty(&inventory).unwrap_or_default();
    let last_good = set.document.as_ref().map(|document| (CONFIG_KEY, document.text.clone()));
    let wanted =
        effects::config_map(STATE_MAP, last_good.into_iter().chain([(INVENTORY_KEY, json)]));
    let (stored, files) =
        (context.caches.folders.get(namespace, STATE_MAP), Folder::slim(wanted.clone()).files);
    if stored.as_ref().is_some_and(|stored| stored.value.files == files) {
        return Ok(());
    }
    let state = Folder::slim(
        context.writer.put_config_map(wanted, stored.as_ref().map(|s| s.version.clone())).await?,
    );

    let record = |about: &Folder, is_warning, reason: &str, message| {
        let regarding = ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("ConfigMap".into()),
            namespace: Some(namespace.into()),
            name: Some(about.name.clone()),
            uid: Some(about.uid.clone()),
            ..ObjectReference::default()
        };
        context.events.record(regarding, &Notice { is_warning, reason: reason.into(), message });
    };
    let stored = Vec::from_iter(stored.map(|stored| stored.value));
    let before = Inventory::published(&stored).unwrap_or_default();
    if let Some(config) = context.caches.folders.get(namespace, CONFIG_MAP) {
        let in_force = files.get(CONFIG_KEY);
        // Undoing a refused edit changes nothing, but the refusal must not remain the last word.
        let is_new = before.config_error.is_some()
            || stored.first().and_then(|stored| stored.files.get(CONFIG_KEY)) != in_force;
        match &inventory.config_error {
            Some(error) if inventory.config_error != before.config_error => {
                let outcome = set
                    .document
                    .as_ref()
                    .map_or("planned work waits", |_| "the last good one stays in force");
                record(
                    &config.value,
                    true,
                    "InvalidConfiguration",
                    format!("{CONFIG_KEY} is refused, and {outcome}: {error}"),
                );
            }
            None if is_new && config.value.files.get(CONFIG_KEY) == in_force => record(
                &config.value,
                false,
                "ConfigurationApplied",
                format!("{CONFIG_KEY} is in force"),
            ),
            _ => {}
        }
    }
    for plugin in inventory.plugins.iter().filter(|plugin| !before.plugins.contains(plugin)) {
        let Listing { name, sha256, message, .. } = plugin;
        if plugin.is_broken() {
            record(&state, true, "PluginBroken", format!("plugin {name} cannot load: {message}"));
        } else if plugin.is_inactive() {
            record(
                &state,
                false,
                "PluginInactive",
                format!("plugin {name} does not run: {message}"),
            );
        } else if !sha256.is_empty() {
            record(
                &state,
                false,
                "PluginLoaded",
                format!("plugin {name} is loaded, with sha256 {sha256}"),
            );
        }
    }
    Ok(())
}
