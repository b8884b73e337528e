//! `haulout release`

use anyhow::ensure;
use haulout_api::maintenance::{NodeMaintenance, Phase};
use haulout_core::{cluster::Node, holds::Holds, maintenance::Request, text};
use haulout_operator::cleanup;
use kube::ResourceExt;

use super::follow::{self, Wait};
use crate::{
    Verdict,
    connect::{Connection, node_name, object_name},
    output,
};

#[derive(clap::Args)]
pub struct Args {
    /// The node
    #[arg(value_parser = node_name)]
    node: String,
    /// Delete only this NodeMaintenance, where the node has several
    #[arg(long, value_parser = object_name)]
    name: Option<String>,
    /// Delete every NodeMaintenance for the node
    #[arg(long, conflicts_with = "name")]
    all: bool,
    #[command(flatten)]
    wait: Wait,
}

pub async fn execute(connection: &Connection, args: Args) -> anyhow::Result<Verdict> {
    let (direct, node) = (connection.open().await?, &args.node);
    let mut requests = follow::requests_for(&direct, Some(node)).await?;
    requests.retain(|request| args.name.as_ref().is_none_or(|name| *name == request.name_any()));
    ensure!(
        requests.len() <= 1 || args.all,
        "node {node} has several requests ({}); choose one with --name, or pass --all",
        text::list(requests.iter().map(ResourceExt::name_any))
    );
    if requests.is_empty() {
        let exists = direct.get::<Node>(node).await?.is_some();
        ensure!(
            exists,
            "there is no node {node}, and no request for one; check the name with `haulout status`"
        );
        let named = args.name.map(|name| format!(" named {name}")).unwrap_or_default();
        output::line(format_args!("node {node} has no request{named}"))?;
    }
    for request in &requests {
        cleanup::withdraw(&direct, &Request::of(request).owner).await?;
        output::line(format_args!("nodemaintenance/{} deleted", request.name_any()))?;
    }
    if requests.iter().any(|request| !request.finalizers().is_empty())
        && let Some(absence) = follow::missing_operator(&direct).await
    {
        output::warning(format_args!("{absence}; the node is not released until then"));
        return Ok(args.wait.no_wait.into());
    }
    if args.wait.no_wait {
        return Ok(Verdict::Yes);
    }
    for request in &requests {
        let mut shown = Vec::new();
        let on_change = |current: Option<&NodeMaintenance>| {
            let Some(current) = current else { return Ok(Some(Verdict::Yes)) };
            let status = current.status.as_ref().filter(|status| status.phase == Phase::Restoring);
            for blocker in
                status.iter().flat_map(|status| &status.blockers).filter(|b| !shown.contains(*b))
            {
                output::untrusted(0, format_args!("waiting for {blocker}"))?;
            }
            shown = status.map(|status| status.blockers.clone()).unwrap_or_default();
            Ok(None)
        };
        let verdict = args.wait.until(&direct, request, "the release goes on", None, on_change);
        if verdict.await? == Verdict::No {
            return Ok(Verdict::No);
        }
    }
    if let Some(node) = direct.get::<Node>(node).await? {
        output::untrusted(0, format_args!("node {} {}", node.value.name, condition(&node.value)))?;
    }
    Ok(Verdict::Yes)
}

/// Says whether a node takes pods, and if not, why.
pub fn condition(node: &Node) -> String {
    let holds = Holds::of(node);
    match holds.as_ref().map_or(&[][..], Holds::all) {
        _ if !node.unschedulable => "is back in service".into(),
        [] => "stays cordoned: the cordon is not ours, so lift it with `kubectl uncordon`".into(),
        holds => format!("stays cordoned for {}", text::list(holds.iter().map(|it| &it.owner))),
    }
}
