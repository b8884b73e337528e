//! Many requests at once, each released as soon as it is drained.

use std::{collections::BTreeSet, pin::pin};

use futures::StreamExt;
use haulout_api::maintenance::{NodeMaintenance, NodeMaintenanceSpec, Phase};
use haulout_lab::{Proxy, Request};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, PostParams},
    runtime::watcher::{self, Event},
};

use super::cluster::Cluster;

/// How a queue went.
pub struct Passage {
    /// The operator's calls to the API server, its plugins' included.
    pub calls_per_node: f64,
    /// The most nodes that were cordoned at once.
    pub most_out: usize,
}

pub async fn pass(cluster: &Cluster, proxy: &Proxy, count: u32) -> Passage {
    let (requests, before) =
        (Api::<NodeMaintenance>::all(cluster.site.client()), proxy.requests().len());
    let mut left: BTreeSet<String> = (0..count).map(|_| cluster.fresh_node()).collect();
    let names = left.clone();
    let file = async {
        for name in &names {
            let spec = NodeMaintenanceSpec { node_name: name.clone(), ..Default::default() };
            requests
                .create(&PostParams::default(), &NodeMaintenance::new(name, spec))
                .await
                .unwrap();
        }
    };
    let release = async {
        let mut events = pin!(watcher::watcher(requests.clone(), watcher::Config::default()));
        let mut released = BTreeSet::new();
        while !left.is_empty() {
            match events.next().await.unwrap() {
                Ok(Event::Delete(request)) => drop(left.remove(&request.name_any())),
                Ok(Event::Apply(request) | Event::InitApply(request))
                    if request.status.as_ref().is_some_and(|it| it.phase == Phase::Drained)
                        && released.insert(request.name_any()) =>
                {
                    requests.delete(&request.name_any(), &DeleteParams::default()).await.unwrap();
                }
                _ => {}
            }
        }
    };
    tokio::join!(file, release);

    let mut calls = proxy.requests().split_off(before);
    calls.retain(|call| !call.is_lease() && !call.is_watch());
    let (mut out, mut most_out) = (BTreeSet::new(), 0);
    let has_landed = |call: &&Request| call.status.is_some_and(|status| status.is_success());
    for call in calls.iter().filter(has_landed) {
        match call.body["spec"].get("unschedulable") {
            Some(cordon) if cordon == true => out.insert(&call.path),
            Some(_) => out.remove(&call.path),
            None => continue,
        };
        most_out = most_out.max(out.len());
    }
    let total = f64::from(u32::try_from(calls.len()).unwrap());
    Passage { calls_per_node: total / f64::from(count), most_out }
}
