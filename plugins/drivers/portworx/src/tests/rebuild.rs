use haulout_sdk::driver::Rebuild;
use haulout_sdk::kubernetes::{CONFIG_MAPS, JOBS};

use super::*;

const JOB: &str = "px-wipe-a";

impl World {
    fn after_removal() -> Self {
        let world = Self::new(json!({}));
        world.px.borrow_mut().nodes.remove("a");
        world
    }

    fn end_job(&mut self, condition: &str) {
        let status = json!({"status": {"conditions": [{"type": condition, "status": "True"}]}});
        self.host = self.host.clone().grant(haulout_sdk::Need::patch(JOBS));
        self.meddle(|| JOBS.in_namespace("px").patch(JOB, &status));
    }

    fn job(&self) -> Option<&Value> {
        self.host.stored(JOBS, "px", JOB)
    }
}

#[test]
fn no_wiper_runs_while_anything_speaks_against_it() {
    let refuses = |bend: &dyn Fn(&mut World), kind, words| {
        let mut world = World::after_removal();
        bend(&mut world);
        assert_fails(world.call(Portworx::wipe), kind, words);
        assert_eq!(world.host.writes(), []);
    };
    let at_risk = FailureKind::EndangersData;
    refuses(&|it| it.px.borrow_mut().join("a", "node-x"), at_risk, "still lists");
    refuses(&|it| it.px.borrow_mut().join("e", "node-a"), at_risk, "e is on node-a");
    refuses(&|it| it.px.borrow_mut().join("e", ""), at_risk, "may be on node-a");
    refuses(&|it| it.px.borrow_mut().add_child("v1", "a", false), at_risk, "pvc-v1");
    refuses(&|it| it.add(persistent_volume("pv", "hidden")), FailureKind::Denied, "pv");
    refuses(
        &|it| it.add(object(JOBS, JOB).namespace("px").spec(json!({}))),
        FailureKind::Refused,
        JOB,
    );

    let mut world = World::after_removal();
    let namesake = Subject { node_uid: "old".into(), ..testing::subject("a", "node-a") };
    let outcome = world.call(|driver, task, _| driver.wipe(task, &namesake));
    assert_fails(outcome, FailureKind::Invalid, "replaced");
    assert_fails(world.call(Portworx::provision), FailureKind::Refused, "not been wiped");
    world.add(testing::pod("px", "portworx").label("name", "portworx").on_node("node-a"));
    for _ in 0..2 {
        assert_waits(world.call(Portworx::wipe), "pod to leave");
    }
    assert_eq!(world.job(), None);
}

#[test]
fn a_wiper_is_called_off_if_a_member_comes_onto_the_node() {
    let mut world = World::after_removal();
    world.call(Portworx::wipe).unwrap();
    world.call(Portworx::wipe).unwrap();
    assert!(world.job().is_some());
    world.px.borrow_mut().join("e", "node-a");
    assert_fails(world.call(Portworx::wipe), FailureKind::EndangersData, "e is on node-a");
    assert_eq!(world.job(), None);
}

#[test]
fn a_wiper_that_is_called_off_is_left_only_if_it_runs_on_a_vacant_node() {
    for (phase, is_occupied, is_left) in
        [("Pending", false, false), ("Running", true, false), ("Running", false, true)]
    {
        let mut world = World::after_removal();
        world.call(Portworx::wipe).unwrap();
        world.call(Portworx::wipe).unwrap();
        let pod = testing::pod("px", "wiper").label("haulout-px/wiper", "a");
        world.add(pod.on_node("node-a").phase(phase));
        if is_occupied {
            world.px.borrow_mut().join("e", "node-a");
        }
        assert!(world.finish(Portworx::call_off).unwrap().is_done());
        assert_eq!(world.job().is_some(), is_left, "{phase}, occupied: {is_occupied}");
    }
}

#[test]
fn a_node_is_wiped_once_and_portworx_returns_after_the_wiper_has_gone() {
    let mut world = World::after_removal();
    let labels =
        json!({"px/service": "stop", "px/enabled": "true", "haulout-px/store": "PX-StoreV1"});
    world.meddle(|| NODES.in_cluster().patch("node-a", &json!({"metadata": {"labels": labels}})));
    assert_waits(world.call(Portworx::wipe), "pod to leave");
    assert_eq!(world.labels()["px/enabled"], "false");
    assert_waits(world.call(Portworx::wipe), JOB);
    let spec = world.job().unwrap()["spec"].clone();
    let pod = &spec["template"]["spec"];
    assert_eq!((&spec["backoffLimit"], &pod["restartPolicy"]), (&json!(0), &json!("Never")));
    assert_eq!(pod["containers"][0]["args"], json!(["-r"]));

    world.end_job("Failed");
    assert_fails(world.call(Portworx::wipe), FailureKind::Refused, "failed to wipe");
    world.task = testing::task("t2");
    for write in ["delete", "create"] {
        assert_waits(world.call(Portworx::wipe), JOB);
        assert_eq!(world.host.writes().iter().map(|it| it.verb).collect::<Vec<_>>(), [write]);
    }
    world.end_job("Complete");
    assert!(world.call(Portworx::wipe).unwrap().is_done() && world.job().is_some());

    let without_pod = world.host.clone();
    world.add(testing::pod("px", "wiper").label("haulout-px/wiper", "a").on_node("node-a"));
    assert_waits(world.call(Portworx::provision), "wiper to leave");
    assert!(world.call(Portworx::wipe).unwrap().is_done() && world.job().is_none());
    assert_eq!(world.labels()["px/enabled"], "false");

    world.host = without_pod;
    assert_waits(world.call(Portworx::provision), "to join");
    let marker = "portworx.io/pxStorev2-migrated-node";
    assert_eq!(
        world.labels(),
        json!({"px/enabled": "true", "haulout-px/wiped": "a", marker: "true"})
    );
    let taints =
        json!({"spec": {"taints": [{"key": "haulout.dev/unfit", "effect": "NoSchedule"}]}});
    world.meddle(|| NODES.in_cluster().patch("node-a", &taints));
    assert_waits(world.call(Portworx::provision), "taint haulout.dev/unfit:NoSchedule");
    world.px.borrow_mut().join("e", "node-a");
    assert!(world.call(Portworx::provision).unwrap().is_done());
    assert_fails(world.call(Portworx::wipe), FailureKind::EndangersData, "e is on node-a");
}

#[test]
fn a_cloud_drive_entry_goes_once_no_lock_is_live_and_the_rest_stays_as_written() {
    const NAME: &str = "px-cloud-drive-px1";
    let kept = r#""b":{"Z":1.0,"A":18446744073709551616}"#;
    let entries = format!(r#"{{"a":{{"SchedulerNodeName":"node-a"}},{kept}}}"#);
    let lock = r#"[{"owner": "b", "key": "k", "expiration": "1970-01-01T01:00:16.5+01:00"}]"#;
    for (mut data, is_free_at) in [
        (json!({"px-owner": "b", "px-expiration": "Thu Jan  1 00:00:16 UTC 1970"}), 18_000),
        (json!({"px-owner": "", "px-lock": lock}), 18_000),
        (json!({"px-owner": "b", "px-expiration": "Thu Jan  1 00:00:16 IST 1970"}), 77_000),
    ] {
        let mut world = World::after_removal();
        data["cloud-drive"] = entries.clone().into();
        world.add(object(CONFIG_MAPS, NAME).namespace("px").with(json!({"data": data})));
        for now in [16_000, is_free_at - 2000] {
            world.task.now = now;
            assert_waits(world.call(Portworx::release_drives), "for b to unlock");
        }
        world.task.now = is_free_at;
        assert_waits(world.call(Portworx::release_drives), "removing");
        let data = json!({"cloud-drive": format!("{{{kept}}}")});
        let patch = json!({"metadata": {"resourceVersion": "1"}, "data": data});
        assert_eq!(world.host.writes()[0].body, patch);
        assert!(world.call(Portworx::release_drives).unwrap().is_done());
    }
}
