use haulout_api::{maintenance_request::MaintenanceRequest, validation::ValidationRequest};
use serde_json::{from_value, json};

use super::*;
use crate::{
    fixtures,
    maintenance_request::{self, Setup},
    validation,
};

#[test]
fn a_vendor_s_request_names_a_reading_that_keeps_failing() {
    let metadata = json!({"name": "a", "uid": "a", "deletionTimestamp": "1970-01-01T00:00:00Z"});
    let status = json!({"checkpoint": {"uid": "a"}});
    let resource = |spec| json!({"metadata": metadata, "spec": spec, "status": status});
    let tests: ValidationRequest = from_value(resource(json!({"nodes": []}))).unwrap();
    let planned: MaintenanceRequest = from_value(resource(json!({}))).unwrap();
    let setup = Setup { namespace: "", is_external: false, is_enabled: true };
    let mut memory = Memory::default();
    memory.setback = Some(Setback::Read(Reading::Records, "busy".into()));
    let seen = fixtures::nothing_cached(&memory);
    let tests = validation::step(&tests, &[], "", seen, Timestamp::UNIX_EPOCH);
    let planned = maintenance_request::step(&planned, setup, seen, Timestamp::UNIX_EPOCH);
    for (plan, blockers) in [
        (tests.plan, tests.status.unwrap().extension.blockers),
        (planned.plan, planned.status.unwrap().extension.blockers),
    ] {
        assert_eq!(plan.effects, [Effect::Read(Reading::Records)]);
        assert_eq!(blockers[0].reason, "ReadFailed");
    }
}

#[test]
fn retries_slow_down_until_the_work_rests_and_only_a_run_of_lost_races_is_told_of() {
    let (mut course, mut memory) = (Course::default(), Memory::default());
    let retries: Vec<_> = (0..12).map(|_| course.failed(Reading::Cached, true, &memory)).collect();
    assert_eq!([0, 1, 11].map(|at| retries[at].pause.as_millis()), [5, 10, 2560]);
    assert_eq!(retries.iter().position(|it| it.is_notable), Some(5));
    assert!(retries.iter().all(|it| it.reading == Reading::Records));

    course.rested();
    memory.observed(Reading::Fleet, Err("no answer".into()), Timestamp::UNIX_EPOCH);
    let pause = Duration::from_millis(5);
    let expected = Retry { pause, reading: Reading::Cached, is_notable: true };
    assert_eq!(course.failed(Reading::Fleet, false, &memory), expected);
    memory.observed(Reading::Records, Ok(&[]), Timestamp::UNIX_EPOCH);
    assert!(memory.setback.is_some(), "a lesser reading says nothing of the one that failed");
    memory.observed(Reading::Fleet, Ok(&[]), Timestamp::UNIX_EPOCH);
    assert_eq!(memory.setback, None);
}
