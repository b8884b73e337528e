//! `haulout plugin build`

use std::path::PathBuf;

use anyhow::ensure;
use haulout_guest_build::Project;
use haulout_runtime::Kind;

use super::{component, test::shortened};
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
    tokio::task::block_in_place(|| project.build())?;

    let file = shortened(project.output()).to_string_lossy().into_owned();
    let artifact = component::read(&file, &args.paths)?;
    // This also fills the compile cache, for the `plugin test` that comes next.
    let kind = component::compile(&file, &artifact, &args.paths).await?.kind();
    ensure!(
        kind.to_string() == project.kind(),
        "{file} is of the kind {kind}, but its manifest says {}; correct the one or the other",
        project.kind()
    );

    let (name, kib) = (project.name(), artifact.len().div_ceil(1024));
    output::line(format_args!("Built {file} ({kind}, {kib} KiB). Next:\n"))?;
    if kind == Kind::Driver {
        output::line("  cargo test\n  haulout plugin conform --help")?;
    } else {
        output::line(format_args!("  haulout plugin test\n  haulout plan NODE --plugin {file}"))?;
    }
    output::line(format_args!(
        "  haulout plugin push {file} oci://REGISTRY/{}:TAG",
        name.to_lowercase()
    ))?;
    let entry = if kind == Kind::Preflight { "" } else { ", and give it an entry" };
    output::line(format_args!("\nOr copy it into the operator's --plugin-dir{entry}."))?;
    Ok(Verdict::Yes)
}
