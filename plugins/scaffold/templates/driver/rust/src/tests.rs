use haulout_sdk::driver::FailureKind;
use haulout_sdk::testing::{Host, json, node, response, subject, task};

use super::*;

/// A backend with one member. It stops when it is told to, but the reply is lost.
fn backend() -> Host {
    let mut state = "up";
    let volumes = json!([{"id": "db", "used": 4, "nodes": ["m1"], "synced": []}]);
    let host = Host::new(node("n1")).reply(API, "/volumes", 200, volumes);
    host.serve(API, move |request| {
        if request.path == "/nodes/m1/stop" {
            assert_eq!(state, "up", "it was stopped twice");
            state = "down";
            return None;
        }
        let node = json!({"id": "m1", "host": "n1", "state": state, "size": 10, "used": 4});
        Some(response(200, json!([node])))
    })
}

fn stop(host: &mut Host, member: &str) -> Result<Progress, FailureKind> {
    let (task, subject) = (task("t1"), subject(member, "n1"));
    let outcome = host.drive(&Driver::default(), |driver| driver.stop(&task, &subject));
    outcome.map_err(|failure| failure.kind)
}

#[test]
fn a_reading_has_the_members_and_the_replicas() {
    let reading = backend().read(&Driver::default()).unwrap();
    assert_eq!(reading.cluster.members[0].pools[0].room, 6);
    assert_eq!(reading.volumes[0].replicas, [Replica::new("m1", false)]);
}

#[test]
fn a_lost_reply_does_not_stop_a_member_twice() {
    let mut host = backend();
    assert_eq!(stop(&mut host, "m1"), Err(FailureKind::Unavailable));
    assert_eq!(stop(&mut host, "m1"), Ok(Progress::done()));
}

#[test]
fn a_failure_says_whether_to_try_again() {
    assert_eq!(stop(&mut backend(), "m9"), Err(FailureKind::Invalid));
    let mut host = backend().reply(API, "/nodes", 401, "bad token");
    assert_eq!(stop(&mut host, "m1"), Err(FailureKind::Denied));
    let mut host = backend().reply(API, "/nodes/m1/stop", 409, "a peer is down");
    assert_eq!(stop(&mut host, "m1"), Err(FailureKind::Refused));
}
