//! A backend's own pods.

use k8s_openapi::api::core::v1::{Container, Pod, PodSpec};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions},
};
use serde_json::{Value, json};

/// Each is safe to repeat on a stale cache.
pub(crate) enum PodWrite {
    Create(Box<Pod>),
    Delete { name: String, uid: Option<String> },
    Patch { name: String, patch: Value },
}

impl PodWrite {
    pub fn delete(pod: &Pod) -> Self {
        Self::Delete { name: pod.name_any(), uid: pod.uid() }
    }

    /// `None` if the annotation is already so.
    pub fn annotate(pod: &Pod, key: &str, value: Option<&str>) -> Option<Self> {
        let patch = json!({ "metadata": { "annotations": { key: value } } });
        let differs = pod.annotations().get(key).map(String::as_str) != value;
        differs.then(|| Self::Patch { name: pod.name_any(), patch })
    }

    pub async fn perform(self, pods: &Api<Pod>) -> kube::Result<()> {
        match self {
            Self::Create(pod) => match pods.create(&PostParams::default(), &pod).await {
                Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
                other => other.map(drop),
            },
            Self::Delete { name, uid } => {
                let same_pod = Preconditions { uid, resource_version: None };
                pods.delete(&name, &DeleteParams::default().preconditions(same_pod)).await.map(drop)
            }
            Self::Patch { name, patch } => {
                let patch = Patch::Merge(patch);
                pods.patch_metadata(&name, &PatchParams::default(), &patch).await.map(drop)
            }
        }
    }
}

/// Whether the container has a folder of the host at this place.
pub(crate) fn mounts(spec: &PodSpec, container: &Container, host_path: &str, at: &str) -> bool {
    let mut volumes = spec.volumes.iter().flatten();
    volumes.any(|volume| {
        let mut mounts = container.volume_mounts.iter().flatten();
        volume.host_path.as_ref().is_some_and(|source| source.path == host_path)
            && mounts.any(|mount| mount.name == volume.name && mount.mount_path == at)
    })
}
