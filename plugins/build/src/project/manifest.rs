//! What a project says of itself, in its language's own manifest.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

/// The kinds of plugin. Each has the WIT world `KIND-plugin`.
pub const KINDS: [&str; 4] = ["preflight", "annotation", "quarantine", "driver"];

/// A language that plugins can be built from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// Built with cargo.
    Rust,
    /// Built with componentize-py.
    Python,
    /// Built with esbuild and jco.
    JavaScript,
}

impl Language {
    /// Every language.
    pub const ALL: [Self; 3] = [Self::Rust, Self::Python, Self::JavaScript];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::JavaScript => "js",
        }
    }

    /// The file that names a package.
    pub fn manifest(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Python => "pyproject.toml",
            Self::JavaScript => "package.json",
        }
    }

    /// Refuses a kind of plugin that this language's SDK does not cover.
    pub fn require_sdk_for(self, kind: &str) -> Result<()> {
        ensure!(
            kind != "driver" || self == Self::Rust,
            "only the Rust SDK covers drivers; write it in Rust, or build a component of the world \
             `driver-plugin` with your language's own tools"
        );
        Ok(())
    }

    /// JSON pointers to the package's name and to our section.
    fn pointers(self) -> (&'static str, &'static str) {
        match self {
            Self::Rust => ("/package/name", "/package/metadata/haulout"),
            Self::Python => ("/project/name", "/tool/haulout"),
            Self::JavaScript => ("/name", "/haulout"),
        }
    }
}

#[derive(Debug)]
pub struct Manifest {
    pub language: Language,
    pub name: String,
    pub section: Section,
}

/// The `haulout` section. A Rust project finds its SDK, and so its WIT, through Cargo.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with the key `kind`")]
pub struct Section {
    pub kind: String,
    #[serde(default = "default_wit")]
    pub wit: PathBuf,
    #[serde(default = "default_sdk")]
    pub sdk: PathBuf,
}

fn default_wit() -> PathBuf {
    "wit".into()
}

fn default_sdk() -> PathBuf {
    "vendor/haulout-sdk".into()
}

impl Manifest {
    /// The manifest in `dir` that has our section, if one has.
    pub fn read(dir: &Path) -> Result<Option<Self>> {
        for language in Language::ALL {
            let path = dir.join(language.manifest());
            let manifest = match fs::read_to_string(&path) {
                Ok(text) => Self::parse(language, &text),
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                Err(error) => Err(error.into()),
            };
            if let Some(manifest) = manifest.with_context(|| path.display().to_string())? {
                return Ok(Some(manifest));
            }
        }
        Ok(None)
    }

    fn parse(language: Language, text: &str) -> Result<Option<Self>> {
        let text = text.trim_start_matches('\u{feff}');
        let document: Value = match language {
            Language::Rust | Language::Python => toml::from_str(text)?,
            Language::JavaScript => serde_json::from_str(text)?,
        };
        let (name, section) = language.pointers();
        let Some(section) = document.pointer(section) else { return Ok(None) };
        let section = Section::deserialize(section).context("in the `haulout` section")?;
        ensure!(
            KINDS.contains(&section.kind.as_str()),
            "{:?} is not a kind of plugin; use one of {}",
            section.kind,
            KINDS.join(", ")
        );
        language.require_sdk_for(&section.kind)?;
        let package = document.pointer(name).and_then(Value::as_str);
        let name = plugin_name(package.context("the package has no `name`; give it one")?);
        ensure!(
            name.starts_with(|first: char| first.is_ascii_alphanumeric()),
            "the package's `name` must begin with a letter or a digit"
        );
        Ok(Some(Self { language, name: name.into(), section }))
    }
}

/// A package's name less any npm scope and `haulout-plugin-`, as the SDKs report it.
fn plugin_name(package: &str) -> &str {
    let name = package.rsplit_once('/').map_or(package, |(_, name)| name);
    name.strip_prefix("haulout-plugin-").unwrap_or(name)
}
