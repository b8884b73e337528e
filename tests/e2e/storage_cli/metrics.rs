//! What an operator serves about a NodeDrain.

use haulout_lab::{eventually, portworx::Work};

use crate::storage::rig::{Rig, S1, S2};

#[tokio::test]
async fn a_drain_and_its_drivers_calls_are_measured() {
    let rig = Rig::new(|px| px.storage_nodes(4)).await;
    rig.volume("db", &[S1, S2]);
    let operator = &rig.leader.operator;
    let becomes = async |series: &str, value: u64| {
        let line = format!("haulout_{series} {value}\n");
        eventually(&line, async || {
            let text = operator.get("/metrics").await.1;
            if text.contains(&line) { Ok(()) } else { Err(text) }
        })
        .await;
    };
    rig.px.hold(Work::ReplicaSync);
    let drain = rig.drain(S1).await;
    let labels =
        r#"node="storage-1",phase="Running",step="PoolDrainComplete",reason="BackendWorking""#;
    becomes(&format!(r#"node_drain_state{{request="portworx/storage-1",{labels}}}"#), 1).await;
    becomes(r#"node_drain_remaining_bytes{request="portworx/storage-1"}"#, 10 << 30).await;
    becomes(r#"storage_slots{backend="px"}"#, 1).await;

    rig.px.release(Work::ReplicaSync);
    drain.completed().await;
    becomes(r#"node_drains{phase="Completed"}"#, 1).await;
    becomes(r#"node_drain_remaining_bytes{request="portworx/storage-1"}"#, 0).await;
    becomes(r#"node_drain_data_bytes{request="portworx/storage-1"}"#, 10 << 30).await;
    becomes(r#"node_drain_step_duration_seconds_count{step="NodeWipeComplete"}"#, 1).await;
    becomes(r#"driver_calls_total{backend="px",function="wipe",outcome="done"}"#, 1).await;
    becomes(r#"storage_slots{backend="px"}"#, 0).await;
}
