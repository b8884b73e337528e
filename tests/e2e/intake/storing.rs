//! What an acknowledgement promises.

use rustix::process::Signal;
use serde_json::json;

use super::{cordon_becomes, faults};
use crate::support::{
    Operator, Site,
    events::{self, Monitor, fault, pod_token, recovery, token},
};

#[tokio::test]
async fn an_event_outlives_the_standby_that_took_it_and_its_replay_opens_nothing() {
    let site = Site::new(&["n1"]).await;
    let (leader, _) = events::operator(&site, json!({})).await;
    let mut standby = Operator::start(events::run_command(&site)).await;
    let first = pod_token(&site, "haulout-system/monitor", "n1").await;
    let batch = [fault("n1", "Xid")];

    let monitor = Monitor::over_tls(&site, &standby, &first).await;
    assert!(standby.metric("haulout_leader").await < 1.0);
    monitor.0.publish(&batch, "batch-1").await.unwrap();
    standby.end_with(Signal::KILL).await;
    assert!(faults(&site, "n1").await.contains("Xid"));
    cordon_becomes(&site, "n1", true).await;

    // The pod's token has been replaced since, and it reaches another replica.
    let second = token(&site, "haulout-system/monitor", json!({"expirationSeconds": 600})).await;
    let monitor = Monitor::over_tls(&site, &leader, &second).await;
    monitor.send(recovery("n1", "Xid")).await;
    cordon_becomes(&site, "n1", false).await;
    monitor.0.publish(&batch, "batch-1").await.unwrap();
    assert!(!faults(&site, "n1").await.contains("Xid"));

    monitor.0.publish(&batch, "batch-2").await.unwrap();
    assert!(faults(&site, "n1").await.contains("Xid"));
    cordon_becomes(&site, "n1", true).await;
}
