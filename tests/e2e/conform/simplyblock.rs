//! The bundled driver keeps the contract against the simulator, which sees what really happened.

use haulout_lab::simplyblock::{Effect, Status};
use k8s_openapi::api::{batch::v1::Job, core::v1::Node, storage::v1::VolumeAttachment};
use kube::ResourceExt;
use serde_json::json;

use super::{checks, config, conform};
use crate::support::Site;

/// Creating a migration again returns the same one, and is the only way to read its paths.
const REPEATABLE: &str = "--repeatable /api/v2/clusters/*/subsystems/*/migrations/";

#[tokio::test]
async fn the_simplyblock_driver_passes_and_each_step_takes_effect_once_a_round() {
    let site = Site::blank().await;
    let sb = site.add_simplyblock().await;
    let id = sb.id_on("worker-1");
    for name in ["db", "logs"] {
        sb.add_volume(name).on(&id).subsystem("shared").claimed(&site).await;
    }
    sb.add_volume("scratch").on(&id).create();
    site.add_node("compute").await;
    for (volume, node) in [("db", "compute"), ("logs", "worker-2")] {
        site.add_deployment(volume, 1).claim(volume).preferring(node).await;
        site.wait_for::<VolumeAttachment>(&format!("{volume}.{node}"), |_| true).await;
    }
    let line = format!("--member worker-1 --destroy -o json {REPEATABLE}");

    let mut forgetful = sb.backend();
    forgetful["grants"]["http"][0]["redact"] = json!([]);
    let refused = conform(&site, &config(&[forgetful]), &line).await;
    let said = format!("{refused:?}");
    assert!(said.contains("add `redact: [secret]`") && !said.contains(&sb.secret()), "{said}");
    refused.exits(2);

    sb.allow_repeats();
    let report = conform(&site, &sb.config(), &line).await.exits(0).json();
    assert_eq!(checks(&report, "skip"), [""; 0]);
    assert_eq!(report["checks"][0]["functions"], json!(["read", "vet"]));
    let written = json!(["close", "open", "evacuate", "stop", "start", "remove"]);
    assert_eq!(report["checks"][10]["functions"], written, "{report:#}");

    sb.assert_whole();
    assert_eq!(sb.status_of(&id), Status::Removed);
    let journal = sb.journal();
    let counts = [sb.shutdowns(&id), sb.restarts(&id), sb.removals(&id)];
    assert_eq!(counts.map(|it| (it.arrivals.len(), it.effective)), [(3, 3), (3, 3), (1, 1)]);
    let moves = journal.iter().filter(|effect| matches!(effect, Effect::Migrated { .. }));
    assert_eq!((moves.count(), sb.active_migrations()), (3, 0), "{journal:#?}");
    assert_eq!(site.list::<Job>().await, []);
    let worker = site.get::<Node>("worker-1").await;
    assert!(!worker.labels().keys().any(|key| key.starts_with("haulout-sb/")), "{worker:?}");
}
