//! A site with a simulated Longhorn cluster, and an operator with the driver's rights.

use std::ops::{Deref, DerefMut};

use haulout_lab::longhorn::{Longhorn, LonghornBuilder};

pub use crate::storage::rig::{S1, S2, S3};
use crate::{
    drain::rig::{self as plain, NO_LIMIT},
    support::{NAMESPACE, Site},
};

/// Dropping it fails the test if a volume was ever without a healthy replica.
pub struct Rig {
    pub lh: Longhorn,
    plain: plain::Rig,
}

impl Deref for Rig {
    type Target = plain::Rig;

    fn deref(&self) -> &plain::Rig {
        &self.plain
    }
}

impl DerefMut for Rig {
    fn deref_mut(&mut self) -> &mut plain::Rig {
        &mut self.plain
    }
}

impl Rig {
    /// A leading operator with no limit but the backend's, and the cluster that `shape` describes.
    pub async fn new(shape: impl FnOnce(LonghornBuilder<'_>) -> LonghornBuilder<'_>) -> Self {
        let site = Site::blank().await;
        let lh = shape(site.add_longhorn()).await;
        site.install(NAMESPACE, lh.chart_values()).await;
        site.write_config(&(lh.config() + NO_LIMIT)).await;
        Self { lh, plain: plain::Rig::on(site, &[]).await }
    }

    /// The default cluster, with the controller `worker-drain` on.
    pub async fn following_cordons() -> Self {
        let site = Site::blank().await;
        let lh = site.add_longhorn().await;
        let mut values = lh.chart_values();
        values["controllers"] = serde_json::json!({"worker-drain": true});
        site.install(NAMESPACE, values).await;
        site.write_config(&(lh.config() + NO_LIMIT)).await;
        Self { lh, plain: plain::Rig::on(site, &["--enable=worker-drain"]).await }
    }

    /// Adds a volume on these nodes, and a Deployment that uses it on the first of them.
    pub async fn application(&self, name: &str, nodes: &[&str]) {
        self.lh.add_volume(name).on(nodes).claimed(self).await;
        self.add_deployment(name, 1).claim(name).preferring(nodes[0]).await;
    }
}
