//! The part of `haulout status` that is about WorkerDrains and StorageNodeOps.

use std::io;

use haulout_api::{
    storage_nodes::{StorageNodeOps, ops},
    worker_drain::{Phase, WorkerDrain},
};
use haulout_core::{node_ops, text, worker_drain};
use haulout_operator::{
    api::ApiError,
    cleanup,
    observe::{Direct, Request},
};
use serde::Serialize;

use super::{age, explain, explain_rival};
use crate::output;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Workers {
    worker_drains: Vec<WorkerDrain>,
    storage_node_ops: Vec<StorageNodeOps>,
}

impl Workers {
    /// Those that the user may see, on one node or on all.
    pub async fn read(direct: &Direct, node: Option<&str>) -> Result<Self, ApiError> {
        let (drains, operations) = tokio::join!(direct.worker_drains(), direct.operations());
        let (mut drains, mut operations) =
            (cleanup::visible(drains)?, cleanup::visible(operations)?);
        drains.retain(|drain| node.is_none_or(|node| worker_drain::node_name(drain) == node));
        operations.retain(|ops| node.is_none() || node_ops::node_name(ops) == node);
        Ok(Self { worker_drains: drains, storage_node_ops: operations })
    }

    pub fn is_idle(&self) -> bool {
        self.worker_drains.is_empty() && self.storage_node_ops.is_empty()
    }

    /// Prints them and what they wait for, with an empty line after each part.
    pub fn print(&self) -> io::Result<()> {
        if !self.worker_drains.is_empty() {
            let header = ["WORKERDRAIN", "PHASE", "BACKENDS", "AGE"];
            output::table(header, self.worker_drains.iter().map(drain_row))?;
            output::line("")?;
        }
        self.worker_drains.iter().try_for_each(explain_drain)?;
        if !self.storage_node_ops.is_empty() {
            let header = ["STORAGENODEOPS", "NODE", "ACTION", "PHASE", "STEP", "VOLUMES", "AGE"];
            output::table(header, self.storage_node_ops.iter().map(ops_row))?;
            output::line("")?;
        }
        self.storage_node_ops.iter().try_for_each(explain_ops)
    }
}

fn drain_row(drain: &WorkerDrain) -> [String; 4] {
    let members = drain.status.iter().flat_map(|status| &status.members);
    let mut backends: Vec<_> = members.map(|member| &member.backend).collect();
    backends.dedup();
    let phase = worker_drain::phase(drain).to_string();
    [drain.owner().name, phase, text::list(backends), age(&drain.metadata)]
        .map(|cell| output::or_dash(&cell))
}

fn explain_drain(drain: &WorkerDrain) -> io::Result<()> {
    let Some(status) = drain.status.as_ref().filter(|it| it.phase != Phase::Complete) else {
        return Ok(());
    };
    // Its message has the first blocker in full, unless it is that of a failure.
    let others =
        status.blockers.get(usize::from(status.phase != Phase::Failed)..).unwrap_or_default();
    explain(&drain.owner().to_string(), &status.message, others)
}

fn ops_row(ops: &StorageNodeOps) -> [String; 7] {
    let status = ops.status.clone().unwrap_or_default();
    let moved = status.volumes_migrated.unwrap_or(0);
    let total = moved.saturating_add(status.volumes_pending.unwrap_or(0));
    [
        ops.owner().name,
        node_ops::node_name(ops).unwrap_or_default().into(),
        ops.spec.action.to_string(),
        status.phase.to_string(),
        status.sub_phase.map(|step| format!("{step:?}")).unwrap_or_default(),
        if total > 0 { format!("{moved}/{total}") } else { String::new() },
        age(&ops.metadata),
    ]
    .map(|cell| output::or_dash(&cell))
}

fn explain_ops(ops: &StorageNodeOps) -> io::Result<()> {
    const IGNORED: &str = "the operator has not taken it up; check that it runs with --enable \
                           storage-node-ops, and that the backend does not have `manage: false`";
    let name = ops.owner().name;
    match (&ops.status, cleanup::rival(ops)) {
        (Some(status), _) if status.phase == ops::Phase::Succeeded => Ok(()),
        (_, Some(rival)) => explain_rival(&name, rival),
        (None, _) => explain(&name, IGNORED, &[]),
        (Some(status), _) => {
            let mut unsaid = status.extension.blockers.clone();
            unsaid.retain(|blocker| !status.message.contains(&blocker.message));
            explain(&name, &status.message, &unsaid)
        }
    }
}
