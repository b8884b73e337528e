//! The CRDs of the node-drain controller, beside a vendor that defines NodeDrain too.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, api::PostParams};
use serde_json::{Value, json};

use super::release::Release;
use crate::support::{
    NAMESPACE, Site,
    chart::{CHART, helm_path, render},
    shell::{haulout, run},
};

const MAINTENANCES: &str = "nodemaintenances.haulout.dev";
const MIGRATIONS: &str = "storagemigrations.haulout.dev";
const DRAINS: &str = "nodedrains.storagenode.io";

fn node_drain(is_on: bool) -> Value {
    json!({"controllers": {"node-drain": is_on}})
}

/// Creates the vendor's CRD, or writes it whole over ours, as its operator would.
async fn install_vendors(site: &Site) -> CustomResourceDefinition {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let names = json!({"kind": "NodeDrain", "plural": "nodedrains"});
    let spec = json!({"group": "storagenode.io", "scope": "Namespaced", "names": names, "versions": [version]});
    let crds: Api<CustomResourceDefinition> = Api::all(site.client());
    haulout_lab::eventually("the vendor's CRD to be written", async || {
        let version = crds.get_opt(DRAINS).await?.and_then(|ours| ours.metadata.resource_version);
        let crd = json!({"metadata": {"name": DRAINS, "resourceVersion": version}, "spec": spec});
        let (crd, params) = (serde_json::from_value(crd).unwrap(), PostParams::default());
        match version {
            Some(_) => crds.replace(DRAINS, &params, &crd).await,
            None => crds.create(&params, &crd).await,
        }
    })
    .await
}

async fn assert_untouched(site: &Site, vendors: &CustomResourceDefinition) {
    let now = site.get::<CustomResourceDefinition>(DRAINS).await;
    assert_eq!((&now.metadata.uid, &now.spec), (&vendors.metadata.uid, &vendors.spec));
    assert_eq!((now.metadata.deletion_timestamp, now.metadata.labels), (None, None));
}

async fn installed(site: &Site) -> Vec<String> {
    let crds = site.list::<CustomResourceDefinition>().await;
    crds.into_iter().filter_map(|crd| crd.metadata.name).collect()
}

#[tokio::test]
async fn they_come_with_the_controller_and_yield_to_a_vendor_that_comes_later() {
    let mut release = Release::install(&[], json!({})).await;
    assert_eq!(installed(&release).await, [MAINTENANCES]);
    for is_on in [true, true, false, true] {
        release.upgrade(node_drain(is_on)).await;
        assert_eq!(installed(&release).await, [DRAINS, MAINTENANCES, MIGRATIONS]);
    }
    haulout(&release, "crds").await.exits(0).prints(&[&format!("name: {DRAINS}")]);

    let vendors = install_vendors(&release).await;
    let mut helm = release.command(helm_path().await);
    helm.args(["upgrade", "haulout", CHART, "--reuse-values", "--namespace", NAMESPACE]);
    let keep = "helm.sh/resource-policy=keep";
    run(&mut helm).await.exits(1).complains(&[&format!("kubectl annotate crd {DRAINS} {keep}")]);
    release.kubectl(&["annotate", "crd", DRAINS, keep]).await;
    release.upgrade(json!({})).await;
    assert_untouched(&release, &vendors).await;
}

#[tokio::test]
async fn a_vendors_crd_outlasts_an_install_an_apply_and_an_uninstall() {
    let mut release = Release::install(&[], json!({})).await;
    let vendors = install_vendors(&release).await;
    release.upgrade(node_drain(true)).await;
    assert_eq!(installed(&release).await, [DRAINS, MAINTENANCES, MIGRATIONS]);
    release.helm(&["uninstall", "haulout"]).await;
    release.upgrade(json!({})).await;

    let printed = haulout(&release, "crds").await.exits(0);
    printed.complains(&[&format!("{DRAINS} is left out: the cluster has its vendor's")]);
    release.apply(&printed.prints(&[MAINTENANCES, MIGRATIONS]).out).await;
    haulout(&release, "crds --all").await.exits(0).prints(&[&format!("name: {DRAINS}")]);
    release.helm(&["uninstall", "haulout"]).await;
    assert_untouched(&release, &vendors).await;
}

#[tokio::test]
async fn a_rendering_that_cannot_see_the_cluster_has_nodedrain_only_on_request() {
    let mut assured = node_drain(true);
    assured["crds"] = json!({"assumeNoVendor": true});
    for (values, expected) in [
        (json!({"crds": {"assumeNoVendor": true}}), &[MAINTENANCES][..]),
        (node_drain(true), &[MAINTENANCES, MIGRATIONS]),
        (assured, &[MAINTENANCES, DRAINS, MIGRATIONS]),
    ] {
        let objects = render(NAMESPACE, &values).await;
        let crds = objects.iter().filter(|object| object["kind"] == "CustomResourceDefinition");
        assert_eq!(crds.map(|crd| &crd["metadata"]["name"]).collect::<Vec<_>>(), expected);
    }
}
