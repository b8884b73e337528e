//! `haulout plugin push`

use std::{io, path::PathBuf};

use anyhow::{Context, anyhow, ensure};
use haulout_api::labels::is_value;
use haulout_core::text;
use haulout_registry::Upload;
use haulout_runtime::Artifact;
use serde::Serialize;

use super::{
    component,
    registry::{self, RegistryArgs},
};
use crate::{
    Verdict,
    output::{self, Output},
    sandbox::PluginPaths,
};

#[derive(clap::Args)]
pub struct Args {
    /// A .wasm or .wasm.gz file
    file: PathBuf,
    /// Where to put it, as HOST/REPOSITORY:TAG with or without oci://
    reference: String,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    registry: RegistryArgs,
    #[command(flatten)]
    paths: PluginPaths,
}

#[derive(Serialize)]
struct Pushed {
    /// A name for its entry.
    name: String,
    /// With the digest, so that it stays this version.
    source: String,
    /// The manifest's.
    digest: String,
    /// The component's.
    sha256: String,
}

pub async fn execute(args: Args) -> anyhow::Result<Verdict> {
    let reference = registry::reference(&args.reference)?;
    ensure!(reference.digest().is_none(), "leave out the digest, and push to a tag");
    let file = args.file.display().to_string();
    let artifact = Artifact::read(&args.file).map_err(|error| anyhow!("{file} {error}"))?;
    let compiled = component::compile(&file, &artifact, &args.paths).await?;
    let (about, (imports, exports)) = (compiled.descriptor(), compiled.imports_and_exports());
    let is_name = !about.name.is_empty() && is_value(&about.name);
    let name = if is_name { about.name.clone() } else { "plugin".into() };
    let upload = Upload {
        component: artifact.component().clone(),
        name: name.clone(),
        version: text::clip(&about.version, 64),
        description: text::line(&about.description),
        imports,
        exports,
    };
    let access = args.registry.access(&reference).await?;
    let digest = (upload.push(&reference, &access).await.map_err(registry::explain))
        .with_context(|| format!("cannot push to {reference}"))?;
    let source = format!("oci://{reference}@{digest}");
    let pushed = Pushed { name, source, digest, sha256: artifact.digest().into() };
    args.output.print(&pushed, |pushed| pushed.print(&args.registry))?;
    Ok(Verdict::Yes)
}

impl Pushed {
    fn print(&self, RegistryArgs { plain_http, ca_file, .. }: &RegistryArgs) -> io::Result<()> {
        let Self { name, source, digest, .. } = self;
        output::line(format_args!("Pushed {name}.\nDigest: {digest}\n"))?;
        output::line("To run it, add this under `plugins:` in the configuration:\n")?;
        output::line(format_args!("  - name: {name:?}\n    source: {source}"))?;
        if *plain_http {
            output::line("    registry: {plainHttp: true}")?;
        }
        let ca = if ca_file.is_some() { "Add the CA as registry.caBundle. " } else { "" };
        output::line(format_args!("\n{ca}If pulling needs a login, add registry.pullSecret."))
    }
}
