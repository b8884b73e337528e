//! A fingerprint of a project's sources. Times would miss a file that was removed or moved in.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{CASES_DIR, OUTPUT_DIR};

/// What a package keeps beside its sources.
const BESIDE_SOURCES: [&str; 4] = [CASES_DIR, OUTPUT_DIR, "README.md", "target"];

/// Changes with the name or the content of any source in these packages' folders.
pub fn fingerprint(packages: impl IntoIterator<Item = PathBuf>) -> io::Result<String> {
    let mut hasher = DefaultHasher::new();
    for package in packages {
        walk(&package, &BESIDE_SOURCES, &mut hasher)?;
    }
    Ok(format!("{:016x}", hasher.finish()))
}

fn walk(path: &Path, skipped: &[&str], hasher: &mut DefaultHasher) -> io::Result<()> {
    let metadata = fs::metadata(path)?;
    if metadata.is_file() {
        (path, fs::read(path)?).hash(hasher);
    } else if metadata.is_dir() {
        let mut entries = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_generated =
                name.starts_with('.') || name == "__pycache__" || name == "node_modules";
            if !is_generated && !skipped.contains(&name.as_str()) {
                walk(&entry.path(), &[], hasher)?;
            }
        }
    }
    Ok(())
}
