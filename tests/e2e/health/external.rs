//! MaintenanceRequests that are published to an NVSentinel installation.

use std::sync::Arc;

use haulout_api::{
    config::{Document, intake::Intake},
    health::{HealthEvent, RecommendedAction},
    maintenance_request::{EMITTED, MaintenanceRequest},
};
use haulout_health::{Cluster, Connector, Identity, Metrics, Refusal, ReviewError, Socket};
use haulout_lab::{eventually, until};
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::rig::Ward;
use crate::support::{NAMESPACE, chart, events, steps::assert_has};

/// A connector that keeps what it is sent, unless it is down.
#[derive(Clone, Default)]
struct Vendor {
    events: Arc<Mutex<Vec<HealthEvent>>>,
    is_down: Arc<Mutex<bool>>,
    metrics: Metrics,
}

impl Cluster for Vendor {
    fn namespace(&self) -> &'static str {
        "nvsentinel"
    }

    fn settings(&self) -> Intake {
        Document::parse(&events::config(json!({}))).unwrap().config.quarantine.intake
    }

    fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    async fn review(&self, _: &str, _: &str) -> Result<Identity, ReviewError> {
        panic!("no token was configured")
    }

    async fn is_labelled(&self, _: &Identity) -> Option<bool> {
        None
    }

    async fn store(&self, events: Vec<HealthEvent>, _: Option<String>) -> Result<(), Refusal> {
        if *self.is_down.lock() {
            return Err(Refusal::Unavailable("the database is down".into()));
        }
        self.events.lock().extend(events);
        Ok(())
    }
}

#[tokio::test]
async fn it_publishes_once_it_has_a_slot_and_no_crash_loses_the_clear() {
    let (site, vendor) = (Ward::site(&["n1", "n2"]).await, Vendor::default());
    // As the vendor defines it, a status has conditions and nothing else.
    let crd = "maintenancerequests.nvsentinel.dgxc.nvidia.com";
    chart::narrow_status(&site, crd, &["conditions"]).await;
    let path = events::fresh_path(&site, "sock");
    let (socket, connector) = (Socket::bind(&path).await.unwrap(), Connector::new(vendor.clone()));
    tokio::spawn(async move { connector.serve(&socket, Some("n1".into())).await });
    let flags = vec![format!("--platform-connector-socket={}", path.display())];
    let mut ward =
        Ward::on(site, json!({"budgets": [{"name": "one", "maxParallel": 1}]}), flags).await;
    ward.pod("web", "n1").await;
    ward.request("n2").await;
    ward.drained("n2").await;

    let event = json!({"recommendedAction": "RESTART_VM", "errorCode": ["7"], "metadata": {"maintenanceRequestUID": "forged"}});
    ward.plan_maintenance("host", "n1", json!({"healthEvent": event})).await;
    assert_has(&ward.condition("host", EMITTED, "Blocked").await, &["Budget one"]);
    *vendor.is_down.lock() = true;
    ward.release("n2").await;
    assert_has(&ward.condition("host", EMITTED, "EmitFailed").await, &["the database is down"]);
    assert_eq!(vendor.events.lock().len(), 0);
    *vendor.is_down.lock() = false;
    ward.condition("host", EMITTED, "Emitted").await;
    ward.wait_until_gone::<Lease>(&format!("{NAMESPACE}/n1")).await;
    ward.condition("host", "Cordoned", "AwaitingNVSentinel").await;
    assert!(!ward.is_cordoned("n1").await && ward.is_untouched("web").await);
    assert_eq!(ward.slots().await, ["n1"]);
    let uid = ward.get::<MaintenanceRequest>("host").await.uid().unwrap();
    let metadata = json!({"maintenanceRequestName": "host", "maintenanceRequestRequesterAgent": "cloud", "maintenanceRequestUID": uid});
    let opening = vendor.events.lock().pop().unwrap();
    assert_eq!((&*opening.agent, json!(opening.metadata)), ("lifecycle-manager", metadata.clone()));
    assert!(!opening.id.is_empty() && opening.generated_timestamp.is_some());
    assert_eq!(opening.recommended_action, RecommendedAction::RESTART_VM);

    *vendor.is_down.lock() = true;
    ward.delete::<MaintenanceRequest>("host").await;
    assert_has(&ward.event("host", "ClearFailed").await, &["the database is down"]);
    assert_eq!(ward.slots().await, ["n1"]);
    *vendor.is_down.lock() = false;
    ward.wait_until_gone::<MaintenanceRequest>("host").await;
    let mut clearing = json!(vendor.events.lock().pop().unwrap());
    let clearing = clearing.as_object_mut().unwrap();
    assert!(clearing.remove("generatedTimestamp").is_some());
    clearing.remove("processingStrategy");
    let expected = json!({
        "version": 1, "agent": "lifecycle-manager", "checkName": "Host", "nodeName": "n1", "isHealthy": true,
        "id": format!("clear-{uid}"), "message": "MaintenanceRequest host cleared.", "metadata": metadata,
    });
    assert_eq!(json!(clearing), expected);
    ward.released("n1").await;

    // The operator dies having published, and the request is deleted before another starts.
    let says_emitted = |body: &Value| body["status"]["conditions"][0]["status"] == "True";
    let trap = ward.api().pause_next(move |call| says_emitted(&call.body));
    ward.plan_maintenance("again", "n1", json!({})).await;
    trap.sprung().await;
    ward.kill_operator().await;
    eventually("the event to arrive", async || vendor.events.lock().pop()).await;
    ward.delete::<MaintenanceRequest>("again").await;
    ward.start_successor().await;
    ward.wait_until_gone::<MaintenanceRequest>("again").await;
    assert!(vendor.events.lock().iter().map(|it| it.is_healthy).eq([true]));
    until(
        "its leases to go",
        async || ward.list::<Lease>().await,
        |all| !all.iter().any(|it| it.name_any().ends_with("n1")),
    )
    .await;
}
