//! What the tests of parsers and stored formats share.
//!
//! A property is a test in a module named `properties` that calls [`check`] once. `make test` runs it
//! on seeded cases, and `make fuzz` hands the same function to libFuzzer.

#![allow(
    clippy::expect_used,
    clippy::missing_panics_doc,
    clippy::panic,
    clippy::unwrap_used,
    reason = "helpers fail the test that calls them"
)]

mod damage;
mod dice;
pub mod driver;
pub mod fixtures;
mod property;

pub use damage::pointers;
pub use dice::Dice;
pub use property::check;
