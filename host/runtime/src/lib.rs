//! The sandbox that Haulout's plugins run in.
//!
//! A plugin reaches only what it was granted, never sees a credential, and cannot stall or crash
//! the host or another plugin. This crate knows no workflow and no vendor.
//!
//! ```text
//! bytes ─ Artifact::new ─▶ Artifact ─ Sandbox::compile ─▶ Compiled ─ configure ─▶ Plugin
//!                          unpacked,                      native code,            settings, limits,
//!                          hashed                         kind, descriptor        grants, instances
//! ```
//!
//! Each is cheap to clone and never changes. To reconfigure a plugin, make another: calls in
//! flight finish on the old one.

mod artifact;
mod capability;
mod compiled;
mod error;
mod fault;
mod instance;
mod kind;
mod limit;
mod plugin;
mod sandbox;
mod text;
pub mod wit;

pub use artifact::{Artifact, MAX_COMPONENT_BYTES};
pub use capability::{Cluster, Collection, Reads, Target};
pub use compiled::{Compiled, Setup};
pub use error::{ConfigureError, LoadError};
pub use fault::Fault;
pub use kind::Kind;
pub use plugin::{Call, MAX_CONCURRENT_CALLS, Plugin};
pub use sandbox::{Options, Sandbox};
