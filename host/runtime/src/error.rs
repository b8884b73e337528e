//! Why a plugin cannot be put to work.

use crate::{Ability, Fault, MAX_COMPONENT_BYTES, kind::WIT_VERSION, text::excerpt, wit};

/// Why some bytes are not a plugin. Messages give the cause and the fix; the caller names the file.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    /// The file could not be opened or read.
    #[error("cannot be read: {0}; check its path and permissions")]
    Unreadable(String),
    /// The path leads to a directory, a pipe or a device.
    #[error("is not a regular file; name a .wasm file")]
    NotAFile,
    /// There are no bytes.
    #[error("is empty; copy the component again")]
    Empty,
    /// The component, or the gzip around it, ends early.
    #[error("is cut short, as if half written; copy it again, and rename it into place when whole")]
    Truncated,
    /// It has [`MAX_COMPONENT_BYTES`] or more.
    #[error(
        "is {} MiB or more, counted after gzip is undone; build it for release and strip it",
        MAX_COMPONENT_BYTES >> 20
    )]
    TooLarge,
    /// It starts as gzip, but does not inflate.
    #[error("is damaged gzip: {0}; compress the component again")]
    Gzip(String),
    /// It is some other kind of file.
    #[error("is not WebAssembly; give a compiled component, plain or gzip")]
    NotWasm,
    /// It is WebAssembly, but not a component.
    #[error(
        "is a core WebAssembly module, not a component; make one of it with \
         `wasm-tools component new`"
    )]
    CoreModule,
    /// It does not validate or compile.
    #[error("is not a valid component: {0}; build it again")]
    Invalid(String),
    /// It exports no interface that makes it a plugin.
    #[error(
        "exports none of haulout:plugin/preflight, annotation, quarantine and inventory; build it \
         for the world preflight-plugin, annotation-plugin, quarantine-plugin or driver-plugin"
    )]
    NoKind,
    /// It exports these interfaces, which belong to different kinds.
    #[error("exports both haulout:plugin/{0} and haulout:plugin/{1}; build one component for each")]
    TwoKinds(&'static str, &'static str),
    /// It exports an optional interface of a driver, and not the required one.
    #[error(
        "exports haulout:plugin/{0} without haulout:plugin/inventory, which every driver must \
         have; include the world driver-plugin"
    )]
    NoInventory(Ability),
    /// It uses this interface, from a version of the WIT package that the host does not speak.
    #[error(
        "was built for {0}, but this host speaks haulout:plugin@{WIT_VERSION}; build it against \
         that version, or upgrade Haulout"
    )]
    Version(String),
    /// It imports something that no plugin is offered.
    #[error(
        "imports {0}, which the host does not offer; import only haulout:plugin and WASI 0.2 \
         without wasi:http"
    )]
    UnknownImport(String),
    /// An interface has the right name and the wrong contents.
    #[error("does not match haulout:plugin@{WIT_VERSION}: {0}; build it against the released WIT")]
    Mismatch(String),
    /// It failed to start or to describe itself.
    #[error("could not describe itself, which it must do within the default limits: it {0}")]
    Describe(Fault),
}

impl LoadError {
    pub(crate) fn mismatch(error: &wasmtime::Error) -> Self {
        Self::Mismatch(excerpt(&format!("{error:#}")))
    }
}

/// Why a plugin does not accept its entry in the configuration.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ConfigureError {
    /// The plugin refused its settings.
    #[error("{}: {}", dotted("settings", &.0.path), excerpt(&.0.message))]
    Settings(wit::SettingsError),
    /// A grant is malformed, or beyond what may be granted.
    #[error("{}: {message}", dotted("grants", path))]
    Grant {
        /// The keys and list indexes that lead from `grants` to the wrong value.
        path: Vec<String>,
        /// The cause and the fix.
        message: String,
    },
    /// The plugin failed while it started or read its settings.
    #[error(transparent)]
    Fault(#[from] Fault),
}

fn dotted(root: &str, path: &[String]) -> String {
    excerpt(&path.iter().fold(root.to_owned(), |text, key| text + "." + key))
}
