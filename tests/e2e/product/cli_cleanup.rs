//! `haulout cleanup`, in what an operator leaves behind.

use haulout_api::{maintenance::NodeMaintenance, names::HOLDS_ANNOTATION};
use haulout_lab::{Identity, Request};
use k8s_openapi::{
    api::core::v1::Node,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::ResourceExt;
use rustix::process::Signal;
use serde_json::json;

use crate::support::{Site, shell::haulout, steps::*};

const MARKS: &str = "cordon: {taints: [{key: out, effect: NoSchedule}], labels: {out: 'yes'}}\n";

/// Drains each node, and then stops the operator.
async fn abandoned(site: &Site, nodes: &[&str]) {
    let mut operator = site.operator().await;
    site.configure(&format!("{MARKS}{NO_BUDGET}")).await;
    for node in nodes {
        drain(site, node).await;
    }
    let refused = haulout(site, "cleanup --lift -n elsewhere").await.exits(2);
    refused.complains(&["is running in namespace haulout-system", "haulout release"]);
    operator.end_with(Signal::TERM).await;
}

#[tokio::test]
async fn it_lifts_all_that_is_ours_and_nothing_else() {
    let site = Site::new(&["n1", "theirs", "damaged"]).await;
    site.kubectl(&["cordon", "theirs"]).await;
    let before: Node = site.get("n1").await;
    abandoned(&site, &["n1", "theirs", "damaged"]).await;
    site.request_with("unseen", json!({"nodeName": "n1", "reason": "line\none"})).await;
    site.annotate::<Node>("damaged", HOLDS_ANNOTATION, Some("{")).await;
    let finalizers = json!({"finalizers": ["haulout.dev/release", "example.com/audit"]});
    site.patch::<NodeMaintenance>("theirs", json!({"metadata": finalizers})).await;

    let proxy = site.proxy_as(Identity::Admin);
    let list = format!("cleanup --kubeconfig {}", proxy.kubeconfig().display());
    haulout(&site, &list).await.exits(0).prints(&[
        "n1 NodeMaintenance/n1 request,finalizer,hold,slot\n",
        "n1 NodeMaintenance/unseen request line one\n",
    ]);
    assert!(!proxy.requests().iter().any(Request::is_write));
    let json = haulout(&site, "cleanup theirs -o json").await.exits(0).json();
    assert_eq!(json["traces"].as_array().unwrap().len(), 1);
    assert_eq!((&json["traces"][0]["hold"], &json["problems"]), (&json!(true), &json!([])));
    haulout(&site, "cleanup n7 --lift").await.exits(2).complains(&["there is no node n7"]);

    let lifted = haulout(&site, "cleanup --lift").await.exits(1);
    lifted.prints(&["node n1 is back in service", "node theirs stays cordoned"]);
    lifted.complains(&[
        "node damaged is damaged",
        "kubectl annotate node damaged haulout.dev/holds-",
    ]);
    let after: Node = site.get("n1").await;
    assert_eq!((after.labels(), after.annotations()), (before.labels(), before.annotations()));
    assert_eq!(after.spec, before.spec);
    assert!(is_cordoned(&site, "theirs").await && is_cordoned(&site, "damaged").await);
    assert_eq!(site.get::<NodeMaintenance>("theirs").await.finalizers(), ["example.com/audit"]);
    assert_eq!(site.get::<NodeMaintenance>("damaged").await.metadata.deletion_timestamp, None);

    site.annotate::<Node>("damaged", HOLDS_ANNOTATION, None).await;
    haulout(&site, "cleanup --lift").await.exits(0);
    haulout(&site, "cleanup").await.exits(0).prints(&["nothing of Haulout's"]);
    assert_eq!(site.list::<NodeMaintenance>().await.len(), 1);
}

#[tokio::test]
async fn it_needs_neither_the_crd_nor_the_namespace() {
    let site = Site::new(&["n1"]).await;
    abandoned(&site, &["n1"]).await;
    site.patch::<NodeMaintenance>("n1", json!({"metadata": {"finalizers": null}})).await;
    site.delete::<CustomResourceDefinition>("nodemaintenances.haulout.dev").await;
    site.wait_until_gone::<CustomResourceDefinition>("nodemaintenances.haulout.dev").await;

    haulout(&site, "cleanup -n gone").await.exits(0).prints(&["n1 NodeMaintenance/n1 hold\n"]);
    haulout(&site, "cleanup -n gone --lift").await.exits(0);
    assert!(!is_cordoned(&site, "n1").await);
}
