use haulout_lab::{Identity, Lab, eventually, pods::node_of};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{
    Api, ResourceExt,
    api::{EvictParams, ListParams},
};
use serde_json::json;

async fn evict(lab: &Lab, pod: &str) -> Result<(), u16> {
    match Api::<Pod>::default_namespaced(lab.client()).evict(pod, &EvictParams::default()).await {
        Ok(_) => Ok(()),
        Err(kube::Error::Api(status)) => Err(status.code),
        Err(error) => panic!("{error}"),
    }
}

#[tokio::test]
async fn workloads_start_where_they_are_told_and_can_leave() {
    let lab = Lab::start().await;
    lab.add_node("n1").await;
    lab.add_node("n2").await;
    lab.add_node("gpu").taint("gpu", "NoSchedule").allocatable("nvidia.com/gpu", "1").await;
    lab.add_namespace("data").await;
    lab.add_deployment("web", 8).preferring("n1").await;
    lab.add_stateful_set("data/db", 2).preferring("n1").empty_dir().await;
    lab.add_daemon_set("agent").priority_class("system-node-critical").await;
    lab.add_pod("static").on("n1").mirror().await;
    let training =
        lab.add_pod("training").tolerating("gpu").requesting("nvidia.com/gpu", "1").await;
    assert_eq!(node_of(&training), Some("gpu"));
    assert_eq!(lab.pods_on("n1").await.len(), 12);

    lab.kubectl(&["drain", "n1", "--ignore-daemonsets", "--delete-emptydir-data"]).await;
    assert_eq!(lab.pods_on("n1").await.len(), 2);
    eventually("replacements on n2", async || lab.pods_on("n2").await.len() == 11).await;
}

#[tokio::test]
async fn budgets_govern_managed_and_bare_pods() {
    let lab = Lab::start().await;
    lab.add_node("n1").await;
    let first = lab.add_pod("db").on("n1").managed().await;
    lab.add_pod("bare").on("n1").await;
    lab.add_pdb("db").await;
    lab.add_pdb("bare").await;
    lab.add_daemon_set("agent").await;
    assert_eq!(lab.add_pdb("agent").await.status.unwrap().disruptions_allowed, 0);
    assert_eq!(evict(&lab, "db").await, Err(429));
    assert_eq!(evict(&lab, "bare").await, Err(429));

    lab.update_pdb("db", json!({ "maxUnavailable": 1 })).await;
    assert_eq!(evict(&lab, "db").await, Ok(()));
    lab.wait_until_gone::<Pod>("db").await;

    let second = lab.add_pod("db").on("n1").managed().await;
    assert_ne!(first.uid(), second.uid());
    assert_eq!(first.owner_references(), second.owner_references());
}

#[tokio::test]
async fn the_unprivileged_identity_has_only_the_rights_bound_to_it() {
    let lab = Lab::start_api_only().await;
    let nodes = Api::<Node>::all(lab.client_as(Identity::Unprivileged));
    let list = async || nodes.list(&ListParams::default()).await;
    assert!(matches!(list().await, Err(kube::Error::Api(status)) if status.is_forbidden()));

    lab.apply(
        "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: list-nodes}
rules: [{apiGroups: [''], resources: [nodes], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: list-nodes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: list-nodes}
subjects: [{kind: User, name: unprivileged}]
",
    )
    .await;
    eventually("the binding to take effect", list).await;
}

#[tokio::test]
async fn a_custom_resource_can_follow_its_definition() {
    let lab = Lab::start_api_only().await;
    lab.apply(
        "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: boats.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Boat, plural: boats}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
{apiVersion: example.com/v1, kind: Boat, metadata: {name: dinghy}}
",
    )
    .await;
    assert_eq!(lab.kubectl(&["get", "boats", "-o", "name"]).await, "boat.example.com/dinghy\n");
}
