//! Writes, which only drivers are granted.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use super::{Objects, decode};
use crate::bindings::wit::kubernetes_write::Error as Failed;
use crate::{Context, Error, Result, imports};

/// An error that is none of [`NotFound`], [`Conflict`] and [`Refused`] may hide a write that was made.
impl Objects {
    /// Creates an object, and returns it as stored. It is a [`Conflict`] if the name is taken.
    pub fn create(&self, object: &impl Serialize) -> Result<Value> {
        let write = || {
            let object = serde_json::to_string(object)?;
            decode(&imports::kubernetes_write::create(&self.collection, &object).map_err(cause)?)
        };
        write().with_context(|| format!("cannot create an object in {self}"))
    }

    /// Applies a JSON merge patch, and returns the object.
    ///
    /// It is a [`Conflict`] if the patch has a `metadata.resourceVersion` or `metadata.uid` that the
    /// object does not.
    pub fn patch(&self, name: &str, patch: &impl Serialize) -> Result<Value> {
        let write = || {
            let patch = serde_json::to_string(patch)?;
            let stored = imports::kubernetes_write::patch(&self.collection, name, &patch);
            decode(&stored.map_err(cause)?)
        };
        write().with_context(|| format!("cannot patch `{name}` in {self}"))
    }

    /// Deletes an object, unless it is gone already. It is a [`Conflict`] if it has another UID.
    pub fn delete(&self, name: &str, uid: &str) -> Result<()> {
        match imports::kubernetes_write::delete(&self.collection, name, uid) {
            Ok(()) | Err(Failed::NotFound) => Ok(()),
            Err(error) => Err(cause(error).context(format!("cannot delete `{name}` from {self}"))),
        }
    }
}

/// The object, its namespace or its resource does not exist. Test with `error.is::<NotFound>()`.
#[derive(Debug)]
pub struct NotFound;

/// The object exists already, or has changed since it was read. Test with `error.is::<Conflict>()`.
#[derive(Debug)]
pub struct Conflict;

/// The API server said no, and nothing was written. Test with `error.is::<Refused>()`.
#[derive(Debug)]
pub struct Refused(String);

impl fmt::Display for NotFound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the object, its namespace or its resource does not exist")
    }
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the object exists already, or has changed since it was read")
    }
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for NotFound {}
impl std::error::Error for Conflict {}
impl std::error::Error for Refused {}

fn cause(error: Failed) -> Error {
    match error {
        Failed::NotFound => NotFound.into(),
        Failed::Conflict => Conflict.into(),
        Failed::Refused(cause) => Refused(cause).into(),
        Failed::NoReply(cause) => Error::msg(cause).context("no reply from the API server"),
    }
}
