//! The driver on the SDK's fake host.

mod evacuation;
mod fake;
mod inventory;
mod lifecycle;
mod properties;

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use haulout_sdk::driver::{Failure, FailureKind, Outcome, Progress, State, Subject, Task};
use haulout_sdk::kubernetes::PERSISTENT_VOLUMES;
use haulout_sdk::testing::{self, Host, Object, configure_driver, json, object};

use self::fake::{CLUSTER, Fake};
use crate::Simplyblock;
use crate::api::ENDPOINT;
use crate::persistent_volumes::VOLUME_ATTACHMENTS;

/// The subject is the storage node `a`, on the worker `a`.
struct World {
    host: Host,
    fake: Rc<RefCell<Fake>>,
    driver: Simplyblock,
    task: Task,
}

impl World {
    fn new(ids: &[&str]) -> Self {
        let fake = Rc::new(RefCell::new(Fake::new(ids)));
        let server = Rc::clone(&fake);
        let host = Host::new(testing::node("a"))
            .serve(ENDPOINT, move |request| server.borrow_mut().serve(request));
        let settings = json!({"clusterId": CLUSTER, "pathCheckImage": "rebalancer"});
        Self { host, fake, driver: configure_driver(settings).unwrap(), task: testing::task("t1") }
    }

    fn sb(&self) -> RefMut<'_, Fake> {
        self.fake.borrow_mut()
    }

    fn set(&self, id: &str, status: &str) {
        self.sb().node(id)["status"] = json!(status);
    }

    fn add(&mut self, object: Object) {
        self.host = self.host.clone().object(object);
    }

    /// Gives a volume the PersistentVolume `pv-NAME`, attached to a worker.
    fn attach(&mut self, volume: &str, worker: &str) {
        let name = format!("pv-{volume}");
        let csi = json!({"driver": "csi.simplyblock.io", "volumeHandle": format!("c:p:{volume}")});
        self.add(object(PERSISTENT_VOLUMES, &name).spec(json!({"csi": csi})));
        let spec = json!({"nodeName": worker, "source": {"persistentVolumeName": name}});
        self.add(object(VOLUME_ATTACHMENTS, &name).spec(spec));
    }

    /// One call. Its cursor is kept for the next.
    fn call(&mut self, call: impl FnOnce(&Simplyblock, &Task, &Subject) -> Outcome) -> Outcome {
        let subject = testing::subject("a", "a");
        let progress = self.host.drive(&self.driver, |it| call(it, &self.task, &subject))?;
        self.task.cursor.clone_from(&progress.cursor);
        Ok(progress)
    }

    /// What has been sent since this was last asked.
    fn writes(&self) -> Vec<String> {
        std::mem::take(&mut self.sb().writes)
    }
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, Failure>, kind: FailureKind, words: &str) {
    match result {
        Err(failure) if failure.kind == kind && failure.message.contains(words) => {}
        other => panic!("wanted {kind:?} with {words:?}, got {other:?}"),
    }
}

#[track_caller]
fn assert_waits(outcome: Outcome, words: &str) {
    match outcome {
        Ok(Progress { state: State::Working, message, .. }) if message.contains(words) => {}
        other => panic!("wanted a wait with {words:?}, got {other:?}"),
    }
}

#[test]
fn wrong_settings_are_refused_by_name() {
    for (key, value) in [
        ("clusterId", "simplyblock-cluster"),
        ("rebalancingLag", "-1s"),
        ("rebalancingLag", "soon"),
        ("requestWait", "0s"),
        ("pathCheckImage", ""),
        ("systemVolumePrefix", ""),
    ] {
        let mut settings = json!({"clusterId": CLUSTER});
        settings[key] = json!(value);
        assert_eq!(configure_driver::<Simplyblock>(settings).err().unwrap().path, [key]);
    }
}
