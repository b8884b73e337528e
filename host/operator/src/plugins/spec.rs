//! Which plugins should run: the default ones, the configured ones and the dropped ones.

use haulout_api::{
    config::{
        Config, DEFAULT_PLUGINS, Grants, Limits, Mode, OnError, PluginEntry, Source, Workflow,
    },
    labels::{Labels, Selector},
};
use haulout_runtime::Kind;

use super::{
    Bundled,
    sources::{Content, Sources, stem},
};

/// A plugin that should run, and on what terms.
#[derive(Debug, Clone, PartialEq)]
pub struct Spec {
    /// Its name, unique in a set and safe as a metric's label.
    pub name: String,
    /// Where it comes from. `None` for a stand-in that holds work on behalf of something else.
    pub source: Option<Source>,
    /// Whether its answers count.
    pub mode: Mode,
    /// What it means when it cannot answer.
    pub on_error: OnError,
    /// Its index under `plugins`, if it has an entry.
    pub entry: Option<usize>,
    node_selector: Selector,
    workflows: Option<Vec<Workflow>>,
    pub(super) recipe: Recipe,
}

/// Everything that goes into a loaded plugin. While it stays the same, so does the plugin.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Recipe {
    pub name: String,
    pub content: Content,
    pub is_builtin: bool,
    pub is_dropped: bool,
    pub pin: Option<String>,
    pub settings: String,
    pub limits: Limits,
    pub grants: Grants,
}

impl Spec {
    fn new(entry: PluginEntry, index: Option<usize>, content: Content) -> Self {
        let is_builtin = matches!(entry.source, Some(Source::Builtin(_)));
        Self {
            recipe: Recipe {
                name: entry.name.clone(),
                content,
                is_builtin,
                is_dropped: index.is_none() && !is_builtin,
                limits: entry.limits(),
                pin: entry.sha256,
                settings: serde_json::Value::Object(entry.settings.unwrap_or_default()).to_string(),
                grants: entry.grants,
            },
            name: entry.name,
            source: entry.source,
            mode: entry.mode,
            on_error: entry.on_error,
            entry: index,
            node_selector: entry.node_selector,
            workflows: entry.workflows,
        }
    }

    /// Holds work, by name, for something that may hide plugins from us.
    pub(super) fn stand_in(name: &str, why: String) -> Self {
        let entry = PluginEntry { name: name.into(), ..PluginEntry::default() };
        Self::new(entry, None, Content::Missing(why))
    }

    /// Whether it is to be asked, as a plugin of this kind, about a node in a workflow.
    pub(super) fn applies(&self, kind: Kind, workflow: Workflow, node: &Labels) -> bool {
        let by_default = kind != Kind::Preflight || workflow.is_planned();
        self.workflows.as_ref().map_or(by_default, |listed| listed.contains(&workflow))
            && self.node_selector.matches(node)
    }
}

pub(super) fn resolve(config: &Config, sources: &Sources, bundled: Bundled) -> Vec<Spec> {
    let is_configured = |name: &str| config.plugins.iter().any(|entry| entry.name == name);
    let defaults = (DEFAULT_PLUGINS.iter().filter(|(name, _)| !is_configured(name)))
        .map(|(name, _)| (None, PluginEntry { name: (*name).into(), ..PluginEntry::default() }));
    let configured =
        config.plugins.iter().cloned().enumerate().map(|(index, entry)| (Some(index), entry));

    let mut specs = Vec::new();
    for (index, mut entry) in defaults.chain(configured) {
        let own_builtin = Source::Builtin(entry.name.clone());
        let source = entry.source.get_or_insert_with(|| own_builtin.clone());
        let default =
            DEFAULT_PLUGINS.iter().find(|(name, _)| *name == entry.name && *source == own_builtin);
        let content = sources.content(source, bundled);
        entry.workflows =
            entry.workflows.or_else(|| default.map(|(_, workflows)| workflows.to_vec()));
        specs.push(Spec::new(entry, index, content));
    }
    for source in sources.dropped() {
        if specs.iter().all(|spec| spec.source.as_ref() != Some(&source)) {
            let (name, content) =
                (dropped_name(&source, &specs), sources.content(&source, bundled));
            let entry = PluginEntry { name, source: Some(source), ..PluginEntry::default() };
            specs.push(Spec::new(entry, None, content));
        }
    }
    specs.extend(sources.fault.clone().map(|fault| Spec::stand_in("--plugin-dir", fault)));
    specs
}

/// The file's stem, or if another plugin has that name, the whole source. Both then run.
fn dropped_name(source: &Source, others: &[Spec]) -> String {
    let plain =
        |text: &str| text.replace(|c: char| !c.is_alphanumeric() && !"-_.:/".contains(c), "_");
    let (Source::File(file) | Source::ConfigMap { key: file, .. } | Source::Builtin(file)) = source;
    let short = plain(stem(file).unwrap_or(file));
    if others.iter().any(|other| other.name == short) { plain(&source.to_string()) } else { short }
}
