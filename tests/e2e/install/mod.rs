//! The Helm chart and the plain manifest, installed with the real tools.

mod container;
mod crds;
mod failover;
mod health;
mod lifecycle;
pub mod monitoring;
mod release;
mod rights;
mod values;

use haulout_api::maintenance::NodeMaintenanceStatus;
use haulout_lab::annotations::STOP_AFTER;
use k8s_openapi::api::core::v1::Pod;

use crate::support::{Site, steps::drained};

/// Begins a drain that has one pod terminating, and one still to evict after that.
async fn drain_halfway(site: &Site, node: &str) -> NodeMaintenanceStatus {
    site.add_pod("slow").on(node).managed().never_stops().await;
    site.add_pod("last").on(node).managed().annotation("haulout.dev/drain-order", "1").await;
    site.request(node).await;
    site.blocked(node, "slow", "Terminating").await;
    site.status_where(node, |status| status.deadline.is_some()).await
}

/// Lets the pod stop, and waits for whoever leads to do the rest.
async fn finish_drain(site: &Site, node: &str) {
    assert_eq!(site.get::<Pod>("last").await.metadata.deletion_timestamp, None);
    site.annotate::<Pod>("slow", STOP_AFTER, None).await;
    drained(site, node).await;
    assert_eq!(site.pods_on(node).await, [""; 0]);
}
