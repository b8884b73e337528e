//! What a plugin may use, and how much of it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::validate::{At, Verdict};
use crate::{
    names::is_our_domain,
    units::{ByteSize, Duration},
};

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

impl From<Limits> for LimitSettings {
    fn from(Limits { timeout, memory, output, log }: Limits) -> Self {
        Self { timeout: Some(timeout), memory: Some(memory), output: Some(output), log: Some(log) }
    }
}

/// What a plugin may reach beyond the node in question. The default is nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    /// Whether its log lines reach the operator's log.
    pub log: bool,
    /// Whether it may read the backends of the node in question.
    pub storage: bool,
    /// Reads from the Kubernetes API, and a driver's writes.
    pub kubernetes: Vec<KubernetesGrant>,
    /// HTTP endpoints.
    pub http: Vec<HttpGrant>,
    /// Read-only directories.
    pub files: Vec<FilesGrant>,
}

impl Grants {
    /// Refuses what only a driver may have, with the path below `grants` of the first such grant.
    pub fn forbid_those_of_drivers(&self) -> Verdict {
        let root = At::default();
        root.key("kubernetes").each(&self.kubernetes, |at, grant| {
            at.key("verbs").each(&grant.verbs, |at, verb| {
                let fix = "can be granted only to a driver, under backends; use get or list";
                at.require(!verb.is_write(), format!("{verb} {fix}"))
            })
        })?;
        root.key("http").each(&self.http, |at, grant| {
            at.key("bearerSecret").key("namespace").require(
                grant.bearer_secret.as_ref().is_none_or(|secret| secret.namespace.is_none()),
                "only an entry under backends may name one; keep the Secret in the operator's \
                 namespace, and remove this",
            )
        })
    }
}

/// Access to the Kubernetes API, shaped like an RBAC rule. There are no wildcards.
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

    /// Why no grant can allow a write, if none can.
    pub fn bars(verb: Verb, group: &str, resource: &str) -> Option<&'static str> {
        match (group, resource) {
            _ if !verb.is_write() => None,
            _ if Self::is_forbidden(group, resource) => {
                Some("no grant covers Secrets or subresources")
            }
            _ if is_our_domain(group)
                || ["storagenode.io", crate::storage_nodes::GROUP].contains(&group) =>
            {
                Some("no grant covers the resources that Haulout acts on")
            }
            ("", "nodes") if verb != Verb::Patch => Some("only a Node's labels may change"),
            ("", "namespaces" | "serviceaccounts")
            | (
                "rbac.authorization.k8s.io"
                | "admissionregistration.k8s.io"
                | "apiextensions.k8s.io"
                | "apiregistration.k8s.io"
                | "certificates.k8s.io",
                _,
            ) => Some("no grant covers what defines the API or who may use it"),
            _ => None,
        }
    }

    /// What is wrong with the first write that it names and no grant can allow.
    pub fn barred_write(&self) -> Option<String> {
        self.kinds().find_map(|(group, resource)| {
            self.verbs.iter().find_map(|&verb| {
                let why = Self::bars(verb, group, resource)?;
                Some(format!("{verb} {resource} cannot be granted: {why}; remove it"))
            })
        })
    }

    /// Each API group and resource that it names.
    pub(super) fn kinds(&self) -> impl Iterator<Item = (&String, &String)> {
        self.api_groups.iter().flat_map(|group| self.resources.iter().map(move |r| (group, r)))
    }

    /// Whether this grant covers a request. `namespace` is `None` for a cluster-wide one.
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

/// A way of using the Kubernetes API.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    /// One object, by name.
    Get,
    /// Many objects.
    List,
    /// Make an object.
    Create,
    /// Change one.
    Patch,
    /// Delete one.
    Delete,
}

impl Verb {
    /// Every verb.
    pub const ALL: [Self; 5] = [Self::Get, Self::List, Self::Create, Self::Patch, Self::Delete];

    /// Whether it changes anything, and so is for drivers only.
    pub fn is_write(self) -> bool {
        !matches!(self, Self::Get | Self::List)
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Get => "get",
            Self::List => "list",
            Self::Create => "create",
            Self::Patch => "patch",
            Self::Delete => "delete",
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

/// A key of a Secret.
///
/// The Secret must list the URL in its [`crate::names::SECRET_URL_ANNOTATION`].
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SecretKey {
    /// The Secret's namespace, if not the operator's. Only a backend may name one.
    #[serde(default)]
    pub namespace: Option<String>,
    /// The Secret's name.
    pub name: String,
    /// The key that holds the value.
    pub key: String,
}

impl SecretKey {
    /// The Secret as a ceiling lists it: `NAME`, or `NAMESPACE/NAME`.
    pub fn listed_name(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{namespace}/{}", self.name),
            None => self.name.clone(),
        }
    }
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
