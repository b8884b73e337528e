//! The client, the relay and the server together, over real sockets, with a cluster in memory.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "these are tests")]

mod callers;
mod limits;
mod rig;
mod transport;
