//! `haulout plugin inspect`

use std::{io, path::PathBuf};

use anyhow::{Context, anyhow, ensure};
use haulout_operator::plugins::unknown_builtin;
use haulout_runtime::{Artifact, Compiled, wit::Need};
use serde::Serialize;
use serde_json::Value;

use crate::{
    Verdict,
    output::{self, Output},
    sandbox::{BUNDLED, PluginPaths},
};

#[derive(clap::Args)]
pub struct Args {
    /// A .wasm or .wasm.gz file, or builtin:NAME
    component: String,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    paths: PluginPaths,
}

pub async fn execute(args: Args) -> anyhow::Result<Verdict> {
    args.output.print(&Inspection::of(&args.component, &args.paths).await?, Inspection::print)?;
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
    bytes: usize,
    needs: Vec<String>,
    settings_schema: Option<Value>,
}

impl Inspection {
    pub async fn of(component: &str, paths: &PluginPaths) -> anyhow::Result<Self> {
        let artifact = if let Some(name) = component.strip_prefix("builtin:") {
            let (_, bytes) = (BUNDLED.iter().find(|(known, _)| *known == name))
                .with_context(|| unknown_builtin(name, BUNDLED))?;
            Artifact::new((*bytes).into())
        } else {
            ensure!(
                !component.starts_with("configmap:"),
                "save the ConfigMap's key to a file, and inspect that"
            );
            let in_plugin_dir = component
                .strip_prefix("file:")
                .map(|name| paths.plugin_dir.clone().unwrap_or_default().join(name));
            Artifact::read(&in_plugin_dir.unwrap_or_else(|| PathBuf::from(component)))
        };
        let artifact = artifact.map_err(|error| anyhow!("{component} {error}"))?;
        let compiled = paths.sandbox(None)?.compile(&artifact).await;
        Self::describe(&compiled.map_err(|error| anyhow!("{component} {error}"))?, artifact.len())
    }

    fn describe(compiled: &Compiled, bytes: usize) -> anyhow::Result<Self> {
        let descriptor = compiled.descriptor();
        let needs = descriptor.needs.iter().map(|need| match need {
            Need::Log => "log".into(),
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
            bytes,
            needs: needs.collect(),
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
