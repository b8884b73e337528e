//! Moves a pinned volume to the storage node that its claim names, or blocks.

mod consignment;
mod pin;
#[cfg(test)]
mod tests;

use std::time::Duration;

use haulout_sdk::annotation::{Action, Ruling, Subject};
use haulout_sdk::storage::{self, View};
use haulout_sdk::{AnnotationPolicy, Need, Plugin, Request, Result, SettingsError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::consignment::Consignment;
use crate::pin::Pin;

const REASON: &str = "PinnedVolumeBlocking";
/// A backend cannot be watched.
const RETRY: Duration = Duration::from_secs(1);

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct PinnedVolumes {
    /// The annotation on a PersistentVolumeClaim that holds the UUID of its storage node.
    annotation: String,
    /// Older keys for it. On a claim without `annotation`, the first with a value counts.
    legacy_annotations: Vec<String>,
}

impl Default for PinnedVolumes {
    fn default() -> Self {
        Self {
            annotation: "simplyblock.io/selected-storage-node".into(),
            // The vendor's operator still honours these, so their owners expect it.
            legacy_annotations: vec!["simplyblock.io/host-id".into(), "simplybk/host-id".into()],
        }
    }
}

haulout_sdk::export_annotation_policy!(PinnedVolumes);

impl Plugin for PinnedVolumes {
    fn needs() -> Vec<Need> {
        vec![Need::Storage]
    }

    fn validate(&self) -> Result<(), SettingsError> {
        const ADVICE: &str = "is not an annotation's key; write one such as example.com/pinned-to";
        if !pin::is_key(&self.annotation) {
            return Err(SettingsError::new(&["annotation"], ADVICE));
        }
        match self.legacy_annotations.iter().position(|key| !pin::is_key(key)) {
            Some(at) => Err(SettingsError::new(&["legacyAnnotations", &at.to_string()], ADVICE)),
            None => Ok(()),
        }
    }
}

impl AnnotationPolicy for PinnedVolumes {
    fn review(&self, request: &Request, subjects: &[Subject]) -> Result<Vec<Ruling>> {
        let pins: Vec<_> = (subjects.iter())
            .map(|subject| match subject {
                Subject::Pod(_) => None,
                Subject::Claim(claim) => Pin::on(claim, &self.annotation, &self.legacy_annotations),
            })
            .collect();
        let names_a_target = pins.iter().flatten().any(|pin| pin.target().is_ok());
        let views = if names_a_target { storage::read()? } else { Vec::new() };
        let action = |pin: Option<Pin>| {
            pin.map_or(Action::Proceed, |pin| rule(&pin, &views, &request.node.name))
        };
        Ok(pins.into_iter().map(|pin| action(pin).into()).collect())
    }
}

fn rule(pin: &Pin, views: &[View], node: &str) -> Action {
    let consignment = Consignment::of(pin.claim, views);
    let cause = match (pin.target(), &consignment) {
        (Err(cause), _) => cause.into(),
        (Ok(id), _) if pin.claim.leaving.iter().any(|it| it.eq_ignore_ascii_case(id)) => {
            "is the storage node being drained".into()
        }
        (Ok(id), Some(consignment)) => match consignment.destination(id) {
            Ok(member) => return Action::MoveTo(member.id.clone()),
            Err(cause) => cause,
        },
        // It may have left since the host chose whom to ask about.
        (Ok(_), None) => {
            let volume = &pin.claim.persistent_volume;
            let message = format!("{pin}, but no backend lists its volume {volume} on this node");
            return Action::wait_for(RETRY, message);
        }
    };
    let fix = match consignment.map(|consignment| consignment.alternative(node)) {
        Some(Some(member)) => {
            format!("pin it to a storage node that can take it with `{}`", pin.set(&member.id))
        }
        Some(None) => format!(
            "no other storage node can take it now; make room or add one, and put its UUID in `{}`",
            pin.set("UUID")
        ),
        None => format!("put another storage node's UUID in `{}`", pin.set("UUID")),
    };
    let fix = format!("{fix}, or remove the pin with `{}`", pin.unset());
    Action::block(REASON, format!("{pin}, which {cause}"), fix)
}
