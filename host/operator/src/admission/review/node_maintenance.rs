//! The admission of a NodeMaintenance.

use haulout_api::maintenance::NodeMaintenanceSpec;
use haulout_core::maintenance::vetting::{self, Site};
use kube::ResourceExt;
use serde::Deserialize;

use super::{Request, Verdict, is_missing, specs};
use crate::observe::Caches;

pub(super) async fn vet(request: &Request, caches: &Caches) -> Verdict {
    let (stored, spec) = specs(request);
    let spec = NodeMaintenanceSpec::deserialize(spec).map_err(|error| format!("spec: {error}"))?;
    let (name, is_new) = (&spec.node_name, stored.is_none());

    if is_new && is_missing(name, caches).await {
        let nodes = caches.nodes.all();
        return vetting::vet(&spec, &Site::Missing(nodes.iter().map(|node| &*node.name).collect()));
    }
    if caches.nodes.get("", name).is_none() {
        return vetting::vet(&spec, &Site::Unknown);
    }
    let (requests, (pods, _)) = (caches.requests.all(), caches.occupants(name));
    let others = (requests.iter().filter_map(|filed| filed.0.as_ref().ok()))
        .filter(|other| is_new && other.spec.node_name == *name && other.name_any() != request.name)
        .filter(|other| other.metadata.deletion_timestamp.is_none());
    let other_requests = others.filter_map(|other| other.metadata.name.as_deref()).collect();
    vetting::vet(&spec, &Site::Found { pods: &pods, other_requests })
}
