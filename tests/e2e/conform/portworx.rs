//! The bundled driver keeps the contract against the simulator, which sees what really happened.

use haulout_lab::portworx::{Effect, Format};
use serde_json::json;

use super::{checks, conform};
use crate::support::Site;

#[tokio::test]
async fn the_portworx_driver_passes_and_each_step_takes_effect_once_a_round() {
    let site = Site::blank().await;
    let px = site.add_portworx().storage_nodes(4).cloud().secure().await;
    px.add_volume("scratch").on(&["storage-1"]).create();
    px.add_volume("db").on(&["storage-1", "storage-2"]).create();
    px.add_volume("ledger").on(&["storage-1", "storage-2", "storage-3"]).create();
    px.add_volume("logs").on(&["storage-1", "storage-4"]).create();

    let ended = conform(&site, &px.config(), "--member storage-1 --destroy -o json").await;
    let report = ended.exits(0).json();
    assert_eq!(checks(&report, "skip"), [""; 0]);
    let written = json!([
        "prepare",
        "detach",
        "allow",
        "lower",
        "evacuate",
        "stop",
        "start",
        "remove",
        "wipe",
        "release-drives",
        "provision",
        "raise",
        "finish"
    ]);
    assert_eq!(report["checks"][10]["functions"], written, "{report:#}");
    let notes = report["notes"].as_array().unwrap().iter().filter_map(|note| note.as_str());
    let untried: Vec<_> =
        notes.filter_map(|note| Some(note.split_once(": not tried")?.0)).collect();
    assert_eq!(untried, ["finish without mixed formats"]);

    px.assert_whole();
    let (journal, node) = (px.journal(), || "storage-1".to_owned());
    let times = |effect: Effect| journal.iter().filter(|it| **it == effect).count();
    let effects = [
        Effect::Stopped { node: node() },
        Effect::Started { node: node() },
        Effect::Removed { node: node() },
        Effect::Wiped { node: node() },
        Effect::DrivesReleased { node: node() },
        Effect::Joined { node: node(), format: Format::V2 },
    ];
    // A round stops the member twice: to start it, and to remove it.
    assert_eq!(effects.map(times), [6, 3, 3, 3, 3, 3], "{journal:#?}");
}
