//! CSI volumes and their claims.

use std::time::Duration;

use futures::future::LocalBoxFuture;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::{
    Lab,
    annotations::{DETACH_AFTER, NEVER, format_delay},
    objects::split_name,
};

impl Lab {
    /// A claim, bound to a PersistentVolume of the same name from the driver `csi.lab.haulout.dev`.
    ///
    /// Its VolumeAttachment on a node is named `VOLUME.NODE`.
    pub fn add_volume(&self, name: &str) -> VolumeBuilder<'_> {
        let csi = json!({ "driver": "csi.lab.haulout.dev", "volumeHandle": split_name(name).1 });
        let volume = json!({ "spec": { "csi": csi } });
        VolumeBuilder { lab: self, name: name.to_owned(), volume }
    }
}

/// See [`Lab::add_volume`].
#[must_use = "nothing is created until this is awaited"]
pub struct VolumeBuilder<'a> {
    lab: &'a Lab,
    name: String,
    volume: Value,
}

impl VolumeBuilder<'_> {
    /// Comes from another CSI driver, which knows it by `handle`.
    pub fn csi(mut self, driver: &str, handle: &str) -> Self {
        self.volume["spec"]["csi"] = json!({ "driver": driver, "volumeHandle": handle });
        self
    }

    /// Stays attached for this long after its last pod has left a node.
    pub fn detach_after(self, delay: Duration) -> Self {
        self.detach(&format_delay(delay))
    }

    /// Stays attached until [`DETACH_AFTER`] is removed from the PersistentVolume.
    pub fn never_detaches(self) -> Self {
        self.detach(NEVER)
    }

    fn detach(mut self, delay: &str) -> Self {
        self.volume["metadata"]["annotations"][DETACH_AFTER] = json!(delay);
        self
    }
}

impl<'a> IntoFuture for VolumeBuilder<'a> {
    type Output = PersistentVolume;
    type IntoFuture = LocalBoxFuture<'a, PersistentVolume>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { lab, name, mut volume } = self;
        Box::pin(async move {
            let (namespace, short_name) = split_name(&name);
            let (modes, size) = (json!(["ReadWriteOnce"]), json!({ "storage": "1Gi" }));
            let claim = json!({
                // Without this the scheduler takes the claim for unbound.
                "metadata": { "annotations": { "pv.kubernetes.io/bind-completed": "yes" } },
                "spec": { "volumeName": short_name, "accessModes": modes, "resources": { "requests": size } },
            });
            let uid = lab.create::<PersistentVolumeClaim>(&name, claim).await.uid();
            volume["spec"]["accessModes"] = modes;
            volume["spec"]["capacity"] = size;
            volume["spec"]["claimRef"] =
                json!({ "namespace": namespace, "name": short_name, "uid": uid });
            lab.create::<PersistentVolume>(&name, volume).await;

            let bound = json!({ "phase": "Bound" });
            lab.patch_status::<PersistentVolumeClaim>(&name, bound.clone()).await;
            lab.patch_status::<PersistentVolume>(&name, bound).await;
            lab.get(&name).await
        })
    }
}
