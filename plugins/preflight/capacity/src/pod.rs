//! The parts of a Pod that scheduling looks at.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::packing::Demand;
use crate::placement::{NodeSelector, Placement, Toleration};
use crate::resources::Resources;

#[derive(Deserialize)]
pub struct Pod {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    uid: String,
    deletion_timestamp: Option<String>,
    owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Owner {
    kind: String,
    controller: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: String,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    resources: Requirements,
    overhead: Resources,
    node_selector: BTreeMap<String, String>,
    affinity: Affinity,
    tolerations: Vec<Toleration>,
    volumes: Vec<Volume>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    resources: Requirements,
    restart_policy: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requirements {
    requests: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: NodeAffinity,
}

#[derive(Default, Deserialize)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Option<NodeSelector>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Volume {
    persistent_volume_claim: Option<ClaimSource>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimSource {
    claim_name: String,
}

impl Pod {
    pub fn uid(&self) -> &str {
        &self.metadata.uid
    }

    pub fn namespace(&self) -> &str {
        &self.metadata.namespace
    }

    pub fn qualified_name(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    pub fn node_name(&self) -> &str {
        &self.spec.node_name
    }

    pub fn claims(&self) -> impl Iterator<Item = &str> {
        let sources = self.spec.volumes.iter().filter_map(|v| v.persistent_volume_claim.as_ref());
        sources.map(|source| source.claim_name.as_str())
    }

    /// Whether a successor has yet to be made, and will look for another node.
    pub fn will_be_recreated(&self) -> bool {
        let controller = self.metadata.owner_references.iter().find(|owner| owner.controller);
        match controller.map(|owner| owner.kind.as_str()) {
            // A mirror pod's controller is its Node.
            None | Some("DaemonSet" | "Node") => false,
            // A ReplicaSet replaces a pod as soon as it terminates; a StatefulSet, once it is gone.
            Some("ReplicaSet") => self.metadata.deletion_timestamp.is_none(),
            Some(_) => true,
        }
    }

    pub fn demand(&self) -> Demand {
        Demand { requests: self.requests(), placement: self.placement() }
    }

    pub fn placement(&self) -> Placement {
        let Spec { node_selector, affinity, tolerations, .. } = &self.spec;
        let mut placement = Placement::tolerating(tolerations.clone());
        placement.require(NodeSelector::of_labels(node_selector));
        placement.require(affinity.node_affinity.required.clone());
        placement
    }

    /// What the scheduler sets aside for it.
    pub fn requests(&self) -> Resources {
        // Init containers run one at a time, each beside the sidecars that started before it.
        let mut running = Resources::default();
        let mut peak = Resources::default();
        for init in &self.spec.init_containers {
            let mut together = running.clone();
            together.add(&init.resources.requests);
            peak.raise_to(&together);
            if init.restart_policy.as_deref() == Some("Always") {
                running = together;
            }
        }
        for container in &self.spec.containers {
            running.add(&container.resources.requests);
        }
        running.raise_to(&peak);
        // The API server keeps a pod-level request at or above what its containers add up to.
        running.raise_to(&self.spec.resources.requests);
        running.add(&self.spec.overhead);
        running.add_pod_slot();
        running
    }
}
