use haulout_sdk::Verdict;
use haulout_sdk::driver::Conversion;
use haulout_sdk::kubernetes::PODS;

use super::*;
use crate::conversion::{PLACEMENT_STRATEGIES, SNAPSHOT_SCHEDULES};
use crate::machine::{METADATA_NODE, MIGRATED, SKIP};

#[test]
fn an_assessment_names_each_prerequisite_that_is_not_met() {
    let assess = |world: &mut World| {
        let it = world.host.ask(&world.driver, |driver, _| driver.assess()).unwrap();
        let unmet = it.findings.into_iter().filter(|finding| finding.verdict != Verdict::Pass);
        let unmet: Vec<_> = unmet.map(|finding| finding.check).collect();
        (unmet.join(" "), it.exempt.concat(), it.chooses_targets)
    };
    assert_eq!(assess(&mut World::new(json!({}))), (String::new(), String::new(), false));

    let mut world = World::new(json!({
        "kvdb": {"endpoints": ["etcd:elsewhere"]},
        "autopilot": {"enabled": true},
        "customImageRegistry": "registry.example.com",
    }));
    world.add(testing::node("node-b").label(SKIP, "true").label(METADATA_NODE, "false"));
    world.add(object(SNAPSHOT_SCHEDULES, "nightly").namespace("shop"));
    world.add(object(PLACEMENT_STRATEGIES, "spread"));
    world.px.borrow_mut().node("c")["node_labels"]["PX Version"] = "3.6.2".into();
    world.px.borrow_mut().node("d")["status"] = "STATUS_STORAGE_DEGRADED".into();
    world.px.borrow_mut().add("v1", "a")["replica_sets"] =
        json!([{"nodes": ["a"]}, {"nodes": ["b"]}]);
    let unmet = "KVDBInternal EnoughKVDBNodes AllNodesOnline PortworxVersionSupported \
                 AutopilotDisabled SnapshotSchedulesSuspended NoPinnedVolumes WiperConfigured";
    assert_eq!(assess(&mut world), (unmet.into(), "b".into(), true));

    let mut world = World::new(json!({}));
    world.add(testing::node("node-b").label(METADATA_NODE, "false"));
    world.px.borrow_mut().fill("a", 85);
    assert_eq!(assess(&mut world).0, "EnoughKVDBNodes");
    let consent = json!({"portworx.io/migrate-storev1-to-v2-force-ack": "true"});
    let patch = json!({"metadata": {"annotations": consent}});
    world.meddle(|| STORAGE_CLUSTERS.in_namespace("px").patch("Px-1", &patch));
    assert_eq!(assess(&mut world).0, "");
    world.px.borrow_mut().nodes.remove("d");
    assert_eq!(assess(&mut world).0, "RoomForReserve");
}

#[test]
fn preparing_and_finishing_keep_what_else_the_cluster_has() {
    let theirs = json!({"key": "storage", "operator": "Exists"});
    let mut world = World::new(json!({
        "runtimeOptions": {"threads": "4"},
        "nodes": [{"runtimeOptions": {"threads": "8"}, "x": 1}, {"y": 2}],
        "placement": {"nodeAffinity": {}, "tolerations": [theirs]},
    }));
    let arguments = json!({"metadata": {"annotations": {"portworx.io/misc-args": "-rt_opts a=1"}}});
    world.meddle(|| STORAGE_CLUSTERS.in_namespace("px").patch("Px-1", &arguments));
    let stored = |world: &World| {
        let object = world.host.stored(STORAGE_CLUSTERS, "px", "Px-1").unwrap();
        (object["metadata"]["annotations"]["portworx.io/misc-args"].clone(), object["spec"].clone())
    };
    let (_, mut spec) = stored(&world);
    let ours = json!({"key": "haulout.dev/unfit", "operator": "Exists", "effect": "NoSchedule"});
    spec["placement"]["tolerations"] = json!([theirs, ours]);
    let mut mixed = spec.clone();
    mixed["runtimeOptions"]["allow_mixed_mode"] = "1".into();
    mixed["nodes"][0]["runtimeOptions"]["allow_mixed_mode"] = "1".into();

    let prepare = |driver: &Portworx, task: &Task, _: &Subject| driver.prepare(task);
    assert_waits(world.call(prepare), "updating");
    assert!(world.host.writes()[0].body["metadata"]["resourceVersion"].is_string());
    let prepared = (json!("-rt_opts a=1,allow_mixed_mode=1 -T PX-StoreV2"), mixed);
    assert_eq!(stored(&world), prepared);

    let pod = |id: &str, args: &[&str]| {
        let pod = testing::pod("px", id).label("name", "portworx").on_node(&format!("node-{id}"));
        pod.spec(json!({"containers": [{"args": args}]}))
    };
    let rolled = ["-rt_opts", "a=1,allow_mixed_mode=1", "-T", "PX-StoreV2"];
    world.host = world.host.clone().objects(["a", "b", "c"].map(|id| pod(id, &rolled)));
    let without_d = world.host.clone();
    assert_waits(world.call(prepare), "on node-d to be ready");
    world.add(pod("d", &rolled[..2]));
    assert_waits(world.call(prepare), "on node-d to be ready");
    world.host = without_d.object(pod("d", &rolled));
    assert!(world.call(prepare).unwrap().is_done());

    let marked = json!({"metadata": {"labels": {MIGRATED: "true", "haulout-px/wiped": "old"}}});
    world.meddle(|| NODES.in_cluster().patch("node-a", &marked));
    world.finish(|driver, task, _| driver.finish(task, true)).unwrap();
    assert_eq!((stored(&world), world.labels()), (prepared, json!({})));

    let finish = |driver: &Portworx, task: &Task, _: &Subject| driver.finish(task, false);
    assert_waits(world.call(finish), "updating");
    assert_eq!(stored(&world), (json!("-rt_opts a=1 -T PX-StoreV2"), spec));
    let unmixed = json!({"spec": {"containers": [{"args": ["-T", "PX-StoreV2"]}]}});
    world.host = world.host.clone().grant(haulout_sdk::Need::patch(PODS));
    for id in ["a", "b", "c", "d"] {
        assert_waits(world.call(finish), &format!("on node-{id}"));
        world.meddle(|| PODS.in_namespace("px").patch(id, &unmixed));
    }
    assert!(world.call(finish).unwrap().is_done());
}
