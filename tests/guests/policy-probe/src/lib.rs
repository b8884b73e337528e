//! An annotation policy that behaves, or misbehaves, as a test tells it to.
//!
//! `haulout_test_guests::POLICY_PROBE` lists its acts.

use std::{hint::black_box, process, sync::OnceLock};

use serde::Deserialize;

use crate::bindings::exports::haulout::plugin::{
    annotation::{self, Action, Delay, Refusal, Request, Ruling, Subject, Waivers},
    lifecycle::{self, Descriptor, SettingsError},
};

#[allow(unsafe_code, clippy::pedantic, reason = "generated")]
mod bindings {
    wit_bindgen::generate!({ path: "../../../wit", world: "annotation-plugin" });

    #[cfg(target_arch = "wasm32")]
    use crate::PolicyProbe;
    #[cfg(target_arch = "wasm32")]
    export!(PolicyProbe with_types_in self);
}

const ACT_LABEL: &str = "test.haulout.dev/act";
const ORDER_LABEL: &str = "test.haulout.dev/order";

static SETTINGS: OnceLock<Settings> = OnceLock::new();

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    act: Option<Act>,
    message: Option<String>,
    millis: Option<u64>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Act {
    Proceed,
    Waive,
    Move,
    Skip,
    Wait,
    Block,
    Omit,
    Error,
    Loop,
    Trap,
}

/// The plugin.
pub struct PolicyProbe;

impl lifecycle::Guest for PolicyProbe {
    fn describe() -> Descriptor {
        Descriptor {
            name: "policy-probe".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            description: env!("CARGO_PKG_DESCRIPTION").into(),
            settings_schema: None,
            needs: Vec::new(),
        }
    }

    fn configure(settings: String) -> Result<(), SettingsError> {
        let settings = serde_json::from_str(&settings)
            .map_err(|error| SettingsError { path: Vec::new(), message: error.to_string() })?;
        SETTINGS.get_or_init(|| settings);
        Ok(())
    }
}

impl annotation::Guest for PolicyProbe {
    fn review(_: Request, subjects: Vec<Subject>) -> Result<Vec<Ruling>, String> {
        let settings = SETTINGS.get().ok_or("asked before it was configured")?;
        subjects.iter().filter_map(|subject| rule(settings, subject).transpose()).collect()
    }
}

fn rule(settings: &Settings, subject: &Subject) -> Result<Option<Ruling>, String> {
    let act = match (settings.act, label(subject, ACT_LABEL)) {
        (Some(act), _) => act,
        (None, Some(act)) => serde_json::from_value(act.into()).map_err(|e| e.to_string())?,
        (None, None) => Act::Proceed,
    };
    let message = |default| settings.message.as_deref().unwrap_or(default).to_owned();
    let action = match act {
        Act::Proceed | Act::Waive => Action::Proceed,
        Act::Move => Action::MoveTo(message("elsewhere")),
        Act::Skip => Action::Skip(message("told to skip")),
        Act::Wait => {
            Action::Wait(Delay { message: message("told to wait"), retry_after: settings.millis })
        }
        Act::Block => Action::Block(Refusal {
            reason: "ProbeBlocked".into(),
            message: message("told to block"),
            fix: format!("remove the label {ACT_LABEL}"),
        }),
        Act::Omit => return Ok(None),
        Act::Error => return Err(message("told to err")),
        Act::Loop => loop {
            black_box(());
        },
        Act::Trap => process::abort(),
    };
    Ok(Some(Ruling {
        action,
        order: label(subject, ORDER_LABEL).and_then(|order| order.parse().ok()),
        waivers: if matches!(act, Act::Waive) {
            Waivers::UNMANAGED | Waivers::EMPTY_DIR
        } else {
            Waivers::empty()
        },
    }))
}

fn label<'a>(subject: &'a Subject, key: &str) -> Option<&'a str> {
    let labels = match subject {
        Subject::Pod(pod) => &pod.labels,
        Subject::Claim(claim) => &claim.labels,
    };
    labels.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
}
