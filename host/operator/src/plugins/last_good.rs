//! The version of each plugin that was last in force, to stand in for one that fails.
//!
//! This is only a store. Whatever comes out of it goes through the same gate as a new version.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use haulout_registry::{Package, digest};
use tokio::task::JoinHandle;
use tracing::warn;

use super::version::Version;

/// Versions by [`super::spec::Recipe::lineage`]. Pulled ones are on disk too.
#[derive(Default)]
pub(super) struct LastGood {
    /// `None` for a plugin that has not loaded in this process, but may be on disk.
    versions: BTreeMap<String, Option<Version>>,
    folder: Option<PathBuf>,
    /// The latest change to the disk. Each waits for the one before.
    writing: Option<JoinHandle<()>>,
}

/// What a plugin can fall back on.
pub(super) enum Earlier {
    InMemory(Version),
    OnDisk(PathBuf),
}

impl LastGood {
    pub fn cached_below(cache_dir: Option<&Path>) -> Self {
        Self { folder: cache_dir.map(|dir| dir.join("pulled")), ..Self::default() }
    }

    pub fn get(&self, lineage: &str) -> Option<Earlier> {
        let in_memory = self.versions.get(lineage).cloned().flatten().map(Earlier::InMemory);
        in_memory.or_else(|| self.path(lineage).map(Earlier::OnDisk))
    }

    /// Takes note of the versions in force. A plugin that is listed without one keeps what it had,
    /// and one that is not listed is forgotten.
    pub fn update(&mut self, in_force: Vec<(String, Option<Version>)>) {
        let mut before = std::mem::take(&mut self.versions);
        for (lineage, version) in in_force {
            let earlier = before.remove(&lineage).flatten();
            let new = version.as_ref().filter(|_| version != earlier).and_then(Version::package);
            if let Some(package) = new {
                self.write(&lineage, Some(package.clone()));
            }
            self.versions.insert(lineage, version.or(earlier));
        }
        for lineage in before.keys() {
            self.write(lineage, None);
        }
    }

    fn path(&self, lineage: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(digest(lineage.as_bytes()).replace(':', "-")))
    }

    fn write(&mut self, lineage: &str, package: Option<Package>) {
        let Some(path) = self.path(lineage) else { return };
        let write = move || match package.map(|package| package.save(&path)) {
            None => drop(fs::remove_file(path)),
            Some(Ok(())) => {}
            Some(Err(error)) => warn!(
                path = %path.display(),
                "cannot cache a pulled plugin, so a restart will need its registry: {error}; \
                 give --cache-dir a writable directory",
            ),
        };
        let before = self.writing.take();
        self.writing = Some(tokio::spawn(async move {
            if let Some(before) = before {
                let _ = before.await;
            }
            let _ = tokio::task::spawn_blocking(write).await;
        }));
    }
}

impl Earlier {
    /// Blocks.
    pub fn read(self) -> Option<Version> {
        match self {
            Self::InMemory(version) => Some(version),
            Self::OnDisk(path) => Version::unpack(Package::restore(&path)?).ok(),
        }
    }
}
