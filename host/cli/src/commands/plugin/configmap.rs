//! `haulout plugin configmap`

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use flate2::{Compression, bufread::GzEncoder};
use haulout_api::{
    config::{Grants, Limits},
    labels::is_object_name,
    names::{CONFIG_MAP, PLUGIN_LABEL, QUARANTINE_MAP, SLOTS_MAP, STATE_MAP},
};
use haulout_operator::plugins::signature_names;
use haulout_runtime::{Artifact, Compiled, Kind, Setup, wit::Need};
use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use kube::api::ObjectMeta;

use super::component;
use crate::{
    Verdict,
    connect::{Connection, object_name},
    output::{self, Format},
    sandbox::PluginPaths,
};

/// The most that a ConfigMap's values may come to.
const MAX_DATA_BYTES: usize = 1 << 20;
/// The most that an object's annotations may come to, less what `kubectl apply` adds to its copy
/// of the manifest there.
const MAX_APPLIED_BYTES: usize = (256 << 10) - 100;

#[derive(clap::Args)]
pub struct Args {
    /// A .wasm or .wasm.gz file. NAME.wasm.sig and NAME.wasm.sigstore.json beside it go in too
    file: PathBuf,
    /// What to call the ConfigMap and the plugin [default: the file's name]
    #[arg(long, value_parser = object_name)]
    name: Option<String>,
    /// Leave out the label that makes a preflight check run without an entry
    #[arg(long)]
    no_label: bool,
    /// How to print the manifest
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
    #[command(flatten)]
    paths: PluginPaths,
}

pub async fn execute(connection: &Connection, args: Args) -> anyhow::Result<Verdict> {
    let file = args.file.display().to_string();
    let artifact = Artifact::read(&args.file).map_err(|error| anyhow!("{file} {error}"))?;
    let name = args.name.unwrap_or_else(|| name_after(&args.file));
    check_name(&name)?;
    // The same key whether or not it is compressed, so that an entry outlasts a new build.
    let key = format!("{name}.wasm");
    let data = contents(&args.file, &artifact, &key)?;
    let compiled = component::compile(&file, &artifact, &args.paths).await?;

    let is_dropped = compiled.kind() == Kind::Preflight && !args.no_label;
    let metadata = ObjectMeta {
        name: Some(name.clone()),
        namespace: Some(connection.namespace().into()),
        labels: is_dropped.then(|| [(PLUGIN_LABEL.into(), "true".into())].into()),
        ..ObjectMeta::default()
    };
    let map = ConfigMap { metadata, binary_data: Some(data), ..ConfigMap::default() };
    args.output.print(&map)?;

    let entry = format!("an entry with `source: configmap:{name}/{key}`");
    if !is_dropped {
        output::note(format_args!("to run it, add {entry} to the configuration"));
    } else if let Some(lack) = lack_without_entry(&compiled).await {
        output::warning(format_args!(
            "once applied, it runs without {lack}, and may hold every drain; add {entry} first, \
             or pass --no-label"
        ));
    }
    if serde_json::to_vec(&map)?.len() > MAX_APPLIED_BYTES {
        output::warning(
            "apply it with `kubectl apply --server-side`; a plain apply keeps a copy of the \
             manifest in an annotation, which cannot be larger than 256 KiB",
        );
    }
    Ok(Verdict::Yes)
}

/// The file's name without its endings, in the letters that a ConfigMap's name may have.
fn name_after(file: &Path) -> String {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.trim_end_matches(".gz").trim_end_matches(".wasm");
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}

fn check_name(name: &str) -> anyhow::Result<()> {
    ensure!(
        is_object_name(name) && name.len() <= 63,
        "{name:?} cannot name a plugin; pass --name with up to 63 lowercase letters, digits and -"
    );
    ensure!(
        ![CONFIG_MAP, STATE_MAP, SLOTS_MAP, QUARANTINE_MAP].contains(&name),
        "the ConfigMap {name} is Haulout's own, and would be overwritten; pass another --name"
    );
    Ok(())
}

/// The component under `key`, and its signatures beside it.
fn contents(
    file: &Path,
    artifact: &Artifact,
    key: &str,
) -> anyhow::Result<BTreeMap<String, ByteString>> {
    let mut data = BTreeMap::from([(key.to_owned(), ByteString(smallest(artifact.component())?))]);
    let beside_file = signature_names(&file.to_string_lossy());
    for (path, key) in beside_file.iter().zip(signature_names(key)) {
        match File::open(path).and_then(up_to_the_limit) {
            Ok(signature) => data.extend([(key, ByteString(signature))]),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error).context(format!("cannot read {path}")),
        }
    }
    ensure!(
        data.values().map(|bytes| bytes.0.len()).sum::<usize>() <= MAX_DATA_BYTES,
        "{} is too large for a ConfigMap, which holds 1 MiB, even with gzip; put it in a registry \
         with `haulout plugin push`, or in a volume that the operator mounts as --plugin-dir",
        file.display()
    );
    Ok(data)
}

/// The bytes as gzip, if that is smaller. Gzip that cannot fit a ConfigMap is cut short.
fn smallest(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let gzip = up_to_the_limit(GzEncoder::new(bytes, Compression::best()))?;
    Ok(if gzip.len() < bytes.len() { gzip } else { bytes.into() })
}

fn up_to_the_limit(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_DATA_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// What a check needs that only an entry can give it.
async fn lack_without_entry(compiled: &Compiled) -> Option<&'static str> {
    let (limits, grants) = (Limits::default(), Grants { log: true, ..Grants::default() });
    let setup =
        Setup { name: String::new(), settings: "{}".into(), limits, grants, read_only: false };
    if compiled.configure(setup).await.is_err() {
        return Some("the settings that it needs");
    }
    let needs = &compiled.descriptor().needs;
    needs.iter().any(|need| *need != Need::Log).then_some("the grants that it needs")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_name_becomes_a_config_maps() {
        for (file, name) in [
            ("dist/tickets.wasm", "tickets"),
            ("My_Check (2).WASM.gz", "my-check-2"),
            ("gpu-1.2.wasm", "gpu-1-2"),
        ] {
            assert_eq!(name_after(Path::new(file)), name);
        }
        for file in ["検査.wasm", "haulout.wasm", "haulout-slots.wasm", &"a".repeat(64)] {
            assert!(check_name(&name_after(Path::new(file))).is_err(), "{file}");
        }
    }
}
