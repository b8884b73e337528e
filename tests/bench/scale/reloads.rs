//! One plugin, replaced by another build of itself again and again.

use std::{fs, sync::Arc};

use haulout_api::config::Workflow;
use haulout_core::cluster::Node;
use haulout_operator::{
    Metrics,
    plugins::{Inventories, Loader, Policy, Sources},
};
use haulout_runtime::{Options, Sandbox};
use haulout_test_guests::CHANGE_FREEZE;

use super::cluster::memory;
use crate::{Row, check};

const RELOADS: usize = 1000;
const CALLS_EACH: usize = 100;
/// By then the allocator's pools have reached their size.
const WARM: usize = 100;

pub async fn memory_stays_flat() -> Row {
    let (folder, config) = (tempfile::tempdir().unwrap(), check::without_default_plugins());
    let mut loader = Loader::new(Sandbox::new(Options::default()).unwrap(), &[], Policy::default());
    let (metrics, inventories, mut warm) = (Metrics::default(), Inventories::default(), 0);
    let mut revisions = Vec::new();
    for reload in 1..=RELOADS {
        // A custom section gives each build a digest of its own.
        let build = [CHANGE_FREEZE, &[0, 9, 8], format!("{reload:08}").as_bytes()].concat();
        fs::write(folder.path().join(".incoming"), build).unwrap();
        fs::rename(folder.path().join(".incoming"), folder.path().join("freeze.wasm")).unwrap();
        let plugins = loader.settle(&config, &Sources::scan(Some(folder.path()), Vec::new())).await;
        revisions.push(plugins.revision);
        let question = Arc::new(check::question(Node::default(), plugins.revision));
        for _ in 0..CALLS_EACH {
            let asked =
                plugins.check(Workflow::NodeMaintenance, question.clone(), &inventories, &metrics);
            let (run, _) = asked.await;
            assert_eq!((run.answers.len(), run.blockers().count()), (1, 0), "{:?}", run.answers);
        }
        if reload == WARM {
            warm = memory("self", "VmRSS");
        }
    }
    revisions.dedup();
    assert_eq!(revisions.len(), RELOADS, "a build went unnoticed");
    let end = memory("self", "VmRSS");
    Row {
        work: format!("Memory over {RELOADS} plugin reloads and {} calls", RELOADS * CALLS_EACH),
        measured: format!("{warm} MiB after {WARM} reloads, and {end} MiB at the end"),
        target: "flat: at most a tenth more",
        is_met: end * 10 <= warm * 11,
    }
}
