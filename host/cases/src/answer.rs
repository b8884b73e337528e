//! What a plugin answered, what a case expects of that, and the difference.

use std::collections::BTreeSet;

use haulout_api::{config::suggest, labels::Labels, units::Duration};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use similar::TextDiff;

use crate::{
    kind::Vocabulary,
    source::{Flaw, each, require, require_values, typed},
};

/// The verdict of a plugin that could not answer.
pub(crate) const ERROR: &str = "error";
/// The verdict of a plugin that did not accept its settings.
pub(crate) const REFUSED: &str = "refused";

const KEYS_OF_EVERY_KIND: [&str; 6] =
    ["verdict", "message", "messageContains", "logContains", "fault", "path"];

/// The answer of a plugin of any kind, or the parts of one that a case expects.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Answer {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) check: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) verdict: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fault: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "pieces")]
    pub(crate) message_contains: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) message: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "pieces")]
    pub(crate) fix_contains: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fix: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) retry_after: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) target: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) order: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) waivers: Option<BTreeSet<Waiver>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) findings: Option<Vec<Answer>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) priority: Option<i32>,
    /// Each as kubectl writes one: `key=value:Effect`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) taints: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) labels: Option<Labels>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tests: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rules: Option<Vec<Answer>>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "pieces")]
    pub(crate) log_contains: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Waiver {
    Unmanaged,
    EmptyDir,
}

impl Answer {
    pub(crate) fn new(verdict: &str, message: impl Into<String>) -> Self {
        Self { verdict: Some(verdict.into()), message: Some(message.into()), ..Self::default() }
    }

    /// Reads a case's `expect`, in the words that a kind of plugin has.
    pub(crate) fn expected(tree: Value, words: &Vocabulary) -> Result<Self, Flaw> {
        let tree = if tree.is_null() { json!({}) } else { tree };
        let verdicts = [words.verdicts, &[ERROR, REFUSED]].concat();
        check_words(&tree, &[&KEYS_OF_EVERY_KIND, words.keys].concat(), &verdicts)?;
        for list in ["findings", "rules"] {
            let items = tree[list].as_array().into_iter().flatten();
            each(list, items, |one| check_words(one, words.item_keys, words.verdicts))?;
        }

        let mut answer: Self = typed(tree)?;
        // Or a case about an outage would also pass on a forgotten grant, or on a crash.
        if answer.verdict.as_deref() == Some(ERROR) {
            answer.fault.get_or_insert_with(|| ERROR.into());
        }
        let is_listed = answer.findings.as_ref().map(|findings| !findings.is_empty());
        require(is_listed != Some(false), "findings", "a check has at least one; list them all")?;
        for (list, items) in [("findings", &answer.findings), ("rules", &answer.rules)] {
            each(list, items.iter().flatten(), |one| one.require_verdict(words.verdicts))?;
        }
        if answer.findings.is_none() && answer.rules.is_none() {
            answer.require_verdict(&verdicts)?;
        }
        Ok(answer)
    }

    fn require_verdict(&self, verdicts: &[&str]) -> Result<(), Flaw> {
        self.verdict.as_ref().map(drop).ok_or_else(|| {
            Flaw::new(format!("say which `verdict` to expect: {}", verdicts.join(", ")))
        })
    }

    /// The nearest thing to `actual` that would meet this expectation. If it does, that is `actual`.
    fn imposed_on(&self, actual: &Self, log: &str) -> Self {
        let absent_from = |text: Option<&str>, pieces: &[String]| {
            let text = text.unwrap_or_default();
            pieces.iter().filter(|piece| !text.contains(*piece)).cloned().collect()
        };
        let (wanted, got) = (self.clone(), actual.clone());
        let in_order = |wanted: Option<Vec<Self>>, got: Option<Vec<Self>>| {
            let Some(wanted) = wanted else { return got };
            let mut got = got.iter().flatten();
            let imposed = wanted.into_iter().map(|wanted| match got.next() {
                Some(got) => wanted.imposed_on(got, log),
                None => wanted,
            });
            Some(imposed.collect())
        };
        Self {
            message_contains: absent_from(got.message.as_deref(), &wanted.message_contains),
            fix_contains: absent_from(got.fix.as_deref(), &wanted.fix_contains),
            log_contains: absent_from(Some(log), &wanted.log_contains),
            check: wanted.check.or(got.check),
            verdict: wanted.verdict.or(got.verdict),
            fault: wanted.fault.or(got.fault),
            path: wanted.path.or(got.path),
            reason: wanted.reason.or(got.reason),
            message: wanted.message.or(got.message),
            fix: wanted.fix.or(got.fix),
            retry_after: wanted.retry_after.or(got.retry_after),
            target: wanted.target.or(got.target),
            order: wanted.order.or(got.order),
            waivers: wanted.waivers.or(got.waivers),
            findings: in_order(wanted.findings, got.findings),
            rule: wanted.rule.or(got.rule),
            priority: wanted.priority.or(got.priority),
            taints: wanted.taints.or(got.taints),
            labels: wanted.labels.or(got.labels),
            tests: wanted.tests.or(got.tests),
            rules: in_order(wanted.rules, got.rules),
        }
    }

    /// Nothing if `actual` meets this expectation. Otherwise its lines, with `-` before what was
    /// expected and `+` before what came in its place.
    pub(crate) fn difference(&self, actual: &Self, log: &[String]) -> Vec<String> {
        let wanted = self.imposed_on(actual, &log.join("\n"));
        if wanted == *actual {
            return Vec::new();
        }
        let is_about_findings = self.findings.is_some();
        let [wanted, actual] = [&wanted, actual].map(|answer| answer.yaml(is_about_findings));
        (TextDiff::from_lines(&wanted, &actual).iter_all_changes())
            .map(|change| format!("{} {}", change.tag(), change.value().trim_end()))
            .collect()
    }

    /// The answer as YAML, for people.
    pub fn summary(&self) -> String {
        self.yaml(false)
    }

    /// A lone finding with no name only repeats the answer, so it is shown only on request.
    fn yaml(&self, with_lone_finding: bool) -> String {
        let mut shown = self.clone();
        if let Some([only]) = self.findings.as_deref()
            && only.check.as_deref().is_none_or(str::is_empty)
            && !with_lone_finding
        {
            shown.findings = None;
        }
        let options = serde_saphyr::ser_options! { compact_list_indent: false };
        serde_saphyr::to_string_with_options(&shown, options)
            .unwrap_or_else(|error| error.to_string())
    }
}

fn check_words(tree: &Value, keys: &[&str], verdicts: &[&str]) -> Result<(), Flaw> {
    for key in tree.as_object().into_iter().flat_map(|fields| fields.keys()) {
        let message = format!("unknown key {key:?}; {}", suggest(key, keys));
        require(keys.contains(&key.as_str()), key, message)?;
    }
    if let Some(verdict) = tree["verdict"].as_str() {
        let message = format!("unknown value {verdict:?}; {}", suggest(verdict, verdicts));
        require(verdicts.contains(&verdict), "verdict", message)?;
    }
    require_values(tree)
}

/// One piece of text, or a list of them. An empty one is refused, as it would always be found.
pub(crate) fn pieces<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let pieces: Vec<String> = match Value::deserialize(deserializer)? {
        list @ Value::Array(_) => serde_json::from_value(list),
        one => serde_json::from_value(one).map(|one| vec![one]),
    }
    .map_err(serde::de::Error::custom)?;
    if pieces.is_empty() || pieces.iter().any(String::is_empty) {
        return Err(serde::de::Error::custom("any text contains nothing; give some, or remove it"));
    }
    Ok(pieces)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(yaml: &str) -> Answer {
        serde_saphyr::from_str(yaml).unwrap()
    }

    #[test]
    fn every_key_of_an_expectation_can_fail_it() {
        let actual = answer(
            "{check: a, verdict: b, fault: c, path: d, reason: e, message: fg, fix: hi, target: j,
              retryAfter: 90s, order: 1, waivers: [emptyDir, unmanaged], findings: [{verdict: k}],
              rule: l, priority: 2, taints: [m], labels: {p: q}, tests: [r], rules: [{rule: s}]}",
        );
        for (key, met, unmet) in [
            ("check", "a", "z"),
            ("verdict", "b", "z"),
            ("fault", "c", "z"),
            ("path", "d", "z"),
            ("reason", "e", "z"),
            ("message", "fg", "f"),
            ("messageContains", "[g, f]", "[f, z]"),
            ("fix", "hi", "h"),
            ("fixContains", "i", "f"),
            ("target", "j", "z"),
            ("retryAfter", "1m30s", "1m"),
            ("order", "1", "0"),
            ("waivers", "[unmanaged, emptyDir]", "[]"),
            ("findings", "[{verdict: k}]", "[{verdict: z}]"),
            ("findings", "[{verdict: k}]", "[{verdict: k}, {verdict: k}]"),
            ("rule", "l", "z"),
            ("priority", "2", "0"),
            ("taints", "[m]", "[z]"),
            ("labels", "{p: q}", "{p: z}"),
            ("tests", "[r]", "[]"),
            ("rules", "[{rule: s}]", "[]"),
            ("logContains", "two", "f"),
        ] {
            let log = ["one".into(), "two".into()];
            let compare = |value| answer(&format!("{key}: {value}")).difference(&actual, &log);
            assert_eq!(compare(met), [""; 0], "{key}");
            assert!(compare(unmet).iter().any(|line| line.starts_with('-')), "{key}: {unmet}");
        }
    }

    #[test]
    fn a_difference_marks_only_what_is_unmet() {
        let actual = answer("{verdict: pass, message: all is well, findings: [{verdict: pass}]}");
        let difference = answer("{verdict: wait, messageContains: well}").difference(&actual, &[]);
        assert_eq!(difference, ["- verdict: wait", "+ verdict: pass", "  message: all is well"]);
    }

    #[test]
    fn a_finding_that_was_not_expected_is_a_difference() {
        let actual = answer("findings: [{verdict: pass}, {verdict: fail}]");
        let difference = answer("findings: [{verdict: pass}]").difference(&actual, &[]);
        assert!(difference.last().unwrap().starts_with('+'), "{difference:?}");
    }
}
