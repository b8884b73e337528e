//! What cargo knows about the workspace around a crate.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::toolchain;

/// A workspace, seen from one of its manifests.
pub struct Workspace {
    entry: PathBuf,
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    workspace_root: PathBuf,
    target_directory: PathBuf,
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
}

impl Workspace {
    /// Reads the workspace of the crate at `path`, its folder or its `Cargo.toml`.
    pub fn around(path: &Path) -> Result<Self> {
        let entry = if path.is_dir() { path.join("Cargo.toml") } else { path.to_owned() };
        let entry =
            entry.canonicalize().with_context(|| format!("cannot read {}", entry.display()))?;
        let output = toolchain::active_cargo()
            .args(["metadata", "--no-deps", "--format-version=1", "--manifest-path"])
            .arg(&entry)
            // Cargo reads its configuration, and so the target directory, from where it runs.
            .current_dir(entry.parent().unwrap_or(&entry))
            .stderr(Stdio::inherit())
            .output()
            .context(toolchain::NO_CARGO)?;
        ensure!(output.status.success(), "cargo cannot load {}", entry.display());
        Ok(Self { entry, metadata: serde_json::from_slice(&output.stdout)? })
    }

    pub fn root(&self) -> &Path {
        &self.metadata.workspace_root
    }

    pub fn target_dir(&self) -> &Path {
        &self.metadata.target_directory
    }

    pub fn manifest(&self) -> PathBuf {
        self.root().join("Cargo.toml")
    }

    pub fn lock_file(&self) -> PathBuf {
        self.root().join("Cargo.lock")
    }

    /// The name of the package that the workspace was entered by.
    pub fn package(&self) -> Result<&str> {
        let package = self.metadata.packages.iter().find(|p| p.manifest_path == self.entry);
        package.map(|package| package.name.as_str()).with_context(|| {
            format!("{} has no [package]: name the plugin's own folder", self.entry.display())
        })
    }

    pub fn manifest_of(&self, name: &str) -> Result<&Path> {
        let package = self.metadata.packages.iter().find(|package| package.name == name);
        package.map(|package| package.manifest_path.as_path()).with_context(|| {
            format!("{name} is not among the members of {}", self.manifest().display())
        })
    }

    /// The profile to build guests with.
    pub fn profile(&self) -> Result<&'static str> {
        let manifest = fs::read_to_string(self.manifest())?;
        let has_guest = manifest.lines().any(|line| line.trim().starts_with("[profile.guest]"));
        Ok(if has_guest { "guest" } else { "release" })
    }
}
