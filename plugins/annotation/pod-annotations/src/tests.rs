use haulout_sdk::kubernetes::PERSISTENT_VOLUME_CLAIMS;
use haulout_sdk::testing::{Host, Object, json, node, object, pod};

use super::*;

const MINUTE: u64 = 60_000;

fn annotated(key: &str, value: &str) -> Object {
    pod("shop", "web").annotation(key, value)
}

fn rule(pod: Object) -> Ruling {
    let mut host = Host::new(node("n")).now(60 * MINUTE).pod(pod);
    host.review::<PodAnnotations>(json!({})).unwrap().remove(0)
}

fn retry_after(pod: Object) -> Option<u64> {
    match rule(pod).action {
        Action::Wait(delay) => delay.retry_after,
        other => panic!("{other:?} is not a wait"),
    }
}

fn block_reason(pod: Object) -> String {
    match rule(pod).action {
        Action::Block(refusal) => refusal.reason,
        other => panic!("{other:?} is not a block"),
    }
}

#[test]
fn plain_pods_and_all_claims_proceed() {
    let claim = object(PERSISTENT_VOLUME_CLAIMS, "data").annotation(SAFE_TO_EVICT, "false");
    let mut host = Host::new(node("n")).pod(pod("shop", "web")).claim(&claim);
    let proceed = Ruling::from(Action::Proceed);
    assert_eq!(host.review::<PodAnnotations>(json!({})).unwrap(), [proceed.clone(), proceed]);
}

#[test]
fn do_not_disrupt_waits_for_good_or_until_the_pod_is_old_enough() {
    let started = |value| {
        annotated(DO_NOT_DISRUPT, value).status(json!({"startTime": "1970-01-01T00:40:00Z"}))
    };
    assert_eq!(retry_after(started("true")), None);
    assert_eq!(retry_after(started("30m")), Some(10 * MINUTE));
    assert_eq!(rule(started("20m")).action, Action::Proceed);
    assert_eq!(rule(started("false")).action, Action::Proceed);
    assert_eq!(retry_after(annotated(DO_NOT_DISRUPT, "30m")), Some(30 * MINUTE));
}

#[test]
fn safe_to_evict_blocks_or_waives() {
    assert_eq!(block_reason(annotated(SAFE_TO_EVICT, "false")), "NotSafeToEvict");
    let ruling = rule(annotated(SAFE_TO_EVICT, "true"));
    assert_eq!((ruling.action, ruling.waivers), (Action::Proceed, Waivers::all()));
}

#[test]
fn local_volumes_are_waived_only_if_all_are_named() {
    let volumes =
        json!({"volumes": [{"name": "a", "emptyDir": {}}, {"name": "b", "emptyDir": {}}]});
    let waivers = |names| rule(annotated(SAFE_VOLUMES, names).spec(volumes.clone())).waivers;
    assert_eq!(waivers("b, a,other"), Waivers::EMPTY_DIR);
    assert_eq!(waivers("a,bb"), Waivers::empty());
}

#[test]
fn drain_is_a_label_first_and_an_annotation_second() {
    assert!(matches!(rule(annotated(DRAIN, "skip")).action, Action::Skip(_)));
    assert_eq!(retry_after(annotated(DRAIN, "skip").label(DRAIN, "wait-completed")), None);
}

#[test]
fn drain_order_is_passed_on() {
    assert_eq!(rule(annotated(DRAIN_ORDER, "-5")).order, Some(-5));
}

#[test]
fn a_malformed_value_blocks() {
    for key in [DO_NOT_DISRUPT, SAFE_TO_EVICT, DRAIN, DRAIN_ORDER] {
        for value in ["", "True", "9999999999"] {
            assert_eq!(block_reason(annotated(key, value)), "InvalidAnnotation", "{key}={value}");
        }
    }
}

#[test]
fn the_most_cautious_annotation_wins() {
    let protected = || annotated(DO_NOT_DISRUPT, "true");
    assert_eq!(retry_after(protected().annotation(SAFE_TO_EVICT, "true")), None);
    assert_eq!(block_reason(protected().annotation(SAFE_TO_EVICT, "false")), "NotSafeToEvict");
}

#[test]
fn finished_and_terminating_pods_are_not_held() {
    let held = || {
        annotated(DO_NOT_DISRUPT, "true")
            .annotation(SAFE_TO_EVICT, "false")
            .annotation(DRAIN_ORDER, "first")
            .label(DRAIN, "wait-completed")
    };
    for pod in [held().phase("Succeeded"), held().phase("Failed"), held().terminating()] {
        assert_eq!(rule(pod).action, Action::Proceed);
    }
}
