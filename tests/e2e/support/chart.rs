//! The Helm chart, and the objects that it renders.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};
use tokio::{process::Command, sync::Mutex};

use super::{
    Site,
    shell::{Ended, file_with, run},
};

pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/helm/haulout");

pub async fn helm_path() -> PathBuf {
    haulout_lab::tool(&["kubernetes-helm=4.2.0"], "helm").await
}

/// Runs `helm template`, which may refuse the values.
pub async fn template(values: &Value, flags: &[&str]) -> Ended {
    let values = file_with(values.to_string());
    let mut helm = Command::new(helm_path().await);
    helm.args(["template", "haulout", CHART]).args(flags).arg("--values").arg(values.path());
    run(helm.env("KUBECONFIG", "/dev/null")).await
}

/// The chart's objects, in the order in which Helm creates them. Each set is rendered once.
pub async fn render(namespace: &str, values: &Value) -> Arc<[Value]> {
    static RENDERED: Mutex<BTreeMap<String, Arc<[Value]>>> = Mutex::const_new(BTreeMap::new());
    let (mut rendered, key) = (RENDERED.lock().await, format!("{namespace} {values}"));
    if let Some(objects) = rendered.get(&key) {
        return objects.clone();
    }
    let yaml = template(values, &["--namespace", namespace]).await.exits(0).out;
    let objects: Arc<[Value]> = serde_saphyr::from_multiple(&yaml).unwrap().into();
    rendered.insert(key, objects.clone());
    objects
}

/// Lays `values` over `base` as Helm does: maps merge, and anything else replaces.
pub fn overlay(base: &mut Value, values: Value) {
    match values {
        Value::Object(values) if base.is_object() => {
            values.into_iter().for_each(|(key, value)| overlay(&mut base[key], value));
        }
        other => *base = other,
    }
}

/// Makes one of our CRDs a vendor's, with a schema that requires nothing.
pub async fn disown_crd(site: &Site, name: &str) -> CustomResourceDefinition {
    let mut versions = json!(site.get::<CustomResourceDefinition>(name).await.spec.versions);
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    versions[0]["schema"]["openAPIV3Schema"] = anything;
    site.patch(name, json!({"spec": {"versions": versions}})).await
}

/// Has one of our CRDs drop all but these fields of a status, as its vendor's does.
pub async fn narrow_status(site: &Site, name: &str, fields: &[&str]) {
    let mut versions = json!(site.get::<CustomResourceDefinition>(name).await.spec.versions);
    let status = &mut versions[0]["schema"]["openAPIV3Schema"]["properties"]["status"];
    status["properties"].as_object_mut().unwrap().retain(|key, _| fields.contains(&key.as_str()));
    site.patch::<CustomResourceDefinition>(name, json!({"spec": {"versions": versions}})).await;
}
