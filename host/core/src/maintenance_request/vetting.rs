//! What a request must say, and what is added to its event. The webhooks and the controller both
//! apply these rules, so that a request means the same with webhooks as without.

use haulout_api::{health::HealthEvent, maintenance_request::MaintenanceRequestSpec};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// The agent of every event that a request publishes.
const AGENT: &str = "lifecycle-manager";
const REQUESTER_KEY: &str = "maintenanceRequestRequesterAgent";
const NAME_KEY: &str = "maintenanceRequestName";
const UID_KEY: &str = "maintenanceRequestUID";

/// Makes an event that of the request of this name. `id` and `time` fill in for missing ones.
///
/// Stamping it again changes nothing, so a request that is restored from a backup keeps its requester.
pub fn stamp(event: &mut HealthEvent, request: &str, id: &str, time: Timestamp) {
    let is_stamped = event.agent == AGENT && event.metadata.contains_key(NAME_KEY);
    match std::mem::replace(&mut event.agent, AGENT.into()) {
        _ if is_stamped => None,
        agent if agent.is_empty() || agent == AGENT => event.metadata.remove(REQUESTER_KEY),
        agent => event.metadata.insert(REQUESTER_KEY.into(), agent),
    };
    event.metadata.insert(NAME_KEY.into(), request.into());
    event.metadata.remove(UID_KEY);
    event.generated_timestamp.get_or_insert(time);
    if event.id.is_empty() {
        event.id = id.into();
    }
}

/// Stamps an event as its author wrote it. The fields that [`stamp`] leaves alone keep their spelling.
///
/// An event that cannot be read is left for [`vet`] to refuse.
pub fn stamp_written(written: &mut Value, request: &str, id: &str, time: Timestamp) {
    let (Ok(mut event), Some(fields)) =
        (HealthEvent::deserialize(&*written), written.as_object_mut())
    else {
        return;
    };
    if event.generated_timestamp.is_none() {
        fields.insert("generatedTimestamp".into(), json!(time));
    }
    stamp(&mut event, request, id, time);
    let stamps = [
        ("agent", json!(event.agent)),
        ("id", json!(event.id)),
        ("metadata", json!(event.metadata)),
    ];
    fields.extend(stamps.map(|(field, value)| (field.into(), value)));
}

/// Refuses an update that changes the stored event.
///
/// Saying the same again is no change: with other spellings, without the stamps, or without the
/// fields that a client does not know.
pub fn vet_edit(stored: &Value, written: &Value, request: &str) -> Result<(), String> {
    #[derive(Deserialize)]
    struct Event {
        #[serde(flatten)]
        known: HealthEvent,
        #[serde(flatten)]
        unknown: Map<String, Value>,
    }
    let refuse = |field: &str| {
        Err(format!(
            "spec.healthEvent{field}: it cannot change; delete the request, and create another"
        ))
    };
    let (Ok(mut old), Ok(mut new)) = (Event::deserialize(stored), Event::deserialize(written))
    else {
        return if stored == written { Ok(()) } else { refuse("") };
    };
    let time = old.known.generated_timestamp.unwrap_or_default();
    stamp(&mut old.known, request, "", time);
    stamp(&mut new.known, request, &old.known.id, time);
    let known = [json!(old.known), json!(new.known)];
    let fields = known.iter().filter_map(Value::as_object).flat_map(Map::keys);
    let mut changed = (fields.filter(|&field| known[0][field] != known[1][field])).chain(
        new.unknown.keys().filter(|&field| old.unknown.get(field) != new.unknown.get(field)),
    );
    changed.next().map_or(Ok(()), |field| refuse(&format!(".{field}")))
}

/// The event of a spec that was written at `time`, or why the spec is refused.
pub fn vet(spec: &MaintenanceRequestSpec, time: Timestamp) -> Result<&HealthEvent, String> {
    let event = spec
        .health_event
        .as_ref()
        .ok_or("spec.healthEvent: it is missing; describe the maintenance")?;
    let flaw = event.flaw().or_else(|| {
        let healthy =
            "isHealthy: a request begins work, and deleting it is the recovery; set false";
        (event.is_healthy.then_some(healthy))
            .or((event.version == 0).then_some("version: it is 0 or missing; set 1"))
            .map(Into::into)
    });
    if let Some(flaw) = flaw {
        return Err(format!("spec.healthEvent.{flaw}"));
    }
    vet_start(spec, time).map(|()| event)
}

/// Refuses a start time that was not in the future at `time`.
pub fn vet_start(spec: &MaintenanceRequestSpec, time: Timestamp) -> Result<(), String> {
    let past = spec.start_time.as_ref().filter(|start| start.0 <= time);
    past.map_or(Ok(()), |start| {
        Err(format!("spec.startTime: {} is in the past; give a later time, or none", start.0))
    })
}

/// Why a request is refused while nothing would act on it.
pub const DISABLED: &str = "the maintenance-request controller is off; set the chart's \
    controllers.maintenance-request to true, or run with --enable maintenance-request";

/// Why a request for a node that does not exist is refused.
pub fn no_such_node(node: &str) -> String {
    format!(
        "spec.healthEvent.nodeName: there is no node {node}; check the name with `kubectl get nodes`"
    )
}

/// Why a second request for a node is refused.
pub fn already_claimed(node: &str, other: &str) -> String {
    format!(
        "node {node} already has the open MaintenanceRequest {other}; delete that, and create this one again"
    )
}

/// The event that a stored request publishes.
pub(super) fn opening(
    mut event: HealthEvent,
    name: &str,
    uid: &str,
    created_at: Timestamp,
) -> HealthEvent {
    stamp(&mut event, name, uid, created_at);
    event.metadata.insert(UID_KEY.into(), uid.into());
    event
}

/// The event that clears it. It names no entity and no code, and so clears the whole check.
pub(super) fn clearing(
    opening: &HealthEvent,
    name: &str,
    uid: &str,
    now: Timestamp,
) -> HealthEvent {
    let HealthEvent { version, agent, component_class, check_name, node_name, metadata, .. } =
        opening.clone();
    HealthEvent {
        version,
        agent,
        component_class,
        check_name,
        node_name,
        metadata,
        is_healthy: true,
        generated_timestamp: Some(now),
        id: format!("clear-{uid}"),
        message: format!("MaintenanceRequest {name} cleared."),
        ..HealthEvent::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stamped(mut event: Value) -> Value {
        stamp_written(&mut event, "mr", "fresh", Timestamp::UNIX_EPOCH);
        event
    }

    #[test]
    fn only_a_foreign_agent_is_kept_and_no_stamp_can_be_supplied() {
        let supplied = json!({REQUESTER_KEY: "other", UID_KEY: "other", "ticket": "7"});
        for (agent, requester) in
            [("cloud", json!("cloud")), (AGENT, Value::Null), ("", Value::Null)]
        {
            let event = stamped(json!({"agent": agent, "metadata": supplied}));
            let metadata = &event["metadata"];
            assert_eq!(
                [&event["agent"], &metadata[NAME_KEY], &metadata["ticket"]],
                [AGENT, "mr", "7"]
            );
            assert_eq!([&metadata[REQUESTER_KEY], &metadata[UID_KEY]], [&requester, &Value::Null]);
            assert_eq!(stamped(event.clone()), event);
        }
        assert_eq!(stamped(json!({"version": "one"})), json!({"version": "one"}));
    }

    #[test]
    fn an_edit_is_told_from_another_spelling_whether_or_not_the_event_was_stamped() {
        let written =
            json!({"agent": "cloud", "recommendedAction": 15, "isFatal": false, "rack": 4});
        for stored in [stamped(written.clone()), written.clone()] {
            let edit = |field: &str, value: Value| {
                let mut edited = written.clone();
                edited[field] = value;
                vet_edit(&stored, &edited, "mr")
            };
            let typed = json!({"agent": "cloud", "recommendedAction": "RESTART_VM"});
            assert_eq!(vet_edit(&stored, &typed, "mr"), Ok(()));
            assert_eq!(edit("rack", json!(4)), Ok(()));
            for (field, value) in
                [("rack", json!(5)), ("id", json!("other")), ("isFatal", json!(true))]
            {
                let refusal = edit(field, value).unwrap_err();
                assert!(refusal.starts_with(&format!("spec.healthEvent.{field}: ")), "{refusal}");
            }
            assert!(edit("agent", json!("other")).is_err());
            assert!(vet_edit(&stored, &Value::Null, "mr").is_err());
        }
    }
}
