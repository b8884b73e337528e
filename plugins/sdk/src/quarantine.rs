//! Rules that decide what a fault means for its node.

use std::fmt::Display;

pub use crate::bindings::quarantine::{
    Entity, Failure, HealthEvent, Instant, Match, Overrides, Ruling,
};
use crate::types::lookup;
use crate::{Plugin, Request, Result, Taint};

/// Quarantine rules. Export them with [`export_quarantine_rules!`](crate::export_quarantine_rules).
///
/// A cordon waits for the answer, so prefer the request's node to a read of the cluster.
pub trait QuarantineRules: Plugin {
    /// Returns a ruling for each rule that applies. With none, the plugin leaves the node alone.
    ///
    /// An error fails every rule. To fail just one, return [`Ruling::failed`] beside the others.
    fn judge(&self, request: &Request, event: &HealthEvent) -> Result<Vec<Ruling>>;
}

/// The known values of [`HealthEvent::recommended_action`].
#[expect(missing_docs, reason = "NVSentinel defines these")]
pub mod action {
    pub const NONE: i32 = 0;
    pub const COMPONENT_RESET: i32 = 2;
    pub const CONTACT_SUPPORT: i32 = 5;
    pub const RUN_FIELDDIAG: i32 = 6;
    pub const RESTART_VM: i32 = 15;
    pub const RESTART_BM: i32 = 24;
    pub const REPLACE_VM: i32 = 25;
    pub const RUN_DCGMEUD: i32 = 26;
    pub const CUSTOM: i32 = 27;
    pub const UNKNOWN: i32 = 99;
}

impl HealthEvent {
    /// The value of a key in its metadata.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        lookup(&self.metadata, key)
    }
}

impl Match {
    /// A match of this rule that asks for nothing yet.
    pub fn new(rule: impl Into<String>) -> Self {
        Self {
            rule: rule.into(),
            priority: 0,
            cordon: false,
            taints: Vec::new(),
            labels: Vec::new(),
            drain: false,
            tests: Vec::new(),
        }
    }

    /// Where matches disagree on a taint or a label, the highest wins. Without one it is 0.
    #[must_use]
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Cordons the node, and lets its pods stay.
    #[must_use]
    pub fn cordon(self) -> Self {
        Self { cordon: true, ..self }
    }

    /// Cordons the node, and has its pods leave.
    #[must_use]
    pub fn drain(self) -> Self {
        Self { drain: true, ..self.cordon() }
    }

    /// Adds a taint. The effect is `NoSchedule`, `PreferNoSchedule` or `NoExecute`.
    #[must_use]
    pub fn taint(mut self, key: &str, value: &str, effect: &str) -> Self {
        self.taints.push(Taint { key: key.into(), value: value.into(), effect: effect.into() });
        self
    }

    /// Adds a label.
    #[must_use]
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.labels.push((key.into(), value.into()));
        self
    }

    /// Adds a validation test for the node to pass once it has recovered.
    #[must_use]
    pub fn test(mut self, name: &str) -> Self {
        self.tests.push(name.into());
        self
    }
}

impl Ruling {
    /// This rule could not be evaluated. The host reports that, keeps the event and asks again.
    pub fn failed(rule: impl Into<String>, why: impl Display) -> Self {
        Self::Failed(Failure { rule: rule.into(), why: format!("{why:#}") })
    }
}

impl From<Match> for Ruling {
    fn from(matched: Match) -> Self {
        Self::Matched(matched)
    }
}
