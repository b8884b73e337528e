//! Clients that are not ours, built from the `.proto` file that we ship.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use tokio::process::Command;

use super::{cordon_becomes, faults};
use crate::support::{
    Site,
    events::{self, ca_file, pod_token, recovery},
    shell::run,
    steps::assert_has,
};

const PROTOS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../health/proto");
const MONITOR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/e2e/intake/monitor.py");
const GRPCIO: &str = "1.85.1";

/// The folder with grpcio, which is fetched on first use.
async fn grpcio() -> PathBuf {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let installed = cache.join(format!("grpcio-{GRPCIO}"));
    if !installed.exists() {
        // It appears whole, so an interrupted fetch never passes for a complete one.
        let (scratch, mut pip) = (tempfile::tempdir_in(cache).unwrap(), Command::new("python3"));
        pip.args(["-m", "pip", "install", "--quiet", "--only-binary=:all:", "--no-compile"]);
        pip.args(["grpcio", "grpcio-tools"].map(|package| format!("{package}=={GRPCIO}")));
        run(pip.arg("--target").arg(scratch.path().join("new"))).await.exits(0);
        fs::rename(scratch.path().join("new"), &installed).unwrap();
    }
    installed
}

#[tokio::test]
async fn grpcio_and_grpcurl_cordon_a_node_and_release_it() {
    let grpcurl = haulout_lab::tool(&["grpcurl=1.9.3"], "grpcurl");
    let (site, grpcio, grpcurl) = tokio::join!(Site::new(&["n1", "n2"]), grpcio(), grpcurl);
    let enforcing = json!({"quarantine": {"intake": {"mode": "enforce"}}});
    let (operator, _) = events::operator(&site, enforcing).await;
    let socket = format!("unix://{}", operator.announced("events_socket").await);
    let target = operator.announced("events_address").await;
    let files = [ca_file(&site).await, pod_token(&site, "haulout-system/monitor", "n2").await];
    let python = async |event: &Value, target: &str, files: &[PathBuf]| {
        let mut command = site.command("python3");
        command.env("PYTHONPATH", format!("{}:{PROTOS}", grpcio.display()));
        // It must go straight to loopback, whatever proxy the machine has.
        command.env("no_grpc_proxy", "127.0.0.1");
        run(command.args([MONITOR, &event.to_string(), target]).args(files)).await.exits(0)
    };
    let fault = json!({
        "version": 1, "agent": "gpu-health-monitor", "componentClass": "GPU", "checkName": "Xid",
        "isFatal": true, "message": "fell off the bus", "recommendedAction": "CUSTOM",
        "customRecommendedAction": "reseat", "errorCode": ["79"], "metadata": {"rack": "r7"},
        "entitiesImpacted": [{"entityType": "PCI", "entityValue": "0000:17:00"}],
        "generatedTimestamp": "2026-03-01T10:15:00Z", "drainOverrides": {"skip": true},
        "processingStrategy": "EXECUTE_REMEDIATION", "id": "from-python",
    });

    for (node, target, files) in [("n1", &socket, &[][..]), ("n2", &target, &files)] {
        python(&fault, target, files).await.prints(&["OK"]);
        cordon_becomes(&site, node, true).await;
        let parts =
            ["fell off", "reseat", "r7", "0000:17:00", "2026-03-01T10:15:00Z", "from-python"];
        assert_has(&faults(&site, node).await, &parts);
    }
    let forged = python(&json!({"nodeName": "n1"}), &target, &files).await;
    forged.prints(&["PERMISSION_DENIED"]).complains(&["may report only on n2"]);

    let [ca, token] = &files;
    let bearer = format!("authorization: Bearer {}", fs::read_to_string(token).unwrap());
    let over_tls =
        ["-cacert", ca.to_str().unwrap(), "-H", &bearer, "-H", "idempotency-key: 1", &target];
    for (node, route) in [("n1", &["-plaintext", &socket][..]), ("n2", &over_tls)] {
        let batch = json!({"version": 1, "events": [recovery(node, "Xid")]}).to_string();
        let mut command = site.command(&grpcurl);
        command.args(["-import-path", PROTOS, "-proto", "platform_connector.proto", "-d", &batch]);
        command.args(route).arg("datamodels.PlatformConnector/HealthEventOccurredV1");
        run(&mut command).await.exits(0);
        cordon_becomes(&site, node, false).await;
    }
}
