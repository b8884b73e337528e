//! What `haulout-lab up` puts in its cluster.

use std::time::Duration;

use clap::Args;
use futures::future::join_all;
use haulout_lab::{Lab, portworx::Portworx};
use serde_json::json;

/// Deployment `web` with its PDB, and DaemonSet `node-agent`.
pub async fn add_workload(lab: &Lab) {
    lab.add_daemon_set("node-agent").await;
    let spread = json!([{
        "topologyKey": "kubernetes.io/hostname",
        "maxSkew": 1,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": { "matchLabels": { "app": "web" } },
    }]);
    lab.add_deployment("web", 6).spec("topologySpreadConstraints", spread).await;
    lab.add_pdb("web").max_unavailable(1).await;
}

#[derive(Args)]
#[command(next_help_heading = "Portworx")]
pub struct Storage {
    /// Instead of the workers, simulate Portworx on storage-1 to storage-N, and write Haulout's
    /// configuration for it to `portworx.yaml`.
    #[arg(long, value_name = "N", conflicts_with = "nodes")]
    #[arg(value_parser = clap::value_parser!(u8).range(3..=100))]
    pub portworx: Option<u8>,
    /// Add storageless-1 to storageless-M.
    #[arg(long, value_name = "M", default_value_t = 0, requires = "portworx")]
    #[arg(value_parser = clap::value_parser!(u8).range(..=100))]
    storageless: u8,
    /// Use cloud drives.
    #[arg(long, requires = "portworx")]
    cloud: bool,
    /// Use TLS and tokens.
    #[arg(long, requires = "portworx")]
    secure: bool,
    /// Show each pool's format in its labels, which no real release is known to do.
    #[arg(long, requires = "portworx")]
    publish_format: bool,
    /// How long each piece of Portworx's work takes.
    #[arg(long, value_name = "MILLISECONDS", default_value_t = 50, requires = "portworx")]
    pace: u64,
}

impl Storage {
    /// Unless `is_empty`, each node gets a volume that a StatefulSet uses there, and each storage
    /// node an idle one too. They have one, two and three replicas in turn.
    pub async fn add_to(&self, lab: &Lab, is_empty: bool) -> Option<Portworx> {
        let (storage, storageless) = (usize::from(self.portworx?), usize::from(self.storageless));
        let mut builder = lab.add_portworx().storage_nodes(storage).storageless(storageless);
        builder = builder.pools(&[4096]).pace(Duration::from_millis(self.pace));
        if self.cloud {
            builder = builder.cloud();
        }
        if self.secure {
            builder = builder.secure().tls();
        }
        if self.publish_format {
            builder = builder.publishes_format();
        }
        let portworx = builder.await;
        if is_empty {
            return Some(portworx);
        }

        for number in 1..=storage {
            portworx.add_volume(&format!("archive-{number}")).replicas(1 + number % 3).create();
        }
        let nodes = portworx.verdict().formats.into_keys().zip(1..);
        let applications = nodes.map(async |(node, number): (String, usize)| {
            let name = format!("db-{number}");
            let volume = portworx.add_volume(&name).replicas(3 - number % 3).used_gib(25);
            volume.claimed(lab).await;
            lab.add_stateful_set(&name, 1).claim(&name).preferring(&node).await;
        });
        join_all(applications).await;
        Some(portworx)
    }
}
