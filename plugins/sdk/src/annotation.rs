//! Policies that decide what a drain may do with each pod or claim.

use std::time::Duration;

pub use crate::bindings::annotation::{Action, Claim, Delay, Refusal, Ruling, Subject, Waivers};
use crate::types::{lookup, millis};
use crate::{Plugin, Pod, Request, Result};

/// An annotation policy. Export it with
/// [`export_annotation_policy!`](crate::export_annotation_policy).
///
/// An error for one subject keeps them all in place. To hold just one, return [`Action::block`].
pub trait AnnotationPolicy: Plugin {
    /// Rules on a pod. By default it may be evicted.
    fn pod(&self, _request: &Request, _pod: &Pod) -> Result<Ruling> {
        Ok(Action::Proceed.into())
    }

    /// Rules on a claim whose data a workflow would move. By default it may be moved.
    fn claim(&self, _request: &Request, _claim: &Claim) -> Result<Ruling> {
        Ok(Action::Proceed.into())
    }

    /// Returns one ruling for each subject, in the same order. By default it asks
    /// [`pod`](Self::pod) and [`claim`](Self::claim). Replace it to share one read among them all.
    fn review(&self, request: &Request, subjects: &[Subject]) -> Result<Vec<Ruling>> {
        let rule = |subject: &Subject| match subject {
            Subject::Pod(pod) => self.pod(request, pod),
            Subject::Claim(claim) => self.claim(request, claim),
        };
        subjects.iter().map(rule).collect()
    }
}

impl Action {
    /// Start the drain, but leave the subject until it changes.
    pub fn wait(message: impl Into<String>) -> Self {
        Self::Wait(Delay { message: message.into(), retry_after: None })
    }

    /// Like [`wait`](Self::wait), and the host asks again after `retry_after` at the latest.
    pub fn wait_for(retry_after: Duration, message: impl Into<String>) -> Self {
        Self::Wait(Delay { message: message.into(), retry_after: Some(millis(retry_after)) })
    }

    /// Do not start the drain. `reason` is an Event reason, such as `NotSafeToEvict`.
    pub fn block(reason: &str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Block(Refusal { reason: reason.into(), message: message.into(), fix: fix.into() })
    }
}

impl From<Action> for Ruling {
    fn from(action: Action) -> Self {
        Self { action, order: None, waivers: Waivers::empty() }
    }
}

impl Claim {
    /// The value of a label.
    pub fn label(&self, key: &str) -> Option<&str> {
        lookup(&self.labels, key)
    }

    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        lookup(&self.annotations, key)
    }
}
