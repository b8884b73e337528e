//! Builders for the objects that tests need.
//!
//! Each comes from a `Lab::add_…` method. Awaiting it creates the object, waits until it has
//! settled, and returns it.

mod budget;
mod node;
mod volume;
mod workload;

use k8s_openapi::api::core::v1::Namespace;
use serde_json::{Value, json};

pub use self::{
    budget::BudgetBuilder, node::NodeBuilder, volume::VolumeBuilder, workload::Workload,
};
use crate::Lab;

impl Lab {
    /// Creates a namespace.
    pub async fn add_namespace(&self, name: &str) -> Namespace {
        self.create(name, json!({})).await
    }
}

/// Appends to a list that may not exist yet.
fn push(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}
