//! Prometheus metrics.

use std::time::Duration;

use haulout_api::maintenance::Phase;
use haulout_core::drain::Reply;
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

use crate::{observe::Caches, plugins::PluginSet};

type Label = (&'static str, String);

/// The operator's counters. Gauges are not kept: they are read off the caches at each scrape.
#[derive(Debug)]
pub struct Metrics {
    plugin_calls: Family<[Label; 2], Counter>,
    plugin_seconds: Family<[Label; 1], Histogram, fn() -> Histogram>,
    evictions: Family<[Label; 1], Counter>,
    drain_seconds: Histogram,
    api_errors: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            plugin_calls: Family::default(),
            plugin_seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(1e-5, 4.0, 11))
            }),
            evictions: Family::default(),
            drain_seconds: Histogram::new(exponential_buckets(1.0, 2.0, 15)),
            api_errors: Counter::default(),
        }
    }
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

    /// Everything, in the `OpenMetrics` text format.
    pub(crate) fn render(&self, is_leader: bool, caches: &Caches, plugins: &PluginSet) -> String {
        let gauge = |value: usize| {
            let gauge: Gauge = Gauge::default();
            gauge.set(value.try_into().unwrap_or(i64::MAX));
            gauge
        };
        let by_phase = Family::<[Label; 1], Gauge>::default();
        let requests = caches.requests.all();
        for phase in Phase::ALL {
            let series = by_phase.get_or_create(&[("phase", phase.to_string())]);
            for request in requests.iter().filter_map(|request| request.0.as_ref().ok()) {
                series.inc_by(
                    (request.status.as_ref().map_or(Phase::Pending, |s| s.phase) == phase).into(),
                );
            }
        }
        let broken = Family::<[Label; 1], Gauge>::default();
        for plugin in &plugins.entries {
            broken
                .get_or_create(&[("plugin", plugin.spec.name.clone())])
                .set(plugin.is_broken().into());
        }
        let slots = caches.slots().and_then(|slots| Some(slots.value.0.as_ref().ok()?.slots.len()));

        let mut all = Registry::with_prefix("haulout");
        all.register("leader", "Whether this replica leads", gauge(is_leader.into()));
        let refused = gauge(plugins.refusal.is_some().into());
        all.register("config_refused", "Whether the latest configuration was refused", refused);
        all.register("node_maintenances", "NodeMaintenances by phase", by_phase);
        all.register("slots", "Nodes that have a slot", gauge(slots.unwrap_or(0)));
        all.register("evictions", "Calls to remove a pod", self.evictions.clone());
        all.register(
            "api_errors",
            "Failed calls to the API server, evictions aside",
            self.api_errors.clone(),
        );
        let help = "Time from the cordon to Drained";
        all.register_with_unit("drain_duration", help, Unit::Seconds, self.drain_seconds.clone());
        all.register("plugin_broken", "Whether a plugin failed to load", broken);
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
        let mut text = String::new();
        // Writing to a `String` cannot fail.
        let _ = encode(&mut text, &all);
        text
    }
}
