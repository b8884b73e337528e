//! Holds a node until its change ticket is approved.
//!
//! A ConfigMap maps node names to ticket numbers, and an HTTP API knows each ticket's state.
//!
//! ```yaml
//! plugins:
//!   - name: tickets
//!     source: file:tickets.wasm
//!     grants:
//!       kubernetes: [{apiGroups: [""], resources: [configmaps], verbs: [get], namespaces: [ops]}]
//!       http: [{name: api, url: "https://changes.example.com/api"}]
//! ```

use std::collections::BTreeMap;

use haulout_sdk::kubernetes::CONFIG_MAPS;
use haulout_sdk::{Answer, Need, Plugin, Preflight, Request, Result, http};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Tickets {
    /// The namespace of the ConfigMap.
    namespace: String,
    /// The ConfigMap whose keys are node names and whose values are ticket numbers.
    config_map: String,
}

impl Default for Tickets {
    fn default() -> Self {
        Self { namespace: "ops".into(), config_map: "change-tickets".into() }
    }
}

#[derive(Deserialize)]
struct ConfigMap {
    #[serde(default)]
    data: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Ticket {
    state: String,
}

impl Plugin for Tickets {
    fn needs() -> Vec<Need> {
        vec![Need::get(CONFIG_MAPS), Need::http("api")]
    }
}

impl Preflight for Tickets {
    fn check(&self, Request { node, .. }: &Request) -> Result<Answer> {
        let Self { namespace, config_map } = self;
        let index: Option<ConfigMap> = CONFIG_MAPS.in_namespace(namespace).get(config_map)?;
        let Some(number) = index.and_then(|mut index| index.data.remove(&node.name)) else {
            let fix = format!("add its number to ConfigMap {namespace}/{config_map}");
            return Ok(Answer::fail(format!("{} has no change ticket: {fix}", node.name)));
        };
        let ticket: Ticket = http::get("api", "/tickets").query("number", &number).fetch()?;
        Ok(match ticket.state.as_str() {
            "approved" => Answer::pass(),
            state => Answer::wait(format!("ticket {number} is {state} and needs approval")),
        })
    }
}

haulout_sdk::export_preflight!(Tickets);

#[cfg(test)]
mod tests {
    use haulout_sdk::Verdict;
    use haulout_sdk::testing::{Host, json, node, object};

    use super::*;

    fn host(name: &str, status: u16, state: &str) -> Host {
        let index = object(CONFIG_MAPS, "change-tickets").namespace("ops");
        Host::new(node(name)).object(index.with(json!({"data": {"worker-1": "CHG-7"}}))).reply(
            "api",
            "/tickets",
            status,
            json!({"state": state}),
        )
    }

    fn check(mut host: Host) -> Result<Answer> {
        host.check::<Tickets>(json!({}))
    }

    #[test]
    fn only_an_approved_ticket_lets_the_node_go() {
        assert_eq!(check(host("worker-1", 200, "approved")).unwrap(), Answer::pass());
        let open = check(host("worker-1", 200, "open")).unwrap();
        assert_eq!(open, Answer::wait("ticket CHG-7 is open and needs approval"));
        assert_eq!(check(host("worker-2", 200, "approved")).unwrap().verdict(), Verdict::Fail);
    }

    #[test]
    fn a_failing_api_is_an_error() {
        assert!(check(host("worker-1", 503, "approved")).is_err());
    }
}
