//! Maintenance on a simulated Longhorn cluster, which the host knows only through its driver.

mod evacuation;
mod maintenance;
pub mod rig;
