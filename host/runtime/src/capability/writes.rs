//! The `kubernetes-write` interface: a driver's writes, by grant and within bounds that no grant
//! moves.

use haulout_api::{
    config::{KubernetesGrant, Verb},
    names::{DRIVER_MANAGER, is_our_domain},
};
use serde_json::{Value, json};

use super::{Delivery, Host, Scope, Write, cluster::object_path, kubernetes::path_of, tap};
use crate::{
    Fault,
    text::excerpt,
    wit::imports::{
        kubernetes::Collection,
        kubernetes_write::{self, Error},
    },
};

type Written<T> = wasmtime::Result<Result<T, Error>>;

impl kubernetes_write::Host for Host {
    async fn create(&mut self, collection: Collection, object: String) -> Written<String> {
        self.write(Verb::Create, collection, None, serde_json::from_str(&object)).await
    }

    async fn patch(
        &mut self,
        collection: Collection,
        name: String,
        patch: String,
    ) -> Written<String> {
        self.write(Verb::Patch, collection, Some(name), serde_json::from_str(&patch)).await
    }

    async fn delete(&mut self, collection: Collection, name: String, uid: String) -> Written<()> {
        let options = json!({"preconditions": {"uid": uid}, "propagationPolicy": "Background"});
        Ok(self.write(Verb::Delete, collection, Some(name), Ok(options)).await?.map(drop))
    }
}

impl Host {
    /// What is sent is the tree that was checked, never the guest's text, which another parser
    /// might read otherwise.
    async fn write(
        &mut self,
        verb: Verb,
        collection: Collection,
        name: Option<String>,
        body: serde_json::Result<Value>,
    ) -> Written<String> {
        let collection = super::Collection::from(collection);
        let forbidden = |why| {
            let action = format!("{verb} {}", excerpt(&collection.resource));
            Fault::ForbiddenWrite { action, why }
        };
        if !matches!(self.scope("kubernetes-write")?, Scope::Task) {
            return Err(forbidden("only a driver's functions that take a task may write").into());
        }
        if let Some(why) = KubernetesGrant::bars(verb, collection.group(), &collection.resource) {
            return Err(forbidden(why).into());
        }
        let cluster = self.access.cluster()?;
        if collection.namespace.as_ref() == Some(&cluster.namespace) {
            return Err(forbidden("no grant covers Haulout's own namespace").into());
        }
        self.require_grant(verb, &collection)?;
        let body = match body {
            Ok(body) if body.is_object() => body,
            _ => return Ok(Err(Error::Refused("the body is not a JSON object".into()))),
        };
        if (collection.group(), &*collection.resource) == ("", "nodes") && !is_relabelling(&body) {
            return Err(forbidden("only a Node's labels may change, and none of Haulout's").into());
        }
        let path = path_of(&collection).and_then(|path| match &name {
            Some(name) => object_path(&path, name),
            None => Ok(path),
        });
        let path = match path {
            Ok(path) => path,
            Err(malformed) => return Ok(Err(Error::Refused(malformed.into_message()?))),
        };
        let write = Write { verb, collection, name, body };
        let delivery = self.access.tap().map(|tap| tap.kubernetes(&write));
        if delivery == Some(Delivery::Dropped) {
            return Ok(Err(Error::NoReply(tap::LOST.into())));
        }
        let uri = format!("{path}?fieldManager={DRIVER_MANAGER}");
        let reply = cluster.write(verb, uri, &write.body, self.access.limits.memory).await;
        Ok(match reply {
            _ if delivery == Some(Delivery::ReplyLost) => Err(Error::NoReply(tap::LOST.into())),
            Ok(reply) => reply,
            Err(error) => Err(Error::NoReply(error.into_message()?)),
        })
    }
}

/// Whether a merge patch holds nothing but preconditions, and labels that are not ours.
fn is_relabelling(patch: &Value) -> bool {
    fn all(object: &Value, holds: impl Fn(&str, &Value) -> bool) -> bool {
        object.as_object().is_some_and(|map| map.iter().all(|(key, value)| holds(key, value)))
    }
    let is_ours = |key: &str| key.split_once('/').is_some_and(|(domain, _)| is_our_domain(domain));
    all(patch, |key, metadata| {
        key == "metadata"
            && all(metadata, |key, value| match key {
                "uid" | "resourceVersion" => value.is_string(),
                "labels" => all(value, |label, _| !is_ours(label)),
                _ => false,
            })
    })
}
