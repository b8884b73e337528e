//! `haulout config check`

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use haulout_api::{
    config::{ConfigError, Document, Source},
    names::{CONFIG_KEY, CONFIG_MAP},
};
use haulout_core::text;
use haulout_operator::{
    observe::{Folder, Slim},
    plugins::{self, Loader, Sources, State},
};

use crate::{
    Verdict,
    connect::{Connection, explain},
    output,
    sandbox::{BUNDLED, PluginPaths},
};

/// Room for a manifest with several ConfigMaps of plugins in it.
const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Validate a configuration or its ConfigMap, plugins' settings included
    Check {
        /// A config.yaml, a manifest with the ConfigMap in it, or - for standard input
        file: PathBuf,
        /// Read `configmap:` plugins that are not in the manifest from the cluster
        #[arg(long)]
        cluster: bool,
        #[command(flatten)]
        paths: PluginPaths,
    },
}

pub async fn execute(connection: &Connection, command: Command) -> anyhow::Result<Verdict> {
    let Command::Check { file, cluster, paths } = command;
    let bytes = read(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let refuse = |error: ConfigError| {
        output::error(format_args!("{}: {}", file.display(), relocate(error, &bytes)));
        Ok(Verdict::No)
    };
    let (document, mut folders) = match parse(&bytes) {
        Ok(parsed) => parsed,
        Err(error) => return refuse(error),
    };
    if cluster {
        let mut live = connection.open().await?.folders().await.map_err(explain)?;
        live.retain(|live| folders.iter().all(|written| written.name != live.name));
        folders.extend(live);
    }
    let sources = Sources::scan(paths.plugin_dir.as_deref(), folders);
    let set = Loader::new(paths.sandbox(None)?, BUNDLED).settle(&Ok(document), &sources).await;
    if let Some(error) = set.refusal.clone() {
        return refuse(error);
    }

    let (mut checked, mut unchecked, mut verdict) = (0, 0, Verdict::Yes);
    for entry in &set.entries {
        let name = &entry.spec.name;
        let out_of_reach = match &entry.spec.source {
            Some(Source::File(_)) if paths.plugin_dir.is_none() => Some("--plugin-dir"),
            Some(Source::ConfigMap { name, .. }) if !cluster => {
                sources.folders().iter().all(|folder| folder.name != *name).then_some("--cluster")
            }
            _ => None,
        };
        match (&entry.state, out_of_reach) {
            (State::Ready(_), _) => checked += 1,
            (State::Broken(_), Some(flag)) => {
                output::warning(format_args!(
                    "plugin {name} and its settings were not checked; pass {flag}"
                ));
                unchecked += 1;
            }
            (State::Broken(why), None) => {
                output::error(format_args!("plugin {name} cannot load: {why}"));
                verdict = Verdict::No;
            }
            (State::Loading | State::Inactive(_), _) => {}
        }
    }
    if verdict == Verdict::Yes {
        let plugins = text::count(checked, "plugin");
        let caveat =
            if unchecked > 0 { format!(" ({unchecked} more not checked)") } else { String::new() };
        let budgets = text::count(set.config().budgets.len(), "budget");
        output::line(format_args!("The configuration is valid: {plugins}{caveat}, {budgets}."))?;
    }
    Ok(verdict)
}

fn read(file: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if file == "-" { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than 16 MiB, which no configuration is"));
    }
    Ok(bytes)
}

/// The configuration in a file, and the ConfigMaps if the file is a manifest.
fn parse(bytes: &[u8]) -> Result<(Arc<Document>, Vec<Arc<Folder>>), ConfigError> {
    let text = Document::decode(bytes)?;
    let trees = Document::read_yaml(text)?;
    if trees.iter().all(|tree| tree.get("kind").is_none()) {
        return Ok((Arc::new(Document::parse(text)?), Vec::new()));
    }
    let mut folders = Vec::new();
    for tree in trees.into_iter().filter(|tree| tree["kind"] == "ConfigMap") {
        let map = serde_json::from_value(tree).map_err(|error| {
            ConfigError::whole(format!(
                "a ConfigMap is malformed: {error}; write `{CONFIG_KEY}: |` above its text"
            ))
        })?;
        folders.push(Arc::new(Folder::slim(map)));
    }
    if folders.iter().all(|folder| folder.name != CONFIG_MAP) {
        let message =
            format!("it has no ConfigMap named {CONFIG_MAP}, the only one that the operator reads");
        return Err(ConfigError::whole(message));
    }
    let document = plugins::configuration(&folders)?;
    Ok((document, folders))
}

/// Counts an error's line from the top of the file, where the configuration is a block in a manifest.
fn relocate(error: ConfigError, file: &[u8]) -> ConfigError {
    let text = Document::decode(file).unwrap_or_default();
    let is_manifest =
        Document::read_yaml(text).is_ok_and(|trees| trees.iter().any(|t| t.get("kind").is_some()));
    let opens_block =
        |line: &usize| text.lines().nth(line - 1).is_some_and(|line| line.contains(": |"));
    let block = Document::line_of(text, &["data".into(), CONFIG_KEY.into()]).filter(opens_block);
    let offset = block.filter(|_| is_manifest).unwrap_or(0);
    ConfigError { line: error.line.map(|line| line + offset), ..error }
}
