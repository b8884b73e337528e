//! Turns the user's JSON into a plugin, or says which value is wrong and why.

use schemars::generate::SchemaSettings;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::Plugin;
pub use crate::bindings::lifecycle::SettingsError;
use crate::text;

impl SettingsError {
    /// An error in the value at `path`, which is empty for the settings as a whole.
    pub fn new(path: &[&str], message: impl Into<String>) -> Self {
        Self { path: path.iter().map(|&step| step.into()).collect(), message: message.into() }
    }

    /// The same error, seen from one level further up.
    #[must_use]
    pub fn below(mut self, step: impl Into<String>) -> Self {
        self.path.insert(0, step.into());
        self
    }
}

pub(crate) fn parse<P: Plugin>(json: &str) -> Result<P, SettingsError> {
    build(decode(json)?)
}

/// The host adds `storageCluster` to a driver's settings, whether or not the driver wants it.
pub(crate) fn parse_driver<P: Plugin>(json: &str) -> Result<P, SettingsError> {
    const KEY: &str = "storageCluster";
    let mut settings = decode(json)?;
    if let Some(settings) = settings.as_object_mut()
        && !known_keys(&forms(&[&schema::<P>()])).contains(&KEY)
    {
        settings.remove(KEY);
    }
    build(settings)
}

fn decode(json: &str) -> Result<Value, SettingsError> {
    serde_json::from_str(json)
        .map_err(|error| SettingsError::new(&[], format!("not JSON: {error}")))
}

fn build<P: Plugin>(settings: Value) -> Result<P, SettingsError> {
    // First, so that a misspelt key is not reported as a missing one.
    refuse_unknown_keys(&settings, &[&schema::<P>()])?;
    let plugin: P = serde_path_to_error::deserialize(settings).map_err(|error| SettingsError {
        path: error.path().iter().filter_map(step).collect(),
        message: error.inner().to_string(),
    })?;
    plugin.validate()?;
    Ok(plugin)
}

/// The schema, unless the plugin takes no settings.
pub(crate) fn published_schema<P: Plugin>() -> Option<String> {
    let schema = schema::<P>();
    let forms = forms(&[&schema]);
    (accepts_any_key(&forms) || !known_keys(&forms).is_empty()).then(|| schema.to_string())
}

fn schema<P: Plugin>() -> Value {
    let inlined = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    inlined.into_generator().into_root_schema_for::<P>().to_value()
}

fn step(segment: &Segment) -> Option<String> {
    match segment {
        Segment::Seq { index } => Some(index.to_string()),
        Segment::Map { key } | Segment::Enum { variant: key } => Some(key.clone()),
        Segment::Unknown => None,
    }
}

/// Serde ignores unknown keys unless each struct opts out, and a typo must not disable a safeguard.
fn refuse_unknown_keys(value: &Value, schemas: &[&Value]) -> Result<(), SettingsError> {
    let forms = forms(schemas);
    match value {
        Value::Object(object) => object.iter().try_for_each(|(key, value)| {
            let known = known_keys(&forms);
            if !known.contains(&key.as_str()) && !accepts_any_key(&forms) {
                return Err(SettingsError::new(&[key], unknown_key(key, &known)));
            }
            let schemas: Vec<_> = forms
                .iter()
                .filter_map(|form| form["properties"].get(key).or(form.get("additionalProperties")))
                .collect();
            refuse_unknown_keys(value, &schemas).map_err(|error| error.below(key.clone()))
        }),
        Value::Array(items) => {
            let schemas: Vec<_> = forms.iter().filter_map(|form| form.get("items")).collect();
            items.iter().enumerate().try_for_each(|(index, item)| {
                refuse_unknown_keys(item, &schemas).map_err(|error| error.below(index.to_string()))
            })
        }
        _ => Ok(()),
    }
}

/// The schemas, and all the alternatives that options, enums and flattened fields add to them.
fn forms<'a>(schemas: &[&'a Value]) -> Vec<&'a Value> {
    let mut forms = Vec::new();
    let mut pending = schemas.to_vec();
    while let Some(schema) = pending.pop() {
        let lists = ["allOf", "anyOf", "oneOf"].map(|keyword| schema[keyword].as_array());
        pending.extend(lists.into_iter().flatten().flatten());
        forms.push(schema);
    }
    forms
}

fn known_keys<'a>(forms: &[&'a Value]) -> Vec<&'a str> {
    let properties = forms.iter().filter_map(|form| form["properties"].as_object());
    properties.flat_map(|properties| properties.keys().map(String::as_str)).collect()
}

/// True for a map, and where no object is expected at all: serde has the better message for that.
fn accepts_any_key(forms: &[&Value]) -> bool {
    let is_object = |form: &&Value| match &form["type"] {
        Value::Array(types) => types.iter().any(|name| name == "object"),
        name => name == "object",
    };
    let is_map = |form: &&Value| {
        form.get("additionalProperties").is_some_and(|values| values != false)
            || form.get("patternProperties").is_some()
    };
    !forms.iter().any(is_object) || forms.iter().any(is_map)
}

fn unknown_key(key: &str, known: &[&str]) -> String {
    let hint = match text::closest(key, known) {
        Some(closest) => format!("did you mean `{closest}`?"),
        None if known.is_empty() => "no settings are taken here".into(),
        None => format!("the keys are `{}`", known.join("`, `")),
    };
    format!("unknown key `{key}`; {hint}")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use schemars::JsonSchema;
    use serde::Deserialize;

    use super::*;

    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(rename_all = "camelCase")]
    struct Schedule {
        /// Where the hours apply.
        time_zone: String,
        #[serde(default)]
        windows: Vec<Window>,
        fallback: Option<Window>,
        #[serde(default)]
        by_pool: BTreeMap<String, Window>,
    }

    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Window {
        start: u8,
    }

    impl Plugin for Schedule {
        fn validate(&self) -> Result<(), SettingsError> {
            if self.time_zone.is_empty() {
                return Err(SettingsError::new(&["timeZone"], "is empty"));
            }
            Ok(())
        }
    }

    #[derive(Debug, Deserialize, JsonSchema)]
    struct Bare {}

    impl Plugin for Bare {}

    #[test]
    fn valid_settings_become_the_plugin() {
        let json =
            r#"{"timeZone": "UTC", "windows": [{"start": 1}], "byPool": {"a": {"start": 2}}}"#;
        let schedule = parse::<Schedule>(json).unwrap();
        assert_eq!(schedule.windows, [Window { start: 1 }]);
        assert_eq!(schedule.by_pool["a"], Window { start: 2 });
        assert_eq!(schedule.fallback, None);
    }

    #[test]
    fn errors_carry_the_path_and_the_cause() {
        for (json, path, cause) in [
            (r#"{"timezone": "UTC"}"#, "timezone", "did you mean `timeZone`?"),
            (r#"{"colour": 1}"#, "colour", "the keys are `"),
            (r#"{"windows": [{"start": 1}, {"strat": 1}]}"#, "windows.1.strat", "mean `start`?"),
            (r#"{"fallback": {"strat": 1}}"#, "fallback.strat", "mean `start`?"),
            (r#"{"byPool": {"gpu": {"strat": 1}}}"#, "byPool.gpu.strat", "mean `start`?"),
            (r#"{"timeZone": "UTC", "windows": [{"start": 999}]}"#, "windows.0.start", "999"),
            (r#"{"timeZone": {"name": "UTC"}}"#, "timeZone", "expected a string"),
            (r#"{"timeZone": ""}"#, "timeZone", "is empty"),
            ("{}", "", "missing field `timeZone`"),
            ("{", "", "not JSON"),
        ] {
            let error = parse::<Schedule>(json).unwrap_err();
            assert_eq!(error.path.join("."), path, "{json}");
            assert!(error.message.contains(cause), "{json}: {}", error.message);
        }
    }

    #[test]
    fn a_plugin_without_settings_has_no_schema_and_refuses_any() {
        assert_eq!(published_schema::<Bare>(), None);
        assert!(parse::<Bare>("{}").is_ok());
        assert!(parse::<Bare>(r#"{"a": 1}"#).unwrap_err().message.contains("no settings"));
    }

    #[test]
    fn doc_comments_describe_the_settings() {
        assert!(published_schema::<Schedule>().unwrap().contains("Where the hours apply."));
    }
}
