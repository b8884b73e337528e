//! What to tell the author of a request before it is stored.
//!
//! This only brings the news sooner: the workflow is safe with any spec that the schema accepts.

use std::sync::Arc;

use haulout_api::{config::nearest, maintenance::NodeMaintenanceSpec};

use crate::{cluster::Pod, text};

/// What the cluster has under the node name in a request.
#[derive(Debug, Clone)]
pub enum Site<'a> {
    /// The node is there.
    Found {
        /// Its pods.
        pods: &'a [Arc<Pod>],
        /// The names of the other requests for it.
        other_requests: Vec<&'a str>,
    },
    /// There is no such node. These are the names that there are.
    Missing(Vec<&'a str>),
    /// Nothing is known, or it no longer matters because the request is already stored.
    Unknown,
}

/// The warnings with which a spec is accepted, or why it is refused.
pub fn vet(spec: &NodeMaintenanceSpec, site: &Site) -> Result<Vec<String>, String> {
    let node = &spec.node_name;
    if let Some(fault) = spec.drain.fault() {
        return Err(format!("spec.drain.{fault}"));
    }
    let (pods, other_requests) = match site {
        Site::Found { pods, other_requests } => (pods, other_requests),
        Site::Missing(names) => {
            let advice = nearest(node, names).map_or_else(
                || "check the name with `kubectl get nodes`".into(),
                |name| format!("did you mean {name:?}?"),
            );
            return Err(format!("spec.nodeName: there is no node {node}; {advice}"));
        }
        Site::Unknown => return Ok(Vec::new()),
    };
    let mut warnings = Vec::new();
    if !other_requests.is_empty() {
        warnings.push(format!(
            "node {node} is also wanted by {}, and stays out until every request is deleted",
            text::list(other_requests)
        ));
    }
    if let Some(selector) = &spec.drain.pod_selector
        && !pods.is_empty()
        && !pods.iter().any(|pod| selector.matches(&pod.labels))
    {
        warnings.push(format!(
            "spec.drain.podSelector selects no pod on node {node}, so none will be evicted"
        ));
    }
    Ok(warnings)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::pod;

    fn spec(node: &str, labels: &Value) -> NodeMaintenanceSpec {
        let drain = json!({"podSelector": {"matchLabels": labels}});
        serde_json::from_value(json!({"nodeName": node, "drain": drain})).unwrap()
    }

    #[test]
    fn a_missing_node_gets_a_suggestion_but_never_the_list() {
        let site = Site::Missing(vec!["worker-1", "control"]);
        let refusal = |node| vet(&spec(node, &json!({})), &site).unwrap_err();
        assert!(refusal("wroker-1").ends_with(r#"no node wroker-1; did you mean "worker-1"?"#));
        assert!(refusal("gpu").ends_with("check the name with `kubectl get nodes`"));
    }

    #[test]
    fn a_selector_that_no_pod_could_match_is_refused_wherever_the_node_is() {
        let refusal = vet(&spec("n1", &json!({"app": "web, db"})), &Site::Unknown).unwrap_err();
        assert!(refusal.starts_with("spec.drain.podSelector.matchLabels.app: "), "{refusal}");
    }

    #[test]
    fn surprises_are_warned_of() {
        let pods = [Arc::new(pod("web-1"))];
        let warnings = |app, pods, other_requests| {
            vet(&spec("n1", &json!({"app": app})), &Site::Found { pods, other_requests }).unwrap()
        };
        assert!(warnings("web", &pods, vec![]).is_empty());
        assert!(warnings("db", &[], vec![]).is_empty());
        let both = warnings("db", &pods, vec!["kernel"]);
        assert!(both[0].contains("also wanted by kernel") && both[1].contains("selects no pod"));
    }
}
