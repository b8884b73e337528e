//! Faults, MaintenanceRequests and ValidationRequests, from the event to the node's return.

mod breaker;
mod draining;
mod external;
mod faults;
mod requests;
pub mod rig;
mod triggers;
mod validation;
