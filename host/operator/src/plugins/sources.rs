//! Where configuration and components come from: the plugin directory, and ConfigMaps.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use haulout_api::{
    config::{ConfigError, Document, Reference, Source, suggest},
    names::{CONFIG_KEY, CONFIG_MAP, PLUGIN_LABEL, STATE_MAP},
};

use super::Bundled;
use crate::observe::Folder;

/// The plugin directory and the operator's ConfigMaps, at one moment.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sources {
    directory: Option<PathBuf>,
    pub(super) files: BTreeMap<String, Stamp>,
    /// Why the directory cannot be read, if it cannot.
    pub(super) fault: Option<String>,
    pub(super) folders: Vec<Arc<Folder>>,
}

/// Tells versions of a file apart without reading it. It is taken through symlinks, so it changes
/// when a mounted volume swaps its contents.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Stamp {
    inode: (u64, u64),
    size: u64,
    changed_at: (i64, i64),
}

/// The endings of a signature's name, in which it differs from its component's.
const SIGNATURE_ENDINGS: [&str; 2] = [".sigstore.json", ".sig"];

/// Where to get a component and its signatures.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Origin {
    Local(Content, Sidecars),
    Registry(Reference),
}

/// The signatures beside a file or a key.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Sidecars {
    /// The names that were looked for.
    pub names: [String; 2],
    pub found: Vec<Content>,
}

impl Origin {
    /// Content that has nothing beside it.
    pub fn alone(content: Content) -> Self {
        Self::Local(content, Sidecars::default())
    }

    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Local(Content::Missing(_), _))
    }
}

/// Some bytes, or the way to them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Content {
    Bytes(Bytes),
    File(PathBuf, Stamp),
    /// It is not there, for this reason.
    Missing(String),
}

impl Sources {
    /// Lists the plugin directory, if there is one. This blocks.
    pub fn scan(directory: Option<&Path>, folders: Vec<Arc<Folder>>) -> Self {
        let mut sources = Self { directory: directory.map(Into::into), folders, ..Self::default() };
        let Some(directory) = directory else { return sources };
        let listing = fs::read_dir(directory).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        for file in listing.iter().flatten() {
            let name = file.file_name().to_string_lossy().into_owned();
            let stamp = fs::metadata(file.path()).map(|meta| Stamp {
                inode: (meta.dev(), meta.ino()),
                size: meta.size(),
                changed_at: (meta.ctime(), meta.ctime_nsec()),
            });
            // Hidden files are a volume's bookkeeping, or an editor's, or on their way in.
            if !name.starts_with('.') {
                sources.files.insert(name, stamp.unwrap_or_default());
            }
        }
        sources.fault = listing.err().map(|error| {
            format!(
                "cannot read {}: {error}; create it, or correct --plugin-dir",
                directory.display()
            )
        });
        sources
    }

    /// The ConfigMaps.
    pub fn folders(&self) -> &[Arc<Folder>] {
        &self.folders
    }

    /// Everything that has been dropped in, to run without an entry.
    pub(super) fn dropped(&self) -> Vec<Source> {
        let is_component = |name: &&String| stem(name).is_some();
        let mut dropped: Vec<_> =
            self.files.keys().filter(is_component).cloned().map(Source::File).collect();
        for folder in self.folders.iter().filter(|folder| folder.holds_plugins) {
            let mut keys: Vec<String> = folder.files.keys().filter(is_component).cloned().collect();
            // The label promises a plugin, so whatever is there is tried, and fails by name.
            if keys.is_empty() {
                let is_signature =
                    |key: &str| SIGNATURE_ENDINGS.iter().any(|end| key.ends_with(end));
                keys.extend(folder.files.keys().filter(|key| !is_signature(key)).cloned());
            }
            if keys.is_empty() {
                keys.push(format!("{}.wasm", folder.name));
            }
            dropped.extend(
                keys.into_iter().map(|key| Source::ConfigMap { name: folder.name.clone(), key }),
            );
        }
        dropped
    }

    pub(super) fn origin(&self, source: &Source, bundled: Bundled) -> Origin {
        match source {
            Source::Builtin(name) => {
                Origin::alone(bundled.iter().find(|(known, _)| known == name).map_or_else(
                    || {
                        Content::Missing(
                            "is not in this version of Haulout; remove its entry".into(),
                        )
                    },
                    |(_, bytes)| Content::Bytes(Bytes::from_static(bytes)),
                ))
            }
            Source::File(name) => with_sidecars(name, |name| self.file(name)),
            Source::ConfigMap { name, key } => with_sidecars(key, |key| self.key(name, key)),
            Source::Oci(reference) => Origin::Registry(reference.clone()),
        }
    }

    fn file(&self, name: &str) -> Result<Content, String> {
        match (&self.directory, self.files.get(name)) {
            (Some(directory), Some(stamp)) => Ok(Content::File(directory.join(name), *stamp)),
            (Some(directory), None) => {
                Err(format!("is not in {}; put it there", directory.display()))
            }
            (None, _) => Err("needs a plugin directory; pass --plugin-dir".into()),
        }
    }

    fn key(&self, map: &str, key: &str) -> Result<Content, String> {
        let folder = find(&self.folders, map)
            .ok_or("is missing; create that ConfigMap in the operator's namespace")?;
        folder.files.get(key).cloned().map(Content::Bytes).ok_or_else(|| {
            let or_unlabel = format!(", or remove its label {PLUGIN_LABEL}");
            let or_unlabel = if folder.holds_plugins { &or_unlabel } else { "" };
            format!("is not in that ConfigMap; add the key with --from-file{or_unlabel}")
        })
    }
}

fn with_sidecars(name: &str, look_up: impl Fn(&str) -> Result<Content, String>) -> Origin {
    let names = signature_names(name);
    let found = names.iter().filter_map(|name| look_up(name).ok()).collect();
    Origin::Local(look_up(name).unwrap_or_else(Content::Missing), Sidecars { names, found })
}

/// The names under which a component's signature is looked for, beside a file or a key.
///
/// What is signed is the component before gzip, so `check.wasm.gz` goes with `check.wasm.sig`.
pub fn signature_names(component: &str) -> [String; 2] {
    let plain = component.strip_suffix(".gz").unwrap_or(component);
    SIGNATURE_ENDINGS.map(|ending| format!("{plain}{ending}"))
}

/// What to tell someone who names a bundled plugin that there is not.
pub fn unknown_builtin(name: &str, bundled: Bundled) -> String {
    let names: Vec<&str> = bundled.iter().map(|(name, _)| *name).collect();
    format!("no bundled plugin is called {name:?}; {}", suggest(name, &names))
}

/// A component's file name without its endings. `None` for any other file.
pub(super) fn stem(file: &str) -> Option<&str> {
    let lowercase = file.to_ascii_lowercase();
    let stem = lowercase.strip_suffix(".gz").unwrap_or(&lowercase).strip_suffix(".wasm")?;
    file.get(..stem.len())
}

pub(super) fn find<'a>(folders: &'a [Arc<Folder>], name: &str) -> Option<&'a Folder> {
    folders.iter().find(|folder| folder.name == name).map(|folder| &**folder)
}

/// The configuration that the user has written, which is empty if there is no ConfigMap.
pub fn configuration(folders: &[Arc<Folder>]) -> Result<Arc<Document>, ConfigError> {
    find(folders, CONFIG_MAP).map_or_else(|| Ok(Arc::default()), read)
}

/// The configuration that an operator last accepted.
pub fn last_good(folders: &[Arc<Folder>]) -> Option<Arc<Document>> {
    read(find(folders, STATE_MAP).filter(|state| state.files.contains_key(CONFIG_KEY))?).ok()
}

fn read(folder: &Folder) -> Result<Arc<Document>, ConfigError> {
    match (folder.files.get(CONFIG_KEY), folder.files.keys().next()) {
        (Some(bytes), _) => Document::parse(Document::decode(bytes)?).map(Arc::new),
        (None, None) => Ok(Arc::default()),
        (None, Some(other)) => Err(ConfigError::whole(format!(
            "the ConfigMap has the key {other:?} but not {CONFIG_KEY:?}; rename it"
        ))),
    }
}
