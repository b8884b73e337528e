use haulout_sdk::backend::{MemberState, Pool, Replica, VolumeKind, Voter};
use haulout_sdk::driver::{Checks, Evacuation, Membership, Order, Reading, Wish};
use haulout_sdk::{Verdict, Workflow};

use super::*;
use crate::api::node::GIB;
use crate::machine::FORMAT;
use crate::persistent_volumes::STORAGE_CLASSES;

impl World {
    pub fn read(&mut self) -> Result<Reading, Failure> {
        self.host.read(&self.driver)
    }

    fn doubt(&mut self) -> String {
        self.read().unwrap().doubt.unwrap_or_default()
    }
}

#[test]
fn members_survive_the_omission_of_zero_values() {
    let mut world = World::new(json!({}));
    world.add(testing::node("node-b").label(FORMAT, "PX-StoreV1"));
    {
        let mut px = world.px.borrow_mut();
        px.fill("a", 30);
        px.node("a")["pools"][0]["labels"] = json!({"store": "PX-StoreV2"});
        px.node("b")["pools"][0]["TotalSize"] = (2000 * GIB).to_string().into();
        *px.node("c") = json!({"id": "c", "status": "STATUS_OFFLINE"});
        *px.node("d") = json!({"id": "d", "status": "STATUS_OK", "hostname": "node-a"});
        px.can("/v1/service/kvdb/memberinfo", 404, "Not Found");
        px.can("/kvmembers", 200, r#"{"a": {"IsHealthy": true}, "c": {}}"#);
    }
    assert_eq!(world.read().unwrap().cluster.members[0].format, None, "anyone may set a label");
    world.driver.format_label = Some("store".into());
    let cluster = world.read().unwrap().cluster;
    let [a, b, c, d] = &cluster.members[..] else { panic!() };
    assert_eq!(a.pools, [Pool { size: 100 * GIB, used: 30 * GIB, room: 60 * GIB }]);
    assert_eq!(b.pools[0].room, 1900 * GIB);
    assert_eq!((c.state, &c.node, c.pools.len()), (MemberState::Offline, &None, 1));
    assert!(d.pools.is_empty() && d.is_on("node-a"));
    let formats = [a, b, c].map(|member| member.format.as_deref());
    assert_eq!(formats, [Some("PX-StoreV2"), Some("PX-StoreV1"), None]);
    let voter = |member: &str, healthy| Voter { member: member.into(), healthy };
    assert_eq!(cluster.voters, [voter("a", true), voter("c", false)]);
}

#[test]
fn volumes_snapshots_and_clones_are_told_apart() {
    let mut world = World::with_volumes(&[("v1", "ab"), ("v2", "b")]);
    world.add(object(STORAGE_CLASSES, "fixed").with(json!({"parameters": {"nodes": "b"}})));
    world.add(persistent_volume("pv2", "pvc-v2").spec(json!({"storageClassName": "fixed"})));
    world.add(persistent_volume("pv3", "x-mounted"));
    {
        let mut px = world.px.borrow_mut();
        px.add_child("w-clone", "a", false);
        px.add_child("x-mounted", "a", true);
        px.add_child("y-snapshot", "a", true);
        for (id, place) in [("v1", "ip-c"), ("v2", "d"), ("w-clone", "a")] {
            px.volume(id)["attached_on"] = place.into();
            px.volume(id)["state"] = "VOLUME_STATE_ATTACHED".into();
        }
        px.volume("w-clone")["attached_state"] = "ATTACH_STATE_INTERNAL".into();
        let v1 = px.volume("v1");
        v1["runtime_state"][0]["runtime_state"] =
            json!({"RuntimeState": "resync", "ReplNewNodeMid": "c"});
        v1["spec"]["ha_level"] = "3".into();
        v1["locator"]["volume_labels"] =
            json!({"haulout.dev/ha-level": "2", "haulout.dev/leaving": "a"});
    }
    let Reading { cluster, volumes, doubt } = world.read().unwrap();
    assert!(cluster.rebalancing && doubt.is_none());
    let [v1, v2, clone, mounted, snapshot] = &volumes[..] else { panic!() };
    let replicas = [("a", true), ("b", true), ("c", false)].map(|(id, ok)| Replica::new(id, ok));
    assert_eq!((v1.replication, v1.used, &v1.replicas[..]), (2, 10 * GIB, &replicas[..]));
    assert_eq!([v1, v2, clone].map(|volume| volume.attached_to.concat()), ["c", "d", ""]);
    assert_eq!(v2.persistent_volume.as_deref(), Some("pv2"));
    assert!(v2.pinned.as_ref().unwrap().contains("StorageClass fixed"));
    let kinds = [clone, mounted, snapshot].map(|volume| volume.kind);
    assert_eq!(kinds, [VolumeKind::Data, VolumeKind::Data, VolumeKind::Snapshot]);
}

#[test]
fn nonsense_is_never_an_empty_cluster() {
    let paths = ["/v1/nodes/filters", "/v1/volumes/inspectwithfilters", "/v1/volumes/snapshots"];
    let bodies = ["", "[]", "null", "<html>", r#"{"ok": true}"#, r#"{"volumes": [{}]}"#];
    let cases = paths.iter().flat_map(|&path| bodies.map(|body| (path, body)));
    for (path, body) in cases.chain([(paths[0], "{}"), ("/v1/service/kvdb/memberinfo", "{}")]) {
        let mut world = World::new(json!({}));
        world.px.borrow_mut().can(path, 200, body);
        assert_fails(world.read(), FailureKind::Unavailable, path);
    }

    let mut world = World::with_volumes(&[("v1", "a")]);
    world.px.borrow_mut().can(paths[1], 200, "{}");
    assert_eq!(world.read().unwrap().volumes.len(), 1, "the list of ids still has it");
    world.px.borrow_mut().can(paths[0], 401, r#"{"message": "bad issuer"}"#);
    assert_fails(world.read(), FailureKind::Denied, "401: bad issuer");
    world.px.borrow_mut().can("/v1/clusters/inspectcurrent", 200, r#"{"cluster": {"name": "dr"}}"#);
    assert_fails(world.read(), FailureKind::Refused, "serves Portworx cluster `dr`");
}

#[test]
fn a_list_that_may_be_short_is_doubted() {
    let mut world = World::new(json!({}));
    world.add(persistent_volume("deleted", "gone").phase("Released"));
    assert_eq!(world.doubt(), "");
    world.px.borrow_mut().can("/v1/volumes/inspect/gone", 403, "{}");
    assert!(world.doubt().contains("may not see every volume"));

    let mut world = World::new(json!({}));
    world.add(persistent_volume("bound", "hidden"));
    world.add(persistent_volume("odd", "../nodes"));
    assert!(world.doubt().contains("no volume for PersistentVolume odd and bound"));

    let mut world = World::new(json!({}));
    world.px.borrow_mut().can("/v1/jobs", 403, "{}");
    assert!(world.doubt().contains("system.admin"));

    let mut world = World::with_volumes(&[("v1", "")]);
    assert!(world.doubt().contains("where the data of pvc-v1 is"));
}

#[test]
fn with_security_the_pools_must_bear_the_list_out() {
    let mut world = World::with_volumes(&[("v1", "b")]);
    world.px.borrow_mut().fill("a", 70);
    assert_eq!(world.doubt(), "");
    world.px.borrow_mut().node("c")["security_status"] = "SECURED".into();
    assert!(world.doubt().contains("sees no private volume"));
    world.px.borrow_mut().volume("v1")["spec"]["ownership"] = json!({"owner": "ann", "acls": {}});
    assert!(world.doubt().contains("a pool on node-a holds data"));

    // On a node that may just have been emptied, it holds up that node alone.
    world.meddle(|| NODES.in_cluster().patch("node-a", &json!({"spec": {"unschedulable": true}})));
    assert_eq!(world.doubt(), "");
    let evacuate =
        |it: &Portworx, task: &_, subject: &_| it.evacuate(task, subject, &Order::new(Wish::Run));
    assert_waits(world.call(evacuate), "until the space has been freed");
    assert_fails(world.call(Portworx::remove), FailureKind::Denied, "a pool on node-a");
    world.px.borrow_mut().fill("a", 1);
    assert!(world.call(evacuate).unwrap().is_done());
}

#[test]
fn more_volumes_take_no_more_requests() {
    let requests = [1, 1000].map(|count| {
        let mut world = World::new(json!({}));
        for index in 0..count {
            world.px.borrow_mut().add(&format!("v{index}"), "ab");
        }
        assert_eq!(world.read().unwrap().volumes.len(), count);
        world.host.requests().len()
    });
    assert_eq!(requests, [7, 7]);
}

#[test]
fn each_check_objects_in_its_own_scope() {
    fn check(world: &mut World) -> Vec<String> {
        let findings = world.host.ask(&world.driver, Portworx::check).unwrap();
        let sign = |verdict| match verdict {
            Verdict::Pass => "",
            Verdict::Wait(_) => "!",
            Verdict::Fail => "!!",
        };
        findings.iter().map(|it| format!("{}{}", sign(it.verdict), it.check)).collect()
    }

    let mut world = World::new(json!({"cloudStorage": {}}));
    assert!(check(&mut world).is_empty() && world.host.requests().is_empty());
    world.host = world.host.clone().workflow(Workflow::NodeDrain);
    {
        let mut px = world.px.borrow_mut();
        px.fill("a", 91);
        px.node("a")["status"] = "STATUS_STORAGE_DOWN".into();
        let members = r#"{"kvdb_member_info": {"a": {}, "b": {}, "c": {"is_healthy": true}}}"#;
        px.can("/v1/service/kvdb/memberinfo", 200, members);
    }
    let all = "!KVDBQuorumHealthy !SourceNodeHealthy !SufficientFreeSpaceForDrain \
               KubernetesNodeReady WiperConfigured AllNodesIdentified NodeNotExempt \
               !CloudDriveConfigMapReachable";
    assert_eq!(check(&mut world).join(" "), all);

    let mut world = World::new(json!({"customImageRegistry": "registry.example.com"}));
    world.host = world.host.clone().workflow(Workflow::NodeDrain);
    world.px.borrow_mut().node("a")["pools"] = json!([]);
    world.px.borrow_mut().join("e", "");
    let all = "KVDBQuorumHealthy KubernetesNodeReady !!WiperConfigured !!AllNodesIdentified \
               NodeNotExempt";
    assert_eq!(check(&mut world).join(" "), all);
}
