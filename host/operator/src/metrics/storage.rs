//! The metrics of storage work, and of calls to drivers.

use std::time::Duration;

use haulout_api::{
    migration::{self, StorageMigration, StorageMigrationStatus},
    node_drain::{NodeDrain, NodeDrainStatus, Phase, Stage},
    status::Blocker,
};
use haulout_core::{node_drain, node_ops, slots::Ledger, storage};
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Registry, Unit},
};

use super::{Label, Metrics, by_phase, node_slots, saturated};
use crate::{
    observe::{Caches, Filed, Request},
    plugins::PluginSet,
};

#[derive(Debug)]
pub(super) struct StorageMetrics {
    driver_calls: Family<[Label; 3], Counter>,
    driver_seconds: Family<[Label; 2], Histogram, fn() -> Histogram>,
    step_seconds: Family<[Label; 1], Histogram, fn() -> Histogram>,
}

impl Default for StorageMetrics {
    fn default() -> Self {
        Self {
            driver_calls: Family::default(),
            driver_seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(1e-3, 4.0, 9))
            }),
            step_seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(1.0, 4.0, 10))
            }),
        }
    }
}

impl Metrics {
    pub(crate) fn driver_called(
        &self,
        backend: &str,
        function: &str,
        outcome: &str,
        took: Duration,
    ) {
        let labels = [
            ("backend", backend.into()),
            ("function", function.into()),
            ("outcome", outcome.into()),
        ];
        self.storage.driver_calls.get_or_create(&labels).inc();
        let [backend, function, _] = labels;
        self.storage.driver_seconds.get_or_create(&[backend, function]).observe(took.as_secs_f64());
    }

    /// Times the steps that have succeeded between two statuses of a NodeDrain.
    pub(crate) fn node_drain_advanced(&self, before: &NodeDrainStatus, after: &NodeDrainStatus) {
        for stage in
            Stage::ALL.into_iter().filter(|it| after.has_passed(*it) && !before.has_passed(*it))
        {
            let Some((began, ended)) = after.step_timers.get(&stage).zip(after.condition(stage))
            else {
                continue;
            };
            let took = ended.last_transition_time.0.duration_since(began.0).as_secs_f64();
            self.storage
                .step_seconds
                .get_or_create(&[("step", stage.to_string())])
                .observe(took.max(0.0));
        }
    }
}

impl StorageMetrics {
    pub fn register(
        &self,
        all: &mut Registry,
        caches: &Caches,
        plugins: &PluginSet,
        ledger: &Ledger,
    ) {
        all.register(
            "driver_calls",
            "Calls to drivers, by answer or failure",
            self.driver_calls.clone(),
        );
        let (seconds, help) = (self.driver_seconds.clone(), "Time in calls to drivers");
        all.register_with_unit("driver_call_duration", help, Unit::Seconds, seconds);
        let (seconds, help) = (self.step_seconds.clone(), "Time in each step of a NodeDrain");
        all.register_with_unit("node_drain_step_duration", help, Unit::Seconds, seconds);

        let slots = Family::<[Label; 1], Gauge>::default();
        for backend in plugins.backends() {
            let budget = storage::budget_name(&backend.name);
            let taken = node_slots(ledger).filter(|slot| slot.budgets.contains(&budget));
            slots.get_or_create(&[("backend", backend.name.clone())]).set(saturated(taken.count()));
        }
        all.register("storage_slots", "Nodes that have a slot in a backend's budget", slots);
        let drains = caches.drains.all();
        register_drains(all, &drains.iter().flat_map(|filed| &filed.0).collect::<Vec<_>>());
        register_workers(all, caches);
        let migrations = caches.migrations.all();
        register_migrations(all, &migrations.iter().flat_map(|it| &it.0).collect::<Vec<_>>());
    }
}

fn register_workers(all: &mut Registry, caches: &Caches) {
    let first = |reason: &Option<String>, blockers: &[Blocker]| {
        reason.as_ref().or(blockers.first().map(|it| &it.reason)).cloned().unwrap_or_default()
    };
    let drains = Family::<[Label; 3], Gauge>::default();
    for drain in Filed::readable(&caches.worker_drains.all()) {
        let status = drain.status.clone().unwrap_or_default();
        let (phase, reason) = (status.phase.to_string(), first(&status.reason, &status.blockers));
        drains
            .get_or_create(&[("node", drain.owner().name), ("phase", phase), ("reason", reason)])
            .set(1);
    }
    all.register("worker_drain_state", "Where each WorkerDrain stands", drains);
    let operations = Family::<[Label; 5], Gauge>::default();
    for ops in Filed::readable(&caches.operations.all()) {
        let status = ops.status.clone().unwrap_or_default();
        let labels = [
            ("request", ops.owner().name),
            ("node", node_ops::node_name(&ops).unwrap_or_default().into()),
            ("action", ops.spec.action.to_string()),
            ("phase", status.phase.to_string()),
            ("reason", first(&status.extension.reason, &status.extension.blockers)),
        ];
        operations.get_or_create(&labels).set(1);
    }
    all.register("storage_node_ops_state", "Where each StorageNodeOps stands", operations);
}

fn register_drains(all: &mut Registry, drains: &[&NodeDrain]) {
    let unseen = NodeDrainStatus::default();
    let phases = drains.iter().map(|drain| drain.status.as_ref().unwrap_or(&unseen).phase);
    all.register("node_drains", "NodeDrains by phase", by_phase(&Phase::ALL, phases));
    let standings = Family::<[Label; 5], Gauge>::default();
    let [total, remaining]: [Family<[Label; 1], Gauge>; 2] = Default::default();
    for drain in drains {
        let status = drain.status.as_ref().unwrap_or(&unseen);
        let awaited = status.extension.blockers.first().map(|blocker| &blocker.reason);
        let reason = status.last_error.as_ref().map(|error| &error.reason).or(awaited);
        let request = ("request", drain.owner().name);
        let labels = [
            request.clone(),
            ("node", node_drain::Request::of(drain).nodes().join(",")),
            ("phase", status.phase.to_string()),
            ("step", status.step().map(|stage| stage.to_string()).unwrap_or_default()),
            ("reason", reason.cloned().unwrap_or_default()),
        ];
        standings.get_or_create(&labels).set(1);
        if let Some(progress) = status.extension.progress {
            let request = [request];
            total.get_or_create(&request).set(saturated(progress.bytes_total));
            remaining.get_or_create(&request).set(saturated(progress.bytes_remaining));
        }
    }
    all.register("node_drain_state", "Where each NodeDrain stands", standings);
    let help = "The data that had to leave a NodeDrain's nodes";
    all.register_with_unit("node_drain_data", help, Unit::Bytes, total);
    let help = "The data that is still on them";
    all.register_with_unit("node_drain_remaining", help, Unit::Bytes, remaining);
}

fn register_migrations(all: &mut Registry, migrations: &[&StorageMigration]) {
    let unseen = StorageMigrationStatus::default();
    let phases = migrations.iter().map(|it| it.status.as_ref().unwrap_or(&unseen).phase);
    let phases = by_phase(&migration::Phase::ALL, phases);
    all.register("storage_migrations", "StorageMigrations by phase", phases);
    let standings = Family::<[Label; 4], Gauge>::default();
    let nodes = Family::<[Label; 2], Gauge>::default();
    let remaining = Family::<[Label; 1], Gauge>::default();
    for migration in migrations {
        let status = migration.status.as_ref().unwrap_or(&unseen);
        let awaited = status.blockers.first().map(|blocker| &blocker.reason);
        let reason = status.last_error.as_ref().map(|error| &error.reason).or(awaited);
        let request = ("request", migration.owner().name);
        let labels = [
            request.clone(),
            ("backend", status.backend.clone()),
            ("phase", status.phase.to_string()),
            ("reason", reason.cloned().unwrap_or_default()),
        ];
        standings.get_or_create(&labels).set(1);
        for node in &status.nodes {
            nodes.get_or_create(&[request.clone(), ("state", node.state.to_string())]).inc();
        }
        if let Some(progress) = status.progress {
            remaining.get_or_create(&[request]).set(saturated(progress.bytes_remaining));
        }
    }
    all.register("storage_migration_state", "Where each StorageMigration stands", standings);
    all.register("storage_migration_nodes", "A StorageMigration's nodes, by state", nodes);
    let help = "The data on the nodes that a StorageMigration has yet to empty";
    all.register_with_unit("storage_migration_remaining", help, Unit::Bytes, remaining);
}
