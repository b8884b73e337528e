//! The vendor's resource, and what it makes of the storage pods.

use std::{
    borrow::Cow,
    hash::{DefaultHasher, Hash, Hasher},
};

use k8s_openapi::{
    NamespaceResourceScope,
    api::core::v1::{Taint, Toleration},
};
use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::portworx::CLUSTER;

/// The vendor's resource, for [`Lab::get`](crate::Lab::get) and the like.
#[derive(Clone, Debug, Deserialize)]
pub struct StorageCluster {
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// Its spec, which has no schema here.
    #[serde(default)]
    pub spec: Value,
}

impl Resource for StorageCluster {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        "StorageCluster".into()
    }

    fn group((): &()) -> Cow<'_, str> {
        "core.libopenstorage.org".into()
    }

    fn version((): &()) -> Cow<'_, str> {
        "v1".into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        "storageclusters".into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl StorageCluster {
    /// Like the vendor's operator, drops a runtime option that is not a number in a string.
    pub(super) fn args(&self) -> Vec<String> {
        let mut args = ["-c", CLUSTER, "-x", "kubernetes", "-b"].map(str::to_owned).to_vec();
        let options = self.spec["runtimeOptions"].as_object().into_iter().flatten();
        let options = options.filter_map(|(key, value)| {
            Some(format!("{key}={}", value.as_str()?.trim().parse::<i64>().ok()?))
        });
        let options = options.collect::<Vec<_>>().join(",");
        if !options.is_empty() {
            args.extend(["-rt_opts".to_owned(), options]);
        }
        let extra = self.annotations().get("portworx.io/misc-args").into_iter();
        args.extend(extra.flat_map(|text| text.split_whitespace()).map(str::to_owned));
        args
    }

    /// Changes with whatever makes the pods roll.
    pub(super) fn revision(&self) -> String {
        let mut hasher = DefaultHasher::new();
        let fields = ["image", "env", "security", "storage", "cloudStorage"];
        (self.args(), fields.map(|field| self.spec[field].to_string())).hash(&mut hasher);
        format!("{:x}", hasher.finish())
    }

    /// Those of `spec.placement`, and those that a DaemonSet's pod would get.
    pub(super) fn tolerations(&self) -> Vec<Toleration> {
        let given = Vec::deserialize(&self.spec["placement"]["tolerations"]).unwrap_or_default();
        let usual = [
            ("unschedulable", "NoSchedule"),
            ("not-ready", "NoExecute"),
            ("unreachable", "NoExecute"),
        ];
        let usual = usual.map(|(name, effect)| {
            json!({ "key": format!("node.kubernetes.io/{name}"), "operator": "Exists", "effect": effect })
        });
        usual.iter().flat_map(Toleration::deserialize).chain(given).collect()
    }

    pub(super) fn tolerates(&self, taint: &Taint) -> bool {
        let covers = |wanted: Option<&str>, actual| {
            matches!(wanted, None | Some("")) || wanted == Some(actual)
        };
        self.tolerations().iter().any(|it| {
            covers(it.key.as_deref(), &*taint.key)
                && covers(it.effect.as_deref(), &*taint.effect)
                && (it.operator.as_deref() == Some("Exists") || it.value == taint.value)
        })
    }

    /// Any other value of the annotation leaves the wait as long as the simulator makes it.
    pub(super) fn delays_cordoned_restarts(&self) -> bool {
        let delay =
            self.annotations().get("operator.libopenstorage.org/cordoned-restart-delay-secs");
        delay.is_none_or(|seconds| seconds != "0")
    }
}
