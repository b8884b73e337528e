//! Drains a node on a fatal fault, and taints it on any other.

use haulout_sdk::quarantine::{HealthEvent, Match, Ruling};
use haulout_sdk::{Plugin, QuarantineRules, Request, Result};

// The fields are the plugin's settings.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Rules {
    /// The monitor whose events count.
    agent: String,
}

impl Default for Rules {
    fn default() -> Self {
        let agent = "gpu-health-monitor".into();
        Self { agent }
    }
}

impl Plugin for Rules {}

impl QuarantineRules for Rules {
    fn judge(&self, _request: &Request, event: &HealthEvent) -> Result<Vec<Ruling>> {
        if event.agent != self.agent {
            return Ok(Vec::new());
        }
        let matched = if event.is_fatal {
            Match::new("fatal").drain()
        } else {
            Match::new("degraded").taint("example.com/degraded", "true", "PreferNoSchedule")
        };
        Ok(vec![matched.into()])
    }
}

haulout_sdk::export_quarantine_rules!(Rules);
