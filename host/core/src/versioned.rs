//! The JSON records that we keep in annotations, ConfigMaps and a Secret.

pub use haulout_api::stored::Unreadable;
use haulout_api::stored::{admit, require_whole};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

/// A kind of record. Each has its own version, so that a change in one holds up no other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is named after what it records")]
pub enum Format {
    Holds,
    Slots,
    Faults,
    Journal,
    Keyring,
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 5] =
        [Self::Holds, Self::Slots, Self::Faults, Self::Journal, Self::Keyring];

    /// The version that this release writes, and the latest that it reads.
    pub fn version(self) -> u32 {
        match self {
            Self::Holds | Self::Slots | Self::Faults | Self::Journal | Self::Keyring => 1,
        }
    }

    /// Reads a record, unless writing it back would lose any of it.
    pub(crate) fn decode<T: Serialize + DeserializeOwned>(
        self,
        json: &str,
    ) -> Result<T, Unreadable> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let Header { version } = parse(json)?;
        admit(version, self.version())?;
        let record = parse(json)?;
        let rewritten = self.encode(&record);
        // What this release wrote needs no second look.
        if rewritten != json {
            require_whole(&parse::<Value>(json)?, &parse(&rewritten)?)?;
        }
        Ok(record)
    }

    pub(crate) fn encode<T: Serialize>(self, record: &T) -> String {
        #[derive(Serialize)]
        struct Stored<'a, T> {
            version: u32,
            #[serde(flatten)]
            record: &'a T,
        }
        let stored = Stored { version: self.version(), record };
        #[expect(clippy::expect_used, reason = "our records are structs with string keys")]
        serde_json::to_string(&stored).expect("a record serializes")
    }
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Unreadable> {
    serde_json::from_str(json).map_err(Unreadable::damaged)
}
