//! What a test can learn about the cluster, and what it must answer for.

use std::{collections::BTreeMap, fmt, mem, thread, time::Instant};

use http::StatusCode;
use serde::{Deserialize, Serialize};

use super::{Call, Effect, Harm, NAMESPACE, Route, Simplyblock, Status, http::OPENAPI};
use crate::{Request, until};

/// How the cluster has fared.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    /// The status of each worker's storage nodes.
    pub workers: BTreeMap<String, Vec<Status>>,
    /// The worker that has each volume.
    pub volumes: BTreeMap<String, String>,
    /// How many restarts have ended well.
    pub restarts: usize,
    /// The most workers that were ever down at once.
    pub most_workers_down: usize,
    /// The harm that no one has taken.
    pub harm: Vec<Harm>,
}

impl Verdict {
    /// Whether there is no harm, and every storage node is online or removed.
    pub fn is_whole(&self) -> bool {
        let mut statuses = self.workers.values().flatten();
        self.harm.is_empty() && statuses.all(|it| matches!(it, Status::Online | Status::Removed))
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (worker, statuses) in &self.workers {
            let statuses: Vec<_> = statuses.iter().map(|status| format!("{status:?}")).collect();
            let volumes = self.volumes.values().filter(|home| *home == worker).count();
            writeln!(f, "{worker}: {}, volumes: {volumes}", statuses.join(", "))?;
        }
        self.harm.iter().try_for_each(|harm| writeln!(f, "harm: {harm:?}"))?;
        write!(f, "restarts: {}, most workers down: {}, ", self.restarts, self.most_workers_down)?;
        write!(f, "harm: {}", self.harm.len())
    }
}

/// The requests of one kind about one storage node.
#[derive(Clone, Debug)]
pub struct Count {
    /// When each arrived, whatever became of it.
    pub arrivals: Vec<Instant>,
    /// How many were answered with success, even if the answer was lost.
    pub accepted: usize,
    /// How many took effect.
    pub effective: usize,
}

impl Simplyblock {
    /// The ids of a worker's storage nodes, removed ones included.
    pub fn ids_on(&self, worker: &str) -> Vec<String> {
        self.shared.with(|cluster| {
            cluster.nodes.iter().filter(|it| it.worker == worker).map(|it| it.id.clone()).collect()
        })
    }

    /// The first of them.
    pub fn id_on(&self, worker: &str) -> String {
        self.ids_on(worker).into_iter().next().unwrap_or_else(|| panic!("no worker {worker}"))
    }

    /// A storage node's status.
    pub fn status_of(&self, id: &str) -> Status {
        self.shared.with(|cluster| cluster.nodes[cluster.node_named(id)].status)
    }

    /// Waits until a storage node has this status.
    pub async fn wait_for_status(&self, id: &str, status: Status) {
        until(&format!("{id} to be {status:?}"), async || self.status_of(id), |it| *it == status)
            .await;
    }

    /// A storage node's pod, as the lab names objects. It has that name after a restart too.
    pub fn storage_pod(&self, id: &str) -> String {
        self.shared.with(|it| format!("{NAMESPACE}/{}", it.nodes[it.node_named(id)].pod.name))
    }

    /// Whether data is being moved, or the flag still says so.
    pub fn is_rebalancing(&self) -> bool {
        self.shared.with(|cluster| cluster.is_rebalancing || cluster.has_device_tasks)
    }

    /// The most workers that were ever down at once, for any reason.
    pub fn most_workers_down(&self) -> usize {
        self.shared.with(|cluster| cluster.ledger.most_workers_down)
    }

    /// The requests of a [`Route`] or a [`Call`], in order of arrival.
    pub fn requests(&self, call: impl Into<Call>) -> Vec<Request> {
        let call = call.into();
        self.api.faults.requests.lock().iter().filter(|it| call.matches(it)).cloned().collect()
    }

    /// How often the storage nodes have been listed: once for a reading, and once for a task's call.
    pub fn inventory_reads(&self) -> usize {
        self.requests(Route::Nodes).len()
    }

    /// The shutdowns of a storage node.
    pub fn shutdowns(&self, id: &str) -> Count {
        self.count(Route::Shutdown.of(id), &Effect::ShutDown { node: id.into() })
    }

    /// Its restarts.
    pub fn restarts(&self, id: &str) -> Count {
        self.count(Route::Restart.of(id), &Effect::Restarted { node: id.into() })
    }

    /// Its suspensions.
    pub fn suspends(&self, id: &str) -> Count {
        self.count(Route::Suspend.of(id), &Effect::Suspended { node: id.into() })
    }

    /// Its resumptions.
    pub fn resumes(&self, id: &str) -> Count {
        self.count(Route::Resume.of(id), &Effect::Resumed { node: id.into() })
    }

    /// Its removals.
    pub fn removals(&self, id: &str) -> Count {
        self.count(Route::RemoveNode.of(id), &Effect::RemovalQueued { node: id.into() })
    }

    fn count(&self, call: Call, effect: &Effect) -> Count {
        let requests = self.requests(call);
        let statuses = requests.iter().filter_map(|request| request.status);
        Count {
            arrivals: requests.iter().map(|request| request.arrived_at).collect(),
            accepted: statuses.filter(StatusCode::is_success).count(),
            effective: self.journal().iter().filter(|it| *it == effect).count(),
        }
    }

    /// Whether the OpenAPI document was found.
    pub fn checks_openapi(&self) -> bool {
        OPENAPI.is_some()
    }

    /// Every effect so far, in order. A request that changed nothing leaves none.
    pub fn journal(&self) -> Vec<Effect> {
        self.shared.with(|cluster| cluster.ledger.effects.clone())
    }

    /// Waits until the journal has this effect.
    pub async fn wait_for(&self, effect: &Effect) {
        until(&format!("{effect:?}"), async || self.journal(), |all| all.contains(effect)).await;
    }

    /// Lets all that has happened do so once more: for work that begins again.
    pub fn allow_replay(&self) {
        self.shared.with(|cluster| cluster.ledger.repeatable = cluster.ledger.effects.len());
    }

    /// From now on, no effect is harm for having happened before.
    pub fn allow_repeats(&self) {
        self.shared.with(|cluster| cluster.ledger.allows_repeats = true);
    }

    /// How things stand now.
    pub fn verdict(&self) -> Verdict {
        self.shared.with(|cluster| {
            let mut workers = BTreeMap::<_, Vec<_>>::new();
            for node in &cluster.nodes {
                workers.entry(node.worker.clone()).or_default().push(node.status);
            }
            let homes = cluster
                .volumes
                .iter()
                .map(|it| (it.name.clone(), cluster.nodes[it.node].worker.clone()));
            let effects = cluster.ledger.effects.iter();
            Verdict {
                workers,
                volumes: homes.collect(),
                restarts: effects.filter(|it| matches!(it, Effect::Online { .. })).count(),
                most_workers_down: cluster.ledger.most_workers_down,
                harm: cluster.ledger.harm.clone(),
            }
        })
    }

    /// Panics unless, right now, the verdict is [whole](Verdict::is_whole).
    #[track_caller]
    pub fn assert_whole(&self) {
        let verdict = self.verdict();
        assert!(verdict.is_whole(), "simplyblock is not whole:\n{verdict}");
    }

    /// Returns the harm so far, and forgives it.
    pub fn take_harm(&self) -> Vec<Harm> {
        self.shared.with(|cluster| mem::take(&mut cluster.ledger.harm))
    }
}

impl Drop for Simplyblock {
    fn drop(&mut self) {
        let verdict = self.verdict();
        if !verdict.harm.is_empty() {
            // In a test that has already failed, this may well be why.
            eprintln!("simplyblock came to harm:\n{verdict}\n{:#?}", self.journal());
            assert!(thread::panicking(), "{:?}", verdict.harm);
        }
    }
}
