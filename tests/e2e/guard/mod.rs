//! Other tools' evictions, through a real API server and its call to the guard.

mod admitting;
mod exceptions;
pub mod storage;

use haulout_api::{
    external_drain::ExternalDrain,
    maintenance::{NodeMaintenanceStatus, Phase},
};
use haulout_lab::{eventually, until};
use serde_json::{Value, json};

use crate::{
    drain::rig::Rig,
    support::{
        Site,
        webhooks::{evict, is_guarding, with_guard},
    },
};

/// Holds the nodes that have the label `db`.
const TICKET: &str = r#"plugins: [{name: no-databases, source: "builtin:cel", settings:
    {expression: '!("db" in node.metadata.labels)', message: needs a ticket}}]
"#;

async fn guarded(nodes: &[&str], config: &str) -> Rig {
    guarded_with(json!({}), nodes, config).await
}

/// The same, with these values of the chart.
async fn guarded_with(values: Value, nodes: &[&str], config: &str) -> Rig {
    let (values, flags) = with_guard(values);
    let site = Site::with_values(&[nodes, &["spare"]].concat(), values).await;
    site.write_config(config).await;
    let rig = Rig::on(site, flags).await;
    is_guarding(&rig, &rig.leader.operator).await;
    rig
}

/// Asks again and again, as a tool does, until a refusal has these words. None may succeed.
async fn is_held(site: &Site, pod: &str, words: &str) -> String {
    let refusal = async || evict(site, pod, false).await.expect_err("the pod is held");
    until(words, refusal, |said| said.starts_with("429 ") && said.contains(words)).await
}

async fn is_let_go(site: &Site, pod: &str) {
    eventually("the eviction to pass", async || evict(site, pod, false).await).await;
}

pub async fn reaches(site: &Site, node: &str, phase: Phase) -> NodeMaintenanceStatus {
    let is_there = |it: &ExternalDrain| it.status.as_ref().is_some_and(|it| it.phase == phase);
    site.wait_for(node, is_there).await.status.unwrap()
}
