//! Blocks a drain while a pod carries an annotation.

use haulout_sdk::annotation::{Action, Ruling};
use haulout_sdk::{AnnotationPolicy, Plugin, Pod, Request, Result};

// The fields are the plugin's settings.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Policy {
    /// The annotation that keeps a pod in place.
    annotation: String,
}

impl Default for Policy {
    fn default() -> Self {
        let annotation = "example.com/do-not-evict".into();
        Self { annotation }
    }
}

impl Plugin for Policy {}

impl AnnotationPolicy for Policy {
    fn pod(&self, _request: &Request, pod: &Pod) -> Result<Ruling> {
        if pod.annotation(&self.annotation).is_none() {
            return Ok(Action::Proceed.into());
        }
        let message = format!("{} must not be evicted", pod.qualified_name());
        let fix = format!("remove its annotation {}", self.annotation);
        Ok(Action::block("DoNotEvict", message, fix).into())
    }
}

haulout_sdk::export_annotation_policy!(Policy);
