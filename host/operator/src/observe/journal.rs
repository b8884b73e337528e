//! The ConfigMap of the circuit breaker.

use haulout_core::{Unreadable, quarantine::Journal};
use k8s_openapi::api::core::v1::ConfigMap;

use super::{Address, Slim, Topic};

/// What it says.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StoredJournal {
    /// The operator's record. A damaged one is empty: it covers minutes, and is replaced.
    pub journal: Journal,
    /// Whether the status, which people may change, is that the breaker has tripped.
    pub says_tripped: bool,
    /// Why the record must be neither used nor replaced, if it may be from a later release.
    pub newer: Option<Unreadable>,
}

impl Slim for StoredJournal {
    type Raw = ConfigMap;

    fn slim(raw: ConfigMap) -> Self {
        let data = raw.data.unwrap_or_default();
        let journal = data.get(Journal::KEY).map(|json| Journal::decode(json)).transpose();
        let newer = journal.as_ref().err().filter(|fault| fault.may_be_newer()).cloned();
        let journal = journal.ok().flatten().unwrap_or_default();
        // A slip of the pen changes nothing.
        let says_tripped =
            match data.get(Journal::STATUS_KEY).map(|it| it.trim().to_uppercase()).as_deref() {
                Some(Journal::TRIPPED) => true,
                Some(Journal::CLOSED) => false,
                _ => journal.tripped_at.is_some(),
            };
        Self { journal, says_tripped, newer }
    }

    fn topics(_: &Address, _: Option<&Self>, _: Option<&Self>) -> Vec<Topic> {
        vec![Topic::Journal]
    }
}
