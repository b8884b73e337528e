//! What the driver keeps in its cursors. Losing any of it only costs time.

use std::collections::BTreeSet;

use haulout_sdk::driver::Cursor;
use serde::{Deserialize, Serialize};

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Note {
    /// No call reads that back, but repeating it is harmless.
    AttachmentsDisabled,
    /// When a `start` first found a stop that had shown no effect.
    StopPending { since: u64 },
    /// The volumes whose dropped replica Portworx was left to place.
    Moving { entrusted: BTreeSet<String> },
    /// The task in which Portworx agreed. A restart asks again.
    RemovalAgreed { task: String },
    /// Since when the cloud drives' ConfigMap has been locked at this `resourceVersion`.
    Locked { version: String, since: u64 },
}

impl Cursor for Note {
    const VERSION: u32 = 1;
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_released_cursor_loads_whole_and_a_later_one_does_not() {
        haulout_formats::driver::assert_cursors_load::<super::Note>("portworx");
    }
}
