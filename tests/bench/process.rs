//! The operator as a process: how soon it is ready, and how quiet it stays.

use std::time::{Duration, Instant};

use haulout_api::maintenance::Phase;
use haulout_lab::{Identity, Request};

use crate::{
    Row, Samples,
    support::{Operator, Site},
};

const STARTS: usize = 9;
/// Longer than the longest timer after which a plugin is asked again.
const IDLE: Duration = Duration::from_secs(35);

pub async fn start_to_ready() -> Row {
    let site = Site::new(&["n1", "n2", "n3"]).await;
    site.add_deployment("web", 110).await;
    let start =
        async || Operator::start(site.run_command(&site.kubeconfig_as(Identity::Operator))).await;
    // This one fills the compile cache.
    drop(start().await);
    let mut starts = Samples::default();
    for _ in 0..STARTS {
        let began = Instant::now();
        let _operator = start().await;
        starts.0.push(began.elapsed());
    }
    Row {
        work: "Start to ready, cache warm".into(),
        measured: starts.to_string(),
        target: "at most 1 s",
        is_met: starts.median() <= Duration::from_secs(1),
    }
}

pub async fn idle_writes() -> Row {
    let site = Site::new(&["drained", "queued", "blocked"]).await;
    site.add_pod("unmanaged").on("blocked").await;
    let proxy = site.proxy();
    let _operator = Operator::start(site.run_command(proxy.kubeconfig())).await;
    site.request("drained").await;
    site.in_phase("drained", Phase::Drained).await;
    site.request("queued").await;
    site.request("blocked").await;
    site.event("queued", "MaxParallel").await;
    site.event("blocked", "UnmanagedPod").await;

    let before = proxy.requests().len();
    tokio::time::sleep(IDLE).await;
    let writes = proxy.requests().split_off(before).into_iter().filter(Request::is_write);
    let (renewals, others): (Vec<_>, Vec<_>) = writes.partition(Request::is_lease);
    Row {
        work: format!(
            "Idle for {} s, with a drained, a queued and a blocked request",
            IDLE.as_secs()
        ),
        measured: format!(
            "{} renewals of the lease, {} other writes",
            renewals.len(),
            others.len()
        ),
        target: "no write but the lease",
        is_met: others.is_empty() && !renewals.is_empty(),
    }
}
