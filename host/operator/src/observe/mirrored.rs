//! The vendor's resources that show a backend.

use std::{collections::BTreeMap, fmt::Debug, sync::Arc};

use haulout_api::{config, storage_nodes::StorageCluster};
use kube::{Resource, ResourceExt, core::DeserializeGuard};
use serde::de::DeserializeOwned;

use super::{Address, Slim, Topic, filed::unguarded};

/// One of them, unless it cannot be read.
#[derive(Debug)]
pub struct Mirrored<R>(pub Option<Arc<R>>);

impl<R> Mirrored<R> {
    /// Those that can be read.
    pub fn readable(all: &[Arc<Self>]) -> Vec<Arc<R>> {
        all.iter().filter_map(|mirrored| mirrored.0.clone()).collect()
    }
}

impl<R> Slim for Mirrored<R>
where
    R: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    type Raw = DeserializeGuard<R>;

    fn slim(raw: Self::Raw) -> Self {
        Self(unguarded(raw).ok().map(Arc::new))
    }

    fn topics(_: &Address, _: Option<&Self>, _: Option<&Self>) -> Vec<Topic> {
        let sets_limit = R::kind(&()) == StorageCluster::kind(&());
        [Topic::Mirror].into_iter().chain(sets_limit.then_some(Topic::Fleet)).collect()
    }
}

/// The worker limit of each StorageCluster.
pub fn worker_limits(
    all: &[Arc<Mirrored<StorageCluster>>],
) -> BTreeMap<config::StorageCluster, u32> {
    let limits = all.iter().flat_map(|mirrored| &mirrored.0).map(|cluster| {
        let (namespace, name) = (cluster.namespace().unwrap_or_default(), cluster.name_any());
        (config::StorageCluster { namespace, name }, cluster.worker_limit())
    });
    limits.collect()
}
