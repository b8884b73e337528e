//! A real Kubernetes control plane on loopback, with simulated nodes.

#![allow(
    clippy::expect_used,
    clippy::missing_panics_doc,
    clippy::panic,
    reason = "a failure in the lab is a failure of the test that uses it"
)]

mod control_plane;
mod lab;
mod wait;

pub use control_plane::access::Identity;
pub use lab::{Components, Lab};
pub use wait::{Outcome, eventually, until};
