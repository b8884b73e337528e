//! How `haulout plan` shows storage work.

use std::io;

use console::style;
use haulout_api::migration::NodeState;
use haulout_core::{
    outlook::{Outlook, Stopper},
    text,
};
use haulout_operator::plan::{MigrationForecast, Rebuild, VolumeAction};

use super::{print_blockers, print_checks};
use crate::output;

/// A node can have thousands of volumes.
const MOST_VOLUMES: usize = 20;

fn print_volumes<const N: usize>(
    header: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
) -> io::Result<()> {
    let more = rows.len().saturating_sub(MOST_VOLUMES);
    output::table(header, rows.take(MOST_VOLUMES))?;
    if more > 0 {
        output::line(format_args!("and {more} more, which -o yaml lists"))?;
    }
    output::line("")
}

/// Prints what a drain would move off one backend's part of the node, and whether it would stop it.
pub fn print_outlook(Outlook { backend, members, stop, volumes }: &Outlook) -> io::Result<()> {
    let noun = if members.len() == 1 { "Storage node" } else { "Storage nodes" };
    let subject = format!("{noun} {} of backend {backend}", members.join(" and "));
    if let Some(volumes) = volumes {
        let rows = volumes.iter().map(|volume| {
            let action = match (&volume.blocked, &volume.target) {
                (Some(why), _) => format!("blocked: {why}"),
                (None, Some(target)) => format!("move to {target}"),
                (None, None) => "move".into(),
            };
            [volume.name.clone(), text::bytes(volume.bytes), action]
        });
        if !volumes.is_empty() {
            print_volumes(["VOLUME", "SIZE", "ACTION"], rows)?;
        }
        let size = text::bytes(volumes.iter().fold(0, |sum, it| it.bytes.saturating_add(sum)));
        let count = text::count(volumes.len(), "volume");
        output::untrusted(0, format_args!("{subject} would have to give up {size} in {count}."))?;
    }
    let fate = match stop {
        Some(Stopper::Haulout) => "stopped once the applications have left, and started on release",
        Some(Stopper::Vendor) => {
            "left for its own operator to stop, and the drain would wait for that"
        }
        None => return Ok(()),
    };
    output::untrusted(0, format_args!("{subject} would be {fate}."))
}

/// Prints the volumes and their targets, with an empty line after each table.
pub fn print_rebuild(Rebuild { volumes, targets, .. }: &Rebuild) -> io::Result<()> {
    if !volumes.is_empty() {
        let rows = volumes.iter().map(|volume| {
            let action = match volume.action {
                VolumeAction::Move => "move",
                VolumeAction::Lower => "lower to 2 replicas, then restore",
                VolumeAction::Delete => "delete the snapshot",
                VolumeAction::Blocked => "blocked: a snapshot cannot move",
                VolumeAction::System => "leave to the backend",
            };
            let (size, replicas) = (text::bytes(volume.bytes), volume.replication.to_string());
            [volume.name.clone(), size, replicas, action.into()]
        });
        print_volumes(["VOLUME", "SIZE", "REPLICAS", "ACTION"], rows)?;
    }
    if !targets.is_empty() {
        let rows = targets.iter().map(|target| {
            [
                target.node.clone(),
                target.id.clone(),
                text::bytes(target.room),
                target.status.clone(),
            ]
        });
        output::table(["TARGET", "ID", "ROOM", "STATUS"], rows)?;
        output::line("")?;
    }
    Ok(())
}

/// What a rebuild would do once the pods have left.
pub fn rebuild_summary(rebuild: &Rebuild) -> String {
    let count = |action| rebuild.volumes.iter().filter(|volume| volume.action == action).count();
    let [moved, lowered, deleted] =
        [VolumeAction::Move, VolumeAction::Lower, VolumeAction::Delete].map(count);
    let size = text::bytes(rebuild.bytes_to_move);
    let mut steps = vec![format!("move {size} in {}", text::count(moved, "volume"))];
    if lowered > 0 {
        let (volumes, size) =
            (text::count(lowered, "volume"), text::bytes(rebuild.bytes_to_restore));
        steps.push(format!("run {volumes} ({size}) on 2 replicas until it is back"));
    }
    steps.extend((deleted > 0).then(|| format!("delete {}", text::count(deleted, "snapshot"))));
    let members = rebuild.spec.source_nodes.join(" and ");
    format!(
        "Rebuilding member {members} of backend {} would {}, and wipe its drives.",
        rebuild.backend,
        steps.join(", ")
    )
}

pub fn print_migration(forecast: &MigrationForecast) -> io::Result<()> {
    let MigrationForecast { backend, format, checks, nodes, bytes_to_move, blockers } = forecast;
    print_checks(checks)?;
    if !nodes.is_empty() {
        let rows = nodes.iter().zip(1_usize..).map(|(node, place)| {
            let (order, action) = match node.state {
                NodeState::Waiting if node.storageless => (None, "rebuild in a batch: no data"),
                NodeState::Waiting => (Some(place.to_string()), "rebuild"),
                NodeState::Skipped => (None, "skip: exempt"),
                NodeState::AlreadyRebuilt => (None, "skip: already rebuilt"),
                _ => (None, "skip: already converted"),
            };
            let (format, size) =
                (node.format.as_deref().unwrap_or("unknown"), text::bytes(node.bytes));
            [
                order.unwrap_or_else(|| "-".into()),
                node.name.clone(),
                format.into(),
                size,
                action.into(),
            ]
        });
        output::table(["ORDER", "NODE", "FORMAT", "DATA", "ACTION"], rows)?;
        output::line("")?;
    }
    let subject =
        if backend.is_empty() { "A migration".into() } else { format!("Backend {backend}") };
    if !blockers.is_empty() {
        return print_blockers(&subject, blockers);
    }
    let work = match nodes.iter().filter(|node| node.state == NodeState::Waiting).count() {
        0 => "no node is left to convert".into(),
        count => format!(
            "a migration would wipe {}, rebuild them as {}, and move at least {}",
            text::count(count, "node"),
            text::line(format),
            text::bytes(*bytes_to_move)
        ),
    };
    output::line(format_args!("{subject} is {}: {work}.", style("clear").green().bold()))
}
