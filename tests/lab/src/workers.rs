//! The simplyblock cluster that `haulout-lab up` can add.

use std::time::Duration;

use clap::Args;
use futures::future::join_all;
use haulout_lab::{
    Lab,
    simplyblock::{Harm, Simplyblock},
};

const PACE: Duration = Duration::from_millis(300);

#[derive(Args)]
#[command(next_help_heading = "simplyblock")]
pub struct Workers {
    /// Simulate simplyblock on worker-1 to worker-N, beside compute-1, which has no storage. Write
    /// Haulout's configuration for it to `simplyblock.yaml`.
    #[arg(long, value_name = "N", conflicts_with_all = ["nodes", "portworx"])]
    #[arg(value_parser = clap::value_parser!(u8).range(3..=100))]
    pub simplyblock: Option<u8>,
}

impl Workers {
    /// Unless `is_empty`, worker-N gets the volume `db-N`, which a StatefulSet uses there, and the
    /// idle volume `archive-N`.
    pub async fn add_to(&self, lab: &Lab, is_empty: bool) -> Option<Simplyblock> {
        let count = usize::from(self.simplyblock?);
        let cluster = lab.add_simplyblock().workers(count).pace(PACE).await;
        lab.add_node("compute-1").await;
        let applications = (1..=count).filter(|_| !is_empty).map(async |number| {
            let (worker, name) = (format!("worker-{number}"), format!("db-{number}"));
            let id = cluster.id_on(&worker);
            cluster.add_volume(&format!("archive-{number}")).on(&id).claimed(lab).await;
            cluster.add_volume(&name).on(&id).claimed(lab).await;
            lab.add_stateful_set(&name, 1).claim(&name).preferring(&worker).await;
        });
        join_all(applications).await;
        Some(cluster)
    }
}

/// The verdict in words, with each volume's place, and whether the cluster is whole.
pub fn account(cluster: &Simplyblock) -> (String, bool) {
    let verdict = cluster.verdict();
    let homes = verdict.volumes.iter().map(|(name, worker)| format!("{name} is on {worker}\n"));
    let outages = verdict.harm.iter().filter(|it| matches!(it, Harm::VolumeUnavailable { .. }));
    let (homes, outages) = (homes.collect::<Vec<_>>().concat(), outages.count());
    (format!("{homes}{verdict}\nvolumes ever unavailable: {outages}"), verdict.is_whole())
}
