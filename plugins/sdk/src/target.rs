//! The node that the current question is about. Needs no grant.

use serde::de::DeserializeOwned;

pub use crate::bindings::wit::target::Resident;
use crate::{Context, Error, Pod, Result, imports};

/// The pods bound to the node, sorted by namespace and name.
pub fn pods() -> Vec<Resident> {
    imports::target::pods()
}

/// The pods that the drain would evict.
pub fn leaving_pods() -> Vec<Pod> {
    pods().into_iter().filter(|resident| resident.leaves).map(|resident| resident.pod).collect()
}

/// The other nodes that are out of service or about to be, cordoned or not.
///
/// A check that counts spare nodes must leave these out.
pub fn departing_nodes() -> Vec<String> {
    imports::target::departing_nodes()
}

/// The whole Node, read from the API server into any type that names the fields you want.
pub fn node_object<T: DeserializeOwned>() -> Result<T> {
    let json =
        imports::target::node_object().map_err(Error::msg).context("cannot read the node")?;
    serde_json::from_str(&json).context("cannot decode the node")
}

/// Every whole Pod bound to the node, read from the API server.
pub fn pod_objects<T: DeserializeOwned>() -> Result<Vec<T>> {
    let pods = imports::target::pod_objects().map_err(Error::msg);
    let pods = pods.context("cannot read the node's pods")?.into_iter();
    pods.map(|json| serde_json::from_str(&json).context("cannot decode a pod")).collect()
}
