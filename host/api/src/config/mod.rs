//! The operator's configuration.

mod sandbox;

pub use sandbox::{FilesGrant, Grants, HttpGrant, KubernetesGrant, Limits, SecretKey, Verb};
