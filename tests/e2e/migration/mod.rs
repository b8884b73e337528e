//! StorageMigration, through the Portworx driver, against the Portworx simulator.

mod converting;
mod failures;
mod preflight;
pub mod resource;
