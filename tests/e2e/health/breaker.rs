//! The circuit breaker.

use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;

use super::rig::Ward;
use crate::{
    drain::rig::is_cordoned,
    support::events::{fault, recovery},
};

const BREAKER: &str = "haulout-system/haulout-quarantine";

#[tokio::test]
async fn q8_its_window_outlives_restarts_and_a_reset_acts_only_on_what_is_still_open() {
    let breaker = json!({"enabled": true, "percentage": 100, "maxNodes": 3, "duration": "1h"});
    let config = json!({"quarantine": {"circuitBreaker": breaker, "cordonOnly": true}});
    let mut ward = Ward::new(&["n1", "n2", "a", "b", "c", "d", "e"], config).await;
    let says = async |ward: &Ward, status: &str| {
        ward.wait_for(BREAKER, |it: &ConfigMap| it.data.as_ref().unwrap()["status"] == status)
            .await;
    };

    // One cordon is counted in the ConfigMap, and one on its node.
    ward.send(fault("a", "Xid")).await;
    ward.cordoned("a").await;
    ward.send(recovery("a", "Xid")).await;
    ward.released("a").await;
    ward.send(fault("b", "Xid")).await;
    ward.restart().await;

    let burst = ["c", "d", "e"].map(|node| fault(node, "Xid"));
    ward.monitor().await.try_send(&burst).await.unwrap();
    says(&ward, "TRIPPED").await;
    assert!(ward.event("haulout-quarantine", "BreakerTripped").await.contains("3 nodes within 1h"));
    ward.restart().await;
    let history = ward.history().await;
    ward.send(fault("n1", "Xid")).await;
    ward.send(fault("n2", "Xid")).await;
    ward.event("n2", "BreakerTripped").await;
    let mut cordoned = 0;
    for node in ["c", "d", "e", "n1", "n2"] {
        cordoned += usize::from(ward.is_cordoned(node).await);
    }
    assert_eq!(cordoned, 1);
    assert!(
        ward.leader.operator.metric("fault_quarantine_breaker_state{state=\"TRIPPED\"").await > 0.0
    );

    for node in ["n1", "b", "c", "d", "e"] {
        ward.send(recovery(node, "Xid")).await;
        ward.released(node).await;
    }
    ward.patch::<ConfigMap>(BREAKER, json!({"data": {"status": "CLOSED"}})).await;
    let versions = history.through(&ward.cordoned("n2").await).await;
    assert!(
        !versions.iter().any(|it| it.metadata.name.as_deref() == Some("n1") && is_cordoned(it))
    );
    ward.event("haulout-quarantine", "BreakerReset").await;
    ward.assert_settles().await;
    says(&ward, "CLOSED").await;
}
