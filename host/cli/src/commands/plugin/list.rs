//! `haulout plugin list`

use std::io;

use anyhow::Context;
use haulout_operator::plugins::{Inventory, Listing};

use super::inspect::Inspection;
use crate::{
    Verdict,
    commands::follow,
    connect::Connection,
    output::{self, Output},
    sandbox::{BUNDLED, PluginPaths},
};

#[derive(clap::Args)]
pub struct Args {
    /// Show the plugins in this binary instead, without a cluster
    #[arg(long)]
    bundled: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    paths: PluginPaths,
}

pub async fn execute(connection: &Connection, args: Args) -> anyhow::Result<Verdict> {
    if args.bundled {
        let mut all = Vec::new();
        for (name, _) in BUNDLED {
            all.push(Inspection::of(&format!("builtin:{name}"), &args.paths).await?);
        }
        args.output.print(&all, |all| {
            let rows = all
                .iter()
                .map(|p| [&p.name, &p.kind, &p.version, &p.description].map(Clone::clone));
            output::table(["NAME", "KIND", "VERSION", "DESCRIPTION"], rows)
        })?;
        return Ok(Verdict::Yes);
    }
    let direct = connection.open().await?;
    let inventory = Inventory::published(&direct.folders().await?).with_context(|| {
        format!(
            "{}, or pass --bundled. If one is, use its release of this command",
            follow::no_operator(&direct)
        )
    })?;
    if let Some(absence) = follow::missing_operator(&direct).await {
        output::warning(format_args!("{absence}. These are the plugins of the last one"));
    }
    args.output.print(&inventory.plugins, |plugins| print_listings(plugins))?;
    Ok(Verdict::Yes)
}

fn print_listings(plugins: &[Listing]) -> io::Result<()> {
    let rows = plugins.iter().map(|plugin| {
        let source = plugin.source.as_ref().map(ToString::to_string).unwrap_or_default();
        let mode = match plugin.manage {
            Some(true) => "manage".into(),
            Some(false) => "read-only".into(),
            None => format!("{:?}", plugin.mode).to_lowercase(),
        };
        let digest: String = plugin.sha256.chars().take(12).collect();
        let also = if plugin.update_error.is_some() { ",UpdateFailed" } else { "" };
        let state = format!("{}{also}", plugin.state);
        [&plugin.name, &plugin.kind, &source, &plugin.version, &digest, &mode, &state]
            .map(|cell| if cell.is_empty() { "-".into() } else { cell.clone() })
    });
    output::table(["NAME", "KIND", "SOURCE", "VERSION", "SHA256", "MODE", "STATE"], rows)?;
    for Listing { name, message, update_error, .. } in plugins {
        let note = match update_error {
            Some(why) => format!("{name}: the last good version stays in force: {why}"),
            None if message.is_empty() => continue,
            None => format!("{name}: {message}"),
        };
        output::line("")?;
        output::untrusted(0, note)?;
    }
    Ok(())
}
