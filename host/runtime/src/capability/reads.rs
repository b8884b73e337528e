//! What an answer depends on.

use std::collections::BTreeSet;

use crate::wit::imports::kubernetes;

/// Each collection costs the operator a watch, so a plugin does not get to name any number.
const MAX_COLLECTIONS: usize = 64;

/// What a plugin read during a call. When any of it changes, so may the answer.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Reads {
    /// The collections that it read from, whether or not the cluster serves them.
    pub collections: BTreeSet<Collection>,
    /// Whether it asked which other nodes have a slot.
    pub departing_nodes: bool,
    /// Whether it read the whole Node or its whole Pods.
    pub target_objects: bool,
    /// Whether it read something that no watch will report: HTTP, files, storage, or more
    /// collections than are recorded.
    pub unwatchable: bool,
}

/// A kind of Kubernetes object, and where it was looked for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Collection {
    /// Such as `v1` or `policy/v1`.
    pub api_version: String,
    /// The plural name, such as `pods`.
    pub resource: String,
    /// None for the whole cluster.
    pub namespace: Option<String>,
}

impl Collection {
    pub(super) fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }
}

impl From<kubernetes::Collection> for Collection {
    fn from(collection: kubernetes::Collection) -> Self {
        let kubernetes::Collection { api_version, resource, namespace } = collection;
        Self { api_version, resource, namespace }
    }
}

impl Reads {
    pub(super) fn record(&mut self, collection: Collection) {
        if self.collections.len() < MAX_COLLECTIONS {
            self.collections.insert(collection);
        } else if !self.collections.contains(&collection) {
            self.unwatchable = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_collection_too_many_is_unwatchable() {
        let pods_in = |n: usize| Collection {
            api_version: "v1".into(),
            resource: "pods".into(),
            namespace: Some(n.to_string()),
        };
        let mut reads = Reads::default();
        (0..MAX_COLLECTIONS).chain([0]).for_each(|n| reads.record(pods_in(n)));
        assert!(!reads.unwatchable);

        reads.record(pods_in(MAX_COLLECTIONS));
        assert!(reads.unwatchable);
        assert_eq!(reads.collections.len(), MAX_COLLECTIONS);
    }
}
