//! The messages of `proto/platform_connector.proto`, and the metadata that travels with them.

use std::collections::BTreeMap;

use bytes::Bytes;
use haulout_api::health::{Entity, HealthEvent, Overrides, ProcessingStrategy, RecommendedAction};
use jiff::Timestamp;
use prost::Message;

/// The one method.
pub const PATH: &str = "/datamodels.PlatformConnector/HealthEventOccurredV1";
/// Names a batch, so that sending it again changes nothing.
pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
/// Present on a call that a relay passes on. `authorization` is then the relay's own.
pub const RELAYED: &str = "haulout-relayed";
/// On such a call, the `authorization` that the relay was given.
pub const RELAYED_AUTHORIZATION: &str = "haulout-relayed-authorization";
/// On a refusal, how many milliseconds to wait. gRPC's own retry policy obeys it too.
pub const PUSHBACK: &str = "grpc-retry-pushback-ms";

/// `HealthEvents`, with each event still encoded.
///
/// An event is many times larger in memory, so they are counted first. A relay never opens them.
#[derive(Clone, PartialEq, Message)]
pub struct Batch {
    #[prost(uint32, tag = "1")]
    pub version: u32,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub events: Vec<Bytes>,
}

impl Batch {
    pub fn of(events: &[HealthEvent]) -> Self {
        let encode = |event: &HealthEvent| Event::from(event.clone()).encode_to_vec().into();
        Self { version: 1, events: events.iter().map(encode).collect() }
    }

    /// Its events, or what is wrong with the first that cannot be read.
    pub fn open(self) -> Result<Vec<HealthEvent>, String> {
        let open = |bytes: Bytes| Event::decode(bytes).map_err(|it| it.to_string())?.try_into();
        let events = self.events.into_iter().map(open).enumerate();
        events
            .map(|(index, it)| it.map_err(|why: String| format!("event {index}: {why}")))
            .collect()
    }
}

#[derive(Clone, PartialEq, Message)]
struct Event {
    #[prost(uint32, tag = "1")]
    version: u32,
    #[prost(string, tag = "2")]
    agent: String,
    #[prost(string, tag = "3")]
    component_class: String,
    #[prost(string, tag = "4")]
    check_name: String,
    #[prost(bool, tag = "5")]
    is_fatal: bool,
    #[prost(bool, tag = "6")]
    is_healthy: bool,
    #[prost(string, tag = "7")]
    message: String,
    #[prost(int32, tag = "8")]
    recommended_action: i32,
    #[prost(string, repeated, tag = "9")]
    error_code: Vec<String>,
    #[prost(message, repeated, tag = "10")]
    entities_impacted: Vec<Part>,
    #[prost(btree_map = "string, string", tag = "11")]
    metadata: BTreeMap<String, String>,
    #[prost(message, optional, tag = "12")]
    generated_timestamp: Option<Time>,
    #[prost(string, tag = "13")]
    node_name: String,
    #[prost(message, optional, tag = "14")]
    quarantine_overrides: Option<Say>,
    #[prost(message, optional, tag = "15")]
    drain_overrides: Option<Say>,
    #[prost(int32, tag = "16")]
    processing_strategy: i32,
    #[prost(string, tag = "17")]
    id: String,
    #[prost(string, tag = "18")]
    custom_recommended_action: String,
}

/// `Entity`.
#[derive(Clone, PartialEq, Message)]
struct Part {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(string, tag = "2")]
    value: String,
}

/// `BehaviourOverrides`.
#[derive(Clone, Copy, PartialEq, Message)]
struct Say {
    #[prost(bool, tag = "1")]
    force: bool,
    #[prost(bool, tag = "2")]
    skip: bool,
}

/// `google.protobuf.Timestamp`.
#[derive(Clone, Copy, PartialEq, Message)]
struct Time {
    #[prost(int64, tag = "1")]
    seconds: i64,
    #[prost(int32, tag = "2")]
    nanos: i32,
}

impl From<Timestamp> for Time {
    fn from(time: Timestamp) -> Self {
        // Before 1970 jiff's fraction counts backwards, and protobuf's never does.
        let (seconds, nanos) = (time.as_second(), time.subsec_nanosecond());
        Self { seconds: seconds - i64::from(nanos < 0), nanos: nanos.rem_euclid(1_000_000_000) }
    }
}

impl TryFrom<Time> for Timestamp {
    type Error = &'static str;

    fn try_from(Time { seconds, nanos }: Time) -> Result<Self, Self::Error> {
        const YEAR_ONE: i64 = -62_135_596_800;
        let time = Self::new(seconds, nanos).ok().filter(|_| seconds >= YEAR_ONE && nanos >= 0);
        time.ok_or("generatedTimestamp: it is not in the years 1 to 9999; count seconds from 1970")
    }
}

impl From<HealthEvent> for Event {
    fn from(event: HealthEvent) -> Self {
        let part = |it: Entity| Part { kind: it.entity_type, value: it.entity_value };
        let say = |Overrides { force, skip }| Say { force, skip };
        Self {
            version: event.version,
            agent: event.agent,
            component_class: event.component_class,
            check_name: event.check_name,
            is_fatal: event.is_fatal,
            is_healthy: event.is_healthy,
            message: event.message,
            recommended_action: event.recommended_action.0,
            error_code: event.error_code,
            entities_impacted: event.entities_impacted.into_iter().map(part).collect(),
            metadata: event.metadata,
            generated_timestamp: event.generated_timestamp.map(Time::from),
            node_name: event.node_name,
            quarantine_overrides: event.quarantine_overrides.map(say),
            drain_overrides: event.drain_overrides.map(say),
            processing_strategy: event.processing_strategy.0,
            id: event.id,
            custom_recommended_action: event.custom_recommended_action,
        }
    }
}

impl TryFrom<Event> for HealthEvent {
    type Error = String;

    fn try_from(event: Event) -> Result<Self, String> {
        let entity = |it: Part| Entity { entity_type: it.kind, entity_value: it.value };
        let overrides = |Say { force, skip }| Overrides { force, skip };
        Ok(Self {
            version: event.version,
            agent: event.agent,
            component_class: event.component_class,
            check_name: event.check_name,
            is_fatal: event.is_fatal,
            is_healthy: event.is_healthy,
            message: event.message,
            recommended_action: RecommendedAction(event.recommended_action),
            error_code: event.error_code,
            entities_impacted: event.entities_impacted.into_iter().map(entity).collect(),
            metadata: event.metadata,
            generated_timestamp: event.generated_timestamp.map(Time::try_into).transpose()?,
            node_name: event.node_name,
            quarantine_overrides: event.quarantine_overrides.map(overrides),
            drain_overrides: event.drain_overrides.map(overrides),
            processing_strategy: match ProcessingStrategy(event.processing_strategy) {
                ProcessingStrategy::UNSPECIFIED => ProcessingStrategy::EXECUTE_REMEDIATION,
                chosen => chosen,
            },
            id: event.id,
            custom_recommended_action: event.custom_recommended_action,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// One event with every field set, written out from the protobuf encoding's rules.
    const EVERY_FIELD: &[u8] = b"\x08\x01\x12\x01a\x1a\x01b\x22\x01c\x28\x01\x30\x01\x3a\x01d\
        \x40\x1b\x4a\x01e\x52\x06\x0a\x01f\x12\x01g\x5a\x06\x0a\x01h\x12\x01i\
        \x62\x04\x08\x3c\x10\x05\x6a\x01j\x72\x02\x08\x01\x7a\x02\x10\x01\
        \x80\x01\x02\x8a\x01\x01k\x92\x01\x01l";

    fn open(event: impl Into<Bytes>) -> Result<HealthEvent, String> {
        Ok(Batch { version: 1, events: vec![event.into()] }.open()?.remove(0))
    }

    #[test]
    fn every_field_has_the_vendors_number() {
        let event: HealthEvent = serde_json::from_value(json!({
            "version": 1, "agent": "a", "componentClass": "b", "checkName": "c", "isFatal": true,
            "isHealthy": true, "message": "d", "recommendedAction": "CUSTOM", "errorCode": ["e"],
            "entitiesImpacted": [{"entityType": "f", "entityValue": "g"}], "metadata": {"h": "i"},
            "generatedTimestamp": "1970-01-01T00:01:00.000000005Z", "nodeName": "j",
            "quarantineOverrides": {"force": true}, "drainOverrides": {"skip": true},
            "processingStrategy": "STORE_ONLY", "id": "k", "customRecommendedAction": "l",
        }))
        .unwrap();
        assert_eq!(open(EVERY_FIELD).as_ref(), Ok(&event));
        let later_field = b"\x9a\x01\x01m";
        assert_eq!(open([EVERY_FIELD, later_field].concat()).as_ref(), Ok(&event));
        let framed =
            [b"\x08\x01\x12", &[u8::try_from(EVERY_FIELD.len()).unwrap()][..], EVERY_FIELD];
        assert_eq!(Batch::of(&[event]).encode_to_vec(), framed.concat());
    }

    #[test]
    fn what_cannot_be_read_is_named() {
        assert!(open(&b"\x12\x01\xff"[..]).unwrap_err().contains("not UTF-8"));
        for (seconds, nanos) in [(i64::MAX, 0), (-70_000_000_000, 0), (0, -1), (0, 1_000_000_000)] {
            let generated_timestamp = Some(Time { seconds, nanos });
            let event = Event { generated_timestamp, ..Event::default() }.encode_to_vec();
            assert!(open(event).unwrap_err().starts_with("event 0: generatedTimestamp"));
        }
        let early: Timestamp = "1969-12-31T23:59:58.25Z".parse().unwrap();
        assert_eq!(Time::from(early).try_into(), Ok(early));
    }
}
