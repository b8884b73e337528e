//! Holds a node while it carries a freeze label.

use haulout_sdk::{Answer, Plugin, Preflight, Request, Result};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct ChangeFreeze {
    /// The label that freezes a node. The default is `example.com/freeze`.
    label: Option<String>,
    /// The names of nodes that may go anyway.
    #[serde(default)]
    exempt: Vec<String>,
}

impl Plugin for ChangeFreeze {}

impl Preflight for ChangeFreeze {
    fn check(&self, Request { node, .. }: &Request) -> Result<Answer> {
        let label = self.label.as_deref().unwrap_or("example.com/freeze");
        if node.label(label).is_none() || self.exempt.contains(&node.name) {
            return Ok(Answer::pass());
        }
        let fix = format!("remove its label {label}, or list it under `exempt`");
        Ok(Answer::fail(format!("{} is under a change freeze: {fix}", node.name)))
    }
}

haulout_sdk::export_preflight!(ChangeFreeze);

#[cfg(test)]
mod tests {
    use haulout_sdk::Verdict;
    use haulout_sdk::testing::{Host, json, node};

    use super::ChangeFreeze;

    #[test]
    fn a_frozen_node_is_held_unless_exempt() {
        let mut host = Host::new(node("worker-1").label("example.com/freeze", "q4"));
        let mut verdict = |settings| host.check::<ChangeFreeze>(settings).unwrap().verdict();

        assert_eq!(verdict(json!({})), Verdict::Fail);
        assert_eq!(verdict(json!({"exempt": ["worker-1"]})), Verdict::Pass);
        assert_eq!(verdict(json!({"label": "example.com/other"})), Verdict::Pass);
    }
}
