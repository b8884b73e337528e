//! A pulled plugin, with what it takes to verify it again without the registry.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::{
    Error, PublicKey, Signature, SignatureError,
    layout::{Descriptor, Manifest, check_digest, digest},
    verify,
};

/// More than a component, its manifest and its signatures can come to.
const MAX_FILE_BYTES: u64 = 128 << 20;

/// A manifest, the component that it names, and its signatures.
///
/// The component always has the digest that the manifest gives, so to verify one is to verify both.
#[derive(Clone)]
pub struct Package {
    pub(crate) head: Head,
    pub(crate) component: Bytes,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Head {
    pub manifest: String,
    pub signatures: Vec<Signature>,
}

impl PartialEq for Package {
    fn eq(&self, other: &Self) -> bool {
        self.head == other.head
    }
}

impl Package {
    /// The component.
    pub fn component(&self) -> Bytes {
        self.component.clone()
    }

    /// The digest of the manifest, which is what references and signatures name.
    pub fn digest(&self) -> String {
        digest(self.head.manifest.as_bytes())
    }

    /// Succeeds if one of `keys` has signed it, or if there are no keys.
    pub fn verify(&self, keys: &[PublicKey]) -> Result<(), SignatureError> {
        self.head.verify(keys)
    }

    /// Replaces a file with a line of JSON followed by the component, whole or not at all. Blocks.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        for part in [&serde_json::to_vec(&self.head)?[..], b"\n", &self.component] {
            file.write_all(part)?;
        }
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    }

    /// Reads what [`Package::save`] wrote. `None` if it is missing or damaged. Blocks.
    pub fn restore(path: &Path) -> Option<Self> {
        let mut bytes = Vec::new();
        File::open(path).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
        let end = bytes.iter().position(|&byte| byte == b'\n')?;
        let head: Head = serde_json::from_slice(&bytes[..end]).ok()?;
        let component = Bytes::from(bytes).slice(end + 1..);
        check_digest("layer", &component, &head.layer().ok()?.digest).ok()?;
        Some(Self { head, component })
    }
}

impl Head {
    pub fn layer(&self) -> Result<Descriptor, Error> {
        Manifest::parse(self.manifest.as_bytes())?.component()
    }

    pub fn verify(&self, keys: &[PublicKey]) -> Result<(), SignatureError> {
        if keys.is_empty() {
            return Ok(());
        }
        verify(keys, self.manifest.as_bytes(), &self.signatures)
    }
}
