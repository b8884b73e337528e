//! An entry under `plugins`.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Grants, LimitSettings, Limits, Reference, RegistrySettings};
use crate::{
    labels::{Selector, is_object_name},
    units::Duration,
};

/// The bundled plugins that run without an entry, and the workflows that each runs for.
pub const DEFAULT_PLUGINS: [(&str, &[Workflow]); 7] = [
    ("control-plane", &Workflow::ALL),
    ("storage", &Workflow::ALL),
    ("disruption-budgets", &[Workflow::NodeMaintenance, Workflow::NodeDrain]),
    ("capacity", &[Workflow::NodeMaintenance, Workflow::NodeDrain]),
    ("pod-annotations", &Workflow::ALL),
    ("pinned-volumes", &Workflow::ALL),
    ("rule-sets", &Workflow::ALL),
];

/// A plugin to run, or changes to a default one.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PluginEntry {
    /// What status, logs and metrics call it.
    pub name: String,
    /// Where its component is. Only an entry that adjusts a default plugin may leave this out.
    pub source: Option<Source>,
    /// How to pull it, if the source is `oci://`.
    pub registry: Option<RegistrySettings>,
    /// The digest that the component must have.
    pub sha256: Option<String>,
    /// Whether its answers count.
    #[serde(default)]
    pub mode: Mode,
    /// What it means when the plugin cannot answer.
    #[serde(default)]
    pub on_error: OnError,
    /// The nodes that it is asked about. All, by default.
    #[serde(default)]
    pub node_selector: Selector,
    /// The workflows that ask it.
    pub workflows: Option<Vec<Workflow>>,
    /// Its own settings, which it validates itself.
    pub settings: Option<Map<String, Value>>,
    /// Bounds on each call.
    #[serde(default)]
    pub limits: LimitSettings,
    /// What it may reach.
    #[serde(default)]
    pub grants: Grants,
}

impl PluginEntry {
    /// The limits in force. A default plugin gets more time, as it may have a whole cluster to read.
    pub fn limits(&self) -> Limits {
        let reads_cluster = matches!(&self.source, Some(Source::Builtin(name))
            if DEFAULT_PLUGINS.iter().any(|(default, _)| default == name));
        let longer = Limits { timeout: Duration::from_secs(30), ..Limits::default() };
        self.limits.or(if reads_cluster { longer } else { Limits::default() })
    }
}

/// Whether a plugin's answers count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// They decide.
    #[default]
    Enforce,
    /// They are only reported.
    Monitor,
    /// It is not loaded.
    Disabled,
}

/// What it means when a plugin is missing, broken or out of time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnError {
    /// The work waits.
    #[default]
    Block,
    /// The work goes on without its answer.
    Ignore,
}

/// A reason for taking a node out of service.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each is named after the resource or event that starts it")]
pub enum Workflow {
    NodeMaintenance,
    MaintenanceRequest,
    Quarantine,
    NodeDrain,
    WorkerDrain,
    StorageNodeOps,
    ExternalDrain,
}

impl Workflow {
    /// Every workflow.
    pub const ALL: [Self; 7] = [
        Self::NodeMaintenance,
        Self::MaintenanceRequest,
        Self::Quarantine,
        Self::NodeDrain,
        Self::WorkerDrain,
        Self::StorageNodeOps,
        Self::ExternalDrain,
    ];

    /// Whether someone chose to start it, as opposed to a fault.
    pub fn is_planned(self) -> bool {
        self != Self::Quarantine
    }
}

/// Where a component comes from.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Source {
    /// Embedded in the operator.
    Builtin(String),
    /// A file directly in the plugin directory.
    File(String),
    /// A key of a ConfigMap in the operator's namespace.
    ConfigMap {
        /// The ConfigMap.
        name: String,
        /// The key.
        key: String,
    },
    /// An artifact in an OCI registry.
    Oci(Reference),
}

impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_plain = |name: &str| !matches!(name, "" | "." | "..") && !name.contains(['/', '\\']);
        // What comes before an `@` may be a password.
        let quoted = if text.contains('@') { "this".into() } else { format!("{text:?}") };
        let refuse = |fix: &str| Err(format!("{quoted} is not a source: {fix}"));
        match text.split_once(':') {
            Some(("builtin", name)) if is_plain(name) => Ok(Self::Builtin(name.into())),
            Some(("file", name)) if is_plain(name) => Ok(Self::File(name.into())),
            Some(("file", _)) => refuse("name a file directly in --plugin-dir, without a folder"),
            Some(("configmap", rest)) => match rest.split_once('/') {
                Some((name, key)) if is_object_name(name) && is_plain(key) => {
                    Ok(Self::ConfigMap { name: name.into(), key: key.into() })
                }
                _ => refuse("write configmap:NAME/KEY"),
            },
            Some(("oci", rest)) if rest.starts_with("//") => {
                text.parse().map(Self::Oci).map_err(|fix| format!("not a valid reference: {fix}"))
            }
            _ => refuse(
                "write builtin:NAME, file:NAME.wasm, configmap:NAME/KEY or \
                 oci://HOST/REPOSITORY:TAG",
            ),
        }
    }
}

impl TryFrom<String> for Source {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin(name) => write!(f, "builtin:{name}"),
            Self::File(name) => write!(f, "file:{name}"),
            Self::ConfigMap { name, key } => write!(f, "configmap:{name}/{key}"),
            Self::Oci(reference) => write!(f, "oci://{reference}"),
        }
    }
}

impl From<Source> for String {
    fn from(source: Source) -> Self {
        source.to_string()
    }
}
