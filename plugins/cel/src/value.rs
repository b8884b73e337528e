//! JSON as CEL values, which borrow its text.

use std::collections::HashMap;

use cel::common::{
    types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString},
    value::Val,
};
use serde_json::Value as Json;

type Value<'a> = Box<dyn Val + 'a>;

/// Only what these paths lead to, so that a test of one label does not pay for a whole Node.
pub fn parts<'a>(json: &'a Json, paths: &[&[String]]) -> Value<'a> {
    let steps: Option<Vec<_>> = paths.iter().map(|path| path.split_first()).collect();
    let (Json::Object(fields), Some(steps)) = (json, steps) else { return whole(json) };
    map(fields.iter().filter_map(|(key, value)| {
        let below = steps.iter().filter(|(first, _)| *first == key).map(|(_, rest)| *rest);
        let below: Vec<_> = below.collect();
        (!below.is_empty()).then(|| (key, parts(value, &below)))
    }))
}

/// The crate's own conversion makes whole numbers unsigned, and `uint + int` is an error in CEL.
fn whole(json: &Json) -> Value<'_> {
    match json {
        Json::Null => Box::new(CelNull),
        Json::Bool(flag) => Box::new(CelBool::from(*flag)),
        Json::Number(number) => match number.as_i64() {
            Some(int) => Box::new(CelInt::from(int)),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Json::String(text) => Box::new(CelString::from(text.as_str())),
        Json::Array(items) => Box::new(CelList::from(items.iter().map(whole).collect::<Vec<_>>())),
        Json::Object(fields) => map(fields.iter().map(|(key, value)| (key, whole(value)))),
    }
}

fn map<'a>(fields: impl Iterator<Item = (&'a String, Value<'a>)>) -> Value<'a> {
    let fields = fields.map(|(key, value)| (CelMapKey::from(key.as_str()), value));
    Box::new(CelMap::from(fields.collect::<HashMap<_, _>>()))
}
