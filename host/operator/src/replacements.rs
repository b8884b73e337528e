//! Looks after the pods that a drain has set aside: lets each go once it is replaced, and gives it
//! back to its ReplicaSet if the drain has ended, in whatever way.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::future::join_all;
use haulout_core::{
    cluster::{Node, Pod},
    replacement::{self, Doubt},
};
use haulout_runtime::Collection;
use tokio::time::{sleep, timeout};
use tracing::warn;

use crate::{api::ApiError, observe::Topic, run::Context};

/// Each round unpacks the pods of whole namespaces, so changes are taken many at a time.
const REST: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_secs(2);

/// Runs until it is dropped.
pub(crate) async fn tend(context: &Context) {
    let mut inbox = context.caches.topics.inbox([Topic::SetAside]);
    loop {
        inbox.take();
        let pods = context.caches.set_aside();
        let topics = pods.iter().flat_map(|(node, pod)| {
            let (api_version, resource) = ("v1".into(), "pods".into());
            let namespace = Some(pod.namespace.clone());
            [
                Topic::Node(node.clone()),
                Topic::Collection(Collection { api_version, resource, namespace }),
            ]
        });
        inbox.subscribe(topics.chain([Topic::SetAside]).collect());
        let mut pause = Duration::MAX;
        for outcome in tend_all(context, &pods).await {
            let Err(error) = outcome else { continue };
            pause = RETRY;
            if !error.is_stale() {
                warn!(%error, "cannot see to a pod that is set aside, and will try again");
                context.metrics.api_call_failed();
            }
        }
        sleep(REST).await;
        let _ = timeout(pause, inbox.ready()).await;
    }
}

async fn tend_all(context: &Context, pods: &[(String, Pod)]) -> Vec<Result<(), ApiError>> {
    let mut neighbours = HashMap::new();
    for (_, Pod { namespace, .. }) in pods {
        neighbours.entry(namespace).or_insert_with(|| context.caches.pods_in(namespace));
    }
    join_all(pods.iter().map(|it| tend_one(context, it, &neighbours[&it.1.namespace]))).await
}

/// `neighbours` are the cached pods of its namespace, each after its node's name.
async fn tend_one(
    Context { caches, writer, .. }: &Context,
    (node, pod): &(String, Pod),
    neighbours: &[(String, Arc<Pod>)],
) -> Result<(), ApiError> {
    let elsewhere = neighbours.iter().filter(|(on, _)| on != node);
    let elsewhere: Vec<_> = elsewhere.map(|(_, other)| other.clone()).collect();
    let cached = caches.nodes.get("", node);
    let Some(doubt) = cached.and_then(|it| Doubt::of(pod, &it.value, &elsewhere)) else {
        return Ok(());
    };
    let edit = if doubt == Doubt::Drained {
        caches.direct.get::<Node>(node).await?.and_then(|it| replacement::put_back(pod, &it.value))
    } else {
        replacement::reconsider(pod, &caches.direct.deployed_elsewhere(&pod.namespace, node).await?)
    };
    match (edit, doubt) {
        (Some(edit), _) => writer.edit_pod(pod, &edit).await,
        (None, Doubt::Replaced) => Err(ApiError::Conflict("a sibling has no node yet".into())),
        (None, _) => Ok(()),
    }
}
