//! The `kubernetes` interface: reads, by grant.

use haulout_api::config::{KubernetesGrant, Verb};

use super::{BadGrant, Collection, Host, cluster::ReadError};
use crate::{
    Fault,
    text::excerpt,
    wit::imports::kubernetes::{self, Error, Page, Query},
};

pub(super) fn validate(grant: KubernetesGrant) -> Result<KubernetesGrant, BadGrant> {
    if let Some(group) = grant.api_groups.iter().find(|group| !group.is_empty() && !is_name(group))
    {
        let message = format!(
            "{group:?} is not an API group; name each one, in lowercase and without its version"
        );
        return Err(BadGrant::new("apiGroups", message));
    }
    for resource in &grant.resources {
        let problem = if grant.api_groups.iter().any(|group| is_ungrantable(group, resource)) {
            "cannot be granted, as no Secret or subresource can; remove it"
        } else if !is_name(resource) {
            "is not a resource; name each one, in the plural and in lowercase"
        } else {
            continue;
        };
        return Err(BadGrant::new("resources", format!("{resource:?} {problem}")));
    }
    if let Some(message) = grant.barred_write() {
        return Err(BadGrant::new("verbs", message));
    }
    if let Some(namespace) = grant.namespaces.iter().flatten().find(|name| !is_name(name)) {
        let message =
            format!("{namespace:?} is not a namespace; name each one, or omit the list for all");
        return Err(BadGrant::new("namespaces", message));
    }
    Ok(grant)
}

impl kubernetes::Host for Host {
    async fn get(
        &mut self,
        collection: kubernetes::Collection,
        name: String,
    ) -> wasmtime::Result<Result<Option<String>, Error>> {
        let object = match self.admit(Verb::Get, collection)? {
            Ok(Origin::Server(path)) => {
                self.access.cluster()?.get(&path, &name, self.access.limits.memory).await
            }
            Ok(Origin::Tap(object)) => Ok(Some(object)),
            Err(malformed) => Err(malformed),
        };
        for_guest(object)
    }

    async fn list(
        &mut self,
        collection: kubernetes::Collection,
        query: Query,
    ) -> wasmtime::Result<Result<Page, Error>> {
        let page = match self.admit(Verb::List, collection)? {
            Ok(Origin::Server(path)) => {
                self.access.cluster()?.list(&path, &query, self.access.limits.memory).await
            }
            Ok(Origin::Tap(object)) => Ok(Page { items: vec![object], next: None }),
            Err(malformed) => Err(malformed),
        };
        for_guest(page)
    }
}

/// Where the answer to a read comes from.
enum Origin {
    /// The collection at this path.
    Server(String),
    /// This object.
    Tap(String),
}

impl Host {
    /// Checks a read against the grants, and records it.
    fn admit(
        &mut self,
        verb: Verb,
        collection: kubernetes::Collection,
    ) -> Result<Result<Origin, ReadError>, Fault> {
        self.scope("kubernetes")?;
        let collection = Collection::from(collection);
        self.require_grant(verb, &collection)?;
        if let Some(canned) = self.access.tap().and_then(|tap| tap.kubernetes_read(&collection)) {
            return Ok(canned.map(Origin::Tap).map_err(ReadError::Failed));
        }
        Ok(path_of(&collection).inspect(|_| self.reads.record(collection)).map(Origin::Server))
    }

    pub(super) fn require_grant(&self, verb: Verb, collection: &Collection) -> Result<(), Fault> {
        let (group, resource) = (collection.group(), &collection.resource);
        let namespace = collection.namespace.as_deref();
        if is_ungrantable(group, resource) {
            return Err(Fault::Ungrantable(excerpt(resource)));
        }
        if self.access.kubernetes.iter().any(|grant| grant.allows(verb, group, resource, namespace))
        {
            return Ok(());
        }
        Err(not_granted(verb, group, resource, namespace))
    }
}

fn for_guest<T>(result: Result<T, ReadError>) -> wasmtime::Result<Result<T, Error>> {
    Ok(match result {
        Ok(value) => Ok(value),
        Err(ReadError::UnknownResource) => Err(Error::UnknownResource),
        Err(error) => Err(Error::Failed(error.into_message()?)),
    })
}

fn is_ungrantable(group: &str, resource: &str) -> bool {
    let resource = resource.to_ascii_lowercase();
    // The API server takes these two for verbs, and the name after them for the resource.
    KubernetesGrant::is_forbidden(group, &resource) || matches!(&*resource, "watch" | "proxy")
}

fn not_granted(verb: Verb, group: &str, resource: &str, namespace: Option<&str>) -> Fault {
    let (group, resource) = (excerpt(group), excerpt(resource));
    let (place, namespaces) = match namespace.map(excerpt) {
        Some(name) => (format!("in the namespace {name}"), format!(", namespaces: [{name:?}]")),
        None => ("across the cluster".into(), String::new()),
    };
    Fault::NotGranted {
        action: format!("{verb} {resource} {place}"),
        capability: "kubernetes",
        grant: format!(
            "{{apiGroups: [{group:?}], resources: [{resource}], verbs: [{verb}]{namespaces}}}"
        ),
    }
}

/// Builds a path only from parts that cannot change its shape.
pub(super) fn path_of(collection: &Collection) -> Result<String, ReadError> {
    let Collection { api_version, resource, namespace } = collection;
    let mut parts = api_version.splitn(2, '/').chain(namespace.as_deref()).chain([&**resource]);
    if let Some(part) = parts.find(|part| !is_name(part)) {
        let part = excerpt(part);
        return Err(ReadError::Failed(format!("{part:?} is not a group, version or namespace")));
    }
    let root = if api_version.contains('/') { "apis" } else { "api" };
    Ok(match namespace {
        Some(namespace) => format!("/{root}/{api_version}/namespaces/{namespace}/{resource}"),
        None => format!("/{root}/{api_version}/{resource}"),
    })
}

/// Whether `text` has the form that groups, versions, resources and namespaces share.
fn is_name(text: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.len() <= 253
        && text.starts_with(is_alphanumeric)
        && text.chars().all(|c| is_alphanumeric(c) || matches!(c, '-' | '.'))
}
