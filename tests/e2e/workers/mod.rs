//! Worker drains and operations on storage nodes, against the simulated simplyblock cluster.

mod cordons;
pub mod rig;
