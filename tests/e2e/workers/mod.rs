//! Worker drains and operations on storage nodes, against the simulated simplyblock cluster.

mod actions;
mod cordons;
mod faults;
mod holds;
mod limits;
mod pins;
mod removals;
pub mod rig;
mod vendor;
