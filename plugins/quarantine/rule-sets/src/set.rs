//! One rule set: when it fires, and what it then asks for.

use haulout_sdk::SettingsError;
use haulout_sdk::quarantine::{Match, Ruling};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::marks::{Label, Taint, is_dns_name};
use crate::rule::Rule;
use crate::view::View;

const MOST_NAME_BYTES: usize = 253;
const MOST_TESTS: usize = 16;

// Helm reads a key with no value as an absent one, so all but the name are options.
#[derive(Default, Deserialize, JsonSchema)]
pub struct RuleSet {
    /// What status and Events call it.
    pub name: String,
    /// Not used.
    #[serde(rename = "version")]
    pub _version: Option<Value>,
    /// With false, nothing else in it is looked at.
    pub enabled: Option<bool>,
    /// Where sets disagree on a taint or a label, the highest wins, and then the later one.
    pub priority: Option<i32>,
    /// When it fires. With both `all` and `any`, either is enough.
    #[serde(rename = "match")]
    pub conditions: Option<Conditions>,
    pub cordon: Option<Cordon>,
    pub drain: Option<Drain>,
    pub taint: Option<Taint>,
    pub label: Option<Label>,
    pub validation: Option<Validation>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Conditions {
    /// Rules that must all hold.
    pub all: Option<Vec<Rule>>,
    /// Rules of which one must hold.
    pub any: Option<Vec<Rule>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cordon {
    /// Whether to cordon the node.
    pub should_cordon: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Drain {
    /// Whether its pods are to leave. By default they do if the set cordons.
    should_drain: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Validation {
    /// The tests that the node must pass once it has recovered.
    tests: Option<Vec<String>>,
}

impl RuleSet {
    pub fn is_enabled(&self) -> bool {
        self.enabled != Some(false)
    }

    /// Whether it can be there only to turn off its namesake.
    pub fn is_switch(&self) -> bool {
        !self.is_enabled() && self.conditions.is_none()
    }

    pub fn validate(&self) -> Result<(), SettingsError> {
        let refuse = |path: &[&str], message: &str| Err(SettingsError::new(path, message));
        if !(1..=MOST_NAME_BYTES).contains(&self.name.len()) {
            return refuse(&["name"], "give the rule set a name of 1 to 253 bytes");
        }
        let lists = self.lists();
        if lists.iter().all(|(_, rules)| rules.is_empty()) {
            return refuse(&["match"], "has no rule, so it would never fire; fill `all` or `any`");
        }
        for (list, rules) in lists {
            for (index, rule) in rules.iter().enumerate() {
                let path = ["match", list, &index.to_string(), "expression"];
                rule.expression().map_err(|why| SettingsError::new(&path, why))?;
            }
        }
        self.taint.iter().try_for_each(Taint::validate).map_err(|error| error.below("taint"))?;
        self.label.iter().try_for_each(Label::validate).map_err(|error| error.below("label"))?;

        let Match { cordon, drain, tests, .. } = self.wishes();
        if drain && !cordon {
            let advice = "evicted pods would come straight back; set cordon.shouldCordon too";
            return refuse(&["drain", "shouldDrain"], advice);
        }
        if tests.len() > MOST_TESTS {
            return refuse(&["validation", "tests"], "more than 16; list fewer");
        }
        tests.iter().position(|test| !is_dns_name(test)).map_or(Ok(()), |index| {
            let advice = "no test can have this name; use lowercase letters, digits and -";
            refuse(&["validation", "tests", &index.to_string()], advice)
        })
    }

    pub fn judge(&self, view: &View) -> Option<Ruling> {
        let lists = self.lists().into_iter().filter(|(_, rules)| !rules.is_empty());
        let outcomes = lists.map(|(list, rules)| {
            // The API server is asked last, as another rule may settle the matter.
            let (near, far): (Vec<_>, Vec<_>) =
                rules.iter().enumerate().partition(|(_, rule)| !rule.needs_api());
            let outcomes = near.into_iter().chain(far).map(|(index, rule)| {
                rule.holds(view).map_err(|why| format!("match.{list}[{index}]: {why}"))
            });
            settle(list == "any", outcomes)
        });
        match settle(true, outcomes) {
            Ok(fires) => fires.then(|| self.wishes().into()),
            Err(why) => Some(Ruling::failed(&self.name, why)),
        }
    }

    fn lists(&self) -> [(&'static str, &[Rule]); 2] {
        let (all, any) = self
            .conditions
            .as_ref()
            .map_or((None, None), |it| (it.all.as_deref(), it.any.as_deref()));
        [("all", all.unwrap_or_default()), ("any", any.unwrap_or_default())]
    }

    fn wishes(&self) -> Match {
        let cordon = self.cordon.as_ref().and_then(|it| it.should_cordon).unwrap_or(false);
        Match {
            rule: self.name.clone(),
            priority: self.priority.unwrap_or(0),
            cordon,
            drain: self.drain.as_ref().and_then(|it| it.should_drain).unwrap_or(cordon),
            taints: self.taint.iter().filter_map(Taint::wanted).collect(),
            labels: self.label.iter().filter_map(Label::wanted).collect(),
            tests: self.validation.as_ref().and_then(|it| it.tests.clone()).unwrap_or_default(),
        }
    }
}

/// CEL's own `||` and `&&`: one `decisive` outcome is the answer, even beside an error.
fn settle(
    decisive: bool,
    outcomes: impl Iterator<Item = Result<bool, String>>,
) -> Result<bool, String> {
    let mut otherwise = Ok(!decisive);
    for outcome in outcomes {
        if outcome == Ok(decisive) {
            return outcome;
        }
        otherwise = otherwise.and(outcome);
    }
    otherwise
}
