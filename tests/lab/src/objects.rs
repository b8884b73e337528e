//! Reading and changing objects from a test.
//!
//! A namespaced object is named `NAME` in the default namespace, and `NAMESPACE/NAME` elsewhere.

use std::{any::TypeId, fmt::Debug};

use k8s_openapi::{
    NamespaceResourceScope,
    api::core::v1::{Node, Pod},
};
use kube::{
    Api, Resource, ResourceExt,
    api::{
        ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams,
    },
    discovery::{Scope, pinned_kind},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    Lab,
    annotations::{HEALTH, Health},
    eventually,
    simulation::ready_condition,
    until,
};

/// Any typed Kubernetes object, custom resources included.
pub trait Object:
    Resource<DynamicType = (), Scope: 'static> + Clone + Debug + DeserializeOwned + Send
{
}

impl<K> Object for K where
    K: Resource<DynamicType = (), Scope: 'static> + Clone + Debug + DeserializeOwned + Send
{
}

pub(crate) fn split_name(name: &str) -> (&str, &str) {
    name.split_once('/').unwrap_or(("default", name))
}

impl Lab {
    /// The object, if it exists.
    pub async fn find<K: Object>(&self, name: &str) -> Option<K> {
        let (api, short_name) = self.locate::<K>(name);
        let found = api.get_opt(short_name).await.unwrap_or_else(|e| fail::<K, _>("get", name, &e));
        found.map(typed)
    }

    /// The object, which must exist.
    pub async fn get<K: Object>(&self, name: &str) -> K {
        self.find(name).await.unwrap_or_else(|| panic!("there is no {} {name}", K::kind(&())))
    }

    /// Every object of a kind, in every namespace.
    pub async fn list<K: Object>(&self) -> Vec<K> {
        let list = Api::all(self.client()).list(&ListParams::default()).await;
        list.unwrap_or_else(|error| fail::<K, _>("list", "objects", &error)).items
    }

    /// The names of the pods bound to `node`, terminating ones included, in order.
    pub async fn pods_on(&self, node: &str) -> Vec<String> {
        let on_node = ListParams::default().fields(&format!("spec.nodeName={node}"));
        let pods = Api::<Pod>::all(self.client()).list_metadata(&on_node).await;
        let mut names: Vec<_> =
            pods.expect("pods can be listed").iter().map(ResourceExt::name_any).collect();
        names.sort();
        names
    }

    /// Waits until the object exists and satisfies `accept`, and returns it.
    pub async fn wait_for<K: Object>(&self, name: &str, accept: impl Fn(&K) -> bool) -> K {
        let what = format!("{} {name} to satisfy a condition", K::kind(&()));
        let found =
            until(&what, async || self.find(name).await, |k| k.as_ref().is_some_and(&accept));
        found.await.expect("only an existing object is accepted")
    }

    /// Waits until no object has this name.
    pub async fn wait_until_gone<K: Object>(&self, name: &str) {
        let what = format!("{} {name} to be gone", K::kind(&()));
        until(&what, async || self.find::<K>(name).await, Option::is_none).await;
    }

    /// Applies a JSON merge patch, and returns the result.
    pub async fn patch<K: Object>(&self, name: &str, patch: Value) -> K {
        let (api, short_name) = self.locate::<K>(name);
        let patched = api.patch(short_name, &PatchParams::default(), &Patch::Merge(patch)).await;
        typed(patched.unwrap_or_else(|error| fail::<K, _>("patch", name, &error)))
    }

    /// Sets an annotation, or removes it given `None`.
    pub async fn annotate<K: Object>(&self, name: &str, key: &str, value: Option<&str>) -> K {
        self.patch(name, json!({ "metadata": { "annotations": { key: value } } })).await
    }

    /// Asks for the object's deletion, and does not wait for it.
    pub async fn delete<K: Object>(&self, name: &str) {
        let (api, short_name) = self.locate::<K>(name);
        if let Err(error) = api.delete(short_name, &DeleteParams::default()).await {
            fail::<K, ()>("delete", name, &error);
        }
    }

    /// Changes a node's health, and waits until its `Ready` condition shows that.
    pub async fn set_health(&self, node: &str, health: Health) -> Node {
        self.annotate::<Node>(node, HEALTH, Some(health.as_str())).await;
        let wanted = ready_condition(health);
        self.wait_for(node, |node: &Node| {
            let mut conditions = node.status.iter().flat_map(|status| &status.conditions).flatten();
            conditions.any(|c| c.type_ == wanted.type_ && c.status == wanted.status)
        })
        .await
    }

    /// Applies every document in `yaml` on the server, in order. A CRD is served before the next
    /// document is applied.
    pub async fn apply(&self, yaml: &str) {
        let documents: Vec<Value> = serde_saphyr::from_multiple(yaml).expect("valid YAML");
        for document in documents.iter().filter(|document| !document.is_null()) {
            let text = |pointer| document.pointer(pointer).and_then(Value::as_str);
            let required =
                |pointer| text(pointer).unwrap_or_else(|| panic!("{document} lacks {pointer}"));
            let (kind, name) = (required("/kind"), required("/metadata/name"));
            let version = required("/apiVersion");
            let (group, version) = version.split_once('/').unwrap_or(("", version));
            let (resource, scope) = self.discover(group, version, kind).await;
            let namespace = text("/metadata/namespace").unwrap_or("default");

            let api =
                self.dynamic_api(&resource, (scope == Scope::Namespaced).then_some(namespace));
            let params = PatchParams::apply("lab").force().validation_strict();
            if let Err(error) = api.patch(name, &params, &Patch::Apply(document)).await {
                panic!("cannot apply {kind} {name}: {error}");
            }
            if kind == "CustomResourceDefinition" {
                let versions = document["spec"]["versions"].as_array().into_iter().flatten();
                for version in versions.filter(|version| version["served"] == true) {
                    let version = version["name"].as_str().unwrap_or_default();
                    self.discover(required("/spec/group"), version, required("/spec/names/kind"))
                        .await;
                }
            }
        }
    }

    /// Creates an object from its manifest, less `apiVersion`, `kind` and names.
    pub(crate) async fn create<K: Object>(&self, name: &str, mut manifest: Value) -> K {
        let (api, short_name) = self.locate::<K>(name);
        manifest["apiVersion"] = json!(K::api_version(&()));
        manifest["kind"] = json!(K::kind(&()));
        manifest["metadata"]["name"] = json!(short_name);
        let object = serde_json::from_value(manifest).expect("valid metadata");
        let created = api.create(&kube::api::PostParams::default(), &object).await;
        typed(created.unwrap_or_else(|error| fail::<K, _>("create", name, &error)))
    }

    pub(crate) async fn patch_status<K: Object>(&self, name: &str, status: Value) {
        let (api, short_name) = self.locate::<K>(name);
        let patch = Patch::Merge(json!({ "status": status }));
        if let Err(error) = api.patch_status(short_name, &PatchParams::default(), &patch).await {
            fail::<K, ()>("set the status of", name, &error);
        }
    }

    async fn discover(&self, group: &str, version: &str, kind: &str) -> (ApiResource, Scope) {
        let (client, gvk) = (self.client(), GroupVersionKind::gvk(group, version, kind));
        let what = format!("the API to serve {kind}");
        let (resource, abilities) =
            eventually(&what, async || pinned_kind(&client, &gvk).await).await;
        (resource, abilities.scope)
    }

    /// A typed `Api` would need the kind's scope in every signature.
    fn locate<'n, K: Object>(&self, name: &'n str) -> (Api<DynamicObject>, &'n str) {
        let (namespace, name) = split_name(name);
        let is_namespaced = TypeId::of::<K::Scope>() == TypeId::of::<NamespaceResourceScope>();
        (self.dynamic_api(&ApiResource::erase::<K>(&()), is_namespaced.then_some(namespace)), name)
    }

    fn dynamic_api(&self, resource: &ApiResource, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client(), namespace, resource),
            None => Api::all_with(self.client(), resource),
        }
    }
}

fn typed<K: Object>(object: DynamicObject) -> K {
    object.try_parse().expect("the API server returns the kind that was asked for")
}

fn fail<K: Object, T>(verb: &str, name: &str, error: &kube::Error) -> T {
    panic!("cannot {verb} {} {name}: {error}", K::kind(&()))
}
