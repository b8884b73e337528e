//! `haulout plugin inspect`

use std::io;

use anyhow::{Context, anyhow};
use haulout_runtime::{Artifact, Compiled, Kind, wit::Need};
use serde::Serialize;
use serde_json::Value;

use super::{component, registry::RegistryArgs};
use crate::{
    Verdict,
    output::{self, Output},
    sandbox::PluginPaths,
};

#[derive(clap::Args)]
pub struct Args {
    /// A .wasm or .wasm.gz file, builtin:NAME or `oci://HOST/REPOSITORY:TAG`
    component: String,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    paths: PluginPaths,
    #[command(flatten)]
    registry: RegistryArgs,
}

pub async fn execute(args: Args) -> anyhow::Result<Verdict> {
    let Args { component: source, output, paths, registry } = args;
    let inspection = if source.starts_with("oci://") {
        let package = registry.pull(&source).await?;
        let artifact =
            Artifact::new(package.component()).map_err(|error| anyhow!("{source} {error}"))?;
        let compiled = component::compile(&source, &artifact, &paths).await?;
        let digest = Some(package.digest());
        Inspection { digest, ..Inspection::describe(&compiled, artifact.len())? }
    } else {
        Inspection::of(&source, &paths).await?
    };
    output.print(&inspection, Inspection::print)?;
    Ok(Verdict::Yes)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Inspection {
    pub name: String,
    pub version: String,
    pub kind: String,
    pub description: String,
    sha256: String,
    /// Its manifest's, if it was pulled.
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<String>,
    bytes: usize,
    needs: Vec<String>,
    /// The optional interfaces that it exports, if it is a driver.
    #[serde(skip_serializing_if = "Option::is_none")]
    abilities: Option<Vec<String>>,
    settings_schema: Option<Value>,
}

impl Inspection {
    pub async fn of(source: &str, paths: &PluginPaths) -> anyhow::Result<Self> {
        let artifact = component::read(source, paths)?;
        Self::describe(&component::compile(source, &artifact, paths).await?, artifact.len())
    }

    fn describe(compiled: &Compiled, bytes: usize) -> anyhow::Result<Self> {
        let descriptor = compiled.descriptor();
        let needs = descriptor.needs.iter().map(|need| match need {
            Need::Log => "log".into(),
            Need::Storage => "storage".into(),
            Need::Http(endpoint) => format!("http: {endpoint}"),
            Need::Files(directory) => format!("files: {directory}"),
            Need::Kubernetes(need) => {
                let resource = format!("{}.{}", need.resource, need.api_group);
                format!("kubernetes: {} {}", need.verbs.join(", "), resource.trim_end_matches('.'))
            }
        });
        let schema = descriptor.settings_schema.as_deref().map(serde_json::from_str).transpose();
        Ok(Self {
            name: descriptor.name.clone(),
            version: descriptor.version.clone(),
            kind: compiled.kind().to_string(),
            description: descriptor.description.clone(),
            sha256: compiled.digest().into(),
            digest: None,
            bytes,
            needs: needs.collect(),
            abilities: (compiled.kind() == Kind::Driver)
                .then(|| compiled.abilities().iter().map(ToString::to_string).collect()),
            settings_schema: schema.context("the plugin's settings schema is not JSON")?,
        })
    }

    fn print(&self) -> io::Result<()> {
        let needs = if self.needs.is_empty() { "no grants".into() } else { self.needs.join("; ") };
        for (label, value) in [
            ("Name:", &self.name),
            ("Version:", &self.version),
            ("Kind:", &self.kind),
            ("Description:", &self.description),
            ("SHA-256:", &self.sha256),
            ("Size:", &format!("{} bytes", self.bytes)),
            ("Needs:", &needs),
        ] {
            output::untrusted(0, format_args!("{label:13}{value}"))?;
        }
        if let Some(abilities) = &self.abilities {
            let all =
                if abilities.is_empty() { "inventory only".into() } else { abilities.join(", ") };
            output::line(format_args!("{:13}{all}", "Abilities:"))?;
        }
        if let Some(digest) = &self.digest {
            output::line(format_args!("{:13}{digest}", "Digest:"))?;
        }
        let schema = self.settings_schema.as_ref().unwrap_or(&Value::Null);
        let Some(settings) = schema["properties"].as_object().filter(|all| !all.is_empty()) else {
            return Ok(());
        };
        let rows = settings.iter().map(|(name, setting)| {
            let is_required =
                schema["required"].as_array().is_some_and(|all| all.iter().any(|n| n == name));
            let default = match &setting["default"] {
                _ if is_required => "(required)".into(),
                Value::Null => "-".into(),
                value => value.to_string(),
            };
            [name.clone(), default, setting["description"].as_str().unwrap_or_default().into()]
        });
        output::line("")?;
        output::table(["SETTING", "DEFAULT", "DESCRIPTION"], rows)
    }
}
