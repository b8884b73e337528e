//! Turns bytes into choices.

use serde_json::{Value, json};

/// What means something to YAML, JSON, a URL, a template, a unit or a terminal.
const FRAGMENTS: [&str; 48] = [
    "",
    "a",
    "b",
    "0",
    "1",
    "-1",
    "1.5",
    "9999999999",
    "null",
    "true",
    "~",
    ".inf",
    "*",
    "&a",
    "*a",
    "!!",
    "<<",
    "---",
    ": ",
    "- ",
    "#",
    "%",
    "{",
    "}",
    "[",
    "]",
    "{{ .A }}",
    "'",
    "\"",
    "\\",
    "`",
    "/",
    "..",
    "?",
    "@",
    " ",
    "\t",
    "\n",
    "\r",
    "\0",
    "\u{1b}[2J",
    "\u{85}",
    "\u{2028}",
    "\u{202e}",
    "\u{feff}",
    "é",
    "🦀",
    "h",
];

/// The source of every choice in a case. Once it runs out, each choice is the first or the least.
pub struct Dice<'a>(&'a [u8]);

impl<'a> Dice<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// Any byte.
    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    /// A number under `limit`, or 0 if there is none.
    pub fn below(&mut self, limit: usize) -> usize {
        let width = if limit > 256 { 3 } else { 1 };
        (0..width).fold(0, |sum, _| sum << 8 | usize::from(self.byte())) % limit.max(1)
    }

    /// True about once in so many `times`.
    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) + 1 == times
    }

    /// True or false.
    pub fn flip(&mut self) -> bool {
        self.one_in(2)
    }

    /// One of these.
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// From none to `most` of something.
    pub fn several<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.below(most + 1)).map(|_| make(self)).collect()
    }

    /// Puts items in any order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in 1..items.len() {
            items.swap(last, last - self.below(last + 1));
        }
    }

    /// A number that is small, or at the edge of some type.
    pub fn number(&mut self) -> u64 {
        match self.pick(&[0, 0, 16, 31, 32, 63, 64]) {
            0 => self.byte().into(),
            bits => (u64::MAX >> (64 - bits)).wrapping_add(self.flip().into()),
        }
    }

    /// A little text of any kind.
    pub fn word(&mut self) -> String {
        if self.one_in(8) {
            return String::from_utf8_lossy(&self.several(24, Self::byte)).into();
        }
        self.several(3, |dice| dice.pick(&FRAGMENTS)).concat()
    }

    /// The same, and now and then a few kilobytes of it.
    pub fn text(&mut self) -> String {
        let word = self.word();
        word.repeat(if self.one_in(12) { 3000 / word.len().max(1) } else { 1 })
    }

    /// Mostly one of the `usual` texts, and sometimes any.
    pub fn usually(&mut self, usual: &[&str]) -> String {
        if self.one_in(16) { self.text() } else { self.pick(usual).into() }
    }

    /// A small JSON value of any type.
    pub fn value(&mut self) -> Value {
        match self.below(10) {
            0 => Value::Null,
            1 => json!(self.flip()),
            2 | 3 => json!(self.number()),
            4 => self.pick(&[json!(-1), json!(i64::MIN), json!(0.5)]),
            5 => json!(self.several(2, Self::word)),
            6 => self.several(1, |dice| (dice.word(), dice.word())).into_iter().collect(),
            _ => json!(self.text()),
        }
    }
}
