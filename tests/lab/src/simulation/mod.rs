//! Stands in for kubelets, the node lifecycle controller and a CSI driver.

mod node;
mod pod;
mod volumes;

use std::{
    collections::{HashMap, HashSet},
    fmt::Debug,
    sync::Arc,
    time::Duration,
};

use futures::{Stream, StreamExt, future};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{
    Api, Client, Resource, ResourceExt,
    runtime::{
        WatchStreamExt,
        reflector::{self, Store},
        watcher::{self, Event, watcher},
    },
};
use serde::de::DeserializeOwned;
use tokio::{sync::watch, time::Instant};

pub(crate) use self::node::{default_resources, ready_condition};
use crate::annotations::Due;

const RETRY_DELAY: Duration = Duration::from_millis(250);

/// Runs for as long as its runtime does.
pub(crate) async fn run(client: Client) {
    let (nodes, node_events) = observe::<Node>(&client);
    let (pods, pod_events) = observe::<Pod>(&client);
    let (claims, claim_events) = observe(&client);
    let (volumes, volume_events) = observe(&client);
    let node_changes = watch::Sender::new(());
    let any_changes = watch::Sender::new(());
    let attacher = volumes::Cluster { nodes: nodes.clone(), pods, claims, volumes };

    let node_events = node_events.inspect(|_| {
        node_changes.send_replace(());
        any_changes.send_replace(());
    });
    let pod_events = pod_events.inspect(|_| any_changes.send_replace(()));
    tokio::join!(
        task_per_object(node_events, |node| node::run(client.clone(), node)),
        task_per_object(pod_events, |pod| {
            pod::run(client.clone(), pod, nodes.clone(), node_changes.subscribe())
        }),
        claim_events.inspect(|_| any_changes.send_replace(())).count(),
        volume_events.inspect(|_| any_changes.send_replace(())).count(),
        volumes::run(client.clone(), attacher, any_changes.subscribe()),
    );
}

/// A cache of every `K`, and the events that must be polled to fill it.
pub(crate) fn observe<K>(client: &Client) -> (Store<K>, impl Stream<Item = Event<K>> + use<K>)
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    observe_only(Api::all(client.clone()), watcher::Config::default())
}

/// Like [`observe`], for some of them.
pub(crate) fn observe_only<K>(
    api: Api<K>,
    config: watcher::Config,
) -> (Store<K>, impl Stream<Item = Event<K>> + use<K>)
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    let (store, writer) = reflector::store();
    let events = watcher(api, config)
        .default_backoff()
        .reflect(writer)
        .filter_map(|event| future::ready(event.ok()));
    (store, events)
}

/// Gives each object a task that sees its latest version, until the object's deletion closes the
/// channel.
async fn task_per_object<K, Task>(
    events: impl Stream<Item = Event<K>>,
    task: impl Fn(watch::Receiver<Arc<K>>) -> Task,
) where
    K: ResourceExt,
    Task: Future<Output = ()> + Send + 'static,
{
    let mut latest = HashMap::<_, watch::Sender<_>>::new();
    let mut listed = HashSet::new();
    let mut events = std::pin::pin!(events);
    while let Some(event) = events.next().await {
        if let Event::InitApply(object) = &event {
            listed.insert(object.uid());
        }
        match event {
            Event::Apply(object) | Event::InitApply(object) => {
                if let Some(channel) = latest.get(&object.uid()) {
                    channel.send_replace(Arc::new(object));
                } else {
                    let uid = object.uid();
                    let (channel, versions) = watch::channel(Arc::new(object));
                    tokio::spawn(task(versions));
                    latest.insert(uid, channel);
                }
            }
            Event::Delete(object) => drop(latest.remove(&object.uid())),
            Event::Init => listed.clear(),
            Event::InitDone => latest.retain(|uid, _| listed.contains(uid)),
        }
    }
}

/// When to look again, if no change comes first.
pub(crate) fn next_look(outcome: kube::Result<Due>) -> Due {
    outcome.unwrap_or_else(|error| {
        // Lost races are routine. Any other refusal would show only as a test that waits in vain.
        if let kube::Error::Api(status) = error
            && !(status.is_conflict() || status.is_not_found())
        {
            eprintln!("lab: the simulation was refused: {}", status.message);
        }
        Due::At(Instant::now() + RETRY_DELAY)
    })
}
