//! Prometheus metrics.

mod fleet;
mod health;
mod storage;

use std::{fmt::Display, time::Duration};

use haulout_api::maintenance::{NodeMaintenance, NodeMaintenanceStatus, Phase};
use haulout_core::{
    drain::Reply,
    slots::{Ledger, Slot},
};
use jiff::Timestamp;
use kube::ResourceExt;
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Registry, Unit},
};

use self::{health::HealthMetrics, storage::StorageMetrics};
use crate::run::Context;

type Label = (&'static str, String);

/// The operator's counters. Gauges about the cluster are read off the caches at each scrape.
#[derive(Debug)]
pub struct Metrics {
    plugin_calls: Family<[Label; 2], Counter>,
    plugin_seconds: Family<[Label; 1], Histogram, fn() -> Histogram>,
    evictions: Family<[Label; 1], Counter>,
    drain_seconds: Histogram,
    api_errors: Counter,
    admissions: Family<[Label; 1], Counter>,
    guarded: Family<[Label; 1], Counter>,
    /// Zero until a certificate is served.
    certificate_expiry: Gauge,
    storage: StorageMetrics,
    pub(crate) health: HealthMetrics,
    pub(crate) intake: haulout_health::Metrics,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            plugin_calls: Family::default(),
            plugin_seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(1e-5, 4.0, 11))
            }),
            evictions: by_result(&["accepted", "gone", "refused", "lost"]),
            drain_seconds: Histogram::new(exponential_buckets(1.0, 2.0, 15)),
            api_errors: Counter::default(),
            admissions: by_result(&["allowed", "denied"]),
            guarded: by_result(&["untouched", "admitted", "held", "would_hold", "waived", "error"]),
            certificate_expiry: Gauge::default(),
            storage: StorageMetrics::default(),
            health: HealthMetrics::default(),
            intake: haulout_health::Metrics::default(),
        }
    }
}

/// Counters that start at zero, so that `increase` sees the first of each result.
fn by_result(results: &[&str]) -> Family<[Label; 1], Counter> {
    let family = Family::<[Label; 1], Counter>::default();
    for &result in results {
        family.get_or_create(&[("result", result.into())]).inc_by(0);
    }
    family
}

/// How many requests are in each phase, including those that none is in.
fn by_phase<P: Display>(all: &[P], phases: impl Iterator<Item = P>) -> Family<[Label; 1], Gauge> {
    let family = Family::<[Label; 1], Gauge>::default();
    for phase in all {
        family.get_or_create(&[("phase", phase.to_string())]).set(0);
    }
    for phase in phases {
        family.get_or_create(&[("phase", phase.to_string())]).inc();
    }
    family
}

fn node_slots(ledger: &Ledger) -> impl Iterator<Item = &Slot> {
    ledger.slots.iter().filter(|slot| slot.rollout().is_none())
}

fn saturated(value: impl TryInto<i64>) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

impl Metrics {
    pub(crate) fn plugin_called(&self, plugin: &str, outcome: &str, took: Duration) {
        let labels = [("plugin", plugin.into()), ("outcome", outcome.into())];
        self.plugin_calls.get_or_create(&labels).inc();
        let [plugin, _] = labels;
        self.plugin_seconds.get_or_create(&[plugin]).observe(took.as_secs_f64());
    }

    pub(crate) fn pod_removal_answered(&self, reply: &Reply) {
        let result = match reply {
            Reply::Accepted => "accepted",
            Reply::Gone => "gone",
            Reply::Refused(_) => "refused",
            Reply::Lost(_) => "lost",
        };
        self.evictions.get_or_create(&[("result", result.into())]).inc();
    }

    pub(crate) fn node_drained(&self, took: Duration) {
        self.drain_seconds.observe(took.as_secs_f64());
    }

    pub(crate) fn api_call_failed(&self) {
        self.api_errors.inc();
    }

    /// Notes when the certificate that the webhooks now serve expires.
    pub(crate) fn certificate_served(&self, expires: Timestamp) {
        self.certificate_expiry.set(expires.as_second());
    }

    /// Counts a webhook's answer.
    pub(crate) fn admission_answered(&self, allowed: bool) {
        let result = if allowed { "allowed" } else { "denied" };
        self.admissions.get_or_create(&[("result", result.into())]).inc();
    }

    /// Counts the guard's answer to another tool's eviction.
    pub(crate) fn eviction_guarded(&self, result: &str) {
        self.guarded.get_or_create(&[("result", result.into())]).inc();
    }

    /// Everything, in the `OpenMetrics` text format.
    pub(crate) fn render(&self, context: &Context) -> String {
        let (caches, plugins, mut all) =
            (&context.caches, context.plugins.current(), Registry::default());
        self.register_own(all.sub_registry_with_prefix("haulout"), context);
        self.intake.register(&mut all);
        let journal = context.health.breaker.journal(&caches.journal());
        let settings = &plugins.config().quarantine.circuit_breaker;
        let threshold = context.health.census.threshold(caches, settings);
        self.health.register_breaker(&mut all, threshold, &journal, settings);
        let mut text = String::new();
        // Writing to a `String` cannot fail.
        let _ = encode(&mut text, &all);
        text
    }

    fn register_own(&self, all: &mut Registry, context: &Context) {
        let (caches, plugins) = (&context.caches, &*context.plugins.current());
        let is_leader = context.writer.fence.is_open();
        let gauge = |value: usize| {
            let gauge: Gauge = Gauge::default();
            gauge.set(saturated(value));
            gauge
        };
        let requests = caches.requests.all();
        let statuses = requests.iter().flat_map(|filed| &filed.0).map(|it| it.status.as_ref());
        let phases = statuses.map(|status| status.map_or(Phase::Pending, |status| status.phase));
        let by_phase = by_phase(&Phase::ALL, phases);
        let states = Family::<[Label; 4], Gauge>::default();
        for request in requests.iter().filter_map(|request| request.0.as_ref().ok()) {
            states.get_or_create(&state_of(request)).set(1);
        }
        let broken = Family::<[Label; 1], Gauge>::default();
        let outdated = Family::<[Label; 1], Gauge>::default();
        for plugin in &plugins.entries {
            outdated
                .get_or_create(&[("plugin", plugin.spec.name.clone())])
                .set(plugin.update_error.is_some().into());
            broken
                .get_or_create(&[("plugin", plugin.spec.name.clone())])
                .set(plugin.is_broken().into());
        }
        let ledger =
            caches.slots().and_then(|slots| slots.value.0.clone().ok()).unwrap_or_default();

        all.register("leader", "Whether this replica leads", gauge(is_leader.into()));
        let refused = gauge(plugins.refusal.is_some().into());
        all.register("config_refused", "Whether the latest configuration was refused", refused);
        all.register("node_maintenances", "NodeMaintenances by phase", by_phase);
        all.register("node_maintenance_state", "Where each NodeMaintenance stands", states);
        all.register("slots", "Nodes that have a slot", gauge(node_slots(&ledger).count()));
        self.storage.register(all, caches, plugins, &ledger);
        health::register_work(all, caches);
        fleet::register_external_drains(all, caches);
        fleet::register_rolls(all, caches);
        let help = "The guard's answers to other tools' evictions";
        all.register("guarded_evictions", help, self.guarded.clone());
        all.register("evictions", "Calls to remove a pod", self.evictions.clone());
        all.register(
            "api_errors",
            "Failed calls to the API server, evictions aside",
            self.api_errors.clone(),
        );
        let help = "Time from the cordon to Drained";
        all.register_with_unit("drain_duration", help, Unit::Seconds, self.drain_seconds.clone());
        all.register("plugin_broken", "Whether a plugin failed to load", broken);
        let help = "Whether a plugin's last good version stands in for one that failed";
        all.register("plugin_update_failed", help, outdated);
        all.register(
            "plugin_calls",
            "Calls to plugins, by answer or fault",
            self.plugin_calls.clone(),
        );
        let help = "Time in calls to plugins";
        all.register_with_unit(
            "plugin_call_duration",
            help,
            Unit::Seconds,
            self.plugin_seconds.clone(),
        );
        all.register("admissions", "Answers of the webhooks", self.admissions.clone());
        if self.certificate_expiry.get() != 0 {
            all.register_with_unit(
                "webhook_certificate_expiry_timestamp",
                "When the certificate that the webhooks serve expires",
                Unit::Seconds,
                self.certificate_expiry.clone(),
            );
        }
    }
}

fn state_of(request: &NodeMaintenance) -> [Label; 4] {
    let [phase, reason] = standing(request.status.as_ref());
    [("request", request.name_any()), ("node", request.spec.node_name.clone()), phase, reason]
}

/// A drain's phase, and why it has ended, or else what it waits for first.
fn standing(status: Option<&NodeMaintenanceStatus>) -> [Label; 2] {
    let reason = status.and_then(|s| s.reason.as_ref().or(s.blockers.first().map(|b| &b.reason)));
    [
        ("phase", status.map_or(Phase::Pending, |status| status.phase).to_string()),
        ("reason", reason.cloned().unwrap_or_default()),
    ]
}
