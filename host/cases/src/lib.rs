//! Runs a plugin's test cases in the operator's sandbox, with no cluster and no network.
//!
//! ```text
//! YAML ─ Candidate::read ─▶ Case ─ Candidate::run ─▶ Outcome
//!                           entry, world,            answer, difference,
//!                           expectation              time, memory, log
//! ```
//!
//! Only the world is made up. Limits, grants and the plugin's view of Nodes and Pods come from the
//! operator's own code. What differs between kinds of plugin is in `kind`.

mod answer;
mod case;
mod cluster;
mod event;
mod kind;
mod object;
mod question;
mod run;
mod script;
mod source;
mod storage;

pub use answer::Answer;
pub use case::Case;
pub use run::{Candidate, Outcome};
