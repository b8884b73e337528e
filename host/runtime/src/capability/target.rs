//! The `target` interface: the node in question, which needs no grant.

use std::sync::Arc;

use haulout_api::units::ByteSize;
use serde::Deserialize;

use super::{Cluster, Host, cluster::ReadError};
use crate::wit::{
    self,
    imports::{kubernetes::Query, target},
};

/// What the caller already knows about the node in question. It is consulted only if the plugin
/// asks, on the calling task, and must not block.
pub trait Target: Send + Sync {
    /// The pods bound to the node, sorted by namespace and name.
    fn pods(&self) -> Vec<wit::Resident>;

    /// The names of the other nodes that have a slot.
    fn departing_nodes(&self) -> Vec<String>;

    /// The backends that have a member on the node, or why that cannot be known.
    fn storage(&self) -> Result<Vec<wit::View>, String>;
}

/// The node that a call is about.
pub(crate) struct Question {
    name: String,
    uid: String,
    pub(super) target: Arc<dyn Target>,
}

impl Question {
    pub fn new(node: &wit::Node, target: Arc<dyn Target>) -> Self {
        Self { name: node.name.clone(), uid: node.uid.clone(), target }
    }

    async fn node_object(&self, cluster: &Cluster, limit: ByteSize) -> Result<String, ReadError> {
        #[derive(Deserialize)]
        struct Node {
            metadata: Metadata,
        }
        #[derive(Deserialize)]
        struct Metadata {
            uid: String,
        }

        let name = &self.name;
        let node = (cluster.get("/api/v1/nodes", name, limit).await?)
            .ok_or_else(|| ReadError::Failed(format!("the node {name} no longer exists")))?;
        if serde_json::from_str::<Node>(&node)?.metadata.uid != self.uid {
            return Err(ReadError::Failed(format!("the node {name} was replaced by a namesake")));
        }
        Ok(node)
    }

    async fn pod_objects(
        &self,
        cluster: &Cluster,
        limit: ByteSize,
    ) -> Result<Vec<String>, ReadError> {
        let mut query = Query {
            label_selector: None,
            field_selector: Some(format!("spec.nodeName={}", self.name)),
            limit: None,
            cursor: None,
        };
        let mut pods = Vec::new();
        loop {
            let page = cluster.list("/api/v1/pods", &query, limit).await?;
            pods.extend(page.items);
            if pods.iter().map(String::len).sum::<usize>() > limit.get() {
                return Err(ReadError::TooLarge(limit));
            }
            query.cursor = page.next;
            if query.cursor.is_none() {
                break;
            }
        }
        // Pods name their node without its UID. Checking it last covers the whole listing.
        self.node_object(cluster, limit).await?;
        Ok(pods)
    }
}

impl target::Host for Host {
    fn pods(&mut self) -> wasmtime::Result<Vec<wit::Resident>> {
        Ok(self.question("target")?.target.pods())
    }

    fn departing_nodes(&mut self) -> wasmtime::Result<Vec<String>> {
        self.reads.departing_nodes = true;
        Ok(self.question("target")?.target.departing_nodes())
    }

    async fn node_object(&mut self) -> wasmtime::Result<Result<String, String>> {
        self.reads.target_objects = true;
        let read =
            self.question("target")?.node_object(self.access.cluster()?, self.limits().memory);
        for_guest(read.await)
    }

    async fn pod_objects(&mut self) -> wasmtime::Result<Result<Vec<String>, String>> {
        self.reads.target_objects = true;
        let read =
            self.question("target")?.pod_objects(self.access.cluster()?, self.limits().memory);
        for_guest(read.await)
    }
}

fn for_guest<T>(result: Result<T, ReadError>) -> wasmtime::Result<Result<T, String>> {
    Ok(match result {
        Ok(value) => Ok(value),
        Err(error) => Err(error.into_message()?),
    })
}
