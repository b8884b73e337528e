//! Keeps the last good configuration and the inventory in the state ConfigMap.

use std::{path::Path, time::Duration};

use haulout_api::names::{CONFIG_KEY, CONFIG_MAP, STATE_MAP};
use haulout_core::work::Notice;
use tracing::warn;

use super::{Inventory, Listing, inventory::INVENTORY_KEY};
use crate::{
    api::ApiError,
    effects, events,
    observe::{Folder, Slim, Topic},
    run::Context,
};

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
    let stored = context.caches.folders.get(namespace, STATE_MAP);
    // One that this release refuses may be the last good one of a later release.
    let kept = || String::from_utf8(stored.as_ref()?.value.files.get(CONFIG_KEY)?.to_vec()).ok();
    let last_good = set.document.as_ref().map(|document| document.text.clone()).or_else(kept);
    let last_good = last_good.map(|text| (CONFIG_KEY, text));
    let wanted =
        effects::config_map(STATE_MAP, last_good.into_iter().chain([(INVENTORY_KEY, json)]));
    let files = Folder::slim(wanted.clone()).files;
    if stored.as_ref().is_some_and(|stored| stored.value.files == files) {
        return Ok(());
    }
    let state = Folder::slim(
        context.writer.put_config_map(wanted, stored.as_ref().map(|s| s.version.clone())).await?,
    );

    let record = |about: &Folder, is_warning, reason: &str, message| {
        let regarding = events::reference("ConfigMap", Some(namespace), &about.name, &about.uid);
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
        if let Some(problem) = plugin.problem() {
            let reason = if plugin.is_broken() { "PluginBroken" } else { "PluginUpdateFailed" };
            record(&state, true, reason, problem);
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
