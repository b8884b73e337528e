//! NodeDrain, through the Portworx driver, against the Portworx simulator.

pub mod drain;
mod interruptions;
mod job;
mod lifecycle;
mod limits;
mod neighbours;
mod preflight;
pub mod rig;
mod sweeps;
