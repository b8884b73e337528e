//! Holds a node while its pods would fit nowhere else.
//!
//! Packs first-fit decreasing, one node at a time, so that it reads no more of the cluster than it
//! needs and never holds more than a page of it.

mod cluster;
mod node;
mod packing;
mod placement;
mod pod;
mod resources;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use haulout_sdk::kubernetes::{NODES, PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES, PODS};
use haulout_sdk::{Answer, Need, Plugin, Preflight, Request, Result, target};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::cluster::Usage;
use crate::packing::{Demand, Packing};
use crate::pod::Pod;

#[derive(Deserialize, JsonSchema)]
struct Capacity {}

haulout_sdk::export_preflight!(Capacity);

impl Plugin for Capacity {
    fn needs() -> Vec<Need> {
        vec![
            Need::list(NODES),
            Need::list(PODS),
            Need::get(PERSISTENT_VOLUME_CLAIMS),
            Need::get(PERSISTENT_VOLUMES),
        ]
    }
}

impl Preflight for Capacity {
    fn check(&self, Request { node: leaving, .. }: &Request) -> Result<Answer> {
        let own = own_demands(leaving)?;
        if own.is_empty() {
            return Ok(Answer::pass());
        }
        let departing: BTreeSet<_> = target::departing_nodes().into_iter().collect();
        let mut packing = Packing::new(own);
        for name in &departing {
            for pod in cluster::pods_on(name) {
                let pod = pod?;
                if pod.will_be_recreated() && !pod.placement().is_tied_to(name, None) {
                    packing.reserve(pod.demand());
                }
            }
        }

        let mut usage = Usage::default();
        for node in cluster::nodes() {
            let node = node?;
            let is_leaving = node.name() == leaving.name || departing.contains(node.name());
            if is_leaving || !node.takes_pods() || !packing.could_use(&node) {
                usage.skip();
                continue;
            }
            let mut room = node.allocatable().clone();
            room.subtract(&usage.of(node.name())?);
            packing.fill(&node, room);
            if packing.is_done() {
                return Ok(Answer::pass());
            }
        }
        Ok(Answer::wait(packing.shortfall(&departing)))
    }
}

/// What the pods that must find another node ask of it, by the pod's name.
fn own_demands(node: &haulout_sdk::Node) -> Result<Vec<(String, Demand)>> {
    let evicted = target::leaving_pods().into_iter();
    let evicted = evicted.filter(|pod| pod.controller.is_some() && !pod.is_finished());
    let evicted: BTreeSet<_> = evicted.map(|pod| pod.uid).collect();
    if evicted.is_empty() {
        return Ok(Vec::new());
    }
    let mut demands = Vec::new();
    for pod in target::pod_objects::<Pod>()? {
        if !evicted.contains(pod.uid()) || !pod.will_be_recreated() {
            continue;
        }
        let mut demand = pod.demand();
        for claim in pod.claims() {
            demand.placement.require(cluster::volume_affinity(pod.namespace(), claim)?);
        }
        if !demand.placement.is_tied_to(&node.name, node.label("kubernetes.io/hostname")) {
            demands.push((pod.qualified_name(), demand));
        }
    }
    Ok(demands)
}
