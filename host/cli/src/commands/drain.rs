//! `haulout drain`

use anyhow::{bail, ensure};
use haulout_api::maintenance::{
    NodeMaintenance, NodeMaintenanceSpec, NodeMaintenanceStatus, Phase,
};
use haulout_core::{cluster::Node, maintenance::notices};
use haulout_operator::api;
use kube::{Api, ResourceExt, api::PostParams};

use super::{
    follow::{self, Display, Wait},
    request::{RequestArgs, no_such_node},
};
use crate::{
    Verdict,
    connect::{Connection, explain_for_requests, object_name},
    output,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    request: RequestArgs,
    /// The name of the NodeMaintenance [default: the node's]
    #[arg(long, value_parser = object_name)]
    name: Option<String>,
    /// Restart a drain that has failed
    #[arg(long)]
    retry: bool,
    #[command(flatten)]
    wait: Wait,
}

pub async fn execute(connection: &Connection, args: Args) -> anyhow::Result<Verdict> {
    let (direct, node) = (connection.open().await?, &args.request.node);
    let requests: Api<NodeMaintenance> = Api::all(direct.client.clone());
    let name = args.name.as_ref().unwrap_or(node);
    direct.get::<Node>(node).await?.ok_or_else(|| no_such_node(node))?;
    let existing = follow::requests_for(&direct, None).await?;
    let has_failed_here = |it: &&NodeMaintenance| {
        it.spec.node_name == *node && it.status.as_ref().is_some_and(|it| it.phase == Phase::Failed)
    };
    let failed = existing.iter().find(has_failed_here).map(ResourceExt::name_any);
    let existing =
        existing.into_iter().find(|request| request.metadata.name.as_ref() == Some(name));
    if let Some(failed) = failed.filter(|_| args.retry && existing.is_none()) {
        bail!(
            "there is no nodemaintenance/{name} to retry; for the one that has failed, add --name {failed}"
        );
    }
    if let Some(absence) = follow::missing_operator(&direct).await {
        // A request left behind would take the node out whenever an operator next starts.
        ensure!(args.wait.no_wait, "{absence}, or pass --no-wait to leave the request for later");
        output::warning(format_args!("{absence}; nothing happens until then"));
    }

    let (request, verb) = match existing {
        None => {
            let request =
                NodeMaintenance::new(name, args.request.apply(NodeMaintenanceSpec::default()));
            let created = api::call(requests.create(&PostParams::default(), &request)).await;
            (created.map_err(explain_for_requests)?, "created")
        }
        Some(existing) => amend(&requests, existing, name, &args).await?,
    };
    output::line(format_args!("nodemaintenance/{name} {verb}"))?;
    if args.wait.no_wait {
        return Ok(Verdict::Yes);
    }
    let (mut display, mut shown) = (Display::new(), None::<NodeMaintenanceStatus>);
    let advice = format!("the drain goes on; `haulout release {node}` ends it");
    let live_line = display.bar.clone();
    let on_change = |current: Option<&NodeMaintenance>| {
        let Some(current) = current.filter(|current| current.metadata.deletion_timestamp.is_none())
        else {
            display.finish(format_args!("Released: nodemaintenance/{name} was deleted"))?;
            return Ok(Some(Verdict::No));
        };
        let generation = request.metadata.generation.unwrap_or_default();
        let Some(status) = current.status.as_ref().filter(|s| s.observed_generation >= generation)
        else {
            return Ok(None);
        };
        if matches!(status.phase, Phase::Drained | Phase::Failed | Phase::Overridden) {
            display.finish(format_args!("{}: {}", status.phase, status.message))?;
            return Ok(Some((status.phase == Phase::Drained).into()));
        }
        display.update(status, &notices(shown.as_ref(), status))?;
        shown = Some(status.clone());
        Ok(None)
    };
    args.wait.until(&direct, &request, &advice, live_line, on_change).await
}

/// Applies the flags to a request that exists, so that a blocked drain can be repeated with `--force`.
async fn amend(
    requests: &Api<NodeMaintenance>,
    mut request: NodeMaintenance,
    name: &str,
    args: &Args,
) -> anyhow::Result<(NodeMaintenance, &'static str)> {
    let uid = request.metadata.uid.clone();
    loop {
        let other = &request.spec.node_name;
        ensure!(
            *other == args.request.node,
            "nodemaintenance/{name} is for node {other}; choose another --name"
        );
        ensure!(
            request.metadata.deletion_timestamp.is_none() && request.metadata.uid == uid,
            "nodemaintenance/{name} is being released; try again when it is gone"
        );
        ensure!(
            args.retry
                || args.request.flags.pod_selector.is_some()
                || request.spec.drain.pod_selector.is_none(),
            "nodemaintenance/{name} drains only some pods; repeat its --pod-selector, \
             or drain the whole node under another --name"
        );
        let mut spec = args.request.apply(request.spec.clone());
        if args.retry && request.status.as_ref().is_some_and(|status| status.phase == Phase::Failed)
        {
            spec.retry = Some(spec.retry.unwrap_or(0).wrapping_add(1));
        }
        if spec == request.spec {
            return Ok((request, "unchanged"));
        }
        request.spec = spec;
        match api::call(requests.replace(name, &PostParams::default(), &request)).await {
            // The operator wrote the status in between.
            Err(api::ApiError::Conflict(_)) => {
                request = api::call(requests.get(name)).await?;
            }
            replaced => return Ok((replaced?, "configured")),
        }
    }
}
