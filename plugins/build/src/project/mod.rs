//! A plugin's folder, in any language: what `haulout plugin build` and `plugin test` work on.

mod javascript;
mod manifest;
mod python;
mod sources;
mod tool;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use self::manifest::Manifest;
pub use self::manifest::{KINDS, Language};
pub use self::tool::user_cache;

const OUTPUT_DIR: &str = "dist";
const CASES_DIR: &str = "cases";

/// A folder whose `Cargo.toml`, `pyproject.toml` or `package.json` has a `haulout` section.
#[derive(Debug)]
pub struct Project {
    dir: PathBuf,
    manifest: Manifest,
}

impl Project {
    /// The project in `start`, or in the nearest folder above it that has one.
    pub fn find(start: impl AsRef<Path>) -> Result<Self> {
        let start = start.as_ref();
        Self::around(start)?.with_context(|| {
            format!(
                "{} is not in a plugin's folder: no Cargo.toml, pyproject.toml or package.json \
                 there or above has a `haulout` section; start one with `haulout plugin new NAME`",
                start.canonicalize().as_deref().unwrap_or(start).display()
            )
        })
    }

    /// Likewise, where there need not be one. A faulty manifest is still an error.
    pub fn around(start: &Path) -> Result<Option<Self>> {
        let start =
            start.canonicalize().with_context(|| format!("cannot read {}", start.display()))?;
        for dir in start.ancestors().filter(|dir| dir.is_dir()) {
            if let Some(manifest) = Manifest::read(dir)? {
                return Ok(Some(Self { dir: dir.into(), manifest }));
            }
        }
        Ok(None)
    }

    /// The folder of its manifest, as an absolute path.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The plugin's name.
    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    /// The one of [`KINDS`] that its manifest declares.
    pub fn kind(&self) -> &str {
        &self.manifest.section.kind
    }

    /// The folder of its cases.
    pub fn cases_dir(&self) -> PathBuf {
        self.dir.join(CASES_DIR)
    }

    /// Where [`build`](Self::build) puts the component: `dist/NAME.wasm`.
    pub fn output(&self) -> PathBuf {
        self.dir.join(OUTPUT_DIR).join(format!("{}.wasm", self.name()))
    }

    /// Builds the component. Tools print to standard error, and are fetched on first use.
    pub fn build(&self) -> Result<()> {
        eprintln!("Building {}", self.name());
        // Taken first, so that an edit made meanwhile counts as a change.
        let sources = self.fingerprint();
        let component = match self.manifest.language {
            Language::Rust => crate::build(&self.dir)?,
            Language::Python => python::build(self)?,
            Language::JavaScript => javascript::build(self)?,
        };
        crate::install(&component, &self.output())?;
        crate::install(sources.unwrap_or_default().as_bytes(), &self.stamp())
    }

    /// Whether the component is known to be of the present sources. For Rust only cargo can tell.
    pub fn is_fresh(&self) -> bool {
        let stamp = fs::read_to_string(self.stamp()).ok();
        self.output().is_file() && stamp.is_some() && stamp == self.fingerprint()
    }

    fn fingerprint(&self) -> Option<String> {
        if matches!(self.manifest.language, Language::Rust) {
            return None;
        }
        let section = &self.manifest.section;
        let shared = [&section.wit, &section.sdk].map(|folder| self.dir.join(folder));
        sources::fingerprint(shared.into_iter().chain([self.dir.clone()])).ok()
    }

    /// Hidden, as the operator passes over such files in its plugin folder.
    fn stamp(&self) -> PathBuf {
        self.dir.join(OUTPUT_DIR).join(format!(".{}.sources", self.name()))
    }

    fn world(&self) -> String {
        format!("{}-plugin", self.kind())
    }

    fn wit_dir(&self) -> Result<PathBuf> {
        self.folder("wit", &self.manifest.section.wit)
    }

    fn sdk_dir(&self) -> Result<PathBuf> {
        self.folder("sdk", &self.manifest.section.sdk)
    }

    fn folder(&self, key: &str, path: &Path) -> Result<PathBuf> {
        let (path, manifest) = (self.dir.join(path), self.manifest.language.manifest());
        path.canonicalize().with_context(|| {
            format!(
                "cannot read {}; restore it, or set `{key}` in the `haulout` section of {manifest}",
                path.display()
            )
        })
    }
}

#[cfg(test)]
mod tests;
