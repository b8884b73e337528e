//! Holds a node while a Prometheus query or alert matches.

mod api;
mod template;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use haulout_sdk::{Answer, Need, Plugin, Preflight, Request, Result, SettingsError, text};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::api::Labels;
use crate::template::Template;

const DEFAULT_ENDPOINT: &str = "prometheus";

#[derive(Deserialize, JsonSchema)]
struct Prometheus {
    /// The name of the HTTP grant for the server. The default is `prometheus`.
    endpoint: Option<String>,
    /// Wait while this instant query returns any series. In a string, `$node` is the node's name.
    #[schemars(with = "Option<String>")]
    query: Option<Template>,
    /// Wait while a firing alert matches all of this.
    alerts: Option<AlertFilter>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct AlertFilter {
    /// The alert has one of these names. Empty for any name.
    names: Vec<String>,
    /// It has these labels.
    match_labels: Labels,
    /// Its label of this name equals the node's name.
    node_label: Option<String>,
}

haulout_sdk::export_preflight!(Prometheus);

impl Plugin for Prometheus {
    fn needs() -> Vec<Need> {
        vec![Need::http(DEFAULT_ENDPOINT)]
    }

    fn validate(&self) -> Result<(), SettingsError> {
        if self.query.is_none() && self.alerts.is_none() {
            return Err(SettingsError::new(&[], "nothing to check: set `query`, `alerts` or both"));
        }
        Ok(())
    }
}

impl Preflight for Prometheus {
    fn check(&self, Request { node, .. }: &Request) -> Result<Answer> {
        let endpoint = self.endpoint.as_deref().unwrap_or(DEFAULT_ENDPOINT);
        let mut answers = Vec::new();
        if let Some(query) = &self.query {
            answers.push(check_query(endpoint, &query.render(&node.name)?)?.named("query"));
        }
        if let Some(filter) = &self.alerts {
            answers.push(check_alerts(endpoint, filter, &node.name)?.named("alerts"));
        }
        Ok(Answer::all(answers))
    }
}

fn check_query(endpoint: &str, query: &str) -> Result<Answer> {
    // Sorted, so that the message, and with it the status, changes only when the result does.
    let series: BTreeSet<_> = api::query(endpoint, query)?.iter().map(describe).collect();
    if series.is_empty() {
        return Ok(Answer::pass());
    }
    let (query, series) = (text::clip(query), text::list(series));
    Ok(Answer::wait(format!("waiting for `{query}` to return nothing; it returns {series}")))
}

fn check_alerts(endpoint: &str, filter: &AlertFilter, node: &str) -> Result<Answer> {
    let firing = api::firing_alerts(endpoint)?;
    let matching = firing.iter().filter(|alert| filter.matches(alert, node));
    let names: BTreeSet<_> = matching.map(|alert| label(alert, "alertname")).collect();
    if names.is_empty() {
        return Ok(Answer::pass());
    }
    Ok(Answer::wait(format!("waiting for {} to stop firing", text::list(names))))
}

impl AlertFilter {
    fn matches(&self, alert: &Labels, node: &str) -> bool {
        (self.names.is_empty() || self.names.iter().any(|name| name == label(alert, "alertname")))
            && self.match_labels.iter().all(|(name, value)| label(alert, name) == value)
            && self.node_label.as_ref().is_none_or(|name| label(alert, name) == node)
    }
}

/// To Prometheus, an absent label is an empty one.
fn label<'a>(labels: &'a Labels, name: &str) -> &'a str {
    labels.get(name).map_or("", String::as_str)
}

/// A series as PromQL writes it.
fn describe(series: &Labels) -> String {
    let labels = series.iter().filter(|(name, _)| *name != "__name__");
    let labels: Vec<_> = labels.map(|(name, value)| format!("{name}={value:?}")).collect();
    text::clip(&format!("{}{{{}}}", label(series, "__name__"), labels.join(","))).into()
}
