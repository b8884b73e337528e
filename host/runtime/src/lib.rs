//! The sandbox that Haulout's plugins run in.
//!
//! Guest code is treated as hostile: grants bound what it can touch, limits bound what it can
//! spend, and tokens stay on the host's side. Nothing here knows of workflows or vendors.
//!
//! ```text
//! bytes ─ Artifact::new ─▶ Artifact ─ Sandbox::compile ─▶ Compiled ─ configure ─▶ Plugin
//!                          unpacked,                      native code,            settings, limits,
//!                          hashed                         kind, descriptor        grants, instances
//! ```
//!
//! Each is cheap to clone and never changes. To reconfigure a plugin, make another. A call that
//! has begun keeps the one that it began with.

mod artifact;
mod capability;
mod compiled;
mod driver;
mod error;
mod fault;
mod instance;
mod kind;
mod limit;
mod plugin;
mod quarantine;
mod sandbox;
mod text;
pub mod wit;

pub use artifact::{Artifact, MAX_COMPONENT_BYTES};
pub use capability::{
    Cluster, Collection, Delivery, HttpFate, Reads, Script, Stage, Tap, Target, Write,
};
pub use compiled::{Compiled, Setup};
pub use driver::{Ability, DriverCall, Goal};
pub use error::{ConfigureError, LoadError};
pub use fault::Fault;
pub use kind::Kind;
pub use plugin::{Call, MAX_CONCURRENT_CALLS, Plugin};
pub use sandbox::{Options, Sandbox};
