use haulout_sdk::backend::{MemberState, Pool};
use haulout_sdk::testing::json;

use super::{World, conditions, instance_manager, replica, unfinished};
use crate::objects::{NODES, Node, REPLICAS, VOLUMES};

fn health(world: &mut World) -> Vec<bool> {
    world.read().volumes[0].replicas.iter().map(|replica| replica.healthy).collect()
}

#[test]
fn a_volume_goes_by_its_claim_while_it_has_one() {
    let mut world = World::new();
    let binding = json!({"namespace": "shop", "pvcName": "orders", "pvName": "pv-1"});
    world.edit(VOLUMES, "db", &json!({"status": {"kubernetesStatus": binding}}));
    let volume = world.read().volumes.remove(0);
    assert_eq!((&*volume.id, &*volume.name), ("db", "shop/orders"));
    assert_eq!((volume.used, volume.replication), (7, 2));
    assert_eq!(
        (volume.persistent_volume.unwrap(), volume.attached_to.concat()),
        ("pv-1".into(), "b".into())
    );

    world.edit(VOLUMES, "db", &json!({"status": {"kubernetesStatus": {"lastPVCRefAt": "then"}}}));
    assert_eq!(world.read().volumes[0].name, "db");
}

#[test]
fn a_replica_is_healthy_only_if_complete_and_within_reach() {
    let broken = json!({"d1": {"conditions": conditions("False", "False")}});
    for (resource, name, patch) in [
        (REPLICAS, "db-a", json!({"spec": {"healthyAt": ""}})),
        (REPLICAS, "db-a", json!({"spec": {"failedAt": "then"}})),
        (REPLICAS, "db-a", json!({"spec": {"active": false}})),
        (REPLICAS, "db-a", json!({"spec": {"nodeID": "gone"}})),
        (REPLICAS, "db-a", json!({"metadata": {"deletionTimestamp": "then"}})),
        (NODES, "a", json!({"status": {"conditions": conditions("False", "True")}})),
        (NODES, "a", json!({"status": {"diskStatus": broken}})),
    ] {
        let mut world = World::new();
        assert_eq!(health(&mut world), [true, true]);
        world.edit(resource, name, &patch);
        assert_eq!(health(&mut world), [false, true], "{patch}");
    }
}

#[test]
fn a_ready_node_is_only_as_well_as_its_instance_manager() {
    let pod = || instance_manager("a");
    let newer = pod().with(json!({"metadata": {"name": "newer"}})).ready(false);
    for (pods, state) in [
        (vec![], MemberState::Offline),
        (vec![pod().ready(false)], MemberState::Starting),
        (vec![pod().terminating()], MemberState::Stopping),
        (vec![pod(), newer], MemberState::Online),
    ] {
        let mut world = World::with_instance_managers(pods);
        let (member, is_up) =
            (world.read().cluster.members.remove(0), state == MemberState::Online);
        assert_eq!((member.state, member.healthy, health(&mut world)[0]), (state, is_up, is_up));
    }
}

#[test]
fn a_disk_has_room_only_while_longhorn_would_use_it() {
    let mut world = World::new();
    world.edit(NODES, "b", &json!({"status": {"conditions": conditions("True", "False")}}));
    world.edit(NODES, "c", &json!({"spec": {"disks": {"d1": {"allowScheduling": false}}}}));
    let members = world.read().cluster.members;
    let pools = members.iter().flat_map(|member| &member.pools);
    let pools: Vec<_> = pools.map(|&Pool { size, used, room }| [size, used, room]).collect();
    assert_eq!(pools, [[100, 40, 50], [100, 40, 0], [100, 40, 0]]);
}

#[test]
fn it_is_rebalancing_from_when_a_rebuild_is_due_until_it_ends() {
    let mut world = World::new();
    let mut after = |resource, name, patch| {
        world.edit(resource, name, &patch);
        world.read().cluster.rebalancing
    };
    assert!(!after(NODES, "a", json!({"status": {"conditions": conditions("True", "False")}})));
    assert!(!after(REPLICAS, "db-a", json!({"spec": {"failedAt": "then"}})));
    assert!(after(NODES, "a", json!({"status": {"conditions": conditions("True", "True")}})));
    assert!(after(REPLICAS, "db-a", json!({"spec": {"failedAt": "", "healthyAt": ""}})));
    assert!(!after(VOLUMES, "db", json!({"status": {"state": "detached"}})));
    assert!(after(VOLUMES, "db", json!({"status": {"state": "attached"}})));
    assert!(!after(REPLICAS, "db-a", json!({"spec": {"healthyAt": "now"}})));
}

#[test]
fn no_data_goes_unreported() {
    let mut world = World::new();
    world.add(unfinished(""));
    world.add(replica("c").spec(json!({"volumeName": "new"})));
    let reading = world.read();
    let volumes: Vec<_> = reading.volumes.iter().map(|it| (&*it.id, it.replicas.len())).collect();
    assert_eq!((volumes, &reading.doubt), (vec![("db", 2), ("new", 1)], &None));

    world.edit(VOLUMES, "db", &json!({"spec": {"dataLayout": {"type": "sharded"}}}));
    assert!(world.read().doubt.unwrap().contains("shards of db"));
}

#[test]
fn nulls_are_read_as_empty() {
    let disk = json!({"conditions": null, "scheduledReplica": null, "scheduledBackingImage": null});
    for (disks, count) in [(json!(null), 0), (json!({"d1": disk}), 1)] {
        let status = json!({"conditions": null, "diskStatus": disks});
        let node = json!({"metadata": {"name": "a"}, "spec": {}, "status": status});
        let node: Node = serde_json::from_value(node).unwrap();
        assert_eq!((node.is_ready(), node.disks().count()), (false, count));
    }
}
