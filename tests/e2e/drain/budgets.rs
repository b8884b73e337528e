//! Slots: how many nodes may be out, and whose turn it is.

use std::collections::BTreeMap;

use futures::future::join_all;
use haulout_api::maintenance::{Milestone, NodeMaintenance, Phase};
use haulout_lab::{Health, eventually};
use k8s_openapi::api::core::v1::{ConfigMap, Node, Pod};
use kube::ResourceExt;
use serde_json::json;

use super::rig::{LEDGER, NONE, Rig, is_cordoned, slots_in};

#[tokio::test]
async fn a_blocked_node_waits_without_the_only_slot() {
    let check = r#"plugins: [{name: no-databases, source: "builtin:cel", settings:
        {expression: '!("db" in node.metadata.labels)', message: needs a ticket}}]"#;
    let rig = Rig::new(&["n2"], check).await;
    rig.add_node("n1").label("db", "yes").await;
    rig.request("n1").await;
    rig.request("n2").await;
    assert!(rig.waits("n1", "no-databases", "CheckFailed").await.contains("needs a ticket"));
    rig.drained("n2").await;
    rig.assert_free("n1").await;

    rig.kubectl(&["label", "node", "n1", "db-"]).await;
    rig.waits("n1", "default", "MaxParallel").await;
    // A pass from the time of queueing is not enough when the slot comes.
    rig.kubectl(&["label", "node", "n1", "db=again"]).await;
    rig.release("n2").await;
    rig.blocked("n1", "no-databases", "CheckFailed").await;
    rig.assert_free("n1").await;
}

#[tokio::test]
async fn a_crowd_of_requests_never_exceeds_a_tenth_of_the_nodes() {
    let names: Vec<String> = (0..21).map(|n| format!("n{n}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let (rig, wanted) = (Rig::new(&names, "").await, &names[..10]);
    let (maps, nodes) = (rig.history::<ConfigMap>().await, rig.history::<Node>().await);
    join_all(wanted.iter().map(|node| rig.request(node))).await;

    let mut last = String::new();
    for _ in 0..wanted.len() / 2 {
        let out = eventually("two nodes to be drained", async || {
            let mut requests = rig.list::<NodeMaintenance>().await;
            requests.retain(|r| r.status.as_ref().is_some_and(|s| s.phase == Phase::Drained));
            (requests.len() >= 2).then_some(requests)
        })
        .await;
        for request in out {
            last = request.name_any();
            rig.release(&last).await;
        }
    }
    let ledgers = maps.through(&rig.get(LEDGER).await).await;
    assert_eq!(ledgers.iter().map(|map| slots_in(map).len()).max(), Some(2));
    let mut cordons = BTreeMap::new();
    for version in nodes.through(&rig.get(&last).await).await {
        cordons.insert(version.name_any(), is_cordoned(&version));
        assert!(cordons.values().filter(|is_out| **is_out).count() <= 2, "{cordons:?}");
    }
}

#[tokio::test]
async fn waiters_go_in_arrival_order_through_every_budget_that_covers_them() {
    let budgets = "budgets:
      - {name: all, maxParallel: 2}
      - {name: gpus, nodeSelector: {matchLabels: {pool: gpu}}, maxParallel: 1}";
    let rig = Rig::new(&["c1", "c2", "c3"], budgets).await;
    rig.add_node("g1").label("pool", "gpu").await;
    rig.add_node("g2").label("pool", "gpu").await;
    for node in ["g1", "g2", "c3", "c2", "c1"] {
        rig.request(node).await;
    }
    rig.waits("g2", "gpus", "MaxParallel").await;
    rig.waits("c1", "all", "MaxParallel").await;
    rig.drained("g1").await;
    rig.drained("c3").await;

    for (released, next, out) in [("c3", "c2", ["c2", "g1"]), ("g1", "g2", ["c2", "g2"])] {
        rig.release(released).await;
        rig.drained(next).await;
        let mut slots = rig.slots().await;
        slots.sort();
        assert_eq!(slots, out);
    }
    rig.release("g2").await;
    rig.drained("c1").await;
}

#[tokio::test]
async fn outages_that_are_not_ours_count_towards_max_unavailable() {
    let budgets = "budgets: [{name: all, maxParallel: 3, maxUnavailable: 1}]";
    let rig = Rig::new(&["n1", "n2", "n3"], budgets).await;
    // They count even before the operator's cache shows them.
    rig.api().freeze_watches("/nodes");
    rig.set_health("n2", Health::NotReady).await;
    rig.request("n1").await;
    let status = rig.status_where("n1", |s| s.phase != Phase::Pending || !s.blockers.is_empty());
    assert_eq!(status.await.phase, Phase::Pending);
    rig.waits("n1", "all", "MaxUnavailable").await;
    rig.api().thaw_watches();

    rig.request("n2").await;
    rig.drained("n2").await;
    rig.kubectl(&["cordon", "n3"]).await;
    rig.release("n2").await;
    rig.set_health("n2", Health::Ready).await;
    rig.assert_settles().await;
    rig.assert_free("n1").await;

    rig.kubectl(&["uncordon", "n3"]).await;
    rig.drained("n1").await;
}

#[tokio::test]
async fn a_failed_drain_keeps_its_place_and_an_edit_restarts_it_from_preflight() {
    let rig = Rig::new(&["n1", "n2"], "").await;
    rig.pod("db", "n1").await;
    rig.guard("db").await;
    rig.request_drain("n1", json!({"deadline": "1s"})).await;
    assert!(rig.in_phase("n1", Phase::Failed).await.has_reached(Milestone::Cordoned));
    rig.request("n2").await;
    rig.waits("n2", "default", "MaxParallel").await;

    rig.add_pod("bare").on("n1").await;
    rig.unguard("db").await;
    rig.request_drain("n1", json!({"deadline": "1h"})).await;
    rig.waits("n1", "bare", "UnmanagedPod").await;
    assert_eq!(rig.status("n1").await.phase, Phase::Pending);
    assert!(rig.is_untouched("db").await && rig.is_cordoned("n1").await);
    assert_eq!(rig.slots().await, ["n1"]);

    rig.delete::<Pod>("bare").await;
    rig.drained("n1").await;
    rig.assert_free("n2").await;
}

#[tokio::test]
async fn losing_or_damaging_the_ledger_frees_no_slot() {
    let mut rig = Rig::new(&["n1", "n2"], "").await;
    rig.request("n1").await;
    rig.drained("n1").await;
    rig.request("n2").await;
    rig.waits("n2", "default", "MaxParallel").await;
    let maps = rig.history::<ConfigMap>().await;

    rig.delete::<ConfigMap>(LEDGER).await;
    rig.slots_become(&["n1"]).await;
    rig.kill_operator().await;
    rig.delete::<ConfigMap>(LEDGER).await;
    rig.start_successor().await;
    rig.slots_become(&["n1"]).await;
    let ledgers = maps.through(&rig.get(LEDGER).await).await;
    assert!(ledgers.iter().flat_map(slots_in).all(|node| node == "n1"));

    rig.patch::<ConfigMap>(LEDGER, json!({"data": {"slots.json": "{"}})).await;
    assert!(rig.waits("n2", "haulout-slots", "SlotsUnreadable").await.contains("delete it"));
    rig.release("n1").await;
    assert!(!rig.is_cordoned("n1").await && !rig.is_cordoned("n2").await);
    rig.delete::<ConfigMap>(LEDGER).await;
    rig.drained("n2").await;
    rig.release("n2").await;
    assert_eq!(rig.slots().await, NONE);
}
