//! A plugin's folder, in any language: what `haulout plugin build` and `plugin test` work on.

mod javascript;
mod manifest;
mod python;
mod sources;
mod tool;

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use anyhow::{Context, Result, bail};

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
    /// The project in `start_dir`, or in the nearest folder above it that has one.
    pub fn find(start_dir: impl AsRef<Path>) -> Result<Self> {
        let start = start_dir.as_ref();
        let start =
            start.canonicalize().with_context(|| format!("cannot read {}", start.display()))?;
        for dir in start.ancestors().filter(|dir| dir.is_dir()) {
            if let Some(manifest) = Manifest::read(dir)? {
                return Ok(Self { dir: dir.into(), manifest });
            }
        }
        bail!(
            "{} is not in a plugin's folder: no Cargo.toml, pyproject.toml or package.json there \
             or above has a `haulout` section; start one with `haulout plugin new NAME`",
            start.display()
        )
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
        let started = SystemTime::now();
        let component = match self.manifest.language {
            Language::Rust => crate::build(&self.dir)?,
            Language::Python => python::build(self)?,
            Language::JavaScript => javascript::build(self)?,
        };
        // Dated from the start, so that an edit made meanwhile counts as newer. Cargo's is no edit.
        let locked = sources::last_change(&self.dir.join("Cargo.lock"));
        let date = locked.map_or(started, |locked| locked.max(started));
        crate::install(&component, &self.output(), date)
    }

    /// Whether the component exists, and no source has changed since it was built.
    pub fn is_fresh(&self) -> bool {
        let compare = || -> io::Result<bool> {
            let built = fs::metadata(self.output())?.modified()?;
            let mut changed = sources::last_change(&self.dir)?;
            for library in &self.manifest.libraries {
                changed = changed.max(sources::last_change(&self.dir.join(library))?);
            }
            Ok(changed <= built)
        };
        compare().unwrap_or(false)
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
