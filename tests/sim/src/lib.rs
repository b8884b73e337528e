//! A deterministic simulator: the production step functions, every workflow at once, against a
//! model of the API server and a storage backend.
//!
//! ```text
//! seed ─► History ─► operator ─► world ─► audit ─► Outcome ─► shrink
//! ```
//!
//! | Module | Is |
//! |---|---|
//! | `history`, `generate`, `shrink` | what happens to the cluster, as data |
//! | `executor`, `simulation` | virtual time, and the course of one history |
//! | `operator` | the real operator's loops around `haulout-core`, await for await |
//! | `world` | the API server, Kubernetes' controllers, the backend and the people |
//! | `audit` | the invariants, judged from the world and never with the core's logic |
//! | `sabotage` | deliberate bugs, which show that the audit can fail |

mod audit;
mod coverage;
mod executor;
mod generate;
mod history;
mod operator;
mod sabotage;
mod shrink;
mod simulation;
mod topics;
mod world;

pub use audit::{Invariant, Violation};
pub use coverage::Coverage;
pub use history::History;
pub use sabotage::Bug;
pub use simulation::Outcome;

/// A time since the history began, or a length of time.
type Millis = u64;
