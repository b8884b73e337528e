//! Which nodes a pod may run on, whatever room they have.

use std::collections::BTreeMap;

use haulout_sdk::selector::{Operator, Requirement};
use serde::Deserialize;

use crate::node::{Node, Taint};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Placement {
    /// From the pod's node selector, its affinity and its volumes. All must match.
    selectors: Vec<NodeSelector>,
    tolerations: Vec<Toleration>,
}

impl Placement {
    pub fn tolerating(tolerations: Vec<Toleration>) -> Self {
        Self { selectors: Vec::new(), tolerations }
    }

    pub fn require(&mut self, selector: Option<NodeSelector>) {
        self.selectors.extend(selector);
    }

    pub fn selector_count(&self) -> usize {
        self.selectors.len()
    }

    pub fn allows(&self, node: &Node) -> bool {
        self.selectors.iter().all(|selector| selector.terms.iter().any(|term| term.matches(node)))
            && node.hard_taints().all(|taint| self.tolerations.iter().any(|t| t.tolerates(taint)))
    }

    /// Whether the pod can run only on this node, and so will wait for it to come back.
    ///
    /// The value decides and not the key, because each local-storage driver has a key of its own.
    pub fn is_tied_to(&self, name: &str, hostname: Option<&str>) -> bool {
        let names_node = |requirement: &Requirement| {
            requirement.operator == Operator::In
                && requirement
                    .values
                    .iter()
                    .all(|value| value == name || Some(&**value) == hostname)
        };
        let pins =
            |term: &Term| term.match_expressions.iter().chain(&term.match_fields).any(names_node);
        self.selectors.iter().any(|selector| selector.terms.iter().all(pins))
    }
}

/// Matches a node if any of its terms does.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct NodeSelector {
    #[serde(rename = "nodeSelectorTerms")]
    terms: Vec<Term>,
}

impl NodeSelector {
    /// The equivalent of a pod's `nodeSelector`, unless that is empty.
    pub fn of_labels(labels: &BTreeMap<String, String>) -> Option<Self> {
        let requirements = labels.iter().map(|(key, value)| Requirement {
            key: key.clone(),
            operator: Operator::In,
            values: vec![value.clone()],
        });
        let term = Term { match_expressions: requirements.collect(), match_fields: Vec::new() };
        (!labels.is_empty()).then(|| Self { terms: vec![term] })
    }
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Term {
    match_expressions: Vec<Requirement>,
    /// `metadata.name` is the only field that Kubernetes allows here.
    match_fields: Vec<Requirement>,
}

impl Term {
    /// Unlike an empty label selector, an empty term matches nothing.
    fn matches(&self, node: &Node) -> bool {
        *self != Self::default()
            && self.match_expressions.iter().all(|label| label.accepts(node.label(&label.key)))
            && self.match_fields.iter().all(|field| field.accepts(Some(node.name())))
    }
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
pub struct Toleration {
    key: String,
    operator: String,
    value: String,
    effect: String,
}

impl Toleration {
    fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && match self.operator.as_str() {
                "" | "Equal" => self.value == taint.value,
                operator => operator == "Exists",
            }
    }
}
