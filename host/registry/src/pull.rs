//! Pulls a plugin: its manifest, then a signature, and only then the component.

use bytes::Bytes;
use haulout_api::config::Reference;
use reqwest::{Method, Response, header::ACCEPT};

use crate::{
    Access, Error, MAX_SIGNATURE_BYTES, Package, PublicKey, Signature,
    layout::{Descriptor, MANIFEST, Manifest, check_digest, digest},
    package::Head,
    session::{Session, blocking, read},
    signature::SIGN_PREDICATE,
};

/// What the OCI distribution specification asks clients to accept.
const MAX_MANIFEST_BYTES: u64 = 4 << 20;
/// For a list of signatures. Parts of many are kept at once, before any has been verified.
const MAX_LISTING_BYTES: u64 = 1 << 20;
/// The most signatures that are tried, of each of the two forms. The newest come first.
const MAX_SIGNATURES: usize = 32;

/// Images are accepted too, or a registry would report one as missing and not as the wrong thing.
const OTHER_MANIFESTS: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, \
    application/vnd.docker.distribution.manifest.list.v2+json";
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
const EMPTY: &str = "application/vnd.oci.empty.v1+json";

/// A plugin to pull, and the terms.
pub struct Pull<'a> {
    /// Where it is.
    pub reference: &'a Reference,
    /// One of these must have signed it, if there are any.
    pub keys: &'a [PublicKey],
    /// The largest component to accept.
    pub max_bytes: u64,
    /// An earlier pull from that repository. What has not changed is not downloaded again.
    pub known: Option<&'a Package>,
}

impl Pull<'_> {
    /// The known package, if the reference is its digest. No registry can have anything to add.
    pub fn without_registry(&self) -> Option<&Package> {
        self.trusted().filter(|known| Some(&*known.digest()) == self.reference.digest())
    }

    /// Pulls it. Every digest has been verified on success, and the signature if keys were given.
    pub async fn run(&self, access: &Access) -> Result<Package, Error> {
        let pull = async { self.over(Session::open(self.reference, access, "pull").await?).await };
        access.in_time(pull).await
    }

    fn trusted(&self) -> Option<&Package> {
        self.known.filter(|known| known.verify(self.keys).is_ok())
    }

    async fn over(&self, mut session: Session) -> Result<Package, Error> {
        let path = format!("manifests/{}", self.reference.version());
        // Registries that ration pulls do not count a HEAD.
        if let Some(known) = self.trusted().filter(|_| self.reference.digest().is_none())
            && let Ok(reply) = session.ask_for_manifest(Method::HEAD, &path).await
            && reply.headers().get("docker-content-digest").is_some_and(|d| *d == known.digest())
        {
            return Ok(known.clone());
        }
        let manifest = session.manifest(&path, MAX_MANIFEST_BYTES).await?;
        if let Some(wanted) = self.reference.digest() {
            check_digest("manifest", &manifest, wanted)?;
        }
        let manifest = text(&manifest).ok_or(Error::Malformed("manifest"))?;
        let mut head = Head { manifest, signatures: Vec::new() };
        let layer = head.layer()?;
        if !self.keys.is_empty() {
            self.find_signature(&mut session, &mut head).await?;
        }
        let has_layer =
            |known: &&Package| known.head.layer().is_ok_and(|l| l.digest == layer.digest);
        let component = match self.known.filter(has_layer) {
            Some(known) => known.component(),
            None => session.blob(&layer, "layer", self.max_bytes).await?,
        };
        Ok(Package { head, component })
    }

    /// Adds signatures until one verifies. A fault matters only if none does.
    async fn find_signature(&self, session: &mut Session, head: &mut Head) -> Result<(), Error> {
        let subject = digest(head.manifest.as_bytes());
        let mut fault = None;
        for form in [Form::Bundles, Form::Tag] {
            let mut layers = Vec::new();
            fault = fault.or(form.list(session, &subject, &mut layers).await.err());
            for layer in layers.iter().take(MAX_SIGNATURES) {
                match session.signature(layer).await {
                    Ok(signature) => head.signatures.push(signature),
                    Err(error) => fault = fault.or(Some(error)),
                }
                if head.verify(self.keys).is_ok() {
                    head.signatures.drain(..head.signatures.len() - 1);
                    return Ok(());
                }
            }
        }
        fault.map_or_else(|| Ok(head.verify(self.keys)?), Err)
    }
}

/// Where cosign puts signatures.
#[derive(Clone, Copy)]
enum Form {
    /// Version 3: each is a bundle in a manifest that refers to the subject.
    Bundles,
    /// Version 2: each is a layer under the tag `sha256-DIGEST.sig`.
    Tag,
}

impl Form {
    /// Adds the layers that may be signatures of `subject`.
    async fn list(
        self,
        session: &mut Session,
        subject: &str,
        layers: &mut Vec<Descriptor>,
    ) -> Result<(), Error> {
        let tag = format!("manifests/{}", subject.replace(':', "-"));
        if let Self::Tag = self {
            let all = session.listing(&format!("{tag}.sig")).await?.unwrap_or_default().layers;
            layers.extend(all.into_iter().rev());
            return Ok(());
        }
        // A registry without the referrers API has its clients keep the list under a tag.
        let index = match session.listing(&format!("referrers/{subject}")).await {
            Ok(Some(index)) if index.manifests.iter().flatten().any(may_be_signature) => index,
            _ => session.listing(&tag).await?.unwrap_or_default(),
        };
        let referrers = index.manifests.into_iter().flatten().rev().filter(may_be_signature);
        for referrer in referrers.take(MAX_SIGNATURES).collect::<Vec<_>>() {
            let path = format!("manifests/{}", referrer.checked_digest()?);
            let all = session.listing(&path).await?.unwrap_or_default().layers;
            layers.extend(all.into_iter().find(|layer| layer.media_type.starts_with(BUNDLE)));
        }
        Ok(())
    }
}

/// Under the tag, cosign lists a bundle with the type of its empty config and no annotations.
fn may_be_signature(referrer: &Descriptor) -> bool {
    referrer.artifact_type.as_ref().is_none_or(|kind| kind.starts_with(BUNDLE) || kind == EMPTY)
        && referrer.annotations.predicate_type.as_ref().is_none_or(|kind| kind == SIGN_PREDICATE)
}

impl Session {
    async fn ask_for_manifest(&mut self, method: Method, path: &str) -> Result<Response, Error> {
        let accepted = format!("{MANIFEST}, {OTHER_MANIFESTS}");
        self.send(self.request(method, path)?.header(ACCEPT, accepted), "tag or digest").await
    }

    async fn manifest(&mut self, path: &str, limit: u64) -> Result<Bytes, Error> {
        read(self.ask_for_manifest(Method::GET, path).await?, "manifest", limit).await
    }

    /// A manifest or an index that need not exist.
    async fn listing(&mut self, path: &str) -> Result<Option<Manifest>, Error> {
        match self.manifest(path, MAX_LISTING_BYTES).await {
            Err(Error::NotFound(_)) => Ok(None),
            json => Manifest::parse(&json?).map(Some),
        }
    }

    async fn signature(&mut self, layer: &Descriptor) -> Result<Signature, Error> {
        let blob = self.blob(layer, "signature", MAX_SIGNATURE_BYTES).await?;
        let payload = text(&blob).unwrap_or_default();
        Ok(match layer.annotations.signature.clone() {
            Some(signature) => Signature::SimpleSigning { payload, signature },
            None => Signature::Document(payload),
        })
    }

    async fn blob(
        &mut self,
        blob: &Descriptor,
        what: &'static str,
        limit: u64,
    ) -> Result<Bytes, Error> {
        if blob.size > limit {
            return Err(Error::TooLarge { what, limit });
        }
        let request = self.request(Method::GET, &format!("blobs/{}", blob.checked_digest()?))?;
        match read(self.send(request, what).await?, what, blob.size).await {
            Err(Error::TooLarge { .. }) => Err(Error::Overlong(what)),
            Ok(bytes) if (bytes.len() as u64) < blob.size => Err(Error::Truncated(what)),
            Ok(bytes) => {
                let wanted = blob.digest.clone();
                blocking(move || check_digest(what, &bytes, &wanted).map(|()| bytes)).await
            }
            Err(error) => Err(error),
        }
    }
}

fn text(bytes: &[u8]) -> Option<String> {
    str::from_utf8(bytes).ok().map(Into::into)
}
