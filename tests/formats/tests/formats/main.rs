//! The host's stored formats against their fixtures, and the properties of what it parses.

#![allow(clippy::panic, clippy::unwrap_used, reason = "helpers fail the test that calls them")]

mod checksums;
mod marks;
mod properties;
mod records;
mod statuses;
mod support;

// The sandbox's rules for answers, compiled against the SDK's bindings of the same WIT. Its own
// bindings would bring wasmtime into the fuzz build.
extern crate self as haulout_runtime;
#[path = "../../../../host/runtime/src/driver/contract.rs"]
#[expect(dead_code, reason = "an assessment is held to the rule for findings")]
mod contract;
#[path = "../../../../host/operator/src/plugins/pod_rulings.rs"]
mod pod_rulings;
#[path = "../../../../host/runtime/src/quarantine.rs"]
mod quarantine;
#[path = "../../../../host/operator/src/plugins/rulings.rs"]
mod rulings;
#[path = "../../../../host/runtime/src/text.rs"]
#[expect(dead_code, reason = "some of it is for errors")]
mod text;
mod wit {
    pub use haulout_sdk::{
        Finding, Taint,
        annotation::{Action, Delay, Refusal, Ruling, Waivers},
        driver::{Assessment, Progress, Reading, State},
        quarantine,
    };
}
