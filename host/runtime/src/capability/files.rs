//! The `files` interface: read-only directories, by grant.

use std::{
    io::{self, Read},
    path::{Component, Path},
};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use haulout_api::config::FilesGrant;

use super::{BadGrant, Host};
use crate::{
    Fault,
    text::excerpt,
    wit::imports::files::{self, Error},
};

pub(super) fn validate(grant: FilesGrant) -> Result<FilesGrant, BadGrant> {
    if descends(&grant.path) {
        return Ok(grant);
    }
    let path = grant.path;
    let message =
        format!("{path:?} is not below --files-dir; write it relative to that, without `..`");
    Err(BadGrant::new("path", message))
}

impl files::Host for Host {
    async fn read(
        &mut self,
        directory: String,
        path: String,
    ) -> wasmtime::Result<Result<Vec<u8>, Error>> {
        self.in_directory(directory, path, read_file).await
    }

    async fn list(
        &mut self,
        directory: String,
        path: String,
    ) -> wasmtime::Result<Result<Vec<String>, Error>> {
        self.in_directory(directory, path, list_folder).await
    }
}

impl Host {
    /// Runs `read` on a blocking thread, confined to the directory that was granted as `name`.
    async fn in_directory<T: Send + 'static>(
        &mut self,
        name: String,
        path: String,
        read: fn(&Dir, &Path, usize) -> io::Result<T>,
    ) -> wasmtime::Result<Result<T, Error>> {
        self.scope("files")?;
        let grant = self.access.directories.iter().find(|grant| grant.name == name);
        let granted = grant.ok_or_else(|| not_granted(&name))?.path.clone();
        if !descends(&path) {
            return Err(escape(name, &path).into());
        }
        let root = self.access.options.files_dir.clone().ok_or(Fault::NoFilesDir)?;
        let limit = self.limits().memory;
        self.reads.unwatchable = true;

        let task = tokio::task::spawn_blocking(move || {
            // Opened afresh, because a mounted volume is updated by swapping a symlink. Failing
            // here is a fault: `not-found` would let a missing mount pass for an absent file.
            let directory = Dir::open_ambient_dir(root, cap_std::ambient_authority())
                .and_then(|root| root.open_dir(or_itself(&granted)))
                .map_err(|error| Fault::Directory { path: granted, cause: error.to_string() })?;
            match read(&directory, or_itself(&path), limit.get()) {
                Ok(contents) => Ok(Ok(contents)),
                Err(error) => match (error.kind(), error.raw_os_error()) {
                    (io::ErrorKind::NotFound, _) => Ok(Err(Error::NotFound)),
                    (io::ErrorKind::FileTooLarge, _) => Err(Fault::Input(limit)),
                    // The refusal is cap-std's own, not the kernel's: a symlink leads outside.
                    (io::ErrorKind::PermissionDenied, None) => Err(escape(name, &path)),
                    _ => Ok(Err(Error::Failed(error.to_string()))),
                },
            }
        });
        Ok(task.await??)
    }
}

fn read_file(directory: &Dir, path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    // Without the flag, opening a named pipe would wait for a writer.
    let nonblocking = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
    let file =
        directory.open_with(path, OpenOptions::new().read(true).custom_flags(nonblocking))?;
    let (metadata, limit) = (file.metadata()?, limit as u64);
    if !metadata.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let mut contents = Vec::new();
    // Measured twice, because a file can grow.
    if metadata.len() > limit
        || file.take(limit.saturating_add(1)).read_to_end(&mut contents)? as u64 > limit
    {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(contents)
}

fn list_folder(directory: &Dir, path: &Path, mut room: usize) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in directory.read_dir(path)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        // The kubelet reserves such names for the bookkeeping of a mounted volume.
        if !name.starts_with("..") {
            let size = size_of::<String>() + name.len();
            room = room.checked_sub(size).ok_or(io::ErrorKind::FileTooLarge)?;
            names.push(name);
        }
    }
    names.sort_unstable();
    Ok(names)
}

fn descends(path: &str) -> bool {
    Path::new(path)
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

fn or_itself(path: &str) -> &Path {
    Path::new(if path.is_empty() { "." } else { path })
}

fn not_granted(name: &str) -> Fault {
    let name = excerpt(name);
    Fault::NotGranted {
        action: format!("read the directory {name:?}"),
        capability: "files",
        grant: format!("{{name: {name:?}, path: PATH}}"),
    }
}

fn escape(grant: String, path: &str) -> Fault {
    let fix = "use a relative path without `..`, and no symlink to the outside";
    Fault::Escape { grant, path: excerpt(path), fix }
}
