//! Tells a removal from a replacement.
//!
//! Tools that replace a file or a ConfigMap often delete it first, as `kubectl replace --force`
//! does. In that moment the work that it holds must not slip through.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use super::Sources;

/// Something must be missing for this long to count as removed.
const DELAY: Duration = Duration::from_secs(1);

/// When each file and ConfigMap that has just gone was first missed.
#[derive(Default)]
pub(super) struct Removals(BTreeMap<(&'static str, String), Instant>);

impl Removals {
    /// Puts back into `scanned` what has only just gone from the sources `before`.
    pub fn delay(&mut self, before: &Sources, scanned: &mut Sources, now: Instant) {
        let earlier = std::mem::take(&mut self.0);
        let mut lingers = |kind, name: &str| {
            let key = (kind, name.to_owned());
            let since = earlier.get(&key).copied().unwrap_or(now);
            let lingers = now < since + DELAY;
            self.0.extend(lingers.then_some((key, since)));
            lingers
        };
        for (name, stamp) in &before.files {
            if !scanned.files.contains_key(name) && lingers("file", name) {
                scanned.files.insert(name.clone(), *stamp);
            }
        }
        for folder in &before.folders {
            if let Err(at) = scanned.folders.binary_search_by_key(&&folder.name, |f| &f.name)
                && lingers("ConfigMap", &folder.name)
            {
                scanned.folders.insert(at, folder.clone());
            }
        }
    }

    /// Whether a later scan is needed to settle one.
    pub fn are_pending(&self) -> bool {
        !self.0.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{observe::Folder, plugins::sources::Stamp};

    /// A file and a ConfigMap of each name.
    fn sources(names: &[&str]) -> Sources {
        let mut sources = Sources::default();
        for &name in names {
            sources.files.insert(name.into(), Stamp::default());
            let (name, uid, files) = (name.into(), String::new(), BTreeMap::new());
            sources.folders.push(Arc::new(Folder { name, uid, holds_plugins: true, files }));
        }
        sources
    }

    #[test]
    fn only_what_stays_away_is_removed() {
        let (mut removals, start) = (Removals::default(), Instant::now());
        let (all, mut known) = (["a", "b", "c"], sources(&["a", "b", "c"]));
        for (millis, present, expected, is_pending) in [
            (0, &["a", "c"][..], &all[..], true),
            (900, &all, &all, false),
            (1500, &["a", "c"], &all, true),
            (2400, &["a", "c"], &all, true),
            (2500, &["a", "c"], &["a", "c"], false),
        ] {
            let mut scanned = sources(present);
            removals.delay(&known, &mut scanned, start + Duration::from_millis(millis));
            assert_eq!((&scanned, removals.are_pending()), (&sources(expected), is_pending));
            known = scanned;
        }
    }
}
