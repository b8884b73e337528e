//! One version of a component, together with the signatures that came with it.

use std::{fs, sync::Arc};

use haulout_registry::{MAX_SIGNATURE_BYTES, Package, PublicKey, Signature, verify};
use haulout_runtime::Artifact;

use super::{
    load::Failure,
    sources::{Content, Sidecars},
};

/// A component that has been read. Nothing about it has been verified.
#[derive(Clone)]
pub(super) struct Version {
    pub artifact: Artifact,
    proof: Arc<Proof>,
}

#[derive(PartialEq)]
enum Proof {
    /// What lay beside a file or a key, and the names that it goes by.
    Beside(Vec<Signature>, [String; 2]),
    Pulled(Package),
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.proof, &other.proof)
    }
}

impl Version {
    /// Reads what is at hand. Blocks.
    pub fn read(content: &Content, sidecars: &Sidecars) -> Result<Self, Failure> {
        let artifact = match content {
            Content::Bytes(bytes) => Artifact::new(bytes.clone())?,
            Content::File(path, _) => Artifact::read(path)?,
            Content::Missing(why) => return Err(Failure::Broken(why.clone())),
        };
        let signatures = sidecars.found.iter().map(signature).collect();
        Ok(Self { artifact, proof: Arc::new(Proof::Beside(signatures, sidecars.names.clone())) })
    }

    /// Unpacks what was pulled. Blocks.
    pub fn unpack(package: Package) -> Result<Self, Failure> {
        let artifact = Artifact::new(package.component())?;
        Ok(Self { artifact, proof: Arc::new(Proof::Pulled(package)) })
    }

    /// What it came in, if it was pulled.
    pub fn package(&self) -> Option<&Package> {
        match &*self.proof {
            Proof::Pulled(package) => Some(package),
            Proof::Beside(..) => None,
        }
    }

    /// Refuses it unless one of `keys` has signed it. Blocks.
    pub fn verify(&self, keys: &[PublicKey]) -> Result<(), Failure> {
        match &*self.proof {
            Proof::Pulled(package) => package.verify(keys).map_err(|error| error.to_string()),
            Proof::Beside(signatures, [bundle, bare]) => {
                verify(keys, self.artifact.component(), signatures).map_err(|error| {
                    format!(
                        "{error}; run `cosign sign-blob --key` on the uncompressed component, and \
                         put the result beside it as {bundle} or {bare}"
                    )
                })
            }
        }
        .map_err(Failure::Broken)
    }
}

/// One that cannot be read comes out empty, and so counts as malformed.
fn signature(sidecar: &Content) -> Signature {
    let is_readable = |meta: fs::Metadata| meta.is_file() && meta.len() <= MAX_SIGNATURE_BYTES;
    let text = match sidecar {
        Content::Bytes(bytes) => String::from_utf8(bytes.to_vec()).ok(),
        Content::File(path, _) if fs::metadata(path).is_ok_and(is_readable) => {
            fs::read_to_string(path).ok()
        }
        Content::File(..) | Content::Missing(_) => None,
    };
    Signature::Document(text.unwrap_or_default())
}
