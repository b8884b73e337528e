//! What a plugin may use, and how much of it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::units::{ByteSize, Duration};

/// Bounds on a plugin. A call that passes one is ended, and its instance is discarded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// Wall-clock time for one call, waits on the network included.
    pub timeout: Duration,
    /// Memory for one instance. No reply or file larger than this is read for it.
    pub memory: ByteSize,
    /// The size of an answer, and of any one thing that the plugin hands to the host.
    pub output: ByteSize,
    /// Log text in one call, standard output and error included.
    pub log: ByteSize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(2),
            memory: ByteSize::mib(64),
            output: ByteSize::mib(1),
            log: ByteSize::kib(64),
        }
    }
}

/// The [`Limits`] that an entry sets.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LimitSettings {
    timeout: Option<Duration>,
    memory: Option<ByteSize>,
    output: Option<ByteSize>,
    log: Option<ByteSize>,
}

impl LimitSettings {
    /// These limits, with `defaults` wherever they are silent.
    pub fn or(self, defaults: Limits) -> Limits {
        Limits {
            timeout: self.timeout.unwrap_or(defaults.timeout),
            memory: self.memory.unwrap_or(defaults.memory),
            output: self.output.unwrap_or(defaults.output),
            log: self.log.unwrap_or(defaults.log),
        }
    }
}

/// What a plugin may reach beyond the node in question. The default is nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    /// Whether its log lines reach the operator's log.
    pub log: bool,
    /// Reads from the Kubernetes API.
    pub kubernetes: Vec<KubernetesGrant>,
    /// HTTP endpoints.
    pub http: Vec<HttpGrant>,
    /// Read-only directories.
    pub files: Vec<FilesGrant>,
}

/// Reads from the Kubernetes API, shaped like an RBAC rule. There are no wildcards.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct KubernetesGrant {
    /// API groups; `""` is the core group.
    pub api_groups: Vec<String>,
    /// Plural resource names.
    pub resources: Vec<String>,
    /// What may be done with them.
    pub verbs: Vec<Verb>,
    /// Where. Without it: in every namespace, across namespaces, and on cluster-scoped resources.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<Vec<String>>,
}

impl KubernetesGrant {
    /// Whether a resource holds credentials, and so is beyond every grant.
    pub fn is_forbidden(group: &str, resource: &str) -> bool {
        resource.contains('/') || matches!((group, resource), ("", "secrets"))
    }

    /// Each API group and resource that it names.
    pub(super) fn kinds(&self) -> impl Iterator<Item = (&String, &String)> {
        self.api_groups.iter().flat_map(|group| self.resources.iter().map(move |r| (group, r)))
    }

    /// Whether this grant covers a read. `namespace` is `None` for a cluster-wide one.
    pub fn allows(&self, verb: Verb, group: &str, resource: &str, namespace: Option<&str>) -> bool {
        let in_scope = match (&self.namespaces, namespace) {
            (None, _) => true,
            (Some(granted), Some(namespace)) => granted.iter().any(|n| n == namespace),
            (Some(_), None) => false,
        };
        in_scope
            && !Self::is_forbidden(group, resource)
            && self.verbs.contains(&verb)
            && self.api_groups.iter().any(|g| g == group)
            && self.resources.iter().any(|r| r == resource)
    }
}

/// A way of reading from the Kubernetes API.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    /// One object, by name.
    Get,
    /// Many objects.
    List,
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Get => "get",
            Self::List => "list",
        })
    }
}

/// An HTTP endpoint that a plugin knows only by name.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HttpGrant {
    /// What the plugin calls it.
    pub name: String,
    /// Requests go to this URL or below it.
    pub url: String,
    /// A bearer token for the host to add.
    #[serde(default)]
    pub bearer_secret: Option<SecretKey>,
    /// PEM certificates to trust in place of the system's.
    #[serde(default)]
    pub ca_bundle: Option<String>,
    /// Fields of JSON replies, at any depth, that the host blanks before the plugin sees them.
    #[serde(default)]
    pub redact: Vec<String>,
}

/// A key of a Secret in the operator's namespace.
///
/// The Secret must list the URL in its [`crate::names::SECRET_URL_ANNOTATION`].
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SecretKey {
    /// The Secret's name.
    pub name: String,
    /// The key that holds the value.
    pub key: String,
}

/// A directory that a plugin may read and knows only by name.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FilesGrant {
    /// What the plugin calls it.
    pub name: String,
    /// Its path below the operator's `--files-dir`.
    pub path: String,
}
