//! Checks traffic against a vendor's OpenAPI document.
//!
//! A general JSON Schema validator would let unknown fields through, since the documents forbid
//! none, and would not know that a 64-bit integer is a string of digits.

use std::fs;

use http::StatusCode;
use jiff::Timestamp;
use serde_json::Value;

use super::{arguments, parameters};
use crate::Request;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data");
const SCHEMA: &str = "/content/application~1json/schema";

pub(crate) struct OpenApi(Value);

impl OpenApi {
    pub fn read(file: &str) -> Option<Self> {
        let Ok(text) = fs::read(format!("{FOLDER}/{file}")) else {
            eprintln!("lab: skipping the OpenAPI check: cannot read {FOLDER}/{file}");
            return None;
        };
        Some(Self(serde_json::from_slice(&text).expect("the OpenAPI document is JSON")))
    }

    pub fn check_request(&self, request: &Request) -> Result<(), String> {
        let operation = self.operation(request.method.as_str(), &request.path)?;
        for (name, value) in parameters(request) {
            let mut known = operation["parameters"].as_array().into_iter().flatten();
            let parameter = known.find(|it| it["in"] == "query" && it["name"] == name);
            let schema = &parameter.ok_or_else(|| format!("?{name}: unknown parameter"))?["schema"];
            let value = match value.parse() {
                Ok(flag) if schema["type"] == "boolean" => Value::Bool(flag),
                _ => Value::String(value),
            };
            self.check(schema, &value).map_err(|flaw| format!("?{name}{flaw}"))?;
        }
        match operation["requestBody"].pointer(SCHEMA) {
            Some(schema) => self.check(schema, &request.body).map_err(|flaw| format!("body{flaw}")),
            None if request.body.is_null() => Ok(()),
            None => Err("body: this call takes none".into()),
        }
    }

    pub fn check_reply(
        &self,
        (method, path): (&str, &str),
        status: StatusCode,
        body: &Value,
    ) -> Result<(), String> {
        let listed = self.operation(method, path).map(|it| it["responses"].get(status.as_str()));
        let schema = if status.is_success() {
            let listed = listed?.ok_or_else(|| format!("reply: {status} is not listed"))?;
            listed.pointer(SCHEMA)
        } else {
            let general = self.0.pointer("/components/schemas/runtimeError");
            general.or_else(|| listed.ok()??.pointer(SCHEMA))
        };
        match schema {
            Some(schema) => self.check(schema, body).map_err(|flaw| format!("reply{flaw}")),
            None if body.is_null() || !status.is_success() => Ok(()),
            None => Err("reply: this call gives no body".into()),
        }
    }

    fn operation(&self, method: &str, path: &str) -> Result<&Value, String> {
        let paths = self.0["paths"].as_object().into_iter().flatten();
        let mut routes = paths.filter(|(template, _)| arguments(template, path).is_some());
        let operation = routes.find_map(|(_, route)| route.get(method.to_lowercase()));
        operation.ok_or_else(|| "no such operation".into())
    }

    /// A flaw begins with the way to it, such as `.spec.ha_level: …`.
    fn check(&self, schema: &Value, value: &Value) -> Result<(), String> {
        if let Some(reference) = schema["$ref"].as_str() {
            let name = reference.rsplit('/').next().unwrap_or_default();
            return self.check(&self.0["components"]["schemas"][name], value);
        }
        if let Some(forms) = schema["anyOf"].as_array() {
            let checks = forms.iter().map(|form| self.check(form, value));
            return checks.reduce(Result::or).unwrap_or(Ok(()));
        }
        let kind = schema["type"].as_str().unwrap_or("object");
        let format = schema["format"].as_str();
        let fits = match (kind, value) {
            ("object", Value::Object(fields)) => {
                let mut required = schema["required"].as_array().into_iter().flatten();
                let is_missing =
                    |name: &&Value| !fields.keys().any(|key| name.as_str() == Some(key));
                if let Some(name) = required.find(is_missing) {
                    return Err(format!(": {name} is missing"));
                }
                return fields.iter().try_for_each(|(name, value)| {
                    let field =
                        schema["properties"].get(name).or(schema.get("additionalProperties"));
                    let field = field.ok_or_else(|| format!(".{name}: unknown field"))?;
                    self.check(field, value).map_err(|flaw| format!(".{name}{flaw}"))
                });
            }
            ("array", Value::Array(items)) => {
                return items.iter().enumerate().try_for_each(|(index, item)| {
                    self.check(&schema["items"], item).map_err(|flaw| format!("[{index}]{flaw}"))
                });
            }
            ("string", Value::String(text)) => match format {
                Some("int64") => text.parse::<i64>().is_ok(),
                Some("uint64") => text.parse::<u64>().is_ok(),
                Some("date-time") => text.parse::<Timestamp>().is_ok(),
                Some("uuid") => text.split('-').map(str::len).eq([8, 4, 4, 4, 12]),
                _ => schema["enum"].as_array().is_none_or(|members| members.contains(value)),
            },
            ("integer", Value::Number(number)) => !number.is_f64(),
            ("number", Value::Number(_)) | ("boolean", Value::Bool(_)) | ("null", Value::Null) => {
                true
            }
            _ => false,
        };
        let detail = || schema.get("format").or(schema.get("enum")).map(|it| format!(" {it}"));
        fits.then_some(()).ok_or_else(|| {
            format!(": {value} is not of type {kind}{}", detail().unwrap_or_default())
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The simulator's own replies are sound, so no lab can show that this check can fail.
    #[test]
    fn a_flawed_reply_is_caught() {
        let Some(openapi) = OpenApi::read("openstorage-openapi.json") else { return };
        let check = |node| {
            let route = ("GET", "/v1/nodes/inspect/a");
            openapi.check_reply(route, StatusCode::OK, &json!({ "node": node }))
        };
        assert_eq!(check(json!({ "status": "STATUS_OK", "pools": [{ "Used": "1" }] })), Ok(()));
        for (node, flaw) in [
            (json!({ "pools": [{ "used": "1" }] }), "reply.node.pools[0].used: unknown field"),
            (json!({ "pools": [{ "Used": 1 }] }), "1 is not of type string \"uint64\""),
            (json!({ "status": "OK" }), "reply.node.status: \"OK\" is not of type string"),
        ] {
            assert!(check(node).unwrap_err().contains(flaw), "{flaw}");
        }
    }

    #[test]
    fn a_missing_field_an_unlisted_status_and_a_misplaced_slash_are_caught() {
        let Some(openapi) = OpenApi::read("simplyblock-openapi.json") else { return };
        for (method, path, status, flaw) in [
            ("GET", "/api/v2/clusters/c/", 200, "reply: \"id\" is missing"),
            ("GET", "/api/v2/clusters/c", 200, "no such operation"),
            ("DELETE", "/api/v2/clusters/c/storage-nodes/n/", 200, "200 OK is not listed"),
            ("POST", "/api/v2/clusters/c/storage-nodes/n/shutdown", 202, "gives no body"),
        ] {
            let check = openapi.check_reply((method, path), status.try_into().unwrap(), &json!({}));
            assert!(check.unwrap_err().contains(flaw), "{flaw}");
        }
    }
}
