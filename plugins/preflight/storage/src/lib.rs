//! Holds a node that its storage backend cannot spare.

mod backend;
#[cfg(test)]
mod tests;

use std::time::Duration;

use haulout_sdk::{Answer, Need, Plugin, Preflight, Request, Result, storage, target};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::backend::Backend;

/// A backend cannot be watched.
const RETRY: Duration = Duration::from_millis(750);

#[derive(Deserialize, JsonSchema)]
struct Storage {}

haulout_sdk::export_preflight!(Storage);

impl Plugin for Storage {
    fn needs() -> Vec<Need> {
        vec![Need::Storage]
    }
}

impl Preflight for Storage {
    fn check(&self, Request { node, .. }: &Request) -> Result<Answer> {
        let views = storage::read()?;
        // A check that asks who is departing is asked again whenever that changes.
        if views.is_empty() {
            return Ok(Answer::pass());
        }
        let departing = target::departing_nodes();
        let obstacles = views.iter().filter_map(|view| {
            let obstacles = Backend::new(view, &node.name, &departing).obstacles();
            (!obstacles.is_empty())
                .then(|| format!("backend {}: {}", view.name, obstacles.join(". Also, ")))
        });
        Ok(match obstacles.collect::<Vec<_>>().as_slice() {
            [] => Answer::pass(),
            obstacles => Answer::wait_for(RETRY, obstacles.join("; ")),
        })
    }
}
