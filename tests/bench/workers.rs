//! How soon a worker's cordon and its backend's changes are acted on, and how an idle one is left alone.

use std::time::{Duration, Instant};

use haulout_api::worker_drain::{Phase, WorkerDrain};
use haulout_lab::{
    Identity, eventually,
    simplyblock::{CLUSTER, NAMESPACE, Route, Simplyblock, Status, Work},
};
use k8s_openapi::api::{core::v1::Node, policy::v1::PodDisruptionBudget};
use kube::{Api, runtime::wait::await_condition};
use serde_json::json;
use tokio::time::sleep;

use crate::{
    Row, Samples,
    support::{self, Operator, Site},
};

const WORKERS: u32 = 8;
/// By then the pause between two looks at a backend has stopped growing.
const STEADY_AFTER: Duration = Duration::from_secs(10);
/// Long enough that no reading from the last round can be used again.
const REST: Duration = Duration::from_secs(2);
const IDLE: Duration = Duration::from_secs(95);

/// A simplyblock cluster, every worker of which an operator has guarded.
struct Bench {
    _operator: Operator,
    sb: Simplyblock,
    site: Site,
}

impl Bench {
    async fn new() -> Self {
        let site = Site::uninstalled().await;
        let sb = site.add_simplyblock().workers(WORKERS as usize).await;
        let mut values = sb.chart_values();
        values["controllers"] = json!({"worker-drain": true, "storage-node-ops": true});
        site.install(support::NAMESPACE, values).await;
        let workers = sb.verdict().workers.into_keys().collect::<Vec<_>>();
        for worker in &workers {
            sb.add_volume(worker).on(&sb.id_on(worker)).claimed(&site).await;
        }
        for (kind, spec) in [
            ("StorageCluster", json!({"maxConcurrentWorkerRestarts": 1})),
            ("StorageNodeSet", json!({"clusterName": CLUSTER, "workerNodes": workers})),
        ] {
            let mut object = json!({"apiVersion": "storage.simplyblock.io/v1alpha1", "kind": kind});
            object["metadata"] = json!({"name": CLUSTER, "namespace": NAMESPACE});
            object["spec"] = spec;
            site.apply(&object.to_string()).await;
        }
        site.write_config(&sb.config()).await;
        let mut command = site.run_command(&site.kubeconfig_as(Identity::Operator));
        command.arg("--enable=worker-drain,storage-node-ops");
        let operator = Operator::start(command).await;
        let guards = async || site.list::<PodDisruptionBudget>().await.len();
        eventually("every worker to be guarded", async || guards().await == workers.len()).await;
        Self { _operator: operator, sb, site }
    }

    async fn set_cordon(&self, worker: &str, is_on: bool) {
        self.site.patch::<Node>(worker, json!({"spec": {"unschedulable": is_on}})).await;
    }

    /// Returns when a watch has shown the phase.
    async fn reaches(&self, worker: &str, phase: Phase) -> Instant {
        let is_there = |drain: Option<&WorkerDrain>| {
            drain.and_then(|it| it.status.as_ref()).is_some_and(|it| it.phase == phase)
        };
        await_condition(Api::all(self.site.client()), worker, is_there).await.unwrap();
        Instant::now()
    }

    async fn give_back(&self, worker: &str) {
        self.set_cordon(worker, false).await;
        self.reaches(worker, Phase::Complete).await;
    }
}

fn in_milliseconds(times: &Samples) -> String {
    let [least, median, most] = [0, 50, 100].map(|at| times.quantile(at).as_millis());
    format!("{median} ms ({least} to {most})")
}

pub async fn cordon_to_shutdown() -> Row {
    let (bench, mut times) = (Bench::new().await, Samples::default());
    for number in 1..=WORKERS {
        sleep(REST).await;
        let (worker, began) = (format!("worker-{number}"), Instant::now());
        bench.set_cordon(&worker, true).await;
        bench.reaches(&worker, Phase::Draining).await;
        times.0.push(bench.sb.shutdowns(&bench.sb.id_on(&worker)).arrivals[0] - began);
        bench.give_back(&worker).await;
    }
    bench.sb.assert_whole();
    Row {
        work: "From a worker's cordon to the shutdown call".into(),
        measured: in_milliseconds(&times),
        target: "at most 250 ms",
        is_met: times.median() <= Duration::from_millis(250),
    }
}

pub async fn change_noticed() -> Row {
    let (bench, mut times) = (Bench::new().await, Samples::default());
    let sb = &bench.sb;
    for round in 0..WORKERS {
        let worker = format!("worker-{}", round + 1);
        let id = sb.id_on(&worker);
        sb.hold(Work::Shutdown);
        bench.set_cordon(&worker, true).await;
        sb.wait_for_status(&id, Status::InShutdown).await;
        let change = async {
            sleep(STEADY_AFTER).await;
            // The worst moment is just after a look, so the offsets are counted from one.
            let looks = sb.inventory_reads();
            while sb.inventory_reads() == looks {
                sleep(Duration::from_millis(1)).await;
            }
            sleep(Duration::from_millis(100) * round).await;
            sb.set_status(&id, Status::Offline);
            Instant::now()
        };
        let (changed, noticed) = tokio::join!(change, bench.reaches(&worker, Phase::Draining));
        times.0.push(noticed - changed);
        sb.release(Work::Shutdown);
        bench.give_back(&worker).await;
    }
    sb.assert_whole();
    Row {
        work: "From a storage node turning offline to `draining`, late in a wait".into(),
        measured: in_milliseconds(&times),
        target: "always within 1 s",
        is_met: times.quantile(100) <= Duration::from_secs(1),
    }
}

pub async fn idle_reads() -> Row {
    let bench = Bench::new().await;
    // Work that has ended must leave no polling behind.
    bench.set_cordon("worker-1", true).await;
    bench.reaches("worker-1", Phase::Draining).await;
    bench.give_back("worker-1").await;
    sleep(REST).await;
    let before = bench.sb.inventory_reads();
    sleep(IDLE).await;
    let reads = bench.sb.requests(Route::Nodes).split_off(before);
    let gaps = reads.windows(2).map(|pair| pair[1].arrived_at - pair[0].arrived_at);
    let shortest = gaps.min().unwrap_or(IDLE);
    Row {
        work: format!("An idle backend, for {} s after a drain", IDLE.as_secs()),
        measured: format!("{} reads, at least {:.2} s apart", reads.len(), shortest.as_secs_f64()),
        target: "at most one in 30 s",
        is_met: shortest >= Duration::from_secs(30),
    }
}
