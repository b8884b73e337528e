//! The folders that `haulout plugin new` makes.
//!
//! A folder is the sum of four layers of `templates/`: `any/any`, `any/LANGUAGE`, `KIND/any` and
//! `KIND/LANGUAGE`. The build script adds the WIT and the SDKs to them. A kind's own file replaces a
//! shared one. A file that ends in `.in` loses that ending, and has its `{{placeholders}}` filled in.
//!
//! A new kind needs a folder there, with a `description`, and a place in
//! [`KINDS`](haulout_guest_build::KINDS).

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::{fs, iter};

use anyhow::{Context, Result, bail, ensure};
use haulout_api::labels::is_value;
use haulout_guest_build::Language;

/// Each file's `KIND/LANGUAGE/PATH`, and its text.
static FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

const NATIVE_TESTS: &str = "src/tests.rs";

/// A plugin's folder, before it is written.
pub struct Scaffold {
    language: Language,
    files: BTreeMap<&'static str, String>,
}

impl Scaffold {
    /// Refuses a name that would not serve in a configuration, or in the language's manifest.
    pub fn new(name: &str, kind: &str, language: Language) -> Result<Self> {
        check_name(name, language)?;
        language.require_sdk_for(kind)?;
        let (_, description) = (FILES.iter())
            .find(|(path, _)| path.split_once('/') == Some((kind, "description")))
            .with_context(|| format!("there is no template for the kind {kind:?}"))?;
        let placeholders = [
            ("{{name}}", name),
            ("{{kind}}", kind),
            ("{{description}}", description.trim()),
            ("{{crate}}", &crate_name(name)),
            ("{{source}}", source(language)),
            ("{{manifest}}", language.manifest()),
        ];
        let fill = |text: &str| {
            placeholders.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to))
        };
        let (shared, own): (Vec<_>, Vec<_>) =
            FILES.iter().partition(|(path, _)| path.starts_with("any/"));
        let files = shared.into_iter().chain(own).filter_map(|&(path, text)| {
            let path = below(below(path, kind)?, language.name())?;
            Some(path.strip_suffix(".in").map_or((path, text.into()), |path| (path, fill(text))))
        });
        Ok(Self { language, files: files.collect() })
    }

    /// The file that holds the plugin itself.
    pub fn source(&self) -> &'static str {
        source(self.language)
    }

    /// Where its tests are.
    pub fn tests(&self) -> &'static str {
        if self.files.contains_key(NATIVE_TESTS) { NATIVE_TESTS } else { "cases/" }
    }

    /// Makes the folder `dir`, which must not exist. After a failure it still does not.
    pub fn write(&self, dir: &Path) -> Result<()> {
        match fs::create_dir(dir) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                bail!("{} already exists; choose another name, or move it away", dir.display())
            }
            made => made.with_context(|| format!("cannot create {}", dir.display()))?,
        }
        let written = self.files.iter().try_for_each(|(path, text)| {
            let path = dir.join(path);
            fs::create_dir_all(path.parent().unwrap_or(dir))?;
            fs::File::create_new(path)?.write_all(text.as_bytes())
        });
        if written.is_err() {
            let _ = fs::remove_dir_all(dir);
        }
        written.with_context(|| format!("cannot write to {}", dir.display()))
    }
}

/// The rest of a path whose first folder is `layer` or `any`.
fn below(path: &'static str, layer: &str) -> Option<&'static str> {
    path.split_once('/').filter(|(first, _)| [layer, "any"].contains(first)).map(|(_, rest)| rest)
}

fn source(language: Language) -> &'static str {
    match language {
        Language::Rust => "src/lib.rs",
        Language::Python => "plugin.py",
        Language::JavaScript => "plugin.js",
    }
}

fn check_name(name: &str, language: Language) -> Result<()> {
    ensure!(
        !name.is_empty() && is_value(name),
        "{name:?} cannot name a plugin: use up to 63 letters and digits, with - _ or . between them"
    );
    ensure!(
        !name.starts_with("haulout-plugin-"),
        "a plugin is known by its name without `haulout-plugin-`; leave that out"
    );
    ensure!(
        language != Language::Rust || !name.contains('.'),
        "Cargo allows no dot in a package's name; use {}",
        name.replace('.', "-")
    );
    Ok(())
}

/// In snake case, and by its prefix never a keyword or a dependency's name.
fn crate_name(name: &str) -> String {
    let words = name.split(['-', '_']).filter(|word| !word.is_empty());
    iter::once("haulout_plugin").chain(words).collect::<Vec<_>>().join("_").to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use haulout_guest_build::{KINDS, Project};

    use super::*;

    #[test]
    fn every_kind_and_language_makes_a_project_of_that_name_and_kind() {
        for (kind, language) in KINDS.into_iter().flat_map(|k| Language::ALL.map(|l| (k, l))) {
            if language.require_sdk_for(kind).is_err() {
                assert!(Scaffold::new("a", kind, language).is_err());
                continue;
            }
            let parent = tempfile::tempdir().unwrap();
            let dir = parent.path().join("plugin");
            let scaffold = Scaffold::new("9_Odd--name", kind, language).unwrap();
            scaffold.write(&dir).unwrap();

            let project = Project::find(dir.join("vendor/haulout-sdk")).unwrap();
            assert_eq!((project.name(), project.kind()), ("9_Odd--name", kind));
            for path in [scaffold.source(), scaffold.tests(), "wit/plugin.wit", ".gitignore"] {
                assert!(dir.join(path).exists(), "{kind} in {language:?} lacks {path}");
            }
            assert_eq!(scaffold.files["README.md"].contains("backends:"), kind == "driver");
            let mut own = scaffold.files.iter().filter(|(path, _)| !path.starts_with("vendor/"));
            assert_eq!(own.find(|(_, text)| text.contains("{{")), None);
        }
    }
}
