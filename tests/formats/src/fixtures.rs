//! The samples in `fixtures/`, which every later release must load.

use std::{collections::BTreeMap, fmt::Debug, fs, path::PathBuf};

use serde_json::Value;

use crate::pointers;

const RECIPE: &str = "see \"Changing a format\" in docs/formats.md";

/// The folder that has them all.
pub fn root() -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "fixtures"].iter().collect()
}

/// The files in one folder, by name. There must be one at least.
pub fn files(folder: &str) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(root().join(folder)).into_iter().flatten().map(Result::unwrap);
    let read =
        |it: fs::DirEntry| (it.file_name().display().to_string(), fs::read(it.path()).unwrap());
    let files: BTreeMap<_, _> = entries.map(read).collect();
    assert!(!files.is_empty(), "there is no fixture in {folder}; {RECIPE}");
    files
}

/// A format's samples, of which each version has one: those before the `latest`, and its own.
pub fn versions(format: &str, latest: &Value) -> (Vec<Value>, Value) {
    let mut files = files(format);
    let samples = (1..=latest.as_u64().unwrap()).map(|version| {
        let json = files.remove(&format!("{version}.json"));
        let json =
            json.unwrap_or_else(|| panic!("{format} has no sample of version {version}; {RECIPE}"));
        serde_json::from_slice(&json).unwrap()
    });
    let mut samples: Vec<Value> = samples.collect();
    assert!(files.is_empty(), "{format} has samples of versions that this release does not read");
    let last = samples.pop().unwrap();
    (samples, last)
}

/// Fails unless everything in a `sample` but its version is the same in its `rewritten` form.
#[track_caller]
pub fn assert_kept(sample: &Value, rewritten: &Value) {
    for pointer in pointers(sample) {
        let (before, after) = (sample.pointer(&pointer).unwrap(), rewritten.pointer(&pointer));
        let is_version = pointer == "/version" || pointer.ends_with("/formatVersion");
        let is_kept = after == Some(before) || (after.is_some() && is_version);
        assert!(
            is_kept || before.is_object() || before.is_array(),
            "{pointer}: {before} became {after:?}"
        );
    }
}

/// Fails if, from the first `root` in a value's debug form on, a field is empty wherever it occurs.
///
/// That is how a new field shows in a sample from before it, even if it is not written when empty.
#[track_caller]
pub fn assert_filled(loaded: &impl Debug, root: &str) {
    const EMPTY: [&str; 6] = ["None,", "false,", "0,", "\"\",", "[],", "{},"];
    let text = format!("{loaded:#?}");
    let (mut open, mut fields) = (Vec::<&str>::new(), BTreeMap::<String, bool>::new());
    for line in text[text.find(root).unwrap()..].lines().map(str::trim) {
        let (name, value) = line.split_once(": ").unwrap_or(("", line));
        if name.starts_with(|c: char| c.is_ascii_lowercase()) {
            let owner = open.last().copied().unwrap_or_default();
            *fields.entry(format!("{owner}.{name}")).or_default() |= !EMPTY.contains(&value);
        }
        if value.ends_with(['{', '[', '(']) {
            open.push(value.trim_end_matches(['{', '[', '(', ' ']));
        } else if value.starts_with(['}', ']', ')']) {
            open.pop();
        }
    }
    assert!(!fields.is_empty(), "{text} has no fields");
    fields.retain(|_, is_filled| !*is_filled);
    assert!(fields.is_empty(), "the latest sample leaves {:?} empty; {RECIPE}", fields.keys());
}
