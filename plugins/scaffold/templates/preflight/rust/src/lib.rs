//! Holds a node while it carries a label.

use haulout_sdk::{Answer, Plugin, Preflight, Request, Result};

// The fields are the plugin's settings.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Check {
    /// The label that holds a node.
    label: String,
}

impl Default for Check {
    fn default() -> Self {
        let label = "example.com/do-not-drain".into();
        Self { label }
    }
}

impl Plugin for Check {}

impl Preflight for Check {
    fn check(&self, request: &Request) -> Result<Answer> {
        let (node, label) = (&request.node, &self.label);
        if node.label(label).is_none() {
            return Ok(Answer::pass());
        }
        let fix = format!("kubectl label node {} {label}-", node.name);
        let message = format!("the node is labelled {label}; run `{fix}`");
        Ok(Answer::fail(message))
    }
}

haulout_sdk::export_preflight!(Check);
