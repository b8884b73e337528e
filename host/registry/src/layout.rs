//! The CNCF Wasm OCI artifact layout: a manifest, a config, and the component as its only layer.

use haulout_api::config::Reference;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Error;

pub(crate) const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub(crate) const WASM_CONFIG: &str = "application/vnd.wasm.config.v0+json";
pub(crate) const WASM_LAYER: &str = "application/wasm";

/// The digest of some bytes, as registries write it.
pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}

/// What we read of a manifest, or of an index of manifests.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Manifest {
    pub layers: Vec<Descriptor>,
    /// Some registries write `null` for none.
    pub manifests: Option<Vec<Descriptor>>,
}

/// Points at a blob or a manifest.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Descriptor {
    pub media_type: String,
    pub digest: String,
    pub size: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub artifact_type: Option<String>,
    #[serde(default, skip_serializing_if = "Annotations::has_no_title")]
    pub annotations: Annotations,
}

/// The annotations that we use. A map of them all could take many times a manifest's size.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Annotations {
    #[serde(rename = "org.opencontainers.image.title")]
    pub title: Option<String>,
    #[serde(rename = "dev.cosignproject.cosign/signature", skip_serializing)]
    pub signature: Option<String>,
    #[serde(rename = "dev.sigstore.bundle.predicateType", skip_serializing)]
    pub predicate_type: Option<String>,
}

impl Annotations {
    fn has_no_title(&self) -> bool {
        self.title.is_none()
    }
}

impl Manifest {
    pub fn parse(json: &[u8]) -> Result<Self, Error> {
        serde_json::from_slice(json).map_err(|_| Error::Malformed("manifest"))
    }

    /// The layer that is the component. The config is not consulted: the component has the last
    /// word on what it is, and tools other than ours often push an empty one.
    pub fn component(self) -> Result<Descriptor, Error> {
        if self.manifests.is_some() {
            return Err(Error::NotWasm("it is an index of images"));
        }
        let mut layers = self.layers.into_iter().filter(|layer| layer.media_type == WASM_LAYER);
        match (layers.next(), layers.next()) {
            (Some(layer), None) => Ok(layer),
            (None, _) => Err(Error::NotWasm("no layer has the type application/wasm")),
            _ => Err(Error::NotWasm("several layers have the type application/wasm")),
        }
    }
}

impl Descriptor {
    pub fn of(media_type: &str, bytes: &[u8]) -> Self {
        Self {
            media_type: media_type.into(),
            digest: digest(bytes),
            size: bytes.len() as u64,
            artifact_type: None,
            annotations: Annotations::default(),
        }
    }

    /// Its digest, if that is safe in a URL and one that we can verify.
    pub fn checked_digest(&self) -> Result<&str, Error> {
        Reference::is_digest(&self.digest)
            .then_some(&*self.digest)
            .ok_or(Error::Malformed("digest"))
    }
}

/// Refuses bytes that do not have the digest that was asked for.
pub(crate) fn check_digest(what: &'static str, bytes: &[u8], wanted: &str) -> Result<(), Error> {
    match digest(bytes) {
        found if found == wanted => Ok(()),
        found => Err(Error::WrongDigest { what, found, wanted: wanted.into() }),
    }
}
