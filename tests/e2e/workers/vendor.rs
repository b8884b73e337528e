//! The vendor's manifests, commands and CRDs, and its operator beside ours.

use haulout_api::{
    is_our_definition, maintenance,
    storage_nodes::{StorageNode, StorageNodeOps, StorageNodeSet, ops},
    worker_drain::Phase,
};
use haulout_lab::simplyblock::{CLUSTER, Route, Status, Work};
use k8s_openapi::{
    api::core::v1::PersistentVolumeClaim,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use serde_json::{Value, json};

use super::rig::{FLAGS, PIN, Rig, SET, W1, W2, W3, W4, config, put, shared, site, site_under};
use crate::support::{shell::Running, steps::assert_has};

/// The sample, a drain and a removal, with the commands that the vendor's page prints.
async fn follow_the_page(vendors_crds: bool) {
    let (site, sb) = site_under(vendors_crds, |sb| sb).await;
    if let Some(sample) = shared("samples/simplyblock.yaml") {
        let crd: CustomResourceDefinition = site.get("storagenodeops.storage.simplyblock.io").await;
        assert_eq!(is_our_definition(&crd), !vendors_crds);
        site.kubectl(&["apply", "-f", sample.to_str().unwrap()]).await;
    } else {
        put(&site, "StorageCluster", CLUSTER, json!({"stripe": {"parityChunks": 2}})).await;
        put(&site, "StorageNodeSet", "simplyblock-node", json!({"clusterName": CLUSTER})).await;
        let removal = json!({"storageNodeRef": "simplyblock-node-a1b2c3", "action": "remove"});
        put(&site, "StorageNodeOps", "drain-worker-1", removal).await;
    }
    site.write_config(&config(&sb, json!({}))).await;
    let mut rig = Rig::as_it_is(site, sb, FLAGS).await;
    let get = async |rig: &Rig, line: &str| rig.kubectl(&line.split(' ').collect::<Vec<_>>()).await;
    let cluster = get(&rig, "get storagecluster simplyblock-cluster -n simplyblock -o json").await;
    assert_eq!(cluster.parse::<Value>().unwrap()["spec"]["stripe"]["parityChunks"], 2);
    rig.ops_says("drain-worker-1", ops::Phase::Pending, "StorageNode simplyblock-node-a1b2c3")
        .await;
    rig.delete_ops("drain-worker-1").await;

    rig.guarded(W2).await;
    let set = "get storagenodeset simplyblock-node -n simplyblock";
    let watch = Running::start(rig.command(rig.kubectl_path()).args(set.split(' ')).arg("-w"));
    watch.says("ONLINE").await;
    rig.kubectl_drain(W2).end().await.exits(0);
    rig.shows(W2, Phase::Draining, "").await;
    watch.says("4       3").await;
    let entries = get(&rig, &format!("{set} -o jsonpath={{.status.drainCoordination}}")).await;
    let entry = &entries.parse::<Value>().unwrap()[0];
    assert_eq!([&entry["hostname"], &entry["phase"]], [W2, "draining"]);
    rig.give_back(W2).await;

    let uuids = get(&rig, &format!("{set} -o jsonpath={{.status.nodes[*].uuid}}")).await;
    assert_eq!(uuids.split_whitespace().collect::<Vec<_>>(), [W1, W2, W3, W4].map(|it| rig.id(it)));
    rig.sb.add_volume("db").on(&rig.id(W1)).claimed(&rig).await;
    rig.annotate::<PersistentVolumeClaim>("db", PIN, Some("")).await;
    rig.remove("drain-worker-1", W1).await;
    rig.event("drain-worker-1", "PinnedVolumeBlocking").await;
    let events =
        get(&rig, "get events -n simplyblock --field-selector reason=PinnedVolumeBlocking").await;
    assert_has(&events, &["default/db"]);
    rig.sb.hold(Work::Migration);
    get(&rig, &format!("annotate pvc db -n default {PIN}={} --overwrite", rig.id(W4))).await;
    rig.sb.wait_for_work(Work::Migration).await;
    rig.replace_operator().await;
    rig.sb.release(Work::Migration);
    rig.succeeds("drain-worker-1").await;
    assert_eq!(rig.sb.node_of("db"), rig.id(W4));
    assert_has(&get(&rig, "get snops -n simplyblock").await, &["remove", "Succeeded"]);
    rig.assert_settles().await;
    assert_has(&get(&rig, "get sn -n simplyblock").await, &["worker-1", "removed", "online"]);
}

#[tokio::test]
async fn the_vendors_sample_and_commands_work_under_our_crds() {
    follow_the_page(false).await;
}

#[tokio::test]
async fn the_vendors_sample_and_commands_work_under_its_own_crds() {
    follow_the_page(true).await;
}

#[tokio::test]
async fn beside_the_vendors_operator_we_only_read_and_count() {
    let (site, sb) = site(|sb| sb).await;
    let mut backend = sb.backend();
    backend["manage"] = json!(false);
    let spec = json!({"storageNodeSetRef": "simplyblock-node", "workerNode": W3});
    put(&site, "StorageNode", "theirs", spec).await;
    put(&site, "StorageNodeOps", "theirs", json!({"storageNodeRef": "theirs", "action": "remove"}))
        .await;
    let rig = Rig::unguarded(site, sb, json!({"backends": [backend]})).await;
    rig.cordon(W1).await;
    rig.reaches(W1, Phase::Draining).await;
    rig.request(W2).await;
    rig.waits(W2, "storage/sb", "Tolerance").await;
    rig.give_back(W1).await;

    // Its operator takes our cordon for anyone's, and stops the storage.
    assert_has(&rig.waits(W2, "sb", "StorageStopping").await, &["its own operator"]);
    assert_eq!(
        (rig.status(W2).await.phase, rig.evictions().len()),
        (maintenance::Phase::Draining, 0)
    );
    rig.sb.set_status(&rig.id(W2), Status::Offline);
    rig.drained(W2).await;

    assert_eq!((rig.sb.requests(Route::Shutdown).len(), rig.guards(W3).await), (0, vec![]));
    assert_eq!(rig.get::<StorageNodeSet>(SET).await.status, None);
    assert_eq!(rig.list::<StorageNode>().await.len(), 1);
    let ops: StorageNodeOps = rig.get("simplyblock/theirs").await;
    assert_eq!((ops.status, ops.metadata.finalizers), (None, None));
}

#[tokio::test]
async fn a_set_that_another_controller_writes_is_left_alone_and_a_storage_node_of_the_users_is_adopted()
 {
    let (site, sb) = site(|sb| sb).await;
    let spec = json!({"storageNodeSetRef": "simplyblock-node", "workerNode": W3});
    put(&site, "StorageNode", "mine", spec).await;
    let rig = Rig::on(site, sb, json!({})).await;
    assert_eq!(rig.storage_node(W3).await.metadata.name.unwrap(), "mine");
    for worker in [W1, W2, W4] {
        rig.storage_node(worker).await;
    }
    assert_eq!(rig.list::<StorageNode>().await.len(), 4);

    let patch =
        ["patch", "storagenodeset", "simplyblock-node", "-n=simplyblock", "--subresource=status"];
    let flags = [
        "--type=merge",
        "--field-manager=sb-operator",
        "-p",
        r#"{"status":{"nodes":[{"uuid":"x"}]}}"#,
    ];
    rig.kubectl(&[&patch[..], &flags].concat()).await;
    assert_has(&rig.event("simplyblock-node", "OtherController").await, &["sb-operator"]);
    assert_eq!(rig.get::<StorageNodeSet>(SET).await.status.unwrap().nodes[0].uuid, "x");

    let forget = r#"{"metadata":{"managedFields":[{}]}}"#;
    rig.kubectl(&[&patch[..4], &["--type=merge", "-p", forget]].concat()).await;
    rig.wait_for(SET, |set: &StorageNodeSet| set.status.as_ref().unwrap().nodes.len() == 4).await;
}
