//! Why a pull or a push failed.

use haulout_api::units::Duration;

use crate::SignatureError;

/// Why a pull or a push failed.
///
/// No message quotes a URL or a reply, as either may hold a credential. The same fault therefore
/// also reads the same on every try.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// No connection was made, or it broke before a reply.
    #[error("the registry cannot be reached ({0}); check its address, and that it is up")]
    Unreachable(String),
    /// The registry's certificate does not verify.
    #[error("the registry's certificate is not trusted ({0}); give its CA")]
    Certificate(String),
    /// What answered does not speak TLS.
    #[error("the registry does not speak TLS; check its port, or allow plain HTTP")]
    NoTls,
    /// The CA bundle is unusable.
    #[error("the CA bundle {0}; give PEM text, from -----BEGIN CERTIFICATE----- on")]
    CaBundle(&'static str),
    /// The deadline passed.
    #[error("the registry did not finish within {0}; check that it is well, or allow more time")]
    Timeout(Duration),
    /// The registry wants a login, and none was given.
    #[error("the registry wants a login, or has no such repository; give a login")]
    LoginWanted,
    /// The registry refused the login, or its right to the repository.
    #[error("the registry refused the login; check the password, and its rights to the repository")]
    LoginRefused,
    /// The login was not sent, as it would have travelled unencrypted.
    #[error(
        "the login would travel unencrypted; use TLS, or store it under the registry's \
         http:// address"
    )]
    LoginInClear,
    /// The registry does not have this.
    #[error("the registry has no such {0}; push the plugin, or correct the reference")]
    NotFound(&'static str),
    /// The registry answered with this status.
    #[error("the registry answered {0}; look at its log")]
    Status(String),
    /// A reply ended early.
    #[error("the {0} is cut short; push it again, or check any proxy on the way")]
    Truncated(&'static str),
    /// Something is larger than we read, or than was announced.
    #[error("the {what} is larger than the {limit} bytes allowed; push a smaller one")]
    TooLarge {
        /// What is.
        what: &'static str,
        /// The most that it may be.
        limit: u64,
    },
    /// A blob is longer than its manifest says.
    #[error(
        "the {0} is larger than its manifest says; push it again, or check any proxy on the way"
    )]
    Overlong(&'static str),
    /// Some bytes are not the ones that were asked for.
    #[error(
        "the {what} has the digest {found:.19}…, not {wanted:.19}…; push it again, or check any \
         proxy on the way"
    )]
    WrongDigest {
        /// What has.
        what: &'static str,
        /// The digest of what came.
        found: String,
        /// The digest that was asked for.
        wanted: String,
    },
    /// A reply breaks the protocol.
    #[error("the registry's {0} is malformed; check that the address is an OCI registry's")]
    Malformed(&'static str),
    /// The reference leads to some other kind of artifact.
    #[error("it is not a Wasm artifact, as {0}; push the component with `haulout plugin push`")]
    NotWasm(&'static str),
    /// No trusted key has signed it.
    #[error("it {0}; sign it with `cosign sign --key`")]
    Signature(#[from] SignatureError),
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |&e| e.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        // rustls's errors reach us wrapped in several layers that keep only their text.
        if let Some(why) = cause.strip_prefix("invalid peer certificate: ") {
            // An expiry is followed by the present time.
            Self::Certificate(why.split(':').next().unwrap_or(why).into())
        } else if cause.starts_with("received corrupt message") {
            Self::NoTls
        } else {
            Self::Unreachable(cause)
        }
    }
}
