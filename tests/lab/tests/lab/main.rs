//! The lab does what its manual promises.

// Lets helper functions unwrap too: clippy allows that only under `cfg(test)`.
#![cfg(test)]

mod builders;
mod lifetime;
mod portworx;
mod proxy;
mod simplyblock;
mod simulation;
