use haulout_sdk::driver::{Attachments, Membership, Power};

use super::*;

#[test]
fn attachments_get_one_job_and_only_when_there_are_some() {
    let mut world = World::with_volumes(&[("v1", "b")]);
    assert!(world.call(Portworx::detach).unwrap().is_done());
    assert_eq!(world.px.borrow().log, ["/v1/nodes/attachments/disable/a"]);

    world.px.borrow_mut().volume("v1")["attached_on"] = "ip-a".into();
    world.px.borrow_mut().volume("v1")["state"] = "VOLUME_STATE_ATTACHED".into();
    world.px.borrow_mut().writes_until_loss = 2;
    assert_fails(world.call(Portworx::detach), FailureKind::Unavailable, "no reply");
    assert_eq!(world.call(Portworx::detach).unwrap().job.as_deref(), Some("j1"));
    assert_eq!(world.px.borrow().jobs.len(), 1);

    world.px.borrow_mut().jobs[0]["state"] = "FAILED".into();
    assert_fails(world.call(Portworx::detach), FailureKind::Refused, "job j1 failed");
    world.task = testing::task("t2");
    assert_waits(world.call(Portworx::detach), "pvc-v1");

    world.px.borrow_mut().log.clear();
    assert_waits(world.call(Portworx::allow), "to end");
    world.px.borrow_mut().jobs[1]["state"] = "CANCELLED".into();
    assert!(world.call(Portworx::allow).unwrap().is_done());
    assert_eq!(world.px.borrow().log, ["/v1/jobs/j1", "/v1/nodes/attachments/enable/a"]);
}

#[test]
fn the_pods_of_a_shared_volume_are_deleted_only_by_consent() {
    let mut world = World::with_volumes(&[("v1", "a")]);
    world.px.borrow_mut().volume("v1")["attached_on"] = "a".into();
    world.px.borrow_mut().volume("v1")["state"] = "VOLUME_STATE_ATTACHED".into();
    world.px.borrow_mut().volume("v1")["spec"]["sharedv4"] = true.into();
    assert_waits(world.call(Portworx::detach), "shared volume pvc-v1 is served from node-a");
    assert_eq!(world.px.borrow().jobs.len(), 0);
    world.driver.delete_pods_of_shared_volumes = true;
    assert_waits(world.call(Portworx::detach), "to detach");
    assert_eq!(world.px.borrow().jobs.len(), 1);
}

#[test]
fn a_start_cannot_be_overtaken_by_the_stop_that_it_undoes() {
    let mut world = World::new(json!({}));
    let set =
        |world: &World, status: &str| world.px.borrow_mut().node("a")["status"] = status.into();
    assert_waits(world.call(Portworx::stop), "to stop");
    assert_eq!(world.host.writes()[0].body["metadata"]["uid"], "uid-node-a");
    assert_waits(world.call(Portworx::start), "run its course");
    set(&world, "STATUS_OFFLINE");
    assert!(world.call(Portworx::stop).unwrap().is_done());
    assert_waits(world.call(Portworx::start), "to start");
    assert_eq!(world.labels(), json!({"px/service": "start"}));
    set(&world, "STATUS_OK");
    assert!(world.call(Portworx::start).unwrap().is_done());
    assert_eq!(world.labels(), json!({}));

    world.call(Portworx::stop).unwrap();
    world.px.borrow_mut().can("/v1/nodes/filters", 503, "{}");
    assert_waits(world.call(Portworx::start), "run its course");
    world.task.now += 30_000;
    assert_waits(world.call(Portworx::start), "to start");
}

#[test]
fn a_removal_is_asked_for_only_when_it_is_safe_and_never_by_force() {
    let mut world = World::new(json!({}));
    assert_waits(world.call(Portworx::remove), "to be offline");
    world.px.borrow_mut().node("a")["status"] = "STATUS_OFFLINE".into();
    world.px.borrow_mut().add_child("s1", "a", true);
    assert_fails(world.call(Portworx::remove), FailureKind::EndangersData, "pvc-s1");
    world.px.borrow_mut().volumes.clear();
    world.px.borrow_mut().can("/v1/jobs", 403, "{}");
    assert_fails(world.call(Portworx::remove), FailureKind::Denied, "every volume");
    assert!(world.px.borrow().log.is_empty());

    world.px.borrow_mut().canned.clear();
    let mut answered = |error: &str| {
        world.px.borrow_mut().can("/v1/cluster", 200, &json!({"error": error}).to_string());
        world.call(Portworx::remove)
    };
    assert_fails(answered("not without data loss"), FailureKind::EndangersData, "data loss");
    assert_fails(answered("Node does not exist"), FailureKind::Unavailable, "does not exist");
    assert_waits(answered("Node must be offline or in maintenance"), "to be offline");
    assert_waits(answered("Node remove is pending"), "to forget");
    assert_waits(answered("asked twice"), "to forget");
    assert_eq!(world.px.borrow().log, ["/v1/cluster id=a forceRemove=false"; 4]);

    world.px.borrow_mut().node("a")["status"] = "STATUS_DECOMMISSION".into();
    world.px.borrow_mut().can("/v1/cluster", 200, "{}");
    world.task.id = "restarted".into();
    for _ in 0..2 {
        assert_waits(world.call(Portworx::remove), "to forget");
        assert_eq!(world.px.borrow().log.len(), 5);
    }
    world.px.borrow_mut().nodes.remove("a");
    assert!(world.call(Portworx::remove).unwrap().is_done());
}
