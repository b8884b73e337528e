//! Which states, transitions, waits and effects were reached, and which were not.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use crate::audit::Audited;

/// Each track, and all that can be reached on it. `A>B` is a transition.
const KNOWN: &str = include_str!("../reachable.txt");
const WAITS: &str = "waits";
const EFFECTS: &str = "effects";

/// How many histories have reached each thing, by track.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Coverage(BTreeMap<&'static str, BTreeMap<String, u64>>);

impl Coverage {
    pub(crate) fn note_change<W: Audited>(&mut self, before: &W, after: &W) {
        let mut earlier = Vec::new();
        before.states(&mut |track, state| earlier.push((track, format!("{state:?}"))));
        after.states(&mut |track, state| {
            let (state, from) = (format!("{state:?}"), earlier.iter().find(|(it, _)| *it == track));
            if let Some((_, from)) = from.filter(|(_, from)| *from != state) {
                self.note(track, &format!("{from}>{state}"));
            }
            self.note(track, &state);
        });
    }

    pub(crate) fn note_wait(&mut self, reason: &str) {
        self.note(WAITS, reason);
    }

    pub(crate) fn note_effect(&mut self, effect: &str) {
        self.note(EFFECTS, effect);
    }

    fn note(&mut self, track: &'static str, thing: &str) {
        let reached = self.0.entry(track).or_default();
        if !reached.contains_key(thing) {
            reached.insert(thing.into(), 1);
        }
    }

    /// Adds that of other histories.
    pub fn add(&mut self, other: Self) {
        for (track, things) in other.0 {
            let reached = self.0.entry(track).or_default();
            for (thing, count) in things {
                *reached.entry(thing).or_default() += count;
            }
        }
    }

    /// Each track, with each thing on it that can be reached and was not.
    pub fn missed(&self) -> Vec<(&'static str, &'static str)> {
        let is_reached = |track, thing| self.0.get(track).is_some_and(|it| it.contains_key(thing));
        known().into_iter().filter(|(track, thing)| !is_reached(*track, *thing)).collect()
    }
}

/// A line that ends in a colon names a track. A transition stands for its two states too.
fn known() -> BTreeSet<(&'static str, &'static str)> {
    let (mut known, mut track) = (BTreeSet::new(), "");
    for line in KNOWN.lines().filter(|line| !line.starts_with('#')) {
        if let Some(name) = line.strip_suffix(':') {
            track = name;
        } else {
            let things = line.split_whitespace().flat_map(|thing| thing.split('>').chain([thing]));
            known.extend(things.map(|thing| (track, thing)));
        }
    }
    known
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (known, missed) = (known(), self.missed());
        for (track, reached) in &self.0 {
            writeln!(f, "{track}")?;
            let mut reached: Vec<_> = reached.iter().collect();
            reached.sort_by_key(|(thing, _)| thing.contains('>'));
            for (thing, count) in reached {
                let remark =
                    if known.contains(&(track, thing)) { "" } else { "  (not in reachable.txt)" };
                writeln!(f, "{count:>10}  {thing}{remark}")?;
            }
        }
        writeln!(f, "Reached {} of {}.", known.len() - missed.len(), known.len())?;
        missed.iter().try_for_each(|(track, thing)| writeln!(f, "Not reached: {track}: {thing}"))
    }
}
