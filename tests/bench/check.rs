//! One warm call to a small check, beside the cheapest write that a drain makes.

use std::{fs, sync::Arc, time::Instant};

use haulout_api::config::{ConfigError, DEFAULT_PLUGINS, Document, Workflow};
use haulout_core::{cluster, plugin::Question};
use haulout_operator::{
    Metrics,
    observe::Slim,
    plugins::{Inventories, Loader, Policy, Sources},
};
use haulout_runtime::{Options, Sandbox};
use k8s_openapi::api::core::v1::Node;
use serde_json::json;

use crate::{Row, Samples, support::Site};

const CALLS: usize = 20_000;
const PATCHES: usize = 300;

pub async fn compare() -> [Row; 2] {
    let site = Site::new(&["n1"]).await;
    let mut patches = Samples::default();
    for number in 0..PATCHES {
        // As many labels as a cloud provider's node carries.
        let label = format!("topology.example.com/label-{}", number % 20);
        let began = Instant::now();
        site.patch::<Node>("n1", json!({"metadata": {"labels": {label: format!("v{number}")}}}))
            .await;
        patches.0.push(began.elapsed());
    }
    let calls = time_calls(&site).await;
    let (call, patch, ratio) = (calls.median(), patches.median(), patches.over(&calls));
    let micros = |percent| calls.quantile(percent).as_secs_f64() * 1e6;
    [
        Row {
            work: "A small Rust check, warm".into(),
            measured: format!("{:.1} µs (99th percentile {:.1})", micros(50), micros(99)),
            target: "at most 50 µs",
            is_met: call.as_nanos() <= 50_000,
        },
        Row {
            work: "The same, against one Node patch".into(),
            measured: format!("against {:.1} ms: 1/{ratio:.0}", patch.as_secs_f64() * 1e3),
            target: "at most 1/100",
            is_met: ratio >= 100.0,
        },
    ]
}

/// The operator's own path: choose the plugins, build the request, call under the limits, record
/// the metrics, and turn the answer into blockers.
async fn time_calls(site: &Site) -> Samples {
    fs::write(site.plugin_dir().join("freeze.wasm"), haulout_test_guests::CHANGE_FREEZE).unwrap();
    let config = without_default_plugins();
    let sources = Sources::scan(Some(&site.plugin_dir()), Vec::new());
    let plugins = Loader::new(Sandbox::new(Options::default()).unwrap(), &[], Policy::default())
        .settle(&config, &sources)
        .await;
    let node = serde_json::from_value(json!(site.get::<Node>("n1").await)).unwrap();
    let question = Arc::new(question(cluster::Node::slim(node), plugins.revision));
    let (metrics, mut calls) = (Metrics::default(), Samples::default());
    let inventories = Inventories::default();
    for _ in 0..CALLS {
        let began = Instant::now();
        let (run, _) = plugins
            .check(Workflow::NodeMaintenance, question.clone(), &inventories, &metrics)
            .await;
        let blockers = run.blockers().count();
        calls.0.push(began.elapsed());
        assert_eq!((run.answers.len(), blockers), (1, 0), "{:?}", run.answers);
    }
    calls
}

pub fn without_default_plugins() -> Result<Arc<Document>, ConfigError> {
    let off = DEFAULT_PLUGINS
        .map(|(name, _)| json!({"name": name, "source": "file:none", "mode": "disabled"}));
    Document::parse(&json!({"plugins": off}).to_string()).map(Arc::new)
}

pub fn question(node: cluster::Node, plugins: u64) -> Question {
    let (node, reason) = (Arc::new(node), "kernel upgrade".into());
    Question { evacuates: false, node, pods: Vec::new(), departing: [].into(), reason, plugins }
}
