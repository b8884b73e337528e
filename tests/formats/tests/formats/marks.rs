//! What is stored as plain text. It has no version, so its spelling is the format.

use haulout_api::{
    external_drain::ASKED_AT_ANNOTATION,
    labels::Labels,
    maintenance::NodeMaintenance,
    roll::{COMMAND_ANNOTATION, ROLL_LABEL, UPCOMING_TAINT},
};
use haulout_core::{
    cluster::Pod,
    replacement::{Replacement, put_back},
    roll::Outcome,
    text,
};
use serde_json::{from_value, json};

use crate::support::node;

#[test]
fn a_pod_that_was_set_aside_is_known_and_can_be_given_back() {
    let annotations = Labels::from([("haulout.dev/set-aside".into(), "web-5d4f/5d4f".into())]);
    let mut pod = Pod { annotations, ready: true, ..Pod::default() };
    assert_eq!(Replacement::of(&pod), Replacement::Awaited);
    pod.annotations.insert("haulout.dev/replaced".into(), "true".into());
    assert_eq!(Replacement::of(&pod), Replacement::Ready);
    let edit = put_back(&pod, &node()).unwrap();
    assert_eq!(edit.labels, [("pod-template-hash", Some("5d4f".into()))].into());
}

#[test]
fn a_roll_s_marks_keep_their_meaning() {
    for (said, outcome) in [
        ("started 09:00", Outcome::Started("09:00")),
        ("succeeded", Outcome::Succeeded),
        ("failed no disk", Outcome::Failed("no disk")),
    ] {
        let metadata = json!({"annotations": {"haulout.dev/action": said}});
        let request: NodeMaintenance =
            from_value(json!({"metadata": metadata, "spec": {"nodeName": "n1"}})).unwrap();
        assert_eq!((Outcome::of(&request), outcome.encode()), (outcome, Some(said.into())));
    }
    assert_eq!(
        [ROLL_LABEL, COMMAND_ANNOTATION, UPCOMING_TAINT, ASKED_AT_ANNOTATION],
        ["roll", "command", "upcoming", "asked-at"].map(|name| format!("haulout.dev/{name}"))
    );
}

/// Objects are found again by names that end in it, and a roll tells a reboot by it.
#[test]
fn the_hash_is_sha_256() {
    assert_eq!(text::hash("abc", 16), "ba7816bf8f01cfea");
    assert_eq!(text::name_with_hash("roll", "abc", 6), "roll-ba7816");
}
