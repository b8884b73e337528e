//! Quarantines a node when a fault matches a rule set in CEL, as NVSentinel writes them.

mod defaults;
mod marks;
mod rule;
mod set;
#[cfg(test)]
mod tests;
mod view;

use haulout_sdk::quarantine::{HealthEvent, Ruling};
use haulout_sdk::{Plugin, QuarantineRules, Request, Result, SettingsError, text};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::set::RuleSet;
use crate::view::View;

/// The most rulings that the host takes, and every set may have one.
const MOST_SETS: usize = 256;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Rulebook {
    /// The rule sets, as in NVSentinel's Helm values. They replace all the default ones.
    rule_sets: Option<Vec<RuleSet>>,
    /// Rule sets to come after those. One that has the name of one of them replaces it.
    extra_rule_sets: Option<Vec<RuleSet>>,
    #[serde(skip, default = "defaults::rule_sets")]
    defaults: Vec<RuleSet>,
}

haulout_sdk::export_quarantine_rules!(Rulebook);

impl Rulebook {
    fn base(&self) -> &[RuleSet] {
        self.rule_sets.as_ref().unwrap_or(&self.defaults)
    }

    fn extras(&self) -> &[RuleSet] {
        self.extra_rule_sets.as_deref().unwrap_or_default()
    }

    /// The sets in force, each with its place in the settings.
    fn in_force(&self) -> impl Iterator<Item = (&'static str, usize, &RuleSet)> {
        let is_kept = |set: &RuleSet| self.extras().iter().all(|extra| extra.name != set.name);
        let base = self.base().iter().enumerate().filter(move |(_, set)| is_kept(set));
        let extras = self.extras().iter().enumerate();
        (base.map(|(index, set)| ("ruleSets", index, set)))
            .chain(extras.map(|(index, set)| ("extraRuleSets", index, set)))
            .filter(|(.., set)| set.is_enabled())
    }

    /// A misspelt name would leave on the set that it was to turn off.
    fn refuse_idle_switches(&self) -> Result<(), SettingsError> {
        let names: Vec<_> = self.base().iter().map(|set| set.name.as_str()).collect();
        let is_idle = |set: &RuleSet| set.is_switch() && !names.contains(&set.name.as_str());
        let Some(index) = self.extras().iter().position(is_idle) else { return Ok(()) };
        let hint = match text::closest(&self.extras()[index].name, &names) {
            Some(closest) => format!("did you mean `{closest}`?"),
            None => "name one that is in force, or remove this".into(),
        };
        let path = ["extraRuleSets", &index.to_string(), "name"];
        Err(SettingsError::new(&path, format!("turns off a rule set that does not exist; {hint}")))
    }
}

impl Plugin for Rulebook {
    fn validate(&self) -> Result<(), SettingsError> {
        if self.base().len() + self.extras().len() > MOST_SETS {
            let advice = "merge some, or move some to a second entry of builtin:rule-sets";
            return Err(SettingsError::new(
                &[],
                format!("more than {MOST_SETS} rule sets; {advice}"),
            ));
        }
        self.refuse_idle_switches()?;
        self.in_force().try_for_each(|(list, index, set)| {
            set.validate().map_err(|error| error.below(index.to_string()).below(list))
        })
    }
}

impl QuarantineRules for Rulebook {
    fn judge(&self, request: &Request, event: &HealthEvent) -> Result<Vec<Ruling>> {
        let view = View::new(request, event);
        Ok(self.in_force().filter_map(|(.., set)| set.judge(&view)).collect())
    }
}
