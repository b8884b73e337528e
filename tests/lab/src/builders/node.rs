//! Nodes.

use futures::future::LocalBoxFuture;
use k8s_openapi::api::core::v1::Node;
use serde_json::{Value, json};

use super::push;
use crate::{
    Lab,
    annotations::Health,
    simulation::{default_resources, ready_condition},
};

impl Lab {
    /// A Ready node with 32 CPUs, 128 GiB of memory and room for 250 pods.
    pub fn add_node(&self, name: &str) -> NodeBuilder<'_> {
        let manifest = json!({
            "metadata": { "labels": { "kubernetes.io/hostname": name, "kubernetes.io/os": "linux" } },
            "status": { "capacity": default_resources(), "conditions": [ready_condition(Health::Ready)] },
        });
        NodeBuilder { lab: self, name: name.to_owned(), manifest }
    }
}

/// See [`Lab::add_node`].
#[must_use = "nothing is created until this is awaited"]
pub struct NodeBuilder<'a> {
    lab: &'a Lab,
    name: String,
    manifest: Value,
}

impl NodeBuilder<'_> {
    /// Adds a label.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.manifest["metadata"]["labels"][key] = json!(value);
        self
    }

    /// Adds an annotation.
    pub fn annotation(mut self, key: &str, value: &str) -> Self {
        self.manifest["metadata"]["annotations"][key] = json!(value);
        self
    }

    /// Adds a taint with no value.
    pub fn taint(mut self, key: &str, effect: &str) -> Self {
        push(&mut self.manifest["spec"]["taints"], json!({ "key": key, "effect": effect }));
        self
    }

    /// Sets how much of a resource, such as `cpu` or `nvidia.com/gpu`, the node offers.
    pub fn allocatable(mut self, resource: &str, amount: &str) -> Self {
        // The API server derives allocatable from capacity.
        self.manifest["status"]["capacity"][resource] = json!(amount);
        self
    }

    /// Starts the node cordoned, as if by hand.
    pub fn cordoned(mut self) -> Self {
        self.manifest["spec"]["unschedulable"] = json!(true);
        self
    }
}

impl<'a> IntoFuture for NodeBuilder<'a> {
    type Output = Node;
    type IntoFuture = LocalBoxFuture<'a, Node>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { self.lab.create(&self.name, self.manifest).await })
    }
}
