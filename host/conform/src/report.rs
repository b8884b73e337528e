//! The checks, and what came of each.

use std::fmt::{self, Display};

use haulout_core::text;
use serde::{Serialize, Serializer};

/// One promise that a driver makes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Check {
    /// A reading agrees with itself, and writes nothing.
    Inventory,
    /// A backend that does not answer is `unavailable`.
    Unreachable,
    /// HTTP 401 and 403 are `denied`.
    RefusedCredential,
    /// A reply that makes no sense is `unavailable`.
    Nonsense,
    /// A member that does not exist is `invalid`.
    UnknownMember,
    /// What would lose data is refused, and nothing else loses any.
    DataSafety,
    /// A task ends, and a reading then shows what was asked for.
    Outcomes,
    /// An evacuation pauses and cancels when asked to.
    PauseAndCancel,
    /// A call that is made again has no second effect.
    RepeatedCalls,
    /// Nor has one made without its cursor, on a new instance.
    LostCursor,
    /// Nor has one made after a write that got no reply.
    LostReplies,
}

impl Check {
    const ALL: [Self; 11] = [
        Self::Inventory,
        Self::Unreachable,
        Self::RefusedCredential,
        Self::Nonsense,
        Self::UnknownMember,
        Self::DataSafety,
        Self::Outcomes,
        Self::PauseAndCancel,
        Self::RepeatedCalls,
        Self::LostCursor,
        Self::LostReplies,
    ];
}

impl Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Inventory => "inventory",
            Self::Unreachable => "unreachable",
            Self::RefusedCredential => "refused-credential",
            Self::Nonsense => "nonsense",
            Self::UnknownMember => "unknown-member",
            Self::DataSafety => "data-safety",
            Self::Outcomes => "outcomes",
            Self::PauseAndCancel => "pause-and-cancel",
            Self::RepeatedCalls => "repeated-calls",
            Self::LostCursor => "lost-cursor",
            Self::LostReplies => "lost-replies",
        })
    }
}

impl Serialize for Check {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// What came of a run.
#[derive(Debug, Serialize)]
pub struct Report {
    /// One row for each check.
    pub checks: Vec<Row>,
    /// What could not be tried, and what only the driver's author can judge.
    pub notes: Vec<String>,
    /// Where the run ended, if that was early. The member may be out of service.
    pub stopped: Option<String>,
    /// Why it ended early, if that was no fault of the driver's.
    pub error: Option<String>,
}

/// What came of one check.
#[derive(Debug, Serialize)]
pub struct Row {
    /// Which.
    pub name: Check,
    /// Its verdict.
    pub result: Outcome,
    /// The functions that it was put to.
    pub functions: Vec<&'static str>,
    /// The first failure of each function that failed it.
    pub failures: Vec<String>,
}

/// A check's verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// Every function that it was put to passed.
    Pass,
    /// One did not.
    Fail,
    /// It was put to none.
    Skip,
}

impl Report {
    pub(crate) fn new() -> Self {
        let row = |name| Row { name, result: Outcome::Skip, functions: vec![], failures: vec![] };
        Self { checks: Check::ALL.map(row).into(), notes: Vec::new(), stopped: None, error: None }
    }

    /// How many checks came out so.
    pub fn count(&self, outcome: Outcome) -> usize {
        self.checks.iter().filter(|row| row.result == outcome).count()
    }

    /// Notes that a check was put to a function, and the `flaw` that it found, if any.
    pub(crate) fn record(&mut self, check: Check, function: &'static str, flaw: Option<String>) {
        let Some(row) = self.checks.iter_mut().find(|row| row.name == check) else { return };
        if !row.functions.contains(&function) {
            row.functions.push(function);
        }
        let prefix = format!("{function}: ");
        if let Some(flaw) = flaw
            && !row.failures.iter().any(|known| known.starts_with(&prefix))
        {
            row.failures.push(text::clip(&(prefix + &flaw), 1000));
        }
        row.result = if row.failures.is_empty() { Outcome::Pass } else { Outcome::Fail };
    }

    /// Adds a note, unless there is one on this topic.
    pub(crate) fn note(&mut self, topic: &str, remark: impl Display) {
        let prefix = format!("{topic}: ");
        if !self.notes.iter().any(|known| known.starts_with(&prefix)) {
            self.notes.push(text::line(&format!("{prefix}{remark}")));
        }
    }
}
