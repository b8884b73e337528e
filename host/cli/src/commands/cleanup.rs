//! `haulout cleanup`

use std::io;

use anyhow::{Context, bail, ensure};
use haulout_api::names::{HOLDS_ANNOTATION, WEBHOOK_CONFIGURATION};
use haulout_core::{
    cluster::Node,
    traces::{Trace, Traces},
};
use haulout_operator::{admission, api::ApiError, cleanup, leader, observe::Direct};
use serde::Serialize;

use super::release::condition;
use crate::{
    Verdict,
    connect::{Connection, node_name},
    output::{self, Output},
};

#[derive(clap::Args)]
pub struct Args {
    /// Only these nodes [default: all]
    #[arg(value_parser = node_name, value_name = "NODE")]
    nodes: Vec<String>,
    /// Delete the requests, and lift their holds, slots and finalizers. The nodes take pods again
    #[arg(long, conflicts_with = "output")]
    lift: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Listing<'a> {
    traces: &'a [Trace],
    /// What has to be removed by hand, and how.
    problems: Vec<String>,
    webhook_configuration: Option<&'a str>,
}

pub async fn execute(connection: &Connection, args: Args) -> anyhow::Result<Verdict> {
    let direct = connection.open().await?;
    if args.lift
        && let Some(namespace) = leader::anywhere(&direct.client, &direct.namespace).await?
    {
        bail!(
            "an operator is running in namespace {namespace}; release nodes with \
             `haulout release`, or stop it first"
        );
    }
    let traces = survey(&direct, &args.nodes).await?;
    let is_registered = args.nodes.is_empty()
        && match admission::is_registered_by_operator(&direct.client).await {
            // It holds no node, so someone who may not see it loses nothing.
            Err(ApiError::Refused(_)) => false,
            answer => answer?,
        };
    let listing = Listing {
        traces: &traces.found,
        problems: problems(&traces),
        webhook_configuration: is_registered.then_some(WEBHOOK_CONFIGURATION),
    };
    if !args.lift || listing.is_empty() {
        args.output.print(&listing, show)?;
        return Ok(Verdict::Yes);
    }
    if is_registered {
        admission::unregister(&direct.client).await?;
        output::line(format_args!(
            "validatingwebhookconfiguration/{WEBHOOK_CONFIGURATION} deleted"
        ))?;
    }
    let liftable: Vec<_> = traces.found.iter().filter(|trace| traces.can_lift(trace)).collect();
    for on_one_node in liftable.chunk_by(|a, b| a.node == b.node) {
        lift(&direct, on_one_node).await?;
    }
    listing.problems.iter().for_each(output::warning);
    Ok(listing.problems.is_empty().into())
}

async fn survey(direct: &Direct, nodes: &[String]) -> anyhow::Result<Traces> {
    let mut traces = cleanup::survey(direct).await?;
    if !nodes.is_empty() {
        traces.found.retain(|trace| nodes.contains(&trace.node));
        traces.unreadable.retain(|node, _| nodes.contains(node));
    }
    for node in nodes {
        ensure!(
            traces.found.iter().any(|trace| trace.node == *node)
                || direct.get::<Node>(node).await?.is_some(),
            "there is no node {node}, and no trace of one; `haulout cleanup` lists what there is"
        );
    }
    Ok(traces)
}

async fn lift(direct: &Direct, on_one_node: &[&Trace]) -> anyhow::Result<()> {
    for trace in on_one_node {
        cleanup::lift(direct, trace).await.with_context(|| {
            format!("cannot lift {} from node {}; it is safe to try again", trace.owner, trace.node)
        })?;
        output::untrusted(0, format_args!("{} lifted", trace.owner))?;
    }
    if let Some(held) = on_one_node.iter().find(|trace| trace.hold)
        && let Some(node) = direct.get::<Node>(&held.node).await?
    {
        output::untrusted(0, format_args!("node {} {}", held.node, condition(&node.value)))?;
    }
    Ok(())
}

fn problems(traces: &Traces) -> Vec<String> {
    let unreadable = traces.unreadable.iter().map(|(node, fault)| {
        format!(
            "the record of the holds on node {node} {fault}; read it, remove the cordon, taints \
             and labels that it names, then run `kubectl annotate node {node} {HOLDS_ANNOTATION}-` \
             and this command again"
        )
    });
    let foreign = (traces.found.iter())
        .filter(|trace| !traces.can_lift(trace) && !traces.unreadable.contains_key(&trace.node))
        .map(|trace| {
            haulout_core::text::line(&format!(
                "node {} is held by {}, a kind that this release does not know; use the release \
                 that the operator ran",
                trace.node, trace.owner
            ))
        });
    unreadable.chain(foreign).collect()
}

impl Listing<'_> {
    fn is_empty(&self) -> bool {
        self.traces.is_empty() && self.problems.is_empty() && self.webhook_configuration.is_none()
    }
}

fn show(listing: &Listing) -> io::Result<()> {
    if listing.is_empty() {
        return output::line("nothing of Haulout's holds a node or a request");
    }
    if !listing.traces.is_empty() {
        let row = |trace: &Trace| {
            let parts = [
                (trace.request, "request"),
                (trace.finalizer, "finalizer"),
                (trace.hold, "hold"),
                (trace.slot, "slot"),
            ];
            let parts: Vec<_> = parts.iter().filter(|part| part.0).map(|part| part.1).collect();
            [trace.node.clone(), trace.owner.to_string(), parts.join(","), trace.reason.clone()]
        };
        output::table(["NODE", "OWNER", "LEFT", "REASON"], listing.traces.iter().map(row))?;
    }
    if let Some(name) = listing.webhook_configuration {
        output::line(format_args!(
            "validatingwebhookconfiguration/{name} was made by --webhook-url"
        ))?;
    }
    listing.problems.iter().for_each(output::warning);
    output::line("Nothing was changed. With no operator running, --lift removes all this.")
}
