//! From the StorageNode that an operation names to a backend's member and its worker.

use std::sync::Arc;

use haulout_api::{
    status::{Blocker, ObjectMeta},
    storage_nodes::{StorageNode, StorageNodeOps, StorageNodeSet},
};

use crate::{storage::Backend, text};

/// The StorageNodeSets and StorageNodes in one namespace.
#[derive(Debug, Clone, Default)]
pub struct Estate {
    /// The sets.
    pub sets: Vec<Arc<StorageNodeSet>>,
    /// The storage nodes.
    pub nodes: Vec<Arc<StorageNode>>,
}

/// Why an operation has no member.
pub(super) enum Unbound {
    /// The vendor's operator is in charge, so nothing may be written.
    Theirs,
    Waiting(Blocker),
}

fn is_named(meta: &ObjectMeta, name: &str) -> bool {
    meta.name.as_deref() == Some(name)
}

impl Estate {
    /// The backend, and its id for the member.
    pub(super) fn resolve<'a>(
        &'a self,
        ops: &StorageNodeOps,
        backends: &'a [Backend],
    ) -> Result<(&'a Backend, &'a str), Unbound> {
        let namespace = ops.metadata.namespace.as_deref().unwrap_or_default();
        let linked = backends.iter().filter_map(|backend| {
            let cluster =
                backend.storage_cluster.as_ref().filter(|it| it.namespace == namespace)?;
            Some((backend, &cluster.name))
        });
        let wait = |kind, name: &str, reason, message: &str| {
            let mut managed = linked.clone().map(|(backend, _)| backend.manage).peekable();
            if managed.peek().is_some() && !managed.any(|is_managed| is_managed) {
                return Unbound::Theirs;
            }
            Unbound::Waiting(text::blocker(kind, name, reason, message))
        };
        let name = &ops.spec.storage_node_ref;
        let node =
            self.nodes.iter().find(|node| is_named(&node.metadata, name)).ok_or_else(|| {
                let message = format!(
                    "there is none of that name; see `kubectl get storagenodes -n {namespace}`"
                );
                wait("StorageNode", name, "StorageNodeNotFound", &message)
            })?;
        let set_name = &node.spec.storage_node_set_ref;
        let set =
            self.sets.iter().find(|set| is_named(&set.metadata, set_name)).ok_or_else(|| {
                let message =
                    format!("StorageNode {name} belongs to it, but it does not exist; create it");
                wait("StorageNodeSet", set_name, "StorageNodeSetNotFound", &message)
            })?;
        let cluster = &set.spec.cluster_name;
        let (backend, _) = linked.clone().find(|(_, name)| *name == cluster).ok_or_else(|| {
            let message = "no entry under `backends` serves it; name it in one's `storageCluster`";
            wait("StorageCluster", cluster, "BackendMissing", message)
        })?;
        if !backend.manage {
            return Err(Unbound::Theirs);
        }
        let id =
            node.status.as_ref().map(|status| status.uuid.as_str()).filter(|id| !id.is_empty());
        let message =
            "it has no status.uuid, as no storage node has been found for it on its worker";
        Ok((backend, id.ok_or_else(|| wait("StorageNode", name, "StorageNodeUnknown", message))?))
    }
}
