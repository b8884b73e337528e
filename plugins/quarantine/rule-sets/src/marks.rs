//! A rule set's taint and label. A wrong one is refused at load, and not at the first fault.

use haulout_sdk::{SettingsError, text};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
const WORD_RULE: &str = "up to 63 letters and digits, with - _ or . between them";

/// A label for the node while the fault is open. An empty one is none.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(!default)]
pub struct Label {
    key: String,
    #[serde(deserialize_with = "quoted")]
    value: String,
}

/// A taint for the node while the fault is open. An empty one is none.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(!default)]
pub struct Taint {
    pub key: String,
    #[serde(deserialize_with = "quoted")]
    pub value: String,
    /// `NoSchedule`, `PreferNoSchedule` or `NoExecute`, which ignores disruption budgets.
    pub effect: String,
}

impl Label {
    pub fn wanted(&self) -> Option<(String, String)> {
        let Self { key, value } = self;
        (!key.is_empty() || !value.is_empty()).then(|| (key.clone(), value.clone()))
    }

    pub fn validate(&self) -> Result<(), SettingsError> {
        self.wanted().map_or(Ok(()), |(key, value)| validate(&key, &value))
    }
}

impl Taint {
    pub fn wanted(&self) -> Option<haulout_sdk::Taint> {
        let [key, value, effect] = [&self.key, &self.value, &self.effect].map(String::clone);
        let is_empty = key.is_empty() && value.is_empty() && effect.is_empty();
        (!is_empty).then_some(haulout_sdk::Taint { key, value, effect })
    }

    pub fn validate(&self) -> Result<(), SettingsError> {
        let Some(taint) = self.wanted() else { return Ok(()) };
        validate(&taint.key, &taint.value)?;
        let message = match text::closest(&taint.effect, &EFFECTS) {
            Some(closest) if closest == taint.effect => return Ok(()),
            Some(closest) => format!("unknown effect; did you mean `{closest}`?"),
            None => format!("use one of `{}`", EFFECTS.join("`, `")),
        };
        Err(SettingsError::new(&["effect"], message))
    }
}

fn validate(key: &str, value: &str) -> Result<(), SettingsError> {
    let is_legal_key = match key.split_once('/') {
        Some((domain, name)) => is_dns_name(domain) && is_word(name),
        None => is_word(key),
    };
    if !is_legal_key {
        Err(SettingsError::new(
            &["key"],
            format!("use {WORD_RULE}, after an optional domain and /"),
        ))
    } else if !value.is_empty() && !is_word(value) {
        Err(SettingsError::new(&["value"], format!("use {WORD_RULE}")))
    } else {
        Ok(())
    }
}

pub fn is_dns_name(text: &str) -> bool {
    let is_plain = !text.contains(|c: char| c.is_ascii_uppercase());
    is_plain && text.len() <= 253 && text.split('.').all(|part| is_joined(part, &['-']))
}

fn is_word(text: &str) -> bool {
    text.len() <= 63 && is_joined(text, &['-', '_', '.'])
}

/// Whether it is letters and digits, with these between them.
fn is_joined(text: &str, joiners: &[char]) -> bool {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || joiners.contains(&c);
    !text.is_empty() && text.trim_matches(joiners) == text && text.chars().all(is_legal)
}

/// Helm would put quotes around a bare `true` or `79`.
fn quoted<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(text) => Ok(text),
        Value::Null => Ok(String::new()),
        bare if bare.is_boolean() || bare.is_i64() => Ok(bare.to_string()),
        _ => Err(de::Error::custom("expected text; put it in quotes")),
    }
}
