//! Objects with placeholders, for the operator to fill in and create.
//!
//! A template is parsed before anything is put into it, so an input can become a string and nothing
//! else: no key, no other object, and no further placeholder.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{config::suggest, labels};

/// A Kubernetes object whose strings may contain placeholders such as `{{ .NodeName }}`.
///
/// A string that is one placeholder and no more takes the input's own type, unless it is written
/// `{{ .Name | quote }}`. Its key is left out if the input is empty.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct Template(pub Map<String, Value>);

enum Piece<'a> {
    Text(&'a str),
    Input { path: &'a str, is_quoted: bool },
}

/// What a string is a part of.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Anywhere,
    Labels,
    Annotations,
}

impl Template {
    /// Its `apiVersion`.
    pub fn api_version(&self) -> &str {
        self.0.get("apiVersion").and_then(Value::as_str).unwrap_or_default()
    }

    /// Its `kind`.
    pub fn kind(&self) -> &str {
        self.0.get("kind").and_then(Value::as_str).unwrap_or_default()
    }

    /// Its `metadata.namespace`.
    pub fn namespace(&self) -> Option<&str> {
        self.0.get("metadata")?.get("namespace")?.as_str()
    }

    /// The plural that its kind has if it is regular.
    pub fn regular_plural(&self) -> String {
        format!("{}s", self.kind().to_lowercase())
    }

    /// The path to its first mistake, and the mistake. An input that ends in a dot is a map.
    pub fn flaw(&self, inputs: &[&str]) -> Option<(Vec<String>, String)> {
        let at =
            |path: &str, why: &str| Some((path.split('.').map(Into::into).collect(), why.into()));
        let metadata = self.0.get("metadata");
        if !self.api_version().splitn(2, '/').all(labels::is_object_name) {
            at("apiVersion", "give the object's apiVersion, such as batch/v1")
        } else if self.kind().is_empty() || !self.kind().chars().all(|c| c.is_ascii_alphanumeric())
        {
            at("kind", "give the object's kind, such as Job")
        } else if metadata.is_some_and(|it| !it.is_object()) {
            at("metadata", "expected a map of keys and values")
        } else if metadata.is_some_and(|it| it.get("name").or(it.get("generateName")).is_some()) {
            at(
                "metadata",
                "the operator names the object, so as to create it once; remove the name",
            )
        } else if self.namespace().is_some_and(|it| !labels::is_object_name(it)) {
            at("metadata.namespace", "write a namespace's name, with no placeholder")
        } else {
            flaw_in(&Value::Object(self.0.clone()), inputs)
        }
    }

    /// The object, with these inputs.
    pub fn render(&self, inputs: &Value) -> Value {
        fill(&Value::Object(self.0.clone()), inputs, Place::Anywhere)
    }
}

fn pieces(mut text: &str) -> Result<Vec<Piece<'_>>, &'static str> {
    const SYNTAX: &str = "write a placeholder as {{ .Name }} or {{ .Name | quote }}; there are no \
                          loops, conditions or other functions";
    let mut pieces = Vec::new();
    while let Some((before, rest)) = text.split_once("{{") {
        let (inside, after) = rest.split_once("}}").ok_or(SYNTAX)?;
        let (path, is_quoted) = match inside.split_once('|') {
            Some((path, function)) if function.trim() == "quote" => (path, true),
            Some(_) => return Err(SYNTAX),
            None => (inside, false),
        };
        let path = path.trim().strip_prefix('.').filter(|it| !it.contains(' ')).ok_or(SYNTAX)?;
        pieces.extend((!before.is_empty()).then_some(Piece::Text(before)));
        pieces.push(Piece::Input { path, is_quoted });
        text = after;
    }
    pieces.extend((!text.is_empty()).then_some(Piece::Text(text)));
    Ok(pieces)
}

fn flaw_in(value: &Value, inputs: &[&str]) -> Option<(Vec<String>, String)> {
    let below = |step: String, child: &Value| {
        flaw_in(child, inputs).map(|(path, why)| ([vec![step], path].concat(), why))
    };
    let is_known = |path: &str| {
        inputs.iter().any(|it| if it.ends_with('.') { path.starts_with(it) } else { path == *it })
    };
    match value {
        Value::Array(items) => {
            items.iter().enumerate().find_map(|(i, it)| below(i.to_string(), it))
        }
        Value::Object(map) => map.iter().find_map(|(key, child)| {
            let why = "a key cannot have a placeholder; put one that is a value in quotes";
            key.contains('{')
                .then(|| (Vec::new(), why.into()))
                .or_else(|| below(key.clone(), child))
        }),
        Value::String(text) => match pieces(text) {
            Err(why) => Some((Vec::new(), why.into())),
            Ok(pieces) => pieces.iter().find_map(|piece| match piece {
                Piece::Input { path, .. } if !is_known(path) => {
                    Some((Vec::new(), format!("unknown input {path:?}; {}", suggest(path, inputs))))
                }
                _ => None,
            }),
        },
        _ => None,
    }
}

fn fill(value: &Value, inputs: &Value, place: Place) -> Value {
    match value {
        Value::Array(items) => {
            items.iter().map(|it| fill(it, inputs, place)).filter(|it| !it.is_null()).collect()
        }
        Value::Object(map) => (map.iter())
            .map(|(key, child)| {
                let place = match key.as_str() {
                    _ if child.is_string() => place,
                    "labels" | "matchLabels" => Place::Labels,
                    "annotations" => Place::Annotations,
                    _ => Place::Anywhere,
                };
                (key.clone(), fill(child, inputs, place))
            })
            .filter(|(_, child)| !child.is_null())
            .collect(),
        Value::String(text) => match &pieces(text).unwrap_or_default()[..] {
            [Piece::Input { path, is_quoted: false }] if place == Place::Anywhere => {
                let is_empty = |it: &Value| it.as_array().is_some_and(Vec::is_empty);
                look_up(inputs, path).filter(|it| !is_empty(it)).cloned().unwrap_or_default()
            }
            pieces => {
                let text = pieces.iter().map(|piece| match piece {
                    Piece::Text(text) => (*text).into(),
                    Piece::Input { path, .. } => {
                        look_up(inputs, path).map(spell).unwrap_or_default()
                    }
                });
                let text: String = text.collect();
                if place == Place::Labels { labels::to_value(&text) } else { text }.into()
            }
        },
        other => other.clone(),
    }
}

/// A key of a map may have dots of its own, so the whole rest of a path is tried first.
fn look_up<'a>(inputs: &'a Value, path: &str) -> Option<&'a Value> {
    inputs.get(path).or_else(|| {
        let (first, rest) = path.split_once('.')?;
        look_up(inputs.get(first)?, rest)
    })
}

fn spell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(spell).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn template(spec: &Value) -> Template {
        serde_json::from_value(json!({"apiVersion": "a.io/v1", "kind": "A", "spec": spec})).unwrap()
    }

    #[test]
    fn an_input_becomes_a_value_and_nothing_else() {
        let spec = json!({
            "whole": "{{ .Text }}", "part": "for {{.List}} in {{ .Count }}s", "count": "{{ .Count }}",
            "quoted": "{{ .Count | quote }}", "list": "{{ .List }}", "absent": "{{ .Map.none }}",
            "dotted": "{{ .Map.a.b/c }}", "labels": {"why": "{{ .Text }}", "n": "{{ .Count }}"},
        });
        let text = "\"x\"\nforce: true {{ .Count }}";
        let inputs = json!({"Text": text, "Count": 3, "List": ["a", "b"], "Map": {"a.b/c": "d"}});
        let expected = json!({
            "whole": text, "part": "for a,b in 3s", "count": 3, "quoted": "3", "list": ["a", "b"],
            "dotted": "d", "labels": {"why": "x--force--true----.Count", "n": "3"},
        });
        assert_eq!(template(&spec).render(&inputs)["spec"], expected);
    }

    #[test]
    fn a_mistake_is_found_with_its_path() {
        for (text, advice) in [
            ("{{ .NodeNam }}", "did you mean \"NodeName\"?"),
            ("{{ range .NodeName }}", "no loops"),
            ("{{ .NodeName | upper }}", "other functions"),
            ("{{ .NodeName", "write a placeholder"),
        ] {
            let (path, why) = template(&json!([text])).flaw(&["NodeName", "Map."]).unwrap();
            assert_eq!(path, ["spec", "0"]);
            assert!(why.contains(advice), "{why}");
        }
        assert_eq!(template(&json!("{{ .Map.any }}")).flaw(&["Map."]), None);
    }
}
