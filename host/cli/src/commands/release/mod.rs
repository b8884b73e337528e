//! `haulout release`

mod holders;
mod returning;

use anyhow::{bail, ensure};
use haulout_api::{
    maintenance::NodeMaintenance,
    names::{LEFTOVERS_ANNOTATION, UNFIT_TAINT},
    node_drain::{NodeDrain, Stage},
    worker_drain::{Phase as WorkerPhase, WorkerDrain},
};
use haulout_core::{
    cluster::Node,
    holds::{Holds, Owner},
    leftovers, maintenance_request, node_drain, text, worker_drain,
};
use haulout_operator::{
    api::ApiError,
    cleanup,
    observe::{Direct, Request},
};
use kube::ResourceExt;

use self::holders::Dismissal;
use super::follow::{self, Wait};
use crate::{
    Verdict,
    connect::{Connection, node_name, object_name},
    output,
};

const GOES_ON: &str = "the release goes on";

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
    /// Dismiss the node's open faults too. Abandon its NodeDrain, and lift its cordon and taint, or a WorkerDrain that cannot restart. Its storage stays as it is: perhaps stopped or wiped
    #[arg(long, conflicts_with = "name")]
    force: bool,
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
    let mut drains = drains_of(&direct, node, args.force).await?;
    let mut verdict = Verdict::Yes;
    if requests.is_empty() && drains.is_empty() {
        report_no_request(&direct, node, args.name.as_deref()).await?;
    }
    let quarantine =
        if args.force { Dismissal::of(&direct, node).await? } else { Dismissal::default() };
    if !args.force {
        for drain in drains.drain(..) {
            output::warning(text::line(&advice(&drain)));
            verdict = (!requests.is_empty()).into();
        }
    }
    for owner in drains.iter().map(NodeDrain::owner) {
        let leftovers = cleanup::abandon(&direct, &owner).await?;
        output::line(format_args!("{owner} abandoned"))?;
        warn_of_leftovers(&owner, &leftovers);
    }
    let lost = worker_drain_of(&direct, node).await?.filter(|it| args.force && cannot_restart(it));
    if let Some(drain) = &lost {
        let leftovers = cleanup::give_up(&direct, drain).await?;
        output::line(format_args!("{} abandoned", drain.owner()))?;
        warn_of_leftovers(&drain.owner(), &leftovers);
    }
    for request in &requests {
        cleanup::withdraw::<NodeMaintenance>(&direct, &request.owner()).await?;
        output::line(format_args!("nodemaintenance/{} deleted", request.name_any()))?;
    }
    if (!drains.is_empty()
        || lost.is_some()
        || quarantine.is_under_way()
        || requests.iter().any(|request| !request.finalizers().is_empty()))
        && let Some(absence) = follow::missing_operator(&direct).await
    {
        output::warning(format_args!("{absence}; the node is not released until then"));
        return Ok(args.wait.no_wait.into());
    }
    let is_idle = requests.is_empty() && drains.is_empty() && !quarantine.is_under_way();
    if args.wait.no_wait {
        let is_held = is_idle && holders::warn(&direct, node).await?;
        return Ok(if is_held { Verdict::No } else { verdict });
    }
    for drain in &drains {
        let is_gone = |current: Option<&NodeDrain>| Ok(current.is_none().then_some(Verdict::Yes));
        if args.wait.until(&direct, drain, GOES_ON, None, is_gone).await? == Verdict::No {
            return Ok(Verdict::No);
        }
    }
    if returning::follow(&direct, &args.wait, node, &requests, &quarantine).await? == Verdict::No {
        return Ok(Verdict::No);
    }
    let is_stopped = report(&direct, node).await?;
    let is_held = holders::warn(&direct, node).await? || is_stopped;
    Ok(if is_held && is_idle { Verdict::No } else { verdict })
}

async fn report_no_request(
    direct: &Direct,
    name: &str,
    request: Option<&str>,
) -> anyhow::Result<()> {
    let Some(node) = direct.get::<Node>(name).await? else {
        bail!(
            "there is no node {name}, and no request for one; check the name with `haulout status`"
        );
    };
    if request.is_some() || holders::describe(&node.value).is_empty() {
        let named = request.map(|request| format!(" named {request}")).unwrap_or_default();
        output::line(format_args!("node {name} has no request{named}"))?;
    }
    Ok(())
}

/// Says how a node stands now. Returns whether a WorkerDrain still has it.
async fn report(direct: &Direct, name: &str) -> anyhow::Result<bool> {
    let Some(node) = direct.get::<Node>(name).await? else { return Ok(false) };
    let drain = worker_drain_of(direct, name).await?;
    let is_given_up = |it: &WorkerDrain| {
        let goes_on = it.status.as_ref().is_some_and(|status| status.outlives_deletion);
        cannot_restart(it) && it.metadata.deletion_timestamp.is_some() && !goes_on
    };
    let drain = drain.filter(|it| !is_given_up(it));
    let node = &node.value;
    let is_down =
        drain.iter().flat_map(|it| &it.status).any(|it| !leftovers::of_worker_drain(it).is_empty());
    let state = if is_down && !node.unschedulable {
        "takes pods, but its storage is not back".into()
    } else {
        condition(node)
    };
    output::untrusted(0, format_args!("node {name} {state}"))?;
    let Some(drain) = drain else { return Ok(false) };
    let way = if cannot_restart(&drain) {
        "mend the storage, or pass --force to abandon it".into()
    } else if !node.unschedulable {
        format!("`haulout status {name}` shows what it waits for")
    } else if Holds::of(node).is_ok_and(|holds| holds.has_foreign_cordon()) {
        format!(
            "it follows the cordon, and brings the storage back after `kubectl uncordon {name}`"
        )
    } else {
        "it brings the storage back once no request wants it stopped".into()
    };
    let (owner, phase) = (drain.owner(), worker_drain::phase(&drain));
    output::warning(format_args!("{owner} is in phase {phase}, and is left alone: {way}"));
    Ok(true)
}

/// The node's WorkerDrain, unless that is complete or the user may not see it.
async fn worker_drain_of(direct: &Direct, node: &str) -> Result<Option<WorkerDrain>, ApiError> {
    let mut all = cleanup::visible(direct.worker_drains().await)?.into_iter();
    Ok(all.find(|it| it.name_any() == node && worker_drain::phase(it) != WorkerPhase::Complete))
}

/// In any other phase, a WorkerDrain that is deleted goes on.
fn cannot_restart(drain: &WorkerDrain) -> bool {
    drain.status.as_ref().is_some_and(|it| it.failed_in == Some(WorkerPhase::RestartCalled))
}

/// The NodeDrains of ours that have a node out of service.
async fn drains_of(
    direct: &Direct,
    node: &String,
    is_forced: bool,
) -> anyhow::Result<Vec<NodeDrain>> {
    // Only abandoning one needs the right to see them.
    let listed = direct.drains().await;
    let mut drains = if is_forced { follow::readable(&listed?) } else { cleanup::visible(listed)? };
    drains.retain(|drain| {
        let request = node_drain::Request::of(drain);
        request.nodes().contains(node)
            && request.status.is_some_and(node_drain::is_engaged)
            && cleanup::rival(drain).is_none()
    });
    Ok(drains)
}

/// How to get a node back from a drain without harm.
fn advice(drain: &NodeDrain) -> String {
    let owner = drain.owner();
    let (namespace, name) = owner.address();
    let way = match &drain.status {
        Some(status) if status.has_passed(Stage::PXStopped) => {
            "let it finish, with `haulout restart` if it has failed".into()
        }
        _ => format!("`kubectl delete nodedrain -n {namespace} {name}` rolls it back"),
    };
    format!("{owner} is rebuilding the node, and is left alone: {way}. --force abandons it")
}

/// Says in full what abandoned work has left, as its request no longer can.
pub fn warn_of_leftovers(owner: &Owner, leftovers: &[String]) {
    for left in leftovers {
        output::warning(text::clip(&format!("after {owner}, {left}"), usize::MAX));
    }
}

/// What to do about the note that abandoned work left on a node.
pub fn to_mend(node: &str, left: &str) -> String {
    format!(
        "on node {node}, {}. Mend that, and run `kubectl annotate node {node} \
         {LEFTOVERS_ANNOTATION}-`",
        text::clip(left, 1000)
    )
}

/// Says whether a node takes pods, and if not, why.
pub fn condition(node: &Node) -> String {
    let holds = Holds::of(node);
    let holds = holds.as_ref().map_or(&[][..], Holds::all);
    let tainting = holds.iter().find(|hold| !hold.marks.taints.is_empty());
    match holds {
        [] if node.unschedulable => {
            "stays cordoned: the cordon is not ours, so lift it with `kubectl uncordon`".into()
        }
        _ if node.unschedulable => {
            format!("stays cordoned for {}", text::list(holds.iter().map(|it| &it.owner)))
        }
        _ if let Some(hold) = tainting => format!("stays tainted for {}", hold.owner),
        _ if node.taints.iter().any(|it| it.taint.key == UNFIT_TAINT) => format!(
            "stays tainted: once its storage is mended, run `kubectl taint node {} {UNFIT_TAINT}-`",
            node.name
        ),
        _ if let Some(notes) = node.annotations.get(LEFTOVERS_ANNOTATION) => {
            let is_owed = notes.lines().all(|note| note.starts_with(maintenance_request::KIND));
            let left =
                if is_owed { "NVSentinel is owed an event" } else { "its storage needs mending" };
            format!("takes pods, but {left}: see its {LEFTOVERS_ANNOTATION}")
        }
        _ => "is back in service".into(),
    }
}
