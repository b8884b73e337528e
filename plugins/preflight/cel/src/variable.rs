//! What an expression can see.

use haulout_cel::{Expression, NOW};
use haulout_sdk::{Error, Request, Result, target};
use serde::{Deserialize, Deserializer, de};
use serde_json::{Value, json};

type Read = fn(&Request) -> Result<Value>;

const VARIABLES: [(&str, Read); 4] = [
    ("node", |_| Ok(object(target::node_object()?))),
    ("pods", |_| Ok(target::pod_objects()?.into_iter().map(object).collect())),
    ("workflow", |request| Ok(request.workflow.name().into())),
    ("reason", |request| Ok(request.reason.as_str().into())),
];

pub fn parse<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Expression, D::Error> {
    let names: Vec<_> = VARIABLES.iter().map(|(name, _)| *name).chain([NOW]).collect();
    Expression::parse(&String::deserialize(deserializer)?, &names).map_err(de::Error::custom)
}

/// Reads only the variables that the expression mentions.
pub fn evaluate(expression: &Expression, request: &Request) -> Result<bool> {
    let mentioned = VARIABLES.iter().filter(|(name, _)| expression.mentions(name));
    let values = mentioned.map(|(name, read)| Ok((*name, read(request)?)));
    let values = values.collect::<Result<Vec<_>>>()?;
    let values: Vec<_> = values.iter().map(|(name, value)| (*name, value)).collect();
    expression.test(&values, request.now).map_err(Error::msg)
}

fn object(mut object: Value) -> Value {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
        // The API server omits empty maps, which would make `"key" in labels` an error.
        for field in ["labels", "annotations"] {
            metadata.entry(field).or_insert(json!({}));
        }
    }
    object
}
