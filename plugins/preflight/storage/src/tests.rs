//! The rules are shown in `cases/`. These are what a case cannot say.

use haulout_sdk::backend::{Cluster, Member, MemberState, Replica, Volume};
use haulout_sdk::storage::View;
use haulout_sdk::testing::{Host, json, node};

use super::*;

#[test]
fn a_backend_that_cannot_be_read_is_an_error() {
    let mut host = Host::new(node("a")).storage_outage("px does not answer");
    let error = host.check::<Storage>(json!({})).unwrap_err();
    assert_eq!(format!("{error:#}"), "cannot read the node's storage: px does not answer");
}

#[test]
fn the_message_stays_short_however_many_volumes_are_at_risk() {
    let volume = |number| Volume::new(format!("v{number}"), [Replica::new("m1", true)]);
    let view = View {
        name: "fast".into(),
        cluster: Cluster::new([Member::new("m1", "a", MemberState::Online)]),
        volumes: (0..10_000).map(volume).collect(),
        evacuates: false,
    };
    let answer = Host::new(node("a")).storage(view).check::<Storage>(json!({})).unwrap();
    assert!(answer.message().contains("replica of v0, v1, v2 and 9997 more;"), "{answer:?}");
}
