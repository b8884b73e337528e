//! How soon a standby finishes the drain that its leader left.

use std::time::{Duration, Instant};

use haulout_api::maintenance::Phase;
use haulout_lab::{Identity, annotations::STOP_AFTER};
use k8s_openapi::api::core::v1::Pod;
use rustix::process::Signal;
use tokio::time::sleep;

use crate::{
    Row, Samples,
    support::{Operator, Site},
};

const ROUNDS: u32 = 5;
/// The default lease, and how often it is renewed.
const LEASE: Duration = Duration::from_secs(15);
const RENEWAL: Duration = Duration::from_secs(2);

pub async fn compare() -> [Row; 2] {
    let (killed, stopped) = (rounds(Signal::KILL).await, rounds(Signal::TERM).await);
    let row = |work: &str, samples: Samples, target, limit| Row {
        work: work.into(),
        measured: samples.to_string(),
        target,
        is_met: samples.quantile(100) <= limit,
    };
    [
        row("From a leader's kill to `Drained`", killed, "always within the lease, 15 s", LEASE),
        row("The same, from SIGTERM", stopped, "always within 2 s", Duration::from_secs(2)),
    ]
}

async fn rounds(signal: Signal) -> Samples {
    let site = Site::new(&["n1", "n2"]).await;
    let (mut leader, mut samples) = (site.operator().await, Samples::default());
    for round in 0..ROUNDS {
        let kubeconfig = site.kubeconfig_as(Identity::Operator);
        let standby = Operator::start(site.run_command(&kubeconfig)).await;
        site.add_pod("slow").on("n1").managed().never_stops().await;
        site.add_pod("last").on("n1").managed().annotation("haulout.dev/drain-order", "1").await;
        site.request("n1").await;
        site.blocked("n1", "slow", "Terminating").await;
        // The wait is longest right after a renewal, so the rounds are spread from there on.
        let lease = "haulout-system/haulout";
        let before = site.get::<k8s_openapi::api::coordination::v1::Lease>(lease).await;
        site.wait_for(lease, |now| before != *now).await;
        sleep(RENEWAL * round / ROUNDS).await;

        let began = Instant::now();
        leader.end_with(signal).await;
        site.annotate::<Pod>("slow", STOP_AFTER, None).await;
        site.in_phase("n1", Phase::Drained).await;
        samples.0.push(began.elapsed());
        site.release("n1").await;
        leader = standby;
    }
    samples
}
