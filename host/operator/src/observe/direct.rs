//! Readings from the API server itself, for when a cache will not do.

use std::sync::Arc;

use haulout_api::{
    migration::StorageMigration,
    names::{QUARANTINE_MAP, SLOTS_MAP, WORKER_LABEL},
    node_drain::NodeDrain,
    storage_nodes::StorageNodeOps,
    worker_drain::WorkerDrain,
};
use haulout_core::{
    budgets::Fleet,
    cluster::{Attachment, Claim, Claims, DisruptionBudget, Node, Pod, Tenancy},
    holds::Owner,
    replacement::HASH_LABEL,
};
use k8s_openapi::{ClusterResourceScope, NamespaceResourceScope};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{GetParams, ListParams},
};

use super::{
    DaemonSet, Filed, Folder, Request, Slim, Slots, StoredJournal, Versioned, fleet::Contenders,
    worker_limits,
};
use crate::api::{self, ApiError};

/// Reads objects as they are now.
#[derive(Clone)]
pub struct Direct {
    /// The connection.
    pub client: Client,
    /// The operator's namespace.
    pub namespace: String,
}

impl Direct {
    /// One cluster-scoped object.
    pub async fn get<T: Slim>(&self, name: &str) -> Result<Option<Versioned<T>>, ApiError>
    where
        T::Raw: Resource<Scope = ClusterResourceScope>,
    {
        Ok(api::call(Api::all(self.client.clone()).get_opt(name)).await?.map(Versioned::of))
    }

    /// The request that has an owner's name, whether or not it has its UID.
    pub async fn request<R: Request>(
        &self,
        owner: &Owner,
    ) -> Result<Option<Versioned<Filed<R>>>, ApiError> {
        let (namespace, name) = owner.address();
        let named = kube::core::Request::new(R::api(self.client.clone(), namespace).resource_url());
        let get = named.get(name, &GetParams::default());
        let get = get.map_err(|error| ApiError::Refused(error.to_string()))?;
        match api::call(self.client.request(get)).await {
            Err(ApiError::NotFound(_)) => Ok(None),
            found => Ok(Some(Versioned::of(found?))),
        }
    }

    /// The ledger.
    pub async fn slots(&self) -> Result<Option<Versioned<Slots>>, ApiError> {
        Ok(api::call(self.in_namespace(&self.namespace).get_opt(SLOTS_MAP))
            .await?
            .map(Versioned::of))
    }

    /// The circuit breaker, unless it may be a later release's.
    pub async fn journal(&self) -> Result<Option<Versioned<StoredJournal>>, ApiError> {
        let found = api::call(self.in_namespace(&self.namespace).get_opt(QUARANTINE_MAP)).await?;
        let found = found.map(Versioned::<StoredJournal>::of);
        match found.as_ref().and_then(|found| found.value.newer.as_ref()) {
            Some(fault) => Err(ApiError::Refused(format!(
                "ConfigMap {QUARANTINE_MAP} {fault}; delete it, which resets the circuit breaker"
            ))),
            None => Ok(found),
        }
    }

    /// The ConfigMaps in the operator's namespace.
    pub async fn folders(&self) -> Result<Vec<Arc<Folder>>, ApiError> {
        list(self.in_namespace(&self.namespace), ListParams::default(), |_| true).await
    }

    /// Every NodeMaintenance.
    pub async fn requests(&self) -> Result<Vec<Arc<Filed>>, ApiError> {
        list(Api::all(self.client.clone()), ListParams::default(), |_| true).await
    }

    /// Every NodeDrain. There are none if their CRD is not installed.
    pub async fn drains(&self) -> Result<Vec<Arc<Filed<NodeDrain>>>, ApiError> {
        self.if_installed().await
    }

    /// Every StorageMigration, likewise.
    pub async fn migrations(&self) -> Result<Vec<Arc<Filed<StorageMigration>>>, ApiError> {
        self.if_installed().await
    }

    /// Every WorkerDrain, likewise.
    pub async fn worker_drains(&self) -> Result<Vec<Arc<Filed<WorkerDrain>>>, ApiError> {
        self.if_installed().await
    }

    /// Every StorageNodeOps, likewise.
    pub async fn operations(&self) -> Result<Vec<Arc<Filed<StorageNodeOps>>>, ApiError> {
        self.if_installed().await
    }

    /// A node's WorkerDrain.
    pub async fn worker_drain(&self, node: &str) -> Result<Option<Arc<WorkerDrain>>, ApiError> {
        Ok(api::call(Api::all(self.client.clone()).get_opt(node)).await?.map(Arc::new))
    }

    /// Every object of a kind. There are none if its CRD is not installed.
    pub async fn if_installed<T: Slim>(&self) -> Result<Vec<Arc<T>>, ApiError> {
        match list(Api::all(self.client.clone()), ListParams::default(), |_| true).await {
            Err(ApiError::NotFound(_)) => Ok(Vec::new()),
            listed => listed,
        }
    }

    /// Every node.
    pub async fn nodes(&self) -> Result<Vec<Arc<Node>>, ApiError> {
        list(Api::all(self.client.clone()), ListParams::default(), |_| true).await
    }

    /// A pod and the name of its node, if it is bound to one.
    pub async fn bound_pod(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Option<(Pod, String)>, ApiError> {
        let found = api::call(self.in_namespace(namespace).get_opt(name)).await?;
        let node = found.as_ref().and_then(Pod::node).map(String::from);
        Ok(found.map(Pod::slim).zip(node))
    }

    /// The pods of a namespace's Deployments that are not on a node.
    pub async fn deployed_elsewhere(
        &self,
        namespace: &str,
        node: &str,
    ) -> Result<Vec<Arc<Pod>>, ApiError> {
        let params = ListParams::default().labels(HASH_LABEL);
        list(self.in_namespace(namespace), params.fields(&format!("spec.nodeName!={node}")), |_| {
            true
        })
        .await
    }

    /// The pods on a node.
    pub async fn pods_on(&self, node: &str) -> Result<Vec<Arc<Pod>>, ApiError> {
        let on_node = ListParams::default().fields(&format!("spec.nodeName={node}"));
        list(Api::all(self.client.clone()), on_node, |_| true).await
    }

    /// The disruption budgets in a namespace, and all its pods.
    pub async fn workloads(
        &self,
        namespace: &str,
    ) -> Result<(Vec<Arc<DisruptionBudget>>, Vec<Arc<Pod>>), ApiError> {
        tokio::try_join!(
            list(self.in_namespace(namespace), ListParams::default(), |_| true),
            list(self.in_namespace(namespace), ListParams::default(), |_| true),
        )
    }

    /// Every bound claim.
    pub async fn claims(&self) -> Result<Claims, ApiError> {
        let all = list::<Claim>(Api::all(self.client.clone()), ListParams::default(), |_| true);
        Ok(super::bound(all.await?))
    }

    /// The budgets and the pods that carry a storage worker's label.
    pub async fn guarded(&self) -> Result<(Vec<Arc<DisruptionBudget>>, Vec<Arc<Pod>>), ApiError> {
        let labelled = || ListParams::default().labels(WORKER_LABEL);
        tokio::try_join!(
            list(Api::all(self.client.clone()), labelled(), |_| true),
            list(Api::all(self.client.clone()), labelled(), |_| true),
        )
    }

    /// Every node, and the work that competes for slots, of which `drains` are known already.
    pub async fn fleet(&self, drains: &[Arc<Filed<NodeDrain>>]) -> Result<Fleet, ApiError> {
        let (nodes, requests) = tokio::try_join!(self.nodes(), self.requests())?;
        // Whoever may not see a vendor's kinds is shown the rest. The ledger has their slots too.
        let (workers, operations, clusters) =
            tokio::join!(self.worker_drains(), self.operations(), self.if_installed());
        let (faulty, planned, external) =
            tokio::join!(self.if_installed(), self.if_installed(), self.if_installed());
        let others = Contenders {
            workers: workers.unwrap_or_default(),
            operations: operations.unwrap_or_default(),
            faulty: faulty.unwrap_or_default(),
            planned: planned.unwrap_or_default(),
            external: external.unwrap_or_default(),
        };
        let worker_limits =
            clusters.ok().filter(|all| !all.is_empty()).map(|it| worker_limits(&it));
        Ok(Fleet {
            worker_limits,
            ..others.fleet(Arc::new(super::roster(nodes)), &requests, drains)
        })
    }

    /// A node's pods and attachments.
    pub async fn occupants(
        &self,
        node: &str,
    ) -> Result<(Vec<Arc<Pod>>, Vec<Arc<Attachment>>), ApiError> {
        // The API cannot select attachments by node.
        let is_here = |raw: &_| Attachment::node(raw) == Some(node);
        let attachments = list(Api::all(self.client.clone()), ListParams::default(), is_here);
        let (mut pods, attachments) = tokio::try_join!(self.pods_on(node), attachments)?;
        pods.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
        Ok((pods, attachments))
    }

    /// Everything on a node, with no cache behind it.
    pub async fn tenancy(&self, node: &str) -> Result<Tenancy, ApiError> {
        let (pods, attachments) = self.occupants(node).await?;
        let mut tenancy = Tenancy { pods, attachments, ..Tenancy::default() };
        for namespace in super::namespaces(&tenancy.pods) {
            let all = ListParams::default;
            let budgets = list(self.in_namespace(&namespace), all(), |_| true).await?;
            tenancy.disruption_budgets.extend(budgets);
            let key = |name: String| (namespace.clone(), name);
            visit::<DaemonSet>(self.in_namespace(&namespace), all(), |raw| {
                tenancy.daemon_sets.insert(key(raw.name_any()));
            })
            .await?;
            visit::<Claim>(self.in_namespace(&namespace), all(), |raw| {
                let claim = key(raw.name_any());
                tenancy.volumes.extend(Claim::slim(raw).volume.map(|volume| (claim, volume)));
            })
            .await?;
        }
        Ok(tenancy)
    }

    fn in_namespace<K>(&self, namespace: &str) -> Api<K>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    {
        Api::namespaced(self.client.clone(), namespace)
    }
}

async fn list<T: Slim>(
    api: Api<T::Raw>,
    params: ListParams,
    is_wanted: impl Fn(&T::Raw) -> bool,
) -> Result<Vec<Arc<T>>, ApiError> {
    let mut all = Vec::new();
    visit::<T>(api, params, |raw| all.extend(is_wanted(&raw).then(|| Arc::new(T::slim(raw)))))
        .await?;
    Ok(all)
}

pub(super) async fn visit<T: Slim>(
    api: Api<T::Raw>,
    params: ListParams,
    mut each: impl FnMut(T::Raw),
) -> Result<(), ApiError> {
    let mut params = params.limit(T::PAGE);
    loop {
        let page = api::call(api.list(&params)).await?;
        page.items.into_iter().for_each(&mut each);
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
}
