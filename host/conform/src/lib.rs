//! Holds a storage driver to the contract of `wit/driver.wit`, against a backend that may be
//! destroyed.
//!
//! ```text
//! course ─▶ session ─▶ driver ─▶ wire ─▶ backend
//! probes    │                    │ fails requests, loses replies,
//!           ▼                    ▼ and keeps a ledger of writes
//!           readings ─▶ report ◀─ ledger
//! ```
//!
//! It knows no vendor, and so has two kinds of evidence: what the driver reads, and what it sends.

mod course;
mod ledger;
mod outage;
mod probes;
mod readings;
mod report;
mod session;
mod target;
mod wire;
mod words;

pub use report::{Check, Outcome, Report, Row};
pub use session::Terms;
pub use target::Target;
