//! A cursor with a type and a version, so that it outlasts an upgrade and a rollback.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Failure, Progress, Task};

/// The most that the host accepts.
const MAX_BYTES: usize = 4 << 10;

/// What a driver keeps between calls. One enum can serve all of its methods.
pub trait Cursor: Serialize + DeserializeOwned {
    /// From 1. Raise it with any change to the type, which must go on reading the earlier forms.
    const VERSION: u32;
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    note: T,
}

impl Task {
    /// What [`Progress::noting`] left. A damaged cursor counts as lost.
    ///
    /// It fails on the cursor of a later version, which the host then keeps while it retries.
    pub fn recall<C: Cursor>(&self) -> Result<Option<C>, Failure> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }

        let Some(json) = &self.cursor else { return Ok(None) };
        match serde_json::from_str(json) {
            Ok(Header { version }) if version > C::VERSION => Err(Failure::unavailable(format!(
                "its cursor was written by a later release of the driver (format {version}); run \
                 that release, or restart this work once it has failed"
            ))),
            _ => Ok(serde_json::from_str(json).ok().map(|Stored { note, .. }| note)),
        }
    }
}

impl Progress {
    /// Leaves a note for [`Task::recall`]. One that does not fit in 4 KiB is lost, as any may be.
    #[must_use]
    pub fn noting<C: Cursor>(self, note: &C) -> Self {
        let json = serde_json::to_string(&Stored { version: C::VERSION, note });
        Self { cursor: json.ok().filter(|json| json.len() <= MAX_BYTES), ..self }
    }
}
