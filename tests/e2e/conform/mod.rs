//! `haulout plugin conform`, against backends that the tests make.

mod flaws;
mod longhorn;
mod paperstore;
mod portworx;
mod simplyblock;
mod toy;
mod usage;

use haulout_test_guests::CONTRACT_PROBE;
use serde_json::{Value, json};

use self::toy::NODES;
pub use self::toy::Toy;
use crate::support::{
    Site,
    shell::{Ended, file_with, run},
    steps::drop_file,
};

/// Runs the command with a configuration, and a line of further arguments.
pub async fn conform(site: &Site, config: &str, line: &str) -> Ended {
    let config = file_with(config);
    let mut command = site.haulout(&["plugin", "conform"]);
    command.arg("--config").arg(config.path()).arg("--plugin-dir").arg(site.plugin_dir());
    run(command.args(line.split_whitespace())).await
}

pub fn config(entries: &[Value]) -> String {
    json!({"backends": entries}).to_string()
}

/// A site with the toy's nodes, and the driver of [`probe`].
pub async fn site_for_toys() -> Site {
    let site = Site::blank().await;
    for node in NODES {
        site.add_node(node).await;
    }
    drop_file(&site, "contract-probe.wasm", CONTRACT_PROBE);
    site
}

/// The entry of a toy whose driver has a flaw.
fn probe(toy: &Toy, flaw: &str) -> Value {
    let mut entry = toy.entry("contract-probe.wasm");
    entry["settings"] = json!({"flaw": flaw});
    entry
}

/// The checks of a report in JSON that came out so.
fn checks<'a>(report: &'a Value, result: &str) -> Vec<&'a str> {
    let rows = report["checks"].as_array().unwrap().iter().filter(|row| row["result"] == result);
    rows.map(|row| row["name"].as_str().unwrap()).collect()
}
