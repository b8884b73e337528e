//! A map of bounded size whose entries lapse.

use std::{borrow::Borrow, collections::HashMap, hash::Hash, time::Instant};

/// A map of bounded size whose entries lapse.
pub struct Expiring<K, V> {
    entries: HashMap<K, (V, Instant)>,
    capacity: usize,
    /// The size at which lapsed entries are next dropped, so that an insert is cheap on average.
    sweep_at: usize,
}

impl<K: Eq + Hash, V> Expiring<K, V> {
    /// An empty one.
    pub fn new(capacity: usize) -> Self {
        Self { entries: HashMap::new(), capacity, sweep_at: 0 }
    }

    /// A value, and when it lapses.
    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q, now: Instant) -> Option<&(V, Instant)>
    where
        K: Borrow<Q>,
    {
        self.entries.get(key).filter(|(_, until)| now < *until)
    }

    /// When it is full, some entries that have not lapsed make room.
    pub fn insert(&mut self, key: K, value: V, until: Instant, now: Instant) {
        if self.entries.len() >= self.sweep_at {
            let (mut kept, most) = (0, self.capacity / 4 * 3);
            self.entries.retain(|_, (_, until)| {
                let stays = now < *until && kept < most;
                kept += usize::from(stays);
                stays
            });
            self.sweep_at = (2 * kept + 1).min(self.capacity);
        }
        self.entries.insert(key, (value, until));
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn it_stays_within_its_capacity_and_sheds_what_has_lapsed() {
        let (mut map, start) = (Expiring::new(100), Instant::now());
        let at = |second| start + Duration::from_secs(second);
        for key in 0..1000 {
            map.insert(key, (), at(1), start);
            assert!(map.entries.len() <= 100 && map.get(&key, start).is_some());
        }
        assert!(map.entries.len() >= 75 && map.get(&999, at(1)).is_none());
        for key in 1..1000 {
            map.insert(key, (), at(key + 1), at(key));
        }
        assert!(map.entries.len() <= 2);
    }
}
