//! The commands, on storage workers that are stopped, emptied or left behind.

use haulout_api::{
    names::{LEFTOVERS_ANNOTATION, WORKER_LABEL},
    storage_nodes::{StorageNodeOps, ops},
    worker_drain::{Phase, WorkerDrain},
};
use haulout_lab::{Identity, eventually, simplyblock::Work};
use k8s_openapi::api::{
    core::v1::{Node, PersistentVolumeClaim, Pod},
    policy::v1::PodDisruptionBudget,
};
use kube::ResourceExt;
use rustix::process::Signal;
use serde_json::json;

use crate::{
    install::monitoring::{assert_served_and_documented, is_about_workers},
    longhorn::rig::{self as longhorn, S1, S2},
    support::{
        self,
        shell::{Running, haulout},
    },
    workers::rig::{PIN, Rig, W1, W2, W3},
};

#[tokio::test]
async fn an_evacuation_is_rehearsed_followed_and_released() {
    let rig = Rig::new(|sb| sb).await;
    for name in ["db", "logs"] {
        rig.sb.add_volume(name).on(&rig.id(W1)).size(10).claimed(&rig).await;
    }
    rig.annotate::<PersistentVolumeClaim>("db", PIN, Some("")).await;
    let plain = haulout(&rig, "plan worker-1").await.exits(0);
    plain.prints(&[&format!("Storage node {} of backend sb would be stopped", rig.id(W1))]);
    let blocked = haulout(&rig, "plan worker-1 --evacuate").await.exits(1);
    blocked.prints(&["blocked: a policy holds its claim", "kubectl annotate pvc"]);
    rig.annotate::<PersistentVolumeClaim>("db", PIN, Some(&rig.id(W3))).await;
    let clear = haulout(&rig, "plan worker-1 --evacuate").await.exits(0);
    clear.prints(&["move to worker-3\n", "in 2 volumes"]);
    assert_eq!((rig.shutdown_calls(W1), rig.sb.active_migrations()), (0, 0));

    rig.sb.hold(Work::Shutdown);
    let drain = Running::start(&mut rig.haulout(&["drain", W1, "--evacuate"]));
    drain.says("the storage is being stopped").await;
    rig.sb.release(Work::Shutdown);
    drain.end().await.exits(0).prints(&["Progress: the node's data has left", "Drained"]);
    assert_eq!(rig.sb.node_of("db"), rig.id(W3));
    haulout(&rig, "release worker-1").await.exits(0).prints(&["worker-1 is back in service"]);
    rig.sb.assert_whole();

    rig.cordon(W2).await;
    rig.reaches(W2, Phase::Draining).await;
    rig.reconfigure(json!({"storageWork": {"startTimeout": "1s"}})).await;
    rig.sb.hold(Work::Restart);
    rig.uncordon(W2).await;
    rig.reaches(W2, Phase::Failed).await;
    let refused = haulout(&rig, "release worker-2").await.exits(1);
    refused.prints(&["its storage is not back"]).complains(&["pass --force"]);
    let forced = haulout(&rig, "release worker-2 --force").await.exits(0);
    forced.prints(&["WorkerDrain/worker-2 abandoned", "needs mending"]);
    rig.wait_until_gone::<WorkerDrain>(W2).await;
    rig.slots_become(&[]).await;
}

#[tokio::test]
async fn a_backend_that_is_never_stopped_has_its_evacuation_and_its_slot_shown() {
    let rig = longhorn::Rig::following_cordons().await;
    rig.lh.add_volume("only").on(&[S1]).create().await;
    haulout(&rig, "plan storage-1").await.exits(1).prints(&["last healthy replica"]);
    let clear = haulout(&rig, "plan storage-1 --evacuate -o json").await.exits(0).json();
    let storage = &clear["storage"][0];
    assert_eq!((&storage["volumes"][0]["name"], &storage["stop"]), (&json!("only"), &json!(null)));

    rig.kubectl(&["cordon", S2]).await;
    rig.slots_become(&[S2]).await;
    haulout(&rig, "status").await.exits(0).prints(&["WorkerDrain/storage-2", "- storage-2\n"]);
}

#[tokio::test]
async fn work_on_workers_is_shown_and_only_force_abandons_stopped_storage() {
    let mut rig = Rig::new(|sb| sb).await;
    rig.cordon(W1).await;
    rig.reaches(W1, Phase::Draining).await;
    rig.cordon(W2).await;
    rig.shows(W2, Phase::Detected, "storage/sb").await;
    rig.remove("out", W3).await;
    rig.ops_says("out", ops::Phase::Pending, "waiting for Check").await;

    haulout(&rig, "status").await.exits(0).prints(&[
        "worker-1 draining sb",
        "WorkerDrain/worker-2: waiting for",
        "simplyblock/out worker-3 remove Pending",
        "storage/sb - 1/1 - worker-1\n",
    ]);
    let one = haulout(&rig, "status worker-1 -o json").await.exits(0).json();
    assert_eq!(one["workerDrains"][0]["status"]["phase"], "draining");
    assert_eq!((&one["workerDrains"][1], &one["storageNodeOps"]), (&json!(null), &json!([])));
    assert_served_and_documented(&rig.leader.operator, is_about_workers).await;
    for line in ["release worker-1", "release worker-1 --force"] {
        let refused = haulout(&rig, line).await.exits(1);
        refused.complains(&["WorkerDrain/worker-1", "`kubectl uncordon worker-1`"]);
    }

    rig.leader.operator.end_with(Signal::TERM).await;
    // Without these controllers, the chart's account may not list the vendor's kinds.
    rig.apply_chart(support::NAMESPACE, rig.sb.chart_values()).await;
    let limited = rig.kubeconfig_as(Identity::Operator);
    let limited = format!("status -o yaml --kubeconfig {}", limited.display());
    let seen = eventually("the right to be gone", async || {
        Some(haulout(&rig, &limited).await.exits(0).yaml())
            .filter(|seen| seen["storageNodeOps"] == json!([]))
    });
    assert_eq!(seen.await["storageBudgets"][0]["out"], json!([W1]));

    let listed = haulout(&rig, "cleanup").await.exits(0);
    listed.prints(&[
        "worker-1 WorkerDrain/worker-1 request,finalizer,slot\n",
        "worker-3 StorageNodeOps/simplyblock/out request",
        "worker-4 simplyblock/haulout-worker-4-",
    ]);
    let stopped = format!("storage node {} of backend sb may be stopped", rig.id(W1));
    listed.complains(&[&stopped]);
    let refused = haulout(&rig, "cleanup --lift").await.exits(1);
    refused.complains(&[&stopped, "node worker-2 is cordoned"]);
    assert_eq!(
        rig.list::<WorkerDrain>().await.iter().map(ResourceExt::name_any).collect::<Vec<_>>(),
        [W1]
    );
    assert_eq!(rig.list::<StorageNodeOps>().await, []);
    assert!(!rig.is_evictable(&rig.storage_pod(W3)).await);

    haulout(&rig, "cleanup --lift --force").await.exits(1).complains(&[&stopped, "node worker-2"]);
    rig.becomes_evictable(&rig.storage_pod(W3)).await;
    assert!(!rig.is_evictable(&rig.storage_pod(W2)).await);
    rig.uncordon(W2).await;
    // The note on the first worker stays until someone removes it.
    haulout(&rig, "cleanup --lift").await.exits(1).prints(&["node worker-2: 1 disruption budget"]);
    assert!(rig.get::<Node>(W1).await.annotations()[LEFTOVERS_ANNOTATION].contains(&stopped));
    assert_eq!(rig.list::<WorkerDrain>().await, []);
    assert_eq!((rig.list::<PodDisruptionBudget>().await, rig.slots().await), (vec![], vec![]));
    assert!(rig.list::<Pod>().await.iter().all(|pod| !pod.labels().contains_key(WORKER_LABEL)));
}
