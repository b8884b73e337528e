//! What an expression can see.

use std::collections::HashMap;
use std::str::FromStr;

use cel::Value;
use chrono::DateTime;
use haulout_sdk::{Context, Error, Request, Result, bail, target, text};
use serde_json::{Value as Json, json};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variable {
    Node,
    Pods,
    Workflow,
    Reason,
    Now,
}

impl Variable {
    const ALL: [Self; 5] = [Self::Node, Self::Pods, Self::Workflow, Self::Reason, Self::Now];

    pub fn name(self) -> &'static str {
        match self {
            Self::Node => "node",
            Self::Pods => "pods",
            Self::Workflow => "workflow",
            Self::Reason => "reason",
            Self::Now => "now",
        }
    }

    pub fn value(self, request: &Request) -> Result<Value> {
        Ok(match self {
            Self::Node => object(target::node_object()?),
            Self::Pods => target::pod_objects()?.into_iter().map(object).collect::<Vec<_>>().into(),
            Self::Workflow => request.workflow.name().into(),
            Self::Reason => request.reason.as_str().into(),
            Self::Now => {
                let now = request.now.try_into().ok().and_then(DateTime::from_timestamp_millis);
                Value::Timestamp(now.context("the host's clock is out of range")?.fixed_offset())
            }
        })
    }
}

impl FromStr for Variable {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        if let Some(variable) = Self::ALL.into_iter().find(|variable| variable.name() == name) {
            return Ok(variable);
        }
        let names = Self::ALL.map(Self::name);
        match text::closest(name, &names) {
            Some(closest) => bail!("unknown variable `{name}`; did you mean `{closest}`?"),
            None => bail!("unknown variable `{name}`; the variables are `{}`", names.join("`, `")),
        }
    }
}

fn object(mut object: Json) -> Value {
    if let Some(metadata) = object.get_mut("metadata").and_then(Json::as_object_mut) {
        metadata.remove("managedFields");
        // The API server omits empty maps, which would make `"key" in labels` an error.
        for field in ["labels", "annotations"] {
            metadata.entry(field).or_insert(json!({}));
        }
    }
    convert(object)
}

/// The crate's own conversion makes whole numbers unsigned, and `uint + int` is an error in CEL.
fn convert(json: Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(flag),
        Json::Number(number) => {
            number.as_i64().map(Value::Int).or(number.as_f64().map(Value::Float)).into()
        }
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(convert).collect::<Vec<_>>().into(),
        Json::Object(fields) => {
            let fields = fields.into_iter().map(|(key, value)| (key, convert(value)));
            fields.collect::<HashMap<_, _>>().into()
        }
    }
}
