//! The bundled Longhorn driver keeps the contract against the simulator.

use std::time::Duration;

use serde_json::json;

use super::{checks, conform};
use crate::{
    longhorn::rig::{S1, S2, S3},
    support::Site,
};

#[tokio::test]
async fn the_longhorn_driver_passes_and_leaves_the_node_empty_and_open() {
    let site = Site::blank().await;
    // Copies outlast the pause between two calls, so a cancellation has to see them through.
    let lh = site.add_longhorn().nodes(4).rebuild_time(Duration::from_secs(1)).await;
    lh.add_volume("scratch").on(&[S1]).create().await;
    lh.add_volume("db").on(&[S1, S2]).attached_to(S2).create().await;
    lh.add_volume("ledger").on(&[S1, S2, S3]).attached_to(S3).create().await;

    let ended = conform(&site, &lh.config(), "--member storage-1 --destroy -o json").await;
    let report = ended.exits(0).json();
    assert_eq!(checks(&report, "skip"), ["refused-credential"]);
    let rows = report["checks"].as_array().unwrap();
    let lost_replies = rows.iter().find(|row| row["name"] == "lost-replies").unwrap();
    assert_eq!(lost_replies["functions"], json!(["close", "open", "evacuate"]), "{report:#}");

    lh.assert_whole();
    assert_eq!(lh.replicas_of("ledger"), [S2, S3, "storage-4"]);
    assert!(lh.allows_scheduling(S1).await && !lh.eviction_requested(S1).await);
}
