//! An API server that goes away, and comes back with none of the watches' history.

use haulout_api::{maintenance::Phase, validation};
use k8s_openapi::api::core::v1::{ConfigMap, Node};
use serde_json::json;

use crate::{
    drain::rig::{LEDGER, writes_node},
    health::rig::Ward,
    support::events::{fault, recovery},
};

#[tokio::test]
async fn work_goes_on_where_it_was_after_a_restart_of_the_api_server() {
    let tests = json!({"tests": {"burn": {"image": "burn"}}});
    let ward = Ward::new(&["n1", "n2", "n3", "n4"], json!({"validation": tests})).await;
    for (pod, node) in [("db", "n1"), ("kv", "n2")] {
        ward.pod(pod, node).await;
        ward.guard(pod).await;
    }
    ward.request("n1").await;
    ward.send(fault("n2", "Xid")).await;
    ward.validate("check", &["n3"], &["burn"]).await;
    ward.waits("n1", "db", "DisruptionBudget").await;
    ward.drain_waits("n2", "kv", "DisruptionBudget").await;
    let test = ward.test_pod("n3").await;
    let cordon = ward.api().pause_next(|call| writes_node(call) && call.path.ends_with("n4"));
    ward.request("n4").await;
    cordon.sprung().await;
    let (deadline, slots) = (ward.status("n1").await.deadline, ward.get(LEDGER).await);

    // The cordon is let go once the server has been killed, which `join!` begins with.
    tokio::join!(ward.restart_api_server(), async { cordon.release() });

    ward.drained("n4").await;
    assert_eq!(ward.get::<ConfigMap>(LEDGER).await, slots);
    assert_eq!(ward.status("n1").await.deadline, deadline);
    assert_eq!(ward.test_pod("n3").await.metadata.uid, test.metadata.uid);
    ward.unguard("db").await;
    ward.unguard("kv").await;
    ward.end_test("n3", true).await;
    ward.drained("n1").await;
    ward.drain_in("n2", Phase::Drained).await;
    ward.validation_in("check", validation::Phase::Succeeded).await;
    ward.send(recovery("n2", "Xid")).await;
    ward.release("n1").await;
    ward.release("n4").await;
    for node in ward.list::<Node>().await {
        ward.released(&node.metadata.name.unwrap()).await;
    }
    ward.assert_settles().await;
}
