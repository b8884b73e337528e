//! Haulout's custom resources and configuration: what users write, and what they read back.

pub mod ability;
pub mod config;
pub mod drain;
pub mod labels;
pub mod maintenance;
pub mod migration;
pub mod names;
pub mod node_drain;
pub mod status;
pub mod units;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

/// Every CRD that Haulout defines.
pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![
        maintenance::NodeMaintenance::crd(),
        node_drain::NodeDrain::crd(),
        migration::StorageMigration::crd(),
    ]
}
