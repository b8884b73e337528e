//! The sandbox, tested through real components.

#![allow(clippy::panic, clippy::unwrap_used, reason = "helpers fail the test that calls them")]

mod calls;
mod credentials;
mod drivers;
mod files;
mod grants;
mod http;
mod kubernetes;
mod limits;
mod loading;
mod logging;
mod released;
mod server;
mod support;
mod writes;
