//! `haulout plugin build`

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{anyhow, ensure};
use haulout_guest_build::Project;
use haulout_runtime::{Artifact, Kind};

use crate::{Verdict, output, sandbox::PluginPaths};

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's folder, or any folder in it
    #[arg(default_value = ".")]
    dir: PathBuf,
    #[command(flatten)]
    paths: PluginPaths,
}

pub async fn execute(args: Args) -> anyhow::Result<Verdict> {
    let project = Project::find(&args.dir)?;
    output::note(format_args!("building {}", project.name()));
    tokio::task::block_in_place(|| project.build())?;

    let path = shortened(&project.output());
    let file = path.display();
    let artifact = Artifact::read(&path).map_err(|error| anyhow!("{file} {error}"))?;
    // This also fills the compile cache, for the `plugin test` that comes next.
    output::note(format_args!("loading {file} as the operator would"));
    let compiled = args.paths.sandbox(None)?.compile(&artifact).await;
    let kind = compiled.map_err(|error| anyhow!("{file} {error}"))?.kind();
    ensure!(
        kind.to_string() == project.kind(),
        "{file} is of the kind {kind}, but its manifest says {}; correct the one or the other",
        project.kind()
    );

    let (name, kib) = (project.name(), artifact.len().div_ceil(1024));
    output::line(format_args!("Built {file} ({kind}, {kib} KiB). Next:\n"))?;
    output::line("  haulout plugin test")?;
    output::line(format_args!("  haulout plan NODE --plugin {file}"))?;
    output::line(format_args!(
        "  haulout plugin push {file} oci://REGISTRY/{}:TAG",
        name.to_lowercase()
    ))?;
    let entry = if kind == Kind::Preflight { "" } else { ", and give it an entry" };
    output::line(format_args!("\nOr copy it into the operator's --plugin-dir{entry}."))?;
    Ok(Verdict::Yes)
}

/// Relative to the current folder, if it is below that.
fn shortened(path: &Path) -> PathBuf {
    let here = env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).into()
}
