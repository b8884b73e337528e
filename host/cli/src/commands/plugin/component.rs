//! A component that is named on the command line.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    pin::pin,
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use haulout_operator::plugins::unknown_builtin;
use haulout_runtime::{Artifact, Compiled};
use tokio::time::timeout;

use crate::{
    output,
    sandbox::{BUNDLED, PluginPaths},
};

/// How long a compilation goes on before someone who is watching is told of it.
const PATIENCE: Duration = Duration::from_secs(2);

/// Reads a path, `file:NAME` or `builtin:NAME`.
pub fn read(component: &str, paths: &PluginPaths) -> anyhow::Result<Artifact> {
    let artifact = if let Some(name) = component.strip_prefix("builtin:") {
        let (_, bytes) = (BUNDLED.iter().find(|(known, _)| *known == name))
            .with_context(|| unknown_builtin(name, BUNDLED))?;
        Artifact::new((*bytes).into())
    } else {
        ensure!(
            !component.starts_with("configmap:"),
            "save the ConfigMap's key to a file, and name that"
        );
        let in_plugin_dir = component
            .strip_prefix("file:")
            .map(|name| paths.plugin_dir.clone().unwrap_or_default().join(name));
        Artifact::read(&in_plugin_dir.unwrap_or_else(|| PathBuf::from(component)))
    };
    artifact.map_err(|error| anyhow!("{component} {error}"))
}

/// Compiles what was read from `component`, with no cluster. That proves it to be a plugin.
pub async fn compile(
    component: &str,
    artifact: &Artifact,
    paths: &PluginPaths,
) -> anyhow::Result<Compiled> {
    let sandbox = paths.sandbox(None)?;
    let mut compilation = pin!(sandbox.compile(artifact));
    let compiled = if let Ok(compiled) = timeout(PATIENCE, &mut compilation).await {
        compiled
    } else {
        if io::stderr().is_terminal() {
            output::note(format_args!("compiling {component}, which is done once for each build"));
        }
        compilation.await
    };
    compiled.map_err(|error| anyhow!("{component} {error}"))
}
