//! Lists the templates, the WIT and the SDKs for the library to embed, each from its one source.
//!
//! Every file goes into a layer, `KIND/LANGUAGE`, either part of which may be `any`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use toml::{Table, Value};

const SDK: &str = "vendor/haulout-sdk";

fn main() -> Result<()> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let mut files = Vec::new();
    for (source, destination) in [
        ("plugins/scaffold/templates", String::new()),
        ("wit", "any/any/wit/".into()),
        ("plugins/sdk/src", format!("any/rust/{SDK}/src/")),
        ("plugins/sdk-python", format!("any/python/{SDK}/")),
        ("plugins/sdk-js", format!("any/js/{SDK}/")),
    ] {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
        collect(&root.join(source), &destination, &mut files)?;
    }
    let read = |path: &str| {
        println!("cargo::rerun-if-changed={}", root.join(path).display());
        fs::read_to_string(root.join(path)).with_context(|| format!("cannot read {path}"))
    };
    let manifest =
        standalone(read("plugins/sdk/Cargo.toml")?.parse()?, &read("Cargo.toml")?.parse()?);
    files.push((format!("any/rust/{SDK}/Cargo.toml"), manifest.to_string()));
    files.push(("any/rust/Cargo.lock".into(), sdk_lock(read("Cargo.lock")?.parse()?)?.to_string()));
    files.push((format!("any/any/{SDK}/LICENSE"), read("LICENSE")?));
    files.sort();
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("files.rs"), format!("&{files:?}"))?)
}

fn collect(dir: &Path, prefix: &str, files: &mut Vec<(String, String)>) -> Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        let is_hidden = name.starts_with('.') && path.extension().is_none_or(|end| end != "in");
        if is_hidden || name == "__pycache__" || name == "node_modules" {
            continue;
        }
        if path.is_dir() {
            collect(&path, &format!("{prefix}{name}/"), files)?;
        } else {
            let text = fs::read_to_string(&path).with_context(|| path.display().to_string())?;
            files.push((format!("{prefix}{name}"), text));
        }
    }
    Ok(())
}

/// The SDK's manifest, with all that it inherits from the workspace written out.
fn standalone(mut manifest: Table, root: &Table) -> Table {
    manifest.remove("lints");
    inherit(&mut manifest, &root["workspace"]);
    manifest
}

fn inherit(table: &mut Table, workspace: &Value) {
    for (key, value) in table {
        let Value::Table(own) = value else { continue };
        if own.remove("workspace").is_none() {
            inherit(own, workspace);
        } else if let Some(field) = workspace["package"].get(key) {
            *value = field.clone();
        } else {
            let mut dependency = match workspace["dependencies"][key].clone() {
                Value::Table(dependency) => dependency,
                version => Table::from_iter([("version".into(), version)]),
            };
            let features = [dependency.remove("features"), own.remove("features")];
            let features: Vec<_> =
                features.iter().flat_map(|f| list(f.as_ref())).cloned().collect();
            if !features.is_empty() {
                dependency.insert("features".into(), features.into());
            }
            own.extend(dependency);
        }
    }
}

/// The part of our lock file that the SDK needs, so that a plugin starts from tested versions.
fn sdk_lock(mut lock: Table) -> Result<Table> {
    let packages = list(lock.get("package"));
    let (mut needed, mut pending) = (BTreeSet::new(), vec!["haulout-sdk"]);
    while let Some(id) = pending.pop() {
        // A name, and a version if there are several.
        let is_meant = |package: &Value| {
            let fields = ["name", "version"].map(|key| package[key].as_str());
            id.split(' ').zip(fields).all(|(part, field)| Some(part) == field)
        };
        let index =
            packages.iter().position(is_meant).with_context(|| format!("{id} is unlocked"))?;
        if needed.insert(index) {
            pending
                .extend(list(packages[index].get("dependencies")).iter().filter_map(Value::as_str));
        }
    }
    let needed: Vec<_> = needed.into_iter().map(|index| packages[index].clone()).collect();
    lock.insert("package".into(), needed.into());
    Ok(lock)
}

fn list(value: Option<&Value>) -> &[Value] {
    value.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}
