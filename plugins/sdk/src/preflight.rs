//! Checks that decide whether a node may go out of service now.

use std::time::Duration;

pub use crate::bindings::wit::types::{Finding, Verdict};
use crate::types::millis;
use crate::{Plugin, Request, Result};

/// A preflight check. Export it with [`export_preflight!`](crate::export_preflight).
pub trait Preflight: Plugin {
    /// Says whether the node in `request` may go.
    ///
    /// Return an error when that cannot be known. It holds the node, unless the plugin's entry
    /// says `onError: ignore`.
    fn check(&self, request: &Request) -> Result<Answer>;
}

/// One or more findings. The node is held unless all of them pass.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Answer(Vec<Finding>);

impl Answer {
    /// The node may go.
    pub fn pass() -> Self {
        Self::new(Verdict::Pass, "")
    }

    /// Not now, but the obstacle should clear by itself.
    pub fn wait(message: impl Into<String>) -> Self {
        Self::new(Verdict::Wait(None), message)
    }

    /// Like [`wait`](Self::wait), and the host asks again after `retry_after` at the latest.
    pub fn wait_for(retry_after: Duration, message: impl Into<String>) -> Self {
        Self::new(Verdict::Wait(Some(millis(retry_after))), message)
    }

    /// Not until someone acts. The message should say what they must do.
    pub fn fail(message: impl Into<String>) -> Self {
        Self::new(Verdict::Fail, message)
    }

    /// Any verdict with a message, such as a pass that says why.
    pub fn new(verdict: Verdict, message: impl Into<String>) -> Self {
        Self(vec![Finding { check: String::new(), verdict, message: message.into() }])
    }

    /// The findings of several checks together. With none, the node may go.
    pub fn all(answers: impl IntoIterator<Item = Self>) -> Self {
        let findings: Vec<_> = answers.into_iter().flat_map(|answer| answer.0).collect();
        if findings.is_empty() { Self::pass() } else { Self(findings) }
    }

    /// Names the check, to tell it from the plugin's others.
    pub fn named(mut self, check: &str) -> Self {
        for finding in &mut self.0 {
            finding.check = check.into();
        }
        self
    }

    /// Every finding, in the order given.
    pub fn findings(&self) -> &[Finding] {
        &self.0
    }

    /// The gravest verdict among the findings.
    pub fn verdict(&self) -> Verdict {
        let verdicts = self.0.iter().map(|finding| finding.verdict);
        let gravest = verdicts.max_by_key(|verdict| match verdict {
            Verdict::Pass => 0,
            Verdict::Wait(_) => 1,
            Verdict::Fail => 2,
        });
        gravest.unwrap_or(Verdict::Pass)
    }

    /// The findings' messages, one to a line.
    pub fn message(&self) -> String {
        self.0.iter().map(|finding| finding.message.as_str()).collect::<Vec<_>>().join("\n")
    }
}

impl From<Answer> for Vec<Finding> {
    fn from(answer: Answer) -> Self {
        answer.0
    }
}
