//! The ValidationRequest workflow.
//!
//! ```text
//! Pending ──nodes ready──► Running ──► Succeeded: the gate is lifted
//!    └─────── deadline ───────┴──────► Failed: it stays until the request is deleted, or the node
//!                                              passes the same tests for another
//! ```
//!
//! The gate is a hold like any other, so passing lifts nothing that someone else has set.

mod attempts;
mod gate;
mod groups;
mod manifest;
pub mod newcomers;
mod report;
mod step;

use std::sync::Arc;

use haulout_api::{
    maintenance::NodeMaintenanceStatus,
    names::TRIGGER_LABEL,
    validation::{TestObject, ValidationRequest},
};
use jiff::Timestamp;
pub use report::{must_store, notices};
use serde_json::{Value, json};
pub use step::step;

use crate::{cluster::Node, work::Address};

/// The `kind` under which this workflow owns holds.
pub const KIND: &str = "ValidationRequest";
const API_VERSION: &str = "nvsentinel.nvidia.com/v1alpha1";

/// What the configured criteria say of a node.
#[derive(Debug, Clone)]
pub struct Readiness {
    /// The node, as it was then.
    pub node: Arc<Node>,
    /// The revision of the configuration.
    pub revision: u64,
    /// When they were evaluated.
    pub at: Timestamp,
    /// The first that is not met, or why it cannot be told whether all are.
    pub unmet: Result<Option<String>, String>,
}

impl Readiness {
    /// Criteria may turn on the time, or on objects that are not watched.
    pub const RECHECK: std::time::Duration = std::time::Duration::from_secs(10);

    /// Whether it still stands.
    pub fn is_current(&self, node: &Node, revision: u64, now: Timestamp) -> bool {
        (&*self.node, self.revision) == (node, revision)
            && (self.unmet == Ok(None) || now < crate::effect::after(self.at, Self::RECHECK))
    }
}

/// Where the request of this name is.
pub fn address(name: &str) -> Address {
    Address::new(API_VERSION, "validationrequests", None, name)
}

/// The request that a release waits for, if any.
pub fn awaited(status: &NodeMaintenanceStatus) -> Option<Address> {
    status.validation.as_ref().map(|pending| address(&pending.name))
}

/// The providers' objects that a request's next step needs.
pub fn wanted_objects(resource: &ValidationRequest) -> Vec<Address> {
    resource.checkpoint().iter().flat_map(|it| &it.objects).map(address_of).collect()
}

fn address_of(object: &TestObject) -> Address {
    Address::new(&object.api_version, &object.resource, Some(&object.namespace), &object.name)
}

/// A request that the operator makes for work of the kind `trigger`.
pub(crate) fn request(name: &str, trigger: &str, nodes: &[String], tests: &[String]) -> Value {
    let nodes: Vec<Value> = nodes.iter().map(|name| json!({"name": name})).collect();
    json!({
        "apiVersion": API_VERSION,
        "kind": KIND,
        "metadata": {"name": name, "labels": {TRIGGER_LABEL: trigger}},
        "spec": {"nodes": nodes, "tests": tests},
    })
}
