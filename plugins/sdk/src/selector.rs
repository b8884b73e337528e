//! Label selectors, matched as Kubernetes matches them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

/// Selects by labels. All of its terms must hold, so an empty one selects everything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    /// Labels that must have these values.
    pub match_labels: BTreeMap<String, String>,
    /// Further conditions.
    pub match_expressions: Vec<Requirement>,
}

impl LabelSelector {
    /// Whether it selects the object whose labels `label` looks up, such as `|key| pod.label(key)`.
    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.match_labels.iter().all(|(key, value)| label(key) == Some(value))
            && self.match_expressions.iter().all(|term| term.accepts(label(&term.key)))
    }
}

/// A condition on one label, in a label selector or a node affinity.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
pub struct Requirement {
    /// The label.
    pub key: String,
    /// How its value relates to `values`.
    pub operator: Operator,
    /// Empty for `Exists` and `DoesNotExist`.
    #[serde(default)]
    pub values: Vec<String>,
}

/// How a [`Requirement`] compares.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
pub enum Operator {
    /// The label has one of the values.
    In,
    /// The label is absent, or has none of the values.
    NotIn,
    /// The label is present.
    Exists,
    /// The label is absent.
    DoesNotExist,
    /// The label is an integer greater than the one value. Node affinities only.
    Gt,
    /// The label is an integer less than the one value. Node affinities only.
    Lt,
}

impl Requirement {
    /// Whether a label with this value, or an absent one, meets the condition.
    pub fn accepts(&self, value: Option<&str>) -> bool {
        let is_listed = || self.values.iter().any(|listed| Some(listed.as_str()) == value);
        let integers = || match self.values.as_slice() {
            [bound] => value?.parse::<i64>().ok().zip(bound.parse::<i64>().ok()),
            _ => None,
        };
        match self.operator {
            Operator::In => is_listed(),
            Operator::NotIn => !is_listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => integers().is_some_and(|(value, bound)| value > bound),
            Operator::Lt => integers().is_some_and(|(value, bound)| value < bound),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Operator::{DoesNotExist, Exists, Gt, In, Lt, NotIn};
    use super::*;

    #[test]
    fn operators_treat_absent_and_odd_labels_as_kubernetes_does() {
        let labels = [None, Some("4"), Some("8"), Some("16"), Some("many")];
        for (operator, accepted) in [
            (In, [false, false, true, false, false]),
            (NotIn, [true, true, false, true, true]),
            (Exists, [false, true, true, true, true]),
            (DoesNotExist, [true, false, false, false, false]),
            (Gt, [false, false, false, true, false]),
            (Lt, [false, true, false, false, false]),
        ] {
            let requirement =
                Requirement { key: "gpus".into(), operator, values: vec!["8".into()] };
            assert_eq!(labels.map(|label| requirement.accepts(label)), accepted, "{operator:?}");
        }
    }

    #[test]
    fn an_empty_selector_selects_everything() {
        assert!(LabelSelector::default().matches(|_| None));
    }
}
