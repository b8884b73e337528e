//! When a project's sources last changed.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use super::{CASES_DIR, OUTPUT_DIR};

/// What a package keeps beside its sources.
const BESIDE_SOURCES: [&str; 4] = [CASES_DIR, OUTPUT_DIR, "README.md", "target"];

/// The last change to a file, or to any source in a package's folder.
pub fn last_change(path: &Path) -> io::Result<SystemTime> {
    walk(path, &BESIDE_SOURCES)
}

fn walk(path: &Path, skipped: &[&str]) -> io::Result<SystemTime> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_dir() {
        // Unlike the modification time, this also moves when an older file is put in its place.
        let nanos = metadata.ctime_nsec().try_into().unwrap_or(0);
        return Ok(SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().unsigned_abs(), nanos));
    }
    let mut last = SystemTime::UNIX_EPOCH;
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_generated = name.starts_with('.') || name == "__pycache__" || name == "node_modules";
        if !is_generated && !skipped.contains(&name.as_str()) {
            last = last.max(walk(&entry.path(), &[])?);
        }
    }
    Ok(last)
}
