//! Health events, once they are past the wire.

use std::collections::BTreeSet;

use haulout_api::{
    config::quarantine::Quarantine,
    health::{Entity, HealthEvent},
};
use haulout_core::{
    cluster::Node,
    quarantine::{Faults, Match, Verdict, describe},
};
use haulout_formats::{Dice, check};
use jiff::Timestamp;

use crate::support::{apply, assert_one_line, node};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

/// Stores a node's faults and acts on them. They must read back as they were.
pub fn enforce(node: &mut Node, faults: &mut Faults) {
    let (edit, notices) = faults.enforce(node, &Quarantine::default(), |_| true, NOW).unwrap();
    for notice in notices {
        assert_one_line(&notice.message, 8 << 10);
    }
    apply(node, edit);
    assert_eq!(Faults::of(node).as_ref(), Ok(&*faults));
}

fn cordon() -> Verdict {
    let matched = Match { rule: "fatal".into(), cordon: true, ..Match::default() };
    Verdict { matches: vec![matched], failure: None }
}

fn event(dice: &mut Dice) -> HealthEvent {
    let entity = |dice: &mut Dice| Entity {
        entity_type: "GPU".into(),
        entity_value: dice.usually(&["0", "1"]),
    };
    HealthEvent {
        check_name: dice.usually(&["Xid", "Ecc"]),
        is_healthy: dice.one_in(3),
        message: dice.text(),
        entities_impacted: dice.several(2, entity),
        error_code: dice.several(2, |dice| dice.usually(&["48", "79"])),
        metadata: dice.several(1, |dice| (dice.text(), dice.text())).into_iter().collect(),
        node_name: node().name,
        ..HealthEvent::default()
    }
}

#[test]
fn a_node_is_cordoned_for_just_as_long_as_a_fault_has_not_been_cleared() {
    check(300, &["cordoned", "free"], |dice| {
        fn each<T: Clone>(parts: &[T]) -> Vec<Option<T>> {
            if parts.is_empty() { vec![None] } else { parts.iter().cloned().map(Some).collect() }
        }
        fn names<T: PartialEq>(named: &[T], part: Option<&T>) -> bool {
            named.is_empty() || named.iter().any(|it| Some(it) == part)
        }
        let (mut node, mut open) =
            (node(), BTreeSet::<(String, Option<Entity>, Option<String>)>::new());
        for event in dice.several(8, event).into_iter().filter(|it| it.flaw().is_none()) {
            let HealthEvent { check_name, entities_impacted: entities, error_code: codes, .. } =
                &event;
            assert_one_line(&describe(&event), 310);
            let mut faults = Faults::of(&node).unwrap();
            if event.is_healthy {
                faults.clear(&event);
                open.retain(|(check, entity, code)| {
                    !(check == check_name
                        && names(entities, entity.as_ref())
                        && names(codes, code.as_ref()))
                });
            } else if faults.is_repeat(&event) || faults.add(&event, cordon(), 256, NOW).is_ok() {
                for entity in each(entities) {
                    open.extend(
                        each(codes)
                            .into_iter()
                            .map(|code| (check_name.clone(), entity.clone(), code)),
                    );
                }
            }
            enforce(&mut node, &mut faults);
            assert_eq!(node.unschedulable, !open.is_empty(), "{open:?} after {event:?}");
        }
        if node.unschedulable { "cordoned" } else { "free" }
    });
}

#[test]
fn no_valid_event_or_recovery_outgrows_the_annotations_of_a_node() {
    check(24, &["stored", "refused"], |dice| {
        let entity =
            Entity { entity_type: "GPU".into(), entity_value: "x".repeat(dice.below(40) << 10) };
        let fault = HealthEvent {
            entities_impacted: vec![entity],
            error_code: (0..dice.below(300)).map(|code| code.to_string()).collect(),
            node_name: node().name,
            ..HealthEvent::default()
        };
        if fault.flaw().is_some() {
            return "refused";
        }
        let (mut node, mut faults) = (node(), Faults::default());
        faults.add(&fault, cordon(), 256, NOW).unwrap();
        let error_code = fault.error_code.iter().skip(1).cloned().collect();
        faults.clear(&HealthEvent { is_healthy: true, error_code, ..fault });
        enforce(&mut node, &mut faults);
        "stored"
    });
}
