use std::time::Duration;

use haulout_api::{
    maintenance::NodeMaintenance,
    roll::{NodeRollStatus, Phase},
};
use jiff::Timestamp;
use serde_json::{from_value, json};

use super::*;
use crate::{Effect, Reading, fixtures, work::Memory};

/// What a step does for a node that its cache lacks.
fn effects(signal: &str, stage: &str, phase: &str) -> Vec<Effect> {
    let node = json!({"name": "n1", "uid": "n1", "request": "turn", "stage": stage});
    let roll: NodeRoll = from_value(json!({
        "metadata": {"name": "r", "uid": "r", "finalizers": [haulout_api::names::FINALIZER]},
        "spec": {"nodeSelector": {}, "action": {"waitFor": signal}},
        "status": NodeRollStatus {
            started_at: from_value(json!("1970-01-01T00:00:00Z")).unwrap(),
            nodes: vec![from_value(node).unwrap()],
            ..NodeRollStatus::default()
        },
    }))
    .unwrap();
    let mut request: NodeMaintenance =
        from_value(json!({"metadata": {"name": "turn"}, "spec": {"nodeName": "n1"}})).unwrap();
    request.status.get_or_insert_default().phase = from_value(json!(phase)).unwrap();
    let memory = Memory::default();
    let seen = fixtures::nothing_cached(&memory);
    step(&roll, &[&request], seen, Timestamp::UNIX_EPOCH).plan.effects
}

#[test]
fn a_node_that_the_cache_lacks_is_looked_for_before_its_boot_id_or_its_loss_is_relied_on() {
    let confirmation = [Effect::Read(Reading::Fleet)];
    assert_eq!(effects("Reboot", "Queued", "Draining"), confirmation);
    assert_eq!(effects("Reboot", "Acting", "Drained"), confirmation);
    assert_eq!(effects("Client", "Draining", "Failed"), confirmation);
    assert_eq!(effects("Client", "Acting", "Drained"), [], "only the client's word counts");
}

#[test]
fn the_estimate_is_the_pace_so_far_for_the_nodes_that_are_left() {
    let now = Timestamp::from_second(600).unwrap();
    let started_at = from_value(json!("1970-01-01T00:00:00Z")).unwrap();
    let (phase, total, done, skipped) = (Phase::Running, 10, 2, 1);
    let status = NodeRollStatus { phase, total, done, skipped, started_at, ..Default::default() };
    assert_eq!(estimate(&status, now), Some(Duration::from_mins(35)));
    assert_eq!(estimate(&NodeRollStatus { done: 0, ..status.clone() }, now), None);
    assert_eq!(estimate(&NodeRollStatus { phase: Phase::Paused, ..status }, now), None);
}
