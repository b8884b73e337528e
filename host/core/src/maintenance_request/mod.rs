//! The MaintenanceRequest workflow.
//!
//! ```text
//! own rules:   finalizer ─► claim ─► lock, emit, unlock ─► rules ─► preflight, slot ─► cordon, drain
//! NVSentinel:  finalizer ─► claim ─► preflight, slot ─► lock, publish, unlock
//! deleted:     clear ─► give the node back ─► release the claim ─► drop the finalizer
//! ```

mod leases;
mod outbox;
mod report;
mod step;
pub mod vetting;

use haulout_api::maintenance_request::MaintenanceRequest;
pub use leases::{claim, holder, wanted_objects};
pub use outbox::Outbox;
pub use report::{must_store, notices};
pub use step::step;

use crate::{
    maintenance,
    quarantine::{charge, describe},
    work::{Filing, Standing},
};

/// The `kind` under which this workflow owns holds and slots.
pub const KIND: &str = "MaintenanceRequest";

/// How the operator was started.
#[derive(Debug, Clone, Copy)]
pub struct Setup<'a> {
    /// Where the leases are.
    pub namespace: &'a str,
    /// Whether new requests go to an NVSentinel installation.
    pub is_external: bool,
    /// Whether the controller is on. While it is off, it only lets deleted requests go.
    pub is_enabled: bool,
}

/// The resource as the steps of a NodeMaintenance see it.
pub fn request(resource: &MaintenanceRequest) -> maintenance::Request {
    let (meta, checkpoint) = (&resource.metadata, resource.checkpoint());
    let filing = Filing::of(KIND, meta, checkpoint.map(|it| it.arrival));
    let drain = resource.status.as_ref().and_then(|status| status.extension.drain.as_ref());
    let request =
        charge::request(filing, resource.node_name().unwrap_or_default(), meta.generation, drain);
    let reason = checkpoint.and_then(|it| it.event.as_ref()).map(describe).unwrap_or_default();
    maintenance::Request { reason, ..request }
}

/// What a request means to the others that want slots.
pub fn standing(resource: &MaintenanceRequest) -> Standing {
    let request = request(resource);
    if request.status.is_some() { request.standing() } else { Standing::Aside }
}
