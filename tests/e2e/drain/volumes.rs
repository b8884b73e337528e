//! `Drained` means that the pods and their volumes have left, whatever the caches say.

use haulout_api::maintenance::{Milestone, NodeMaintenance, Phase};
use haulout_lab::annotations::DETACH_AFTER;
use k8s_openapi::api::{
    core::v1::{PersistentVolume, Pod},
    storage::v1::VolumeAttachment,
};
use serde_json::json;

use super::rig::{NO_LIMIT, Rig};

async fn let_detach(rig: &Rig, volume: &str) {
    rig.annotate::<PersistentVolume>(volume, DETACH_AFTER, None).await;
}

#[tokio::test]
async fn a_node_is_drained_only_once_its_pods_and_their_volumes_have_left() {
    let rig = Rig::new(&["n1"], "").await;
    rig.add_volume("data").never_detaches().await;
    rig.add_volume("logs").await;
    rig.add_volume("cache").await;
    rig.add_daemon_set("csi").claim("logs").node_selector("kubernetes.io/hostname", "n1").await;
    rig.pod("stays", "n1").label("cluster.x-k8s.io/drain", "skip").claim("cache").await;
    rig.pod("db", "n1").claim("data").never_stops().await;
    // A pod that has finished excuses no volume.
    rig.pod("backup", "n1").label("cluster.x-k8s.io/drain", "skip").claim("data").succeeded().await;

    rig.request("n1").await;
    rig.waits("n1", "db", "Terminating").await;
    rig.leader.a_while().await;
    assert!(!rig.status("n1").await.has_reached(Milestone::PodsEvicted));

    rig.let_stop("db").await;
    assert!(rig.waits("n1", "data.n1", "VolumeAttached").await.contains("detach volume data"));
    let error = json!({"status": {"detachError": {"message": "token=hunter2"}}}).to_string();
    let patch = ["patch", "volumeattachment/data.n1", "--subresource=status", "-p", &error];
    rig.kubectl(&patch).await;
    assert!(!rig.waits("n1", "data.n1", "DetachFailed").await.contains("hunter2"));
    let status = rig.status("n1").await;
    assert_eq!((status.phase, status.blockers.len()), (Phase::Draining, 1));
    assert!(status.has_reached(Milestone::PodsEvicted));
    assert!(!status.has_reached(Milestone::VolumesDetached));

    let_detach(&rig, "data").await;
    rig.drained("n1").await;
    assert!(rig.find::<VolumeAttachment>("data.n1").await.is_none());
    assert_eq!(rig.list::<VolumeAttachment>().await.len(), 2);
    assert_eq!(rig.pods_on("n1").await.len(), 3);
    assert_eq!(rig.evictions(), ["db"]);
}

#[tokio::test]
async fn a_stale_cache_never_yields_a_false_drained() {
    let rig = Rig::new(&["n1", "n2", "n3"], NO_LIMIT).await;
    let requests = rig.history::<NodeMaintenance>().await;

    rig.api().freeze_watches("/pods");
    rig.pod("unseen", "n1").never_stops().await;
    rig.request("n1").await;
    rig.waits("n1", "unseen", "Terminating").await;
    rig.api().thaw_watches();

    rig.api().freeze_watches("/volumeattachments");
    rig.add_volume("data").never_detaches().await;
    rig.pod("db", "n2").claim("data").await;
    rig.request("n2").await;
    rig.waits("n2", "data.n2", "VolumeAttached").await;
    rig.api().thaw_watches();

    rig.pod("last", "n3").never_stops().await;
    rig.request("n3").await;
    rig.waits("n3", "last", "Terminating").await;
    rig.api().freeze_watches("/nodes");
    rig.kubectl(&["uncordon", "n3"]).await;
    rig.let_stop("last").await;
    rig.in_phase("n3", Phase::Overridden).await;
    rig.api().thaw_watches();

    let versions = requests.through(&rig.get("n3").await).await;
    assert!(versions.iter().flat_map(|r| &r.status).all(|status| status.phase != Phase::Drained));
    rig.let_stop("unseen").await;
    let_detach(&rig, "data").await;
    rig.drained("n1").await;
    rig.drained("n2").await;
    assert!(rig.find::<Pod>("db").await.is_none());
}
