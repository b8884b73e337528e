//! The public keys that cosign's signatures are verified with.

use base64::{Engine, prelude::BASE64_STANDARD};
use rustls::pki_types::{SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, pem::PemObject};
use serde::{Deserialize, Serialize};
use webpki::{RawPublicKeyEntity, ring};

/// With a P-384 key, cosign 2 hashes with SHA-256 and cosign 3 with SHA-384.
static ALGORITHMS: [&dyn SignatureVerificationAlgorithm; 4] = [
    ring::ECDSA_P256_SHA256,
    ring::ECDSA_P384_SHA256,
    ring::ECDSA_P384_SHA384,
    ring::RSA_PKCS1_2048_8192_SHA256,
];

/// An ECDSA P-256, ECDSA P-384 or RSA public key. It is stored as PEM text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey(SubjectPublicKeyInfoDer<'static>);

/// Why some text is not a public key. It quotes none of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    /// It is the other half of the pair.
    #[error("that is a private key; give the public one, which cosign calls cosign.pub")]
    Private,
    /// It has no key, or a damaged one.
    #[error("expected PEM text from -----BEGIN PUBLIC KEY----- on, as in cosign.pub")]
    Malformed,
    /// It is of a type that we cannot verify with.
    #[error("only ECDSA P-256, ECDSA P-384 and RSA keys work; run `cosign generate-key-pair`")]
    Unsupported,
}

impl PublicKey {
    /// Every key in PEM text, of which there must be one at least.
    pub fn parse_all(pem: &str) -> Result<Vec<Self>, KeyError> {
        if pem.contains("PRIVATE KEY") {
            return Err(KeyError::Private);
        }
        // Text pasted from a YAML file is often indented.
        let pem = pem.lines().map(str::trim).collect::<Vec<_>>().join("\n");
        let keys = SubjectPublicKeyInfoDer::pem_slice_iter(pem.as_bytes())
            .map(|der| Self::new(der.map_err(|_| KeyError::Malformed)?))
            .collect::<Result<Vec<_>, _>>()?;
        if keys.is_empty() { Err(KeyError::Malformed) } else { Ok(keys) }
    }

    fn new(der: SubjectPublicKeyInfoDer<'static>) -> Result<Self, KeyError> {
        let key = RawPublicKeyEntity::try_from(&der).map_err(|_| KeyError::Malformed)?;
        // Only an algorithm that suits the key gets as far as the signature.
        let suits = |algorithm: &&dyn SignatureVerificationAlgorithm| {
            key.verify_signature(*algorithm, &[], &[])
                == Err(webpki::Error::InvalidSignatureForPublicKey)
        };
        if ALGORITHMS.iter().any(suits) { Ok(Self(der)) } else { Err(KeyError::Unsupported) }
    }

    pub(crate) fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        RawPublicKeyEntity::try_from(&self.0).is_ok_and(|key| {
            ALGORITHMS.iter().any(|&by| key.verify_signature(by, message, signature).is_ok())
        })
    }
}

impl TryFrom<String> for PublicKey {
    type Error = KeyError;

    fn try_from(pem: String) -> Result<Self, KeyError> {
        Self::parse_all(&pem)?.pop().ok_or(KeyError::Malformed)
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        let lines: Vec<_> = key.0.chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
        format!("-----BEGIN PUBLIC KEY-----\n{}\n-----END PUBLIC KEY-----\n", lines.join("\n"))
    }
}
