//! NVSentinel's `datamodels.PlatformConnector` service: its server, its client, and a relay.
//!
//! ```text
//! monitor or Publisher ──────────── TLS ──► Connector ──► Cluster: review a token, store a batch
//!          ├──► Socket ──► Relay ── TLS ──►    ▲
//!          └──► Socket ────────────────────────┘
//! ```
//!
//! It has no Kubernetes client: the server reaches the cluster only through [`Cluster`].

mod client;
mod expiring;
mod grpc;
mod lenient;
mod metrics;
#[cfg(test)]
mod properties;
mod relay;
mod room;
mod server;
mod socket;
mod wire;

pub use client::{Destination, DestinationError, PublishError, Publisher, Variable};
pub use expiring::Expiring;
pub use metrics::Metrics;
pub use relay::Relay;
pub use server::{Cluster, Connector, Entrance, Identity, Refusal, ReviewError, Seat};
pub use socket::{Socket, SocketError};
pub use tonic::Code;

/// The label, and its value, that a pod outside the operator's namespace needs to publish over TLS.
pub const PUBLISHER_LABEL: (&str, &str) = ("nvsentinel.nvidia.com/health-publisher", "true");
/// The ServiceAccount, in the operator's namespace, that may pass on the calls of a node's socket.
pub const RELAY_ACCOUNT: &str = "haulout-relay";

/// The cryptography for either end of a TLS connection.
#[expect(deprecated, reason = "lacks post-quantum key exchange, but is what kube is built with")]
pub fn cryptography() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
