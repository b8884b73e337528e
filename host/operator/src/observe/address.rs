//! Where a cache files an object.

use std::{borrow::Borrow, cmp::Ordering, sync::Arc};

/// An object's node (if it is filed under one), namespace and name.
pub type Address = [String; 3];

/// An address in one allocation, which sorts the same.
pub(super) type Key = Arc<str>;
const END: char = '\0';

/// The text of a key, or of how some begin.
pub(super) fn key(parts: &[impl AsRef<str>]) -> String {
    let mut key = String::with_capacity(parts.iter().map(|part| part.as_ref().len() + 1).sum());
    for part in parts {
        key.push_str(part.as_ref());
        key.push(END);
    }
    key
}

pub(super) fn address_in(key: &str) -> Address {
    let mut parts = key.split(END);
    std::array::from_fn(|_| parts.next().unwrap_or_default().into())
}

pub(super) fn node_in(key: &str) -> String {
    key.split(END).next().unwrap_or_default().into()
}

/// A key that compares as if it had no node, so that an index by name needs no second copy of it.
#[derive(Debug)]
pub(super) struct ByName(pub Key);

impl ByName {
    pub fn text(&self) -> &str {
        self.0.split_once(END).map_or("", |(_, rest)| rest)
    }
}

impl Borrow<str> for ByName {
    fn borrow(&self) -> &str {
        self.text()
    }
}

impl Ord for ByName {
    fn cmp(&self, other: &Self) -> Ordering {
        self.text().cmp(other.text())
    }
}

impl PartialOrd for ByName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByName {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Eq for ByName {}
