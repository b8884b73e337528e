//! Pushes a plugin.

use bytes::Bytes;
use haulout_api::config::Reference;
use reqwest::{
    Method,
    header::{CONTENT_LENGTH, CONTENT_TYPE},
};
use serde_json::json;

use crate::{
    Access, Error,
    layout::{Descriptor, MANIFEST, WASM_CONFIG, WASM_LAYER, digest},
    session::{Session, location},
};

/// A component, and what a registry shows of it.
pub struct Upload {
    /// The component, not compressed.
    pub component: Bytes,
    /// The name that it gives for itself.
    pub name: String,
    /// Its version.
    pub version: String,
    /// What it does.
    pub description: String,
    /// The interfaces that it imports.
    pub imports: Vec<String>,
    /// The interfaces that it exports.
    pub exports: Vec<String>,
}

/// The layout's readers require a time. A fixed one gives a component the same digest on every
/// push, so its signatures and references stay valid.
const CREATED: &str = "1970-01-01T00:00:00Z";

impl Upload {
    /// Pushes it, and returns the digest of its manifest.
    pub async fn push(&self, reference: &Reference, access: &Access) -> Result<String, Error> {
        let (config, manifest) = self.config_and_manifest();
        let push = async {
            let mut session = Session::open(reference, access, "pull,push").await?;
            for blob in [self.component.clone(), config.into()] {
                upload(&mut session, blob).await?;
            }
            let put =
                session.request(Method::PUT, &format!("manifests/{}", reference.version()))?;
            let put = put.header(CONTENT_TYPE, MANIFEST).body(manifest.clone());
            session.send(put, "repository").await?;
            Ok(digest(manifest.as_bytes()))
        };
        access.in_time(push).await
    }

    fn config_and_manifest(&self) -> (String, String) {
        let mut layer = Descriptor::of(WASM_LAYER, &self.component);
        // Tools save a layer under its title, so that must be a plain file name.
        let stem = self.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        layer.annotations.title = Some(format!("{stem}.wasm"));
        let config = json!({
            "architecture": "wasm",
            "component": {"exports": self.exports, "imports": self.imports},
            "created": CREATED,
            "layerDigests": [layer.digest],
            "os": "wasip2",
        })
        .to_string();
        let manifest = json!({
            "annotations": {
                "org.opencontainers.image.description": self.description,
                "org.opencontainers.image.version": self.version,
            },
            "config": Descriptor::of(WASM_CONFIG, config.as_bytes()),
            "layers": [layer],
            "mediaType": MANIFEST,
            "schemaVersion": 2,
        });
        (config, manifest.to_string())
    }
}

async fn upload(session: &mut Session, blob: Bytes) -> Result<(), Error> {
    let digest = digest(&blob);
    match session.send(session.request(Method::HEAD, &format!("blobs/{digest}"))?, "blob").await {
        Err(Error::NotFound(_)) => {}
        is_there => return is_there.map(drop),
    }
    let post = session.request(Method::POST, "blobs/uploads/")?.header(CONTENT_LENGTH, 0);
    let begun = session.send(post, "repository").await?;
    let mut location = location(&begun).ok_or(Error::Malformed("address for an upload"))?;
    location.query_pairs_mut().append_pair("digest", &digest);
    let put = session.request(Method::PUT, location.as_str())?;
    let put = put.header(CONTENT_TYPE, "application/octet-stream").body(blob);
    session.send(put, "upload").await.map(drop)
}
