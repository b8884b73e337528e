//! Plugins on their way to a cluster: registries, signatures, and updates that go wrong.

mod ceiling;
mod cosign;
mod faults;
mod last_good;
mod mock;
mod oci;
mod registry;
mod rig;
mod signatures;
