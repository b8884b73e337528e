//! Reads from the Kubernetes API, into small structs that name only the fields you want.
//! A driver may also write.
//!
//! ```
//! use haulout_sdk::kubernetes::{Metadata, PODS};
//!
//! #[derive(serde::Deserialize)]
//! struct Pod {
//!     metadata: Metadata,
//! }
//!
//! fn backups() -> haulout_sdk::Result<Vec<String>> {
//!     let pods = PODS.in_namespace("ops").labels("app=backup").list::<Pod>();
//!     pods.map(|pod| Ok(pod?.metadata.name)).collect()
//! }
//! ```

mod write;

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::{fmt, vec};

use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use self::write::{Conflict, NotFound, Refused};
use crate::bindings::wit::kubernetes as wit;
use crate::{Context, Error, Result, imports};

/// ConfigMaps.
pub const CONFIG_MAPS: Resource = Resource::new("v1", "configmaps");
/// Jobs.
pub const JOBS: Resource = Resource::new("batch/v1", "jobs");
/// Nodes.
pub const NODES: Resource = Resource::new("v1", "nodes");
/// PersistentVolumeClaims.
pub const PERSISTENT_VOLUME_CLAIMS: Resource = Resource::new("v1", "persistentvolumeclaims");
/// Persistent volumes.
pub const PERSISTENT_VOLUMES: Resource = Resource::new("v1", "persistentvolumes");
/// PodDisruptionBudgets.
pub const POD_DISRUPTION_BUDGETS: Resource = Resource::new("policy/v1", "poddisruptionbudgets");
/// Pods.
pub const PODS: Resource = Resource::new("v1", "pods");

/// A kind of object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Resource {
    pub(crate) api_version: &'static str,
    pub(crate) plural: &'static str,
}

impl Resource {
    /// Such as `Resource::new("apps/v1", "deployments")`.
    pub const fn new(api_version: &'static str, plural: &'static str) -> Self {
        Self { api_version, plural }
    }

    /// The objects in one namespace.
    pub fn in_namespace(self, namespace: &str) -> Objects {
        let mut objects = self.in_cluster();
        objects.collection.namespace = Some(namespace.into());
        objects
    }

    /// The objects of a cluster-scoped resource, or those in all namespaces.
    pub fn in_cluster(self) -> Objects {
        let (api_version, resource) = (self.api_version.into(), self.plural.into());
        Objects {
            collection: wit::Collection { api_version, resource, namespace: None },
            query: wit::Query {
                label_selector: None,
                field_selector: None,
                limit: None,
                cursor: None,
            },
        }
    }
}

/// Some objects of one kind. Nothing is read until [`get`](Self::get) or [`list`](Self::list).
#[derive(Debug, Clone)]
#[must_use]
pub struct Objects {
    pub(crate) collection: wit::Collection,
    query: wit::Query,
}

impl Objects {
    /// Lists only those that match a label selector, such as `app=db,tier!=cache`.
    pub fn labels(mut self, selector: impl Into<String>) -> Self {
        self.query.label_selector = Some(selector.into());
        self
    }

    /// Lists only those that match a field selector, such as `spec.nodeName=worker-1`.
    pub fn fields(mut self, selector: impl Into<String>) -> Self {
        self.query.field_selector = Some(selector.into());
        self
    }

    /// Lists in pages of at most this many. The default and the most is 500.
    pub fn page_size(mut self, objects: u32) -> Self {
        self.query.limit = Some(objects);
        self
    }

    /// Reads one object, or `None` if it does not exist.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let read = || {
            let json = imports::kubernetes::get(&self.collection, name).map_err(cause)?;
            json.map(|json| decode(&json)).transpose()
        };
        read().with_context(|| format!("cannot get `{name}` from {self}"))
    }

    /// Reads the objects a page at a time, as the iterator advances. It ends if a page fails.
    pub fn list<T: DeserializeOwned>(self) -> List<T> {
        List { objects: self, page: Vec::new().into_iter(), has_more: true, item: PhantomData }
    }
}

impl fmt::Display for Objects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.collection.resource)?;
        self.collection.namespace.iter().try_for_each(|name| write!(f, " in namespace {name}"))
    }
}

/// The iterator of [`Objects::list`]. It holds one page in memory.
#[derive(Debug)]
#[must_use]
pub struct List<T> {
    objects: Objects,
    page: vec::IntoIter<String>,
    has_more: bool,
    item: PhantomData<fn() -> T>,
}

impl<T> List<T> {
    fn next_json(&mut self) -> Result<Option<String>> {
        // A selector can leave a page empty that is not the last.
        while self.page.len() == 0 && std::mem::take(&mut self.has_more) {
            let Objects { collection, query } = &mut self.objects;
            let page = imports::kubernetes::list(collection, query).map_err(cause)?;
            self.has_more = page.next.is_some();
            query.cursor = page.next;
            self.page = page.items.into_iter();
        }
        Ok(self.page.next())
    }
}

impl<T: DeserializeOwned> Iterator for List<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let object = self.next_json().transpose()?.and_then(|json| decode(&json));
        Some(object.with_context(|| format!("cannot list {}", self.objects)))
    }
}

/// The cluster does not serve a resource. Test for it with `error.is::<UnknownResource>()`.
#[derive(Debug)]
pub struct UnknownResource;

impl fmt::Display for UnknownResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the cluster does not serve this resource; is its CRD installed?")
    }
}

impl std::error::Error for UnknownResource {}

/// The parts of an object's `metadata` that most plugins need.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    /// Its name.
    pub name: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    /// Tells it from an earlier object of the same name.
    pub uid: String,
    /// Changes with every write. In a patch it is a precondition.
    pub resource_version: String,
    /// Counts the changes to its spec.
    pub generation: i64,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// Set once its deletion has begun.
    pub deletion_timestamp: Option<String>,
}

/// An entry of `status.conditions`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Condition {
    /// Such as `Ready`.
    pub r#type: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    /// Why, in one word.
    pub reason: String,
    /// Why, in a sentence.
    pub message: String,
}

/// Whether the `Ready` condition is `True`.
pub fn is_ready(conditions: &[Condition]) -> bool {
    conditions.iter().any(|condition| condition.r#type == "Ready" && condition.status == "True")
}

pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

fn decode<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).context("unexpected object")
}

fn cause(error: wit::Error) -> Error {
    match error {
        wit::Error::UnknownResource => UnknownResource.into(),
        wit::Error::Failed(cause) => Error::msg(cause),
    }
}
