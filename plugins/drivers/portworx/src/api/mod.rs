//! Portworx's REST calls.
//!
//! The gateway leaves out every zero value and writes 64-bit integers as strings. Where a reply may
//! rightly be `{}`, its type refuses unknown fields, so that another server's reply is not taken
//! for an empty list.

pub mod job;
pub mod kvdb;
pub mod node;
pub mod volume;

use haulout_sdk::http::{BadStatus, Method, Request};
use haulout_sdk::{Context, Error, Result, ensure, text};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

/// The endpoint of the SDK's REST gateway.
pub const GATEWAY: &str = "gateway";
/// The endpoint of the older REST API.
pub const LEGACY: &str = "legacy";

/// The HTTP status behind an error, if Portworx answered at all.
pub fn status(error: &Error) -> Option<u16> {
    error.downcast_ref::<BadStatus>().map(|bad| bad.status)
}

pub fn is_denied(error: &Error) -> bool {
    matches!(status(error), Some(401 | 403))
}

fn fetch<T: DeserializeOwned>(request: &Request) -> Result<T> {
    #[derive(Deserialize)]
    struct Refusal {
        message: String,
    }

    let (Request { endpoint, path, .. }, response) = (request, request.send()?);
    if response.status != 200 {
        let excerpt = match response.json() {
            Ok(Refusal { message }) => text::clip(&message).into(),
            Err(_) => response.excerpt(),
        };
        let bad = BadStatus { endpoint: endpoint.clone(), status: response.status, excerpt };
        return Err(bad.into());
    }
    let nonsense = || format!("endpoint `{endpoint}` gave an unexpected reply to {path}");
    // Serde would take `[]` for a struct whose fields all have defaults.
    let is_object = response.body.trim_ascii_start().starts_with(b"{");
    ensure!(is_object, "{}: {}", nonsense(), response.excerpt());
    response.json().with_context(nonsense)
}

fn get<T: DeserializeOwned>(path: &str) -> Result<T> {
    fetch(&Request::new(Method::Get, GATEWAY, path))
}

fn put(path: &str, body: &Value) -> Result<()> {
    fetch::<IgnoredAny>(&Request::new(Method::Put, GATEWAY, path).json(body)?).map(drop)
}

/// Whether an id or a name can be part of a path. Every one that Portworx makes can.
pub fn is_plain(id: &str) -> bool {
    id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// The path of one item of a collection.
fn path(collection: &str, id: &str) -> Result<String> {
    ensure!(is_plain(id), "{:?} is not an id of Portworx's", text::clip(id));
    Ok(format!("{collection}/{id}"))
}

fn integer<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "an integer, bare or in a string")]
    enum Integer<'a> {
        Bare(u64),
        Quoted(&'a str),
    }

    match Integer::deserialize(deserializer)? {
        Integer::Bare(number) => Ok(number),
        Integer::Quoted(digits) => digits.parse().map_err(de::Error::custom),
    }
}
