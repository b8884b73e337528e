//! The driver on the SDK's fake host. Nothing there plays Longhorn, so each test does.

mod evacuation;
mod inventory;
mod properties;

use haulout_sdk::Need;
use haulout_sdk::driver::Reading;
use haulout_sdk::kubernetes::Resource;
use haulout_sdk::testing::{self, Host, Object, configure_driver, json, object};
use serde_json::Value;

use crate::Longhorn;
use crate::objects::{NODES, REPLICAS, VOLUMES};
use crate::survey::{COMPONENT, INSTANCE_MANAGER};

const HOME: &str = "longhorn-system";

/// Nodes `a` to `c`, and the volume `db` with replicas `db-a` and `db-b`, attached on `b`.
struct World {
    host: Host,
    driver: Longhorn,
}

impl World {
    fn new() -> Self {
        Self::with_instance_managers(["a", "b", "c"].map(instance_manager))
    }

    fn with_instance_managers(pods: impl IntoIterator<Item = Object>) -> Self {
        let status = json!({"state": "attached", "currentNodeID": "b", "actualSize": 7});
        let volume = object(VOLUMES, "db").namespace(HOME).status(status);
        let host = Host::new(testing::node("a"))
            .objects(["a", "b", "c"].map(node))
            .objects([volume.spec(json!({"numberOfReplicas": 2})), replica("a"), replica("b")])
            .objects(pods);
        // What lets a test edit objects.
        let host = [REPLICAS, VOLUMES].into_iter().fold(host, |host, resource| {
            host.grant(Need::patch(resource)).grant(Need::delete(resource))
        });
        Self { host, driver: configure_driver(json!({})).unwrap() }
    }

    fn add(&mut self, object: Object) {
        self.host = self.host.clone().object(object);
    }

    fn edit(&mut self, resource: Resource, name: &str, patch: &Value) {
        let objects = resource.in_namespace(HOME);
        self.host.drive(&self.driver, |_| Ok(objects.patch(name, patch)?)).unwrap();
    }

    fn drop_replica(&mut self, name: &str) {
        let objects = REPLICAS.in_namespace(HOME);
        self.host.drive(&self.driver, |_| Ok(objects.delete(name, name)?)).unwrap();
    }

    fn read(&mut self) -> Reading {
        self.host.read(&self.driver).unwrap()
    }
}

fn conditions(ready: &str, schedulable: &str) -> Value {
    json!([
        {"type": "Ready", "status": ready, "reason": "Because"},
        {"type": "Schedulable", "status": schedulable},
    ])
}

fn node(name: &str) -> Object {
    let disks = json!({"d1": {"allowScheduling": true, "storageReserved": 10}});
    let disk = json!({
        "diskUUID": name,
        "conditions": conditions("True", "True"),
        "storageMaximum": 100,
        "storageAvailable": 60,
    });
    object(NODES, name)
        .namespace(HOME)
        .with(json!({"metadata": {"resourceVersion": "0"}}))
        .spec(json!({"allowScheduling": true, "evictionRequested": false, "disks": disks}))
        .status(json!({"conditions": conditions("True", "True"), "diskStatus": {"d1": disk}}))
}

fn instance_manager(node: &str) -> Object {
    testing::pod(HOME, node).label(COMPONENT, INSTANCE_MANAGER).on_node(node).ready(true)
}

/// A healthy replica of `db`.
fn replica(node: &str) -> Object {
    let name = format!("db-{node}");
    object(REPLICAS, &name).namespace(HOME).with(json!({"metadata": {"uid": name}})).spec(json!({
        "volumeName": "db", "nodeID": node, "diskID": node, "active": true, "healthyAt": "once",
    }))
}

fn unfinished(node: &str) -> Object {
    replica(node).spec(json!({"healthyAt": ""}))
}

#[test]
fn a_wrong_namespace_is_named_and_never_read_as_an_empty_cluster() {
    for namespace in ["", "Longhorn/system"] {
        let error = configure_driver::<Longhorn>(json!({"namespace": namespace})).err().unwrap();
        assert_eq!(error.path, ["namespace"]);
    }
    let driver: Longhorn = configure_driver(json!({"namespace": "elsewhere"})).unwrap();
    let failure = World::new().host.read(&driver).unwrap_err();
    assert!(failure.message.contains("no nodes in namespace elsewhere"), "{failure:?}");
}
