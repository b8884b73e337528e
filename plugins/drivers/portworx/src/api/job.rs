//! The jobs that drain a node's attachments.

use haulout_sdk::{Context, Result, http};
use serde::Deserialize;
use serde_json::json;

use super::{GATEWAY, fetch, path, put};

const TYPE: &str = "DRAIN_ATTACHMENTS";

#[derive(Deserialize)]
pub struct Job {
    pub id: String,
    #[serde(default)]
    pub state: State,
    #[serde(default, rename = "drain_attachments")]
    pub drain: Drain,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum State {
    Running,
    Paused,
    Done,
    Cancelled,
    Failed,
    /// Also any state that may yet do something.
    #[default]
    #[serde(other)]
    Pending,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Drain {
    pub node_id: String,
    pub issuer: String,
    #[serde(rename = "Status")]
    pub status: String,
}

impl Job {
    pub fn is_active(&self) -> bool {
        matches!(self.state, State::Pending | State::Running | State::Paused)
    }
}

pub fn list() -> Result<Vec<Job>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Reply {
        #[serde(default)]
        jobs: Vec<Job>,
    }

    let reply = fetch::<Reply>(&http::get(GATEWAY, "/v1/jobs").query("type", TYPE));
    Ok(reply.context("cannot list Portworx's jobs")?.jobs)
}

pub fn submit(node: &str, issuer: &str) -> Result<()> {
    put(&path("/v1/nodes/attachments/drain", node)?, &json!({"issuer": issuer}))
        .with_context(|| format!("cannot drain the attachments of Portworx node {node}"))
}

pub fn cancel(id: &str) -> Result<()> {
    put(&path("/v1/jobs", id)?, &json!({"type": TYPE, "state": "CANCELLED"}))
        .with_context(|| format!("cannot cancel Portworx job {id}"))
}
