//! An annotation policy's answer in the core's terms. The properties in `tests/formats` compile this too.

use std::time::Duration;

use haulout_core::{
    drain::{Action, Obstacle, Ruling},
    text,
};
use haulout_runtime::wit;

/// A policy's reason for a refusal, if it is fit to be an Event's.
pub(super) fn event_reason(reason: &str) -> &str {
    let is_word =
        (1..=64).contains(&reason.len()) && reason.bytes().all(|b| b.is_ascii_alphanumeric());
    if is_word { reason } else { "PolicyBlock" }
}

pub(super) fn in_core_terms(ruling: wit::Ruling) -> Ruling {
    let hold = |reason: &str, message: &str, before_cordon| {
        Action::Hold(Obstacle {
            reason: reason.into(),
            message: text::line(message),
            before_cordon,
        })
    };
    let mut retry_after = None;
    let action = match ruling.action {
        wit::Action::Proceed => Action::Proceed,
        wit::Action::Skip(why) => Action::Skip(text::line(&why)),
        wit::Action::Wait(delay) => {
            retry_after = delay.retry_after.map(Duration::from_millis);
            hold("PolicyWait", &delay.message, false)
        }
        wit::Action::Block(wit::Refusal { reason, message, fix }) => {
            hold(event_reason(&reason), &format!("{message}; {fix}"), true)
        }
        wit::Action::MoveTo(_) => {
            hold("PolicyBlock", "only a claim can be moved; correct the policy", true)
        }
    };
    Ruling {
        action,
        order: ruling.order,
        waives_unmanaged: ruling.waivers.contains(wit::Waivers::UNMANAGED),
        waives_empty_dir: ruling.waivers.contains(wit::Waivers::EMPTY_DIR),
        serves_storage: false,
        retry_after,
    }
}
