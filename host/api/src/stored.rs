//! What every stored format shares: a version, and the refusal to read one only in part.
//!
//! Any change to a format, an added field included, raises its version.

use std::{borrow::Cow, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

use crate::text;

/// Something stored that this release cannot use. It is left as it is, and nothing is built on it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    /// It is not what any release writes.
    #[error("is damaged ({0})")]
    Damaged(String),
    /// It is in a later format.
    #[error("was written by a later release of Haulout (format {0})")]
    Newer(u32),
    /// It has this field, which writing it back would lose.
    #[error("is damaged, or from a later release of Haulout (it has an unknown field, {0})")]
    UnknownField(String),
}

impl Unreadable {
    /// The longest quotation from what was stored, in bytes. The advice must fit in the same line.
    const QUOTED: usize = 200;

    /// Damage, with a cause that may quote it.
    pub fn damaged(cause: impl fmt::Display) -> Self {
        Self::Damaged(text::clip(&cause.to_string(), Self::QUOTED))
    }

    /// Whether a later release may be relying on it, so that it must not be replaced.
    pub fn may_be_newer(&self) -> bool {
        !matches!(self, Self::Damaged(_))
    }
}

/// Refuses a version that is not from 1 to `latest`.
pub fn admit(version: u32, latest: u32) -> Result<(), Unreadable> {
    match version {
        0 => Err(Unreadable::damaged("there is no format 0")),
        _ if version > latest => Err(Unreadable::Newer(version)),
        _ => Ok(()),
    }
}

/// Refuses what was `stored` if any field of it is missing from its `rewritten` form.
pub fn require_whole(stored: &Value, rewritten: &Value) -> Result<(), Unreadable> {
    match first_loss(stored, Some(rewritten)) {
        Some(path) => Err(Unreadable::UnknownField(text::clip(&path, Unreadable::QUOTED))),
        None => Ok(()),
    }
}

fn first_loss(stored: &Value, rewritten: Option<&Value>) -> Option<String> {
    let Some(rewritten) = rewritten else { return Some(String::new()) };
    match stored {
        Value::Object(fields) => fields.iter().find_map(|(key, field)| {
            first_loss(field, rewritten.get(key)).map(|rest| format!(".{key}{rest}"))
        }),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
            first_loss(item, rewritten.get(index)).map(|rest| format!("[{index}]{rest}"))
        }),
        _ => None,
    }
}

/// A field that is written as `LATEST`, and that makes a later format fail to deserialize.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Version<const LATEST: u32>;

impl<const LATEST: u32> Serialize for Version<LATEST> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(LATEST)
    }
}

impl<'de, const LATEST: u32> Deserialize<'de> for Version<LATEST> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let admitted = admit(u32::deserialize(deserializer)?, LATEST);
        admitted.map(|()| Self).map_err(|fault| de::Error::custom(format_args!("it {fault}")))
    }
}

impl<const LATEST: u32> JsonSchema for Version<LATEST> {
    fn schema_name() -> Cow<'static, str> {
        "Version".into()
    }

    /// With no maximum, so that a later status stays valid under an earlier CRD.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "integer", "minimum": 1})
    }
}
