//! The `kubernetes-write` interface, on a [`Host`]'s objects.

use std::fmt;

use serde_json::{Value, json};

use super::imports::with_host;
use super::{Host, Object};
use crate::bindings::wit::kubernetes::Collection;
use crate::bindings::wit::kubernetes_write::Error;

/// A write to the API server. It displays as `patch nodes worker-1`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Write {
    /// `create`, `patch` or `delete`.
    pub verb: &'static str,
    /// The plural name.
    pub resource: String,
    /// None for a cluster-scoped resource.
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
    /// The object or the patch. Null for a deletion.
    pub body: Value,
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.verb, self.resource, self.name)
    }
}

pub fn create(collection: &Collection, object: &str) -> Result<String, Error> {
    let json = parse(object)?;
    let name = json["metadata"]["name"].as_str().unwrap_or_default();
    write("create", collection, name, &json, |host| {
        if name.is_empty() {
            return Err(Error::Refused("metadata.name is required".into()));
        }
        if host.position(collection, name).is_some() {
            return Err(Error::Conflict);
        }
        let Collection { api_version, resource, namespace } = collection.clone();
        let version = host.next_version();
        let uid = format!("uid-{name}-{version}");
        let metadata = json!({"namespace": namespace, "uid": uid, "resourceVersion": version});
        let object = Object { api_version, resource, json: json.clone() };
        let object = object.with(json!({"metadata": metadata}));
        let stored = object.json.to_string();
        host.objects.push(object);
        Ok(stored)
    })
}

pub fn patch(collection: &Collection, name: &str, patch: &str) -> Result<String, Error> {
    let patch = parse(patch)?;
    write("patch", collection, name, &patch, |host| {
        let index = host.expecting(collection, name, &patch["metadata"])?;
        let version = json!({"metadata": {"resourceVersion": host.next_version()}});
        host.objects[index] = host.objects[index].clone().with(patch.clone()).with(version);
        Ok(host.objects[index].json.to_string())
    })
}

pub fn delete(collection: &Collection, name: &str, uid: &str) -> Result<(), Error> {
    write("delete", collection, name, &Value::Null, |host| {
        let index = host.expecting(collection, name, &json!({"uid": uid}))?;
        drop(host.objects.remove(index));
        Ok(())
    })
}

fn parse(json: &str) -> Result<Value, Error> {
    serde_json::from_str(json).map_err(|error| Error::Refused(error.to_string()))
}

fn write<T>(
    verb: &'static str,
    collection: &Collection,
    name: &str,
    body: &Value,
    apply: impl FnOnce(&mut Host) -> Result<T, Error>,
) -> Result<T, Error> {
    with_host(|host| {
        let Collection { resource, namespace, .. } = collection.clone();
        let (name, body) = (name.into(), body.clone());
        host.trace.writes.push(Write { verb, resource, namespace, name, body });
        if !host.require_verb(verb, collection) {
            return Err(Error::Refused("not granted".into()));
        }
        if let Some(cause) = &host.outage {
            return Err(Error::NoReply(cause.clone()));
        }
        let reply = apply(host);
        if host.loses_write_replies { Err(Error::NoReply("it was lost".into())) } else { reply }
    })
}

impl Host {
    pub(super) fn position(&self, collection: &Collection, name: &str) -> Option<usize> {
        let key = (collection.namespace.as_deref().unwrap_or_default(), name);
        self.objects.iter().position(|object| object.is_in(collection) && object.key() == key)
    }

    /// Where the object is, provided that it has any UID and version that `metadata` names.
    fn expecting(
        &self,
        collection: &Collection,
        name: &str,
        metadata: &Value,
    ) -> Result<usize, Error> {
        let index = self.position(collection, name).ok_or(Error::NotFound)?;
        let stored = &self.objects[index].json["metadata"];
        let holds = |key| metadata.get(key).is_none_or(|expected| *expected == stored[key]);
        (holds("uid") && holds("resourceVersion")).then_some(index).ok_or(Error::Conflict)
    }

    fn next_version(&mut self) -> String {
        self.version += 1;
        self.version.to_string()
    }
}
