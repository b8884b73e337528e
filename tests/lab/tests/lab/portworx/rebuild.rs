use haulout_lab::{
    Lab, eventually,
    pods::{is_ready, phase_of},
    portworx::{Effect, Format, Portworx, STORAGE_CLUSTER, StorageCluster, Token, Work},
    until,
};
use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{Node, PersistentVolume, Pod},
    policy::v1::PodDisruptionBudget,
};
use serde_json::{Value, json};

use super::{
    Client, assert_has, drive_sets, edit_drive_sets, label, storage_pod, wait_until_online, wiper,
};

const NODE: &str = "storage-1";

#[tokio::test]
async fn a_node_is_converted_by_the_documented_steps() {
    let lab = Lab::start().await;
    let px = lab.add_portworx().storage_nodes(4).storageless(1).cloud().secure().tls();
    let px = px.publishes_format().await;
    let client = Client::new(&px, Some(Token::Admin));
    let volume = px.add_volume("db").on(&[NODE, "storage-2"]).claimed(&lab).await;
    let csi = lab.get::<PersistentVolume>("db").await.spec.unwrap().csi.unwrap();
    assert_eq!((&*csi.driver, csi.volume_handle), ("pxd.portworx.com", volume));
    assert_eq!(px.backend()["grants"]["http"][1]["caBundle"].as_str(), px.ca_pem());
    wait_for_budget(&lab, "px-storage", [3, 4]).await;
    wait_for_budget(&lab, "px-kvdb", [2, 3]).await;
    let old_id = client.id(NODE);

    prepare(&lab, &px).await;
    let prepared = px.journal().len();
    drain_attachments(&lab, &client).await;
    move_replica(&client).await;
    stop_and_remove(&lab, &client).await;
    wipe_and_return(&lab, &client, &old_id).await;

    assert_ne!(client.id(NODE), old_id);
    assert_eq!(client.node(NODE).await["pools"][0]["labels"]["store"], "PX-StoreV2");
    assert_eq!(px.format_of("storage-2"), Format::V1);
    eventually("new drives", async || drive_sets(&lab).await.contains_key(&client.id(NODE))).await;
    wait_for_budget(&lab, "px-storage", [3, 4]).await;
    let node = || NODE.to_owned();
    assert_eq!(
        px.journal()[prepared..],
        [
            Effect::AttachmentsDisabled { node: node() },
            Effect::AttachmentJob { node: node() },
            Effect::PodDeleted { pod: "default/db".into() },
            Effect::Raised { volume: "db".into(), node: "storage-3".into(), level: 3 },
            Effect::Lowered { volume: "db".into(), node: node(), level: 2 },
            Effect::Stopped { node: node() },
            Effect::Removed { node: node() },
            Effect::Wiped { node: node() },
            Effect::DrivesReleased { node: node() },
            Effect::Joined { node: node(), format: Format::V2 },
        ]
    );
    px.assert_nothing_twice();
    px.assert_whole();
}

/// Takes the wanted and the current number of healthy pods.
async fn wait_for_budget(lab: &Lab, name: &str, counts: [i32; 2]) {
    let agrees = |budget: &PodDisruptionBudget| {
        let status = json!(budget.status);
        status["desiredHealthy"] == counts[0] && status["currentHealthy"] == counts[1]
    };
    lab.wait_for(&format!("portworx/{name}"), agrees).await;
}

async fn prepare(lab: &Lab, px: &Portworx) {
    let patch = json!({
        "metadata": { "annotations": { "portworx.io/misc-args": "-T PX-StoreV2" } },
        "spec": { "runtimeOptions": { "allow_mixed_mode": "1" } },
    });
    lab.patch::<StorageCluster>(STORAGE_CLUSTER, patch).await;
    px.wait_for(&Effect::Rolled { node: "storageless-1".into() }).await;
    wait_until_online(px, "storageless-1", true).await;
    assert_eq!(px.journal().len(), 5);
}

async fn drain_attachments(lab: &Lab, client: &Client<'_>) {
    let (px, id) = (client.px, client.id(NODE));
    lab.add_pod("db").claim("db").on(NODE).await;
    eventually("db to be attached", async || px.attached_on("db")).await;
    let volume = client.volume("db").await;
    assert_eq!((&volume["attached_on"], volume.get("attached_state")), (&json!(id), None));

    px.hold(Work::AttachmentJob);
    let drain = format!("PUT /v1/nodes/attachments/drain/{id}");
    let job = client.call(&drain, json!({ "issuer": "test" })).await["job"].take();
    let path = format!("/v1/jobs/{}", job["id"].as_str().unwrap());
    let status = async || client.get(&format!("{path}?type=DRAIN_ATTACHMENTS")).await;
    let steer = async |state| {
        let body = json!({ "type": "DRAIN_ATTACHMENTS", "state": state });
        client.send(&format!("PUT {path}"), body).await.unwrap().0
    };
    assert_eq!(
        status().await["summary"]["work_summaries"][0]["drain_attachments_summary"],
        json!({ "num_volumes_total": "1", "num_volumes_pending": "1" })
    );
    assert_eq!(
        [steer("PAUSED").await, steer("PAUSED").await, steer("RUNNING").await],
        [200, 500, 200]
    );
    px.release(Work::AttachmentJob);
    until("the job to end", status, |status| status["job"]["state"] == "DONE").await;
    assert!(lab.find::<Pod>("db").await.is_none());
    let jobs = client.get("/v1/jobs?type=DRAIN_ATTACHMENTS").await;
    assert_eq!(jobs["jobs"][0]["drain_attachments"], json!({ "issuer": "test", "node_id": id }));
}

async fn move_replica(client: &Client<'_>) {
    let runtime_state =
        |volume: &Value| volume["runtime_state"][0]["runtime_state"]["RuntimeState"].clone();
    client.px.hold(Work::ReplicaSync);
    assert_eq!(client.set_level("db", 3, "storage-3").await, None);
    client.px.wait_for_work(Work::ReplicaSync).await;
    let volume = client.volume("db").await;
    assert_eq!(runtime_state(&volume), "resync");
    assert_eq!(volume["attached_state"], "ATTACH_STATE_INTERNAL");
    assert_has(&client.set_level("db", 2, NODE).await.unwrap(), "in progress");

    client.px.release(Work::ReplicaSync);
    until("the sync", async || client.volume("db").await, |it| runtime_state(it) == "clean").await;
    assert_eq!(client.set_level("db", 2, NODE).await, None);
    let replicas = async || client.px.replicas_of("db");
    until("the replica to go", replicas, |nodes| *nodes == ["storage-2", "storage-3"]).await;
}

async fn stop_and_remove(lab: &Lab, client: &Client<'_>) {
    let (px, id) = (client.px, client.id(NODE));
    assert_has(&client.remove(&id, false).await, "must be offline or in maintenance");

    px.hold(Work::KvdbFailover);
    lab.patch::<Node>(NODE, json!({ "spec": { "unschedulable": true } })).await;
    let had_seat = px.kvdb_nodes().contains(&NODE.to_owned());
    label(lab, NODE, json!({ "px/service": "stop" })).await;
    wait_until_online(px, NODE, false).await;
    assert_eq!(client.node(NODE).await["status"], "STATUS_OFFLINE");
    wait_for_budget(lab, "px-storage", [3, 3]).await;
    let seats = client.get("/v1/service/kvdb/memberinfo").await["kvdb_member_info"].take();
    assert_eq!((seats.get(&id).is_some(), seats[&id].get("is_healthy")), (had_seat, None));
    px.release(Work::KvdbFailover);
    until("a failover", async || px.kvdb_nodes(), |nodes| !nodes.contains(&NODE.to_owned())).await;

    px.hold(Work::Removal);
    assert_has(&client.remove(&id, false).await, "Node remove is pending");
    assert_eq!(client.node(NODE).await["status"], "STATUS_DECOMMISSION");
    px.release(Work::Removal);
    until("the removal", async || px.member_id(NODE), Option::is_none).await;
    assert_has(&client.remove(&id, false).await, "does not exist");
}

async fn wipe_and_return(lab: &Lab, client: &Client<'_>, old_id: &str) {
    let px = client.px;
    label(lab, NODE, json!({ "px/enabled": "false" })).await;
    until("the pod to leave", async || storage_pod(lab, NODE).await, Option::is_none).await;
    let job = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": { "namespace": "portworx", "name": "wipe" },
        "spec": { "template": { "spec": wiper(NODE, &["-r"]) } },
    });
    lab.apply(&job.to_string()).await;
    lab.wait_for("portworx/wipe", |job: &Job| json!(job.status)["succeeded"] == 1).await;
    edit_drive_sets(lab, |entries| drop(entries.remove(old_id))).await;
    px.wait_for(&Effect::DrivesReleased { node: NODE.into() }).await;

    px.hold(Work::Provision);
    label(lab, NODE, json!({ "px/service": null, "px/enabled": null })).await;
    px.wait_for_work(Work::Provision).await;
    let joining = client.node(NODE).await;
    assert_eq!((&joining["status"], joining.get("pools")), (&json!("STATUS_INIT"), None));
    let pod = async || storage_pod(lab, NODE).await.unwrap();
    assert!(!is_ready(&until("the pod to run", pod, |it| phase_of(it) == Some("Running")).await));
    px.release(Work::Provision);
    until("the pod to be ready", pod, is_ready).await;
}
