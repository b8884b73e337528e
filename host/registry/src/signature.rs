//! Verifies what cosign writes, with public keys alone: no certificate, no transparency log.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{PublicKey, layout::digest};

/// The most that is read of a signature.
pub const MAX_SIGNATURE_BYTES: u64 = 256 << 10;

/// What `cosign sign` attests. Any other statement, such as a bill of materials or a scan's result,
/// says something about an artifact without approving it.
pub(crate) const SIGN_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
const IN_TOTO: &str = "application/vnd.in-toto+json";

/// A signature as it was found. It proves nothing until it is given to [`verify`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Signature {
    /// A bundle, or a signature alone in base64.
    Document(String),
    /// A layer of a `.sig` tag.
    SimpleSigning {
        /// The JSON that was signed, which names a digest.
        payload: String,
        /// The signature, in base64.
        signature: String,
    },
}

/// Why something is not trusted. Each reads as a sentence after that thing's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum SignatureError {
    /// There is no signature.
    #[error("is not signed")]
    Unsigned,
    /// There is one that cannot be read.
    #[error("has a signature in no form that cosign writes")]
    Malformed,
    /// No key verifies it. A bare signature cannot tell which of the two happened.
    #[error("was signed with another key, or was changed after it was signed")]
    Unverified,
    /// A trusted key has signed something, but not this.
    #[error("has a signature that was made for something else")]
    OtherSubject,
}

/// Succeeds if one of `keys` has signed `subject`, and otherwise reports the nearest miss.
pub fn verify(
    keys: &[PublicKey],
    subject: &[u8],
    signatures: &[Signature],
) -> Result<(), SignatureError> {
    let mut nearest = SignatureError::Unsigned;
    for signature in signatures {
        match signature
            .read()
            .ok_or(SignatureError::Malformed)
            .and_then(|s| s.verify(keys, subject))
        {
            Ok(()) => return Ok(()),
            Err(miss) => nearest = nearest.max(miss),
        }
    }
    Err(nearest)
}

/// A signature, decoded.
struct Signed {
    /// What was signed, unless that was the subject itself.
    claim: Option<Claim>,
    signature: Vec<u8>,
}

struct Claim {
    message: Vec<u8>,
    /// The digests that the message approves.
    approves: Vec<String>,
}

impl Signature {
    fn read(&self) -> Option<Signed> {
        let (claim, signature) = match self {
            Self::SimpleSigning { payload, signature } => {
                (Some(Claim::simple(payload)?), decode(signature)?)
            }
            Self::Document(text) => match serde_json::from_str::<Value>(text).as_ref() {
                Err(_) => (None, decode(text)?),
                Ok(bundle) if let Some(envelope) = bundle.get("dsseEnvelope") => (
                    Some(Claim::enveloped(envelope)?),
                    decode(envelope["signatures"][0]["sig"].as_str()?)?,
                ),
                Ok(bundle) => {
                    let signature = bundle["messageSignature"]["signature"].as_str();
                    (None, decode(signature.or(bundle["base64Signature"].as_str())?)?)
                }
            },
        };
        Some(Signed { claim, signature })
    }
}

impl Signed {
    fn verify(&self, keys: &[PublicKey], subject: &[u8]) -> Result<(), SignatureError> {
        let message = self.claim.as_ref().map_or(subject, |claim| &claim.message);
        if !keys.iter().any(|key| key.verifies(message, &self.signature)) {
            return Err(SignatureError::Unverified);
        }
        match &self.claim {
            Some(claim) if !claim.approves.contains(&digest(subject)) => {
                Err(SignatureError::OtherSubject)
            }
            _ => Ok(()),
        }
    }
}

impl Claim {
    /// The repository that it also names is ignored, as by cosign, so that a mirror's copy verifies.
    fn simple(payload: &str) -> Option<Self> {
        let critical = &serde_json::from_str::<Value>(payload).ok()?["critical"];
        let digest = critical["image"]["docker-manifest-digest"].as_str()?;
        (critical["type"] == "cosign container image signature")
            .then(|| Self { message: payload.into(), approves: vec![digest.into()] })
    }

    /// An in-toto statement in a DSSE envelope, whose signature covers the payload and its type.
    fn enveloped(envelope: &Value) -> Option<Self> {
        let payload = decode(envelope["payload"].as_str()?)?;
        let statement: Value = serde_json::from_slice(&payload).ok()?;
        let approves = (statement["subject"].as_array()?.iter())
            .filter(|_| statement["predicateType"] == SIGN_PREDICATE)
            .filter_map(|subject| Some(format!("sha256:{}", subject["digest"]["sha256"].as_str()?)))
            .collect();
        let head = format!("DSSEv1 {} {IN_TOTO} {} ", IN_TOTO.len(), payload.len());
        Some(Self { message: [head.as_bytes(), &payload].concat(), approves })
    }
}

fn decode(base64: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(base64.trim()).ok().filter(|bytes| !bytes.is_empty())
}
