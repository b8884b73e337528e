//! The operator's topics, as a set of bits.

use std::ops::{BitOr, BitOrAssign};

use crate::{history::MAX_NODES, world::index_of};

/// Some of the things that can change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Topics(u128);

impl Topics {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u128::MAX);
    pub const SLOTS: Self = Self(1);
    pub const FLEET: Self = Self(1 << 1);
    pub const OWNERS: Self = Self(1 << 2);
    pub const PLUGINS: Self = Self(1 << 3);
    pub const JOURNAL: Self = Self(1 << 4);
    pub const MIRROR: Self = Self(1 << 5);
    pub const JOBS: Self = Self(1 << 6);
    /// What is known of the backend.
    pub const KNOWLEDGE: Self = Self(1 << 7);
    /// Rung for one task, when a call of its own has ended.
    pub const BELL: Self = Self(1 << 8);
    pub const ANY_NODE: Self = Self(((1 << MAX_NODES) - 1) << 16);
    pub const ANY_HEALTH: Self = Self(((1 << MAX_NODES) - 1) << 24);

    pub fn namespace(name: &str) -> Self {
        Self(1 << (9 + usize::from(name == crate::world::STORAGE_NAMESPACE)))
    }

    pub fn node(name: &str) -> Self {
        Self(1 << (16 + index_of(name)))
    }

    pub fn health(name: &str) -> Self {
        Self(1 << (24 + index_of(name)))
    }

    /// Two requests may share a bit, which costs a needless step and no more.
    pub fn request(uid: &str) -> Self {
        Self(1 << (32 + uid.bytes().fold(0, |hash, byte| (hash * 10 + usize::from(byte)) % 96)))
    }

    pub fn when(self, is_news: bool) -> Self {
        if is_news { self } else { Self::NONE }
    }

    pub fn among(self, others: Self) -> Self {
        Self(self.0 & others.0)
    }

    pub fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    pub fn meets(self, others: Self) -> bool {
        self.among(others) != Self::NONE
    }
}

impl BitOr for Topics {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Topics {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl FromIterator<Self> for Topics {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        all.into_iter().fold(Self::NONE, BitOr::bitor)
    }
}
