//! The section `quarantine.intake`: who may publish health events, and how many.

use serde::Deserialize;

use super::validate::{At, Verdict};

/// The terms on which health events are taken in.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Intake {}

impl Intake {
    pub(super) fn validate(&self, _: &At) -> Verdict {
        Ok(())
    }
}
