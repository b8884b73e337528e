//! The operator's socket and a relay's, through `haulout event send`.

use std::path::Path;

use rustix::process::Signal;
use serde_json::json;

use super::{VIOLATIONS, assert_counted, cordon_becomes, faults};
use crate::support::{
    Operator, Site,
    events::{self, ca_file, fresh_path, pod_token},
    shell::{Ended, file_with, offline, run},
    steps::assert_has,
};

const XID: &str = "--check=Xid --agent=gpu-health-monitor --component-class=GPU";

/// Runs `haulout event send`, with no cluster to find.
async fn send(line: &str) -> Ended {
    run(offline(&["event", "send"]).args(line.split(' '))).await
}

#[tokio::test]
async fn a_socket_and_a_relay_take_events_about_their_own_nodes() {
    let site = Site::new(&["n1", "n2", "n3"]).await;
    let in_mode = |mode: &str| json!({"quarantine": {"intake": {"mode": mode}}});
    let (mut operator, _) = events::operator(&site, in_mode("enforce")).await;
    let (own, relayed) = (operator.announced("events_socket").await, fresh_path(&site, "sock"));
    let (target, ca) = (operator.announced("events_address").await, ca_file(&site).await);
    let relay_token = pod_token(&site, "haulout-system/haulout-relay", "n2").await;
    let token = pod_token(&site, "haulout-system/monitor", "n1").await;
    let mut relay = offline(&["relay", "--http-addr=127.0.0.1:0", "--log-format=json"]);
    relay.arg("--socket").arg(&relayed).env("HEALTH_PUBLISH_TARGET", &target);
    relay.env("HEALTH_PUBLISH_TLS_CA_FILE", &ca).env("HEALTH_PUBLISH_TOKEN_PATH", &relay_token);
    let mut relay = Operator::spawn(relay).await;
    let [relayed, ca, token] = [relayed, ca, token].map(|path| path.display().to_string());

    for (socket, home) in [(&own, "n1"), (&relayed, "n2")] {
        let forged = send(&format!("n3 {XID} --fatal --socket={socket}")).await.exits(1);
        forged.complains(&["was refused", &format!("only on {home}"), "PermissionDenied"]);
        let details = "--entity=GPU=3 --error-code=79 --metadata=rack=r=7 --action=RESTART_BM";
        let sent = send(&format!("{home} {XID} --fatal {details} --socket={socket}")).await;
        sent.exits(0).prints(&[&format!("fault of check Xid published for node {home}")]);
        assert_has(&faults(&site, home).await, &["\"79\"", "r=7", "RESTART_BM"]);
        cordon_becomes(&site, home, true).await;
    }
    let carried_off = send(&format!("n2 {XID} --socket={relayed} --token-file={token}")).await;
    carried_off.exits(1).complains(&["a pod on node n1, and this is the socket of n2"]);
    assert_counted(&operator, VIOLATIONS, &[("node_mismatch", 2), ("node_claim_mismatch", 1)])
        .await;

    let remote = format!("--target={target} --ca-file={ca} --token-file={token}");
    let misnamed = send(&format!("n1 {XID} --healthy {remote} --server-name=other")).await;
    misnamed.exits(2).complains(&["cannot trust", "for the name other"]);
    send(&format!("n1 {XID} --healthy {remote}")).await.exits(0).prints(&["recovery of check"]);
    cordon_becomes(&site, "n1", false).await;

    site.configure(&events::config(in_mode("audit"))).await;
    let event = file_with(json!(events::fault("n3", "Audited")).to_string());
    send(&format!("-f {} --socket={relayed}", event.path().display())).await.exits(0);
    cordon_becomes(&site, "n3", true).await;
    assert_counted(&operator, VIOLATIONS, &[("node_mismatch", 3)]).await;

    assert!(operator.end_with(Signal::TERM).await.success() && !Path::new(&own).exists());
    let lost = send(&format!("n2 {XID} --healthy --socket={relayed} --retry-window=300ms")).await;
    lost.exits(2).complains(&[&format!("no answer from {target}")]);
    assert_eq!(relay.get("/healthz").await.0, 200);
    assert!(relay.end_with(Signal::TERM).await.success() && !Path::new(&relayed).exists());
}

#[tokio::test]
async fn a_mistake_is_named_before_anything_is_sent() {
    let files = ["nodeName: n1\nisfatal: true", "nodeName: n1\nisFatal: 3", "- a", "checkName: c"];
    let files = files.map(file_with);
    let [misspelt, mistyped, list, nameless] = files.each_ref().map(|it| it.path().display());
    for (line, words) in [
        ("n1 --check=c".into(), "pass --socket, or --target"),
        ("n1 --check=c --target=127.0.0.1:1".into(), "--ca-file, or HEALTH_PUBLISH_TLS_CA_FILE"),
        ("n1 --check=c --target=localhost".into(), "write HOST:PORT"),
        ("n1 --check=c --action=RESTART_B".into(), "RESTART_BM"),
        ("n1 --check=c --action=CUSTOM".into(), "customRecommendedAction"),
        ("n1 --check=c --entity=GPU".into(), "write a name, = and a value"),
        ("n1".into(), "--check"),
        (format!("-f {misspelt}"), "isFatal"),
        (format!("-f {mistyped}"), "line 2"),
        (format!("-f {list}"), "expected one event"),
        (format!("-f {nameless}"), "nodeName"),
        (format!("-f {nameless} --fatal"), "cannot be used with"),
    ] {
        send(&line).await.exits(2).complains(&[words]);
    }
    run(&mut offline(&["relay"])).await.exits(2).complains(&["HEALTH_PUBLISH_TARGET is not set"]);
}
