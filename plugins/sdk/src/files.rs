//! Reads files from directories, granted by name. Paths are relative to the directory.

use anyhow::anyhow;

use crate::bindings::wit::files::Error;
use crate::{Context, Result, imports};

/// The contents of a file, or `None` if there is no such file.
pub fn read(directory: &str, path: &str) -> Result<Option<Vec<u8>>> {
    found(imports::files::read(directory, path), directory, path)
}

/// The text of a UTF-8 file, or `None` if there is no such file.
pub fn read_to_string(directory: &str, path: &str) -> Result<Option<String>> {
    let text = read(directory, path)?.map(String::from_utf8).transpose();
    text.with_context(|| format!("`{path}` in directory `{directory}` is not UTF-8"))
}

/// The sorted names in a folder, or `None` if there is no such folder. `""` is the directory itself.
pub fn list(directory: &str, path: &str) -> Result<Option<Vec<String>>> {
    found(imports::files::list(directory, path), directory, path)
}

fn found<T>(outcome: Result<T, Error>, directory: &str, path: &str) -> Result<Option<T>> {
    match outcome {
        Ok(contents) => Ok(Some(contents)),
        Err(Error::NotFound) => Ok(None),
        Err(Error::Failed(cause)) => {
            Err(anyhow!("cannot read `{path}` in directory `{directory}`: {cause}"))
        }
    }
}
