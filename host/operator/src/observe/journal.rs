//! The ConfigMap of the circuit breaker.

use haulout_core::quarantine::Journal;
use k8s_openapi::api::core::v1::ConfigMap;

use super::{Address, Slim, Topic};

/// What it says.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StoredJournal {
    /// The operator's record. One that cannot be read is empty: it covers minutes, and is replaced.
    pub journal: Journal,
    /// Whether the status, which people may change, is that the breaker has tripped.
    pub says_tripped: bool,
}

impl Slim for StoredJournal {
    type Raw = ConfigMap;

    fn slim(raw: ConfigMap) -> Self {
        let data = raw.data.unwrap_or_default();
        let journal = data.get(Journal::KEY).and_then(|json| Journal::decode(json).ok());
        let journal = journal.unwrap_or_default();
        // A slip of the pen changes nothing.
        let says_tripped =
            match data.get(Journal::STATUS_KEY).map(|it| it.trim().to_uppercase()).as_deref() {
                Some(Journal::TRIPPED) => true,
                Some(Journal::CLOSED) => false,
                _ => journal.tripped_at.is_some(),
            };
        Self { journal, says_tripped }
    }

    fn topics(_: &Address, _: Option<&Self>, _: Option<&Self>) -> Vec<Topic> {
        vec![Topic::Journal]
    }
}
