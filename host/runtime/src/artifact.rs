//! A component's bytes: unpacked, checked for the common accidents, and hashed.

use std::{
    fmt,
    fs::File,
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::Arc,
};

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use sha2::{Digest, Sha256};

use crate::LoadError;

/// A component of this size or more is refused. It is counted after gzip is undone.
pub const MAX_COMPONENT_BYTES: usize = 64 << 20;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const WASM_MAGIC: &[u8] = b"\0asm";

/// Bytes that look like a whole WebAssembly component.
#[derive(Clone)]
pub struct Artifact {
    component: Bytes,
    digest: Arc<str>,
    gzip_digest: Option<Arc<str>>,
}

impl Artifact {
    /// Accepts a component, plain or gzip. Blocks while it inflates and hashes.
    pub fn new(bytes: Bytes) -> Result<Self, LoadError> {
        check_size(bytes.len() as u64)?;
        let (component, gzip_digest) = if bytes.starts_with(GZIP_MAGIC) {
            (gunzip(&bytes)?, Some(sha256(&bytes)))
        } else {
            (bytes, None)
        };
        check_outline(&component)?;
        Ok(Self { digest: sha256(&component), component, gzip_digest })
    }

    /// Reads a regular file, following symlinks. Blocks.
    pub fn read(path: &Path) -> Result<Self, LoadError> {
        let unreadable = |error: io::Error| LoadError::Unreadable(error.to_string());
        // Without the flag, opening a named pipe would wait for a writer.
        let nonblocking = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
        let file = (File::options().read(true).custom_flags(nonblocking).open(path))
            .map_err(unreadable)?;
        let metadata = file.metadata().map_err(unreadable)?;
        if !metadata.is_file() {
            return Err(LoadError::NotAFile);
        }
        check_size(metadata.len())?;
        Self::new(read_up_to_limit(file).map_err(unreadable)?)
    }

    /// The SHA-256 of the component, in lowercase hex. Gzip does not change it.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// Whether `pin` is the SHA-256 of the component, or of the gzip that it came in.
    pub fn matches_pin(&self, pin: &str) -> bool {
        let matches = |digest: &str| digest.eq_ignore_ascii_case(pin);
        matches(&self.digest) || self.gzip_digest.as_deref().is_some_and(matches)
    }

    /// The size of the component in bytes.
    #[expect(clippy::len_without_is_empty, reason = "an artifact is never empty")]
    pub fn len(&self) -> usize {
        self.component.len()
    }

    /// The component itself, with gzip undone.
    pub fn component(&self) -> &Bytes {
        &self.component
    }
}

impl fmt::Debug for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Artifact").field("digest", &self.digest).finish_non_exhaustive()
    }
}

fn sha256(bytes: &[u8]) -> Arc<str> {
    format!("{:x}", Sha256::digest(bytes)).into()
}

fn check_size(size: u64) -> Result<(), LoadError> {
    if size < MAX_COMPONENT_BYTES as u64 { Ok(()) } else { Err(LoadError::TooLarge) }
}

fn read_up_to_limit(reader: impl Read) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    reader.take(MAX_COMPONENT_BYTES as u64).read_to_end(&mut bytes)?;
    bytes.shrink_to_fit();
    Ok(bytes.into())
}

fn gunzip(gzip: &[u8]) -> Result<Bytes, LoadError> {
    let bytes =
        read_up_to_limit(MultiGzDecoder::new(gzip)).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => LoadError::Truncated,
            _ => LoadError::Gzip(error.to_string()),
        })?;
    check_size(bytes.len() as u64)?;
    Ok(bytes)
}

/// Checks the header, and that the last section is whole. The compiler validates the rest.
fn check_outline(bytes: &[u8]) -> Result<(), LoadError> {
    let mut sections = match bytes.strip_prefix(WASM_MAGIC) {
        // Two bytes of version, then two that tell a module from a component.
        Some([_, _, 1, 0, sections @ ..]) => sections,
        Some([_, _, 0, 0, ..]) => return Err(LoadError::CoreModule),
        Some([_, _, _, _, ..]) => return Err(LoadError::NotWasm),
        Some(_) => return Err(LoadError::Truncated),
        None if bytes.is_empty() => return Err(LoadError::Empty),
        None if WASM_MAGIC.starts_with(bytes) => return Err(LoadError::Truncated),
        None => return Err(LoadError::NotWasm),
    };
    while let [_id, rest @ ..] = sections {
        sections = skip_sized(rest).ok_or(LoadError::Truncated)?;
    }
    Ok(())
}

/// What follows a LEB128 size and that many bytes.
fn skip_sized(bytes: &[u8]) -> Option<&[u8]> {
    let last = bytes.iter().take(5).position(|byte| byte & 0x80 == 0)?;
    let (size, rest) = bytes.split_at(last + 1);
    rest.get(size.iter().rfold(0, |size, byte| size << 7 | usize::from(byte & 0x7f))..)
}
