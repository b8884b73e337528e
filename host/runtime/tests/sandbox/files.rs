//! Read-only directories.

use std::{fs, os::unix::fs::symlink, process::Command};

use haulout_api::units::ByteSize;
use haulout_runtime::{Fault, Options};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Probe, ask, assert_mentions};

/// A files directory that holds `granted/` and, beside it, a file that is not.
async fn setup() -> (TempDir, Probe) {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir_all(root.path().join("granted/folder")).unwrap();
    fs::write(root.path().join("granted/folder/note"), "hello").unwrap();
    fs::write(root.path().join("private"), "not for plugins").unwrap();
    let probe = Probe::with(Options { files_dir: Some(root.path().into()), ..Options::default() });
    (root, probe.await.granted(grant("granted")))
}

fn grant(path: &str) -> Value {
    json!({"files": [{"name": "data", "path": path}]})
}

fn reading(path: &str) -> Value {
    json!({"act": "read-file", "files": {"path": path}})
}

#[tokio::test]
async fn regular_files_are_read_and_folders_listed() {
    let (root, probe) = setup().await;
    let pipe = root.path().join("granted/a-pipe");
    assert!(Command::new("mkfifo").arg(pipe).status().unwrap().success());

    assert_eq!(probe.run(reading("folder/note")).await.unwrap(), "hello");
    assert_eq!(probe.act("list-files").await.unwrap(), "a-pipe,folder");
    assert_mentions(probe.run(reading("absent")).await.unwrap(), "NotFound");
    for path in ["folder", "a-pipe"] {
        assert_mentions(probe.run(reading(path)).await.unwrap(), "not a regular file");
    }
    assert!(probe.call(reading("absent")).await.reads.unwatchable);
}

#[tokio::test]
async fn no_path_or_symlink_leads_outside() {
    let (root, probe) = setup().await;
    let private = root.path().join("private");
    symlink("../private", root.path().join("granted/relative")).unwrap();
    symlink(&private, root.path().join("granted/absolute")).unwrap();
    symlink("..", root.path().join("granted/up")).unwrap();

    for path in ["../private", private.to_str().unwrap(), "relative", "absolute", "up/private"] {
        let read = probe.run(reading(path)).await;
        assert!(matches!(read, Err(Fault::Escape { .. })), "{path}: {read:?}");
    }
    let listing = probe.run(json!({"act": "list-files", "files": {"path": "up"}})).await;
    assert!(matches!(listing, Err(Fault::Escape { .. })), "{listing:?}");

    // Nor does a grant lead out of the files directory.
    let options = Options { files_dir: Some(root.path().join("granted")), ..Options::default() };
    let read = Probe::with(options).await.granted(grant("up")).run(reading("private")).await;
    assert!(matches!(read, Err(Fault::Directory { .. })), "{read:?}");
}

#[tokio::test]
async fn a_mounted_volume_is_followed_through_its_updates() {
    let (root, probe) = setup().await;
    let volume = root.path().join("volume");
    let publish = |revision: &str| {
        let folder = format!("..{revision}");
        fs::create_dir_all(volume.join(&folder)).unwrap();
        fs::write(volume.join(&folder).join("key"), revision).unwrap();
        symlink(&folder, volume.join("..data_tmp")).unwrap();
        fs::rename(volume.join("..data_tmp"), volume.join("..data")).unwrap();
    };
    publish("first");
    symlink("..data/key", volume.join("key")).unwrap();

    let probe = probe.granted(grant("volume"));
    let plugin = probe.configure(json!({"files": {"path": "key"}})).await;
    assert_eq!(ask(&plugin, "read-file").await.unwrap(), "first");
    publish("second");
    assert_eq!(ask(&plugin, "read-file").await.unwrap(), "second");
    assert_eq!(probe.act("list-files").await.unwrap(), "key");
}

#[tokio::test]
async fn a_file_larger_than_the_memory_limit_is_not_read() {
    let (root, probe) = setup().await;
    fs::File::create(root.path().join("granted/large")).unwrap().set_len(5 << 20).unwrap();
    let read = probe.limited("memory", "4Mi").run(reading("large")).await;
    assert_eq!(read, Err(Fault::Input(ByteSize::mib(4))));
}

#[tokio::test]
async fn a_missing_directory_never_passes_for_a_missing_file() {
    let (_root, probe) = setup().await;
    let unmounted = probe.granted(grant("unmounted")).run(reading("freeze")).await;
    assert!(matches!(unmounted, Err(Fault::Directory { .. })), "{unmounted:?}");

    let unoffered = Probe::new().await.granted(grant("granted")).run(reading("freeze")).await;
    assert_mentions(unoffered.unwrap_err(), "none are on offer; pass --files-dir");
}
