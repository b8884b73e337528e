//! What the rules' answers about an event add up to.

use std::{collections::BTreeSet, ops::Not};

use haulout_api::{
    config::{Marks, Mode, OnError, Taint},
    health::HealthEvent,
};
use serde::{Deserialize, Serialize};

use crate::{
    plugin::{Answer, Silence},
    text,
    work::Notice,
};

/// The name under which `quarantineOverrides.force` appears among the rules.
const FORCED: &str = "quarantineOverrides.force";

/// What one rule says of an event.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ruling {
    /// It applies.
    Match(Match),
    /// It could not be evaluated.
    Failed {
        /// Its name.
        rule: String,
        /// The cause.
        why: String,
    },
}

/// What a rule that applies asks for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Match {
    /// Its name.
    pub rule: String,
    /// Where rules differ on a taint or a label the higher wins, and of equals the later.
    pub priority: i32,
    /// Whether to cordon the node.
    #[serde(skip_serializing_if = "Not::not")]
    pub cordon: bool,
    /// Whether to drain it, which cordons it too.
    #[serde(skip_serializing_if = "Not::not")]
    pub drain: bool,
    /// Its taints and labels.
    #[serde(flatten)]
    pub marks: Marks,
    /// The tests that a drained node must pass once the fault has cleared.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<String>,
}

impl Match {
    /// Has it ask for nothing that removes a pod.
    pub(crate) fn spare_pods(&mut self) {
        self.drain = false;
        tame(&mut self.marks);
    }
}

/// Puts `NoSchedule` in the place of `NoExecute`, which removes pods.
pub(super) fn tame(marks: &mut Marks) {
    for taint in marks.taints.iter_mut().filter(|taint| taint.effect == "NoExecute") {
        taint.effect = "NoSchedule".into();
    }
}

/// All the rules' answers about one event, with the event's own overrides applied.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Verdict {
    /// The rules that apply.
    pub matches: Vec<Match>,
    /// Why there may be more.
    pub failure: Option<String>,
}

impl Verdict {
    /// The failure that needs nothing but time. Until a plugin has loaded, it may be a rule.
    pub const LOADING: &str = "the plugins are still being loaded";

    /// Whether the rules are to be asked about an event at all.
    pub fn is_needed(event: &HealthEvent) -> bool {
        event.is_executable() && !event.quarantine_overrides.is_some_and(|it| it.skip)
    }

    /// Adds up the answers. A rule that fails takes nothing from one that matches.
    pub fn of(event: &HealthEvent, answers: &[Answer<Vec<Ruling>>]) -> Self {
        let (mut matches, mut failures, mut is_loading) = (Vec::new(), Vec::new(), false);
        for answer in answers.iter().filter(|it| it.mode == Mode::Enforce && it.is_binding()) {
            let plugin = &answer.plugin;
            match &answer.outcome {
                Err(Silence::Error(why)) => failures.push(format!("plugin {plugin}: {why}")),
                Err(Silence::Loading) => is_loading = true,
                Ok(_) => {}
            }
            for ruling in answer.outcome.iter().flatten() {
                match ruling {
                    Ruling::Match(applying) => matches.push(applying.clone()),
                    Ruling::Failed { .. } if answer.on_error == OnError::Ignore => {}
                    Ruling::Failed { rule, why } => {
                        failures.push(format!("rule {rule:?} of plugin {plugin}: {why}"));
                    }
                }
            }
        }
        if event.quarantine_overrides.is_some_and(|it| it.force) {
            matches.push(Match {
                rule: FORCED.into(),
                cordon: true,
                drain: true,
                ..Match::default()
            });
        }
        for applying in &mut matches {
            applying.cordon |= applying.drain;
            if event.drain_overrides.is_some_and(|it| it.skip) {
                applying.spare_pods();
            }
        }
        let failure = (!failures.is_empty()).then(|| text::line(&text::list(failures)));
        Self { matches, failure: failure.or_else(|| is_loading.then(|| Self::LOADING.into())) }
    }

    /// The Event that stands for a health event on which nothing is done, unless something is.
    pub fn dismissal(&self, event: &HealthEvent, is_dry_run: bool) -> Option<Notice> {
        let (reason, why) = match &self.failure {
            _ if !event.is_executable() => {
                ("StoreOnly", "its processingStrategy is to store it".into())
            }
            _ if !Self::is_needed(event) => ("Skipped", "it has quarantineOverrides.skip".into()),
            None if self.matches.is_empty() => {
                ("NoRuleMatched", "no quarantine rule matches it".into())
            }
            _ if !is_dry_run => return None,
            Some(failure) if self.matches.is_empty() => ("RuleFailed", failure.clone()),
            _ => (
                "DryRun",
                format!("quarantine.dryRun is set, or {}", Actions::of(&self.matches).plan()),
            ),
        };
        let message = format!("nothing is done, as {why}: {}", describe(event));
        Some(Notice { is_warning: event.is_fatal, reason: reason.into(), message })
    }
}

/// What several rules ask for together.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Actions {
    /// The rules' names.
    pub rules: BTreeSet<String>,
    /// Whether to cordon the node.
    pub cordon: bool,
    /// Whether to drain it.
    pub drain: bool,
    /// Its taints and labels.
    pub marks: Marks,
    /// The tests.
    pub tests: BTreeSet<String>,
}

impl Actions {
    /// Combines matches.
    pub fn of<'a>(matches: impl IntoIterator<Item = &'a Match>) -> Self {
        let mut matches: Vec<&Match> = matches.into_iter().collect();
        matches.sort_by_key(|applying| applying.priority);
        let mut all = Self::default();
        for Match { rule, cordon, drain, marks, tests, .. } in matches {
            all.rules.insert(rule.clone());
            (all.cordon, all.drain) = (all.cordon | cordon, all.drain | drain);
            all.marks.taints.retain(|old| {
                let is_rival = |new: &Taint| new.key == old.key && new.value == old.value;
                !marks.taints.iter().any(|new| is_rival(new) || new.collides_with(old))
            });
            all.marks.taints.extend(marks.taints.iter().cloned());
            all.marks.labels.extend(marks.labels.clone());
            all.tests.extend(tests.iter().cloned());
        }
        all
    }

    /// Whether a taint would have Kubernetes remove pods. That waits for preflight and a slot.
    pub(crate) fn expels(&self) -> bool {
        self.marks.taints.iter().any(|taint| taint.effect == "NoExecute")
    }

    /// What is asked for, as verbs.
    pub fn verbs(&self) -> Vec<&'static str> {
        let Marks { taints, labels } = &self.marks;
        let all = [
            (self.cordon, "cordon"),
            (!taints.is_empty(), "taint"),
            (!labels.is_empty(), "label"),
            (self.drain, "drain"),
        ];
        all.into_iter().filter_map(|(is_asked, verb)| is_asked.then_some(verb)).collect()
    }

    fn plan(&self) -> String {
        format!("{} would {} the node", text::list(&self.rules), self.verbs().join(", "))
    }
}

/// An event in one line.
pub fn describe(event: &HealthEvent) -> String {
    let parts =
        event.entities_impacted.iter().map(|it| format!("{} {}", it.entity_type, it.entity_value));
    let details =
        text::list(parts.chain(event.error_code.iter().map(|code| format!("code {code}"))));
    let details = if details.is_empty() { details } else { format!(" ({details})") };
    let separator = if event.message.is_empty() { "" } else { ": " };
    let HealthEvent { check_name, agent, message, .. } = event;
    text::clip(&format!("{check_name} from {agent}{details}{separator}{message}"), 300)
}
