//! Why a call has no answer.

use haulout_api::{
    config::Limits,
    units::{ByteSize, Duration},
};
use wasmtime::{Trap, component::ResourceTableError};

use crate::{Ability, Kind, text::excerpt};

/// Why a call has no answer.
///
/// Messages give the cause and the fix, and read as a sentence after the plugin's name. Text that
/// came from the plugin is shortened and kept on one line.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// The plugin itself said that it cannot know the answer.
    #[error("could not answer: {0}")]
    Reported(String),
    /// It passed `limits.timeout`.
    #[error("did not answer within {0}; fix it, or raise limits.timeout")]
    Timeout(Duration),
    /// It took too long to be instantiated and configured.
    #[error("did not start within {0}; fix it, or raise limits.timeout past that")]
    StartTimeout(Duration),
    /// It passed `limits.memory`.
    #[error("needed more than {0} of memory; fix it, or raise limits.memory")]
    Memory(ByteSize),
    /// A reply or a file that it asked for would not fit in `limits.memory`.
    #[error(
        "asked for a reply or file larger than {0}; have it ask for less, or raise limits.memory"
    )]
    Input(ByteSize),
    /// It passed `limits.output`.
    #[error("handed the host more than {0} at once; fix it, or raise limits.output")]
    Output(ByteSize),
    /// It passed `limits.log`.
    #[error("logged more than {0} in one call; have it log less, or raise limits.log")]
    Log(ByteSize),
    /// It overflowed its stack.
    #[error("overflowed its stack; fix the recursion in it")]
    Stack,
    /// It holds too many WASI streams and pollables.
    #[error("holds too many WASI resources; have it drop those that it is done with")]
    Resources,
    /// It trapped, exited or broke the rules of the component model.
    #[error("crashed: {0}; fix it, or report this to its author")]
    Trap(String),
    /// It used something that a grant would allow.
    #[error("may not {action}; to allow it, add {grant} to grants.{capability}")]
    NotGranted {
        /// What it tried.
        action: String,
        /// The list under `grants`.
        capability: &'static str,
        /// The entry for that list, as YAML.
        grant: String,
    },
    /// It used the `storage` interface without its grant.
    #[error("may not read the node's storage; to allow it, set grants.storage: true")]
    NoStorageGrant,
    /// It tried a write that no grant would allow.
    #[error("may not {action}: {why}; remove that write from it")]
    ForbiddenWrite {
        /// What it tried.
        action: String,
        /// The rule that forbids it.
        why: &'static str,
    },
    /// It was given a task, and is set up only to read.
    #[error("may only read its backend; to let it act, set manage: true")]
    ReadOnly,
    /// It was asked for something that needs an interface which it does not export.
    #[error("does not export haulout:plugin/{0}; use a driver that does")]
    Unable(Ability),
    /// It used this interface in a call that is about no node.
    #[error("used `{0}` in a call that is about no node; a driver has it only in `checks`")]
    NoNode(&'static str),
    /// It asked for a Secret or a subresource.
    #[error(
        "may not read {0:?}: no grant covers Secrets or subresources; remove that read from it"
    )]
    Ungrantable(String),
    /// It named a path that could lead out of a granted endpoint or directory.
    #[error("named the path {path:?}, which could lead out of its grant {grant:?}; {fix}")]
    Escape {
        /// The name of the grant.
        grant: String,
        /// The path as given.
        path: String,
        /// What a path must look like.
        fix: &'static str,
    },
    /// It used this interface before being asked a question.
    #[error("used `{0}` while starting, when only `log` is available; move that into its answer")]
    TooEarly(&'static str),
    /// It needs the cluster, and the sandbox has none.
    #[error("needs the Kubernetes API, and there is no cluster here; run it against one")]
    NoCluster,
    /// It has a files grant, and the sandbox has no directory to serve it from.
    #[error("reads files, and none are on offer; pass --files-dir")]
    NoFilesDir,
    /// A granted directory could not be opened.
    #[error(
        "was granted the directory {path:?}, which cannot be opened: {cause}; mount it below --files-dir"
    )]
    Directory {
        /// The grant's path.
        path: String,
        /// What the operating system said.
        cause: String,
    },
    /// An endpoint's Secret is missing, unusable or not meant for the URL.
    #[error("needs the Secret {secret}, which {problem}")]
    Credential {
        /// Its namespace and name.
        secret: String,
        /// The cause and the fix.
        problem: String,
    },
    /// It broke the contract of its interface in the way described.
    #[error("{0}; fix it, or report this to its author")]
    Contract(String),
    /// It was asked a question meant for another kind of plugin.
    #[error("is not a plugin of the kind {0}; name one that is")]
    WrongKind(Kind),
}

impl Fault {
    /// The class of the fault, as a metric label.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Reported(_) => "error",
            Self::Timeout(_) | Self::StartTimeout(_) => "timeout",
            Self::Memory(_) | Self::Input(_) | Self::Resources => "memory",
            Self::Output(_) => "output",
            Self::Log(_) => "log",
            Self::Stack => "stack",
            Self::Trap(_) => "trap",
            Self::NotGranted { .. }
            | Self::NoStorageGrant
            | Self::ForbiddenWrite { .. }
            | Self::ReadOnly
            | Self::Ungrantable(_)
            | Self::Escape { .. }
            | Self::TooEarly(_) => "denied",
            Self::NoCluster | Self::NoFilesDir | Self::Directory { .. } => "unavailable",
            Self::Credential { .. } => "credential",
            Self::Contract(_) | Self::WrongKind(_) | Self::Unable(_) | Self::NoNode(_) => {
                "contract"
            }
        }
    }

    /// Explains the error that ended a call. `last_error` is the last one that the plugin logged,
    /// which for a panic says far more than the trap does.
    pub(crate) fn diagnose(
        error: &wasmtime::Error,
        limits: &Limits,
        last_error: Option<String>,
    ) -> Self {
        if let Some(fault) = error.downcast_ref::<Self>() {
            return fault.clone();
        }
        if let Some(Trap::StackOverflow) = error.downcast_ref() {
            return Self::Stack;
        }
        if let Some(ResourceTableError::Full) = error.downcast_ref() {
            return Self::Resources;
        }
        let cause = error.root_cause().to_string();
        // Wasmtime keeps the type of this error private.
        if cause.contains("fuel allocated for hostcalls") {
            return Self::Output(limits.output);
        }
        let cause = excerpt(cause.trim_start_matches("wasm trap: "));
        Self::Trap(match last_error {
            Some(line) => format!("{cause}, after logging \"{line}\""),
            None => cause,
        })
    }
}
