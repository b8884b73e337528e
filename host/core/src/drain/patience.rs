//! The drain rules: which pods a health event's drain waits for, and how long.

use haulout_api::config::quarantine::{DrainMode, DrainRule};
use jiff::Timestamp;

use crate::{cluster::Pod, effect::after};

/// The reason given for a pod that is left to finish.
pub(crate) const AWAITING_COMPLETION: &str = "AwaitingCompletion";
/// The reason given for one that is left to finish until a timeout.
pub(crate) const AWAITING_TIMEOUT: &str = "WaitingBeforeForceDelete";

/// The terms on which pods leave for a health event.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Patience {
    /// The first that matches a pod counts.
    pub rules: Vec<DrainRule>,
    /// When the drain was asked for. Timeouts count from then.
    pub since: Timestamp,
    /// Whether the event asks that no pod be waited for.
    pub is_forced: bool,
    /// Whether the node is broken, so that a pod that is unsafe to evict holds up no other.
    pub is_urgent: bool,
}

/// A rule's wish that a pod be left to finish.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reprieve {
    /// The rule's name.
    pub rule: String,
    /// When the pod is deleted, if ever.
    pub until: Option<Timestamp>,
}

impl Patience {
    pub(super) fn rule_for(&self, pod: &Pod) -> Option<&DrainRule> {
        let owner = pod.controller.as_ref().map(|owner| &owner.kind);
        self.rules.iter().find(|rule| {
            rule.namespace
                .as_ref()
                .is_none_or(|it| is_like(it.as_bytes(), pod.namespace.as_bytes()))
                && rule.pod_selector.matches(&pod.labels)
                && (rule.owner_kinds.is_empty()
                    || owner.is_some_and(|it| rule.owner_kinds.contains(it)))
        })
    }

    pub(super) fn reprieve(&self, rule: &DrainRule) -> Option<Reprieve> {
        let timeout = rule.timeout.unwrap_or(DrainRule::DEFAULT_TIMEOUT).get();
        let until = match rule.mode {
            DrainMode::AllowCompletion => None,
            DrainMode::DeleteAfterTimeout => Some(after(self.since, timeout)),
            DrainMode::Immediate | DrainMode::Skip => return None,
        };
        (!self.is_forced).then(|| Reprieve { rule: rule.name.clone(), until })
    }
}

/// Matches `*` and `?`, in time that is the product of the two lengths.
fn is_like(pattern: &[u8], name: &[u8]) -> bool {
    // Whether the pattern so far matches each length of the name's beginning.
    let mut fits: Vec<bool> = (0..=name.len()).map(|length| length == 0).collect();
    for &symbol in pattern {
        let before = std::mem::take(&mut fits);
        fits.push(symbol == b'*' && before[0]);
        for (index, &letter) in name.iter().enumerate() {
            fits.push(match symbol {
                b'*' => fits[index] || before[index + 1],
                _ => before[index] && (symbol == b'?' || symbol == letter),
            });
        }
    }
    fits[name.len()]
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_pattern_matches_the_whole_name() {
        for (pattern, fits) in [
            ("*", true),
            ("team-a-jobs", true),
            ("team-?-*", true),
            ("*-jobs*", true),
            ("team", false),
            ("team-??-*", false),
            ("*-a", false),
        ] {
            assert_eq!(super::is_like(pattern.as_bytes(), b"team-a-jobs"), fits, "{pattern}");
        }
    }
}
