//! A fixture stands for what a release has left in clusters, so it never changes.

use std::{collections::BTreeSet, fs, path::Path};

use haulout_formats::fixtures::root;
use sha2::{Digest, Sha256};

const LIST: &str = "SHA256SUMS";

fn sums(folder: &Path, all: &mut BTreeSet<String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            sums(&path, all);
        } else if !path.ends_with(LIST) {
            let digest = Sha256::digest(fs::read(&path).unwrap());
            all.insert(format!("{digest:x}  {}", path.strip_prefix(root()).unwrap().display()));
        }
    }
}

#[test]
fn no_fixture_is_edited_removed_or_unlisted() {
    let list = fs::read_to_string(root().join(LIST)).unwrap();
    let listed: BTreeSet<String> = list.lines().map(Into::into).collect();
    let mut found = BTreeSet::new();
    sums(&root(), &mut found);
    let missing: Vec<_> = listed.difference(&found).collect();
    assert!(missing.is_empty(), "restore these, and add a new version beside them: {missing:#?}");
    let new: Vec<_> = found.difference(&listed).collect();
    assert!(new.is_empty(), "add these lines to {LIST}: {new:#?}");
}
