//! What the driver keeps in its cursors. Losing any of it only costs time.

use haulout_sdk::driver::Cursor;
use serde::{Deserialize, Serialize};

use crate::evacuation::Memo;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Note {
    /// What was said of the last shutdown or restart.
    Request {
        message: String,
    },
    Evacuation(Memo),
}

impl Cursor for Note {
    const VERSION: u32 = 1;
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_released_cursor_loads_whole_and_a_later_one_does_not() {
        haulout_formats::driver::assert_cursors_load::<super::Note>("simplyblock");
    }
}
