//! Keeps the vendor's resources in step with the backends.

use std::{collections::BTreeSet, fmt::Debug, time::Duration};

use haulout_api::{status, storage_nodes::StorageNode};
use haulout_core::{
    mirror::{Mirror, Reflection},
    work::Notice,
};
use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Resource, ResourceExt, api::Patch};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::time::sleep;
use tracing::{debug, warn};

use super::RETRY;
use crate::{
    api::{self, ApiError},
    observe::{Filed, Topic},
    run::Context,
};

/// After writing, so that the watch can catch up, and a burst of changes becomes one write.
const REST: Duration = Duration::from_millis(20);
/// The fields of a status by which another controller of each kind is known.
const SET_FIELDS: &[&str] = &["nodes", "drainCoordination"];
const OTHER_FIELDS: &[&str] = &["uuid", "status"];

pub(super) async fn run(context: &Context) {
    let inbox = context.caches.topics.inbox([Topic::Mirror, Topic::Plugins]);
    let mut known = context.plugins.inventories.known();
    let (mut scribe, mut reported) = (Scribe { context, yielded: BTreeSet::new() }, None);
    loop {
        inbox.take();
        known.mark_unchanged();
        let mut outcome = Ok(());
        for reflection in reflections(context) {
            outcome = outcome.and(scribe.write(reflection).await);
        }
        match &outcome {
            Err(error) if error.is_stale() => debug!(%error, "acted on an outdated reading"),
            Err(error) if reported.as_ref() != Some(error) => {
                warn!(%error, "cannot show a backend in its resources, and will retry");
            }
            _ => {}
        }
        reported = outcome.err();
        sleep(REST).await;
        tokio::select! {
            () = inbox.ready() => {}
            Ok(()) = known.changed() => {}
            () = sleep(RETRY), if reported.is_some() => {}
        }
    }
}

fn reflections(context: &Context) -> Vec<Reflection> {
    let (caches, plugins) = (&context.caches, context.plugins.current());
    let known = context.plugins.inventories.known().borrow().clone();
    let (fleet, drains) = (caches.fleet(), Filed::readable(&caches.worker_drains.all()));
    let linked =
        plugins.backends().iter().filter_map(|it| Some((it, it.storage_cluster.as_ref()?)));
    let reflections = linked.flat_map(|(backend, link)| {
        let cluster = caches.clusters.get(&link.namespace, &link.name);
        let mirror = Mirror {
            backend,
            inventory: known.get(&backend.name).and_then(|known| known.inventory.as_deref()),
            fleet: &fleet,
            cluster: cluster.as_ref().and_then(|cluster| cluster.value.0.as_ref()),
            estate: &caches.estate(&link.namespace),
            operations: &Filed::readable(&caches.operations.within(&["", &link.namespace])),
            drains: &drains,
        };
        mirror.reflect()
    });
    reflections.collect()
}

struct Scribe<'a> {
    context: &'a Context,
    /// The UIDs of the objects of which an Event has said that another controller has them.
    yielded: BTreeSet<String>,
}

impl Scribe<'_> {
    async fn write(&mut self, reflection: Reflection) -> Result<(), ApiError> {
        match reflection {
            Reflection::Cluster(it, next) => {
                self.patch(&*it, OTHER_FIELDS, it.status.as_ref(), &next).await
            }
            Reflection::Set(it, next) => {
                self.patch(&*it, SET_FIELDS, it.status.as_ref(), &next).await
            }
            Reflection::Node(it, next) => {
                self.patch(&*it, OTHER_FIELDS, it.status.as_ref(), &*next).await
            }
            Reflection::Discover(set, ..) if self.yields(&*set, SET_FIELDS) => Ok(()),
            Reflection::Discover(set, name, spec) => {
                let mut node = StorageNode::new(&name, spec);
                node.metadata.owner_references = Some(Vec::from_iter(set.owner_ref(&())));
                let writer = &self.context.writer;
                let nodes =
                    Api::namespaced(writer.client.clone(), &set.namespace().unwrap_or_default());
                writer.send(nodes.create(&api::post_params(), &node)).await.map(drop)
            }
        }
    }

    /// Whether another controller writes these fields of an object's status.
    fn yields<R: Resource<DynamicType = ()>>(&mut self, object: &R, fields: &[&str]) -> bool {
        let Some(rival) = status::rival(object.meta(), fields) else { return false };
        if self.yielded.insert(object.uid().unwrap_or_default()) {
            self.context.events.record(object.object_ref(&()), &Notice::yielding_to(rival));
        }
        true
    }

    /// Names only our own fields, so that the fields of other writers stay.
    async fn patch<R, S: Serialize>(
        &mut self,
        object: &R,
        fields: &[&str],
        was: Option<&S>,
        next: &S,
    ) -> Result<(), ApiError>
    where
        R: Resource<DynamicType = (), Scope = NamespaceResourceScope>
            + Clone
            + Debug
            + DeserializeOwned,
    {
        if self.yields(object, fields) {
            return Ok(());
        }
        let status = difference(&json!(was), json!(next));
        let patch =
            json!({"metadata": {"resourceVersion": object.resource_version()}, "status": status});
        let (writer, name) = (&self.context.writer, object.name_any());
        let objects: Api<R> =
            Api::namespaced(writer.client.clone(), &object.namespace().unwrap_or_default());
        writer
            .send(objects.patch_status(&name, &api::patch_params(), &Patch::Merge(patch)))
            .await
            .map(drop)
    }
}

/// A JSON merge patch that sets all that `next` has, and removes what only `was` has.
fn difference(was: &Value, next: Value) -> Value {
    let Value::Object(next) = next else { return next };
    let dropped = was.as_object().into_iter().flat_map(|was| was.keys());
    let dropped: Vec<_> = dropped
        .filter(|key| !next.contains_key(*key))
        .map(|key| (key.clone(), Value::Null))
        .collect();
    let set = next.into_iter().map(|(key, value)| {
        let value = difference(&was[&key], value);
        (key, value)
    });
    set.chain(dropped).collect()
}
