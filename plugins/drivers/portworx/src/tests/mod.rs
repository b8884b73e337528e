//! The driver on the SDK's fake host, against a Portworx that is just enough to set each trap.

mod conversion;
mod evacuation;
mod fake;
mod inventory;
mod lifecycle;
mod properties;
mod rebuild;

use std::collections::BTreeSet;

use haulout_sdk::driver::{Failure, FailureKind, Outcome, Progress, State, Subject, Task};
use haulout_sdk::kubernetes::{NODES, PERSISTENT_VOLUMES};
use haulout_sdk::testing::{self, Host, Object, configure_driver, json, object};
use serde_json::Value;

use self::fake::{Fake, Shared};
use crate::Portworx;
use crate::api::{GATEWAY, LEGACY};
use crate::note::Note;
use crate::storage_cluster::STORAGE_CLUSTERS;

/// Members `a` to `d`, on nodes `node-a` to `node-d`. The subject is `a`.
struct World {
    host: Host,
    px: Shared,
    driver: Portworx,
    task: Task,
}

impl World {
    fn new(spec: Value) -> Self {
        let px = Shared::new(Fake::new().into());
        let (gateway, legacy) = (px.clone(), px.clone());
        let cluster = object(STORAGE_CLUSTERS, "Px-1").namespace("px");
        let host = Host::new(testing::node("node-a"))
            .object(cluster.spec(json!({"image": "portworx/oci-monitor:3.7.0"})).spec(spec))
            .serve(GATEWAY, move |request| gateway.borrow_mut().serve(request))
            .serve(LEGACY, move |request| legacy.borrow_mut().serve(request));
        let settings =
            json!({"storageCluster": {"namespace": "px", "name": "Px-1"}, "maxMoves": 2});
        Self { host, px, driver: configure_driver(settings).unwrap(), task: testing::task("t1") }
    }

    fn with_volumes(volumes: &[(&str, &str)]) -> Self {
        let world = Self::new(json!({}));
        for (id, members) in volumes {
            world.px.borrow_mut().add(id, members);
        }
        world
    }

    fn add(&mut self, object: Object) {
        self.host = self.host.clone().object(object);
    }

    /// Changes Kubernetes as someone else would, through whatever the driver is granted.
    fn meddle(&mut self, write: impl FnOnce() -> haulout_sdk::Result<Value>) {
        self.host.drive(&self.driver, |_| Ok(write()?)).unwrap();
    }

    /// One call. Its cursor is kept for the next.
    fn call(&mut self, call: impl FnOnce(&Portworx, &Task, &Subject) -> Outcome) -> Outcome {
        let subject = testing::subject("a", "node-a");
        let progress =
            self.host.drive(&self.driver, |driver| call(driver, &self.task, &subject))?;
        self.task.cursor.clone_from(&progress.cursor);
        Ok(progress)
    }

    /// Calls until the work comes to rest, and lets Portworx catch up in between.
    fn finish(&mut self, call: impl Fn(&Portworx, &Task, &Subject) -> Outcome) -> Outcome {
        for _ in 0..50 {
            let progress = self.call(&call)?;
            if !matches!(progress.state, State::Queued | State::Working) {
                return Ok(progress);
            }
            self.px.borrow_mut().catch_up();
        }
        panic!("the work does not end");
    }

    /// Leaves the cursor of an evacuation whose first call, which only labels, is over.
    fn pass_first_call(&mut self) {
        let note = Note::Moving { entrusted: BTreeSet::new() };
        self.task.cursor = Progress::done().noting(&note).cursor;
    }

    fn labels(&self) -> Value {
        self.host.stored(NODES, "", "node-a").unwrap()["metadata"]["labels"].clone()
    }
}

fn persistent_volume(name: &str, handle: &str) -> Object {
    let csi = json!({"driver": "pxd.portworx.com", "volumeHandle": handle});
    let spec = json!({"csi": csi, "persistentVolumeReclaimPolicy": "Delete"});
    object(PERSISTENT_VOLUMES, name).spec(spec).phase("Bound")
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, Failure>, kind: FailureKind, words: &str) {
    let failure = result.unwrap_err();
    assert!(failure.kind == kind && failure.message.contains(words), "{failure:?}");
}

#[track_caller]
fn assert_waits(outcome: Outcome, words: &str) {
    let Progress { state, message, .. } = outcome.unwrap();
    assert!(state == State::Working && message.contains(words), "{state:?}: {message}");
}
