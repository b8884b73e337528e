//! `event` and `node`, as NVSentinel shows them to its rules.

use std::cell::OnceCell;

use haulout_cel::Expression;
use haulout_sdk::quarantine::{Entity, HealthEvent, Overrides};
use haulout_sdk::{Node, Request, Taint, target};
use serde_json::{Map, Value, json};

pub const EVENT: &str = "event";
pub const NODE: &str = "node";

pub const NODE_FIELDS: [&str; 2] = ["metadata", "spec"];
pub const EVENT_FIELDS: [&str; 18] = [
    "version",
    "agent",
    "componentClass",
    "checkName",
    "isFatal",
    "isHealthy",
    "message",
    "recommendedAction",
    "errorCode",
    "entitiesImpacted",
    "metadata",
    "generatedTimestamp",
    "nodeName",
    "quarantineOverrides",
    "drainOverrides",
    "processingStrategy",
    "id",
    "customRecommendedAction",
];

/// Whether an expression reads nothing of `node` that the request's record lacks.
pub fn record_suffices(expression: &Expression) -> bool {
    const PRESENT: [&[&str]; 6] = [
        &["metadata", "name"],
        &["metadata", "uid"],
        &["metadata", "labels"],
        &["metadata", "annotations"],
        &["spec", "taints"],
        &["spec", "unschedulable"],
    ];
    /// A field of a taint, and an annotation.
    const LEFT_OUT: [&str; 2] = ["timeAdded", "last-applied-configuration"];
    expression.stays_within(NODE, &PRESENT)
        && !LEFT_OUT.iter().any(|name| expression.source().contains(name))
}

/// One question's variables. Each node is made when a rule first needs it.
pub struct View<'a> {
    request: &'a Request,
    event: Value,
    node: OnceCell<Value>,
    whole_node: OnceCell<Result<Value, String>>,
}

impl<'a> View<'a> {
    pub fn new(request: &'a Request, event: &HealthEvent) -> Self {
        let event = event_object(event);
        Self { request, event, node: OnceCell::new(), whole_node: OnceCell::new() }
    }

    pub fn now(&self) -> u64 {
        self.request.now
    }

    pub fn event(&self) -> &Value {
        &self.event
    }

    pub fn node(&self) -> &Value {
        self.node.get_or_init(|| node_object(&self.request.node))
    }

    pub fn whole_node(&self) -> Result<&Value, &String> {
        let read = || {
            let mut node: Map<_, _> =
                target::node_object().map_err(|error| format!("{error:#}"))?;
            node.retain(|field: &String, _| NODE_FIELDS.contains(&field.as_str()));
            if let Some(Value::Object(metadata)) = node.get_mut("metadata") {
                metadata.entry("labels").or_insert(json!({}));
                metadata.entry("annotations").or_insert(json!({}));
            }
            Ok(node.into())
        };
        self.whole_node.get_or_init(read).as_ref()
    }
}

/// Every field is present. An unset list, map or message is null, and every number is a double.
#[expect(clippy::cast_precision_loss, reason = "a double holds any second of any calendar")]
fn event_object(event: &HealthEvent) -> Value {
    let overrides = |Overrides { force, skip }| json!({"force": force, "skip": skip});
    let entity =
        |it: &Entity| json!({"entityType": it.entity_type, "entityValue": it.entity_value});
    json!({
        "version": f64::from(event.version),
        "agent": event.agent,
        "componentClass": event.component_class,
        "checkName": event.check_name,
        "isFatal": event.is_fatal,
        "isHealthy": event.is_healthy,
        "message": event.message,
        "recommendedAction": f64::from(event.recommended_action),
        "errorCode": if_any(&event.error_code),
        "entitiesImpacted":
            if_any(&event.entities_impacted).map(|all| all.iter().map(entity).collect::<Value>()),
        "metadata": if_any(&event.metadata).map(map),
        "generatedTimestamp": event.generated_timestamp
            .map(|time| json!({"seconds": time.seconds as f64, "nanos": f64::from(time.nanos)})),
        "nodeName": event.node_name,
        "quarantineOverrides": event.quarantine_overrides.map(overrides),
        "drainOverrides": event.drain_overrides.map(overrides),
        "processingStrategy": f64::from(event.processing_strategy),
        "id": event.id,
        "customRecommendedAction": event.custom_recommended_action,
    })
}

/// As the API server writes it, with no empty field, except that both maps are always there.
fn node_object(node: &Node) -> Value {
    let taint = |Taint { key, value, effect }: &Taint| {
        let fields = [("key", key), ("value", value), ("effect", effect)].into_iter();
        fields
            .filter(|(_, text)| !text.is_empty())
            .map(|(name, text)| (name, text.as_str()))
            .collect()
    };
    let taints = if_any(&node.taints).map(|all| all.iter().map(taint).collect::<Vec<Value>>());
    let spec = (taints.map(|taints| ("taints", Value::from(taints))).into_iter())
        .chain(node.unschedulable.then(|| ("unschedulable", true.into())));
    let metadata = [
        ("name", node.name.as_str().into()),
        ("uid", node.uid.as_str().into()),
        ("labels", map(&node.labels)),
        ("annotations", map(&node.annotations)),
    ];
    Value::from_iter([("metadata", Value::from_iter(metadata)), ("spec", spec.collect())])
}

fn if_any<T>(items: &[T]) -> Option<&[T]> {
    (!items.is_empty()).then_some(items)
}

fn map(pairs: &[(String, String)]) -> Value {
    pairs.iter().cloned().collect()
}
