//! From configuration, files, ConfigMaps and registries to a set of plugins that can be asked.
//!
//! ```text
//! Document ─┐
//!           ├─ resolve ─► Spec ─ Loader ─► PluginSet ─ check, review, inventory, act
//! Sources ──┘
//! ```
//!
//! A [`PluginSet`] never changes. Each change makes another, which leaves running calls undisturbed.

pub mod ask;
mod follow;
mod inventory;
mod last_good;
mod live;
mod load;
mod loader;
mod loads;
mod pod_rulings;
mod policy;
mod publish;
mod registries;
mod removals;
pub mod rules;
mod rulings;
mod sources;
mod spec;
mod storage;
mod version;

use std::sync::Arc;

use haulout_api::config::{Config, ConfigError, Document};
use haulout_core::storage::Backend;
use haulout_runtime::{Kind, Plugin};
pub use inventory::{Inventory, Listing};
pub(crate) use live::{Live, keep_loaded};
pub use loader::Loader;
pub use policy::Policy;
pub(crate) use publish::publish;
pub use registries::Registries;
pub use sources::{Sources, configuration, last_good, signature_names, unknown_builtin};
pub use spec::{BackendTerms, Spec};
pub use storage::{Driver, Inventories};

/// The components embedded in the binary, by name.
pub type Bundled = &'static [(&'static str, &'static [u8])];

/// The configuration in force and its plugins, at one moment.
#[derive(Clone, Default)]
pub struct PluginSet {
    /// Rises with each change.
    pub revision: u64,
    /// The last good configuration, unless there has never been one.
    pub document: Option<Arc<Document>>,
    /// Why the latest configuration is not in force, if it was refused.
    pub refusal: Option<ConfigError>,
    /// Whether everything that is to be loaded has been, slow pulls aside.
    pub is_settled: bool,
    /// Every plugin, whether or not it can answer.
    pub entries: Vec<Entry>,
    /// The terms on which they were loaded.
    pub policy: Arc<Policy>,
    backends: Vec<Backend>,
    defaults: Config,
}

impl PluginSet {
    /// The configuration in force.
    pub fn config(&self) -> &Config {
        self.document.as_ref().map_or(&self.defaults, |document| &document.config)
    }
}

/// One plugin in a set.
#[derive(Clone)]
pub struct Entry {
    /// What was asked for.
    pub spec: Spec,
    /// Its kind, once a version of it has loaded.
    pub kind: Option<Kind>,
    /// What came of that.
    pub state: State,
    /// Why its latest version is not in force, while the last good one answers.
    pub update_error: Option<String>,
}

/// Whether a plugin can answer.
#[derive(Clone)]
pub enum State {
    /// It can.
    Ready(Plugin),
    /// It is being pulled or compiled, and has no earlier version to stand in.
    Loading,
    /// It cannot be loaded, for this reason.
    Broken(String),
    /// It is not meant to run, for this reason.
    Inactive(&'static str),
}

impl Entry {
    /// Whether it failed to load.
    pub fn is_broken(&self) -> bool {
        matches!(self.state, State::Broken(_))
    }
}
