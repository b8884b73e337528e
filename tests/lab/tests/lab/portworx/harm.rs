use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use haulout_lab::{
    Lab, eventually,
    pods::{is_ready, phase_of},
    portworx::{Effect, Format, Lock, Loss, Portworx, STORAGE_CLUSTER, StorageCluster, Work},
    until,
};
use k8s_openapi::api::core::v1::{Node, Pod};
use serde_json::{Value, json};

use super::{
    Client, LIST, assert_has, edit_drive_sets, label, replace_storage_pod, storage_pod,
    wait_until_online, wiper,
};

const NODE: &str = "storage-1";

#[tokio::test]
async fn a_careless_client_is_found_out() {
    let lab = Lab::start_api_only().await;
    let px = lab.add_portworx().cloud().pace(Duration::ZERO).bare_pods().attached_on_ip();
    let px = px.hides_snapshots().without_kvdb_route().lists_replicas_late().await;
    let client = Client::new(&px, None);
    px.add_volume("lone").on(&[NODE]).create();
    px.add_volume("pair").on(&["storage-2", "storage-3"]).claimed(&lab).await;
    let old_id = client.id(NODE);

    the_switches_change_the_answers(&lab, &client).await;
    accidents_are_not_losses(&lab, &client).await;
    stops_and_removals_lose_data(&lab, &client).await;
    wipers_misbehave(&lab, &px).await;
    cloud_drives_are_guarded(&lab, &px, &old_id).await;

    let delete = format!("DELETE /v1/volumes/{}", px.volume_id("lone"));
    assert_eq!([client.status(&delete).await, client.status(&delete).await], [200, 200]);
    assert!(px.verdict().flaws.contains(&"volume lone is gone".to_owned()));
    assert!(catch_unwind(AssertUnwindSafe(|| px.assert_whole())).is_err());
    assert!(catch_unwind(AssertUnwindSafe(|| px.assert_nothing_twice())).is_err());
    let panic = catch_unwind(AssertUnwindSafe(|| drop(px))).unwrap_err();
    assert_has(panic.downcast_ref::<String>().unwrap(), r#"Volume { volume: "lone" }"#);
}

async fn add_wiper(lab: &Lab, name: &str, spec: Value) -> String {
    let metadata = json!({ "namespace": "portworx", "name": name });
    let pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec });
    lab.apply(&pod.to_string()).await;
    format!("portworx/{name}")
}

async fn next_violation(px: &Portworx) -> String {
    until("a violation", async || px.take_violations(), |all| !all.is_empty()).await.concat()
}

async fn the_switches_change_the_answers(lab: &Lab, client: &Client<'_>) {
    let px = client.px;
    assert_eq!(storage_pod(lab, NODE).await.unwrap().metadata.owner_references, None);
    assert_eq!(client.status("GET /v1/service/kvdb/memberinfo").await, 404);

    lab.add_pod("app").claim("pair").on("storage-2").await;
    eventually("pair to be attached", async || px.attached_on("pair")).await;
    assert_eq!(
        client.volume("pair").await["attached_on"],
        client.node("storage-2").await["mgmt_ip"]
    );

    let snapshot = px.add_snapshot("pair", "nightly");
    assert_eq!(client.call(LIST, json!({})).await["volumes"].as_array().unwrap().len(), 2);
    assert_eq!(client.get("/v1/volumes/snapshots").await["volume_snapshot_ids"], json!([snapshot]));
    client.status(&format!("DELETE /v1/volumes/{snapshot}")).await;
    assert_eq!(px.take_violations(), ["snapshot nightly was deleted without consent"]);

    px.hold(Work::ReplicaSync);
    assert_eq!(client.set_level("lone", 2, "storage-2").await, None);
    assert_eq!(client.volume("lone").await["spec"]["ha_level"], "1");
    assert!(client.set_level("lone", 1, NODE).await.is_some());
    assert_has(&next_violation(px).await, "last healthy replica of lone");
    assert_eq!(client.set_level("lone", 1, "storage-2").await, None);
}

async fn accidents_are_not_losses(lab: &Lab, client: &Client<'_>) {
    let (px, node) = (client.px, "storage-3");
    let pod = async || storage_pod(lab, node).await.unwrap();
    px.set_pod_ready(node, Some(false));
    until("the pod to be unready", pod, |pod| !is_ready(pod)).await;
    assert!(px.is_online(node));
    px.set_offline(node, true);
    px.set_pod_ready(node, Some(true));
    until("the pod to be ready", pod, is_ready).await;
    px.set_pod_ready(node, None);
    assert_eq!(client.volume("pair").await["status"], "VOLUME_STATUS_DEGRADED");

    // The volume is in use, so the replica that returns has writes to catch up on.
    px.set_offline(node, false);
    assert_eq!(client.volume("pair").await["status"], "VOLUME_STATUS_DEGRADED");
    px.release(Work::ReplicaSync);
    px.assert_whole();

    px.set_attachment_jobs_failing(true);
    client.call(&format!("PUT /v1/nodes/attachments/drain/{}", client.id(node)), json!({})).await;
    assert_eq!(client.get("/v1/jobs").await["jobs"][0]["state"], "FAILED");
}

async fn stops_and_removals_lose_data(lab: &Lab, client: &Client<'_>) {
    let (px, id) = (client.px, client.id(NODE));
    let (volume, node) = (|| "lone".to_owned(), || NODE.to_owned());
    px.set_offline("storage-3", true);
    label(lab, NODE, json!({ "px/service": "stop" })).await;
    wait_until_online(px, NODE, false).await;
    assert_eq!(
        px.take_losses(),
        [
            Loss::LastHealthyReplica { volume: volume(), node: node() },
            Loss::Quorum { node: node() },
            Loss::KvdbQuorum { node: node() },
        ]
    );
    assert_eq!(client.node("storage-2").await["status"], "STATUS_NOT_IN_QUORUM");
    px.set_offline("storage-3", false);

    assert_has(&client.remove(&id, false).await, "without data loss");
    assert_eq!(px.take_losses(), []);
    client.remove(&id, true).await;
    assert_eq!(px.take_losses(), [Loss::LastReplica { volume: volume(), node: node() }]);
    assert_has(&px.take_violations().concat(), "was forced");
}

async fn wipers_misbehave(lab: &Lab, px: &Portworx) {
    let ends_in = async |pod: String, phase| {
        lab.wait_for(&pod, |pod: &Pod| phase_of(pod) == Some(phase)).await;
    };
    let mut unprivileged = wiper(NODE, &["-r"]);
    unprivileged["containers"][0]["securityContext"] = json!({});
    ends_in(add_wiper(lab, "unprivileged", unprivileged).await, "Failed").await;
    assert_has(&next_violation(px).await, "is not privileged");
    px.set_wipers_failing(true);
    ends_in(add_wiper(lab, "failing", wiper(NODE, &["-r"])).await, "Failed").await;
    px.set_wipers_failing(false);
    ends_in(add_wiper(lab, "gentle", wiper(NODE, &[])).await, "Succeeded").await;
    let wiped = Effect::Wiped { node: NODE.into() };
    assert!(!px.journal().contains(&wiped));

    let lingering = add_wiper(lab, "lingering", wiper(NODE, &["-r", "-w"])).await;
    px.wait_for(&wiped).await;
    label(lab, NODE, json!({ "px/service": null })).await;
    replace_storage_pod(lab, NODE).await;
    assert_has(&next_violation(px).await, "was wiped while it had a member");
    lab.delete::<Pod>(&lingering).await;
    lab.wait_until_gone::<Pod>(&lingering).await;
}

async fn cloud_drives_are_guarded(lab: &Lab, px: &Portworx, old_id: &str) {
    // A taint keeps the pod away until it is tolerated.
    let taint = json!({ "key": "unfit", "effect": "NoSchedule" });
    lab.patch::<Node>(NODE, json!({ "spec": { "taints": [taint] } })).await;
    label(lab, NODE, json!({ "px/enabled": "false" })).await;
    until("the pod to leave", async || storage_pod(lab, NODE).await, Option::is_none).await;
    label(lab, NODE, json!({ "px/enabled": null })).await;
    label(lab, "storage-3", json!({ "px/enabled": "false" })).await;
    until("another to leave", async || storage_pod(lab, "storage-3").await, Option::is_none).await;
    assert!(storage_pod(lab, NODE).await.is_none());
    let placement = json!({ "placement": { "tolerations": [taint] } });
    lab.patch::<StorageCluster>(STORAGE_CLUSTER, json!({ "spec": placement })).await;
    wait_until_online(px, NODE, true).await;
    assert_eq!((px.format_of(NODE), px.has_pools(NODE)), (Format::V1, false));

    let other = px.member_id("storage-2").unwrap();
    for (lock, field) in [(Lock::Owner, "Zone"), (Lock::Keyed, "LeaseEpoch")] {
        px.lock_cloud_drives(lab, lock).await;
        edit_drive_sets(lab, |all| drop(all[&other].as_object_mut().unwrap().remove(field))).await;
        let violations = next_violation(px).await;
        assert_has(&violations, "under a live lock");
        assert_has(&violations, "altered");
    }
    px.abandon_cloud_drives_lock(lab, Lock::Owner).await;
    edit_drive_sets(lab, |all| drop(all.remove(old_id))).await;
    px.wait_for(&Effect::DrivesReleased { node: NODE.into() }).await;
    assert!(px.take_violations().is_empty());

    label(lab, NODE, json!({ "px/service": "restart" })).await;
    eventually("new drives", async || px.has_pools(NODE)).await;
    lab.wait_for(NODE, |node: &Node| json!(node.metadata.labels).get("px/service").is_none()).await;
    label(lab, NODE, json!({ "px/enabled": "remove" })).await;
    lab.wait_for(NODE, |node: &Node| json!(node.metadata.labels)["px/enabled"] == "false").await;
    assert!(!px.is_online(NODE));
}
