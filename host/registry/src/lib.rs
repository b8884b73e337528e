//! Plugins in OCI registries, and their signatures.
//!
//! A registry is trusted with nothing. Each reply has a size limit and each exchange a deadline,
//! and what is pulled is tied to a key by digests:
//!
//! ```text
//! PublicKey ─verifies─► Signature ─names─► manifest ─names─► component
//!                       └───────────────── Package ─────────────────┘
//! ```

mod error;
mod key;
mod layout;
mod login;
mod package;
mod pull;
mod push;
mod session;
mod signature;

pub use error::Error;
pub use key::{KeyError, PublicKey};
pub use layout::digest;
pub use login::{DockerConfig, Login};
pub use package::Package;
pub use pull::Pull;
pub use push::Upload;
pub use session::{Access, certificates};
pub use signature::{MAX_SIGNATURE_BYTES, Signature, SignatureError, verify};
