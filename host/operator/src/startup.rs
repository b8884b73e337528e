//! What must be in place before the operator can work, and how to put it there.

use futures::future::try_join_all;
use haulout_api::{maintenance::NodeMaintenance, names::SLOTS_MAP};
use haulout_core::slots::Ledger;
use k8s_openapi::api::{
    authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec},
    core::v1::ConfigMap,
};
use kube::{
    Api, Client,
    api::{ListParams, PostParams},
};

use crate::{
    api::{self, ApiError},
    effects,
};

/// The API group, resource and verbs of each right that the operator needs across the cluster.
const CLUSTER_RIGHTS: [(&str, &str, &[&str]); 10] = [
    ("haulout.dev", "nodemaintenances", &["get", "list", "watch", "patch"]),
    ("haulout.dev", "nodemaintenances/status", &["update"]),
    ("", "nodes", &["get", "list", "watch", "patch"]),
    ("", "pods", &["list", "watch"]),
    ("", "pods/eviction", &["create"]),
    ("", "persistentvolumeclaims", &["list", "watch"]),
    ("apps", "daemonsets", &["list", "watch"]),
    ("policy", "poddisruptionbudgets", &["list", "watch"]),
    ("storage.k8s.io", "volumeattachments", &["list", "watch"]),
    ("events.k8s.io", "events", &["create"]),
];

/// Likewise, in its own namespace.
const NAMESPACE_RIGHTS: [(&str, &str, &[&str]); 2] = [
    ("", "configmaps", &["get", "list", "watch", "create", "update"]),
    ("coordination.k8s.io", "leases", &["get", "create", "update"]),
];

/// Why the operator cannot start yet.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unready {
    #[error("{0}; check the kubeconfig's server and credentials, and the network")]
    Api(#[from] ApiError),
    #[error("the operator lacks the right to {}; grant that to the account it runs as", .0.join("; "))]
    Rights(Vec<String>),
    #[error("{}", api::CRD_MISSING)]
    Crd,
    #[error(
        "namespace {0} does not exist; run `kubectl create namespace {0}`, or pass --namespace"
    )]
    Namespace(String),
}

/// Checks the connection, the rights, the CRD and the namespace, and creates an empty ledger.
pub(crate) async fn prepare(client: &Client, namespace: &str) -> Result<(), Unready> {
    let rights = (CLUSTER_RIGHTS.iter().map(|right| (right, None)))
        .chain(NAMESPACE_RIGHTS.iter().map(|right| (right, Some(namespace))));
    let missing =
        try_join_all(rights.map(|(right, scope)| missing_verbs(client, right, scope))).await?;
    let missing: Vec<String> = missing.into_iter().flatten().collect();
    if !missing.is_empty() {
        return Err(Unready::Rights(missing));
    }
    let requests: Api<NodeMaintenance> = Api::all(client.clone());
    match api::call(requests.list_metadata(&ListParams::default().limit(1))).await {
        Err(ApiError::NotFound(_)) => return Err(Unready::Crd),
        listed => listed?,
    };
    let maps: Api<ConfigMap> = Api::namespaced(client.clone(), namespace);
    if api::call(maps.get_opt(SLOTS_MAP)).await?.is_some() {
        return Ok(());
    }
    match api::call(maps.create(&api::post_params(), &effects::ledger_map(&Ledger::default())))
        .await
    {
        Ok(_) | Err(ApiError::Conflict(_)) => Ok(()),
        Err(ApiError::NotFound(_)) => Err(Unready::Namespace(namespace.into())),
        Err(error) => Err(error.into()),
    }
}

/// Describes the part of a right that is missing, as in `list, watch pods`.
async fn missing_verbs(
    client: &Client,
    &(group, path, verbs): &(&str, &str, &[&str]),
    namespace: Option<&str>,
) -> Result<Option<String>, ApiError> {
    let reviews: Api<SelfSubjectAccessReview> = Api::all(client.clone());
    let (resource, subresource) = path.split_once('/').map_or((path, None), |(r, s)| (r, Some(s)));
    let mut missing = Vec::new();
    for &verb in verbs {
        let attributes = ResourceAttributes {
            group: Some(group.into()),
            resource: Some(resource.into()),
            subresource: subresource.map(Into::into),
            namespace: namespace.map(Into::into),
            verb: Some(verb.into()),
            ..ResourceAttributes::default()
        };
        let spec = SelfSubjectAccessReviewSpec {
            resource_attributes: Some(attributes),
            non_resource_attributes: None,
        };
        let review = SelfSubjectAccessReview { spec, ..SelfSubjectAccessReview::default() };
        let review = api::call(reviews.create(&PostParams::default(), &review)).await?;
        if !review.status.is_some_and(|status| status.allowed) {
            missing.push(verb);
        }
    }
    let group = if group.is_empty() { String::new() } else { format!(" ({group})") };
    let scope = namespace.map(|namespace| format!(" in {namespace}")).unwrap_or_default();
    Ok((!missing.is_empty()).then(|| format!("{} {path}{group}{scope}", missing.join(", "))))
}
