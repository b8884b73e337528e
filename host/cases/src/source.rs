//! Splits a file into its cases, and traces each fault back to its line.

use std::sync::Arc;

use haulout_api::config::{ConfigError, Document};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Parser};

/// The key of a document that holds what the cases after it share.
const DEFAULTS: &str = "defaults";

/// What is wrong in a case, and the keys and list indexes that lead to it.
#[derive(Debug)]
pub(crate) struct Flaw {
    pub path: Vec<String>,
    message: String,
}

impl Flaw {
    pub fn new(message: impl Into<String>) -> Self {
        Self { path: Vec::new(), message: message.into() }
    }

    /// The same flaw, seen from one level further up.
    pub fn below(mut self, step: &(impl ToString + ?Sized)) -> Self {
        self.path.insert(0, step.to_string());
        self
    }
}

impl From<ConfigError> for Flaw {
    fn from(ConfigError { path, message, .. }: ConfigError) -> Self {
        Self { path, message }
    }
}

/// Refuses the value of `key` unless a rule holds.
pub(crate) fn require(holds: bool, key: &str, otherwise: impl Into<String>) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Err(Flaw::new(otherwise).below(key)) }
}

/// Reads each item of the list under `key`.
pub(crate) fn each<I, T>(
    key: &str,
    items: impl IntoIterator<Item = I>,
    mut read: impl FnMut(I) -> Result<T, Flaw>,
) -> Result<Vec<T>, Flaw> {
    (items.into_iter().enumerate())
        .map(|(index, item)| read(item).map_err(|flaw| flaw.below(&index).below(key)))
        .collect()
}

/// Gives a type to part of a case.
pub(crate) fn typed<T: DeserializeOwned>(tree: Value) -> Result<T, Flaw> {
    Ok(Document::read_tree("", tree)?)
}

/// Requires a map, in which no key was left without a value. Such a key would match anything.
pub(crate) fn require_values(tree: &Value) -> Result<(), Flaw> {
    let fields = tree.as_object().ok_or_else(|| Flaw::new("expected a map of keys and values"))?;
    fields.iter().try_for_each(|(key, value)| {
        require(!value.is_null(), key, "has no value; give it one, or remove it")
    })
}

/// The part of a file that one case was read from.
#[derive(Debug)]
pub(crate) struct Source {
    /// The line of its first key, counted from 1.
    pub line: usize,
    text: String,
    /// The defaults that it draws on, and the keys that it took from them.
    inherited: Option<(Arc<Source>, Vec<String>)>,
}

impl Source {
    pub fn place(&self, flaw: Flaw) -> ConfigError {
        if let Some((defaults, keys)) = &self.inherited
            && flaw.path.first().is_some_and(|key| keys.contains(key))
        {
            return defaults.place(flaw.below(DEFAULTS));
        }
        let Flaw { path, message } = flaw;
        let line = self.line + Document::line_of(&self.text, &path).map_or(0, |line| line - 1);
        ConfigError { line: Some(line), path, message }
    }
}

/// Each case in a file, with the keys that it lacks taken from the latest defaults above it.
pub(crate) fn cases(text: &str) -> Result<Vec<(Source, Value)>, ConfigError> {
    let (mut cases, mut defaults) = (Vec::new(), None);
    for (mut source, mut tree) in documents(text)? {
        if tree.get(DEFAULTS).is_some() {
            let shared = read_defaults(tree).map_err(|flaw| source.place(flaw))?;
            defaults = Some((Arc::new(source), shared));
            continue;
        }
        if let Some((origin, shared)) = &defaults {
            let mut lacking = shared.clone();
            lacking.retain(|key, _| tree.get(key).is_none());
            source.inherited = Some((origin.clone(), lacking.keys().cloned().collect()));
            lacking.into_iter().for_each(|(key, value)| tree[key] = value);
        }
        cases.push((source, tree));
    }
    Ok(cases)
}

fn read_defaults(mut tree: Value) -> Result<Map<String, Value>, Flaw> {
    let is_alone = tree.as_object().is_some_and(|keys| keys.len() == 1);
    require(is_alone, DEFAULTS, "put a line of --- between the defaults and the first case")?;
    let shared: Option<Map<String, Value>> =
        typed(tree[DEFAULTS].take()).map_err(|flaw| flaw.below(DEFAULTS))?;
    let shared = shared.unwrap_or_default();
    for key in ["name", "expect"] {
        require(!shared.contains_key(key), key, "each case needs its own; move it there")
            .map_err(|flaw| flaw.below(DEFAULTS))?;
    }
    Ok(shared)
}

/// Each document of a file that is not empty.
fn documents(text: &str) -> Result<Vec<(Source, Value)>, ConfigError> {
    let trees = Document::read_yaml(text)?;
    if !trees.iter().all(Value::is_object) {
        return Err(ConfigError::whole(
            "expected cases, each with `name:` and `expect:`, and a line of --- between them",
        ));
    }
    let text = text.trim_start_matches('\u{feff}');
    let (starts, lines) = (first_lines(text), text.lines().collect::<Vec<_>>());
    let source = |index: usize| {
        let line = starts.get(index).copied().unwrap_or(1);
        let end = starts.get(index + 1).map_or(lines.len(), |next| next - 1);
        let text = lines.get(line - 1..end).unwrap_or_default().join("\n");
        Source { line, text, inherited: None }
    };
    Ok((0..).map(source).zip(trees).collect())
}

/// The line on which each document that is a map begins.
fn first_lines(text: &str) -> Vec<usize> {
    let (mut lines, mut is_root) = (Vec::new(), false);
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        match event {
            Event::DocumentStart(..) => is_root = true,
            Event::MappingStart(..) if std::mem::take(&mut is_root) => {
                lines.push(span.start.line().max(1));
            }
            _ => {}
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flaw_is_placed_in_its_own_document() {
        let text =
            "\u{feff}# a\n---\na: 1\nb: {c: 1}\n---\n---\n# b\na: 2\nb:\n  c: 2\n...\n{a: 3}";
        for text in [text.to_owned(), text.replace('\n', "\r\n")] {
            let lines: Vec<_> = (documents(&text).unwrap().iter())
                .map(|(source, _)| source.place(Flaw::new("").below("c").below("b")).line.unwrap())
                .collect();
            assert_eq!(lines, [4, 10, 12]);
        }
    }

    #[test]
    fn a_case_takes_whole_keys_from_the_defaults_above_it() {
        let text =
            "a: 0\n---\ndefaults:\n  a: {b: 1}\n  c: 1\n---\na: {d: 2}\n---\ndefaults:\n---\ne: 3";
        let (sources, trees): (Vec<_>, Vec<_>) = cases(text).unwrap().into_iter().unzip();
        let expected = serde_json::json!([{"a": 0}, {"a": {"d": 2}, "c": 1}, {"e": 3}]);
        assert_eq!(Value::from(trees), expected);
        let place = |key| sources[1].place(Flaw::new("no").below(key)).to_string();
        assert_eq!([place("a"), place("c")], ["line 7: a: no", "line 5: defaults.c: no"]);

        for text in ["{defaults: {}, name: a}", "defaults: {expect: {}}", "defaults: [a]"] {
            assert!(cases(text).is_err(), "{text}");
        }
    }
}
