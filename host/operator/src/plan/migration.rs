//! A dry run of a StorageMigration.

use haulout_api::{
    config::Workflow,
    migration::{NodeStatus, StorageMigration, StorageMigrationSpec},
    status::{Blocker, CheckStatus},
};
use haulout_core::{
    Effect,
    migration::{self, Request},
};
use serde::Serialize;

use super::{Rehearsal, undecided};
use crate::{api::ApiError, cleanup, observe::Direct, plugins::PluginSet};

/// What a StorageMigration would do now.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MigrationForecast {
    /// The entry under `backends`. It is empty if none was found that can be converted.
    pub backend: String,
    /// The format that its nodes would end in.
    pub format: String,
    /// The answers of the checks on the whole backend.
    pub checks: Vec<CheckStatus>,
    /// Its nodes: those that would go, in order, and then those that would be left as they are.
    pub nodes: Vec<NodeStatus>,
    /// The data on the nodes that would go. More moves if some lands on one that is still to go.
    pub bytes_to_move: u64,
    /// What would keep it from starting. Nothing, if it is clear.
    pub blockers: Vec<Blocker>,
}

/// Works out what a StorageMigration would meet if it were made now.
pub async fn migration(
    direct: &Direct,
    plugins: &PluginSet,
    spec: StorageMigrationSpec,
) -> Result<MigrationForecast, ApiError> {
    let mut rehearsal = Rehearsal::new(direct, plugins, Workflow::NodeDrain).await?;
    let (others, drains) = (cleanup::visible(direct.migrations().await)?, rehearsal.drains.clone());
    let (others, drains): (Vec<_>, Vec<_>) =
        (others.iter().map(Request::of).collect(), drains.iter().collect());
    // With no creation time, the request is last in the queue.
    let mut request = StorageMigration::new("", spec);
    let plan = loop {
        let (seen, now) = (rehearsal.seen(), rehearsal.now);
        let step = migration::step(&Request::of(&request), &others, &drains, seen, now);
        request.status = step.status;
        if !rehearsal.answer(&step.plan).await {
            break step.plan;
        }
    };
    let mut status = request.status.unwrap_or_default();
    let would_start = plan.effects.iter().any(|effect| matches!(effect, Effect::WriteSlots(_)));
    if !would_start && status.blockers.is_empty() {
        status.blockers.push(undecided(&status.backend));
    }
    Ok(MigrationForecast {
        backend: status.backend,
        format: status.format,
        checks: status.preflight.map(|preflight| preflight.checks).unwrap_or_default(),
        nodes: status.nodes,
        bytes_to_move: status.progress.unwrap_or_default().bytes_remaining,
        blockers: status.blockers,
    })
}
