//! `haulout config check`

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    slice,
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
    plugins::{self, Entry, Inventory, Loader, Registries, Sources, State},
};

use crate::{
    Verdict,
    connect::Connection,
    output,
    policy::PolicyArgs,
    sandbox::{BUNDLED, PluginPaths},
};

/// Room for a manifest with several ConfigMaps of plugins in it.
const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find the faults for which the operator would refuse a configuration
    Check {
        /// A config.yaml, a manifest with the ConfigMap in it, or - for standard input
        file: PathBuf,
        /// Take the operator's grant ceiling and keys, pull secrets and other ConfigMaps from the cluster
        #[arg(long)]
        cluster: bool,
        /// Do not pull `oci://` plugins
        #[arg(long)]
        no_pull: bool,
        #[command(flatten)]
        paths: PluginPaths,
        #[command(flatten)]
        policy: PolicyArgs,
    },
}

pub async fn execute(connection: &Connection, command: Command) -> anyhow::Result<Verdict> {
    let Command::Check { file, cluster, no_pull, paths, policy } = command;
    let bytes = read(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let refuse = |error: String| {
        let name = if file == Path::new("-") { Path::new("standard input") } else { &file };
        output::error(format_args!("{}: {error}", name.display()));
        Ok(Verdict::No)
    };
    let written = match Written::read(&bytes) {
        Ok(written) => written,
        Err(error) => return refuse(error.to_string()),
    };
    let (document, mut folders) = match written.document() {
        Ok(document) => (document, written.folders.clone()),
        Err(error) => return refuse(written.place(error)),
    };
    let direct = if cluster { Some(connection.open().await?) } else { None };
    let mut policy = policy.policy()?;
    if let Some(direct) = &direct {
        let mut live = direct.folders().await?;
        let installed = Inventory::published(&live).unwrap_or_default().policy;
        policy.grant_ceiling = policy.grant_ceiling.or(installed.grant_ceiling);
        if policy.signature_keys.is_empty() {
            policy.signature_keys = installed.signature_keys;
        }
        live.retain(|live| folders.iter().all(|written| written.name != live.name));
        folders.extend(live);
    }
    let sources = Sources::scan(paths.plugin_dir.as_deref(), folders);
    let mut loader = Loader::new(paths.sandbox(None)?, BUNDLED, policy);
    if !no_pull {
        // No cache, so that an earlier version cannot vouch for this one.
        loader = loader.with_registries(Registries { cluster: direct, cache_dir: None });
    }
    let set = loader.settle(&Ok(document), &sources).await;
    if let Some(error) = set.refusal.clone() {
        return refuse(written.place(error));
    }

    let (mut checked, mut backends, mut unchecked, mut verdict) = (0, 0, 0, Verdict::Yes);
    for Entry { spec, state, .. } in &set.entries {
        let title = spec.title();
        let out_of_reach = match &spec.source {
            Some(Source::File(_)) if paths.plugin_dir.is_none() => Some("pass --plugin-dir"),
            Some(Source::ConfigMap { name, .. }) if !cluster => {
                sources.folders().iter().all(|map| map.name != *name).then_some("pass --cluster")
            }
            Some(Source::Oci(_)) if no_pull => Some("leave out --no-pull"),
            Some(Source::Oci(_)) if !cluster => spec.has_pull_secret().then_some("pass --cluster"),
            _ => None,
        };
        match (state, out_of_reach) {
            (State::Ready(_), _) if spec.backend.is_some() => backends += 1,
            (State::Ready(_), _) => checked += 1,
            (State::Broken(_), Some(fix)) => {
                output::warning(format_args!("{title} and its settings were not checked; {fix}"));
                unchecked += 1;
            }
            (State::Broken(why), None) => {
                output::error(format_args!("{title} cannot load: {why}"));
                verdict = Verdict::No;
            }
            (State::Loading | State::Inactive(_), _) => {}
        }
    }
    if verdict == Verdict::Yes {
        let mut plugins = text::count(checked, "plugin");
        if !set.backends().is_empty() {
            plugins = format!("{plugins}, {}", text::count(backends, "backend"));
        }
        let caveat =
            if unchecked > 0 { format!(" ({unchecked} more not checked)") } else { String::new() };
        let budgets = text::count(set.config().budgets.len(), "budget");
        output::line(format_args!("The configuration is valid: {plugins}{caveat}, {budgets}."))?;
    }
    Ok(verdict)
}

pub(super) fn read(file: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if file == "-" { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than 16 MiB, which no configuration is"));
    }
    Ok(bytes)
}

/// A file to check: a configuration, or a manifest with one in it.
pub(super) struct Written<'a> {
    text: &'a str,
    /// The ConfigMaps, if it is a manifest.
    pub folders: Vec<Arc<Folder>>,
}

impl<'a> Written<'a> {
    pub(super) fn read(bytes: &'a [u8]) -> Result<Self, ConfigError> {
        let (text, mut folders) = (Document::decode(bytes)?, Vec::new());
        let trees = Document::read_yaml(text)?;
        if trees.iter().all(|tree| tree.get("kind").is_none()) {
            return Ok(Self { text, folders });
        }
        // `kubectl get` wraps several objects in a List.
        let objects = (trees.iter())
            .flat_map(|tree| tree["items"].as_array().map_or(slice::from_ref(tree), Vec::as_slice));
        for object in objects.filter(|object| object["kind"] == "ConfigMap") {
            let map = serde_json::from_value(object.clone()).map_err(|error| {
                ConfigError::whole(format!(
                    "a ConfigMap is malformed: {error}; write `{CONFIG_KEY}: |` above its text"
                ))
            })?;
            folders.push(Arc::new(Folder::slim(map)));
        }
        let names = text::list(folders.iter().map(|folder| format!("{:?}", folder.name)));
        match folders.iter().filter(|folder| folder.name == CONFIG_MAP).count() {
            0 if folders.is_empty() => Err("it has a `kind`, but no ConfigMap".into()),
            0 => Err(format!(
                "the operator reads only the ConfigMap named {CONFIG_MAP}, not {names}"
            )),
            1 => Ok(Self { text, folders }),
            _ => Err(format!("it has several ConfigMaps named {CONFIG_MAP}; keep one")),
        }
        .map_err(ConfigError::whole)
    }

    pub(super) fn document(&self) -> Result<Arc<Document>, ConfigError> {
        if self.folders.is_empty() {
            return Document::parse(self.text).map(Arc::new);
        }
        plugins::configuration(&self.folders)
    }

    /// Describes a fault of the configuration, counting its line from the top of the file.
    pub(super) fn place(&self, error: ConfigError) -> String {
        let map = self.folders.iter().find(|folder| folder.name == CONFIG_MAP);
        let (Some(line), Some(config)) = (error.line, map.and_then(|m| m.files.get(CONFIG_KEY)))
        else {
            return error.to_string();
        };
        // The block is known by its text, because other ConfigMaps may have the same key.
        let config = String::from_utf8_lossy(config);
        let [file, block] =
            [self.text, &config].map(|t| t.lines().map(str::trim).collect::<Vec<_>>());
        let start = (1..file.len())
            .find(|&at| file[at - 1].contains(CONFIG_KEY) && file[at..].starts_with(&block));
        match start {
            Some(start) => ConfigError { line: Some(start + line), ..error }.to_string(),
            None => format!("within {CONFIG_KEY}, {error}"),
        }
    }
}
