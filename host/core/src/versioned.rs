//! The JSON records that we keep in annotations and ConfigMaps.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::text;

const VERSION: u32 = 1;

/// A stored record that this release cannot use. It is left as it is, and nothing is built on it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    /// It is not what any release writes.
    #[error("is damaged ({0})")]
    Damaged(String),
    /// It is in a later format.
    #[error("was written by a later release of Haulout (format {0})")]
    Newer(u32),
}

pub(crate) fn decode<T: DeserializeOwned>(json: &str) -> Result<T, Unreadable> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let damaged = |error: serde_json::Error| Unreadable::Damaged(text::line(&error.to_string()));
    match serde_json::from_str::<Header>(json).map_err(damaged)?.version {
        ..=VERSION => serde_json::from_str(json).map_err(damaged),
        later => Err(Unreadable::Newer(later)),
    }
}

pub(crate) fn encode<T: Serialize>(record: &T) -> String {
    #[derive(Serialize)]
    struct Stored<'a, T> {
        version: u32,
        #[serde(flatten)]
        record: &'a T,
    }
    #[expect(clippy::expect_used, reason = "our records are structs with string keys")]
    serde_json::to_string(&Stored { version: VERSION, record }).expect("a record serializes")
}
